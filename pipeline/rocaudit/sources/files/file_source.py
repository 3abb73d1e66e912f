"""One file of a FileSet. The file is opened on first use."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from rocaudit.config.names import normalize_name
from rocaudit.errors import InputError
from rocaudit.runtime.concurrency import map_remote_requests
from rocaudit.sources.base import InputFingerprint, ReadOptions, Source, StorageType
from rocaudit.sources.fields import Field
from rocaudit.sources.files.format_detection import require_supported_format
from rocaudit.storage.stored_file import StoredFile, translate_read_errors
lazy from rocaudit.sources.delimited.reader import DelimitedFile
lazy from rocaudit.sources.files.excel import Workbook
lazy from rocaudit.sources.files.feather import FeatherFile
lazy from rocaudit.sources.files.json_lines import JsonLinesFile
lazy from rocaudit.sources.files.parquet import ParquetFile
lazy from rocaudit.sources.files.statistical import StatisticalFile

_NULL_KEYS = ("__HIVE_DEFAULT_PARTITION__", "NULL")

type PartitionValues = dict[str, str | None]


def create_reader(file: StoredFile, read_options: ReadOptions) -> Source:
    """Open `file` with the reader for its format."""
    file_format = require_supported_format(file)
    if file_format == "parquet":
        return ParquetFile(file, read_options)
    if file_format == "text":
        return DelimitedFile(file, read_options)
    if file_format == "json lines":
        return JsonLinesFile(file, read_options)
    if file_format == "workbook":
        return Workbook(file, read_options)
    if file_format == "feather":
        return FeatherFile(file, read_options)
    if file_format in ("sqlite", "duckdb"):
        raise InputError(f"{file.name}: a database must be the only source, and a local file.")
    return StatisticalFile(file, file_format, read_options)


def map_files[R](files: Sequence[FileSource], function: Callable[[FileSource], R]) -> list[R]:
    return map_remote_requests(function, files, remote=not files[0].file.is_local)


class FileSource(Source):
    """A file, with an extra string column for each Hive-style parent directory, such as month=2026-07."""

    def __init__(self, file: StoredFile, read_options: ReadOptions) -> None:
        self.file, self.name, self.read_options = file, file.name, read_options

    @property
    def path(self) -> Path:
        return Path(self.file.path)

    @cached_property
    def reader(self) -> Source:
        return create_reader(self.file, self.read_options)

    @cached_property
    def directory_keys(self) -> PartitionValues:
        """The partition values in the directory names. Reading them does not open the file."""
        directory_names = self.file.directory.replace(os.sep, "/").split("/")
        pairs = [name.split("=", 1) for name in directory_names if "=" in name]
        return {unquote(key): None if value in _NULL_KEYS else unquote(value) for key, value in pairs}

    @cached_property
    def keys(self) -> PartitionValues:
        """The `directory_keys` that are not also stored as columns of the file."""
        return {key: value for key, value in self.directory_keys.items() if not self.reader.has_column(key)}

    @cached_property
    def columns(self) -> list[str]:  # type: ignore[override]
        return [*self.reader.columns, *self.keys]

    @cached_property
    def row_count(self) -> int | None:  # type: ignore[override]
        return self.reader.row_count

    @cached_property
    def point_is_decimal(self) -> bool:  # type: ignore[override]
        return self.reader.point_is_decimal

    def read_batches(self, fields: Sequence[Field]) -> Iterator[pl.DataFrame]:
        stored_fields, key_by_alias = self.split_fields(fields)
        constants = [pl.lit(self.keys[key], pl.String).alias(alias) for alias, key in key_by_alias.items()]
        for batch in self.count_batch_rows(self.reader.read_batches(stored_fields)):
            yield batch.with_columns(constants) if constants else batch

    def split_fields(self, fields: Sequence[Field]) -> tuple[list[Field], dict[str, str]]:
        """Return the fields to read from the file, and the partition key of each other field by alias."""
        keys = {normalize_name(key): key for key in self.keys}
        key_by_alias = {
            field.alias: keys[normalize_name(field.column)] for field in fields if normalize_name(field.column) in keys
        }
        stored_fields = [field for field in fields if field.alias not in key_by_alias]
        if not stored_fields:
            # At least one column must be read to obtain the row count.
            requested_columns = [
                name for name in self.reader.columns if normalize_name(name) in self.read_options.requested_columns
            ]
            stored_fields = [Field(next(filter(None, requested_columns + self.reader.columns)), "stored", "any")]
        return stored_fields, key_by_alias

    def get_column_index(self, name: str) -> int:
        if normalize_name(name) in map(normalize_name, self.keys):
            return super().get_column_index(name)
        return self.reader.get_column_index(name)

    def locate_row(self, row_index: int) -> str | None:
        return self.reader.locate_row(row_index)

    def get_storage_types(self) -> Mapping[str, StorageType]:
        return self.reader.get_storage_types()

    def get_fingerprint(self) -> InputFingerprint:
        if self.file.is_local:
            with translate_read_errors(self.name):
                return InputFingerprint(sha256=self.file.location.compute_sha256())
        # Hashing a remote object would download all of it.
        return InputFingerprint(fingerprint=f"etag:{self.file.etag}")

    def verify_unchanged(self) -> None:
        self.file.verify_unchanged()

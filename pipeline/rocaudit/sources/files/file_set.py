"""Read several files as one table."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import polars as pl

from rocaudit.config.names import normalize_name
from rocaudit.sources.base import (
    FilterMaskProvider,
    PartitionedSource,
    ReadOptions,
    Source,
    StorageType,
    map_number_columns,
)
from rocaudit.sources.fields import Field
from rocaudit.sources.files import hive
from rocaudit.sources.files.file_source import FileSource, map_files
lazy from rocaudit.sources.files.coalescing import coalesce_files
lazy from rocaudit.sources.files.parquet import ParquetFile


class FileSet(PartitionedSource):
    """The concatenation of `files`. Column names are resolved, and types converted, separately for each file."""

    needs_type_inference = True
    forces_type_inference = False  # infer types for SQL even if DuckDB could read the files directly
    string_columns: Sequence[str] | None = None  # set for a temporary copy of another source

    def __init__(self, files: list[FileSource], name: str, read_options: ReadOptions) -> None:
        self.files, self.name, self.read_options = files, name, read_options

    @cached_property
    def columns(self) -> list[str]:  # type: ignore[override]
        return self.files[0].columns

    @cached_property
    def row_count(self) -> int | None:  # type: ignore[override]
        if self.files[0].row_count is None:
            return None
        self.open_all()
        if any(file.row_count is None for file in self.files):
            return None
        return sum(file.row_count or 0 for file in self.files)

    def open_all(self) -> None:
        map_files(self.files, lambda file: file.reader)

    def get_concatenated_files(self) -> Sequence[Source]:
        return self.files

    def iterate_parts(self, fields: Sequence[Field], number_columns: Mapping[str, str]) -> Iterator[Source]:
        """Yield the files, with small files of one layout coalesced."""
        if len(self.files) == 1:
            return iter(self.files)
        return coalesce_files(self.files, fields, number_columns)

    def read_batches(self, fields: Sequence[Field]) -> Iterator[pl.DataFrame]:
        for part in self.iterate_parts(fields, {}):
            yield from part.read_batches(fields)

    def read_fields(
        self, fields: Sequence[Field], mask_provider: FilterMaskProvider | None = None
    ) -> Iterator[pl.DataFrame]:
        for part in self.iterate_parts(fields, map_number_columns(fields)):
            yield from part.read_fields(fields, mask_provider)

    def get_column_index(self, name: str) -> int:
        return self.files[0].get_column_index(name)

    def get_storage_types(self) -> Mapping[str, StorageType]:
        """Return the storage types on which all files agree."""
        common_types = dict(self.files[0].get_storage_types())
        if common_types:
            self.open_all()
        for file in self.files[1:]:
            if not common_types:
                break
            common_types = dict(common_types.items() & file.get_storage_types().items())
        return common_types

    def get_partition_keys(self) -> pl.DataFrame:
        return hive.collect_shared_keys(self.files)

    def reconcile_keys(self, keys: pl.DataFrame, is_kept: pl.Series) -> pl.DataFrame:
        return hive.reconcile_keys(self.files, keys, is_kept)

    def skip_files(self, skip_mask: pl.Series) -> list[int | None]:
        skipped_files = [file for file, is_skipped in zip(self.files, skip_mask) if is_skipped]
        self.files = [file for file, is_skipped in zip(self.files, skip_mask) if not is_skipped]
        return list(map(hive.get_footer_row_count, skipped_files))

    def get_string_columns(self) -> Sequence[str]:
        if self.string_columns is not None:
            return self.string_columns
        if not all(isinstance(file.reader, ParquetFile) for file in self.files):
            return ()
        key_names = {normalize_name(key) for file in self.files for key in file.directory_keys}
        return [
            name
            for name, storage_type in self.get_storage_types().items()
            if storage_type is StorageType.TEXT and normalize_name(name) not in key_names
        ]

    def locate_row(self, row_index: int) -> str | None:
        if len(self.files) == 1:
            return self.files[0].locate_row(row_index)
        for file in self.files:
            if file.row_count is None or row_index < file.row_count:
                return f"{file.locate_row(row_index)} of {file.name}"
            row_index -= file.row_count
        return None

    def list_files(self) -> list[tuple[Path, Source]]:
        return [(file.path, file) for file in self.files]

    def verify_unchanged(self) -> None:
        map_files(self.files, FileSource.verify_unchanged)

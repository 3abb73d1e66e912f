"""Read an Iceberg table with PyIceberg, from its metadata files and without a catalog."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import polars as pl
import pyarrow as pa
from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.exceptions import ResolveError, ValidationError
from pyiceberg.expressions import AlwaysTrue
from pyiceberg.io.pyarrow import ArrowScan, PyArrowFile, PyArrowFileIO
from pyiceberg.serializers import FromInputFile
from pyiceberg.table import StaticTable
from pyiceberg.transforms import IdentityTransform

from rocaudit.errors import InputError, RocauditError, RunError, quote_value
from rocaudit.messages import OptionName
from rocaudit.runtime.logging import log
from rocaudit.runtime.redaction import is_url
from rocaudit.sources.arrow import convert_arrow_column
from rocaudit.sources.base import ReadOptions
from rocaudit.sources.fields import Field
from rocaudit.sources.table_formats.base import VersionedTable, format_library_error, is_plain_key
from rocaudit.sources.table_formats.detection import ICEBERG_METADATA, list_iceberg_metadata
from rocaudit.storage.filesystems import is_object_store, remove_file_scheme, resolve_location
from rocaudit.storage.paths import Entry, StoragePath
from rocaudit.storage.stored_file import StoredFile

_VERSION_HINT = "version-hint.text"


class IcebergTable(VersionedTable):
    def __init__(self, entry: Entry, read_options: ReadOptions, versions: Mapping[str, int]) -> None:
        """`entry` is the table's directory or one of its metadata files. `versions` pins snapshots by table id."""
        self.name, self.read_options = entry.location.uri, read_options
        location = (_find_committed_metadata(entry.location) if entry.is_directory else entry.location).uri
        with self._translate_errors():
            self._table = _load_table(location)
            self.identity = f"iceberg:{self._table.metadata.table_uuid}"
            current_snapshot_id = self._table.metadata.current_snapshot_id
            self.version = versions.get(self.identity, current_snapshot_id)
            if not entry.is_directory and self.version and not self._table.snapshot_by_id(self.version):
                self.version = (
                    current_snapshot_id  # `versions` has one entry for a table, and this is an older file of it
                )
            # A scan with a snapshot id uses that snapshot's schema.
            self._scan = self._table.scan(snapshot_id=None if self.version == current_snapshot_id else self.version)
            self._schema = self._scan.projection()
            self.schema = self._schema.as_arrow()
            self._tasks = list(self._scan.plan_files())

    def read_batches(self, fields: Sequence[Field]) -> Iterator[pl.DataFrame]:
        with self._translate_errors():
            projection = self._schema.select(*self.list_stored_names(fields))
            uris = [remove_file_scheme(task.file.file_path) for task in self._tasks]
            self.verify_checksums(uris, partial(_contains_column, projection))
            scan = ArrowScan(self._table.metadata, self._table.io, projection, AlwaysTrue())
            # Given all the files at once, the library would read them all into memory.
            batches = (batch for task in self._tasks for batch in scan.to_record_batches([task]))
            yield from self.count_batch_rows(self.coalesce_batches(batches, fields))

    def get_partition_keys(self) -> pl.DataFrame:
        values = [self._get_partition_values(task.file) for task in self._tasks]
        keys = {}
        for column, arrow_field in zip(self._schema.columns, self.schema):
            if (
                values
                and is_plain_key(arrow_field.type)
                and all(column.field_id in file_values for file_values in values)
            ):
                keys[column.name] = convert_arrow_column(
                    pa.array([file_values[column.field_id] for file_values in values], arrow_field.type)
                )
        return pl.DataFrame(keys)

    def _get_partition_values(self, file: Any) -> dict[int, Any]:
        """Return the identity-partition values of `file` by field id. Other transforms do not determine the value."""
        partition_fields = self._table.specs()[file.spec_id].fields
        return {
            partition_field.source_id: file.partition[index]
            for index, partition_field in enumerate(partition_fields)
            if isinstance(partition_field.transform, IdentityTransform)
        }

    def skip_files(self, skip_mask: pl.Series) -> list[int | None]:
        skipped_tasks = [task for task, is_skipped in zip(self._tasks, skip_mask) if is_skipped]
        self._tasks = [task for task, is_skipped in zip(self._tasks, skip_mask) if not is_skipped]
        return [None if task.delete_files else task.file.record_count for task in skipped_tasks]

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except RocauditError:
            raise
        except (
            ValueError,
            NotImplementedError,
            ValidationError,
            ResolveError,
            EOFError,
            pa.ArrowException,
            OSError,
        ) as error:
            # The library raises ValueError for unsupported features, such as equality deletes.
            store_failed = is_object_store(self.name) and type(error) is OSError
            error_type = RunError if store_failed else InputError
            raise error_type(f"{self.name}: this Iceberg table cannot be read. {format_library_error(error)}") from None


def _contains_column(schema: Any, column: Any) -> bool:
    """Return whether `schema` has `column`: by field id, which survives a rename, or by name in an imported file."""
    field_id = (column.metadata or {}).get(b"PARQUET:field_id")
    return bool(int(field_id) in schema.field_ids if field_id else column.name in schema.column_names)


def _load_table(location: str) -> StaticTable:
    """Load the metadata file at `location`. The library's loader would let table properties choose the I/O class and
    endpoint.
    """
    io = StorageFileIO()
    metadata = FromInputFile.table_metadata(io.new_input(location))
    return StaticTable(("table",), metadata, location, io, NoopCatalog("none"))


class StorageFileIO(PyArrowFileIO):
    """Resolves locations with `resolve_location`. The library would treat CONTAINER@ACCOUNT as an Azure container
    name.
    """

    def __init__(self) -> None:
        super().__init__()
        self._locate_bucket = cache(resolve_location)

    def new_input(self, location: str) -> PyArrowFile:
        # Iceberg locations are literal paths: a directory may be named city=Z%C3%BCrich.
        uri = remove_file_scheme(location)
        if is_object_store(uri):
            scheme, _, bucket, key = uri.split("/", 3)
            filesystem, bucket_path = self._locate_bucket(f"{scheme}//{bucket}")
            return PyArrowFile(location, f"{bucket_path}/{key}", filesystem)
        if is_url(uri):
            raise InputError(
                t"The Iceberg table cannot be read. Its files are at {uri.partition(':')[0]}://, which needs "
                t"{OptionName('engine', 'spark')} and {OptionName('table')}."
            )
        return PyArrowFile(location, os.path.abspath(uri), resolve_location(uri).filesystem)


def _find_committed_metadata(table_directory: StoragePath) -> StoragePath:
    """Return the path of the metadata file that version-hint.text names.

    A writer creates the file before it commits to the catalog, so the highest version may be uncommitted.
    """
    versions = {entry.location: _parse_version(entry.name) for entry in list_iceberg_metadata(table_directory)}
    newest_path = max(versions, key=versions.__getitem__)

    def create_error(reason: str) -> InputError:
        return InputError(
            f"{table_directory.uri}: the committed version of this Iceberg table is unknown, because "
            f"{reason}. Give the catalog's current metadata file (its metadata_location) as the source, or write "
            f"that file's name to metadata/{_VERSION_HINT}. The newest file, which a failed commit may have left, "
            f"is {newest_path.uri}."
        )

    hint_entry = (newest_path.parent / _VERSION_HINT).get_entry()
    if hint_entry is None:
        raise create_error(f"it has no metadata/{_VERSION_HINT}")
    with StoredFile(hint_entry).open() as stream:
        hint = stream.read().decode("ascii", "backslashreplace").strip()
    if hint.isdigit():
        paths = [path for path, version in versions.items() if version == int(hint)]
    else:
        paths = [path for path in versions if path.name in (hint, f"{hint}.metadata.json")]
    if len(paths) != 1:
        raise create_error(f"{_VERSION_HINT} contains {quote_value(hint)}, which matches {len(paths)} metadata files")
    if versions[newest_path] > versions[paths[0]]:
        if newest_path.name.startswith("v"):
            # A Hadoop catalog commits by creating vN.metadata.json, and may then fail to update the hint.
            raise create_error(f"{_VERSION_HINT} contains {quote_value(hint)}, but a higher version exists")
        log.warning("%s was not read, because %s names an earlier version", newest_path.uri, _VERSION_HINT)
    return paths[0]


def _parse_version(metadata_file_name: str) -> int:
    match = ICEBERG_METADATA.fullmatch(metadata_file_name)
    assert match
    return int(match[1] or match[2])

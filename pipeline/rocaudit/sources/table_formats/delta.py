"""Read a Delta table with the deltalake library, whose scan applies deletion vectors and column mapping."""

import datetime
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any
from urllib.parse import unquote, urlsplit

import deltalake
import polars as pl
import pyarrow as pa
from deltalake.exceptions import DeltaError, DeltaProtocolError

from rocaudit.errors import InputError, RunError
from rocaudit.sources.arrow import convert_arrow_column
from rocaudit.sources.base import ReadOptions
from rocaudit.sources.fields import Field
from rocaudit.sources.table_formats.base import VersionedTable, format_library_error, is_plain_key
from rocaudit.sql_support.parsing import quote_text
from rocaudit.storage.filesystems import get_s3_endpoint, is_object_store, remove_file_scheme, resolve_s3_region

_PHYSICAL_NAME = b"delta.columnMapping.physicalName"


class DeltaTable(VersionedTable):
    def __init__(self, uri: str, read_options: ReadOptions, versions: Mapping[str, int]) -> None:
        self.name, self.read_options = uri, read_options
        self._predicate: str | None = None
        self._is_skipped: pl.Series | None = None  # for each row of `_files`
        with self._translate_errors():
            self._location = uri if is_object_store(uri) else os.path.abspath(uri)
            self._table = deltalake.DeltaTable(self._location, storage_options=_build_storage_options(uri))
            self.identity = f"delta:{self._table.metadata().id}"
            if self.identity in versions:
                self._table.load_as_version(versions[self.identity])
            self.version = self._table.version()
            self.schema = pa.schema(self._table.schema().to_arrow())

    def read_batches(self, fields: Sequence[Field]) -> Iterator[pl.DataFrame]:
        names = self.list_stored_names(fields)
        physical_names = {(self.schema.field(name).metadata or {}).get(_PHYSICAL_NAME, name.encode()) for name in names}
        with self._translate_errors():
            self.verify_checksums(self._list_file_uris(), lambda column: column.name.encode() in physical_names)
            scan = self._table.scan(names, self._predicate)
            batches = self.coalesce_batches(pa.RecordBatchReader.from_stream(scan), fields)
            # The protocol defines the partition value '' as null, but the library's scan returns it unchanged.
            partition_columns = self._table.metadata().partition_columns
            aliases = [field.alias for field in fields if self.resolve_column(field.column) in partition_columns]
            text_keys = pl.selectors.by_name(aliases) & pl.selectors.string()
            yield from self.count_batch_rows(batch.with_columns(text_keys.replace("", None)) for batch in batches)

    def _list_file_uris(self) -> list[str]:
        """Resolve the log's paths, which are URIs. The library's `file_uris` breaks a shallow clone's absolute ones."""
        paths = pl.Series(self._files["path"])
        if self._is_skipped is not None:
            paths = paths.filter(~self._is_skipped)
        return [
            remove_file_scheme(unquote(path)) if urlsplit(path).scheme else os.path.join(self._location, unquote(path))
            for path in paths
        ]

    @cached_property
    def _files(self) -> Any:
        with self._translate_errors():
            return pa.table(self._table.get_add_actions(flatten=True))

    def get_partition_keys(self) -> pl.DataFrame:
        keys = {}
        for name in self._table.metadata().partition_columns:
            column = f"partition.{name}"
            if column in self._files.column_names and is_plain_key(self._files[column].type):
                keys[name] = convert_arrow_column(self._files[column])
        return pl.DataFrame(keys)

    def skip_files(self, skip_mask: pl.Series) -> list[int | None]:
        keys = self.get_partition_keys()
        # The library takes a predicate, not a list of files. The predicate lists the values to exclude, so a value that
        # the library formats differently is read rather than lost. Only values that no kept file has are excluded.
        excluded = [key.filter(~key.is_in(key.filter(~skip_mask).implode(), nulls_equal=True)).unique() for key in keys]
        self._predicate = " AND ".join(_build_exclusion(values) for values in excluded if len(values)) or None
        is_excluded = [pl.col(values.name).is_in(values.implode(), nulls_equal=True) for values in excluded]
        self._is_skipped = keys.select(pl.any_horizontal(is_excluded)).to_series()
        row_counts = pl.Series(self._files["num_records"])
        if "deletion_vector.cardinality" in self._files.column_names:
            row_counts -= pl.Series(self._files["deletion_vector.cardinality"]).fill_null(0)
        return row_counts.filter(self._is_skipped).to_list()

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except DeltaProtocolError as error:
            raise InputError(
                f"{self.name}: this Delta table has a feature that cannot be read. {format_library_error(error)}"
            ) from None
        except (DeltaError, pa.ArrowException, OSError) as error:
            # The library's I/O errors do not distinguish a missing file from an unreachable object store.
            error_type = RunError if is_object_store(self.name) and isinstance(error, OSError) else InputError
            raise error_type(f"{self.name}: this Delta table cannot be read. {format_library_error(error)}") from None


def _build_storage_options(uri: str) -> dict[str, str]:
    """Return the S3 region and endpoint that Arrow uses for `uri`. The library finds the credentials itself."""
    if not uri.startswith("s3"):
        return {}
    options = {"AWS_REGION": resolve_s3_region(uri.split("/")[2])}
    if endpoint := get_s3_endpoint():
        options["AWS_ENDPOINT_URL"] = endpoint
        options["AWS_ALLOW_HTTP"] = str(endpoint.startswith("http://")).lower()
    return options


def _build_exclusion(values: pl.Series) -> str:
    """Build a predicate that is true unless the partition column `values.name` has one of `values`."""
    column = quote_text(values.name)
    literals = [_render_literal(value) for value in values.drop_nulls()]
    if not values.has_nulls():
        return f"({column} IS NULL OR {column} NOT IN ({', '.join(literals)}))"
    if values.dtype == pl.String:
        literals.append("''")  # null in the file list, but not to the predicate
    return f"({column} NOT IN ({', '.join(literals)}))" if literals else f"({column} IS NOT NULL)"


def _render_literal(value: object) -> str:
    if isinstance(value, str):
        return quote_text(value, "'")
    if isinstance(value, datetime.date):
        return f"DATE '{value}'"
    return str(value).lower()

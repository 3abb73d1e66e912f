"""Read a Parquet file in batches of bounded size."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet

from rocaudit.errors import InputError
from rocaudit.sources.arrow import ArrowSource, get_value_type
from rocaudit.sources.base import ReadOptions
from rocaudit.sources.fields import Field
from rocaudit.storage.stored_file import StoredFile

_BATCH_ROWS = 1 << 19
_MAX_ROW_GROUP_ROWS = 1 << 21
_SCAN_ROWS = 1 << 23  # rows that polars may read ahead
# Above this many columns (many features, or long ids), the row counts above shrink in proportion.
_MAX_UNSCALED_COLUMNS = 16
_FIRST_SLICE_ROWS = 1 << 15  # size of the first slice of "stored" fields; column profiling reads no further
_POLARS_SAFE_TYPE = re.compile(
    r"null|bool|u?int\d+|float|double|decimal128.*|(large_)?(string|binary)|string_view|date32.*"
    r"|timestamp\[\w+(, tz=UTC)?\]"
)
# No library reports whether a file has checksums. A page header starts with its type and two sizes, each a Thrift field
# (the byte 0x15 and a varint). A fourth such field is the checksum.
_HEADER_WITH_CHECKSUM = re.compile(rb"(\x15[\x80-\xff]*[\x00-\x7f]){3}\x15")


class ParquetFile(ArrowSource):
    def __init__(self, file: StoredFile, read_options: ReadOptions) -> None:
        self.name, self.read_options, self._file = file.name, read_options, file
        with self._translate_errors(), self._open_file() as stream:
            self._metadata = pyarrow.parquet.read_metadata(stream)
            self.schema = self._metadata.schema.to_arrow_schema()
            self.columns = [path.name for path in self.column_paths]  # names may be undecodable in a damaged file
        self.row_count = self._metadata.num_rows

    @property
    def has_time_zones(self) -> bool:
        return any(getattr(data_type, "tz", None) for data_type in self.schema.types)

    @cached_property
    def has_checksums(self) -> bool:
        """Whether the pages have checksums. Writers add them to all pages or none; two are checked, in case one is
        corrupt.
        """
        starts = [len(b"PAR1")]
        if group_count := self._metadata.num_row_groups:
            last_group = self._metadata.row_group(group_count - 1)
            starts.append(max(last_group.column(last_group.num_columns - 1).data_page_offset, 0))
        with self._file.open() as stream:
            for start in starts:
                stream.seek(start)
                if _HEADER_WITH_CHECKSUM.match(stream.read(32)):
                    return True
        return False

    def get_column_bounds(self, column: str) -> set[Any] | None:
        """Return the set of row-group minima and maxima of `column`, with None in it if there are nulls.

        Return None if the footer lacks these statistics.
        """
        paths = [column_schema.path for column_schema in self._metadata.schema]
        bounds: set[Any] = set()
        for index in range(self._metadata.num_row_groups if column in paths else 0):
            statistics = self._metadata.row_group(index).column(paths.index(column)).statistics
            if not statistics or not statistics.has_min_max or not statistics.has_null_count:
                return None
            bounds |= (
                {statistics.min, statistics.max, None} if statistics.null_count else {statistics.min, statistics.max}
            )
        return bounds

    def read_batches(self, fields: Sequence[Field]) -> Iterator[pl.DataFrame]:
        if not self.row_count:
            return
        row_count = 0
        with self._translate_errors():
            group_sizes = [self._metadata.row_group(index).num_rows for index in range(self._metadata.num_row_groups)]
            batches = (
                self._scan_with_polars(fields, group_sizes)
                if self._can_use_polars(fields, group_sizes)
                else self._stream_with_arrow(fields)
            )
            for batch in batches:
                row_count += batch.height
                yield batch
        self._verify_row_count(row_count)

    def _scale_batch_rows(self, fields: Sequence[Field], row_count: int) -> int:
        # An id string is copied several times, so each of its bytes costs as much memory as a numeric column.
        effective_columns = len(fields) + sum(
            self._estimate_text_length(field) for field in fields if field.is_identity
        )
        return max(row_count * _MAX_UNSCALED_COLUMNS // max(effective_columns, _MAX_UNSCALED_COLUMNS), 1)

    def _estimate_text_length(self, field: Field) -> int:
        """Estimate the bytes per value of `field` from the first row group's metadata.

        Repeated strings are dictionary-encoded and so look small; the length of the maximum value covers that
        case.
        """
        group = self._metadata.row_group(0)
        for column in map(group.column, range(group.num_columns)):
            if column.path_in_schema == self.resolve_column(field.column) and column.physical_type == "BYTE_ARRAY":
                max_value = column.statistics.max_raw if column.is_stats_set else None
                return int(max(column.total_uncompressed_size // max(group.num_rows, 1), len(max_value or b"")))
        return 0

    def _can_use_polars(self, fields: Sequence[Field], group_sizes: list[int]) -> bool:
        """Return whether polars, the faster reader, reads this file correctly and within the memory limit."""
        if not self._file.is_local or self.has_checksums:
            return False  # polars uses its own object-store client, and does not verify checksums
        if max(group_sizes, default=0) > self._scale_batch_rows(fields, _MAX_ROW_GROUP_ROWS):
            return False  # polars loads entire row groups
        if len(set(self.columns)) < len(self.columns):
            return False
        if not all(_POLARS_SAFE_TYPE.fullmatch(str(get_value_type(data_type))) for data_type in self.schema.types):
            return False  # polars fails on an uncommon type, even in a column that is not read
        stored_names = self.list_stored_names(fields)
        for stored_field in map(self.schema.field, stored_names):
            if pa.types.is_dictionary(stored_field.type) or b"ARROW:extension:name" in (stored_field.metadata or {}):
                return False  # polars would use its global categories, and does not know pandas extension types
        # polars clips Spark's INT96 timestamps at the year 2262.
        return not any(
            column_schema.physical_type == "INT96" and column_schema.path in stored_names
            for column_schema in self._metadata.schema
        )

    def _scan_with_polars(self, fields: Sequence[Field], group_sizes: list[int]) -> Iterator[pl.DataFrame]:
        scan = pl.scan_parquet(os.path.abspath(self._file.path), glob=False, hive_partitioning=False)
        types = scan.collect_schema().dtypes()
        expressions = []
        for field in fields:
            index = self.get_column_index(field.column)
            column = pl.nth(index)
            if field.is_category and field.kind != "date" and types[index] == pl.String:
                column = column.cast(field.category_type)
            expressions.append(column.alias(field.alias))
        # End each slice at the last row-group boundary within `slice_rows`.
        slice_rows = self._scale_batch_rows(fields, _SCAN_ROWS)
        ends = {(end - 1) // slice_rows: end for end in accumulate(group_sizes)}
        bounds = {0, *ends.values()}
        if any(field.kind == "stored" for field in fields):
            bounds.add(min(_FIRST_SLICE_ROWS, sum(group_sizes)))
        for start, stop in pairwise(sorted(bounds)):
            scan_slice = scan.slice(start, stop - start).select(expressions)
            yield from scan_slice.collect_batches(chunk_size=self._scale_batch_rows(fields, _BATCH_ROWS))

    def _stream_with_arrow(self, fields: Sequence[Field]) -> Iterator[pl.DataFrame]:
        # Keep categories dictionary-encoded, so that no string is built or hashed per row.
        categories = self.list_stored_names([field for field in fields if field.is_category])
        dictionary_columns = [
            name for name in categories if str(self.schema.field(name).type) in ("string", "large_string")
        ]
        with self._open_reader(dictionary_columns) as reader:
            for batch in reader.iter_batches(
                self._scale_batch_rows(fields, _BATCH_ROWS), columns=self.list_stored_names(fields)
            ):
                yield self.convert_batch(batch, fields)
        # Arrow's pool would retain a page buffer per column, which other libraries cannot reuse.
        pa.default_memory_pool().release_unused()

    def read_table(self, columns: list[str]) -> Any:
        """Read `columns` into one Arrow table. The file must be small enough to fit in memory."""
        with self._translate_errors(), self._open_reader([]) as reader:
            table = reader.read(columns, use_threads=False)
        self._verify_row_count(table.num_rows)
        return table

    def verify_checksums(self, columns: list[str]) -> None:
        """Raise InputError if a page checksum fails in `columns`. Call this before using a reader that skips
        checksums.
        """
        if columns and self.has_checksums:
            with self._translate_errors(), self._open_reader([]) as reader:
                for _ in reader.iter_batches(_BATCH_ROWS, columns=columns):
                    pass

    @contextmanager
    def _open_reader(self, dictionary_columns: list[str]) -> Iterator[Any]:
        with self._open_file() as stream:
            yield pyarrow.parquet.ParquetFile(
                stream,
                metadata=self._metadata,
                read_dictionary=dictionary_columns,
                pre_buffer=False,
                buffer_size=1 << 16 if self._file.is_local else 8 << 20,
                coerce_int96_timestamp_unit="us",
                page_checksum_verification=True,
            )

    def _verify_row_count(self, row_count: int) -> None:
        if row_count != self.row_count:
            raise self._make_corruption_error(f"it yields {row_count:,} of its {self.row_count:,} rows")

    def _open_file(self) -> AbstractContextManager[Any]:
        file = self._file
        stream: AbstractContextManager[Any] = (
            pa.OSFile(file.path) if file.is_local else nullcontext(file.get_arrow_file())
        )
        return stream

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (
            pa.ArrowException,
            pl.exceptions.PolarsError,
            pl.exceptions.PanicException,
            OSError,
            UnicodeError,
        ) as error:
            # Arrow raises the same error for a corrupt page and for an unreachable object store.
            self._file.verify_unchanged()
            raise self._make_corruption_error(str(error).partition("\n")[0]) from None

    def _make_corruption_error(self, reason: str) -> InputError:
        return InputError(
            f"{self.name}: this Parquet file is damaged, unfinished or of a kind that cannot be read ({reason})."
        )

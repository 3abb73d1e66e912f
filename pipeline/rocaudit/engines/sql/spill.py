"""The DuckDB engine's table: validated batches, written once to Parquet files in a private directory."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import polars as pl

from rocaudit.engines.categories import CategoryRegistry, encode_distinct_values
from rocaudit.runtime.concurrency import map_threaded_lazy
from rocaudit.sources.databases.base import Dialect, SqlSource
from rocaudit.sources.databases.duckdb import (
    open_connection,
    register_frame,
    render_parquet_scan,
    translate_resource_errors,
)
from rocaudit.sources.fields import FILTER_COLUMN, Field

_FILE_ROWS = 500_000
_FILE_BYTES = 16_000_000  # several files are written concurrently
_GROUP_ROWS = 1 << 18
_SETTINGS = (
    "SET preserve_insertion_order = false",
    "SET parquet_metadata_cache = true",
    # The operating system already caches these files, outside the memory limit.
    "SET enable_external_file_cache = false",
    # The queries put the smaller side of each join on the right. The optimiser cannot estimate a window's
    # rows, and the plans that it prefers run out of memory.
    "SET disabled_optimizers = 'join_order,build_side_probe_side,common_subplan'",
)


class _SpillFile(NamedTuple):
    path: Path
    empty: pl.DataFrame  # no rows, but the file's schema
    nullable_columns: set[str]  # columns with at least one missing value


class SpilledSource(SqlSource):
    dialect = Dialect('"', "DOUBLE", "UINTEGER", "hash", inline="NOT MATERIALIZED")
    has_nan_as_null = True

    def __init__(
        self,
        batches: Iterable[pl.DataFrame],
        fields: Sequence[Field],
        categories: CategoryRegistry,
        name: str,
        temporary_directory: Path,
        memory: int,
        stack: ExitStack,
    ) -> None:
        directory = temporary_directory / "rows"
        with translate_resource_errors():
            directory.mkdir()
            files = list(
                map_threaded_lazy(
                    lambda numbered: _write_spill_file(directory, *numbered), enumerate(_coalesce_batches(batches))
                )
            )
        # A category's token type widens as more distinct values occur.
        schema = pl.concat((file.empty for file in files), how="vertical_relaxed").schema
        nullable_columns = set().union(*(file.nullable_columns for file in files))

        self.name = name
        self.memory = memory
        self.columns = schema.names()
        self.types = schema.dtypes()
        self.non_null_fields = {field for field in fields if field.alias not in nullable_columns}
        self._paths = [file.path for file in files]
        self.query = f"SELECT * FROM {render_parquet_scan(self._paths)}"
        self.where = f"q.{FILTER_COLUMN}" if FILTER_COLUMN in schema else None
        self._categories = categories
        self._connection = stack.enter_context(open_connection(temporary_directory, memory, len(fields)))
        for setting in _SETTINGS:
            self._connection.execute(setting)

    def get_known_distinct_values(self, field: Field) -> pl.DataFrame:
        strings = self._categories.get_distinct_values(field)
        return pl.DataFrame(
            {field.alias: strings, "token": pl.Series(encode_distinct_values(strings, field), dtype=pl.UInt32)}
        )

    def render_typed_column(self, field: Field) -> str:
        return f"q.{field.alias}"

    def get_dtype(self, field: Field) -> pl.DataType:
        return self.types[self.columns.index(field.alias)]

    def read_spilled_columns(self, fields: Sequence[Field]) -> Iterator[pl.DataFrame]:
        """Yield the columns of `fields`, and the filter column, from each spill file."""
        aliases = [field.alias for field in fields]
        if FILTER_COLUMN in self.columns:
            aliases.append(FILTER_COLUMN)
        with translate_resource_errors():
            yield from map_threaded_lazy(lambda path: pl.read_parquet(path, columns=aliases, glob=False), self._paths)

    def fetch_batches(self, sql: str, expected_rows: float | None = None) -> Iterator[pl.DataFrame]:
        with translate_resource_errors():
            reader = self._connection.sql(sql).to_arrow_reader(1 << 18)
            yield pl.DataFrame(reader.schema.empty_table())
            yield from map(pl.DataFrame, reader)

    def register_frame(self, frame: pl.DataFrame) -> str:
        return register_frame(self._connection, frame)


def _write_spill_file(directory: Path, file_index: int, rows: pl.DataFrame) -> _SpillFile:
    path = directory / f"{file_index}.parquet"
    rows.write_parquet(path, compression="uncompressed", statistics=False, row_group_size=_GROUP_ROWS)
    return _SpillFile(path, rows.clear(), {column.name for column in rows if column.has_nulls()})


def _coalesce_batches(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Concatenate small batches until they reach _FILE_ROWS rows or _FILE_BYTES bytes."""
    pending: list[pl.DataFrame] = []
    row_count = byte_count = 0.0
    for batch in batches:
        pending.append(batch)
        row_count += batch.height
        byte_count += batch.estimated_size()
        if row_count >= _FILE_ROWS or byte_count >= _FILE_BYTES:
            yield pl.concat(pending, how="vertical_relaxed")
            pending = []
            row_count = byte_count = 0
    if pending:
        yield pl.concat(pending, how="vertical_relaxed")

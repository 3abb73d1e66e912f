"""The join for local engines. Both tables pass through temporary files, so neither has to fit in memory.

DuckDB reads only the keys, dates and outcomes. It returns the columns to add to each scored row, in row order.
"""

import datetime
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import duckdb
import polars as pl
import pyarrow.parquet as pq

from rocaudit.config.settings import SampleOptions
from rocaudit.sources.base import FilterMaskProvider
from rocaudit.sources.databases.base import Dialect
from rocaudit.sources.databases.duckdb import (
    open_connection,
    register_frame,
    render_literal,
    render_parquet_scan,
    translate_resource_errors,
)
from rocaudit.sources.fields import FILTER_COLUMN, Field, conform_batch, recode_categories
from rocaudit.sources.outcome_join.base import JoinSource, cast_to_portable_types, create_empty_frame
from rocaudit.sources.outcome_join.columns import JoinColumns
from rocaudit.sources.outcome_join.query_builder import JoinQueryBuilder, JoinTable

_ROW_INDEX_COLUMN = "row_index"


class LocalJoinSource(JoinSource):
    def __init__(
        self,
        join_columns: JoinColumns,
        settings: SampleOptions,
        as_of: datetime.date,
        fingerprinted: bool,
        temporary_directory: Path,
        memory: int,
    ) -> None:
        super().__init__(join_columns, settings, as_of, fingerprinted)
        self._temporary_directory, self._memory = temporary_directory, memory
        self._join_cache: dict[tuple[Field, ...], tuple[list[Path], Path]] = {}

    def read_batches(self, fields: Sequence[Field]) -> Iterator[pl.DataFrame]:
        """Read stored values, with no join if all `fields` are in one table."""
        if self.join_columns.select_score_fields(fields) == list(fields):
            return self.join_columns.scores.read_batches(fields)
        if self.join_columns.outcomes and self.join_columns.select_outcome_fields(fields) == list(fields):
            return self.join_columns.outcomes.read_batches(fields)
        return self.read_fields(fields)

    def locate_row(self, row: int) -> str | None:
        location = self.join_columns.scores.locate_row(row)
        return f"{location} of the scores" if location and self.join_columns.outcomes else location

    def read_fields(self, fields: Sequence[Field], keep: FilterMaskProvider | None = None) -> Iterator[pl.DataFrame]:
        score_fields = self.join_columns.select_score_fields(fields)
        joined_fields = [field for field in fields if field not in score_fields]
        if not joined_fields:
            yield from self.join_columns.scores.read_fields(fields)
            return
        # Locating an error's row reads the source again, so the join is cached.
        if tuple(fields) not in self._join_cache:
            self._join_cache[tuple(fields)] = self._run_join(score_fields, joined_fields)
        batch_paths, joined_path = self._join_cache[tuple(fields)]
        reader = _SequentialReader(joined_path)
        for path in batch_paths:
            batch = _read_batch(path, score_fields)
            joined_columns = reader.take_rows(batch.height)
            if FILTER_COLUMN in joined_columns:
                batch = _apply_filter(batch, score_fields, joined_columns[FILTER_COLUMN].cast(pl.Boolean))
            elif FILTER_COLUMN in batch:
                joined_columns = joined_columns.with_columns(batch[FILTER_COLUMN])
            batch = batch.with_columns(conform_batch(joined_columns, joined_fields, self.name))
            yield batch.select(name for name in (FILTER_COLUMN, *(field.alias for field in fields)) if name in batch)

    def _run_join(self, score_fields: list[Field], joined_fields: list[Field]) -> tuple[list[Path], Path]:
        """Return the paths of the score batches, and of the Parquet file with their joined columns."""
        directory = Path(tempfile.mkdtemp(dir=self._temporary_directory))
        batch_paths: list[Path] = []
        key_paths = _write_batches(self._read_score_keys(score_fields, directory, batch_paths), directory / "scores")
        if not batch_paths:
            return [], _write_batches([create_empty_frame(joined_fields)], directory / "empty")[0]
        outcome_paths = None
        if self.join_columns.outcomes:
            fields = [
                *self.join_columns.list_required_outcome_fields(),
                *self.join_columns.select_outcome_fields(joined_fields),
            ]
            outcome_paths = _write_batches(self.read_outcome_rows(fields), directory / "outcomes")
            outcome_paths = outcome_paths or _write_batches([create_empty_frame(fields)], directory / "no-outcomes")
        joined_path = directory / "joined.parquet"
        with (
            translate_resource_errors(),
            open_connection(directory, self._memory // 2) as connection,
        ):
            executor = _DuckDbJoinExecutor(connection)
            scores = executor.register_table(self.join_columns.scores.name, key_paths)
            outcomes = (
                executor.register_table(self.join_columns.outcomes.name, outcome_paths)
                if self.join_columns.outcomes and outcome_paths
                else None
            )
            query_builder = JoinQueryBuilder(executor, scores, outcomes, self.join_columns, self.settings, self.as_of)
            sql = query_builder.render_join(
                scores,
                outcomes,
                joined_fields,
                extra_columns=[_ROW_INDEX_COLUMN, FILTER_COLUMN]
                if query_builder.has_future_rows
                else [_ROW_INDEX_COLUMN],
            )
            connection.execute(
                f"COPY ({sql} ORDER BY {_ROW_INDEX_COLUMN}) TO {render_literal(joined_path)} (COMPRESSION lz4)"
            )
        self.join_statistics = query_builder.join_statistics
        return batch_paths, joined_path

    def _read_score_keys(
        self, score_fields: list[Field], directory: Path, batch_paths: list[Path]
    ) -> Iterator[pl.DataFrame]:
        """Read the scores once: spill each batch to `batch_paths`, and yield the columns that the join needs."""
        required_fields = self.join_columns.list_required_score_fields()
        row_count = 0
        for batch in filter(len, self.join_columns.scores.read_fields([*score_fields, *required_fields])):
            batch = batch.with_columns(
                pl.int_range(row_count, row_count + batch.height, dtype=pl.Int64).alias(_ROW_INDEX_COLUMN)
            )
            row_count += batch.height
            batch_paths.append(directory / f"batch-{len(batch_paths)}.arrow")
            with translate_resource_errors():
                batch.drop(field.alias for field in required_fields).write_ipc(batch_paths[-1], compression="lz4")
            keys = cast_to_portable_types(batch, required_fields).with_columns(batch[_ROW_INDEX_COLUMN])
            yield keys.with_columns(batch[FILTER_COLUMN].cast(pl.Int8)) if FILTER_COLUMN in batch else keys
        self.row_count = row_count


def _write_batches(batches: Iterable[pl.DataFrame], directory: Path) -> list[Path]:
    directory.mkdir()
    paths: list[Path] = []
    for batch in batches:
        paths.append(directory / f"{len(paths)}.parquet")
        with translate_resource_errors():
            batch.write_parquet(paths[-1], compression="lz4", statistics=False)
    return paths


def _read_batch(path: Path, fields: Sequence[Field]) -> pl.DataFrame:
    batch = pl.read_ipc(path)
    for field in fields:
        if isinstance(batch[field.alias].dtype, pl.Categorical):
            batch = batch.with_columns(recode_categories(batch[field.alias], field.category_type))
    return batch


def _apply_filter(batch: pl.DataFrame, fields: Sequence[Field], is_kept: pl.Series) -> pl.DataFrame:
    """Set the filter column to `is_kept`, and null the values of dropped rows, as `conform_batch` does for --where."""
    masked = [
        pl.when(is_kept).then(field.alias).alias(field.alias) for field in fields if not field.is_read_when_filtered
    ]
    return batch.with_columns(is_kept, *masked)


class _SequentialReader:
    """Read a Parquet file's rows in order, in batches of any requested size."""

    def __init__(self, path: Path) -> None:
        self._batches = pq.ParquetFile(path).iter_batches(1 << 18)
        self._buffered_rows = pl.DataFrame()

    def take_rows(self, row_count: int) -> pl.DataFrame:
        while self._buffered_rows.height < row_count:
            batch = pl.DataFrame(next(self._batches))
            self._buffered_rows = pl.concat([self._buffered_rows, batch]) if self._buffered_rows.height else batch
        head, self._buffered_rows = self._buffered_rows.head(row_count), self._buffered_rows.slice(row_count)
        return head


class _DuckDbJoinExecutor:
    """Run the join in a private DuckDB connection."""

    dialect = Dialect('"', "DOUBLE", "VARCHAR", "hash", inline="NOT MATERIALIZED")

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection
        # The operating system already caches these files, outside the memory limit.
        connection.execute("SET enable_external_file_cache = false")
        connection.execute("SET preserve_insertion_order = false")

    def register_table(self, name: str, paths: list[Path]) -> JoinTable:
        sql = f"SELECT * FROM {render_parquet_scan(paths)}"
        types = next(self.fetch_batches(f"{sql} LIMIT 0")).schema
        return JoinTable(name, sql, types, is_filtered=FILTER_COLUMN in types)

    def fetch_batches(self, sql: str, expected_rows: float | None = None) -> Iterator[pl.DataFrame]:
        yield pl.DataFrame(self._connection.sql(sql).to_arrow_table())

    def register_frame(self, frame: pl.DataFrame) -> str:
        return register_frame(self._connection, frame)

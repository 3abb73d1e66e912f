"""Select the engine: the memory engine if the job fits, and otherwise one that can spill to disk."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

import polars as pl

from rocaudit.engines.base import Engine
from rocaudit.engines.categories import CategoryRegistry
from rocaudit.engines.errors import make_no_rows_error, validate_distinct_count
from rocaudit.engines.memory.engine import MemoryEngine
from rocaudit.engines.memory.table import ColumnTable
from rocaudit.errors import InputError
from rocaudit.messages import OptionName
from rocaudit.runtime.logging import log
from rocaudit.runtime.memory import LIBRARY_BYTES
from rocaudit.sources.base import Source
from rocaudit.sources.databases.base import SqlSource
from rocaudit.sources.fields import Field
lazy from rocaudit.engines.hybrid import HybridEngine
lazy from rocaudit.engines.sql.engine import SqlEngine
lazy from rocaudit.engines.sql.spill import SpilledSource

# Working bytes per row, in addition to the columns, for sorting and for ranking. These are worst-case values: if all
# scores tie, the entire table is processed at once.
SORTING_BYTES_PER_ROW, RANKING_BYTES_PER_ROW = 45, 110
_READER_BYTES = 3_000_000  # per column, regardless of the row count: one page, compressed and decompressed
_IDENTITY_COPIES = 2  # copies of the id and cluster columns that grouping makes
WINDOW_BYTES = 400  # DuckDB memory per row of the largest segment that one window ranks


def open_engine(
    source: Source,
    batches: Iterable[pl.DataFrame],
    fields: Sequence[Field],
    engine_name: str,
    memory_bytes: int,
    working_bytes: int,
    temporary_directory: Callable[[], Path],
    stack: ExitStack,
) -> Engine:
    """Return the engine for `engine_name`, loading `batches` unless the database aggregates them itself.

    `working_bytes` is the working memory per row. The SQL engines are lazy imports: DuckDB and Jinja load slowly.
    """
    if isinstance(source, SqlSource) and source.should_push_down(engine_name):
        source.validate_integer_range(fields)
        return SqlEngine(source.engine, source, fields, memory_bytes)
    if engine_name == "database":
        raise InputError(
            t"{OptionName('engine', 'database')} counts inside PostgreSQL, so SOURCE must be a postgresql:// URL."
        )

    _validate_column_count(len(fields), memory_bytes, source.name)
    categories = CategoryRegistry(fields)
    remaining_batches = _encode_batches(batches, fields, categories, source.name)
    max_rows = memory_bytes // (SORTING_BYTES_PER_ROW + 8 * sum(field.is_number for field in fields))
    table = ColumnTable(fields, expected_rows=min(source.row_count or 0, max_rows))
    if engine_name != "duckdb":
        if _load_within_memory(table, remaining_batches, memory_bytes, working_bytes):
            return MemoryEngine(table, categories)
        if engine_name == "polars":
            raise InputError(
                t"{source.name} needs more than the {memory_bytes / 1e9:.1f} GB of memory that "
                t"{OptionName('engine', 'polars')} may use. Leave {OptionName('engine')} out, so that the job can "
                t"spill to disk."
            )
        log.info("The job does not fit in memory, so DuckDB will count it")

    duckdb_memory = memory_bytes * 6 // 10
    spilled_source = SpilledSource(
        chain(table.drain_batches(), remaining_batches),
        fields,
        categories,
        source.name,
        temporary_directory(),
        duckdb_memory,
        stack,
    )
    window_rows = duckdb_memory // WINDOW_BYTES + 1
    if engine_name == "duckdb":
        return SqlEngine("duckdb", spilled_source, fields, memory_bytes, window_rows)
    return HybridEngine(spilled_source, fields, categories, memory_bytes, window_rows)


def _validate_column_count(column_count: int, memory_bytes: int, source_name: str) -> None:
    if column_count * _READER_BYTES > memory_bytes:
        required_limit = OptionName("memory_limit", f"{math.ceil(column_count * _READER_BYTES / 1e9)}GB")
        raise InputError(
            t"{source_name}: {column_count:,} columns cannot be read in {memory_bytes / 1e9:.1f} GB of memory. "
            t"Select fewer features, or pass {required_limit} on a machine with that much memory."
        )


def _load_within_memory(
    table: ColumnTable, batches: Iterator[pl.DataFrame], memory_bytes: int, working_bytes: int
) -> bool:
    """Append `batches` to `table`. Return False as soon as aggregation would exceed `memory_bytes`."""
    available_bytes = max(memory_bytes - LIBRARY_BYTES - _READER_BYTES * len(table.fields), memory_bytes / 4)
    identity_aliases = [field.alias for field in table.fields if field.is_identity]
    for batch in batches:
        table.append_batch(batch)
        available_bytes -= batch.estimated_size() + batch.height * working_bytes
        available_bytes -= _IDENTITY_COPIES * sum(batch[alias].estimated_size() for alias in identity_aliases)
        if available_bytes < 0:
            return False
    return True


def _encode_batches(
    batches: Iterable[pl.DataFrame], fields: Sequence[Field], categories: CategoryRegistry, source_name: str
) -> Iterator[pl.DataFrame]:
    """Yield the non-empty batches with categories encoded, checking the distinct-value limits after each.

    This rejects an id column that is used as a category before its strings exhaust the memory.
    """
    is_empty = True
    for batch in filter(len, batches):
        is_empty = False
        yield categories.encode_batch(batch)
        for field in fields:
            validate_distinct_count(field, categories.count_distinct(field.alias), source_name)
    if is_empty:
        raise make_no_rows_error(source_name)

"""Find the segments of a breakdown that occur, and map rows to them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from rocaudit import limits
from rocaudit.engines.aggregates import Array
from rocaudit.engines.base import ScoreQuery
from rocaudit.engines.errors import make_segment_limit_error
from rocaudit.engines.memory.row_evaluation import RowFunction, make_code_lookup
from rocaudit.engines.memory.table import Block, ColumnTable
from rocaudit.runtime.concurrency import map_threaded, map_threaded_lazy

_MAX_DENSE_COMBINATIONS = 1 << 24  # up to this many key combinations, a dense lookup table is used


class Segments(NamedTuple):
    numbers: Array  # the numbers of the segments that occur
    lookup: Callable[[Array], RowFunction]  # maps per-segment entries to per-row ones (one entry if unsegmented)


def find_segments(query: ScoreQuery, table: ColumnTable) -> Segments:
    if not query.keys:
        return Segments(np.zeros(1, np.int64), lambda entries: lambda block: entries)
    # Every distinct value of a key occurs in some row, whereas a numeric bin may be empty.
    if len(query.keys) == 1 and query.keys[0].edges is None:
        (key,) = query.keys
        return Segments(np.arange(key.size), lambda entries: make_code_lookup(key, entries[key.codes]))
    return _find_crossed_segments(query, table)


def _find_crossed_segments(query: ScoreQuery, table: ColumnTable) -> Segments:
    """Return the segments for the key combinations that occur. Raise InputError above MAX_SEGMENTS."""
    first_lookup, *other_lookups = [
        make_code_lookup(key, key.codes.astype(np.int64) * stride) for key, stride in zip(query.keys, query.strides)
    ]

    def compute_segment_numbers(block: Block) -> Array:
        total = first_lookup(block)
        for lookup in other_lookups:
            total += lookup(block)
        return total

    combination_count = math.prod(key.size for key in query.keys)
    if combination_count <= _MAX_DENSE_COMBINATIONS:
        numbers, get_indices = _build_dense_lookup(compute_segment_numbers, table, combination_count)
    else:
        numbers, get_indices = _build_sorted_lookup(compute_segment_numbers, table)
    if len(numbers) > limits.MAX_SEGMENTS:
        raise make_segment_limit_error([key.field.column for key in query.keys])
    return Segments(numbers, lambda entries: lambda block: entries.take(get_indices(block), mode="clip"))


def _build_dense_lookup(
    compute_numbers: RowFunction, table: ColumnTable, combination_count: int
) -> tuple[Array, RowFunction]:
    """Return the segment numbers that occur, and a function that gives each row's index among them."""
    seen = np.zeros(combination_count, bool)
    map_threaded(lambda block: seen.put(compute_numbers(block), True), table.list_blocks())
    positions = seen.cumsum(dtype=np.int32) - 1
    return np.flatnonzero(seen), lambda block: positions.take(compute_numbers(block), mode="clip")


def _build_sorted_lookup(compute_numbers: RowFunction, table: ColumnTable) -> tuple[Array, RowFunction]:
    """Return the same as `_build_dense_lookup`, by binary search. At most MAX_SEGMENTS + 1 numbers are kept."""
    seen = pl.Series(dtype=pl.Int64)
    for distinct in map_threaded_lazy(
        lambda block: pl.Series(compute_numbers(block)).unique(), table.list_blocks(limits.MAX_SEGMENTS)
    ):
        seen = seen.append(distinct).unique().sort().head(limits.MAX_SEGMENTS + 1)
    numbers = seen.to_numpy()
    return numbers, lambda block: numbers.searchsorted(compute_numbers(block))

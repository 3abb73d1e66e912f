"""The rows of some consecutive buckets, gathered from every block.

They come in two *runs* for each segment: its negatives, and then its positives. The example's one range has the
sizes 3, 2, 2, 1, and so the bounds 0, 3, 5, 7, 8:

    run        A-         A+      B-      B+
    score     .3 .5 .1 | .5 .8 | .2 .7 | .6
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rocaudit.engines.aggregates import Array
from rocaudit.engines.base import ScoreQuery, ValueExpression
from rocaudit.engines.memory import row_evaluation
from rocaudit.engines.memory.grouping import expand_ranges
from rocaudit.engines.memory.table import Block, ColumnTable

MIN_SLICE_COPY_ROWS = 1 << 13  # mean slice length above which slices are copied instead of indexed


@dataclass(frozen=True)
class BucketRange:
    """The location of the rows of consecutive buckets. Unlike `GatheredRows`, it has no copy of the rows."""

    query: ScoreQuery
    segments: Array
    weight_before: Array  # the weight of the first segment's negatives, and of its positives, in earlier ranges
    table: ColumnTable
    bounds: Array  # by block and key: the index of the first row in the table
    keys: Array  # for each segment and one past the last: the first key of each class


class WorkColumns(NamedTuple):
    """The aliases of the temporary columns that keep a value for each row between two partitionings.

    The two aliases are equal, unless each row has a count, and so a value, for both classes.
    """

    neg: str
    pos: str


class GatheredRows(Block):
    """A range's columns by alias. Each column is gathered on first access."""

    def __init__(self, bucket_range: BucketRange) -> None:
        self.query = bucket_range.query
        self.segments = bucket_range.segments
        self.weight_before = bucket_range.weight_before
        self._columns = bucket_range.table.columns

        # Each run consists of one slice from every block.
        bounds = bucket_range.bounds.T[bucket_range.keys]  # by segment, class and block
        lengths = bounds[1:] - bounds[:-1]
        self._starts = bounds[:-1].ravel()
        self._lengths = lengths.ravel()
        self.sizes = lengths.sum(axis=2).ravel()
        self.bounds = np.append(0, self.sizes.cumsum())
        self.positive = self.broadcast_runs(np.arange(len(self.sizes)) % 2 == 1)

        # Long slices, as in a very large tie group, are copied directly, which avoids an index array.
        self._row_indices = None
        if self.bounds[-1] <= MIN_SLICE_COPY_ROWS * len(self._lengths):
            self._row_indices = expand_ranges(self._starts, self._lengths)

    @property
    def segment_bounds(self) -> Array:
        """The start index of each segment's rows, followed by the end index of the last."""
        return self.bounds[::2]

    def __contains__(self, alias: object) -> bool:
        return alias in self._columns

    def __missing__(self, alias: str) -> Array:
        column = self._columns[alias]
        if self._row_indices is None:
            slices = [column[start : start + length] for start, length in zip(self._starts, self._lengths)]
            self[alias] = np.concatenate(slices)
        else:
            self[alias] = column.take(self._row_indices, mode="clip")
        return self[alias]

    def write_work_columns(self, work_columns: WorkColumns, values: Array) -> None:
        """Write `values` to these rows of the table, for `read_work_columns` to read later."""
        row_indices = self._row_indices
        if row_indices is None:
            row_indices = expand_ranges(self._starts, self._lengths)
        if work_columns.neg == work_columns.pos:
            self._columns[work_columns.neg][row_indices] = values
            return
        for alias, class_mask in ((work_columns.neg, ~self.positive), (work_columns.pos, self.positive)):
            self._columns[alias][row_indices[class_mask]] = values[class_mask]

    def read_work_columns(self, work_columns: WorkColumns) -> Array:
        if work_columns.neg == work_columns.pos:
            return self[work_columns.neg]
        return np.where(self.positive, self[work_columns.pos], self[work_columns.neg])

    def get_values(self, expression: ValueExpression) -> Array:
        return row_evaluation.evaluate_expression(expression, self)

    def take_values(self, expression: ValueExpression) -> Array:
        """Return the same as `get_values`, and drop the cached columns so that the caller may modify the result."""
        values = self.get_values(expression)
        self.clear()
        return values

    def get_counts(self) -> Array | None:
        """Return each row's number of cases, or None if each row is one case."""
        row_schema = self.query.row_schema
        if row_schema.pos_count and row_schema.neg_count:
            return np.where(self.positive, self.get_values(row_schema.pos_count), self.get_values(row_schema.neg_count))
        if row_schema.count:
            return self.get_values(row_schema.count)
        return None

    def get_row_weights(self) -> Array | None:
        """Return each row's count times its weight, or None if there are neither counts nor weights."""
        count = self.get_counts()
        if not self.query.row_schema.weight:
            return count
        weight = self.get_values(self.query.row_schema.weight)
        if count is None:
            return weight
        return np.asarray(count * weight)

    def broadcast_runs(self, per_run: Array) -> Array:
        """Repeat each run's value for each of its rows."""
        return per_run.repeat(self.sizes)

    def sum_by_class(self, per_row: Array) -> tuple[Array, Array]:
        """Return each segment's sum of `per_row` over its negatives and over its positives."""
        totals = np.zeros(len(self.sizes))
        occupied = np.flatnonzero(self.sizes)
        totals[occupied] = np.add.reduceat(per_row, self.bounds[occupied], dtype=np.float64)
        return totals[::2], totals[1::2]

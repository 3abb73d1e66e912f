"""Order one query's rows by class and bucket within each block, so that any range of buckets is fast to gather.

A row's *key* is its state times the number of buckets, plus its bucket. In the example the negatives of A and B have
the keys 0 and 1, and their positives 2 and 3. Each block is then ordered by key, in place:

    row        0   3   2   1  |  7   4   6   5
    key        0   0   2   3  |  0   1   1   2
    score     .3  .5  .5  .6  | .1  .2  .7  .8

A block's *bounds* say where each key's rows begin in the table, and where the last one's end. Here they are
0, 2, 2, 3, 4 and 4, 5, 7, 8, 8. Excluded rows have higher keys, and so lie beyond the bounds.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rocaudit.engines.aggregates import Array, SegmentCounts
from rocaudit.engines.base import ScoreQuery
from rocaudit.engines.memory import row_evaluation
from rocaudit.engines.memory.buckets import Buckets
from rocaudit.engines.memory.gathering import BucketRange
from rocaudit.engines.memory.grouping import Grouping
from rocaudit.engines.memory.row_evaluation import POSITIVE, STATES, USED_STATES
from rocaudit.engines.memory.segments import Segments
from rocaudit.engines.memory.table import Block, ColumnTable
from rocaudit.runtime.concurrency import map_threaded_lazy

RANGE_ROWS = 1 << 17  # rows that are sorted and counted together
_MAX_RANGES = 512  # each takes a slice of every block, so their number must not grow with the rows too


class _BucketSums(NamedTuple):
    rows: Array
    n_neg: Array  # cases
    n_pos: Array
    neg: Array  # weights
    pos: Array


class PartitionIndex:
    """The row bounds of each class and bucket. It is valid until the table is partitioned for another query."""

    def __init__(self, table: ColumnTable, query: ScoreQuery, segments: Segments) -> None:
        self.table = table
        self.query = query
        self._range_rows = max(RANGE_ROWS, table.row_count // _MAX_RANGES)
        self._buckets = Buckets(table, query.score, segments, self._range_rows // 2)
        self._state = row_evaluation.make_state_function(query, table, self._buckets.count)
        self._bounds, sums = self._partition_blocks()
        self._used = _BucketSums(*sums[:, :USED_STATES].sum(axis=1))  # by bucket
        self.segment_counts = self._build_segment_counts(segments, excluded=_BucketSums(*sums[:, USED_STATES:]))

    def _build_segment_counts(self, segments: Segments, excluded: _BucketSums) -> SegmentCounts:
        def sum_by_segment(by_bucket: Array) -> Array:
            return np.add.reduceat(by_bucket, self._buckets.first_buckets[:-1], axis=-1)

        used = _BucketSums(*map(sum_by_segment, self._used))
        return SegmentCounts(
            numbers=segments.numbers,
            n_pos=used.n_pos,
            n_neg=used.n_neg,
            pos=used.pos,
            neg=used.neg,
            excluded=sum_by_segment(excluded.n_neg + excluded.n_pos).T,
            rows=np.append(excluded.rows.sum(axis=1), used.rows.sum()).astype(np.int64),
        )

    def _partition_blocks(self) -> tuple[Array, Array]:
        """Reorder every block in place. Return the blocks' bounds, and the `_BucketSums` by state and bucket."""
        bucket_count = self._buckets.count
        used_key_count = USED_STATES * bucket_count
        # With many buckets the blocks grow, so that their bounds stay far smaller than the table.
        blocks = self.table.list_blocks(min_rows=8 << bucket_count.bit_length())
        bounds = np.zeros((len(blocks), used_key_count + 1), np.intp)
        sums = np.zeros((len(_BucketSums._fields), STATES * bucket_count))

        start = 0
        for block_bounds, (keys, block_sums) in zip(bounds, map_threaded_lazy(self._partition_block, blocks)):
            with np.errstate(all="ignore"):
                for total, part in zip(sums, block_sums):
                    total[keys] += part
            row_counts = block_sums[0]
            used = keys.searchsorted(used_key_count)
            block_bounds[0] = start
            block_bounds[keys[:used] + 1] = row_counts[:used]
            block_bounds.cumsum(out=block_bounds)
            start += row_counts.sum()

        by_state = sums.reshape(-1, STATES, bucket_count)
        if self.query.row_schema.is_plain:
            _count_rows_as_cases(_BucketSums(*by_state))
        return bounds, by_state

    def _partition_block(self, block: Block) -> tuple[Array, Sequence[Array]]:
        """Reorder `block`, and return its distinct keys and their sums. Plain rows need only the row count."""
        key = self._state(block)
        key += self._buckets.assign_buckets(block)
        grouping = Grouping(key)
        for column in block.values():
            column[:] = grouping.reorder_values(column)
        if self.query.row_schema.is_plain:
            return grouping.keys, [grouping.sizes]
        return grouping.keys, self._sum_block(block, grouping)

    def _sum_block(self, block: Block, grouping: Grouping) -> _BucketSums:
        n_neg, neg = self._sum_cases_and_weight(block, grouping, positive=False)
        if self.query.row_schema.pos_count:
            n_pos, pos = self._sum_cases_and_weight(block, grouping, positive=True)
            return _BucketSums(grouping.sizes, n_neg, n_pos, neg, pos)
        # Each row has one class, so the sums above belong to the class in its key.
        positive = grouping.keys // self._buckets.count == POSITIVE
        return _BucketSums(
            rows=grouping.sizes,
            n_neg=np.where(positive, 0, n_neg),
            n_pos=np.where(positive, n_neg, 0),
            neg=np.where(positive, 0, neg),
            pos=np.where(positive, neg, 0),
        )

    def _sum_cases_and_weight(self, block: Block, grouping: Grouping, positive: bool) -> tuple[Array, Array]:
        """Return each key's case count and weight, reading the counts of the class given by `positive`."""
        row_schema = self.query.row_schema
        count = row_evaluation.get_case_counts(row_schema, block, positive)
        with np.errstate(all="ignore"):  # an excluded row may have any weight
            cases = grouping.sizes
            if count is not None:
                cases = grouping.sum_by_key(np.fmax(count, 0))  # a row that --where drops may have no count
            if not row_schema.weight:
                return cases, cases
            row_weight = row_evaluation.evaluate_expression(row_schema.weight, block)
            if count is not None:
                row_weight = row_weight * count
            return cases, grouping.sum_by_key(row_weight)

    def list_ranges(self) -> list[BucketRange]:
        """Return the ranges in order. Consecutive small segments share a range; a large one is split by score."""
        first_buckets = self._buckets.first_buckets
        rows_before = np.append(0, self._used.rows.cumsum())
        weight_before = self._compute_cumulative_weights()
        # A row with a count for each class is stored as a negative, and gathered again for its positives.
        class_offsets = np.array([0, 0 if self.query.row_schema.pos_count else self._buckets.count])

        ranges = []
        for first, end in pairwise(self._compute_range_edges(rows_before)):
            if rows_before[end] == rows_before[first]:
                continue
            segments = np.arange(first_buckets.searchsorted(first, "right") - 1, first_buckets.searchsorted(end))
            buckets = np.concatenate([[first], first_buckets[segments[1:]], [end]])
            keys = buckets[:, None] + class_offsets
            ranges.append(BucketRange(self.query, segments, weight_before[:, first], self.table, self._bounds, keys))
        return ranges

    def _find_split_segments(self) -> tuple[Array, Array]:
        """Return the first bucket and the exclusive end bucket of each segment that has several buckets."""
        first_buckets = self._buckets.first_buckets
        split_segments = np.flatnonzero(first_buckets[1:] - first_buckets[:-1] > 1)
        return first_buckets[split_segments], first_buckets[split_segments + 1]

    def _compute_range_edges(self, rows_before: Array) -> list[int]:
        """Return the buckets at which ranges begin. Part of a segment never shares a range with another segment."""
        even_edges = rows_before.searchsorted(np.arange(0, rows_before[-1], self._range_rows))
        oversized = np.flatnonzero(self._used.rows > self._range_rows)  # as with many equal scores
        edges = np.concatenate(
            [even_edges, oversized, oversized + 1, *self._find_split_segments(), [self._buckets.count]]
        )
        return sorted(set(edges.tolist()))

    def _compute_cumulative_weights(self) -> Array:
        """Return, by class and bucket, the weight in the same segment's lower buckets."""
        weights = np.array([self._used.neg, self._used.pos])
        cumulative = np.zeros_like(weights)
        for first, end in zip(*self._find_split_segments()):
            cumulative[:, first + 1 : end] = weights[:, first : end - 1].cumsum(axis=1)
        return cumulative


def _count_rows_as_cases(sums: _BucketSums) -> None:
    """Fill in the case counts and weights from `sums.rows`, for rows that are each one case of weight 1."""
    for negative_sums in (sums.n_neg, sums.neg):
        negative_sums[:] = sums.rows
        negative_sums[POSITIVE] = 0
    for positive_sums in (sums.n_pos, sums.pos):
        positive_sums[POSITIVE] = sums.rows[POSITIVE]

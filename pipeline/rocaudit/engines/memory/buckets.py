"""Divide large segments by score into buckets that fit the CPU cache. A small segment is one bucket.

In the example A is bucket 0 and B is bucket 1. If A were large, its low scores might be bucket 0 and its high ones
bucket 1, and B would be bucket 2.

The boundaries come from a sample. A poor sample affects only speed, since equal scores always share a bucket.
"""

import numpy as np

from rocaudit.engines.aggregates import Array
from rocaudit.engines.base import ValueExpression
from rocaudit.engines.memory.row_evaluation import evaluate_expression
from rocaudit.engines.memory.segments import Segments
from rocaudit.engines.memory.table import Block, ColumnTable

_SAMPLED_ROWS = 1 << 15
_RANK_BITS = 10  # resolution of a score's approximate rank
_MAX_BUCKETS = 2**_RANK_BITS - 1  # in one segment
_LEADING_BITS = 18  # the float bits that index the rank table: sign, exponent and six mantissa bits


class Buckets:
    def __init__(self, table: ColumnTable, score: ValueExpression, segments: Segments, rows_per_bucket: int) -> None:
        self._score = score
        self._ranks = None
        bucket_counts = np.ones(len(segments.numbers), np.intp)
        if table.row_count > rows_per_bucket:
            step = max(table.row_count // _SAMPLED_ROWS, 1)
            scores, segment = _sample_scores(table, score, segments, step)
            estimated_rows = np.bincount(segment, minlength=len(bucket_counts)) * step
            bucket_counts = np.clip(estimated_rows // rows_per_bucket, 1, _MAX_BUCKETS)
            if bucket_counts.max() > 1:
                self._ranks = _ApproximateRanks(scores[bucket_counts[segment] > 1])

        self.first_buckets = np.append(0, bucket_counts.cumsum())  # each segment's first bucket, and one past the last
        self.count = int(self.first_buckets[-1])
        entries = self.first_buckets[:-1]
        if self._ranks:
            # One lookup then gives both a segment's first bucket and how many it has.
            entries = entries << _RANK_BITS | bucket_counts
        self._entries = segments.lookup(entries.astype(np.uint32))

    def assign_buckets(self, block: Block) -> Array:
        """Return each row's bucket. Buckets ascend with the segment, and within a segment with the score."""
        entry = self._entries(block)
        if not self._ranks:
            return entry
        # In place: first bucket + bucket count * share of lower scores.
        bucket = self._ranks.estimate_ranks(evaluate_expression(self._score, block))
        bucket *= entry & _MAX_BUCKETS
        bucket >>= _RANK_BITS
        bucket += entry >> _RANK_BITS
        return bucket


def _sample_scores(table: ColumnTable, score: ValueExpression, segments: Segments, step: int) -> tuple[Array, Array]:
    """Return the finite scores of every `step`-th row, and their segment indices."""
    sample = table.slice_rows(slice(0, table.row_count, step))
    scores = evaluate_expression(score, sample)
    segment = segments.lookup(np.arange(len(segments.numbers)))(sample)
    finite = np.isfinite(scores)
    return scores[finite], np.broadcast_to(segment, scores.shape)[finite]


class _ApproximateRanks:
    """Estimates the share of `scores` below a value, out of 2 ** _RANK_BITS, from the value's leading bits."""

    def __init__(self, scores: Array) -> None:
        # Floats are densest near zero, so shift the median there. The addition also turns -0.0 into 0.0.
        self._shift = 0.0 - np.sort(scores)[len(scores) // 2]
        # As unsigned integers, negative floats follow the positive ones, in descending order.
        half = 2 ** (_LEADING_BITS - 1)
        ascending = np.concatenate([np.arange(2 * half - 1, half - 1, -1), np.arange(half)])
        cumulative_counts = np.bincount(self._get_leading_bits(scores), minlength=2 * half)[ascending].cumsum()
        self._by_leading = np.empty(2 * half, np.uint32)
        self._by_leading[ascending] = (cumulative_counts << _RANK_BITS) // (len(scores) + 1)

    def _get_leading_bits(self, scores: Array) -> Array:
        with np.errstate(over="ignore"):
            bits = (scores + self._shift).view(np.uint64)
        bits >>= 64 - _LEADING_BITS
        return np.asarray(bits.view(np.int64))

    def estimate_ranks(self, scores: Array) -> Array:
        return self._by_leading.take(self._get_leading_bits(scores), mode="clip")

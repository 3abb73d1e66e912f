"""Paired comparison of two grade columns from their crosstab, without ranking any row."""

import numpy as np

from rocaudit.engines.aggregates import CROSS_PRODUCTS, Array, Placements, SegmentCounts, divide_or_nan, sum_by_index


def compute_placements(
    segment: Array, grades: tuple[Array, Array], pos: Array, neg: Array, segment_counts: SegmentCounts
) -> Placements:
    """Return the placement sums of the two `grades`, for independent cases of equal weight.

    Each array element is one crosstab cell: a segment, two grades, and its counts `pos` and `neg`.
    """
    positive_count, negative_count = segment_counts.n_pos, segment_counts.n_neg

    def sum_by_segment(cell_values: Array) -> Array:
        return sum_by_index(segment, cell_values, len(segment_counts))

    # A positive's placement is the share of negatives below it; a negative's, the share of positives above it.
    first, second = (_compute_share_below(segment, grade, neg, negative_count) for grade in grades)
    positive_difference = first - second
    negative_difference = _compute_share_below(segment, grades[1], pos, positive_count) - _compute_share_below(
        segment, grades[0], pos, positive_count
    )
    products = {
        "xx": divide_or_nan(sum_by_segment(pos * positive_difference**2), positive_count * positive_count),
        "xs": divide_or_nan(sum_by_segment(pos * positive_difference), positive_count * positive_count),
        "ss": divide_or_nan(1, positive_count),
        "yy": divide_or_nan(sum_by_segment(neg * negative_difference**2), negative_count * negative_count),
        "yt": divide_or_nan(sum_by_segment(neg * negative_difference), negative_count * negative_count),
        "tt": divide_or_nan(1, negative_count),
    }
    products |= dict.fromkeys(CROSS_PRODUCTS, np.zeros(len(segment_counts)))
    return Placements(
        divide_or_nan(sum_by_segment(pos * first), positive_count),
        divide_or_nan(sum_by_segment(pos * second), positive_count),
        positive_count + negative_count,
        positive_count,
        negative_count,
        products,
    )


def _compute_share_below(segment: Array, grade: Array, cases: Array, totals: Array) -> Array:
    """Return, for each cell, the share of its segment's `cases` with a safer grade, ties counting half."""
    keys, level = np.unique(segment * (grade.max(initial=0) + 1) + grade, return_inverse=True)
    level_counts = sum_by_index(level, cases, len(keys))
    # Counts are integers, so one cumulative sum over all segments is exact.
    below = (level_counts.cumsum() - level_counts / 2)[level] - (totals.cumsum() - totals)[segment]
    return divide_or_nan(below, totals[segment])

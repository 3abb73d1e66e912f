"""The Mann-Whitney test, and Holm's adjustment for many tests."""

from functools import cache

import numpy as np

from rocaudit.engines.aggregates import Array, RocVertexBatch, SegmentCounts, divide_or_nan, sum_by_index
from rocaudit.stats.normal import compute_two_sided_p

EXACT_TEST_SIZE_LIMIT = 50


def compute_tie_sums(vertices: RocVertexBatch, segment_counts: SegmentCounts) -> dict[str, Array]:
    """Return the batch's increase in Σ(t³ - t), over tie groups of size t, from adding the positives."""
    if not vertices.neg.any() and vertices.pos.max(initial=0) <= 1:
        return {"segment": vertices.segments, "ties": np.zeros(len(vertices.segments))}
    return {
        "segment": vertices.segments,
        "ties": vertices.sum_by_run(
            vertices.pos * (vertices.pos * vertices.pos - 1 + 3 * vertices.neg * (vertices.pos + vertices.neg))
        ),
    }


def compute_tie_term(parts: dict[str, Array]) -> Array:
    """Return each segment's Σ(t³ - t): the negatives' term plus the merged `compute_tie_sums`."""
    negatives: Array = parts["negative_ties"]
    return negatives + sum_by_index(parts["segment"], parts["ties"], len(negatives))


def compute_mann_whitney_p(u_statistic: Array, positive_count: Array, negative_count: Array, tie_term: Array) -> Array:
    """Return the two-sided p-value of the Mann-Whitney test.

    It is exact if there are no ties and both classes are below EXACT_TEST_SIZE_LIMIT. Otherwise it uses the
    normal approximation with tie and continuity corrections.
    """
    total = positive_count + negative_count
    variance = positive_count * negative_count / 12 * (total + 1 - divide_or_nan(tie_term, total * (total - 1)))
    distance = np.maximum(np.abs(u_statistic - positive_count * negative_count / 2) - 0.5, 0)
    p_values = compute_two_sided_p(
        np.where(distance == 0, 0, divide_or_nan(distance, np.sqrt(np.maximum(variance, 0))))
    )
    for index in np.flatnonzero(
        (tie_term == 0)
        & (np.maximum(positive_count, negative_count) < EXACT_TEST_SIZE_LIMIT)
        & (u_statistic == np.floor(u_statistic))
    ):
        probabilities = _compute_u_distribution(*sorted((int(positive_count[index]), int(negative_count[index]))))
        p_values[index] = min(
            2
            * probabilities[
                : int(min(u_statistic[index], positive_count[index] * negative_count[index] - u_statistic[index])) + 1
            ].sum(),
            1,
        )
    return p_values


@cache
def _compute_u_distribution(positive_count: int, negative_count: int) -> Array:
    """Return the null probability of each U, by recursion on the class of the top-ranked case."""
    probabilities = np.zeros(positive_count * negative_count + 1)
    if positive_count == 0:
        return probabilities + 1
    probabilities[negative_count:] = _compute_u_distribution(positive_count - 1, negative_count) * (
        positive_count / (positive_count + negative_count)
    )
    probabilities[: positive_count * (negative_count - 1) + 1] += _compute_u_distribution(
        *sorted((positive_count, negative_count - 1))
    ) * (negative_count / (positive_count + negative_count))
    return probabilities


def adjust_holm(p_values: Array) -> Array:
    """Return Holm's step-down adjustment of `p_values`. NaN entries do not count as tests."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted

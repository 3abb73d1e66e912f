"""The ROC curve, the partial AUC and the Youden cut-off.

Each has two functions: the first processes one batch of ROC vertices, and the second merges the concatenated
results of all batches, which it takes as `parts`.
"""

import numpy as np

from rocaudit.engines.aggregates import (
    Array,
    RocVertexBatch,
    SegmentCounts,
    divide_or_nan,
    find_run_starts,
    sum_by_index,
)
from rocaudit.stats.normal import compute_quantile, compute_upper_tail

_TOLERANCE = 1e-12  # relative rounding error allowed in sums of weights


def compute_partial_area_sums(
    max_fpr: float, vertices: RocVertexBatch, segment_counts: SegmentCounts
) -> dict[str, Array]:
    """Return the batch's unnormalised area left of `max_fpr`. The curve is linear across tied scores."""
    negative_count = vertices.broadcast_runs(segment_counts.neg[vertices.segments])
    negatives_above = negative_count - vertices.neg_below - vertices.neg
    width = max_fpr * negative_count - negatives_above
    flat_area = np.maximum(width - vertices.neg, 0)
    slope_width = np.clip(width, 0, vertices.neg)
    slope_area = slope_width * slope_width / np.where(vertices.neg > 0, 2 * vertices.neg, 1)
    return {"segment": vertices.segments, "area": vertices.sum_by_run(vertices.pos * (flat_area + slope_area))}


def compute_partial_auc(parts: dict[str, Array], segment_counts: SegmentCounts, max_fpr: float) -> tuple[Array, Array]:
    """Return the area up to `max_fpr`, raw and with McClish's standardisation (0.5 is random)."""
    raw_area = divide_or_nan(
        sum_by_index(parts["segment"], parts["area"], len(segment_counts)), segment_counts.pos * segment_counts.neg
    )
    random_area = max_fpr**2 / 2
    return raw_area, (1 + (raw_area - random_area) / (max_fpr - random_area)) / 2


def find_youden_candidates(vertices: RocVertexBatch, segment_counts: SegmentCounts) -> dict[str, Array]:
    """Return the batch's vertices with the largest TPR - FPR in each segment."""
    positive_count = vertices.broadcast_runs(segment_counts.pos[vertices.segments])
    negative_count = vertices.broadcast_runs(segment_counts.neg[vertices.segments])
    # TPR - FPR times both class sizes is an integer, so equally good cut-offs tie exactly.
    youden_index = vertices.neg_below * positive_count - vertices.pos_below * negative_count
    max_youden_index = vertices.broadcast_runs(np.maximum.reduceat(youden_index, vertices.starts))
    best = np.flatnonzero(
        youden_index >= max_youden_index - _get_tolerance(segment_counts) * positive_count * negative_count
    )
    return {
        "segment": _get_segments_at(vertices, best),
        "youden_index": youden_index[best],
        "score": vertices.score[best],
        "pos_below": vertices.pos_below[best],
        "neg_below": vertices.neg_below[best],
    }


def find_youden_cutoff(parts: dict[str, Array], segment_counts: SegmentCounts) -> tuple[Array, Array, Array]:
    """Return the cut-off with the largest TPR - FPR, and the positive and negative weight that it flags.

    Ties go to the highest cut-off. If no cut-off has TPR > FPR, the cut-off is infinite and flags nothing.
    """
    segment, youden_index = parts["segment"], parts["youden_index"]
    max_youden_index = np.zeros(len(segment_counts))
    np.maximum.at(max_youden_index, segment, youden_index)
    tolerance = (_get_tolerance(segment_counts) * segment_counts.pos * segment_counts.neg)[segment]
    is_best = (youden_index >= max_youden_index[segment] - tolerance) & (youden_index > tolerance)
    strictest_first = np.flatnonzero(is_best)[::-1]
    chosen = strictest_first[find_run_starts(segment[strictest_first])]

    chosen_segments = segment[chosen]
    score = np.full(len(segment_counts), np.inf)
    flagged_pos, flagged_neg = np.zeros((2, len(segment_counts)))
    score[chosen_segments] = parts["score"][chosen]
    flagged_pos[chosen_segments] = segment_counts.pos[chosen_segments] - parts["pos_below"][chosen]
    flagged_neg[chosen_segments] = segment_counts.neg[chosen_segments] - parts["neg_below"][chosen]
    return score, flagged_pos, flagged_neg


def _get_tolerance(segment_counts: SegmentCounts) -> float:
    is_unweighted = np.array_equal(segment_counts.pos, segment_counts.n_pos) and np.array_equal(
        segment_counts.neg, segment_counts.n_neg
    )
    return 0 if is_unweighted else _TOLERANCE


def _get_segments_at(vertices: RocVertexBatch, vertex_indices: Array) -> Array:
    return vertices.segments[vertices.starts.searchsorted(vertex_indices, "right") - 1]


def downsample_curve(step_count: int, vertices: RocVertexBatch, segment_counts: SegmentCounts) -> dict[str, Array]:
    """Return curve points that are at most 1/`step_count` apart in FPR + TPR."""

    def broadcast_class_weight(totals: Array) -> Array:
        class_weight = totals[vertices.segments]
        return vertices.broadcast_runs(np.where(class_weight > 0, class_weight, np.nan))

    positive_count, negative_count = (
        broadcast_class_weight(segment_counts.pos),
        broadcast_class_weight(segment_counts.neg),
    )
    gap_start = vertices.neg_below - vertices.count_negatives_between()
    pos_through = vertices.pos_below + vertices.pos
    neg_through = vertices.neg_below + vertices.neg
    start = vertices.pos_below / positive_count + gap_start / negative_count
    end = pos_through / positive_count + neg_through / negative_count
    crosses_step = np.floor(step_count * end) > np.floor(step_count * start)
    is_last = pos_through >= positive_count * (
        1 - _TOLERANCE
    )  # always kept, as the curve leaves the vertical axis there
    kept = np.flatnonzero(crosses_step | is_last)

    # Three points for each vertex: before the preceding negatives, before its score, and after its score.
    pos_below = vertices.pos_below[kept]
    return {
        "segment": _get_segments_at(vertices, kept).repeat(3),
        "pos_below": np.column_stack([pos_below, pos_below, pos_through[kept]]).ravel(),
        "neg_below": np.column_stack([gap_start[kept], vertices.neg_below[kept], neg_through[kept]]).ravel(),
    }


def build_roc_curve(parts: dict[str, Array], segment_counts: SegmentCounts) -> tuple[Array, Array, Array]:
    """Return the segment, FPR and TPR of each point, from (0, 0) to (1, 1) in each segment."""
    has_curve = segment_counts.has_both_classes
    curve_segments = np.flatnonzero(has_curve)
    kept = has_curve[parts["segment"]]
    point_segments = parts["segment"][kept]

    def compute_rates(below: Array, totals: Array) -> Array:
        flagged = np.clip(1 - below[kept] / totals[point_segments], 0, 1).round(12)
        return np.concatenate([np.zeros(len(curve_segments)), flagged, np.ones(len(curve_segments))])

    segment = np.concatenate([curve_segments, point_segments, curve_segments])
    fpr = compute_rates(parts["neg_below"], segment_counts.neg)
    tpr = compute_rates(parts["pos_below"], segment_counts.pos)
    order = np.lexsort((tpr, fpr, segment))
    distinct = order[find_run_starts(segment[order], fpr[order], tpr[order])]
    return segment[distinct], fpr[distinct], tpr[distinct]


def build_binormal_curve(auc: float) -> tuple[Array, Array]:
    """Return the FPR and TPR of two normal classes with equal variance and the given `auc`."""
    clipped_auc = min(max(auc, 1e-12), 1 - 1e-12)
    shift = np.sqrt(2) * compute_quantile(clipped_auc)
    cutoffs = np.linspace(12, -12, 601)
    return compute_upper_tail(cutoffs), compute_upper_tail(cutoffs - shift)

"""Discrimination metrics computed directly from the ROC vertices: AUC, Gini, KS and average precision."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rocaudit.engines.aggregates import Array, RocVertexBatch, SegmentCounts, divide_or_nan, sum_by_index

# The minimum AUC of each interpretation. An AUC of exactly 0.5 gets RANDOM_INTERPRETATION.
INTERPRETATION_BANDS = {"Ranks backward": 0.0, "Poor": 0.5, "Acceptable": 0.7, "Excellent": 0.8, "Outstanding": 0.9}
RANDOM_INTERPRETATION = "No better than random"


def compute_auc_sums(vertices: RocVertexBatch, segment_counts: SegmentCounts) -> dict[str, Array]:
    """Return the batch's partial sums for each of its segments. `AucStatistics` merges the batches."""
    positive_count = vertices.broadcast_runs(segment_counts.pos[vertices.segments])
    negative_count = vertices.broadcast_runs(segment_counts.neg[vertices.segments])
    has_ties = bool(vertices.neg.any())
    u = vertices.sum_by_run(vertices.pos * vertices.neg_below)
    if has_ties:
        u += vertices.sum_by_run(vertices.pos * vertices.neg) / 2
    return {
        "segment": vertices.segments,
        "u": u,
        "max_rate_gap": _compute_max_rate_gap(vertices, positive_count, negative_count, has_ties),
        "precision": vertices.sum_by_run(vertices.pos * _compute_precision(vertices, positive_count, negative_count)),
    }


def _compute_max_rate_gap(
    vertices: RocVertexBatch, positive_count: Array, negative_count: Array, has_ties: bool
) -> Array:
    """Return max |TPR - FPR| for each segment, multiplied by `positive_count * negative_count`."""
    # TPR - FPR is largest for a cut-off just below a vertex's score.
    rate_gap = vertices.neg_below * positive_count
    rate_gap -= vertices.pos_below * negative_count
    max_gap = np.maximum.reduceat(rate_gap, vertices.starts)
    # It is smallest for a cut-off just above a vertex's score.
    rate_gap -= vertices.pos * negative_count
    if has_ties:
        rate_gap += vertices.neg * positive_count
    return np.asarray(np.maximum(max_gap, -np.minimum.reduceat(rate_gap, vertices.starts)))


def _compute_precision(vertices: RocVertexBatch, positive_count: Array, negative_count: Array) -> Array:
    """Return the precision at each vertex: the share of positives among the cases at or above its score."""
    flagged_pos: Array = positive_count - vertices.pos_below
    # With weights, rounding could make the flagged weight smaller than the vertex's own weight.
    np.maximum(flagged_pos, vertices.pos, out=flagged_pos)
    flagged = negative_count - vertices.neg_below
    flagged += flagged_pos
    with np.errstate(divide="ignore", invalid="ignore"):
        flagged_pos /= flagged
    return flagged_pos


@dataclass(frozen=True)
class AucStatistics:
    """Per-segment metrics. `parts` is the concatenated output of `compute_auc_sums` for all batches."""

    parts: dict[str, Array]
    segment_counts: SegmentCounts

    def _sum_parts(self, name: str) -> Array:
        totals = sum_by_index(self.parts["segment"], self.parts[name], len(self.segment_counts))
        return np.where(self.segment_counts.has_both_classes, totals, np.nan)

    @cached_property
    def u(self) -> Array:
        """Mann-Whitney U: the number of pairs in which the positive outscores the negative, ties counting half."""
        return self._sum_parts("u")

    @cached_property
    def auc(self) -> Array:
        return compute_auc(self.u, self.segment_counts.pos, self.segment_counts.neg)

    def build_columns(self) -> dict[str, Array]:
        """Return the `gini`, `ks` and `average_precision` columns of the `auc` table."""
        return {"gini": compute_gini(self.auc), "ks": self.ks, "average_precision": self.average_precision}

    @property
    def ks(self) -> Array:
        """The Kolmogorov-Smirnov statistic: max |TPR - FPR| over all cut-offs."""
        max_gap = np.zeros(len(self.segment_counts))
        np.maximum.at(max_gap, self.parts["segment"], self.parts["max_rate_gap"])
        return np.minimum(divide_or_nan(max_gap, self.segment_counts.pos * self.segment_counts.neg), 1)

    @property
    def average_precision(self) -> Array:
        """The sum of precision times the increase in recall, without interpolation."""
        return np.minimum(divide_or_nan(self._sum_parts("precision"), self.segment_counts.pos), 1)


def compute_auc(u_statistic: Array, positive_count: Array, negative_count: Array) -> Array:
    """Return P(a positive outscores a negative), ties counting half, from U. Hanley and McNeil (1982)."""
    return np.clip(divide_or_nan(u_statistic, positive_count * negative_count), 0, 1)


def compute_min_rank_sum(positive_count: Array | float) -> Array | float:
    """Return the minimum rank sum of the positives. Their actual rank sum is U plus this value."""
    return positive_count * (positive_count + 1) / 2


def compute_gini(auc: Array) -> Array:
    """Return 2 AUC - 1, also called the accuracy ratio or Somers' D."""
    return np.asarray(2 * auc - 1)


def interpret_auc(auc: Array) -> list[str | None]:
    """Return the name of each AUC's band in INTERPRETATION_BANDS, or None for NaN."""
    # Sums of weights carry rounding noise, which must not turn 0.7 into Poor.
    rounded = auc.round(13)
    band_index = np.searchsorted(list(INTERPRETATION_BANDS.values()), rounded, "right") - 1
    names = np.array(list(INTERPRETATION_BANDS), object)[band_index]
    names[rounded == 0.5] = RANDOM_INTERPRETATION
    names[np.isnan(auc)] = None
    return list(names)

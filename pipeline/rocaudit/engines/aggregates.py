"""The aggregates that engines return and statistics consume: arrays by segment, without paths or column names."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True)
class SegmentCounts:
    """Class sizes by segment. All other aggregates identify a segment by its index in these arrays."""

    numbers: Array  # ascending; each encodes one segment's key codes (see `ScoreQuery.strides`)
    n_pos: Array
    n_neg: Array
    pos: Array  # total weight, which is the count when there are no weights
    neg: Array
    excluded: Array  # excluded cases, by segment and RowStatus
    rows: Array  # row counts over all segments, by RowStatus

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def cases(self) -> Array:
        return np.asarray(self.n_pos + self.n_neg)

    @property
    def weight(self) -> Array:
        return np.asarray(self.pos + self.neg)

    @property
    def has_both_classes(self) -> Array:
        return np.asarray(self.pos * self.neg > 0)


@dataclass(frozen=True)
class RocVertexBatch:
    """A batch of ROC vertices: the distinct scores of the positives, ascending within each segment.

    The batch has one run of vertices for each of its segments. It includes cumulative counts, so batches can be
    processed independently and their sums merged.
    """

    segments: Array
    starts: Array  # the start index of each segment's run
    score: Array
    pos: Array  # at this score
    neg: Array
    pos_below: Array
    neg_below: Array
    neg_before: float = 0  # negatives up to the first segment's last vertex in the previous batch

    def count_negatives_between(self) -> Array:
        """Return the negatives strictly between each vertex and the previous one."""
        gaps = self.neg_below.copy()
        gaps[1:] -= (self.neg_below + self.neg)[:-1]
        gaps[self.starts] = self.neg_below[self.starts]
        gaps[:1] -= self.neg_before
        return gaps

    def broadcast_runs(self, per_run: Array) -> Array:
        """Expand one value for each run into an array that broadcasts against the vertices."""
        return per_run if len(per_run) == 1 else np.repeat(per_run, np.diff(self.starts, append=len(self.pos)))

    def get_vertex_segments(self) -> Array:
        return np.repeat(self.segments, np.diff(self.starts, append=len(self.pos)))

    def sum_by_run(self, per_vertex: Array) -> Array:
        return np.add.reduceat(per_vertex, self.starts)


@dataclass(frozen=True)
class ScoreLevels:
    """Distinct scores, ascending within ascending segments, with the weight of each class at each."""

    segment: Array
    score: Array
    pos: Array
    neg: Array


@dataclass(frozen=True)
class QuantileLevels:
    """The distinct scores whose cumulative weight spans a requested rank, such as the median.

    There is at least one level for each rank of each segment. `size` is the weight at the score, and `below` the
    segment's weight at lower scores.
    """

    RANK_SCALE = 1000  # ranks are in thousandths of a segment's weight
    # Levels within this distance of a rank are included: an extra level is harmless, but rounding could omit the
    # correct one.
    RANK_TOLERANCE = 1e-7

    segment: Array
    score: Array
    below: Array
    size: Array


@dataclass(frozen=True)
class Placements:
    """Sums over independent units (cases, or clusters of cases), by segment.

    A case's placement is the share of the other class that it is correctly ordered against; with two scores, it
    is the first score's placement minus the second's. Each unit has four values: `s` is its share of the
    positives' weight, and `x` is the sum of its positives' placements times their shares; `t` and `y` are the
    same for its negatives.
    """

    auc: Array
    auc_versus: Array
    units: Array
    units_pos: Array
    units_neg: Array
    products: dict[str, Array]  # such as "xs", the sum over units of x times s


WITHIN_CLASS_PRODUCTS = ("xx", "xs", "ss", "yy", "yt", "tt")
CROSS_PRODUCTS = ("xy", "xt", "sy", "st")  # zero unless a unit can contain both classes

type QuantileRanks = tuple[float, ...]  # ascending, out of QuantileLevels.RANK_SCALE

# Names of the per-band sums. Case count and weight, by class:
BAND_SUMS = ("n_pos", "n_neg", "pos", "neg")
# For a probability: the weighted sums of p, p², p³, p⁴ and of the positives' p; and the cases whose p is 1.
POWER_SUMS = ("p1", "p2", "p3", "p4", "p_pos", "n_certain")
# Under weights, the sum of w²; and for a probability those of w²q and w³q, where q = p(1 - p).
WEIGHT_SUMS = ("w2",)
WEIGHTED_POWER_SUMS = ("w2q", "w3q")
# Sums over clusters of the products of W, Y and R, which are a cluster's sums of w, wy and w(y - p). The `_cases` sums
# treat each case as a cluster, in which case WY equals YY.
CLUSTER_SUMS = ("ww", "wy", "yy", "wr", "rr", "ww_cases", "yy_cases", "wr_cases", "rr_cases")


def find_run_starts(*keys: Array) -> Array:
    """Return the index at which each run of equal `keys` begins."""
    is_start = np.zeros(len(keys[0]), bool)
    is_start[:1] = True
    for key in keys:
        is_start[1:] |= key[1:] != key[:-1]
    return np.flatnonzero(is_start)


def compute_exclusive_cumsum(values: Array, starts: Array) -> Array:
    """Return the sum of the preceding `values` within each run that begins at `starts`.

    Runs are summed separately: subtracting offsets from one global sum would lose small weights to rounding.
    """
    cumulative = np.zeros(len(values))
    for start, stop in pairwise([*starts.tolist(), len(values)]):
        if stop - start > 1:
            run = cumulative[start + 1 : stop]
            run[:] = values[start : stop - 1]
            np.add.accumulate(run, out=run)
    return cumulative


def sum_by_index(index: Array, values: Array, length: int) -> Array:
    return np.bincount(index, values, length).astype(np.float64, copy=False)


def compute_tie_terms(sizes: Array) -> Array:
    """Return g³ - g for each group of g tied cases: the tie correction to the variance of U."""
    return np.asarray(sizes * (sizes * sizes - 1))


def divide_or_nan(numerator: Any, denominator: Any) -> Array:
    """Return `numerator / denominator`, with NaN and no warning where `denominator` is zero."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.where(denominator != 0, np.divide(numerator, denominator), np.nan))

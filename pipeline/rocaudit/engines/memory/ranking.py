"""Rank rows that carry counts, weights, clusters or a second score.

A *level* is one distinct score of one segment. If each of the example's rows weighs 1, its seven levels are:

    segment     A   A   A   A  |  B   B   B
    score      .1  .3  .5  .8  | .2  .6  .7
    neg         1   1   1   0  |  1   0   1
    pos         0   0   1   1  |  0   1   0
    neg below   0   1   2   3  |  0   1   1
"""

from functools import cached_property

import numpy as np

from rocaudit.engines.aggregates import Array, QuantileLevels, QuantileRanks, compute_exclusive_cumsum, divide_or_nan
from rocaudit.engines.batching import Columns, filter_columns
from rocaudit.engines.memory.gathering import GatheredRows
from rocaudit.engines.memory.grouping import sort_within_runs


class RankedRows:
    """Rows sorted by `order` and grouped into levels. `starts` is the first level of each non-empty segment."""

    def __init__(self, rows: GatheredRows) -> None:
        self._rows = rows
        segment = None
        if len(rows.segments) > 1:
            segment = np.arange(len(rows.segments)).repeat(np.diff(rows.segment_bounds))
        self.order, scores = sort_within_runs(segment, rows.get_values(rows.query.score))
        self.positive = rows.positive.take(self.order, mode="clip")  # by row, in this order

        occupied = np.diff(rows.segment_bounds) > 0
        self.segments = rows.segments[occupied]
        first_rows = rows.segment_bounds[:-1][occupied]
        starts_level = np.empty(len(scores), bool)
        np.not_equal(scores[1:], scores[:-1], out=starts_level[1:])
        starts_level[first_rows] = True

        # Without ties each row is a level, so no grouping is needed.
        self._level_starts = None
        self.starts = first_rows
        self.score = scores
        if not starts_level.all():
            self._level_starts = np.flatnonzero(starts_level)
            self.starts = self._level_starts.searchsorted(first_rows)
            self.score = scores[self._level_starts]

    def sum_by_class(self, per_row: Array | None) -> tuple[Array, Array]:
        """Return each level's sum of `per_row` over its negatives and over its positives. None counts the rows."""
        if per_row is None:
            pos = self.positive.astype(np.float64)
            neg = 1 - pos
        else:
            neg = per_row.take(self.order, mode="clip")
            pos = np.where(self.positive, neg, 0)
            neg -= pos
        if self._level_starts is None:
            return neg, pos
        return np.add.reduceat(neg, self._level_starts), np.add.reduceat(pos, self._level_starts)

    @cached_property
    def weights(self) -> tuple[Array, Array]:
        """The weight of each level's negatives and of its positives."""
        return self.sum_by_class(self._rows.get_row_weights())

    def broadcast_to_rows(self, per_level: Array) -> Array:
        """Repeat each level's value for each of its rows, in sorted order."""
        if self._level_starts is None:
            return per_level
        return per_level.repeat(np.diff(self._level_starts, append=len(self.order)))

    def broadcast_to_levels(self, per_segment: Array) -> Array:
        return per_segment.repeat(np.diff(self.starts, append=len(self.score)))

    def sum_weight_below(self, positive: bool) -> Array:
        """Return one class's weight below each level within its segment, including earlier ranges."""
        below = compute_exclusive_cumsum(self.weights[positive], self.starts)
        below += self._rows.weight_before[int(positive)]
        return below

    def _build_columns(self) -> Columns:
        neg, pos = self.weights
        return {"segment": self.broadcast_to_levels(self.segments), "score": self.score, "pos": pos, "neg": neg}

    def get_score_levels(self) -> Columns:
        """Return the fields of `ScoreLevels`."""
        neg, pos = self.weights
        return filter_columns(self._build_columns(), (pos > 0) | (neg > 0))

    def compute_roc_vertices(self) -> tuple[Columns, Columns]:
        """Return the ROC vertices, and the `segment` and `size` of each tie group of negatives (none if weighted)."""
        neg, pos = self.weights
        levels = self._build_columns() | {
            "pos_below": self.sum_weight_below(positive=True),
            "neg_below": self.sum_weight_below(positive=False),
        }
        tied = neg > 1
        if self._rows.query.row_schema.weight:
            tied[:] = False
        return filter_columns(levels, pos > 0), filter_columns({"segment": levels["segment"], "size": neg}, tied)

    def compute_quantile_levels(self, totals: Array, ranks: QuantileRanks) -> Columns:
        """Return the fields of `QuantileLevels`. `totals` is the full weight of each segment in these rows."""
        size = np.add(*self.weights)
        below = compute_exclusive_cumsum(size, self.starts) + self._rows.weight_before.sum()
        segment_totals = totals[self.segments - self._rows.segments[0]]
        rank_per_weight = self.broadcast_to_levels(divide_or_nan(QuantileLevels.RANK_SCALE, segment_totals))
        ranks_below = np.searchsorted(ranks, below * rank_per_weight - QuantileLevels.RANK_TOLERANCE, "right")
        ranks_reached = np.searchsorted(
            ranks, (below + size) * rank_per_weight + QuantileLevels.RANK_TOLERANCE, "right"
        )
        levels = {"segment": self.broadcast_to_levels(self.segments), "score": self.score, "below": below, "size": size}
        return filter_columns(levels, (ranks_below < ranks_reached) & (size > 0))

"""One ROC curve over several periods whose ratings need not be comparable. ECB (2019), Annex 1.

Each rating is replaced by its relative rank: the share of its period that is rated safer, which is 1 minus the
ECB's share rated the same or worse. A group is one period of one segment.
"""

from dataclasses import dataclass

import numpy as np

from rocaudit.engines.aggregates import (
    Array,
    RocVertexBatch,
    ScoreLevels,
    SegmentCounts,
    compute_exclusive_cumsum,
    find_run_starts,
)

type Columns = dict[str, Array]


@dataclass(frozen=True)
class PeriodGroups:
    segment_counts: SegmentCounts
    segment: Array  # each group's segment index
    period: Array

    @property
    def size(self) -> Array:
        return self.segment_counts.weight


def pool_levels(levels: ScoreLevels, groups: PeriodGroups) -> RocVertexBatch:
    """Return the pooled ROC vertices from every distinct rating of every group."""
    size = levels.pos + levels.neg
    relative_rank = compute_exclusive_cumsum(size, find_run_starts(levels.segment)) / groups.size[levels.segment]
    if (size != np.floor(size)).any():
        # Mathematically equal shares of fractional weights can differ in the last digit.
        relative_rank = relative_rank.round(12)
    segment = groups.segment[levels.segment]
    order, run_starts = _sort_and_group(segment, relative_rank)
    segment, relative_rank = segment[order[run_starts]], relative_rank[order[run_starts]]
    pos, neg = (np.add.reduceat(values[order], run_starts) for values in (levels.pos, levels.neg))
    neg_below = compute_exclusive_cumsum(neg, find_run_starts(segment))
    return _build_vertex_batch(*(values[pos > 0] for values in (segment, relative_rank, pos, neg, neg_below)))


def extract_vertex_ranks(vertices: RocVertexBatch, segment_counts: SegmentCounts) -> Columns:
    """Return the columns of one batch that `pool_vertices` needs."""
    group = vertices.get_vertex_segments()
    return {
        "group": group,
        "below": vertices.pos_below + vertices.neg_below,
        "pos": vertices.pos,
        "neg": vertices.neg,
        "neg_below": vertices.neg_below,
    }


def pool_vertices(vertex_ranks: Columns, groups: PeriodGroups) -> RocVertexBatch:
    """Return the pooled ROC vertices from the positives' ranks alone.

    This requires that no two negatives tie, so that each rank between two vertices has exactly one negative.
    """
    group, below = vertex_ranks["group"], vertex_ranks["below"]
    order, run_starts = _sort_and_group(groups.segment[group], below / groups.size[group])
    pos = np.add.reduceat(vertex_ranks["pos"][order], run_starts)
    group, below = group[order[run_starts]], below[order[run_starts]]
    segment, size = groups.segment[group], groups.size[group]

    negatives = _NegativeCounter(vertex_ranks, groups)
    neg_below, neg_through = np.zeros((2, len(pos)))
    for period in np.unique(groups.period):
        group_by_segment = np.full(groups.segment.max() + 1, -1)
        group_by_segment[groups.segment[groups.period == period]] = np.flatnonzero(groups.period == period)
        present = np.flatnonzero(group_by_segment[segment] >= 0)
        period_group = group_by_segment[segment[present]]
        equivalent_rank = below[present] * groups.size[period_group] / size[present]
        neg_below[present] += negatives.count_before(period_group, np.ceil(equivalent_rank))
        neg_through[present] += negatives.count_before(period_group, np.floor(equivalent_rank) + 1)
    return _build_vertex_batch(segment, below / size, pos, neg_through - neg_below, neg_below)


class _NegativeCounter:
    """Counts a group's negatives below any rank. A case's rank is the number of safer cases in its group."""

    def __init__(self, vertex_ranks: Columns, groups: PeriodGroups) -> None:
        self._group, self._total = vertex_ranks["group"], groups.segment_counts.neg
        # Offset each group's ranks into a disjoint range, so that one binary search covers all groups.
        self._offset = compute_exclusive_cumsum(groups.size + 1, np.zeros(1, np.intp))
        self._position = self._offset[self._group] + vertex_ranks["below"]
        self._next_rank = vertex_ranks["below"] + vertex_ranks["pos"] + vertex_ranks["neg"]
        self._neg_through = vertex_ranks["neg_below"] + vertex_ranks["neg"]

    def count_before(self, group: Array, rank: Array) -> Array:
        previous_vertex = self._position.searchsorted(self._offset[group] + rank) - 1
        follows_vertex = (previous_vertex >= 0) & (self._group[previous_vertex] == group)
        negative_count = self._neg_through[previous_vertex] + np.maximum(rank - self._next_rank[previous_vertex], 0)
        return np.asarray(np.minimum(np.where(follows_vertex, negative_count, rank), self._total[group]))


def _sort_and_group(segment: Array, relative_rank: Array) -> tuple[Array, Array]:
    """Return the sort order by (`segment`, `relative_rank`), and the start of each run of equal pairs."""
    # Each group is already sorted, which the stable sort exploits.
    order = np.argsort(relative_rank, kind="stable")
    if segment.any():
        narrow_segment = segment[order].astype(np.min_scalar_type(segment.max()))
        order = order[np.argsort(narrow_segment, kind="stable")]
    return order, find_run_starts(segment[order], relative_rank[order])


def _build_vertex_batch(
    segment: Array, relative_rank: Array, pos: Array, neg: Array, neg_below: Array
) -> RocVertexBatch:
    starts = find_run_starts(segment)
    return RocVertexBatch(
        segment[starts], starts, relative_rank, pos, neg, compute_exclusive_cumsum(pos, starts), neg_below
    )

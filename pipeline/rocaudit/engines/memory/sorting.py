"""The fast path for plain rows: one sort of each segment's values, without ranking any row.

A row's *key* is an integer that sorts as its score does, with its class as the lowest bit. So at a tied score the
negatives come first. The example's keys sort to:

    index      0    1    2    3    4   |   5    6    7
    key      .1-  .3-  .5-  .5+  .8+   | .2-  .6+  .7-

Each score's first positive is a ROC vertex: indices 3, 4 and 6. Negatives with that score directly precede it, as at
index 2. The earlier vertices give the number of positives among the remaining lower rows; the rest are negatives.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rocaudit.engines.aggregates import Array, QuantileLevels, QuantileRanks, find_run_starts
from rocaudit.engines.batching import Columns, create_empty_quantile_levels
from rocaudit.engines.memory.gathering import GatheredRows
from rocaudit.engines.memory.grouping import MAGNITUDE_MASK
from rocaudit.engines.memory.ranking import RankedRows


class _Packing(NamedTuple):
    """The mapping from scores to keys. Subtracting `base` from the magnitudes frees one bit for the class."""

    base: int
    signed: bool  # whether any score is zero or less

    def unpack_scores(self, keys: Array) -> Array:
        """Return the scores that `keys` encode."""
        offsets = keys >> 1
        if not self.signed:
            offsets += self.base
            return offsets.view(np.float64)
        magnitudes = (np.abs(offsets) + self.base).view(np.float64)
        return np.asarray(magnitudes * np.sign(offsets))


def sort_rows(rows: GatheredRows) -> SortedRows | RankedRows:
    """Sort the rows by score, with packed keys if they are plain and otherwise by ranking."""
    if rows.query.row_schema.is_plain:
        keys = rows.take_values(rows.query.score).view(np.int64)
        if packing := _pack_keys(keys, rows.positive):
            return SortedRows(rows, keys, packing)
    return RankedRows(rows)


def _pack_keys(keys: Array, positive: Array) -> _Packing | None:
    """Convert float bits to keys in place. Return None if magnitudes differ by more than about 308 powers of ten."""
    min_bits = int(keys.min())
    signed = min_bits <= 0
    if signed:
        signs = np.sign(keys).astype(np.int8)
        keys &= MAGNITUDE_MASK
        # As an unsigned integer, 0 - 1 is the maximum, so this finds the smallest non-zero magnitude.
        min_bits = int((keys - 1).view(np.uint64).min(initial=keys.max())) + 1
    base = min_bits - 1
    if int(keys.max()) - base >= 2**62:
        return None
    keys -= base
    if signed:
        np.maximum(keys, 0, out=keys)
        keys *= signs
    keys <<= 1
    keys |= positive
    return _Packing(base, signed)


class SortedRows:
    def __init__(self, rows: GatheredRows, keys: Array, packing: _Packing) -> None:
        self._rows = rows
        self._keys = keys
        self._packing = packing
        self._bounds = rows.segment_bounds
        for start, stop in pairwise(self._bounds.tolist()):
            keys[start:stop].sort()

    def compute_roc_vertices(self) -> tuple[Columns, Columns]:
        """Return the ROC vertices, and the `segment` and `size` of each tie group of negatives."""
        keys, bounds, segments = self._keys, self._bounds, self._rows.segments
        is_repeat = self._find_repeated_keys()
        tie_starts, tie_sizes = _find_tie_groups(is_repeat)
        is_positive_group = keys[tie_starts] & 1 == 1
        negative_starts, negative_sizes = tie_starts[~is_positive_group], tie_sizes[~is_positive_group]

        is_positive = (keys.astype(np.uint8) & 1).view(bool)
        vertex_indices = np.flatnonzero(is_positive > is_repeat[:-1])  # each score's first positive
        vertex_keys = keys.take(vertex_indices)
        pos = np.ones(len(vertex_indices))
        pos[vertex_indices.searchsorted(tie_starts[is_positive_group])] = tie_sizes[is_positive_group]
        neg = self._count_tied_negatives(vertex_indices, vertex_keys, negative_starts, negative_sizes)

        pos_below = np.arange(len(vertex_indices), dtype=np.float64)
        if is_positive_group.any():
            pos_below = pos.cumsum() - pos
        neg_below = vertex_indices - pos_below
        neg_below -= neg
        vertex_counts = np.diff(vertex_indices.searchsorted(bounds))
        self._count_within_segments(neg_below, pos_below, vertex_counts)

        vertices = {
            "segment": segments.repeat(vertex_counts),
            "score": self._packing.unpack_scores(vertex_keys),
            "pos": pos,
            "neg": neg,
            "pos_below": pos_below,
            "neg_below": neg_below,
        }
        ties = {"segment": segments[bounds.searchsorted(negative_starts, "right") - 1], "size": negative_sizes}
        return vertices, ties

    def _find_repeated_keys(self) -> Array:
        """Return whether each key equals the previous one in its segment, with a trailing False."""
        is_repeat = np.zeros(len(self._keys) + 1, bool)
        np.equal(self._keys[1:], self._keys[:-1], out=is_repeat[1:-1])
        is_repeat[self._bounds] = False
        return is_repeat

    def _count_tied_negatives(
        self, vertex_indices: Array, vertex_keys: Array, group_starts: Array, group_sizes: Array
    ) -> Array:
        """Return the number of negatives at each vertex's score. The groups are runs of two or more equal negatives."""
        follows_tied_negative = self._keys.take(vertex_indices - 1) + 1 == vertex_keys
        segment_starts, _ = _intersect_sorted(vertex_indices, self._bounds)
        follows_tied_negative[segment_starts] = False
        tied = follows_tied_negative.astype(np.float64)
        vertex, group = _intersect_sorted(vertex_indices, group_starts + group_sizes.astype(np.intp))
        tied[vertex] = np.where(follows_tied_negative[vertex], group_sizes[group], 0)
        return np.asarray(tied)

    def _count_within_segments(self, neg_below: Array, pos_below: Array, vertex_counts: Array) -> None:
        """Convert counts from the range's first row into counts from each segment's lowest score, in place."""
        sizes = self._rows.sizes.reshape(-1, 2)  # by segment and class
        excess = sizes.cumsum(axis=0) - sizes - self._rows.weight_before
        for below, class_excess in zip((neg_below, pos_below), excess.T):
            if len(class_excess) > 1:
                class_excess = class_excess.repeat(vertex_counts)
            below -= class_excess

    def compute_quantile_levels(self, totals: Array, ranks: QuantileRanks) -> Columns:
        """Return the fields of `QuantileLevels`. `totals` is the full size of each segment in these rows."""
        keys, bounds = self._keys, self._bounds
        segment, rank = find_quantile_rows(self._rows, totals, ranks)
        if not len(segment):
            return create_empty_quantile_levels()
        new_score = np.ones(len(keys) + 1, bool)
        np.not_equal(keys[1:] | 1, keys[:-1] | 1, out=new_score[1:-1])
        new_score[bounds] = True
        level_starts = np.flatnonzero(new_score)

        level = level_starts.searchsorted(bounds[segment] + rank, "right") - 1
        distinct = find_run_starts(level)
        segment, level = segment[distinct], level[distinct]
        first, end = level_starts[level], level_starts[level + 1]
        return {
            "segment": self._rows.segments[segment],
            "score": self._packing.unpack_scores(keys[first]),
            "below": first - bounds[segment] + self._rows.weight_before.sum(),
            "size": (end - first).astype(np.float64),
        }


def find_quantile_rows(rows: GatheredRows, totals: Array, ranks: QuantileRanks) -> tuple[Array, Array]:
    """Return the segment index and in-range rank of each plain row that is at one of the quantile `ranks`."""
    row_ranks = (totals[:, None] * np.array(ranks) // QuantileLevels.RANK_SCALE).astype(np.int64)
    row_ranks -= int(rows.weight_before.sum())
    sizes = np.diff(rows.segment_bounds)
    segment, rank_index = np.nonzero((row_ranks >= 0) & (row_ranks < sizes[:, None]))
    return segment, row_ranks[segment, rank_index]


def _find_tie_groups(is_repeat: Array) -> tuple[Array, Array]:
    """Return the start index and size of each run of two or more equal keys."""
    changes = np.flatnonzero(is_repeat[1:] != is_repeat[:-1])
    first_indices, last_indices = changes[::2], changes[1::2]
    return first_indices, last_indices - first_indices + 1.0


def _intersect_sorted(ascending: Array, targets: Array) -> tuple[Array, Array]:
    """Return the indices in `ascending` and in `targets` of the values that both contain."""
    indices = ascending.searchsorted(targets)
    matches = np.flatnonzero(indices < len(ascending))
    matches = matches[ascending[indices[matches]] == targets[matches]]
    return indices[matches], matches

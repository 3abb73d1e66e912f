"""Sums of products of placements for the memory engine. `Placements` defines s, t, x and y.

In the example's segment A, the positives .5 and .8 have the placements 2.5/3 and 3/3. The negatives .1, .3 and .5
have 2/2, 2/2 and 1.5/2. The mean of either class is the AUC, 11/12.
"""

from typing import NamedTuple

import numpy as np

from rocaudit.engines.aggregates import CROSS_PRODUCTS, WITHIN_CLASS_PRODUCTS, Array, SegmentCounts
from rocaudit.engines.batching import Columns
from rocaudit.engines.memory.gathering import GatheredRows
from rocaudit.engines.memory.ranking import RankedRows


def _get_divisors(rows: GatheredRows, for_negatives: Array, for_positives: Array) -> Array:
    """Return each row's segment total for its class. A zero total becomes infinity, so that quotients are 0."""
    per_run = np.column_stack([for_negatives[rows.segments], for_positives[rows.segments]]).ravel()
    return rows.broadcast_runs(np.where(per_run > 0, per_run, np.inf))


def compute_placements(rows: GatheredRows, segment_counts: SegmentCounts) -> Array:
    """Return, for each row, the share of the other class that it is correctly ordered against, ties counting half."""
    ranked = RankedRows(rows)
    neg, pos = ranked.weights
    positives_below = ranked.broadcast_to_rows(ranked.sum_weight_below(positive=True) + pos / 2)
    negatives_below = ranked.broadcast_to_rows(ranked.sum_weight_below(positive=False) + neg / 2)

    # Reuse the two arrays: a very large tie group leaves no memory for more.
    others_below = positives_below
    np.copyto(others_below, negatives_below, where=ranked.positive)
    placements = negatives_below
    placements[ranked.order] = others_below
    placements /= _get_divisors(rows, for_negatives=segment_counts.pos, for_positives=segment_counts.neg)
    # A negative's placement is the share of positives above it.
    return np.subtract(1, placements, out=placements, where=~rows.positive)


class Shares(NamedTuple):
    """Each row's share of its class's total weight."""

    per_case: Array  # the share of one of the row's cases
    per_row: Array


def compute_shares(rows: GatheredRows, segment_counts: SegmentCounts) -> Shares:
    weight = rows.query.row_schema.weight
    class_weight = _get_divisors(rows, for_negatives=segment_counts.neg, for_positives=segment_counts.pos)
    share = (rows.get_values(weight) if weight else 1) / class_weight
    count = rows.get_counts()
    if count is None:
        return Shares(share, share)
    return Shares(share, share * count)


def compute_auc_terms(rows: GatheredRows, shares: Shares, placements: Array) -> Array:
    """Return these rows' contribution to each segment's AUC, which is the positives' mean placement."""
    _, positive_sums = rows.sum_by_class(shares.per_row * placements)
    return positive_sums


def sum_by_case(rows: GatheredRows, shares: Shares, placements: Array) -> Columns:
    """Return these rows' contribution to `Placements`, with each case as a unit."""
    count = rows.get_counts()
    units = shares.per_case > 0
    if count is not None:
        units = np.where(units, count, 0)
    sums = {}
    sums["units_neg"], sums["units_pos"] = rows.sum_by_class(units)
    sums["units"] = sums["units_neg"] + sums["units_pos"]

    term = shares.per_row * shares.per_case
    sums["tt"], sums["ss"] = rows.sum_by_class(term)
    term *= placements
    sums["yt"], sums["xs"] = rows.sum_by_class(term)
    term *= placements
    sums["yy"], sums["xx"] = rows.sum_by_class(term)
    return sums


def sum_by_cluster(rows: GatheredRows, segment_counts: SegmentCounts, placements: Array) -> Columns:
    """Return these rows' contribution to `Placements`, with each cluster as a unit.

    The query of `rows` has the cluster as its score.
    """
    clusters = RankedRows(rows)
    share = compute_shares(rows, segment_counts).per_row
    unit_values = {}
    unit_values["t"], unit_values["s"] = clusters.sum_by_class(share)
    unit_values["y"], unit_values["x"] = clusters.sum_by_class(share * placements)

    def sum_by_segment(per_cluster: Array) -> Array:
        totals = np.zeros(len(rows.segments))
        occupied = clusters.segments - rows.segments[0]
        totals[occupied] = np.add.reduceat(per_cluster, clusters.starts, dtype=np.float64)
        return totals

    has_positives, has_negatives = unit_values["s"] > 0, unit_values["t"] > 0
    sums = {
        "units_pos": sum_by_segment(has_positives),
        "units_neg": sum_by_segment(has_negatives),
        "units": sum_by_segment(has_positives | has_negatives),
    }
    for name in WITHIN_CLASS_PRODUCTS + CROSS_PRODUCTS:
        sums[name] = sum_by_segment(unit_values[name[0]] * unit_values[name[1]])
    return sums

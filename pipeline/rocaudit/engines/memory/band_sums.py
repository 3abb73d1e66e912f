"""Per-band sums for the memory engine. `segment_band` is segment * band count + band."""

from itertools import pairwise

import numpy as np
import polars as pl

from rocaudit.engines.aggregates import (
    BAND_SUMS,
    POWER_SUMS,
    WEIGHT_SUMS,
    WEIGHTED_POWER_SUMS,
    Array,
    find_run_starts,
    sum_by_index,
)
from rocaudit.engines.base import RowSchema, ValueExpression, get_band_count
from rocaudit.engines.batching import Columns, filter_columns
from rocaudit.engines.memory.gathering import GatheredRows
from rocaudit.engines.memory.grouping import Grouping

# Up to these sizes, comparing a segment's scores with each edge is faster than a binary search.
_MAX_SEGMENTS_FOR_COMPARISON = 64
_MAX_EDGES_FOR_COMPARISON = 64


def list_sum_names(row_schema: RowSchema, include_powers: bool) -> list[str]:
    """Return the names of the sums that `compute_band_sums` produces."""
    names = list(BAND_SUMS)
    if include_powers:
        names += POWER_SUMS
    if row_schema.weight:
        names += WEIGHT_SUMS
    if row_schema.weight and include_powers:
        names += WEIGHTED_POWER_SUMS
    return names


def _assign_bands(rows: GatheredRows, scores: Array, banding: Array | ValueExpression) -> Array:
    if isinstance(banding, ValueExpression):
        missing_band = get_band_count(banding) - 1
        return np.asarray(np.fmin(rows.get_values(banding), missing_band).astype(np.uint32))
    edges = banding[rows.segments]
    if len(edges) <= _MAX_SEGMENTS_FOR_COMPARISON and edges.shape[1] <= _MAX_EDGES_FOR_COMPARISON:
        return _count_edges_by_comparison(rows, scores, edges)
    return _count_edges_by_binary_search(rows, scores, edges)


def _count_edges_by_comparison(rows: GatheredRows, scores: Array, edges: Array) -> Array:
    """Return the number of its segment's edges at or below each score. Only edges in the score range are compared."""
    edge_counts = np.empty(len(scores), np.uint8)
    for segment_edges, (start, stop) in zip(edges, pairwise(rows.segment_bounds.tolist())):
        if start == stop:
            continue
        segment_scores = scores[start:stop]
        min_score, max_score = segment_scores.min(), segment_scores.max()
        inner_edges = segment_edges[(segment_edges > min_score) & (segment_edges <= max_score)]
        edge_counts[start:stop] = (segment_scores >= inner_edges[:, None]).view(np.uint8).sum(axis=0, dtype=np.uint8)
        edge_counts[start:stop] += int(np.count_nonzero(segment_edges <= min_score))
    return edge_counts


def _count_edges_by_binary_search(rows: GatheredRows, scores: Array, edges: Array) -> Array:
    """Return the same counts by a binary search over all segments at once. NaN padding compares as false."""
    steps = edges.shape[1].bit_length()
    width = 1 << steps
    padded = np.full((len(edges), width), np.nan)
    padded[:, 1 : edges.shape[1] + 1] = np.sort(edges, axis=1)
    flat = padded.ravel()

    position = np.arange(0, flat.size, width).repeat(np.diff(rows.segment_bounds))
    for bit in reversed(range(steps)):
        next_edge = flat[1 << bit :].take(position, mode="clip")
        position |= np.left_shift(scores >= next_edge, bit, dtype=np.intp)
    position &= width - 1
    return position.astype(np.uint32)


def compute_band_sums(rows: GatheredRows, banding: Array | ValueExpression, include_powers: bool) -> Columns:
    """Return these rows' contribution to `Engine.sum_by_band`, with an entry for each `segment_band` and class."""
    band_count = get_band_count(banding)
    scores = rows.get_values(rows.query.score)
    key = rows.broadcast_runs(np.arange(0, len(rows.sizes) * band_count, band_count, dtype=np.uint32))
    key += _assign_bands(rows, scores, banding)
    grouping = Grouping(key)
    run, band = np.divmod(grouping.keys, band_count)
    positive = run % 2 == 1

    scores = case_scores = grouping.reorder_values(scores)
    cases = weights = grouping.sizes
    count, row_weight = rows.get_counts(), rows.get_row_weights()
    if count is not None:
        count = grouping.reorder_values(count)
        cases = grouping.sum_by_key(count)
        case_scores = np.where(count > 0, scores, np.nan)  # zero-count rows must not widen a band's score range
    if row_weight is not None:
        row_weight = grouping.reorder_values(row_weight)
        weights = grouping.sum_by_key(row_weight)

    sums = {
        "segment_band": rows.segments[run // 2] * band_count + band,
        "low": np.fmin.reduceat(case_scores, grouping.starts),
        "high": np.fmax.reduceat(case_scores, grouping.starts),
        "n_pos": np.where(positive, cases, 0),
        "n_neg": np.where(positive, 0, cases),
        "pos": np.where(positive, weights, 0),
        "neg": np.where(positive, 0, weights),
    }
    if include_powers:
        sums |= _compute_power_sums(grouping, scores, row_weight)
        sums["p_pos"] = np.where(positive, sums["p1"], 0)
        sums["n_certain"] = _count_certain_cases(grouping, scores, count, sums["high"])
    if rows.query.row_schema.weight and row_weight is not None:
        weight = grouping.reorder_values(rows.get_values(rows.query.row_schema.weight))
        sums |= _compute_weight_sums(grouping, scores, row_weight * weight, weight, include_powers)
    return filter_columns(sums, cases > 0)


def _compute_power_sums(grouping: Grouping, probability: Array, row_weight: Array | None) -> Columns:
    term = probability.copy() if row_weight is None else row_weight * probability
    sums = {"p1": grouping.sum_by_key(term)}
    for name in ("p2", "p3", "p4"):
        term *= probability
        sums[name] = grouping.sum_by_key(term)
    return sums


def _count_certain_cases(grouping: Grouping, probability: Array, count: Array | None, max_score: Array) -> Array:
    if not (max_score >= 1).any():
        return np.zeros(len(max_score))
    return grouping.sum_by_key(np.where(probability >= 1, 1.0 if count is None else count, 0))


def _compute_weight_sums(
    grouping: Grouping, probability: Array, squares: Array, weight: Array, include_powers: bool
) -> Columns:
    """Return the WEIGHT_SUMS and WEIGHTED_POWER_SUMS. `squares` is count * weight², and may be overwritten."""
    sums = {"w2": grouping.sum_by_key(squares)}
    if include_powers:
        squares *= probability * (1 - probability)
        sums["w2q"] = grouping.sum_by_key(squares)
        sums["w3q"] = grouping.sum_by_key(squares * weight)
    return sums


def compute_cluster_sums(rows: GatheredRows, score: ValueExpression, banding: Array | ValueExpression) -> Columns:
    """Return these rows' contribution to `Engine.sum_by_cluster`, for each `segment_band`.

    The query of `rows` has the cluster as its score, so that no cluster spans two ranges.
    """
    scores = rows.get_values(score)
    cluster = rows.get_values(rows.query.score)
    segment_band = rows.broadcast_runs(rows.segments.repeat(2) * get_band_count(banding)) + _assign_bands(
        rows, scores, banding
    )
    order = np.lexsort((cluster, segment_band))
    starts = find_run_starts(segment_band[order], cluster[order])

    def sum_by_cluster(per_row: Array) -> Array:
        return np.add.reduceat(per_row[order], starts)

    row_weight = rows.get_row_weights()
    if row_weight is None:
        row_weight = np.ones(len(scores))
    squares = row_weight
    if rows.query.row_schema.weight:
        squares = row_weight * rows.get_values(rows.query.row_schema.weight)
    outcome = rows.positive.astype(np.float64)
    residual = outcome - np.clip(scores, 0, 1)
    w = sum_by_cluster(row_weight)
    y = sum_by_cluster(row_weight * outcome)
    r = sum_by_cluster(row_weight * residual)
    per_cluster = {
        "ww": w * w,
        "wy": w * y,
        "yy": y * y,
        "wr": w * r,
        "rr": r * r,
        "ww_cases": sum_by_cluster(squares),
        "yy_cases": sum_by_cluster(squares * outcome),
        "wr_cases": sum_by_cluster(squares * residual),
        "rr_cases": sum_by_cluster(squares * residual**2),
    }
    numbers = segment_band[order][starts]
    band_starts = find_run_starts(numbers)
    sums = {name: np.add.reduceat(values, band_starts) for name, values in per_cluster.items()}
    return {"segment_band": numbers[band_starts]} | sums


def build_band_table(parts: Columns, banding: Array | ValueExpression) -> pl.DataFrame:
    """Merge the ranges' contributions in `parts` into one row for each band."""
    numbers, row = np.unique(parts.pop("segment_band"), return_inverse=True)
    table = {}
    table["segment"], table["band"] = np.divmod(numbers, get_band_count(banding))
    if "low" in parts:
        table["low"] = np.full(len(numbers), np.inf)
        table["high"] = np.full(len(numbers), -np.inf)
        np.minimum.at(table["low"], row, parts.pop("low"))
        np.maximum.at(table["high"], row, parts.pop("high"))
    for name, values in parts.items():
        table[name] = sum_by_index(row, values, len(numbers))
    return pl.DataFrame(table)

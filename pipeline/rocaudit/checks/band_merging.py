"""Merge adjacent score bands up to a minimum size, and replace their limits, which are individual cases' scores."""

import numpy as np
import polars as pl

from rocaudit.engines.aggregates import Array, find_run_starts
from rocaudit.results.columns import KEY_COLUMNS


def get_segment_ids(table: pl.DataFrame) -> Array:
    """Return an id for each run of rows that belong to one segment."""
    return table.select(pl.struct(KEY_COLUMNS).rle_id()).to_series().to_numpy()


def assign_merge_groups(parent_ids: Array, case_counts: Array, min_cell: int) -> Array:
    """Return ascending group ids, so that each group is a run of rows of one parent with at least `min_cell` cases.

    A remainder joins the parent's last group. Rows of one parent must be consecutive.
    """
    if not len(parent_ids):
        return np.zeros(0, np.int64)
    indices = find_run_starts(parent_ids)
    stops = np.append(indices[1:], len(parent_ids))
    cases_before = np.append(0, np.cumsum(case_counts))
    is_group_start = np.zeros(len(parent_ids), bool)
    required_count = min_cell - 1e-6  # case counts that derive from shares have rounding errors
    while len(indices):
        is_group_start[indices] = True
        indices = np.minimum(cases_before.searchsorted(cases_before[indices] + required_count), stops)
        has_next_group = cases_before[stops] - cases_before[indices] >= required_count
        indices, stops = indices[has_next_group], stops[has_next_group]
    return np.cumsum(is_group_start)


def merge_rows(table: pl.DataFrame, group_ids: Array, *aggregations: pl.Expr) -> pl.DataFrame:
    """Return one row for each group. A column with no aggregation is null in the groups that have several rows."""
    is_single = pl.len() == 1
    aggregated_names = table.head(0).select(aggregations).columns
    merged = table.group_by(pl.Series("group_id", group_ids), maintain_order=True).agg(
        pl.col(KEY_COLUMNS).first(),
        *aggregations,
        pl.exclude(*KEY_COLUMNS, *aggregated_names).first(),
        is_single=is_single,
    )
    other_columns = pl.exclude(*KEY_COLUMNS, *aggregated_names)
    return merged.with_columns(pl.when("is_single").then(other_columns).name.keep()).select(table.columns)


def compute_weighted_mean(value: str, weight: str) -> pl.Expr:
    """Return an aggregation that leaves the value of a single row exact."""
    mean = ((pl.col(value) * pl.col(weight)).sum() / pl.col(weight).sum()).fill_nan(None)
    return pl.when(pl.len() == 1).then(pl.col(value).first()).otherwise(mean).alias(value)


def round_outward(low: Array, high: Array, fraction: float = 1) -> tuple[Array, Array]:
    """Round `low` down and `high` up, to the leading decimal digit of `fraction` times their distance."""
    with np.errstate(all="ignore"):
        step = 10 ** np.floor(np.log10((high - low) * fraction) + 1e-9)
        scale = np.where(step < 1, np.rint(1 / step), 1 / step)
        rounded_low, rounded_high = np.floor((low * scale).round(9)) / scale, np.ceil((high * scale).round(9)) / scale
    is_rounded = np.isfinite(rounded_low) & np.isfinite(rounded_high)
    return np.where(is_rounded, rounded_low, low) + 0.0, np.where(is_rounded, rounded_high, high) + 0.0


def replace_band_limits(table: pl.DataFrame) -> pl.DataFrame:
    """Replace `score_min` and `score_max` with the midpoints between bands, and round each segment's extremes outward.

    The midpoints are the edges that the PSI uses. A score that fills a whole band is no individual's, and is kept
    unless the adjacent band needs the midpoint.
    """
    segment_ids = get_segment_ids(table)
    order = np.lexsort((table["score_min"].to_numpy(), segment_ids))
    low, high = (table[name].to_numpy()[order] for name in ("score_min", "score_max"))
    has_next = np.append(np.diff(segment_ids[order]) == 0, False)
    is_first, is_last = ~np.roll(has_next, 1), ~has_next
    is_constant = low == high
    inner = np.flatnonzero(has_next & ~(is_constant & np.roll(is_constant, -1)))
    with np.errstate(invalid="ignore"):
        midpoints = high[inner] / 2 + low[inner + 1] / 2
    edges = np.where(np.isfinite(midpoints) & (midpoints > high[inner]), midpoints, low[inner + 1])
    high[inner] = low[inner + 1] = edges
    for _ in range(2):  # rounding can widen a band into the next digit; the second pass makes this idempotent
        rounded_low, rounded_high = round_outward(low, high)
        low = np.where(is_first & ~is_constant, rounded_low, low)
        high = np.where(is_last & ~is_constant, rounded_high, high)
    inverse = np.argsort(order)
    return table.with_columns(score_min=low[inverse], score_max=high[inverse])

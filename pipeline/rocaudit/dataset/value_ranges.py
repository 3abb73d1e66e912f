"""The value ranges of a discrete number or a date. A later sample's values outside them count as unseen.

Ranges are an ascending array `[low, high, low, high, ...]`. Each includes its `low` and excludes its `high`.
"""

import datetime
from collections.abc import Sequence

import numpy as np
import polars as pl

from rocaudit.engines.aggregates import Array

# Dates such as 2099-12-31 and 9999-12-31 are sentinels for "no date". Real dates never reach this year.
_SENTINEL_YEAR = 2099
FIRST_SENTINEL_DAY = float(datetime.date(_SENTINEL_YEAR, 1, 1).toordinal())
_END_OF_CALENDAR = float(datetime.date.max.toordinal() + 1)
_MAX_ADVANCE_YEARS = 20
_RELATIVE_TOLERANCE = 1e-6  # covers the difference between a float32 and a float64
_MAX_SINGLETON_SHARE = 0.01
MAX_MAGNITUDE = 1e300  # stands in for infinity, which SQL and Excel cannot represent


def is_within(values: Array, ranges: Array) -> Array:
    return np.asarray(ranges.searchsorted(values, "right") % 2 == 1)


def compute_number_ranges(values: Sequence[float]) -> Array:
    """Return a narrow range around each of the ascending `values`, with overlapping ranges merged."""
    numbers = np.clip(values, -MAX_MAGNITUDE, MAX_MAGNITUDE)
    margin = np.clip(np.abs(numbers) * _RELATIVE_TOLERANCE, 1e-12, 0.25)
    low, high = numbers - margin, np.maximum(numbers + margin, np.nextafter(numbers, np.inf))
    is_gap = high[:-1] < low[1:]
    return np.column_stack([low[np.append(True, is_gap)], high[np.append(is_gap, True)]]).ravel()


def count_cases_by_bin(edges: Array, crosstab: pl.DataFrame) -> Array:
    """Return the case count of each bin of `edges`, including empty bins and excluding missing values."""
    case_counts = np.zeros(len(edges) + 2, np.int64)
    np.add.at(case_counts, crosstab["bin_0"].to_numpy(), (crosstab["n_pos"] + crosstab["n_neg"]).to_numpy())
    return case_counts[:-1]


def select_discrete_ranges(candidates: Array, crosstab: pl.DataFrame, min_cell: int) -> Array | None:
    """Return the occupied ranges of `candidates`, or None if a new sample would often have values outside them.

    `crosstab` counts the cases with `candidates` as edges. By Good-Turing, the share of cases whose value occurs
    once estimates the share of unseen values.

    A value with fewer than `min_cell` cases gets no bounds of its own. Its range extends to the nearest values that
    have `min_cell` cases, so it is neither disclosed nor unseen in a later sample.
    """
    case_counts = count_cases_by_bin(candidates, crosstab)
    bins = np.flatnonzero(case_counts)
    cases = case_counts[bins]
    singleton_count = np.count_nonzero(cases == 1)
    if not len(bins) or (bins % 2 == 0).any():
        return None
    if singleton_count > min(_MAX_SINGLETON_SHARE * cases.sum(), len(bins) / 2):
        return None
    is_common = cases >= min_cell
    if not is_common.any():
        return None
    ranges = candidates.reshape(-1, 2)[bins // 2]
    ranges[~is_common] = -2 * MAX_MAGNITUDE, 2 * MAX_MAGNITUDE
    is_gap = is_common[:-1] & is_common[1:]
    return np.column_stack([ranges[np.append(True, is_gap), 0], ranges[np.append(is_gap, True), 1]]).ravel()


def mask_discrete_edges(edges: Array, values: Array, candidates: Array, case_counts: Array, min_cell: int) -> Array:
    """Move each edge between a common value and one with fewer than `min_cell` cases next to the common value.

    A midpoint would disclose the rare value. No case changes its bin. `candidates` are the ranges of the ascending
    `values`, and `case_counts` has an element for each bin of `candidates`.
    """
    bins = candidates.searchsorted(values, "right")
    is_occupied = case_counts[bins] > 0
    values, bins = values[is_occupied], bins[is_occupied]
    is_common = case_counts[bins] >= min_cell
    masked_edges = edges.copy()
    for edge_index, above in enumerate(values.searchsorted(edges)):
        below = above - 1
        if not 0 < above < len(values) or is_common[below] == is_common[above]:
            continue
        if is_common[below]:
            common_value, offset, bound = values[below], 0.5, candidates[bins[below]]
        else:
            common_value, offset, bound = values[above], -0.5, candidates[bins[above] - 1]
        is_offset_valid = common_value.is_integer() and values[below] < common_value + offset < values[above]
        masked_edges[edge_index] = common_value + offset if is_offset_valid else bound
    return np.unique(masked_edges)


def compute_year_edges(days: Array) -> Array:
    """Return January 1 of the sentinel year and of each year in `days`, which are ordinals, or negative if missing."""
    years = {min(datetime.date.fromordinal(day).year, _SENTINEL_YEAR) for day in np.unique(days[days > 0]).tolist()}
    return np.array([datetime.date(year, 1, 1).toordinal() for year in sorted({*years, _SENTINEL_YEAR})], np.float64)


def select_date_ranges(year_edges: Array, crosstab: pl.DataFrame) -> Array | None:
    """Return a range up to _MAX_ADVANCE_YEARS after the latest year that occurs, and the sentinel range if it is
    occupied.
    """
    bins = crosstab["bin_0"].to_numpy()
    starts = year_edges[bins[bins <= len(year_edges)] - 1]
    if not len(starts):
        return None
    latest = datetime.date.fromordinal(int(starts[starts < FIRST_SENTINEL_DAY].max(initial=1)))
    sentinels = [FIRST_SENTINEL_DAY, _END_OF_CALENDAR] if starts.max() == FIRST_SENTINEL_DAY else []
    return np.array([0, _compute_date_limit(latest), *sentinels])


def extend_date_ranges(ranges: Array, as_of: datetime.date) -> Array:
    """Extend the first of `ranges` to _MAX_ADVANCE_YEARS after `as_of`, however old the baseline is."""
    return np.array([ranges[0], max(ranges[1], _compute_date_limit(as_of)), *ranges[2:]])


def _compute_date_limit(latest: datetime.date) -> float:
    return float(datetime.date(min(latest.year + _MAX_ADVANCE_YEARS, _SENTINEL_YEAR - 1), 12, 31).toordinal())

"""Edges that divide a numeric column into bins of about equal weight, without splitting tied values."""

import math

import numpy as np

from rocaudit.engines.aggregates import Array
from rocaudit.engines.histograms import QuantileHistogram

_TOLERANCE_FACTOR = 1 + 1e-9  # makes a mid-rank exactly at a cut independent of the summation order


def find_quantile_gaps(histogram: QuantileHistogram, bin_count: int) -> list[tuple[float, float]]:
    """Return the adjacent values on either side of each cut. A value goes to the bin containing its mid-rank."""
    if not len(histogram.size):
        return []
    mid_rank = (histogram.size.cumsum() - histogram.size / 2) / histogram.size.sum()
    first_above = np.unique((mid_rank * _TOLERANCE_FACTOR).searchsorted(np.arange(1, bin_count) / bin_count))
    interior = first_above[(first_above > 0) & (first_above < len(mid_rank))]
    return list(zip(histogram.high[interior - 1].tolist(), histogram.low[interior].tolist()))


def compute_quantile_edges(histogram: QuantileHistogram, bin_count: int) -> Array:
    """Return edges midway between adjacent values, so that rounding or a cast moves no value across one."""
    return np.array(
        [choose_round_midpoint(below, above) for below, above in find_quantile_gaps(histogram, bin_count)], np.float64
    )


def choose_round_midpoint(below: float, above: float) -> float:
    """Return the number with the fewest digits in the middle tenth of the gap: 39.5 for 39 and 40."""
    if math.isinf(below):
        return above
    if math.isinf(above):
        return math.nextafter(below, above)
    middle, tolerance = below / 2 + above / 2, above / 20 - below / 20
    for digits in range(17):
        edge = float(f"{middle:.{digits}e}")
        if abs(edge - middle) <= tolerance and below < edge <= above:
            return edge + 0.0
    return above

"""The `gains` and `distribution` tables, which count cases in score bands."""

import numpy as np
import polars as pl

from rocaudit.checks.band_merging import round_outward
from rocaudit.dataset.binned_scores import (
    BinnedScores,
    compute_score_range,
    compute_share_columns,
)
from rocaudit.engines.aggregates import (
    Array,
    compute_exclusive_cumsum,
    divide_or_nan,
    find_run_starts,
)
from rocaudit.results.columns import KEY_COLUMNS

_HISTOGRAM_BARS = 24


def build_gains_rows(binned: BinnedScores) -> pl.DataFrame:
    """Return the `gains` rows. Decile 1 contains the scores that are most likely to be positive."""
    grouped = binned.grouped
    bands = binned.deciles.sort("segment", "band", descending=[False, True])
    segment, pos = bands["segment"].to_numpy(), bands["pos"].to_numpy()
    columns, starts = compute_share_columns(grouped, bands), find_run_starts(segment)
    positive_weight, negative_weight = grouped.segment_counts.pos[segment], grouped.segment_counts.neg[segment]
    return grouped.build_frame(
        {
            "decile": 10 - bands["band"],
            **compute_score_range(grouped, bands),
            **columns,
            "lift": divide_or_nan(columns["rate"] * (positive_weight + negative_weight), positive_weight),
            "flagged": np.minimum(compute_exclusive_cumsum(columns["share"], starts) + columns["share"], 1),
            "captured": np.minimum(divide_or_nan(compute_exclusive_cumsum(pos, starts) + pos, positive_weight), 1),
        },
        segment,
    )


def build_distribution_rows(binned: BinnedScores) -> pl.DataFrame:
    """Return each class's share in equal-width ranges of the overall score. The outer two ranges are open-ended."""
    grouped, edges = (
        binned.grouped,
        _compute_histogram_edges(binned.deciles, hides_extremes=binned.grouped.settings.min_cell > 1),
    )
    bands = grouped.sum_by_band(edges[None, 1:-1] if len(edges) > 2 else np.full((1, 1), np.nan))
    band = bands["band"].to_numpy()
    bar_limits = [grouped.convert_to_score_units(edges[band + side]) for side in (0, 1)]
    columns = {
        "score_from": np.minimum(*bar_limits),
        "score_to": np.maximum(*bar_limits),
        "n": (bands["n_pos"] + bands["n_neg"]).cast(pl.Int64).to_numpy(),
        "share_pos": divide_or_nan(bands["pos"].to_numpy(), grouped.segment_counts.pos[0]),
        "share_neg": divide_or_nan(bands["neg"].to_numpy(), grouped.segment_counts.neg[0]),
    }
    return grouped.build_frame(columns, bands["segment"].to_numpy()).select(*KEY_COLUMNS, *columns).sort("score_from")


def _compute_histogram_edges(deciles: pl.DataFrame, hides_extremes: bool) -> Array:
    """Return equally spaced edges over the range of `deciles`, limited so that outliers do not widen the bars.

    With `hides_extremes`, the outer edges are rounded outward, so that they are no individual's score.
    """
    limits = np.unique(np.concatenate([deciles["low"], deciles["high"]]))
    limits = limits[np.abs(limits) < 1e300]
    if not len(limits):
        limits = np.zeros(1)
    inner_limits = limits[1:-1] if len(limits) > 12 else limits
    max_distance = 2 * (inner_limits[-1] - inner_limits[0])
    low = max(limits[0], inner_limits[0] - max_distance)
    high = min(limits[-1], inner_limits[-1] + max_distance)
    if hides_extremes:
        low, high = map(np.float64, round_outward(np.array(low), np.array(high), fraction=0.5))
    are_integers = (limits == limits.round()).all() and max(-low, high) < 1e9
    if not are_integers:
        return np.linspace(low, high, _HISTOGRAM_BARS + 1)
    # Integer scores get an integer bar width, so that every bar covers the same number of values.
    step = np.ceil((high - low + 1) / _HISTOGRAM_BARS)
    return np.asarray(np.arange(np.floor(low) - 0.5, high + step, step))

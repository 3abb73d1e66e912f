"""Detect columns that a --feature pattern matched and that are probably derived from the outcome."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from rocaudit.analyses.slices.conditions import QUANTILE_COUNT, Axis
from rocaudit.analyses.slices.holdout_split import select_positives
from rocaudit.dataset.grouped_scores import GroupedScores
from rocaudit.engines.aggregates import divide_or_nan
from rocaudit.engines.base import Binning
from rocaudit.engines.edges import compute_quantile_edges
from rocaudit.engines.histograms import QuantileHistogram
from rocaudit.stats.features import compute_ranked_auc
from rocaudit.stats.stability import EMPTY_BAND_CASES

LEAK_REASON = (
    "it is a probable leak of the outcome, so no slice is searched on it. "
    "If it is known at scoring time, name it in --feature"
)
_MIN_AUC = 0.95
_MIN_RECALL = 0.25
_MIN_PRECISION = 0.9
_MIN_LIKELIHOOD_RATIO = 100
_MIN_ADVANTAGE = 2  # the factor by which a column must separate the classes better than the score does


class _Separation(NamedTuple):
    auc: float  # with the bins ordered by their own rates
    recall: float  # the share of the events in bins that contain almost no non-events


def find_outcome_leaks(grouped: GroupedScores, axes: Sequence[Axis]) -> list[str]:
    """Return the features of `axes` that separate the classes almost perfectly, and far better than the score."""
    if not axes:
        return []
    engine, query = grouped.engine, grouped.query
    (score_histogram,) = engine.compute_quantile_histograms(query, [query.score], QUANTILE_COUNT)
    binnings = [
        Binning(query.score, compute_quantile_edges(score_histogram, QUANTILE_COUNT)),
        *(axis.binning for axis in axes),
    ]
    # A class that is rarer than one bin is resolved only by its own quantiles.
    ordered = [binning for binning in binnings if binning.edges is not None]
    histograms = engine.compute_quantile_histograms(
        select_positives(query), [binning.expression for binning in ordered], QUANTILE_COUNT
    )
    refined = {
        binning: _refine_binning(binning, histogram) for binning, histogram in zip(ordered, histograms, strict=True)
    }
    tables = engine.compute_crosstabs(query, [[refined.get(binning, binning)] for binning in binnings])
    score, *features = map(_measure_separation, tables)
    return [axis.conditions[0].feature for axis, feature in zip(axes, features) if _is_leak(feature, score)]


def _refine_binning(binning: Binning, histogram: QuantileHistogram) -> Binning:
    assert binning.edges is not None
    bounds = [histogram.low[:1], np.nextafter(histogram.high[-1:], np.inf)]
    edges = np.unique(np.concatenate([binning.edges, compute_quantile_edges(histogram, QUANTILE_COUNT), *bounds]))
    return Binning(binning.expression, edges[np.isfinite(edges)])


def _measure_separation(crosstab: pl.DataFrame) -> _Separation:
    rare, common = crosstab["n_pos"].to_numpy(), crosstab["n_neg"].to_numpy()
    if rare.sum() > 2 * common.sum():  # the label marks the non-events
        rare, common = common, rare
    rate = divide_or_nan(rare, rare + common)
    (auc,) = compute_ranked_auc(np.zeros(len(rate), np.intp), rate, rare, common, 1)
    order = np.argsort(-rate, kind="stable")
    true_positives, false_positives = rare[order].cumsum(), common[order].cumsum() + EMPTY_BAND_CASES
    recall = true_positives / rare.sum()
    is_precise = true_positives / (true_positives + false_positives) >= _MIN_PRECISION
    is_specific = recall >= _MIN_LIKELIHOOD_RATIO * false_positives / common.sum()
    return _Separation(float(auc), float(recall[is_precise & is_specific].max(initial=0)))


def _is_leak(feature: _Separation, score: _Separation) -> bool:
    ranks_better = feature.auc >= _MIN_AUC and _MIN_ADVANTAGE * (1 - feature.auc) < 1 - score.auc
    return ranks_better or feature.recall >= max(_MIN_RECALL, _MIN_ADVANTAGE * score.recall)

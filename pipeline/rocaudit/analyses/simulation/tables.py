"""The tables of the error-rate study."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from rocaudit.engines.aggregates import Array
from rocaudit.runtime.concurrency import map_threaded_lazy
from rocaudit.runtime.logging import track_progress
from rocaudit.stats import error_rate, simulation

_BATCH_SIZE = 25
_BIN_WIDTH = 10
_AUC_BAND_CENTRES = (0.5, 0.6, 0.7, 0.8, 0.9)
_DEFAULT_PREDICTORS = "135"
# From Huang (2015), by positive count: the start of each error bin, and the predictors that reach each AUC band.
_ERROR_BIN_STARTS = {
    100: (70, 80, 90),
    200: (150, 170, 190),
    300: (190, 240, 290),
    400: (240, 300, 340, 390),
    500: (240, 300, 340, 390, 440, 490),
}
_BAND_PREDICTORS = {
    100: ("5", "5", "145", "145", "245"),
    200: ("5", "5", "145", "345", "125"),
    300: ("5", "5", "145", "345", "124"),
    400: ("5", "4", "145", "135", "235"),
    500: ("5", "4", "145", "135", "124"),
}

AUC_EDGES = np.linspace(0, 1, 1001)


class Draws(NamedTuple):
    auc: Array  # by data set
    errors: Array  # by data set and threshold


@dataclass(frozen=True)
class RatioResult:
    """One class ratio's two tables, and the histograms behind their charts."""

    m: int  # the positive count; the study's templates read this name
    by_errors: pl.DataFrame
    by_auc: pl.DataFrame
    auc_counts: Array  # by error bin, over AUC_EDGES
    error_counts: Array  # by AUC band, then by number of errors

    @property
    def share(self) -> float:
        return self.m / simulation.CASE_COUNT


def simulate_ratio(
    positive_count: int, predictors: str | None, dataset_count: int, threshold_count: int, seed: int
) -> RatioResult:
    """Simulate data sets with `positive_count` positives. `predictors` replaces Huang's choice in every model."""
    main_predictors = predictors or _DEFAULT_PREDICTORS
    smaller_class = min(positive_count, simulation.CASE_COUNT - positive_count)
    nearest = min(_BAND_PREDICTORS, key=lambda published_count: abs(published_count - smaller_class))
    band_predictors = [predictors or default for default in _BAND_PREDICTORS[nearest]]
    draws = _draw_models(
        positive_count, sorted({main_predictors, *band_predictors}), dataset_count, threshold_count, seed
    )
    by_errors, auc_counts = _summarize_by_errors(positive_count, main_predictors, draws[main_predictors])
    by_auc, error_counts = _summarize_by_auc(positive_count, band_predictors, draws)
    return RatioResult(positive_count, by_errors, by_auc, auc_counts, error_counts)


def build_study_tables(ratios: Sequence[RatioResult]) -> dict[str, pl.DataFrame]:
    def format_percentage(ratio: RatioResult) -> str:
        return f"{ratio.m / 10:g}".replace(".", "_")

    tables = {f"auc_given_errors_{format_percentage(ratio)}": ratio.by_errors for ratio in ratios}
    by_ratio = pl.concat(ratio.by_errors for ratio in ratios).group_by("ratio", maintain_order=True)
    tables["mean_gaps"] = by_ratio.agg(mean_gap_lower=pl.mean("gap_lower"), mean_gap_upper=pl.mean("gap_upper"))
    return tables | {f"errors_given_auc_{format_percentage(ratio)}": ratio.by_auc for ratio in ratios}


def _draw_models(
    positive_count: int, models: Sequence[str], dataset_count: int, threshold_count: int, seed: int
) -> dict[str, Draws]:
    """Fit each of `models`, named by the digits of its predictors, to the same simulated data sets."""
    intercept = simulation.find_intercept(positive_count)

    def draw_batch(start: int) -> dict[str, Draws]:
        generator = np.random.default_rng([seed, positive_count, start])
        data = simulation.draw_datasets(positive_count, intercept, min(_BATCH_SIZE, dataset_count - start), generator)
        cutoffs = generator.uniform(1e-15, 1, (len(data), threshold_count))
        draws = {}
        for model in models:
            log_odds = simulation.fit_log_odds(data, positive_count, [int(digit) - 1 for digit in model])
            draws[model] = Draws(*simulation.compute_auc_and_errors(log_odds, positive_count, cutoffs))
        return draws

    starts = track_progress(
        range(0, dataset_count, _BATCH_SIZE), f"Simulating {positive_count / simulation.CASE_COUNT:.0%} positives"
    )
    batches = list(map_threaded_lazy(draw_batch, starts))
    return {
        model: Draws(
            auc=np.concatenate([draws[model].auc for draws in batches]),
            errors=np.concatenate([draws[model].errors for draws in batches]),
        )
        for model in models
    }


def _choose_error_bins(positive_count: int, predictors: str, errors: Array) -> Sequence[int]:
    """Return the start of each error bin: Huang's for a published setting, otherwise from quantiles of `errors`."""
    if predictors == _DEFAULT_PREDICTORS and positive_count in _ERROR_BIN_STARTS:
        return _ERROR_BIN_STARTS[positive_count]
    quantiles = np.quantile(errors, [0.05, 0.25, 0.5, 0.75]).astype(int)
    return sorted({(quantile - 1) // _BIN_WIDTH * _BIN_WIDTH for quantile in quantiles.tolist()})


def _summarize_by_errors(positive_count: int, predictors: str, draws: Draws) -> tuple[pl.DataFrame, Array]:
    """Return each error bin's mean AUC with the AUC expected from the error count alone, and its AUC histogram."""
    negative_count = simulation.CASE_COUNT - positive_count
    rows, histograms = [], []
    for start in _choose_error_bins(positive_count, predictors, draws.errors):
        end = start + _BIN_WIDTH
        draw_counts = ((draws.errors > start) & (draws.errors <= end)).sum(axis=1)  # by data set
        mean = float(np.average(draws.auc, weights=draw_counts)) if draw_counts.any() else np.nan
        lower, _ = error_rate.compute_auc_moments(positive_count, negative_count, max(end, 0))
        upper, _ = error_rate.compute_auc_moments(positive_count, negative_count, max(start, 0))
        histograms.append(np.histogram(draws.auc, AUC_EDGES, weights=draw_counts)[0])
        rows.append(
            {
                "ratio": positive_count / simulation.CASE_COUNT,
                "predictors": predictors,
                "errors_from": start + 1,
                "errors_to": end,
                "count": int(draw_counts.sum()),
                "share_of_draws": draw_counts.sum() / draws.errors.size,
                "mean_auc": mean,
                "expected_auc_lower": lower,
                "expected_auc_upper": upper,
                "gap_lower": mean - lower,
                "gap_upper": mean - upper,
            }
        )
    return pl.DataFrame(rows).fill_nan(None), np.array(histograms)


def _summarize_by_auc(
    positive_count: int, band_predictors: Sequence[str], draws: dict[str, Draws]
) -> tuple[pl.DataFrame, Array]:
    """Return error-rate statistics and histograms of the data sets whose AUC is within 0.01 of each band's centre."""
    rows, histograms = [], []
    for centre, predictors in zip(_AUC_BAND_CENTRES, band_predictors):
        auc, errors = draws[predictors]
        in_band = (auc > round(centre - 0.01, 2)) & (auc <= round(centre + 0.01, 2))
        band_errors = errors[in_band].ravel()
        rates = band_errors / simulation.CASE_COUNT if len(band_errors) else np.full(1, np.nan)
        minimum, q1, median, q3, maximum = np.quantile(rates, [0, 0.25, 0.5, 0.75, 1])
        histograms.append(np.bincount(band_errors, minlength=simulation.CASE_COUNT + 1))
        rows.append(
            {
                "ratio": positive_count / simulation.CASE_COUNT,
                "auc_band": centre,
                "predictors": predictors,
                "count": len(band_errors),
                "error_min": minimum,
                "error_q1": q1,
                "error_median": median,
                "error_q3": q3,
                "error_max": maximum,
                "error_mean": rates.mean(),
            }
        )
    return pl.DataFrame(rows).fill_nan(None), np.array(histograms)

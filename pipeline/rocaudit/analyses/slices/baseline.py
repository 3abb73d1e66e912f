"""Evaluate each confirmed slice in the baseline sample, to classify it as new or already weak."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from rocaudit.analyses.slices.conditions import build_condition_axis
from rocaudit.analyses.slices.holdout_split import HoldoutSplit
from rocaudit.analyses.slices.holdout_test import HoldoutTest
from rocaudit.analyses.slices.search import Candidate
from rocaudit.analyses.slices.tables import ConfirmedSlices, compute_slice_metrics, find_feature
from rocaudit.config.run_context import RunContext
from rocaudit.config.settings import Settings
from rocaudit.dataset.baseline import BaselineSample
from rocaudit.dataset.loader import Dataset, open_dataset
from rocaudit.dataset.segments import Breakdown
from rocaudit.errors import InputError, NoSuchColumnError
from rocaudit.stats import normal, slices

_ALPHA = 0.05
_SCHEMA = {"value_baseline": pl.Float64, "expected_baseline": pl.Float64, "at_baseline": pl.String}


def add_baseline_columns(confirmed: ConfirmedSlices, dataset: Dataset, baseline_sample: BaselineSample) -> pl.DataFrame:
    """Return the `slices` table with each slice's baseline values, null where the baseline lacks its features."""
    rows: list[dict[str, Any]] = [{} for _ in confirmed.candidates]
    if confirmed.candidates:
        baseline_settings = replace(
            baseline_sample.settings, score=(confirmed.table["score"][0],), feature=confirmed.features, by=(), bins=()
        )
        rows = _evaluate_in_baseline(confirmed, dataset, baseline_settings, baseline_sample.run_context) or rows
    columns = {name: [row.get(name) for row in rows] for name in _SCHEMA}
    return confirmed.table.with_columns(pl.DataFrame(columns, _SCHEMA).fill_nan(None))


def _evaluate_in_baseline(
    confirmed: ConfirmedSlices, dataset: Dataset, settings: Settings, run_context: RunContext
) -> list[dict[str, Any]] | None:
    """Return a row for each slice by reading the baseline again, with only the features that the rules use.

    A feature that the baseline lacks is dropped. Return None if no feature remains, or if there is no outcome.
    """
    if not (settings.feature and settings.has_outcome):
        return None
    try:
        with open_dataset(
            settings, baseline={"bins": dataset.bins.to_table()}, run_context=run_context
        ) as baseline_dataset:
            pairs = zip(confirmed.candidates, confirmed.table.iter_rows(named=True))
            return [_evaluate_candidate(baseline_dataset, candidate, current_row) for candidate, current_row in pairs]
    except NoSuchColumnError as error:
        if error.column not in settings.feature:
            raise InputError(t"In the baseline, {error}") from None
        return _evaluate_in_baseline(
            confirmed,
            dataset,
            replace(settings, feature=tuple(name for name in settings.feature if name != error.column)),
            run_context,
        )


def _evaluate_candidate(baseline_dataset: Dataset, candidate: Candidate, current_row: dict[str, Any]) -> dict[str, Any]:
    axes, score = [], current_row["score"]
    for condition in candidate.conditions:
        feature = find_feature(baseline_dataset, condition)
        if not feature or feature.is_empty:
            return {}
        axes.append(build_condition_axis(condition, feature))
    holdout_test = HoldoutTest(HoldoutSplit(baseline_dataset.group_scores(score, Breakdown()), axes), [candidate])
    slice_sums, overall_sums = holdout_test.compute_sums(0, holdout_test.all_cases)
    if not slices.is_large_enough(slice_sums, overall_sums, candidate.measure):
        return {"at_baseline": "unclear"}
    metrics = compute_slice_metrics(baseline_dataset, score, holdout_test, 0)

    # The current deviation, scaled to the baseline's cases so that it is comparable with the baseline's.
    if candidate.measure == "auc":
        current_deviation = current_row["expected"] - current_row["value"]
    else:
        current_deviation = (current_row["value"] / current_row["expected"] - 1) * slice_sums.expected.sum()
    sign, baseline_deviation = (
        np.sign(current_deviation),
        float(slices.compute_deviation(slice_sums, candidate.measure)),
    )
    standard_error, _ = holdout_test.compute_standard_error(0, holdout_test.all_cases)
    if (
        sign * baseline_deviation >= abs(current_deviation) / 2
        and holdout_test.compute_p_value(0, holdout_test.all_cases, sign) <= _ALPHA
    ):
        status = "already weak"
    elif sign * (current_deviation - baseline_deviation) >= standard_error * normal.compute_quantile(1 - _ALPHA):
        status = "new"
    else:
        status = "unclear"
    return {"value_baseline": metrics["value"], "expected_baseline": metrics["expected"], "at_baseline": status}

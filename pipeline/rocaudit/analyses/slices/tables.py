"""The `slices` table: where the score fails, by how much, and the AUC gain from correcting it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from rocaudit.analyses.discrimination.tables import build_auc_rows
from rocaudit.analyses.slices.conditions import Condition, build_axes
from rocaudit.analyses.slices.holdout_split import HoldoutSplit
from rocaudit.analyses.slices.holdout_test import HoldoutTest
from rocaudit.analyses.slices.outcome_leaks import LEAK_REASON, find_outcome_leaks
from rocaudit.analyses.slices.search import Candidate, SliceSearch
from rocaudit.config.names import normalize_name
from rocaudit.dataset.features import Feature
from rocaudit.dataset.loader import Dataset
from rocaudit.dataset.segments import Breakdown, KeyColumn
from rocaudit.stats import slices
from rocaudit.stats.calibration import compute_jeffreys_interval
from rocaudit.stats.expected_auc import correct_banding_loss

MIN_CASES = 40  # per class overall; with fewer, a half is too small to confirm a slice
_NOT_SQL_DATE_REASON = "SQL does not compare its stored type as its kind, so no slice is searched on it"

_SCHEMA = {
    **dict.fromkeys(("score", "rule", "measure"), pl.String),
    **dict.fromkeys(("n", "n_pos"), pl.Int64),
    **dict.fromkeys(("share", "value", "expected", "ci_low", "ci_high", "p_adjusted", "auc", "gain"), pl.Float64),
}


@dataclass(frozen=True)
class ConfirmedSlices:
    """The confirmed slices, in descending order of `gain`."""

    table: pl.DataFrame
    candidates: Sequence[Candidate] = ()
    unsearched: dict[str, str] = field(default_factory=dict)  # the reason, by feature

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(
            dict.fromkeys(condition.feature for candidate in self.candidates for condition in candidate.conditions)
        )


def is_searchable(dataset: Dataset, score: str) -> bool:
    segment_counts = dataset.group_scores(score, Breakdown()).segment_counts
    return bool(min(segment_counts.n_pos[0], segment_counts.n_neg[0]) >= MIN_CASES)


def find_slices(dataset: Dataset, score: str) -> ConfirmedSlices:
    if not is_searchable(dataset, score):
        return ConfirmedSlices(pl.DataFrame(schema=_SCHEMA))
    grouped = dataset.group_scores(score, Breakdown())
    axes = build_axes(dataset.features, dataset.engine, grouped.query)
    explicit_features = {feature.name for feature in dataset.features if feature.profile.is_named}
    leaks = find_outcome_leaks(grouped, [axis for axis in axes if axis.conditions[0].feature not in explicit_features])
    unsearched = {feature.name: _NOT_SQL_DATE_REASON for feature in dataset.features if not feature.profile.in_sql}
    unsearched |= dict.fromkeys(leaks, LEAK_REASON)
    axes = [axis for axis in axes if axis.conditions[0].feature not in leaks]
    split = HoldoutSplit(grouped, axes)
    candidates = SliceSearch(split).find_candidates() if axes else []
    if not candidates:
        return ConfirmedSlices(pl.DataFrame(schema=_SCHEMA), unsearched=unsearched)
    holdout_test = HoldoutTest(split, candidates)
    rows = {
        index: compute_slice_metrics(dataset, score, holdout_test, index) | {"p_adjusted": p_value}
        for index, p_value in holdout_test.confirm_candidates().items()
    }
    order = sorted(rows, key=lambda index: -round(rows[index]["gain"], 9))
    table = pl.DataFrame([rows[index] for index in order], _SCHEMA).fill_nan(None)
    return ConfirmedSlices(table, [candidates[index] for index in order], unsearched)


def find_feature(dataset: Dataset, condition: Condition) -> Feature | None:
    return next(
        (feature for feature in dataset.features if normalize_name(feature.name) == normalize_name(condition.feature)),
        None,
    )


def _build_breakdown(dataset: Dataset, candidate: Candidate) -> Breakdown:
    """Return a breakdown that is named after the candidate's rule, and whose last segment is the slice."""
    keys, predicates = [], []
    for condition in candidate.conditions:
        feature = find_feature(dataset, condition)
        assert feature
        keys.append(KeyColumn(condition.build_encoding(feature), pl.Series(["outside", "inside"])))
        predicates.append(condition.render_sql(feature, dataset.source))
    return Breakdown(" AND ".join(predicates), tuple(keys))


def _compute_auc_within(dataset: Dataset, score: str, breakdown: Breakdown) -> dict[str, Any]:
    return build_auc_rows(dataset.group_scores(score, breakdown)).row(-1, named=True)


def find_best_challengers(confirmed: ConfirmedSlices, dataset: Dataset) -> pl.DataFrame:
    """Return, for each slice, the `challenger` with the highest AUC in it, and that `auc_challenger`."""
    rows = []
    for candidate in confirmed.candidates:
        breakdown = _build_breakdown(dataset, candidate)
        aucs = {score: _compute_auc_within(dataset, score, breakdown)["auc"] for score in dataset.settings.score[1:]}
        rows.append(max(aucs.items(), key=lambda pair: pair[1] or 0))
    return pl.DataFrame(rows, {"challenger": pl.String, "auc_challenger": pl.Float64}, orient="row")


def compute_slice_metrics(dataset: Dataset, score: str, holdout_test: HoldoutTest, index: int) -> dict[str, Any]:
    """Return the row of candidate `index`, over both halves. Its AUC is computed from the rows, without bands."""
    candidate = holdout_test.candidates[index]
    breakdown = _build_breakdown(dataset, candidate)
    exact = _compute_auc_within(dataset, score, breakdown)

    slice_sums, overall_sums = holdout_test.compute_sums(index, holdout_test.all_cases)
    row = {name: exact[name] for name in ("score", "n", "n_pos", "auc", "ci_low", "ci_high")}
    row |= {
        "rule": breakdown.name,
        "measure": candidate.measure,
        "share": slice_sums.weight.sum() / overall_sums.weight.sum(),
    }
    row["gain"] = slices.compute_potential_gain(slice_sums, overall_sums, candidate.measure)
    if candidate.measure == "auc":
        expected = correct_banding_loss(slice_sums.expected_auc, slice_sums.auc, np.array(exact["auc"], float))
        return row | {"value": exact["auc"], "expected": float(expected)}
    rate, expected_rate = (
        slice_sums.pos.sum() / slice_sums.weight.sum(),
        slice_sums.expected.sum() / slice_sums.weight.sum(),
    )
    low, high = _compute_rate_interval(rate, holdout_test.compute_effective_size(index), dataset.settings.level)
    return row | {"value": rate, "expected": expected_rate, "ci_low": low, "ci_high": high}


def _compute_rate_interval(rate: float, size: float, level: float) -> tuple[float, float]:
    low, high = compute_jeffreys_interval(np.array(size), np.array(rate * size), level)
    return min(float(low), rate), max(float(high), rate)

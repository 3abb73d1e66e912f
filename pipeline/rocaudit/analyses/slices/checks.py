"""Checks on the slices in which the score fails: rules found on one half of the cases and confirmed on the other."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import polars as pl

from rocaudit import formatting
from rocaudit.analyses.slices import tables as slices_tables
from rocaudit.checks import finding_text
from rocaudit.checks.check import RANKING, Check
from rocaudit.checks.evaluator import CheckEvaluator
from rocaudit.config.settings import Settings
from rocaudit.results.arrays import get_effective_class_sizes

MIN_CASES_TO_PASS = 200  # effective cases per class; with fewer, the search has too little power to pass
_MAX_RULE_LENGTH = 300
_BASELINE_STATUS_TEXT = {
    "already weak": ". It was already so at the baseline",
    "new": ". It was not so at the baseline",
}


def get_min_class_size(tables: Mapping[str, pl.DataFrame]) -> int:
    overall = tables["auc"].row(0, named=True)
    return int(min(overall["n_pos"], overall["n_neg"]))


def _evaluate_slices(
    measure: str, size: pl.Expr, neutral_size: float, tables: Mapping[str, pl.DataFrame], settings: Settings
) -> pl.DataFrame | None:
    """Return a light for each confirmed slice or, if there is none, one light for the search."""
    if get_min_class_size(tables) < slices_tables.MIN_CASES:
        return None
    confirmed = tables["slices"].filter(measure=measure).with_columns(subject="rule", size=size, observed="value")
    if confirmed.is_empty():
        confirmed = confirmed.clear(1).with_columns(score=pl.lit(settings.score[0]), size=neutral_size)
    evaluator = CheckEvaluator(confirmed, settings.policy)
    can_pass = np.full(confirmed.height, np.min(get_effective_class_sizes(tables["auc"].head(1))) >= MIN_CASES_TO_PASS)
    return evaluator.evaluate_thresholds(
        f"slice_{measure}", evaluator["size"], p_values=evaluator["p_adjusted"], can_pass=can_pass
    )


def _format_slice_scope(row: formatting.Row, settings: Settings) -> str:
    rule = formatting.truncate_text(row["rule"], _MAX_RULE_LENGTH)
    case_count, share = formatting.format_count(row["n"]), formatting.format_percent(row["share"])
    return f"where {rule} ({case_count} {settings.report.cases}, {share} of the whole)"


def _format_baseline_status(row: formatting.Row) -> str:
    return _BASELINE_STATUS_TEXT.get(row.get("at_baseline") or "", "")


def _format_auc_finding(row: formatting.Row, settings: Settings) -> str:
    return (
        f"{_format_slice_scope(row, settings)}, the AUC is {formatting.format_number(row['observed'])} "
        f"({finding_text.format_uncertainty(row, settings)}) though such scores "
        f"should earn {formatting.format_number(row['expected'])}, a gap of {formatting.format_number(row['value'])}, "
        f"{finding_text.format_upper_breach(row)}. "
        f"Mending it would add {formatting.format_number(row['gain'])} to the whole AUC{_format_baseline_status(row)}"
    )


def _format_rate_finding(row: formatting.Row, settings: Settings) -> str:
    return (
        f"{_format_slice_scope(row, settings)}, the rate of {settings.report.positives} is "
        f"{formatting.format_rate(row['observed'])} "
        f"({finding_text.format_uncertainty(row, settings, formatting.format_rate)}) though such scores imply "
        f"{formatting.format_rate(row['expected'])}, a factor of {formatting.format_number(row['value'], 2)}, "
        f"{finding_text.format_upper_breach(row)}{_format_baseline_status(row)}"
    )


def _compute_rate_factor() -> pl.Expr:
    """Return the factor, at least 1, between the observed and expected rate. Zero positives count as 0.5."""
    observed = pl.when(pl.col("value") > 0).then("value").otherwise(0.5 / pl.col("n"))
    return pl.max_horizontal(observed / pl.col("expected"), pl.col("expected") / observed)


CHECKS = (
    Check(
        name="slice_auc",
        title="AUC lacking in a slice",
        question=RANKING,
        rule="The expected less the actual AUC, in a slice that was confirmed on cases that were not searched.",
        table="slices",
        evaluate=partial(_evaluate_slices, "auc", pl.col("expected") - pl.col("value"), 0.0),
        format_finding=_format_auc_finding,
        rank=30,
    ),
    Check(
        name="slice_rate",
        title="Rate that is off in a slice",
        question=RANKING,
        rule="The factor, up or down, between a confirmed slice's rate and what its scores imply overall.",
        table="slices",
        evaluate=partial(_evaluate_slices, "rate", _compute_rate_factor(), 1.0),
        format_finding=_format_rate_finding,
        cause="The score misses something that sets these cases apart.",
        rank=31,
    ),
)

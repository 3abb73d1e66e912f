"""Checks of the AUC: below the policy's thresholds, or so high that it suggests a leak."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from rocaudit import formatting
from rocaudit.analyses.population.analysis import is_awaiting_outcomes
from rocaudit.checks import finding_text
from rocaudit.checks.check import RANKING, Check
from rocaudit.checks.evaluator import CheckEvaluator, mark_insufficient_data
from rocaudit.config.settings import Settings
from rocaudit.engines.aggregates import Array
from rocaudit.results.arrays import get_effective_class_sizes
from rocaudit.results.columns import IS_OVERALL
from rocaudit.stats import intervals, normal, stability

NEAR_PERFECT_AUC = 0.995
MIN_BASELINE_FOR_NEAR_PERFECT = 0.95  # with a baseline AUC from this value, a near-perfect AUC is expected


def _evaluate_auc(tables: Mapping[str, pl.DataFrame], settings: Settings) -> pl.DataFrame | None:
    if is_awaiting_outcomes(tables, settings):
        return None
    rows = CheckEvaluator.from_champion(tables, "auc", settings)
    positive_count, negative_count = get_effective_class_sizes(rows.table)

    def compute_p_below(threshold: Array) -> Array:
        variance = intervals.compute_conservative_variance(threshold, rows["se"], positive_count, negative_count)
        return rows.adjust_p_values(
            normal.compute_upper_tail(stability.compute_shortfall_z(rows["auc"], threshold, np.sqrt(variance)))
        )

    amber, red = rows.get_thresholds("auc")
    uses_point_estimate = rows.is_overall & rows.has_min_sample_size
    lights = rows.evaluate_thresholds(
        "auc",
        rows["auc"],
        p_values=compute_p_below(amber),
        red_p_values=compute_p_below(red),
        can_pass=rows.has_min_sample_size,
        needs_evidence=~uses_point_estimate,
    )
    return mark_insufficient_data(lights, pl.col("status") != "ok")


def _format_auc_finding(row: formatting.Row, settings: Settings) -> str:
    if row["light"] == "grey":
        positive_count, negative_count = (
            formatting.format_count(row.get(f"{name}_effective", row[name])) for name in ("n_pos", "n_neg")
        )
        class_sizes = f"{positive_count} {settings.report.positives} and {negative_count} {settings.report.negatives}"
        if not settings.independent:
            class_sizes = f"an effective {class_sizes}"
        text = f"the model cannot be judged on {class_sizes}, as each class needs at least {settings.min_class}"
        bound = finding_text.compute_rate_bound(row, settings)
        if bound is None:
            return text
        bound_text = f"the rate of {settings.report.positives} is at most {formatting.format_rate(bound)}"
        return f"{text}; with {formatting.format_level(settings.level)} confidence {bound_text}"
    nearest = min(row["amber"], row["red"], key=lambda threshold: abs(threshold - row["value"]))
    text = (
        f"the AUC of {finding_text.format_near_threshold(row['value'], nearest)} "
        f"({finding_text.format_uncertainty(row, settings)}) is {finding_text.format_lower_breach(row)}"
    )
    if row["by"] is None and row["value"] < 0.5:
        return f"{text}; it ranks backward, so check --positive and --lower-is-positive"
    return text


def _evaluate_near_perfect(tables: Mapping[str, pl.DataFrame], settings: Settings) -> pl.DataFrame:
    """Flag an overall AUC from `NEAR_PERFECT_AUC`, unless the baseline's is at least
    `MIN_BASELINE_FOR_NEAR_PERFECT`.
    """
    rows = CheckEvaluator.from_champion(tables, "auc", settings).filter_rows(IS_OVERALL, pl.col("status") == "ok")
    baseline_auc = tables["stability"]["auc_baseline"][0] if "stability" in tables else None
    if baseline_auc is not None:
        # `gini_rise` detects this better, except if the baseline is too small or its AUC too low to show a rise.
        rows = rows.filter_rows(pl.col("auc") >= NEAR_PERFECT_AUC, pl.lit(baseline_auc < MIN_BASELINE_FOR_NEAR_PERFECT))
    return rows.assign_lights(
        is_amber=rows["auc"] >= NEAR_PERFECT_AUC, can_pass=True, value=rows["auc"], amber=NEAR_PERFECT_AUC
    )


CHECKS = (
    Check(
        name="auc",
        title="AUC",
        question=RANKING,
        rule="The whole table is judged on its estimate. A segment must be significantly below the threshold.",
        table="auc",
        evaluate=_evaluate_auc,
        format_finding=_format_auc_finding,
        cause="The model may not suit these cases, or an input may have broken.",
        rank=45,
        low_is_bad=True,
        must_pass_segment=True,
    ),
    Check(
        name="near_perfect",
        title="Near-perfect AUC",
        question=RANKING,
        rule=f"With no baseline AUC to vouch for it, a whole table's AUC from {NEAR_PERFECT_AUC} is amber.",
        table="auc",
        evaluate=_evaluate_near_perfect,
        format_finding=lambda row, settings: f"the AUC of {formatting.format_number(row['value'])} is all but perfect",
        cause="A leak of the outcome into the score looks like this. If the figure is real, give it as a baseline.",
        covered_by="gini_rise",
    ),
)

"""Checks of the change in the AUC since the baseline, split into score mix and decay."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from rocaudit import formatting
from rocaudit.analyses.population.analysis import is_awaiting_outcomes
from rocaudit.checks import finding_text
from rocaudit.checks.check import STABILITY, Check
from rocaudit.checks.evaluator import CheckEvaluator
from rocaudit.config.settings import Settings
from rocaudit.engines.aggregates import divide_or_nan
from rocaudit.results.columns import IS_OVERALL, KEY_COLUMNS
from rocaudit.stats import auc as stats_auc
from rocaudit.stats import normal, stability

# The shares of the gap to a perfect AUC whose closing is amber and red. A high baseline cannot reach the policy's rise.
GAP_CLOSED_THRESHOLDS = (0.5, 0.9)


def _create_evaluator(tables: Mapping[str, pl.DataFrame], settings: Settings) -> CheckEvaluator:
    """Return an evaluator of the segments that have a baseline AUC, with the current interval and status."""
    rows = (
        CheckEvaluator.from_champion(tables, "stability", settings)
        .filter_rows(pl.col("auc_baseline").is_not_null())
        .table
    )
    current = tables["auc"].select(*KEY_COLUMNS, "ci_low", "ci_high", own_status="status")
    return CheckEvaluator(rows.join(current, KEY_COLUMNS, nulls_equal=True, maintain_order="left"), settings.policy)


def _evaluate_drop(tables: Mapping[str, pl.DataFrame], settings: Settings) -> pl.DataFrame | None:
    if is_awaiting_outcomes(tables, settings):
        return None
    rows = _create_evaluator(tables, settings)
    p_values = rows.adjust_one_sided_p_values(normal.compute_upper_tail(rows["drop_z_cautious"]))
    lights = rows.evaluate_thresholds(
        "gini_drop", rows["gini_drop"], p_values=p_values, can_pass=rows.has_min_sample_size
    )
    # The overall row is amber on its point estimate, so that a small baseline cannot hide a drop.
    uses_point_estimate = pl.col("watch") & IS_OVERALL & (pl.col("own_status") == "ok")
    return lights.with_columns(
        light=pl.when(uses_point_estimate).then(pl.lit("amber")).otherwise("light"),
        watch=pl.col("watch") & ~uses_point_estimate,
    )


def _format_auc_change(row: formatting.Row, settings: Settings, verb: str) -> str:
    baseline_auc, current_auc = formatting.format_number(row["auc_baseline"]), formatting.format_number(row["auc"])
    return f"the AUC {verb} from {baseline_auc} to {current_auc} ({finding_text.format_uncertainty(row, settings)})"


def _format_moved_features(row: formatting.Row) -> str:
    if not row.get("inputs_moved"):
        return ""
    return f". Of the inputs, these moved most: {row['inputs_moved']}"


def _format_drop_finding(row: formatting.Row, settings: Settings) -> str:
    return _explain_drop(row, settings) + _format_moved_features(row)


def _explain_drop(row: formatting.Row, settings: Settings) -> str:
    text = (
        f"{_format_auc_change(row, settings, 'fell')}, a Gini drop of {formatting.format_percent(row['value'])}, "
        f"{finding_text.format_upper_breach(row, formatting.format_level)}"
    )
    if row["auc_mix"] is None:
        return f"{text}. A broken input, or a change in behaviour, usually does this"
    decomposition = (
        f"Of the change, {formatting.format_signed(row['auc_mix'])} is from how the scores are spread, "
        f"and {formatting.format_signed(row['auc_decay'])} from what they mean"
    )
    error = np.hypot(row["se"] or 0, row["se_baseline"] or 0)
    if row["auc_decay"] <= row["auc_mix"]:
        return f"{text}. {decomposition}: they mean less than they did, as when an input breaks or behaviour changes"
    if row["auc_decay"] > -2 * error:
        return (
            f"{text}. {decomposition}: they have narrowed but mean what they did, as with a narrower intake or a lost "
            "input"
        )
    return f"{text}. {decomposition}: they have narrowed, and also mean less than they did"


def _evaluate_rise(tables: Mapping[str, pl.DataFrame], settings: Settings) -> pl.DataFrame | None:
    if is_awaiting_outcomes(tables, settings):
        return None
    rows = _create_evaluator(tables, settings)
    gini = stats_auc.compute_gini(rows["auc_baseline"])
    max_rise = divide_or_nan(1 - gini, gini)
    amber, red = (
        np.where(max_rise > 0, np.minimum(threshold, max_rise * gap_share), threshold)
        for threshold, gap_share in zip(rows.get_thresholds("gini_rise"), GAP_CLOSED_THRESHOLDS)
    )
    # The relative rise is undefined if the baseline's Gini is not positive.
    rise = np.where(gini > 0, -rows["gini_drop"], np.nan)
    p_values = rows.adjust_one_sided_p_values(normal.compute_upper_tail(-rows["drop_z_cautious"]))
    return rows.evaluate_thresholds(
        "gini_rise", rise, p_values=p_values, can_pass=rows.has_min_sample_size, thresholds=(amber, red)
    )


def _format_rise_finding(row: formatting.Row, settings: Settings) -> str:
    return (
        f"{_format_auc_change(row, settings, 'rose')}, a Gini rise of {formatting.format_percent(row['value'])}, "
        f"{finding_text.format_upper_breach(row, formatting.format_percent)}"
    )


def _evaluate_expected(tables: Mapping[str, pl.DataFrame], settings: Settings) -> pl.DataFrame | None:
    """Evaluate the Gini drop that the score mix implies. It is never green (decay is unknown) and never red."""
    if not is_awaiting_outcomes(tables, settings):
        return None
    rows = CheckEvaluator.from_champion(tables, "stability", settings).filter_rows(
        IS_OVERALL, pl.col("auc_expected").is_not_null()
    )
    drop, amber = (
        stability.compute_gini_drop(rows["auc_expected"], rows["auc_baseline"]),
        rows.get_setting("gini_drop", "amber"),
    )
    scores_have_moved = rows["psi_tails_p"] < rows.get_setting("p_value", "amber")
    is_past = drop >= amber
    return rows.assign_lights(
        is_amber=is_past & scores_have_moved, is_past=is_past, can_pass=False, value=drop, amber=amber
    )


def _format_expected_finding(row: formatting.Row, settings: Settings) -> str:
    return (
        f"even if each score means what it did, the AUC should come to {formatting.format_number(row['auc_expected'])} "
        f"against the baseline's {formatting.format_number(row['auc_baseline'])}, a Gini drop of "
        f"{formatting.format_percent(row['value'])}{_format_moved_features(row)}"
    )


def _evaluate_ecb(tables: Mapping[str, pl.DataFrame], settings: Settings) -> pl.DataFrame | None:
    if settings.policy.preset != "irb" or is_awaiting_outcomes(tables, settings):
        return None
    table = _create_evaluator(tables, settings).table.filter(IS_OVERALL)
    if "drop_p_grade" in table and table["drop_p_grade"].is_not_null().all():
        table = table.with_columns(auc="auc_grade", auc_baseline="auc_grade_baseline", drop_p="drop_p_grade")
    rows = CheckEvaluator(table, settings.policy)
    return rows.evaluate_p_values(rows["auc"], rows["drop_p"], can_pass=rows.has_min_sample_size)


def _format_ecb_finding(row: formatting.Row, settings: Settings) -> str:
    subject = "the AUC on the grades" if settings.rating else "the AUC"
    return (
        f"{subject} is {formatting.format_number(row['auc'])}, against {formatting.format_number(row['auc_baseline'])} "
        f"at the initial validation (ECB p {formatting.format_p_relation(row['p_adjusted'])})"
    )


CHECKS = (
    Check(
        name="gini_drop",
        title="Gini drop",
        question=STABILITY,
        rule="Tested against no change, with both samples' errors. The whole table is amber on its estimate.",
        table="auc",
        evaluate=_evaluate_drop,
        format_finding=_format_drop_finding,
        format_value=formatting.format_percent,
        rank=48,
    ),
    Check(
        name="gini_rise",
        title="Gini rise",
        question=STABILITY,
        rule="Tested against no change. Closing half the gap to a perfect AUC is amber too, and nine tenths red.",
        table="auc",
        evaluate=_evaluate_rise,
        format_finding=_format_rise_finding,
        cause="A leak of the outcome into the score looks like this, as do cases that are already in default.",
        format_value=formatting.format_percent,
        rank=25,
    ),
    Check(
        name="expected_auc",
        title="Expected Gini drop",
        question=STABILITY,
        rule="Without outcomes, amber where the scores' new spread alone would cost that much. Never green.",
        table="psi",
        evaluate=_evaluate_expected,
        format_finding=_format_expected_finding,
        cause="The scores have narrowed, as with a narrower intake or a lost input.",
        format_value=formatting.format_percent,
        thresholds_from="gini_drop",
        rank=70,
    ),
    Check(
        name="ecb_auc",
        title="ECB test of the AUC",
        question=STABILITY,
        rule="Under the irb preset: one-sided, on the grades, taking the initial AUC as exact.",
        table="auc",
        evaluate=_evaluate_ecb,
        format_finding=_format_ecb_finding,
        cause="The ratings tell cases apart less well than they did.",
        thresholds_from="p_value",
        low_is_bad=True,
    ),
)

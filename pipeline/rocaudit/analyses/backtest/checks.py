"""Checks of an LGD or CCF model: bias of the estimates, and their ranking by the generalised AUC."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import polars as pl

from rocaudit import formatting
from rocaudit.analyses.discrimination.checks import MIN_BASELINE_FOR_NEAR_PERFECT, NEAR_PERFECT_AUC
from rocaudit.checks import finding_text
from rocaudit.checks.check import CALIBRATION, RANKING, STABILITY, Check
from rocaudit.checks.evaluator import CheckEvaluator, mark_insufficient_data
from rocaudit.config.settings import Settings
from rocaudit.engines.aggregates import Array, divide_or_nan
from rocaudit.results.columns import IS_OVERALL, IS_TOTAL
from rocaudit.stats import backtest, normal

# Losses concentrate at 0% and 100%, so a smaller sample often underestimates the variance severely.
_MIN_CASES_FOR_GROUP_VARIANCE = 200


def _create_evaluator(tables: Mapping[str, pl.DataFrame], settings: Settings) -> CheckEvaluator:
    """Return an evaluator of the `backtest` table, with `pool` renamed to `grade` as in the `lights` table."""
    return CheckEvaluator(tables["backtest"].rename({"pool": "grade"}), settings.policy)


def _compute_underestimate_p(evaluator: CheckEvaluator, mean_error: Array) -> Array:
    """Return one-sided t-test p-values for `mean_error`. A small group's standard deviation is at least the overall
    one.
    """
    case_count, group_deviation = evaluator["n"], evaluator["sd_error"]
    deviation = np.where(
        case_count < _MIN_CASES_FOR_GROUP_VARIANCE, np.fmax(group_deviation, group_deviation[0]), group_deviation
    )
    return backtest.compute_t_test(case_count, mean_error, deviation)[1]


def _evaluate_bias(tables: Mapping[str, pl.DataFrame], settings: Settings) -> pl.DataFrame:
    evaluator = _create_evaluator(tables, settings)
    error = evaluator["mean_error"]
    is_material = (error > 0) & (error >= np.abs(evaluator["mean_estimate"]) * evaluator.get_setting("calibration_gap"))
    is_supervisory = evaluator.is_overall & (settings.policy.preset == "irb")
    p_value = np.where(
        is_supervisory, evaluator["p_value"], evaluator.adjust_p_values(_compute_underestimate_p(evaluator, error))
    )
    is_eligible = is_material | is_supervisory
    amber, red = evaluator.get_thresholds("p_value")
    lights = evaluator.assign_lights(
        is_red=is_eligible & (p_value < red),
        is_amber=is_eligible & (p_value < amber),
        is_past=is_material & evaluator.table["grade"].is_null().to_numpy(),
        can_pass=evaluator.has_min_sample_size & ~is_material,
        value=error,
        amber=amber,
        red=red,
        p_adjusted=p_value,
    )
    return lights.filter(pl.Series(~np.isnan(evaluator.get_setting("bias"))))


def _format_means(row: formatting.Row, settings: Settings) -> str:
    return (
        f"{formatting.format_count(row['n'])} {settings.report.cases} "
        f"realised {formatting.format_percent(row['mean_realised'])} on average, "
        f"against an estimate of {formatting.format_percent(row['mean_estimate'])}"
    )


def _format_bias_finding(row: formatting.Row, settings: Settings) -> str:
    description = _format_means(row, settings)
    if row["grade"] is not None:
        description = f"in {'pool' if settings.pool else 'the class'} {row['grade']}, {description}"
    test = "t-test" if settings.policy.preset == "irb" and row["by"] is None else "adjusted"
    return f"{description}, so the estimate is too low ({test} p {formatting.format_p_relation(row['p_adjusted'])})"


def _evaluate_overestimate(tables: Mapping[str, pl.DataFrame], settings: Settings) -> pl.DataFrame:
    evaluator = _create_evaluator(tables, settings).filter_rows(IS_TOTAL)
    estimate, realised = evaluator["mean_estimate"], evaluator["mean_realised"]

    def compute_p_beyond(factor: Array) -> Array:
        return evaluator.adjust_p_values(_compute_underestimate_p(evaluator, estimate / factor - realised))

    amber, red = evaluator.get_thresholds("overestimate")
    factor = np.select([estimate <= 0, realised <= 0], [np.nan, np.inf], divide_or_nan(estimate, realised))
    return evaluator.evaluate_thresholds(
        "overestimate",
        factor,
        p_values=compute_p_beyond(amber),
        red_p_values=compute_p_beyond(red),
        can_pass=evaluator.has_min_sample_size,
    )


def _format_overestimate_finding(row: formatting.Row, settings: Settings) -> str:
    if row["mean_realised"] <= 0:
        return f"{_format_means(row, settings)}{finding_text.format_evidence(row)}"
    breach = finding_text.format_upper_breach(row, formatting.format_significant)
    return f"{_format_means(row, settings)}, or {formatting.format_number(row['value'], 2)} times as much, {breach}"


def _compute_conservative_error(evaluator: CheckEvaluator, suffix: str = "") -> Array:
    return backtest.compute_conservative_error(evaluator[f"se{suffix}"], evaluator[f"n{suffix}"])


def _evaluate_gauc(tables: Mapping[str, pl.DataFrame], settings: Settings) -> pl.DataFrame:
    evaluator = _create_evaluator(tables, settings).filter_rows(IS_TOTAL)

    def compute_p_below(threshold: Array) -> Array:
        return evaluator.adjust_p_values(
            normal.compute_upper_tail((threshold - evaluator["gauc"]) / _compute_conservative_error(evaluator))
        )

    amber, red = evaluator.get_thresholds("gauc")
    lights = evaluator.evaluate_thresholds(
        "gauc",
        evaluator["gauc"],
        p_values=compute_p_below(amber),
        red_p_values=compute_p_below(red),
        can_pass=evaluator.has_min_sample_size,
        needs_evidence=~(evaluator.is_overall & evaluator.has_min_sample_size),
    )
    return mark_insufficient_data(lights, (pl.col("status") != "ok") | pl.col("gauc").is_null())


def _format_gauc_finding(row: formatting.Row, settings: Settings) -> str:
    if row["light"] == "grey" and row["status"] != "ok":
        case_count = formatting.format_count(row["n"])
        return f"the model cannot be judged on {case_count} {settings.report.cases}, as it needs {settings.min_class}"
    if row["light"] == "grey":
        return (
            "every estimate falls in one class, so their order cannot be judged. "
            "If the model is meant to be flat, set gauc = false in the policy"
        )
    gauc, uncertainty = formatting.format_number(row["value"]), finding_text.format_uncertainty(row, settings)
    return f"the generalised AUC of {gauc} ({uncertainty}) is {finding_text.format_lower_breach(row)}"


def _evaluate_near_perfect(tables: Mapping[str, pl.DataFrame], settings: Settings) -> pl.DataFrame:
    evaluator = _create_evaluator(tables, settings).filter_rows(
        IS_TOTAL, IS_OVERALL, pl.col("status") == "ok", pl.col("gauc").is_not_null()
    )
    is_confirmed_by_baseline = evaluator["gauc_baseline"] >= MIN_BASELINE_FOR_NEAR_PERFECT
    is_amber = (evaluator["gauc"] >= NEAR_PERFECT_AUC) & ~is_confirmed_by_baseline
    return evaluator.assign_lights(is_amber=is_amber, can_pass=True, value=evaluator["gauc"], amber=NEAR_PERFECT_AUC)


def _evaluate_change(
    check_name: str, sign: int, tables: Mapping[str, pl.DataFrame], settings: Settings
) -> pl.DataFrame | None:
    """Evaluate check `check_name` on the change from the baseline. `sign` is 1 for a drop and -1 for a rise."""
    if "gauc_baseline" not in tables["backtest"]:
        return None
    evaluator = _create_evaluator(tables, settings).filter_rows(IS_TOTAL, pl.col("gauc_baseline").is_not_null())
    error = np.hypot(
        _compute_conservative_error(evaluator), np.nan_to_num(_compute_conservative_error(evaluator, "_baseline"))
    )
    p_value = evaluator.adjust_one_sided_p_values(
        normal.compute_upper_tail(sign * (evaluator["gauc_baseline"] - evaluator["gauc"]) / error)
    )
    can_pass = evaluator.has_min_sample_size & ~(evaluator["n_baseline"] < settings.min_class)
    return evaluator.evaluate_thresholds(check_name, sign * evaluator["gauc_drop"], p_values=p_value, can_pass=can_pass)


def _format_change_finding(verb: str, row: formatting.Row, settings: Settings) -> str:
    return (
        f"the generalised AUC {verb} from {formatting.format_number(row['gauc_baseline'])} "
        f"to {formatting.format_number(row['gauc'])} "
        f"({finding_text.format_uncertainty(row, settings)}), "
        f"by {formatting.format_percent(row['value'])} of its lead over 0.5, "
        f"{finding_text.format_upper_breach(row, formatting.format_level)}"
    )


def _evaluate_ecb(tables: Mapping[str, pl.DataFrame], settings: Settings) -> pl.DataFrame | None:
    if settings.policy.preset != "irb" or "drop_p" not in tables["backtest"]:
        return None
    evaluator = _create_evaluator(tables, settings).filter_rows(IS_TOTAL, IS_OVERALL)
    return evaluator.evaluate_p_values(evaluator["gauc"], evaluator["drop_p"], can_pass=evaluator.has_min_sample_size)


def _format_ecb_finding(row: formatting.Row, settings: Settings) -> str:
    return (
        f"the generalised AUC is {formatting.format_number(row['gauc'])}, "
        f"against {formatting.format_number(row['gauc_baseline'])} at the initial "
        f"validation (ECB p {formatting.format_p_relation(row['p_adjusted'])})"
    )


CHECKS = (
    Check(
        name="gauc",
        title="Generalised AUC",
        question=RANKING,
        rule="The whole table is judged on its estimate. A segment must be significantly below the threshold.",
        table="backtest",
        evaluate=_evaluate_gauc,
        format_finding=_format_gauc_finding,
        cause="The estimates barely tell large outcomes from small ones. An input may have broken.",
        rank=45,
        low_is_bad=True,
        must_pass_segment=True,
    ),
    Check(
        name="near_perfect",
        title="Near-perfect generalised AUC",
        question=RANKING,
        rule=f"With no baseline to vouch for it, a whole table's generalised AUC from {NEAR_PERFECT_AUC} is amber.",
        table="backtest",
        evaluate=_evaluate_near_perfect,
        format_finding=lambda row, settings: (
            f"the generalised AUC of {formatting.format_number(row['value'])} is all but perfect"
        ),
        cause="Estimates that were updated after the outcome look like this.",
    ),
    Check(
        name="bias",
        title="Estimate too low",
        question=CALIBRATION,
        rule=(
            "The t-test of each total and pool, where the realised mean is also materially above the estimate. "
            "Under the irb preset, the test alone for the whole table and its pools."
        ),
        table="backtest",
        evaluate=_evaluate_bias,
        format_finding=_format_bias_finding,
        cause="A downturn, weaker collateral or a change in recovery practice usually does this.",
        format_value=formatting.format_percent,
        thresholds_from="p_value",
        rank=55,
    ),
    Check(
        name="overestimate",
        title="Estimated over realised",
        question=CALIBRATION,
        rule="Each total is tested against the threshold itself, so that a prudent estimate passes.",
        table="backtest",
        evaluate=_evaluate_overestimate,
        format_finding=_format_overestimate_finding,
        cause="Missing costs, or a sample of only the quickly closed cases, look like this.",
        format_value=formatting.format_significant,
        rank=30,
    ),
    Check(
        name="gauc_drop",
        title="Drop in the generalised AUC",
        question=STABILITY,
        rule="As a share of the baseline's lead over 0.5. Tested against no change, allowing for both errors.",
        table="backtest",
        evaluate=partial(_evaluate_change, "gauc_drop", 1),
        format_finding=partial(_format_change_finding, "fell"),
        cause="A broken input, or a change in behaviour, usually does this.",
        format_value=formatting.format_percent,
        rank=48,
    ),
    Check(
        name="gauc_rise",
        title="Rise in the generalised AUC",
        question=STABILITY,
        rule="As a share of the baseline's lead over 0.5. Tested against no change, allowing for both errors.",
        table="backtest",
        evaluate=partial(_evaluate_change, "gauc_rise", -1),
        format_finding=partial(_format_change_finding, "rose"),
        cause="A leak of the outcome into the estimate looks like this.",
        format_value=formatting.format_percent,
        rank=25,
    ),
    Check(
        name="ecb_gauc",
        title="ECB test of the generalised AUC",
        question=STABILITY,
        rule="Under the irb preset: one-sided, taking the initial figure as exact.",
        table="backtest",
        evaluate=_evaluate_ecb,
        format_finding=_format_ecb_finding,
        cause="The estimates tell cases apart less well than they did.",
        thresholds_from="p_value",
        low_is_bad=True,
    ),
)

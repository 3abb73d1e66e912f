"""Checks of predicted probabilities: too low, too high, or equal to 1."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from rocaudit import formatting
from rocaudit.checks import finding_text
from rocaudit.checks.check import CALIBRATION, DATA, Check
from rocaudit.checks.evaluator import CheckEvaluator
from rocaudit.config.settings import Settings
from rocaudit.engines.aggregates import Array, divide_or_nan
from rocaudit.results.columns import IS_OVERALL, IS_TOTAL, KEY_COLUMNS
from rocaudit.stats import calibration

# A grade that would pass even at this many times its PD has no power to fail.
MIN_DETECTABLE_PD_FACTOR = 3


def _create_evaluator(tables: Mapping[str, pl.DataFrame], settings: Settings) -> CheckEvaluator:
    """Return an evaluator of the `calibration` rows of the champion's probability, with the champion's name and
    status.
    """
    rows = tables["calibration"].filter(
        pl.col("score").eq_missing(settings.calibrated), pl.col("mean_pd").is_not_null()
    )
    status = tables["auc"].select(*KEY_COLUMNS, "status")
    rows = rows.with_columns(score=pl.lit(settings.score[0])).join(
        status, KEY_COLUMNS, "left", nulls_equal=True, maintain_order="left"
    )
    return CheckEvaluator(rows, settings.policy)


def _evaluate_underprediction(tables: Mapping[str, pl.DataFrame], settings: Settings) -> pl.DataFrame:
    rows = _create_evaluator(tables, settings)
    case_count, positive_count = rows.tested_counts
    pd, rate, p_values = rows["mean_pd"], rows["default_rate"], rows["p_adjusted"]
    amber, red = rows.get_thresholds("p_value")
    is_total = rows.table["grade"].is_null().to_numpy()
    is_material = (rate >= pd * (1 + rows.get_setting("calibration_gap"))) & (positive_count > 0)
    # The Bonferroni factor: a breakdown's totals get half of the significance level, and its grades the other half.
    test_count = rows.table.select(pl.len().over("by", IS_TOTAL) * 2).to_series().to_numpy()

    is_supervisory = rows.is_overall & (settings.policy.preset == "irb")
    # A tiny PD gives a small Jeffreys p-value even with no positives, which is no evidence that it is too low.
    p_values = np.where(is_supervisory, np.where(positive_count > 0, rows["jeffreys_p"], 1), p_values)
    test_count = np.where(is_supervisory, 1, test_count)
    is_relevant = is_material | is_supervisory

    is_red = is_relevant & (p_values < red)
    if settings.policy.asset_correlation:
        correlated = calibration.compute_correlated_binomial_tail(
            case_count[is_red], positive_count[is_red], pd[is_red], settings.policy.asset_correlation
        )
        is_red[is_red] = correlated * test_count[is_red] < red[is_red]
    is_doubtful = is_material & (rows["binomial_p"] < amber)
    detectable_count = np.minimum(case_count * pd * MIN_DETECTABLE_PD_FACTOR, case_count)
    has_power = calibration.compute_binomial_upper_tail(case_count, detectable_count, pd) * test_count < amber
    lights = rows.assign_lights(
        is_red=is_red,
        is_amber=(is_relevant & (p_values < amber)) | _has_zero_pd(rows, settings),
        is_past=is_doubtful & is_total,
        can_pass=rows.has_min_sample_size & has_power & ~is_doubtful,
        value=rate,
        amber=amber,
        red=red,
        p_adjusted=np.where(np.isnan(rows["binomial_p"]), np.nan, p_values),
    )
    return lights.filter(pl.Series(~np.isnan(rows.get_setting("calibration"))))


def _has_zero_pd(rows: CheckEvaluator, settings: Settings) -> Array:
    """Mark the totals and grades whose mean PD is 0. A segment does not repeat the whole table's finding.

    Deciles are exempt, since many classifiers give their safest cases a probability of exactly 0.
    """
    is_zero = (pl.col("mean_pd") == 0) & (IS_TOTAL | bool(settings.rating))
    is_new_in_segment = ~(is_zero & IS_OVERALL).any().over("grade") & (pl.col("n") >= settings.min_class)
    return rows.table.select(is_zero & (IS_OVERALL | is_new_in_segment)).to_series().fill_null(False).to_numpy()


def _format_rates(row: formatting.Row, settings: Settings) -> str:
    rate = "weighted rate" if settings.weight else "rate"
    observed = (
        f"{formatting.format_rate(row['default_rate'])} "
        f"({finding_text.format_uncertainty(row, settings, formatting.format_rate)})"
    )
    return (
        f"the {rate} of {settings.report.positives} is {observed} against a predicted "
        f"{formatting.format_rate(row['mean_pd'])}"
    )


def _format_underprediction(row: formatting.Row, settings: Settings) -> str:
    text = _format_rates(row, settings)
    if row["grade"] is not None:
        text = f"in {finding_text.format_band(row, settings)}, {text}"
    if row["p_adjusted"] is None:
        return f"{text}: a PD of zero rules out any positive, so it is too low and cannot be tested"
    test = "Jeffreys" if settings.policy.preset == "irb" and row["by"] is None else "adjusted"
    text += f", so the prediction is too low ({test} p {formatting.format_p_relation(row['p_adjusted'])})"
    if row["light"] == "amber" and row["p_adjusted"] < row["red"]:
        return (
            f"{text}, though a bad year could do this at an asset correlation of {settings.policy.asset_correlation:g}"
        )
    return text


def _format_underprediction_finding(row: formatting.Row, settings: Settings) -> str:
    """Return the observation and its usual cause, which differs for a PD of 0."""
    cause = "A downturn, a riskier intake or a wider definition of the outcome"
    if row["mean_pd"] == 0:
        cause = "A PD that was rounded, filled in with zero or given no floor"
    return f"{_format_underprediction(row, settings)}. {cause} usually does this"


def _evaluate_overprediction(tables: Mapping[str, pl.DataFrame], settings: Settings) -> pl.DataFrame:
    rows = _create_evaluator(tables, settings).filter_rows(IS_TOTAL)
    case_count, positive_count = rows.tested_counts
    pd = rows["mean_pd"]
    amber, red = rows.get_thresholds("overprediction")

    def compute_p_beyond(factor: Array) -> Array:
        return rows.adjust_p_values(
            calibration.compute_binomial_lower_tail(case_count, positive_count, np.minimum(pd / factor, 1))
        )

    factor = np.where((positive_count == 0) & (pd > 0), np.inf, divide_or_nan(pd, rows["default_rate"]))
    # If so few positives are expected that zero is not significant, the factor is not evaluated or watched.
    could_fail = calibration.compute_binomial_lower_tail(
        case_count, np.zeros(len(case_count)), pd / amber
    ) < rows.get_setting("p_value", "amber")
    factor = np.where(could_fail, factor, np.nan)
    return rows.evaluate_thresholds(
        "overprediction",
        factor,
        p_values=compute_p_beyond(amber),
        red_p_values=compute_p_beyond(red),
        can_pass=rows.has_min_sample_size,
    )


def _format_overprediction_finding(row: formatting.Row, settings: Settings) -> str:
    if not row["default_rate"]:
        return f"{_format_rates(row, settings)}: there are none at all{finding_text.format_evidence(row)}"
    return (
        f"{_format_rates(row, settings)}, or {formatting.format_number(row['value'], 2)} times as much, "
        f"{finding_text.format_upper_breach(row, formatting.format_significant)}"
    )


def _evaluate_in_default(tables: Mapping[str, pl.DataFrame], settings: Settings) -> pl.DataFrame:
    rows = _create_evaluator(tables, settings).filter_rows(IS_TOTAL, IS_OVERALL)
    return rows.assign_lights(is_amber=rows["n_certain"] > 0, can_pass=True, value=rows["n_certain"], amber=1)


def _format_in_default_finding(row: formatting.Row, settings: Settings) -> str:
    return (
        f"{formatting.format_count(row['n_certain'])} of {formatting.format_count(row['n'])} {settings.report.cases} "
        "have a predicted probability of 1"
    )


CHECKS = (
    Check(
        name="calibration",
        title="Prediction too low",
        question=CALIBRATION,
        rule=(
            "The binomial test of each total and grade, where the rate is also materially above the prediction. "
            "Under the irb preset, Jeffreys' test alone for the whole table and its grades. "
            "A total or grade with a PD of zero is at least amber."
        ),
        table="calibration",
        evaluate=_evaluate_underprediction,
        format_finding=_format_underprediction_finding,
        format_value=formatting.format_rate,
        thresholds_from="p_value",
        rank=55,
        sorts_by_p_value=True,
    ),
    Check(
        name="overprediction",
        title="Predicted over observed",
        question=CALIBRATION,
        rule="Each total is tested against the threshold itself, so that a prudent prediction passes.",
        table="calibration",
        evaluate=_evaluate_overprediction,
        format_finding=_format_overprediction_finding,
        cause="Outcomes that are late or lost look like this, as does a prediction that is far too cautious.",
        format_value=formatting.format_significant,
        rank=30,
    ),
    Check(
        name="in_default",
        title="Already in default",
        question=DATA,
        rule="Any case with a predicted probability of 1 is amber.",
        table="calibration",
        evaluate=_evaluate_in_default,
        format_finding=_format_in_default_finding,
        cause="They are usually in default already, and flatter the AUC. Leave them out of the sample.",
        format_value=formatting.format_count,
        rank=20,
    ),
)

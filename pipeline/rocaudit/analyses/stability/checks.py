"""Checks of population drift since the baseline. They need no outcomes."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from rocaudit import formatting
from rocaudit.checks import finding_text
from rocaudit.checks.check import STABILITY, Check
from rocaudit.checks.evaluator import CheckEvaluator
from rocaudit.config.policy import CONCENTRATION_RISE
from rocaudit.config.settings import Settings
from rocaudit.engines.aggregates import Array
from rocaudit.errors import format_list
from rocaudit.results.columns import IS_OVERALL
from rocaudit.stats.stability import MIN_CASES_FOR_PSI

_IS_COMPARED = ~pl.col("status").is_in(["new", "gone"]).fill_null(False)


def _select_compared_rows(tables: Mapping[str, pl.DataFrame], settings: Settings) -> tuple[CheckEvaluator, Array]:
    """Return an evaluator of the segments in both samples, and a mask of those that are large enough to pass."""
    rows = CheckEvaluator.from_champion(tables, "stability", settings).filter_rows(_IS_COMPARED)
    return rows, np.minimum(rows["n_scored"], rows["n_scored_baseline"]) >= MIN_CASES_FOR_PSI


def _evaluate_psi(tables: Mapping[str, pl.DataFrame], settings: Settings) -> pl.DataFrame:
    rows, is_large = _select_compared_rows(tables, settings)
    p_values = rows.adjust_p_values(rows["psi_p_cautious"])
    return rows.evaluate_thresholds("psi", rows["psi"], p_values=p_values, can_pass=is_large)


def are_scores_grade_means(settings: Settings) -> bool:
    """Return whether the source has counts by grade, where any change in a grade's mean score moves all its cases."""
    return bool(settings.grade and settings.pos_count)


def _evaluate_tails(tables: Mapping[str, pl.DataFrame], settings: Settings) -> pl.DataFrame | None:
    if are_scores_grade_means(settings):
        return None
    rows, is_large = _select_compared_rows(tables, settings)
    # This is a second test of the same scores, so it gets half of the significance level.
    p_values = np.minimum(2 * rows.adjust_p_values(rows["psi_tails_p"]), 1)
    amber, red = (threshold * rows.get_setting("psi_tails") for threshold in rows.get_thresholds("psi"))
    return rows.evaluate_thresholds(
        "psi", rows["psi_tails"], p_values=p_values, can_pass=is_large, thresholds=(amber, red)
    )


def _format_sample_sizes(row: formatting.Row, settings: Settings) -> str:
    current_count, baseline_count = (
        formatting.format_count(row["n_scored"]),
        formatting.format_count(row["n_scored_baseline"]),
    )
    return f"on {current_count} {settings.report.cases} against the baseline's {baseline_count}"


def _format_psi_finding(row: formatting.Row, settings: Settings) -> str:
    bands = "grades" if row.get("psi_score") is not None else "scores"
    return (
        f"the PSI of the {bands} is {formatting.format_number(row['value'])}, {_format_sample_sizes(row, settings)}, "
        f"{finding_text.format_upper_breach(row)}"
    )


def _format_tails_finding(row: formatting.Row, settings: Settings) -> str:
    return (
        f"with finer bands in their tails the PSI of the scores is {formatting.format_number(row['value'])}, "
        f"{_format_sample_sizes(row, settings)}, {finding_text.format_upper_breach(row)}"
    )


def _aggregate_breakdowns(
    tables: Mapping[str, pl.DataFrame], settings: Settings, **aggregations: pl.Expr
) -> CheckEvaluator:
    """Return an evaluator with one row for each breakdown, with `aggregations` of its `mix` rows."""
    rows = tables["mix"].group_by("score", "by", maintain_order=True).agg(**aggregations)
    return CheckEvaluator(
        rows.with_columns(segment=pl.lit(None, pl.String), subject=pl.lit(formatting.EVERY_SEGMENT)), settings.policy
    )


def _evaluate_gone(tables: Mapping[str, pl.DataFrame], settings: Settings) -> pl.DataFrame:
    """Evaluate the baseline share of absent segments. Only a significant absence counts toward a finding."""
    share, is_gone = pl.col("share_baseline"), pl.col("gone_p").is_not_null()
    is_significant = pl.col("gone_p") < settings.policy.p_value.red
    rows = _aggregate_breakdowns(
        tables,
        settings,
        absent=share.filter(is_gone).sum(),
        surely_absent=share.filter(is_significant).sum(),
        min_p_value=pl.min("gone_p"),
        names=pl.col("segment")
        .fill_null(formatting.MISSING_SEGMENT)
        .sort_by(share, descending=True, maintain_order=True)
        .filter(is_significant.sort_by(share, descending=True, maintain_order=True)),
    )
    is_finding = rows["surely_absent"] >= rows.get_setting("gone", "amber")
    value = np.where(is_finding, rows["surely_absent"], rows["absent"])
    return rows.evaluate_thresholds(
        "gone", value, p_values=np.where(is_finding, rows["min_p_value"], np.nan), can_pass=~np.isnan(value)
    )


def _format_gone_finding(row: formatting.Row, settings: Settings) -> str:
    return (
        f"there are no {settings.report.cases} now in {format_list(row['names'], 4)}, which held "
        f"{formatting.format_percent(row['value'])} of the baseline's; that "
        f"{finding_text.format_upper_breach(row, formatting.format_level).removeprefix('which ')}"
    )


def _evaluate_mix(tables: Mapping[str, pl.DataFrame], settings: Settings) -> pl.DataFrame:
    max_psi_index = pl.col("psi").fill_null(0).arg_max()
    rows = _aggregate_breakdowns(
        tables,
        settings,
        psi_breakdown=pl.first("psi_breakdown"),
        p_value=pl.first("psi_breakdown_p"),
        cases=pl.min_horizontal(pl.sum("n"), pl.sum("n_baseline")),
        moved=pl.col("segment").fill_null(formatting.MISSING_SEGMENT).get(max_psi_index),
        share=pl.col("share").get(max_psi_index),
        share_baseline=pl.col("share_baseline").get(max_psi_index),
    )
    return rows.evaluate_thresholds(
        "mix", rows["psi_breakdown"], p_values=rows["p_value"], can_pass=rows["cases"] >= MIN_CASES_FOR_PSI
    )


def _format_mix_finding(row: formatting.Row, settings: Settings) -> str:
    return (
        f"the PSI of the segments' shares is {formatting.format_number(row['value'])}, "
        f"{finding_text.format_upper_breach(row)}; {formatting.truncate_text(row['moved'])} went from "
        f"{formatting.format_percent(row['share_baseline'])} to {formatting.format_percent(row['share'])}"
    )


def _evaluate_concentration(tables: Mapping[str, pl.DataFrame], settings: Settings) -> pl.DataFrame | None:
    if settings.policy.preset != "irb" or "concentration_p" not in tables["stability"]:
        return None
    rows = CheckEvaluator.from_champion(tables, "stability", settings).filter_rows(IS_OVERALL)
    # The ECB's statistic is bounded and ignores the sample size, so the evidence is that the grades' shares moved.
    rise = rows["concentration"] - rows["concentration_baseline"]
    thresholds = np.full(len(rise), CONCENTRATION_RISE.amber), np.full(len(rise), CONCENTRATION_RISE.red)
    return rows.evaluate_thresholds(
        "concentration", rise, p_values=rows["psi_p_cautious"], can_pass=np.array(True), thresholds=thresholds
    )


def _format_concentration_finding(row: formatting.Row, settings: Settings) -> str:
    return (
        f"the concentration of the grades rose from {formatting.format_number(row['concentration_baseline'])} to "
        f"{formatting.format_number(row['concentration'])}, by {formatting.format_number(row['value'])}, "
        f"{finding_text.format_upper_breach(row)}"
    )


_SHIFT_CAUSE = "A new intake, a broken input or a changed scale usually does this."


CHECKS = (
    Check(
        name="psi",
        title="PSI",
        question=STABILITY,
        rule="Over the grades, or else the baseline's deciles, and tested against no change.",
        table="psi",
        evaluate=_evaluate_psi,
        format_finding=_format_psi_finding,
        cause=_SHIFT_CAUSE,
        rank=60,
    ),
    Check(
        name="psi_tails",
        title="PSI with tails",
        question=STABILITY,
        rule="The PSI again, with finer bands at both ends of the score and one beyond each extreme.",
        table="psi",
        evaluate=_evaluate_tails,
        format_finding=_format_tails_finding,
        cause=_SHIFT_CAUSE,
        thresholds_from="psi",
        rank=60,
        covered_by="psi",
    ),
    Check(
        name="gone",
        title="Share in segments that have gone",
        question=STABILITY,
        rule="The baseline's share in segments that have no cases now, beyond chance. Not for dates.",
        table="mix",
        evaluate=_evaluate_gone,
        format_finding=_format_gone_finding,
        cause="A missing file, a broken join or a renamed value usually does this.",
        format_value=formatting.format_percent,
        rank=10,
    ),
    Check(
        name="mix",
        title="PSI of the segments' shares",
        question=STABILITY,
        rule="For each breakdown, tested against no change. Not for dates.",
        table="mix",
        evaluate=_evaluate_mix,
        format_finding=_format_mix_finding,
        cause="A change of business, or a part of the feed that is missing or doubled, usually does this.",
        rank=15,
    ),
    Check(
        name="concentration",
        title="Rise in the grades' concentration",
        question=STABILITY,
        rule=(
            f"Under the irb preset, a rise in the ECB's index is amber from {CONCENTRATION_RISE.amber:g} and red "
            f"from {CONCENTRATION_RISE.red:g}, if the grades' shares have moved significantly."
        ),
        table="stability",
        evaluate=_evaluate_concentration,
        format_finding=_format_concentration_finding,
        cause="The scale may no longer tell these cases apart.",
        thresholds_from="p_value",
        rank=65,
    ),
)

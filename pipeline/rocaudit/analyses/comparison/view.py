"""The comparison with challengers in the report."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from rocaudit import formatting
from rocaudit.checks.lights import IS_FILTERED_OUT
from rocaudit.report.analysis_view import AnalysisView
from rocaudit.report.evidence import Records
from rocaudit.report.summary import ASIDE_LINES, SummaryView
from rocaudit.report.view import ReportView
from rocaudit.results.columns import IS_OVERALL
from rocaudit.results.result import Result


@dataclass(frozen=True)
class ChallengerComparison:
    whole: dict[str, Any]  # the overall row of `compare`
    best: dict[str, Any] | None  # the segment or slice with the challenger's largest gain


def list_comparisons(summary: SummaryView) -> list[ChallengerComparison]:
    """Return each challenger's comparison, strongest first."""
    result = summary.evidence.result
    if "compare" not in result.tables or result.awaits_outcomes:
        return []
    sort_keys = [pl.col("verdict") == "incomplete", pl.col("difference")]
    tests = result.tables["compare"].sort(sort_keys, nulls_last=True, maintain_order=True)
    wins, slices = tests.filter(~IS_OVERALL, verdict="better"), summary.evidence.whole.rows("slices")
    return [
        ChallengerComparison(overall, _find_largest_gain(overall, wins, slices))
        for overall in tests.filter(IS_OVERALL).to_dicts()
    ]


def _find_largest_gain(overall: formatting.Row, wins: pl.DataFrame, slices: Records) -> dict[str, Any] | None:
    """Return the segment of `wins` or the weak slice in which the challenger of `overall` gains the most AUC."""
    if overall["verdict"] == "incomplete":
        return None
    gains = [
        {"where": f"in {formatting.format_scope(row)}", "auc": row["auc"], "auc_versus": row["auc_versus"]}
        for row in wins.filter(versus=overall["versus"]).head(1).to_dicts()
    ]
    for row in slices:
        is_challenger = row["measure"] == "auc" and row.get("challenger") == overall["versus"]
        if is_challenger and row["ci_high"] is not None and row["auc_challenger"] > row["ci_high"]:
            gains.append({"where": f"where {row['rule']}", "auc": row["value"], "auc_versus": row["auc_challenger"]})
    return max(gains, key=lambda gain: gain["auc_versus"] - gain["auc"], default=None)


def estimate_summary_lines(summary: SummaryView) -> float:
    """Return the height of the summary's row on challengers, which describes at most three."""
    return ASIDE_LINES + len(summary.contests[1:3]) if summary.contests else 0


def _select_segment_tests(result: Result, challenger: str) -> pl.DataFrame:
    return result.tables["compare"].filter(~IS_OVERALL, ~IS_FILTERED_OUT, versus=challenger)


def count_verdicts(view: ReportView, challenger: str) -> dict[str, int]:
    return dict(_select_segment_tests(view.result, challenger)["verdict"].value_counts().iter_rows())


def select_significant_tests(view: ReportView, overall: formatting.Row, max_rows: int) -> Records:
    """Return the segments where a challenger is better and, unless it is worse overall, those where it is worse."""
    verdicts = ["better"] if overall["verdict"] == "worse" else ["better", "worse"]
    rows = _select_segment_tests(view.result, overall["versus"]).filter(pl.col("verdict").is_in(verdicts))
    return rows.sort(-pl.col("difference").abs(), maintain_order=True).head(max_rows).sort("difference").to_dicts()


VIEW = AnalysisView(
    report_attributes={"verdict_counts": count_verdicts, "clear_contests": select_significant_tests},
    summary_attributes={"contests": property(list_comparisons)},
    estimate_summary_lines=estimate_summary_lines,
)

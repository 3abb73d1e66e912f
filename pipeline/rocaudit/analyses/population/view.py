"""The scored population in the report, which is the main content of a run without outcomes."""

from typing import Any

from rocaudit import formatting
from rocaudit.report.analysis_view import AnalysisView
from rocaudit.report.view import ReportView
from rocaudit.results.result import Result


def format_headline(result: Result, score: str) -> str:
    population, stability = result.whole("population", score), result.whole("stability", score) or {}
    assert population
    auc_row = result.whole("auc", score)
    parts = [
        f"{population['n']:,} {result.settings.report.cases} scored",
        f"{population['n_excluded']:,} excluded",
        f"{auc_row['n_pending']:,} pending" if auc_row else "no label given",
    ]
    if stability.get("psi") is not None:
        parts.append(f"PSI {formatting.format_number(stability['psi'])}")
    if stability.get("auc_expected") is not None:
        parts.append(f"expected AUC {formatting.format_number(stability['auc_expected'])}")
    return ", ".join(parts)


def get_baseline_steps(view: ReportView) -> dict[str, dict[str, Any]]:
    """Return the baseline's row counts, from rows read to rows used, by step."""
    return {row["step"]: row for row in view.result.get_baseline_rows("rows").to_dicts()}


VIEW = AnalysisView(
    rank=100,  # the fallback for the headline and the main table
    report_attributes={"baseline_steps": property(get_baseline_steps)},
    format_headline=format_headline,
    get_main_table=lambda result: "population",
)

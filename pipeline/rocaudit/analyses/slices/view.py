"""The weak slice that the summary gives as a cause."""

import polars as pl

from rocaudit import formatting
from rocaudit.report.analysis_view import AnalysisView
from rocaudit.results.columns import IS_OVERALL
from rocaudit.results.result import Result

_BASELINE_REMARKS = {
    "new": ", and this is new since the baseline",
    "already weak": ", as it already was at the baseline",
}


def format_cause(result: Result) -> str | None:
    """Return a sentence on the most harmful slice that has a finding, or None."""
    findings = result.tables["findings"].filter(IS_OVERALL, pl.col("measure").str.starts_with("slice_"))
    if not findings.height:
        return None
    row = result.tables["slices"].filter(pl.col("rule").is_in(findings["subject"].to_list())).row(0, named=True)
    report_options = result.settings.report
    share = formatting.format_percent(row["share"], 0)
    scope = f"where {formatting.truncate_text(row['rule'], 120)}, which is {share} of {report_options.cases}"
    remark = _BASELINE_REMARKS.get(row.get("at_baseline") or "", "")
    if row["measure"] == "auc":
        observed, expected = formatting.format_number(row["value"]), formatting.format_number(row["expected"])
        comparison = f"its AUC there is {observed} against an expected {expected}"
        return f"The score ranks poorly {scope}: {comparison}{remark}.{_format_challenger(row)}"
    observed, expected = formatting.format_rate(row["value"]), formatting.format_rate(row["expected"])
    return (
        f"The score is off {scope}: {observed} are {report_options.positives} against an expected {expected}{remark}."
    )


def _format_challenger(row: formatting.Row) -> str:
    """Return a sentence on the slice's best challenger if its AUC is above the champion's interval."""
    if row.get("auc_challenger") is None or row["ci_high"] is None or row["auc_challenger"] <= row["ci_high"]:
        return ""
    name = formatting.truncate_text(row["challenger"], 40)
    return f" The score {name} earns {formatting.format_number(row['auc_challenger'])} there."


VIEW = AnalysisView(rank=40, format_cause=format_cause)  # its cause precedes that of the features

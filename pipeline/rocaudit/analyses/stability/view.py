"""The comparison with the baseline in the report."""

import polars as pl

from rocaudit import formatting
from rocaudit.report.analysis_view import AnalysisView
from rocaudit.report.evidence import Records
from rocaudit.report.view import BreakdownView, ReportView
from rocaudit.results.result import Result

_METRIC_COLUMNS = ("auc_baseline", "gini_drop", "psi", "psi_tails", "auc_expected")


def select_segment_metrics(result: Result, by: str) -> pl.DataFrame | None:
    rows = result.rows("stability", by=by)
    return rows.select("segment", *_METRIC_COLUMNS) if rows.height else None


def list_segments_with_status(view: ReportView, status: str, breakdown: BreakdownView) -> list[str]:
    rows = view.result.rows("stability", by=breakdown.name)
    if not rows.height:
        return []
    return [formatting.format_segment(row) for row in rows.filter(status=status).select("by", "segment").to_dicts()]


def select_mix_rows(view: ReportView, breakdown: BreakdownView, max_rows: int) -> Records:
    """Return the `max_rows` largest segments that have disappeared, then the `max_rows` with the highest PSI."""
    rows = view.result.rows("mix", by=breakdown.name)
    if not rows.height:
        return []
    absent = rows.filter(n=0).sort("share_baseline", descending=True, maintain_order=True)
    present = rows.filter(pl.col("n") > 0).sort("psi", descending=True, nulls_last=True, maintain_order=True)
    return pl.concat([absent.head(max_rows), present.head(max_rows)]).to_dicts()


VIEW = AnalysisView(
    report_attributes={"with_status": list_segments_with_status, "mix": select_mix_rows},
    metric_columns=_METRIC_COLUMNS,
    select_segment_metrics=select_segment_metrics,
    segment_sort_key=-pl.col("psi"),
    light_columns={"gini_light": ("gini_drop", "gini_rise"), "psi_light": ("psi",)},
    secondary_checks=("gini_rise",),
)

"""The AUC in the report and the terminal."""

import polars as pl

from rocaudit import formatting
from rocaudit.checks import finding_text
from rocaudit.checks.lights import count_thin_segments
from rocaudit.errors import format_quantity
from rocaudit.report.analysis_view import AnalysisView
from rocaudit.report.evidence import SegmentView
from rocaudit.report.view import BreakdownView, ReportView
from rocaudit.results.result import Result
from rocaudit.stats.auc import compute_gini


def has_ranking(result: Result) -> bool:
    """Return whether the run has enough known outcomes to report an AUC."""
    return "auc" in result.tables and not result.awaits_outcomes


def format_headline(result: Result, score: str) -> str | None:
    settings, row = result.settings, result.whole("auc", score)
    if row is None or result.awaits_outcomes:
        return None
    name = "weighted AUC" if settings.weight else "AUC"
    interval = f"{formatting.format_level(settings.level)} interval {formatting.format_interval(row)}"
    pending_count = row.get("n_pending", 0)
    unused = f"{row['n_excluded'] - pending_count:,} excluded"
    if pending_count:
        unused = f"{pending_count:,} pending, {unused}"
    return (
        f"{name} {formatting.format_number(row['auc'])} ({interval}), {formatting.format_interpretation(row)}; "
        f"{row['n']:,} {settings.report.cases}, {row['n_pos']:,} {settings.report.positives}, {unused}"
    )


def format_thin_segment_note(result: Result) -> str | None:
    if not has_ranking(result):
        return None
    thin_count, segment_count = count_thin_segments(result.tables["auc"], result.champion)
    return f"Too thin to pass: {thin_count:,} of {format_quantity(segment_count, 'segment')}." if thin_count else None


def format_gini_interval(view: ReportView) -> str:
    auc_bounds = view.result.rows("auc").select("ci_low", "ci_high").drop_nulls().to_numpy().ravel()
    return " to ".join(map(formatting.format_number, compute_gini(auc_bounds)))


def format_polylines(view: ReportView, breakdown: BreakdownView) -> dict[str | None, str]:
    """Return each shown segment's ROC curve as SVG points in thousandths, which report.js draws."""
    rows = view.select_shown_rows("curves", breakdown, {})
    if not rows.height:
        return {}
    x, y = ((pl.col(name) * 1000).round().cast(pl.Int32) for name in ("fpr", "tpr"))
    return dict(rows.group_by("segment").agg(pl.format("{},{}", x, y).str.join(" ")).iter_rows())


def compute_rate_bound(segment: SegmentView) -> float | None:
    row = segment.row("auc")
    return finding_text.compute_rate_bound(row, segment.evidence.result.settings) if row else None


VIEW = AnalysisView(
    rank=20,
    report_attributes={
        "has_ranking": property(lambda view: has_ranking(view.result)),
        "gini_interval": property(format_gini_interval),
        "polylines": format_polylines,
    },
    segment_attributes={"rate_bound": property(compute_rate_bound)},
    format_headline=format_headline,
    format_note=format_thin_segment_note,
    get_main_table=lambda result: "auc" if has_ranking(result) else None,
    metric_columns=("auc", "ci_low", "ci_high"),
    segment_sort_key=pl.col("auc"),
    light_columns={"auc_light": ("auc",)},
    # An inversion involves a second grade, which the finding does not store.
    full_table_checks={"grades": ("inversion",)},
)

"""ROC, CAP, precision-recall, KS and distribution charts, and the AUC by segment."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import polars as pl

from rocaudit import formatting
from rocaudit.analyses.population.segment_charts import choose_segment_chart_size, plot_periods
from rocaudit.charts.marks import create_guide_line, create_light_dots, limit_lines
from rocaudit.charts.model import (
    HALF,
    MUTED,
    PALE,
    THIRD,
    WIDE,
    Annotation,
    Charts,
    Dots,
    Line,
    Mark,
    Plot,
    Scale,
    Size,
    choose_line_style,
    compute_row_chart_size,
    convert_to_floats,
    create_boxes,
    create_number_scale,
    create_row_scale,
    create_segments,
    create_share_scale,
    format_label,
    format_percent_tick,
)
from rocaudit.config.groups.report import ReportOptions
from rocaudit.report.evidence import OVERALL, SegmentView
from rocaudit.report.view import ReportView
from rocaudit.results.result import Result
from rocaudit.stats.auc import INTERPRETATION_BANDS


def build_charts(view: ReportView) -> Charts:
    charts = _build_overall_charts(view.result)
    for by in view.charted_breakdowns:
        charts |= _build_breakdown_chart(view, by)
    for segment in view.charted_segments:
        auc = (segment.row("auc") or {}).get("auc")
        if auc is not None and segment.rows("curves"):  # a complementary segment has an AUC but no curve
            charts[segment.chart("roc")] = partial(_plot_segment_roc, view, segment, auc)
    return charts


def _build_overall_charts(result: Result) -> Charts:
    overall, report_options = result.whole("auc"), result.settings.report
    if overall is None or overall["auc"] is None:
        return {}
    curves = {
        f"{summary.score} (AUC {formatting.format_number(summary.auc)})": result.rows("curves", summary.score)
        for summary in result.headlines
    }
    lines = limit_lines(curves)
    charts: Charts = {kind: partial(plot_curves, kind, lines, report_options) for kind in ("roc", "cap", "pr")}
    charts["ks"] = partial(plot_separation, result.rows("curves"), overall["ks"], report_options)
    charts["distribution"] = partial(plot_distribution, result.rows("distribution"), result.champion, report_options)
    return charts


def _build_breakdown_chart(view: ReportView, by: str) -> Charts:
    periods = view.charted_periods.get(by)
    if (view.segments(by) if periods is None else periods)["auc"].is_null().all():
        return {}
    if periods is None:
        rows, result = view.select_segments(by, view.CHARTED_SEGMENTS), view.result
        return {f"segments: {by}": partial(plot_auc_intervals, rows, result.headlines[0].auc, result.settings.level)}
    # The chart shows the baseline too, so a point's light also reflects a drop from it.
    has_dropped = pl.col("gini_light").is_in(["red", "amber"]) & pl.col("auc_light").ne_missing("red")
    light = pl.when(has_dropped).then("gini_light").otherwise("auc_light")
    return {f"segments: {by}": partial(plot_periods, view, by, periods, "auc", light, WIDE)}


def _plot_segment_roc(view: ReportView, segment: SegmentView, auc: float) -> Plot:
    """Plot the segment's ROC curve with its baseline curve and the overall curve."""
    result = view.result
    lines = {f"Now ({formatting.format_number(auc)})": segment.build_frame("curves")}
    stability = segment.row("stability")
    if stability and stability["auc_baseline"] is not None:
        # A period is compared with the overall baseline.
        is_dated = any(breakdown.is_dated for breakdown in view.breakdowns if breakdown.name == segment.by)
        baseline = result.get_baseline_rows("curves", *(OVERALL if is_dated else segment.where))
        if baseline.height:
            lines[f"Baseline ({formatting.format_number(stability['auc_baseline'])})"] = baseline
    lines[f"Whole table ({formatting.format_number(result.headlines[0].auc)})"] = result.rows("curves")
    return plot_curves("roc", lines, result.settings.report, choose_segment_chart_size(segment, result.settings))


def plot_curves(kind: str, lines: Mapping[str, pl.DataFrame], report_options: ReportOptions, size: Size = HALF) -> Plot:
    """Plot one curve for each of `lines`. `kind` is "roc", "cap" or "pr" (precision-recall)."""
    tpr_title = f"Share of {report_options.positives} flagged"
    x, y, x_title, y_title = {
        "roc": ("fpr", "tpr", f"Share of {report_options.negatives} flagged", tpr_title),
        "cap": ("flagged", "tpr", f"Share of {report_options.cases} flagged, riskiest first", tpr_title),
        "pr": ("tpr", "precision", f"{tpr_title} (recall)", "Precision"),
    }[kind]
    marks: list[Mark] = []
    if kind == "roc" and size == THIRD:
        x_title, y_title = "False-positive rate", "True-positive rate"
    if kind != "pr":
        marks.append(create_guide_line([0, 1], [0, 1]))
    # At the last point every case is flagged, so the precision equals the positive rate.
    rates = [rows["precision"][-1] for rows in lines.values() if "precision" in rows and rows.height]
    if rates and kind == "cap":
        marks.append(create_guide_line([0, rates[0], 1], [0, 1, 1]))
    if rates and kind == "pr":
        marks.append(create_guide_line([0, 1], [rates[0], rates[0]]))
    for index, (name, rows) in enumerate(lines.items()):
        marks.append(
            Line(rows[x], rows[y], *choose_line_style(index, report_options.accent), name=format_label(name, 44))
        )
    return Plot(create_share_scale(x_title), create_share_scale(y_title), marks, size)


def plot_separation(curve: pl.DataFrame, ks: float, report_options: ReportOptions) -> Plot:
    max_gap_row = curve.row(int((curve["tpr"] - curve["fpr"]).abs().arg_max() or 0), named=True)
    marks = [
        Line(
            curve["flagged"],
            curve["tpr"],
            *choose_line_style(0, report_options.accent),
            name=report_options.positives.capitalize(),
        ),
        Line(
            curve["flagged"],
            curve["fpr"],
            *choose_line_style(1, report_options.accent),
            name=report_options.negatives.capitalize(),
        ),
        Line(
            [max_gap_row["flagged"]] * 2,
            [max_gap_row["fpr"], max_gap_row["tpr"]],
            MUTED,
            width=0.9,
            name=f"KS {formatting.format_number(ks)}",
        ),
    ]
    x = create_share_scale(f"Share of {report_options.cases} flagged, riskiest first")
    return Plot(x, create_share_scale("Share of the class flagged"), marks)


def plot_distribution(bars: pl.DataFrame, score: str, report_options: ReportOptions) -> Plot:
    """Plot the negatives as bars and the positives as an outline, which distinguishes them without colour."""
    start, end = convert_to_floats(bars["score_from"]), convert_to_floats(bars["score_to"])
    positives, negatives = (convert_to_floats(bars[name].fill_null(0)) for name in ("share_pos", "share_neg"))
    outline_x = np.column_stack([start, start, end, end]).ravel()
    outline_y = np.outer(positives, [0, 1, 1, 0]).ravel()
    marks: list[Mark] = [
        create_boxes(start, 0, end, negatives, PALE, report_options.negatives.capitalize()),
        Line(outline_x, outline_y, report_options.accent, width=0.9, name=report_options.positives.capitalize()),
    ]
    shares = create_number_scale("Share of the class", [0, positives, negatives], format_percent_tick)
    return Plot(create_number_scale(format_label(score, 44), [start, end]), shares, marks)


def plot_auc_intervals(rows: pl.DataFrame, overall_auc: float | None, level: float) -> Plot:
    """Plot each segment's AUC with its interval and its light, over the interpretation bands."""
    auc, low, high, baseline_auc = (
        convert_to_floats(rows[name]) for name in ("auc", "ci_low", "ci_high", "auc_baseline")
    )
    lowest = np.nanmin([0.5, *auc, *low, *baseline_auc])
    tenths = np.arange(np.floor(lowest * 10), 11) / 10
    x = Scale(
        f"AUC, with its {formatting.format_level(level)} interval",
        tenths[0],
        1,
        [(tick, f"{tick:.1f}") for tick in tenths],
        False,
    )
    y = create_row_scale([formatting.format_segment(row) for row in rows.to_dicts()], headroom=1)
    positions = np.arange(rows.height)

    marks = _create_interpretation_bands(x, y)
    if overall_auc is not None:
        marks.append(create_guide_line([overall_auc, overall_auc], [-0.5, y.start], "Whole table"))
    marks.append(create_segments(low, positions, high, positions, MUTED))
    if not np.isnan(baseline_auc).all():
        marks.append(Dots(baseline_auc, positions, PALE, "diamond", "Baseline"))
    marks += create_light_dots(auc, positions, rows["auc_light"].to_list())
    return Plot(x, y, marks, compute_row_chart_size(rows.height + 1))


def _create_interpretation_bands(x: Scale, y: Scale) -> list[Mark]:
    marks: list[Mark] = []
    edges = [*INTERPRETATION_BANDS.values(), 1]
    for index, name in enumerate(INTERPRETATION_BANDS):
        low, high = max(edges[index], x.start), edges[index + 1]
        if high > low:
            marks.append(create_boxes(low, y.start, high, y.end, ("#fbfcfd", "#f1f4f7")[index % 2]))
            marks.append(Annotation((low + high) / 2, -1, name, max_width=high - low))
    return marks

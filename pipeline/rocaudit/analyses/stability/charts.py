"""Charts of the score distribution against the baseline's, and of the PSI by period."""

from functools import partial

import numpy as np
import polars as pl

from rocaudit.analyses.population.segment_charts import choose_segment_chart_size, plot_periods
from rocaudit.charts.marks import create_band_scale
from rocaudit.charts.model import (
    HALF,
    PALE,
    WIDE,
    Charts,
    Plot,
    Size,
    create_boxes,
    create_number_scale,
    format_percent_tick,
)
from rocaudit.config.groups.report import ReportOptions
from rocaudit.report.view import ReportView


def build_charts(view: ReportView) -> Charts:
    settings = view.result.settings
    charts = _build_shift_chart("psi", view.result.rows("psi"), settings.report, WIDE)
    for by, periods in view.charted_periods.items():
        if periods["psi"].is_not_null().any():
            charts[f"psi: {by}"] = partial(plot_periods, view, by, periods, "psi", pl.col("psi_light"), HALF)
    for segment in view.charted_segments:
        size = choose_segment_chart_size(segment, settings)
        charts |= _build_shift_chart(segment.chart("psi"), segment.build_frame("psi"), settings.report, size)
    return charts


def _build_shift_chart(name: str, bands: pl.DataFrame, report_options: ReportOptions, size: Size) -> Charts:
    if not bands.height:
        return {}
    title = "Baseline decile, from the safest" if bands["band"][0].startswith("decile ") else "Grade"
    return {name: partial(plot_share_shift, bands, title, report_options, size)}


def plot_share_shift(bands: pl.DataFrame, title: str, report_options: ReportOptions, size: Size) -> Plot:
    x = np.arange(bands.height)
    marks = [
        create_boxes(x - 0.38, 0, x - 0.02, bands["share_baseline"], PALE, "Baseline"),
        create_boxes(x + 0.02, 0, x + 0.38, bands["share"], report_options.accent, "Now"),
    ]
    y = create_number_scale(
        f"Share of {report_options.cases}", [0, bands["share"], bands["share_baseline"]], format_percent_tick
    )
    return Plot(create_band_scale(title, bands["band"]), y, marks, size)

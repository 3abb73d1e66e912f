"""Charts of predicted against observed rates, by grade and by period."""

from functools import partial

import numpy as np
import polars as pl

from rocaudit.analyses.population.segment_charts import choose_segment_chart_size
from rocaudit.charts import time_series
from rocaudit.charts.marks import create_band_scale
from rocaudit.charts.model import (
    DASHED,
    HALF,
    MUTED,
    PALE,
    WIDE,
    Charts,
    Dots,
    Line,
    Mark,
    Plot,
    Size,
    create_boxes,
    create_number_scale,
    create_segments,
    format_percent_tick,
)
from rocaudit.config.groups.report import ReportOptions
from rocaudit.config.settings import Settings
from rocaudit.report.view import ReportView


def build_charts(view: ReportView) -> Charts:
    result, settings = view.result, view.result.settings
    charts: Charts = {}
    for score in settings.probability:
        charts |= _build_grade_chart(f"calibration: {score}", result.rows("calibration", score), settings, WIDE)
    for by, periods in view.charted_periods.items():
        if periods["mean_pd"].is_not_null().any():
            rates = periods.with_columns(ci_low="rate_low", ci_high="rate_high", light="rate_light")
            charts[f"rates: {by}"] = partial(plot_rates_over_time, rates, settings.report, by, HALF)
    for segment in view.charted_segments:
        rows, size = (
            segment.build_frame("calibration", settings.calibrated),
            choose_segment_chart_size(segment, settings),
        )
        charts |= _build_grade_chart(segment.chart("calibration"), rows, settings, size)
    return charts


def _build_grade_chart(name: str, rows: pl.DataFrame, settings: Settings, size: Size) -> Charts:
    if not rows.height or rows["grade"].is_null().all():
        return {}
    title = "Grade" if settings.rating else "Decile, from the safest"
    return {name: partial(plot_calibration, rows.drop_nulls("grade"), title, settings.report, size)}


def plot_calibration(grades: pl.DataFrame, title: str, report_options: ReportOptions, size: Size) -> Plot:
    x = np.arange(grades.height)
    marks: list[Mark] = [
        create_boxes(x - 0.3, 0, x + 0.3, grades["mean_pd"], PALE, "Predicted"),
        create_segments(x, grades["ci_low"], x, grades["ci_high"], report_options.accent),
        Dots(x, grades["default_rate"], report_options.accent, name="Observed"),
    ]
    rates = [0, grades["mean_pd"], grades["default_rate"], grades["ci_high"]]
    y = create_number_scale(f"Rate of {report_options.positives}", rates, format_percent_tick)
    return Plot(create_band_scale(title, grades["grade"]), y, marks, size)


def plot_rates_over_time(rows: pl.DataFrame, report_options: ReportOptions, title: str, size: Size) -> Plot:
    """Plot the predicted and observed rates by period, with the observed rate's interval."""
    days = time_series.get_day_numbers(rows)
    marks: list[Mark] = [
        time_series.create_interval_band(rows, report_options.accent),
        Line(days, rows["mean_pd"], MUTED, DASHED, 1.1, "Predicted"),
        Line(days, rows["default_rate"], report_options.accent, width=1.1, name="Observed"),
        *time_series.create_dots(rows, "default_rate", report_options.accent, has_legend=False),
    ]
    y = create_number_scale(
        f"Rate of {report_options.positives}", [0, *(mark.y for mark in marks)], format_percent_tick
    )
    return Plot(time_series.create_time_scale(title, [rows]), y, marks, size)

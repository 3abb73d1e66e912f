"""Charts of the weak slices."""

from functools import partial

import numpy as np
import polars as pl

from rocaudit import formatting
from rocaudit.charts.model import (
    INK,
    PALE,
    Charts,
    Dots,
    Mark,
    Plot,
    compute_row_chart_size,
    create_number_scale,
    create_row_scale,
    create_segments,
    format_percent_tick,
)
from rocaudit.config.settings import Settings
from rocaudit.report.view import ReportView


def build_charts(view: ReportView) -> Charts:
    return {
        f"slices: {measure}": partial(plot_slices, rows, measure, view.result.settings)
        for (measure,), rows in view.result.tables["slices"].group_by("measure", maintain_order=True)
    }


def plot_slices(rows: pl.DataFrame, measure: str, settings: Settings) -> Plot:
    """Plot each slice's observed AUC or rate, with its interval and its expected value."""
    y, accent = np.arange(rows.height), settings.report.accent
    axis_values = [rows["ci_low"], rows["ci_high"], rows["expected"]]
    marks: list[Mark] = [create_segments(rows["ci_low"], y, rows["ci_high"], y, accent)]
    if "value_baseline" in rows and rows["value_baseline"].count():
        axis_values.append(rows["value_baseline"])
        marks.append(Dots(rows["value_baseline"], y, PALE, "diamond", "Baseline"))
    marks += [Dots(rows["expected"], y, INK, "ring", "Expected"), Dots(rows["value"], y, accent, name="Observed")]
    interval = f"with its {formatting.format_level(settings.level)} interval"
    if measure == "auc":
        x = create_number_scale(f"AUC, {interval}", axis_values)
    else:
        x = create_number_scale(
            f"Rate of {settings.report.positives}, {interval}", [0, *axis_values], format_percent_tick
        )
    return Plot(x, create_row_scale(rows["rule"].to_list(), 44), marks, compute_row_chart_size(rows.height))

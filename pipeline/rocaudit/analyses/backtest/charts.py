"""Charts of estimated against realised values, and of the generalised AUC by period."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from rocaudit.analyses.population.segment_charts import plot_periods
from rocaudit.charts.heat_map import plot_heat_map
from rocaudit.charts.model import (
    HALF,
    PALE,
    WIDE,
    Charts,
    Dots,
    Mark,
    Plot,
    Size,
    convert_to_floats,
    create_boxes,
    create_category_scale,
    create_number_scale,
    create_segments,
    format_percent_tick,
)
from rocaudit.config.groups.report import ReportOptions
from rocaudit.report.view import ReportView
from rocaudit.stats.normal import compute_critical_value


def build_charts(view: ReportView) -> Charts:
    result, settings = view.result, view.result.settings
    charts: Charts = {}
    pools = result.rows("backtest").drop_nulls("pool")
    if pools.height:
        title = "Pool" if settings.pool else "Class of the estimate"
        charts["backtest"] = partial(plot_pools, pools, title, settings.level, settings.report)
        charts["backtest_matrix"] = partial(
            plot_estimated_against_realised, result.rows("backtest_matrix"), settings.report
        )
    for by, periods in view.charted_periods.items():
        if periods["gauc"].is_not_null().any():
            charts[f"segments: {by}"] = partial(plot_periods, view, by, periods, "gauc", pl.col("auc_light"), WIDE)
    for segment in view.charted_segments:
        pools = pl.DataFrame(
            [row for row in segment.rows("backtest") if row["pool"] is not None], infer_schema_length=None
        )
        if pools.height:
            charts[segment.chart("pools")] = partial(plot_pools, pools, "", settings.level, settings.report, HALF)
    return charts


def plot_pools(rows: pl.DataFrame, title: str, level: float, report_options: ReportOptions, size: Size = WIDE) -> Plot:
    """Plot each pool's mean estimate, and its realised mean with a normal interval at `level`."""
    x, realised = np.arange(rows.height), convert_to_floats(rows["mean_realised"])
    margin = compute_critical_value(level) * convert_to_floats(rows["sd_error"] / rows["n"].sqrt())
    marks: list[Mark] = [
        create_boxes(x - 0.3, 0, x + 0.3, rows["mean_estimate"], PALE, "Estimated"),
        create_segments(x, realised - margin, x, realised + margin, report_options.accent),
        Dots(x, realised, report_options.accent, name="Realised"),
    ]
    y_scale = create_number_scale("Mean", [0, *(mark.y for mark in marks)], format_percent_tick)
    return Plot(create_category_scale(title, _abbreviate_classes(rows["pool"].to_list())), y_scale, marks, size)


def plot_estimated_against_realised(rows: pl.DataFrame, report_options: ReportOptions) -> Plot:
    """Plot the overall `backtest_matrix` rows as a heat map."""
    estimated = rows["estimated"].unique(maintain_order=True).to_list()
    shares = rows["share"].to_numpy().reshape(len(estimated), -1)
    realised = rows["realised"].head(shares.shape[1]).to_list()
    return plot_heat_map(shares, estimated, _abbreviate_classes(realised), "Estimated", "Realised", report_options)


def _abbreviate_classes(classes: Sequence[str]) -> list[str]:
    return [name.replace("% to ", "–") for name in classes]

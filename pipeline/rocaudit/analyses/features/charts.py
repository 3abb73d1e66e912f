"""Charts of each feature's bins."""

from functools import partial

import numpy as np
import polars as pl

from rocaudit.analyses.features.view import FeaturesView
from rocaudit.charts.model import (
    HALF,
    PALE,
    Charts,
    Plot,
    compute_row_chart_size,
    create_boxes,
    create_number_scale,
    create_row_scale,
    format_percent_tick,
)
from rocaudit.config.groups.report import ReportOptions
from rocaudit.report.view import ReportView

_MAX_BINS = 13


def build_charts(view: ReportView) -> Charts:
    features, report_options = FeaturesView(view.result), view.result.settings.report
    charts: Charts = {}
    for name in features.drawn:
        bins = features.bands(name)
        charts[f"input: {name}"] = partial(plot_shares, bins, report_options)
        if bins["rate"].count():
            charts[f"input's rates: {name}"] = partial(plot_rates, bins, report_options)
    return charts


def plot_shares(bins: pl.DataFrame, report_options: ReportOptions) -> Plot:
    return _plot_by_bin(bins, "share", f"Share of {report_options.cases}", report_options)


def plot_rates(bins: pl.DataFrame, report_options: ReportOptions) -> Plot:
    return _plot_by_bin(bins, "rate", f"Rate of {report_options.positives}", report_options)


def _plot_by_bin(bins: pl.DataFrame, column: str, title: str, report_options: ReportOptions) -> Plot:
    """Plot `column` as one bar per bin, paired with the baseline's bar if there is one."""
    bins = _select_charted_bins(bins)
    y, current, baseline = np.arange(bins.height), bins[column], bins[f"{column}_baseline"]
    marks = [create_boxes(0, y - 0.3, current, y + 0.3, report_options.accent)]
    if baseline.count():
        marks = [
            create_boxes(0, y - 0.38, baseline, y - 0.02, PALE, "Baseline"),
            create_boxes(0, y + 0.02, current, y + 0.38, report_options.accent, "Now"),
        ]
    size = HALF[0], compute_row_chart_size(bins.height)[1]
    return Plot(
        create_number_scale(title, [0, current, baseline], format_percent_tick),
        create_row_scale(bins["band"].to_list()),
        marks,
        size,
    )


def _select_charted_bins(bins: pl.DataFrame) -> pl.DataFrame:
    """Return up to `_MAX_BINS` bins in their original order, preferring the highest PSI, then the largest share."""
    ranked = bins.with_row_index().sort("psi", "share", descending=True, nulls_last=True, maintain_order=True)
    return ranked.head(_MAX_BINS).sort("index")

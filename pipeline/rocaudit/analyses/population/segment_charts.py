"""Helpers for the per-segment and per-period charts that several analyses show side by side."""

import polars as pl

from rocaudit.charts import time_series
from rocaudit.charts.model import HALF, THIRD, Plot, Size
from rocaudit.config.settings import Settings
from rocaudit.report.evidence import SegmentView
from rocaudit.report.view import ReportView


def choose_segment_chart_size(segment: SegmentView, settings: Settings) -> Size:
    """Return the size at which the segment's ROC, calibration and PSI charts fit in one row."""
    has_auc = (segment.row("auc") or {}).get("auc") is not None
    return THIRD if has_auc and segment.rows("calibration", settings.calibrated) and segment.rows("psi") else HALF


def get_baseline_value(segment: SegmentView, metric: str) -> float | None:
    """Return the baseline's value of `metric` if it is `auc` or `gauc`, otherwise None."""
    if metric not in ("auc", "gauc"):
        return None
    row = segment.row("stability" if metric == "auc" else "backtest") or {}
    return row.get(f"{metric}_baseline")


def plot_periods(view: ReportView, by: str, periods: pl.DataFrame, metric: str, light: pl.Expr, size: Size) -> Plot:
    """Plot `metric` for the `periods` of the date breakdown `by`, marking each point with `light`."""
    settings = view.result.settings
    # The chart can show only one pair of thresholds, so it shows none if a policy override applies to `by`.
    is_overridden = any(override.by.casefold() == by.casefold() for override in settings.policy.override)
    return time_series.plot_over_time(
        {"": periods.with_columns(light=light)},
        metric,
        settings.report,
        policy=None if is_overridden else settings.policy,
        baseline=get_baseline_value(view.evidence.whole, metric),
        title=by,
        size=size,
    )

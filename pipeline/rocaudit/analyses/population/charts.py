"""Charts of each period's volume, and of the main metric over the stored runs."""

from dataclasses import asdict
from functools import partial

import polars as pl

from rocaudit.analyses.population.segment_charts import get_baseline_value, plot_periods
from rocaudit.charts import time_series
from rocaudit.charts.model import HALF, Charts, Plot
from rocaudit.config.groups.report import ReportOptions
from rocaudit.report.evidence import SegmentView
from rocaudit.report.view import ReportView
from rocaudit.results.result import Result

_MAX_TREND_SEGMENTS = 3  # in addition to the overall line


def build_charts(view: ReportView) -> Charts:
    charts: Charts = {
        f"volume: {by}": partial(plot_periods, view, by, periods, "n", pl.lit(None), HALF)
        for by, periods in view.charted_periods.items()
    }
    if view.result.past.trend:
        charts["trend"] = partial(_plot_overall_trend, view)
    for segment in view.charted_segments:
        trend = _build_segment_trend(view, segment)
        if trend is not None:
            charts[segment.chart("trend")] = partial(_plot_segment_trend, segment, trend, view.result.settings.report)
    return charts


def _build_overall_trend(result: Result) -> pl.DataFrame:
    runs = [(run.as_of, run.light, run.headline) for run in result.past.trend]
    runs.append((result.settings.date, result.light, result.headlines[0]))
    rows = [asdict(summary) | {"as_of": date, "light": light} for date, light, summary in runs]
    return pl.DataFrame(rows, infer_schema_length=None)


def _build_segment_trend(view: ReportView, segment: SegmentView) -> pl.DataFrame | None:
    """Return the segment's rows from the previous runs and the current one, or None if either is missing."""
    history = view.result.past.segments
    if history is None or segment.by is None:
        return None
    is_segment = (pl.col("by") == segment.by) & pl.col("segment").eq_missing(segment.where[1])
    previous, current = history.filter(is_segment), view.segments(segment.by).filter(is_segment)
    if not previous.height or not current.height:
        return None
    current = current.with_columns(as_of=view.result.settings.date).select(previous.columns)
    return pl.concat([previous, current], how="vertical_relaxed")


def _plot_overall_trend(view: ReportView) -> Plot:
    settings = view.result.settings
    overall = _build_overall_trend(view.result)
    metric = time_series.choose_trend_metric([overall])
    lines = {"Whole table": overall}
    for segment in view.evidence.segments[:_MAX_TREND_SEGMENTS]:
        trend = _build_segment_trend(view, segment)
        if trend is not None:
            lines[segment.name] = trend
    baseline = get_baseline_value(view.evidence.whole, metric)
    return time_series.plot_over_time(lines, metric, settings.report, policy=settings.policy, baseline=baseline)


def _plot_segment_trend(segment: SegmentView, trend: pl.DataFrame, report_options: ReportOptions) -> Plot:
    metric = time_series.choose_trend_metric([trend])
    return time_series.plot_over_time({"": trend}, metric, report_options, baseline=get_baseline_value(segment, metric))

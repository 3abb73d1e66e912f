"""One row per segment of a breakdown, with the metrics and lights that the analyses declare."""

from collections import defaultdict

import polars as pl

from rocaudit.charts.time_series import parse_period_start
from rocaudit.checks.lights import IS_FILTERED_OUT, IS_FINDING, LIGHTS_BY_URGENCY, SEVERITY, compute_segment_lights
from rocaudit.formatting import EVERY_SEGMENT
from rocaudit.report.analysis_view import AnalysisViews
from rocaudit.results.columns import IS_TOTAL
from rocaudit.results.result import Result


def get_main_table(result: Result, views: AnalysisViews) -> str:
    table = views.find_result(lambda view: view.get_main_table, result)
    assert table
    return table


def build_segment_rows(result: Result, by: str, views: AnalysisViews) -> pl.DataFrame:
    """Return the champion's row of the main table for each segment of `by`, with every declared metric and light.

    `light` is the worst of the segment's lights. Segments that the sample filter left empty are omitted.
    """
    rows = result.rows(get_main_table(result, views), by=by).unique("segment", keep="first", maintain_order=True)
    rows = rows.filter(~IS_FILTERED_OUT)
    lights = result.tables["lights"].filter(pl.col("by") == by, pl.col("subject").ne_missing(EVERY_SEGMENT))
    for columns in (
        compute_segment_lights(lights, result.measures).select("segment", "light"),
        _compute_column_lights(lights, views),
        *views.collect_results(lambda view: view.select_segment_metrics, result, by),
    ):
        rows = rows.join(columns, "segment", "left", nulls_equal=True, maintain_order="left")
    metric_columns = [name for names in views.collect_values(lambda view: view.metric_columns) for name in names]
    return rows.with_columns(
        *(pl.lit(None, pl.Float64).alias(name) for name in metric_columns if name not in rows),
        pl.col("light").fill_null("grey"),
        pl.col("watch").fill_null(False),
    )


def _compute_column_lights(lights: pl.DataFrame, views: AnalysisViews) -> pl.DataFrame:
    """Return `watch` and, for each light column, the worst light of its checks, by segment."""
    checks_by_column: dict[str, list[str]] = defaultdict(list)
    for light_columns in views.collect_values(lambda view: view.light_columns):
        for column, checks in light_columns.items():
            checks_by_column[column] += checks
    secondary_checks = [name for names in views.collect_values(lambda view: view.secondary_checks) for name in names]
    is_relevant = ~pl.col("measure").is_in(secondary_checks) | IS_FINDING | pl.col("watch")

    rows = lights.group_by("segment").agg(pl.any("watch"))
    totals = lights.filter(IS_TOTAL, pl.col("subject").is_null(), is_relevant)
    for column, check_names in checks_by_column.items():
        worst_first = totals.filter(pl.col("measure").is_in(check_names)).sort(~IS_FINDING, SEVERITY)
        worst = worst_first.unique("segment", keep="first").select("segment", pl.col("light").alias(column))
        rows = rows.join(worst, "segment", "left", nulls_equal=True)
    return rows


def select_worst_and_largest(rows: pl.DataFrame, max_rows: int, views: AnalysisViews) -> pl.DataFrame:
    """Return up to `max_rows` segments in their original order: two thirds the worst, one third the largest."""
    if rows.height <= max_rows:
        return rows
    indexed = rows.with_row_index("position")
    light = pl.col("light")
    # A segment with too little data is less informative than one that passed.
    is_thin = (light == "grey") & ~pl.col("watch")
    urgency = light.replace_strict(LIGHTS_BY_URGENCY, range(len(LIGHTS_BY_URGENCY)))
    # A grey segment's metrics are noise, so grey segments are ordered by size.
    metric = pl.coalesce(views.collect_values(lambda view: view.segment_sort_key))
    sort_key = pl.when(light == "grey").then(-pl.col("n")).otherwise(metric)
    worst = indexed.sort(is_thin, urgency, sort_key, "position", nulls_last=True).head(max_rows - max_rows // 3)
    largest = indexed.join(worst, "position", "anti").sort("n", "position", descending=[True, False])
    return pl.concat([worst, largest.head(max_rows // 3)]).sort("position").drop("position")


def select_periods(result: Result, by: str, rows: pl.DataFrame) -> pl.DataFrame | None:
    """Return `rows` in time order with `period` and `as_of` columns, or None unless `by` is a single date."""
    # A code such as a branch's can look like a year, but only a breakdown that is not by date has profile rows.
    if result.rows("profile", by=by).height:
        return None
    periods = rows.drop_nulls("segment")
    start_dates = [parse_period_start(name) for name in periods["segment"]]
    if len(start_dates) < 2 or None in start_dates:
        return None
    return periods.with_columns(period="segment", as_of=pl.Series(start_dates, dtype=pl.Date)).sort("as_of")

"""The chart of the vintage curves."""

from functools import partial

import polars as pl

from rocaudit.charts.model import (
    PALE,
    WIDE,
    Charts,
    Line,
    Plot,
    Scale,
    choose_line_style,
    create_number_scale,
    format_percent_tick,
)
from rocaudit.config.settings import Settings
from rocaudit.report.view import ReportView
from rocaudit.results.columns import IS_OVERALL

_MAX_CHARTED_COHORTS = 24
_MAX_LABELLED_COHORTS = 5
_MAX_TICKS = 12


def build_charts(view: ReportView) -> Charts:
    if "vintage" not in view.result.tables:
        return {}
    rows = view.result.tables["vintage"].filter(IS_OVERALL).drop_nulls("rate")
    rows = rows.filter(pl.col("cohort").rank("dense", descending=True) <= _MAX_CHARTED_COHORTS)
    if rows.is_empty():
        return {}
    return {"vintage": partial(plot_vintage_curves, rows, view.result.settings)}


def plot_vintage_curves(rows: pl.DataFrame, settings: Settings) -> Plot:
    """Plot one curve per cohort, highlighting the latest `_MAX_LABELLED_COHORTS`."""
    assert settings.window
    latest: list[Line] = []
    earlier: list[Line] = []
    for curve in rows.partition_by("cohort", maintain_order=True)[::-1]:
        ages, rates = [0, *curve["age"]], [0, *curve["rate"]]
        if len(latest) < _MAX_LABELLED_COHORTS:
            latest.append(
                Line(ages, rates, *choose_line_style(len(latest), settings.report.accent), name=curve["cohort"][0])
            )
        else:
            earlier.append(Line(ages, rates, PALE, width=0.7, name="" if earlier else "Earlier"))

    length = settings.window.length
    ticks = [(age, str(age)) for age in range(0, length + 1, max(length // _MAX_TICKS, 1))]
    x = Scale(f"{settings.window.unit.capitalize()}s since the score", 0, length, ticks)
    y = create_number_scale(f"Share of {settings.report.positives} so far", [0, rows["rate"]], format_percent_tick)
    return Plot(x, y, [*earlier, *latest], WIDE)

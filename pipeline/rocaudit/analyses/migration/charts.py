"""The migration matrix as a heat map."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from rocaudit.charts.heat_map import plot_heat_map
from rocaudit.charts.model import (
    INK,
    MUTED,
    Charts,
    Line,
    Plot,
    create_boxes,
)
from rocaudit.config.groups.report import ReportOptions
from rocaudit.dataset.credit_columns import EXIT_STATES
from rocaudit.report.view import ReportView


def build_charts(view: ReportView) -> Charts:
    rows = view.result.rows("migration")
    if not rows["n"][0]:
        return {}
    return {"migration": partial(plot_migration, rows, view.result.settings.report)}


def plot_migration(rows: pl.DataFrame, report_options: ReportOptions) -> Plot:
    """Plot the `migration` rows of one segment."""
    cells = rows.drop_nulls("grade")
    starts = cells["grade"].unique(maintain_order=True).to_list()
    ends = [*starts, *(name.replace("-", " ") for name in EXIT_STATES)]
    shares = cells["share"].to_numpy().reshape(len(starts), len(ends))
    plot = plot_heat_map(shares, starts, ends, "Grade at the start", "At the end", report_options)

    indices = np.arange(len(starts))
    diagonal = create_boxes(indices - 0.5, indices - 0.5, indices + 0.5, indices + 0.5, INK)
    exit_separator = Line([len(starts) - 0.5] * 2, [plot.y.start, plot.y.end], MUTED, width=1)
    return replace(plot, marks=[*plot.marks, Line(diagonal.x, diagonal.y, INK, width=0.6), exit_separator])

"""A matrix of row shares as a heat map."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rocaudit.charts.model import (
    INK,
    WIDE,
    Annotation,
    Mark,
    Plot,
    create_boxes,
    create_category_scale,
    create_row_scale,
)
from rocaudit.config.groups.report import ReportOptions
from rocaudit.engines.aggregates import Array

_SHADE_COUNT = 12
_MAX_ANNOTATED_COLUMNS = 26  # values would be illegible in narrower cells
_MAX_COLUMNS_WITH_DECIMALS = 12
_MAX_ROW_LABELS = 40


def plot_heat_map(
    shares: Array,
    row_names: Sequence[str],
    column_names: Sequence[str],
    row_title: str,
    column_title: str,
    report_options: ReportOptions,
) -> Plot:
    """Plot each cell's share of its row as a shade and, if it fits, as a percentage."""
    # The square root keeps small shares visible beside the large ones on the diagonal.
    shades = np.ceil(np.sqrt(np.nan_to_num(shares)) * _SHADE_COUNT) / _SHADE_COUNT
    marks: list[Mark] = []
    for shade in np.unique(shades[shades > 0]):
        y, x = np.nonzero(shades == shade)
        marks.append(create_boxes(x - 0.5, y - 0.5, x + 0.5, y + 0.5, report_options.accent, opacity=round(shade, 2)))
    if len(column_names) <= _MAX_ANNOTATED_COLUMNS:
        digits = 1 if len(column_names) <= _MAX_COLUMNS_WITH_DECIMALS else 0
        for row, column in np.argwhere(shades > 0).tolist():
            text_colour = "white" if shades[row, column] > 0.62 else INK
            marks.append(
                Annotation(
                    column, row, _format_percentage(shares[row, column], digits), max_width=1.1, colour=text_colour
                )
            )

    y_scale = create_row_scale(row_names, max_length=18)
    y_scale = replace(y_scale, title=row_title, ticks=y_scale.ticks[:: len(row_names) // _MAX_ROW_LABELS + 1])
    return Plot(
        create_category_scale(column_title, column_names),
        y_scale,
        marks,
        (WIDE[0], 0.7 + min(0.22 * len(row_names), 6)),
    )


def _format_percentage(share: float, digits: int) -> str:
    resolution = 10**-digits
    if 100 * share < resolution / 2:
        return f"<{resolution:g}"
    return f"{100 * share:.{digits}f}"

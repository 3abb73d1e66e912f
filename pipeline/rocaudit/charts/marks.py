"""Marks and scales that the charts of several analyses share."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from rocaudit.charts.model import (
    DASHED,
    GUIDE,
    LIGHT_COLOURS,
    LIGHT_SHAPES,
    Dots,
    Line,
    Numbers,
    Scale,
    convert_to_floats,
    create_category_scale,
)
from rocaudit.runtime.logging import log

_MAX_LINES = 12


def limit_lines(lines: Mapping[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    """Return the first `_MAX_LINES` of `lines`, warning if any are dropped."""
    if len(lines) > _MAX_LINES:
        log.warning("The chart shows the first %d of %d lines", _MAX_LINES, len(lines))
    return dict(list(lines.items())[:_MAX_LINES])


def create_guide_line(x: Numbers, y: Numbers, name: str = "") -> Line:
    return Line(x, y, GUIDE, DASHED, 0.7, name)


def create_light_dots(x: Numbers, y: Numbers, lights: Sequence[str | None], has_legend: bool = False) -> list[Dots]:
    """Return a dot for each point, in the shape and colour of its light."""
    marks = []
    for light, colour in LIGHT_COLOURS.items():
        is_selected = np.array([(point_light or "grey") == light for point_light in lights], dtype=bool)
        if is_selected.any():
            name = f"{light.capitalize()} run" if has_legend else ""
            marks.append(
                Dots(
                    convert_to_floats(x)[is_selected],
                    convert_to_floats(y)[is_selected],
                    colour,
                    LIGHT_SHAPES[light],
                    name,
                )
            )
    return marks


def create_band_scale(title: str, names: pl.Series) -> Scale:
    return create_category_scale(title, [name.removeprefix("decile ") for name in names])

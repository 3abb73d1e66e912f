"""Render a `Plot` as SVG at any width, with a constant font size.

A report has dozens of charts, and importing matplotlib takes longer than computing a typical validation.
"""

import math
import unicodedata
from collections.abc import Iterator
from html import escape

import numpy as np

from rocaudit.charts.fonts import FONT_FAMILIES
from rocaudit.charts.model import (
    GRID,
    INK,
    MUTED,
    Annotation,
    Area,
    Dots,
    Line,
    Mark,
    Numbers,
    Plot,
    convert_to_floats,
    format_label,
)
from rocaudit.engines.aggregates import Array

# Lengths are in points.
_POINTS_PER_INCH = 72
_FONT_SIZE = 8
_CHARACTER_WIDTH = 4.5  # an upper estimate of the mean character width
_LINE_HEIGHT = 12  # baseline to baseline
_SWATCH_WIDTH = 14
_LEGEND_LINES = 3
_RIGHT_MARGIN = 14
_CIRCLE_PATH = "m-2.3 0a2.3 2.3 0 1 0 4.6 0a2.3 2.3 0 1 0 -4.6 0z"
_MARKER_PATHS = {
    "circle": _CIRCLE_PATH,
    "ring": _CIRCLE_PATH,
    "square": "m-2.4 -2.4h4.8v4.8h-4.8z",
    "triangle": "m0 -3l3 5.4h-6z",
    "diamond": "m0 -3l3 3l-3 3l-3 -3z",
}


def render_svg(plot: Plot, width_inches: float | None = None) -> str:
    """Return `plot` as SVG. `width_inches` overrides the plot's width."""
    return _Canvas(plot, (width_inches or plot.size[0]) * _POINTS_PER_INCH).render_canvas()


def estimate_text_width(text: str) -> float:
    """Estimate the width of `text` in points; the viewer's fonts are unknown."""
    wide_count = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    capital_count = sum(character.isupper() for character in text)
    return _CHARACTER_WIDTH * (len(text) + 0.8 * wide_count + 0.3 * capital_count)


class _Canvas:
    def __init__(self, plot: Plot, width: float) -> None:
        self.plot, self.width = plot, width
        max_label_length = int(0.42 * width / _CHARACTER_WIDTH)
        self.y_ticks = [(position, format_label(text, max_label_length)) for position, text in plot.y.ticks]
        self.left = 8 + max([18, *(estimate_text_width(text) for _, text in self.y_ticks)])
        if plot.y.title:
            self.left += _LINE_HEIGHT
        self.right = width - _RIGHT_MARGIN

        self.legend = list(self._arrange_legend())
        legend_lines = max([1, *(line + 1 for _, _, line in self.legend)])
        # The height is fixed so that adjacent charts align, unless the legend exceeds _LEGEND_LINES.
        self.height = plot.size[1] * _POINTS_PER_INCH + _LINE_HEIGHT * max(legend_lines - _LEGEND_LINES, 0)
        self.top = 9 + _LINE_HEIGHT * legend_lines
        self.bottom = self.height - 2 * _LINE_HEIGHT - 4

        self.x_positions = self.scale_x([position for position, _ in plot.x.ticks])
        self.tick_spacing = max(float(np.abs(np.diff(self.x_positions)).min(initial=width)), 0.1)
        self.widest_tick = max([0, *(estimate_text_width(text) for _, text in plot.x.ticks)])
        self.is_slanted = plot.x.slants and self.widest_tick > max(self.tick_spacing - 3, 1.5 * _LINE_HEIGHT)
        if self.is_slanted:
            self.height += 0.7 * self.widest_tick - _LINE_HEIGHT / 2

    def _arrange_legend(self) -> Iterator[tuple[Line | Dots | Area, float, int]]:
        """Yield each legend mark with its x offset and line index."""
        x, line = 0.0, 0
        for mark in self.plot.legend:
            required_width = _SWATCH_WIDTH + 3 + estimate_text_width(mark.name)
            if x and x + required_width > self.width:
                x, line = 0.0, line + 1
            yield mark, x, line
            x += required_width + 4

    def scale_x(self, values: Numbers) -> Array:
        scale = self.plot.x
        share = np.clip((convert_to_floats(values) - scale.start) / (scale.end - scale.start), 0, 1)
        return np.asarray(self.left + share * (self.right - self.left))

    def scale_y(self, values: Numbers) -> Array:
        scale = self.plot.y
        share = np.clip((convert_to_floats(values) - scale.start) / (scale.end - scale.start), 0, 1)
        return np.asarray(self.bottom - share * (self.bottom - self.top))

    def render_canvas(self) -> str:
        size = (
            f'width="{self.width:.0f}pt" height="{self.height:.0f}pt" viewBox="0 0 {self.width:.0f} {self.height:.0f}"'
        )
        font = f'font-family="{FONT_FAMILIES}" font-size="{_FONT_SIZE}" fill="{MUTED}"'
        parts = [
            *self._render_grid(),
            *map(self._render_mark, self.plot.marks),
            *self._render_x_axis(),
            *self._render_y_axis(),
            *self._render_legend(),
        ]
        return f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font} stroke-linejoin="round">{"".join(parts)}</svg>'

    def _render_grid(self) -> Iterator[str]:
        lines = []
        if self.plot.x.has_grid:
            lines += [
                f"M{self.scale_x(position)[0]:.1f} {self.top:.1f}V{self.bottom:.1f}"
                for position, _ in self.plot.x.ticks
            ]
        if self.plot.y.has_grid:
            lines += [
                f"M{self.left:.1f} {self.scale_y(position)[0]:.1f}H{self.right:.1f}" for position, _ in self.y_ticks
            ]
        if lines:
            yield f'<path d="{"".join(lines)}" fill="none" stroke="{GRID}" stroke-width="0.6"/>'

    def _render_x_axis(self) -> Iterator[str]:
        scale = self.plot.x
        yield f'<path d="M{self.left:.1f} {self.bottom:.1f}H{self.right:.1f}" stroke="{MUTED}" stroke-width="0.6"/>'
        required_width = _LINE_HEIGHT if self.is_slanted else self.widest_tick + 3
        for x, (_, text) in list(zip(self.x_positions, scale.ticks))[:: math.ceil(required_width / self.tick_spacing)]:
            if self.is_slanted:
                yield _rotate_element(x + 2, self.bottom + 8, -45, _render_text(0, 0, text, "end"))
            else:
                yield _render_text(
                    min(x, self.width - estimate_text_width(text) / 2), self.bottom + _LINE_HEIGHT - 1, text, "middle"
                )
        centre = min((self.left + self.right) / 2, self.width - estimate_text_width(scale.title) / 2)
        yield _render_text(centre, self.height - 4, scale.title, "middle")

    def _render_y_axis(self) -> Iterator[str]:
        colour = MUTED if self.plot.y.has_grid else INK
        for position, text in self.y_ticks:
            yield _render_text(self.left - 5, self.scale_y(position)[0] + 2.8, text, "end", colour)
        if self.plot.y.title:
            yield _rotate_element(8, (self.top + self.bottom) / 2, -90, _render_text(0, 0, self.plot.y.title, "middle"))

    def _render_legend(self) -> Iterator[str]:
        for mark, x, line in self.legend:
            y = 6 + _LINE_HEIGHT * line
            if isinstance(mark, Line):
                yield _render_shape(mark, convert_to_floats([x, x + _SWATCH_WIDTH]), convert_to_floats([y, y]))
            elif isinstance(mark, Dots):
                yield _render_shape(mark, convert_to_floats(x + _SWATCH_WIDTH - 4), convert_to_floats(y))
            else:
                yield _render_shape(
                    mark,
                    x + convert_to_floats([4, _SWATCH_WIDTH, _SWATCH_WIDTH, 4]),
                    y + convert_to_floats([-3, -3, 3, 3]),
                )
            yield _render_text(x + _SWATCH_WIDTH + 3, y + 2.8, mark.name, "start", INK)

    def _render_mark(self, mark: Mark) -> str:
        if not isinstance(mark, Annotation):
            return _render_shape(mark, self.scale_x(mark.x), self.scale_y(mark.y))
        available_width = mark.max_width / abs(self.plot.x.end - self.plot.x.start) * (self.right - self.left)
        if estimate_text_width(mark.text) > available_width:
            return ""
        return _render_text(self.scale_x(mark.x)[0], self.scale_y(mark.y)[0] + 2.8, mark.text, "middle", mark.colour)


def _render_text(x: float, y: float, text: str, anchor: str, colour: str = MUTED) -> str:
    if not text:
        return ""
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="{colour}">{escape(text)}</text>'


def _rotate_element(x: float, y: float, degrees: int, element: str) -> str:
    return f'<g transform="translate({x:.1f} {y:.1f}) rotate({degrees})">{element}</g>'


def _render_shape(mark: Line | Dots | Area, x: Array, y: Array) -> str:
    """Return `mark` as an SVG path at canvas coordinates `x` and `y`."""
    if isinstance(mark, Dots):
        is_defined = ~np.isnan(x + y)
        path = "".join(
            f"M{point_x:.1f} {point_y:.1f}{_MARKER_PATHS[mark.shape]}"
            for point_x, point_y in zip(x[is_defined], y[is_defined])
        )
        paint = f'fill="{mark.colour}"'
        if mark.shape == "ring":
            paint = f'fill="white" stroke="{mark.colour}"'
    elif isinstance(mark, Area):
        path, paint = _build_path(x, y), f'fill="{mark.colour}"'
        if mark.opacity < 1:
            paint += f' fill-opacity="{mark.opacity:g}"'
    else:
        path, paint = _build_path(x, y), f'fill="none" stroke="{mark.colour}" stroke-width="{mark.width:g}"'
        if mark.dashes:
            paint += f' stroke-dasharray="{" ".join(f"{length * mark.width:.1f}" for length in mark.dashes)}"'
    if not path:
        return ""
    return f'<path d="{path}" {paint}/>'


def _build_path(x: Array, y: Array) -> str:
    """Return SVG path data through the points, starting a new subpath after each NaN."""
    steps, command = [], "M"
    for point_x, point_y in zip(x.tolist(), y.tolist()):
        if math.isnan(point_x + point_y):
            command = "M"
        else:
            steps.append(f"{command}{point_x:.1f} {point_y:.1f}")
            command = "L"
    return "".join(steps)

"""A chart as plain data: two scales and a list of marks, which `svg_backend` or `matplotlib_backend` renders."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from rocaudit import formatting
from rocaudit.engines.aggregates import Array
from rocaudit.errors import sanitize_text

INK, MUTED, GUIDE, GRID, PALE = "#1d2733", "#5f6b7a", "#9aa4b0", "#e9edf1", "#b9c2cc"
LIGHT_COLOURS = {"red": "#b3261e", "amber": "#c77700", "green": "#2e7d4f", "grey": "#7c8794"}
THIRD, HALF, WIDE = (2.35, 2.35), (3.45, 2.6), (7.0, 2.2)  # inches

type Size = tuple[float, float]  # width and height, in inches
type Shape = Literal["circle", "ring", "square", "triangle", "diamond"]
LIGHT_SHAPES: dict[str, Shape] = {"red": "square", "amber": "triangle", "green": "circle", "grey": "ring"}
type Dashes = tuple[float, ...]  # alternating dash and gap lengths, in line widths
DASHED, DOTTED = (4.0, 3.0), (1.2, 1.6)
_DASHES: tuple[Dashes, ...] = ((), (5, 2), DOTTED, (5, 1.5, 1, 1.5))
_OTHER_COLOURS = ("#d1791f", "#3a9188", "#8a5fa8", "#b5495b", "#7a8b3a", "#5f6b7a")

type Numbers = Any  # a list, array or series. None and NaN are gaps.


@dataclass(frozen=True)
class Scale:
    """An axis from `start` (left or bottom) to `end`."""

    title: str
    start: float
    end: float
    ticks: Sequence[tuple[float, str]]
    has_grid: bool = True
    slants: bool = False  # whether overlapping tick labels are rotated instead of skipped


@dataclass(frozen=True)
class Line:
    x: Numbers
    y: Numbers
    colour: str
    dashes: Dashes = ()
    width: float = 1.4
    name: str = ""  # legend label; empty for no entry


@dataclass(frozen=True)
class Dots:
    x: Numbers
    y: Numbers
    colour: str
    shape: Shape = "circle"
    name: str = ""


@dataclass(frozen=True)
class Area:
    """Filled polygons, separated by NaN coordinates."""

    x: Numbers
    y: Numbers
    colour: str
    opacity: float = 1.0
    name: str = ""


@dataclass(frozen=True)
class Annotation:
    """Text centred on a point. The SVG backend omits it if it is wider than `max_width`, in x-axis units."""

    x: float
    y: float
    text: str
    max_width: float = math.inf
    colour: str = MUTED


type Mark = Line | Dots | Area | Annotation


@dataclass(frozen=True)
class Plot:
    x: Scale
    y: Scale
    marks: Sequence[Mark]  # in drawing order
    size: Size = HALF

    @property
    def legend(self) -> list[Line | Dots | Area]:
        return [mark for mark in self.marks if not isinstance(mark, Annotation) and mark.name]

    @property
    def texts(self) -> list[str]:
        ticks = [text for scale in (self.x, self.y) for _, text in scale.ticks]
        notes = [mark.text for mark in self.marks if isinstance(mark, Annotation)]
        return [self.x.title, self.y.title, *ticks, *notes, *(mark.name for mark in self.legend)]


type Charts = dict[str, Callable[[], Plot]]  # by chart name, a function that builds the plot


def convert_to_floats(values: Numbers) -> Array:
    return np.atleast_1d(np.asarray(values, dtype=np.float64))


def format_label(text: str, max_length: int = 30) -> str:
    return formatting.truncate_text(sanitize_text(text), max_length)


def choose_line_style(index: int, accent: str) -> tuple[str, Dashes]:
    """Return the colour and dashes of line `index`. Dashes keep lines distinct in greyscale."""
    colours = (accent, *_OTHER_COLOURS)
    return colours[index % len(colours)], _DASHES[index % len(_DASHES)]


def _interleave_coordinates(*vertices: Numbers) -> Array:
    """Return one coordinate array for many shapes, given one array per vertex, with NaN after each shape."""
    return np.column_stack(np.broadcast_arrays(*map(convert_to_floats, vertices), np.nan)).ravel()


def create_segments(x_start: Numbers, y_start: Numbers, x_end: Numbers, y_end: Numbers, colour: str) -> Line:
    """Return disconnected line segments, such as confidence intervals."""
    x_start, y_start, x_end, y_end = np.broadcast_arrays(*map(convert_to_floats, (x_start, y_start, x_end, y_end)))
    return Line(_interleave_coordinates(x_start, x_end), _interleave_coordinates(y_start, y_end), colour, width=1.1)


def create_boxes(
    left: Numbers, bottom: Numbers, right: Numbers, top: Numbers, colour: str, name: str = "", opacity: float = 1
) -> Area:
    """Return rectangles, such as bars, omitting any with a non-finite side."""
    sides = np.array(np.broadcast_arrays(*map(convert_to_floats, (left, bottom, right, top))))
    left, bottom, right, top = sides[:, np.isfinite(sides).all(axis=0)]
    return Area(
        _interleave_coordinates(left, right, right, left, left),
        _interleave_coordinates(bottom, bottom, top, top, bottom),
        colour,
        opacity,
        name,
    )


def format_percent_tick(value: float) -> str:
    return f"{value * 100:zg}%"


def create_number_scale(
    title: str, values: Iterable[Numbers], format_tick: Callable[[float], str] = formatting.format_significant
) -> Scale:
    """Return a scale that covers all finite `values` and ends on round numbers."""
    finite_values = np.concatenate([convert_to_floats(series) for series in values])
    finite_values = finite_values[np.isfinite(finite_values)]
    if not len(finite_values):
        finite_values = np.array([0.0, 1.0])
    low, high = float(finite_values.min()), float(finite_values.max())
    if high - low <= 1e-9 * max(abs(high), 1e-290):
        high = low + (abs(low) / 10 or 1)
    step = _choose_tick_step((high - low) / 5)
    first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
    ticks = [(count * step, format_tick(count * step)) for count in range(first, last + 1)]
    return Scale(title, first * step, last * step, ticks)


def _choose_tick_step(min_step: float) -> float:
    power = 10.0 ** math.floor(math.log10(min_step))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= min_step * (1 - 1e-9))


def create_share_scale(title: str) -> Scale:
    return Scale(title, 0, 1, [(tick, format_percent_tick(tick)) for tick in (0, 0.25, 0.5, 0.75, 1)])


def create_category_scale(title: str, names: Sequence[str]) -> Scale:
    """Return a horizontal scale with `names` at 0, 1, 2, ... from the left."""
    ticks = [(index, format_label(name, 14)) for index, name in enumerate(names)]
    return Scale(title, -0.6, len(names) - 0.4, ticks, has_grid=False, slants=True)


def create_row_scale(names: Sequence[str], max_length: int = 26, headroom: float = 0) -> Scale:
    """Return a vertical scale with `names` at 0, 1, 2, ... from the top."""
    ticks = [(index, format_label(name, max_length)) for index, name in enumerate(names)]
    return Scale("", len(names) - 0.4, -0.6 - headroom, ticks, has_grid=False)


def compute_row_chart_size(row_count: int) -> Size:
    """Return the size of a wide chart whose row scale has `row_count` rows."""
    return WIDE[0], 0.75 + 0.18 * row_count

"""Render a `Plot` as a matplotlib figure, and save it as SVG or PNG."""

import io
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.patheffects import Normal
from matplotlib.text import Text

from rocaudit.charts.fonts import FONT_FAMILIES, needs_shaping, warn_missing_glyphs
from rocaudit.charts.matplotlib_style import apply_chart_style
from rocaudit.charts.model import WIDE, Area, Dashes, Dots, Line, Mark, Plot, convert_to_floats
from rocaudit.charts.svg_backend import estimate_text_width
from rocaudit.errors import InputError
from rocaudit.messages import OptionName

_MARKERS = {"circle": "o", "ring": "o", "square": "s", "triangle": "^", "diamond": "D"}
_POINTS_PER_TICK = 10  # padding around a tick label


class Chart(Figure):
    """A matplotlib figure that a notebook displays without pyplot."""

    def _repr_svg_(self) -> str:
        return render_svg(self)


def _create_axes(figure: Figure, plot: Plot, left_margin: float) -> Axes:
    """Create axes with fixed margins in inches; measuring the text to fit them would be slower than drawing."""
    width, height = plot.size
    inner_width, inner_height = width - left_margin - 0.2, height - 0.52
    axes = figure.add_axes((left_margin / width, 0.42 / height, inner_width / width, inner_height / height))
    axes.set(xlabel=plot.x.title, ylabel=plot.y.title)
    axes.xaxis.set_label_coords(0.5, -0.25 / inner_height)
    axes.yaxis.set_label_coords(-(left_margin - 0.14) / inner_width, 0.5)
    return axes


def _get_linestyle(dashes: Dashes) -> Any:
    return (0, dashes) if dashes else "solid"


def create_figure(plot: Plot) -> Figure:
    with apply_chart_style():
        figure = Chart(plot.size)
        _draw_plot(figure, plot)
    return figure


def _draw_plot(figure: Figure, plot: Plot) -> None:
    max_label_width = max([0, *(estimate_text_width(text) for _, text in plot.y.ticks)])
    axes = _create_axes(figure, plot, left_margin=max(0.62, max_label_width / 64 + 0.25))
    handles = [_draw_mark(axes, mark) for mark in plot.marks]

    required_width = sum(estimate_text_width(text) * 1.15 + _POINTS_PER_TICK for _, text in plot.x.ticks)
    tick_step = int(required_width / (plot.size[0] * 62)) + 1
    for axis, scale, ticks in ((axes.xaxis, plot.x, plot.x.ticks[::tick_step]), (axes.yaxis, plot.y, plot.y.ticks)):
        axis.set_ticks([position for position, _ in ticks], [text for _, text in ticks])
        axis.grid(scale.has_grid)
    axes.set(xlim=(plot.x.start, plot.x.end), ylim=(plot.y.start, plot.y.end))

    legend_handles = [handle for handle, mark in zip(handles, plot.marks) if getattr(mark, "name", "")]
    if legend_handles:
        column_count = 2 if plot.size[0] >= WIDE[0] else 1
        axes.legend(legend_handles, [mark.name for mark in plot.legend], loc="best", ncols=column_count)


def _draw_mark(axes: Axes, mark: Mark) -> Any:
    x, y = convert_to_floats(mark.x), convert_to_floats(mark.y)
    if isinstance(mark, Line):
        style = _get_linestyle(mark.dashes)
        return axes.plot(x, y, color=mark.colour, linestyle=style, linewidth=mark.width, clip_on=False)[0]
    if isinstance(mark, Dots):
        face = "white" if mark.shape == "ring" else mark.colour
        marker = _MARKERS[mark.shape]
        return axes.plot(x, y, marker, color=mark.colour, markerfacecolor=face, markersize=4.5, clip_on=False)[0]
    if isinstance(mark, Area):
        shapes = axes.fill(x, y, color=mark.colour, alpha=mark.opacity, linewidth=0)
        return next(iter(shapes), None)
    return axes.text(mark.x, mark.y, mark.text, ha="center", va="center", size=7, color=mark.colour)


def render_svg(figure: Figure) -> str:
    """Return `figure` as SVG with text elements, which the viewer renders in its own fonts."""
    buffer = io.StringIO()
    # WeasyPrint lays out SVG text per character, which breaks complex scripts, so those are converted to paths.
    with _outline_texts(figure, needs_shaping):
        figure.savefig(buffer, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    text = buffer.getvalue()
    # matplotlib's style rule uses the universal selector, which would apply to the whole page.
    text = re.sub(r"<style.*?</style>", "", text[text.index("<svg") :], count=1, flags=re.DOTALL)
    text = re.sub(r"(style=\"[^\"<>]*)'DejaVu Sans'", rf"\1{FONT_FAMILIES}", text)
    return text.replace("<svg ", '<svg stroke-linejoin="round" ', 1)


def save_plot(plot: Plot, path: str) -> None:
    figure = create_figure(plot)
    content = render_svg(figure).encode() if path.lower().endswith(".svg") else _render_png(figure)
    try:
        Path(path).write_bytes(content)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError) as error:
        raise InputError(t"{OptionName('chart', str(path))}: cannot be written: {error.strerror}.") from None


def _render_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with _outline_texts(figure, lambda text: not text.isascii()):
        figure.savefig(buffer, format="png", dpi=200)
    return buffer.getvalue()


@contextmanager
def _outline_texts(figure: Figure, should_outline: Callable[[str], bool]) -> Iterator[None]:
    """Draw non-ASCII texts that match `should_outline` as paths from the installed fonts, and warn of missing
    glyphs.
    """
    with apply_chart_style():
        non_ascii_texts = [text for text in figure.findobj(Text) if not text.get_text().isascii()]
        outlined = [text for text in non_ascii_texts if should_outline(text.get_text())]
        for text in outlined:
            installed_fonts = {font.name for font in fontManager.ttflist if font.name.startswith("Noto Sans")}
            text.set_fontfamily(["DejaVu Sans", *sorted(installed_fonts)])
            text.set_path_effects([Normal()])
        if not non_ascii_texts:
            yield
            return
        # matplotlib reports a missing glyph only as a warning. Warning filters are process-wide, so they are changed
        # only for charts with non-ASCII text.
        with warnings.catch_warnings(record=True) as caught:
            warnings.filterwarnings("always", "Glyph|Matplotlib currently")
            yield
    missing_characters = {
        chr(int(code)) for warning in caught for code in re.findall(r"Glyph (\d+)", str(warning.message))
    }
    warn_missing_glyphs(missing_characters & set("".join(text.get_text() for text in outlined)), "chart")

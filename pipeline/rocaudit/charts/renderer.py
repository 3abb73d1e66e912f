"""Render a report's charts as markup, building each on first use."""

import base64
from collections.abc import Callable, Mapping

from markupsafe import Markup

from rocaudit.charts.fonts import needs_shaping
from rocaudit.charts.model import Plot
from rocaudit.charts.svg_backend import render_svg
lazy from rocaudit.charts import matplotlib_backend

_PHONE_INCHES = 3.6


def encode_data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


class ChartRenderer:
    """The templates' `pictures` variable. `charts` maps each chart name to a function that builds its `Plot`."""

    def __init__(self, charts: Mapping[str, Callable[[], Plot]]) -> None:
        self._charts = charts
        self._plot_cache: dict[str, Plot] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._charts

    def markup(self, name: str, paged: bool, description: str = "") -> Markup:
        if name not in self._plot_cache:
            self._plot_cache[name] = self._charts[name]()
        plot = self._plot_cache[name]
        if paged:
            # An <img> keeps the chart's many elements out of the page's CSS cascade.
            uri = encode_data_uri("image/svg+xml", _render_for_pdf(plot).encode())
            return Markup('<img alt="{}" src="{}">').format(description or name, uri)
        if plot.size[0] <= _PHONE_INCHES:
            return Markup(render_svg(plot))
        # Scaling a wide chart to phone width would make its text illegible, so a narrow version is rendered too.
        template = Markup('<div class="for-desks">{}</div><div class="for-phones">{}</div>')
        return template.format(Markup(render_svg(plot)), Markup(render_svg(plot, _PHONE_INCHES)))


def _render_for_pdf(plot: Plot) -> str:
    """Return `plot` as SVG, using matplotlib's text outlines for scripts that WeasyPrint cannot shape."""
    if not needs_shaping("".join(plot.texts)):
        return render_svg(plot)

    return matplotlib_backend.render_svg(matplotlib_backend.create_figure(plot))

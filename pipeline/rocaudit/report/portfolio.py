"""The portfolio overview: one page that lists every model and links to its report."""

import datetime
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.resources import files

import jinja2

from rocaudit.charts.fonts import FONT_FAMILIES
from rocaudit.report.renderer import create_html_environment
from rocaudit.results.model_status import ModelStatus

_MAX_FINDINGS = 5  # per model
_LINE_HEIGHT = 20  # of a sparkline, in SVG user units
# The minimum value range of a sparkline, so that noise appears flat.
_MIN_SPAN = 0.1

type LinkBuilder = Callable[[ModelStatus, str], str]  # returns the relative URI of a run's report


@dataclass(frozen=True)
class Sparkline:
    """A model's main metric over its recent dates."""

    name: str
    points: list[tuple[int, float]]  # date index, and y offset from the top
    first: float
    last: float


def build_sparkline(status: ModelStatus) -> Sparkline | None:
    """Return the AUC, generalised AUC or PSI (the first available) of the runs in the newest run's series."""
    if not status.newest:
        return None
    newest = status.newest.headline
    for name, column in (("AUC", "auc"), ("Generalised AUC", "gauc"), ("PSI", "psi")):
        if getattr(newest, column) is None:
            continue
        same_series = [
            (index, run.headline) for index, run in enumerate(status.trend) if run.headline.series == newest.series
        ]
        values = {index: value for index, headline in same_series if (value := getattr(headline, column)) is not None}
        low, high = min(values.values()), max(values.values())
        span, middle = max(high - low, _MIN_SPAN), (low + high) / 2
        points = [(index, round(_LINE_HEIGHT * (0.5 - (value - middle) / span), 1)) for index, value in values.items()]
        return Sparkline(name, points, first=next(iter(values.values())), last=getattr(newest, column))
    return None


def render_overview(statuses: Sequence[ModelStatus], date: datetime.date, build_link: LinkBuilder) -> str:
    environment = create_html_environment(jinja2.FileSystemLoader(str(files("rocaudit.report_templates") / "overview")))
    return environment.get_template("page.html").render(
        models=statuses,
        date=date,
        link=build_link,
        line_of=build_sparkline,
        families=FONT_FAMILIES,
        shown_findings=_MAX_FINDINGS,
    )

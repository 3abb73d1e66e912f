"""Charts on a time axis: a model's runs, and the periods of a date breakdown."""

import datetime
import re
from collections.abc import Mapping, Sequence

import polars as pl

from rocaudit import formatting
from rocaudit.charts.marks import create_light_dots
from rocaudit.charts.model import (
    DASHED,
    DOTTED,
    LIGHT_COLOURS,
    MUTED,
    WIDE,
    Area,
    Dots,
    Line,
    Mark,
    Plot,
    Scale,
    Size,
    choose_line_style,
    convert_to_floats,
    create_number_scale,
    format_label,
)
from rocaudit.config.groups.report import ReportOptions
from rocaudit.config.policy import Ceiling, Floor, Policy
from rocaudit.engines.aggregates import Array

_MAX_DOTS = 60  # a longer line marks only its red and amber points
_MAX_TICKS = 12
_INTERVAL_METRIC_TITLES = {"auc": "AUC", "gauc": "Generalised AUC"}
_PERIOD_PATTERN = re.compile(
    r"(?P<year>\d{4})(-Q(?P<quarter>[1-4])|-W(?P<week>\d\d)|-?(?P<month>\d\d)(-?(?P<day>\d\d))?)?"
)


def parse_period_start(period: str) -> datetime.date | None:
    """Return the first day of a period such as 2026, 2026-Q3, 2026-07, 2026-W31 or 2026-07-31, or None."""
    match = _PERIOD_PATTERN.fullmatch(period)
    if not match:
        return None
    parts = {name: int(digits) for name, digits in match.groupdict().items() if digits}
    try:
        if "week" in parts:
            return datetime.date.fromisocalendar(parts["year"], parts["week"], 1)
        if "quarter" in parts:
            return datetime.date(parts["year"], 3 * parts["quarter"] - 2, 1)
        return datetime.date(parts["year"], parts.get("month", 1), parts.get("day", 1))
    except ValueError:
        return None


def get_day_numbers(rows: pl.DataFrame) -> Array:
    return convert_to_floats(rows["as_of"].cast(pl.Int32))


def create_time_scale(title: str, lines: Sequence[pl.DataFrame]) -> Scale:
    """Return a scale whose ticks are `as_of` dates of `lines`, labelled by the `period` column if present."""
    names: dict[float, str] = {}
    for rows in lines:
        names |= dict(zip(get_day_numbers(rows), rows.get_column("period", default=rows["as_of"]).cast(pl.String)))
    first, last = min(names), max(names)
    ticks = [first]
    for day in sorted(names):
        if day - ticks[-1] > (last - first) / (_MAX_TICKS + 1):
            ticks.append(day)
    margin = max((last - first) * 0.04, 0.5)
    return Scale(title, first - margin, last + margin, [(day, names[day]) for day in ticks], has_grid=False)


def _create_reference_lines(x: Scale, thresholds: Floor | Ceiling | bool | None, baseline: float | None) -> list[Line]:
    lines = []
    if baseline is not None:
        lines.append(Line([x.start, x.end], [baseline] * 2, MUTED, width=0.7, name="Baseline"))
    if isinstance(thresholds, Floor | Ceiling):
        for light, dashes in (("amber", DOTTED), ("red", DASHED)):
            level = getattr(thresholds, light)
            name = f"{light.capitalize()} at {formatting.format_threshold(level)}"
            lines.append(Line([x.start, x.end], [level] * 2, LIGHT_COLOURS[light], dashes, 0.8, name))
    return lines


def create_interval_band(rows: pl.DataFrame, colour: str) -> Area:
    defined_rows = rows.drop_nulls(["ci_low", "ci_high"])
    days = get_day_numbers(defined_rows)
    return Area([*days, *days[::-1]], [*defined_rows["ci_low"], *defined_rows["ci_high"].reverse()], colour, 0.12)


def create_dots(rows: pl.DataFrame, metric: str, colour: str, has_legend: bool) -> list[Dots]:
    if rows["light"].is_null().all():
        if rows.height > _MAX_DOTS:
            return []
        # No light uses the diamond.
        return [Dots(get_day_numbers(rows), rows[metric], colour, "diamond")]
    if rows.height > _MAX_DOTS:
        rows = rows.filter(pl.col("light").is_in(["red", "amber"]))
    return create_light_dots(get_day_numbers(rows), rows[metric], rows["light"].to_list(), has_legend)


def choose_trend_metric(lines: Sequence[pl.DataFrame]) -> str:
    """Return the first of `auc`, `gauc` and `psi` that has a value in `lines`, otherwise `n`."""
    for metric in (*_INTERVAL_METRIC_TITLES, "psi"):
        if any(metric in rows and rows[metric].is_not_null().any() for rows in lines):
            return metric
    return "n"


def plot_over_time(
    lines: Mapping[str, pl.DataFrame],
    metric: str,
    report_options: ReportOptions,
    *,
    policy: Policy | None = None,
    baseline: float | None = None,
    title: str = "As of",
    size: Size = WIDE,
) -> Plot:
    """Plot `metric` (`auc`, `gauc`, `psi` or `n`) for each of `lines`, which need `as_of` and `light` columns."""
    x = create_time_scale(title, list(lines.values()))
    reference_lines = _create_reference_lines(x, getattr(policy, metric, None), baseline)
    bands: list[Area] = []
    curves: list[Line] = []
    dots: list[Dots] = []
    for index, (name, rows) in enumerate(lines.items()):
        colour, dashes = choose_line_style(index, report_options.accent)
        if metric in _INTERVAL_METRIC_TITLES and index == 0:
            bands.append(create_interval_band(rows, colour))
        curves.append(Line(get_day_numbers(rows), rows[metric], colour, dashes, 1.1, format_label(name, 44)))
        dots += create_dots(rows, metric, colour, has_legend="period" not in rows and len(lines) == 1)

    marks: list[Mark] = [*bands, *curves, *reference_lines, *dots]
    y_values = [mark.y for mark in marks]
    padded_levels = [max(level.y[0] - 0.01, 0) for level in reference_lines]
    if metric in _INTERVAL_METRIC_TITLES:
        y = create_number_scale(_INTERVAL_METRIC_TITLES[metric], [*y_values, *padded_levels])
    else:
        y = create_number_scale({"psi": "PSI", "n": report_options.cases.capitalize()}[metric], [0, *y_values])
    return Plot(x, y, marks, size)

"""The charts of AUC against error rate."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from rocaudit import formatting
from rocaudit.analyses.simulation.tables import AUC_EDGES, RatioResult
from rocaudit.charts.model import (
    WIDE,
    Annotation,
    Charts,
    Dots,
    Line,
    Mark,
    Plot,
    choose_line_style,
    create_number_scale,
    create_segments,
)
from rocaudit.config.groups.report import ReportOptions
from rocaudit.engines.aggregates import Array
from rocaudit.stats import error_rate, simulation

_ACCENT = ReportOptions.accent
_SMOOTHING = np.hanning(13) / np.hanning(13).sum()


def build_study_charts(ratios: Sequence[RatioResult]) -> Charts:
    curve = error_rate.compute_expectation_curve(100, 900)
    charts: Charts = {"expectation": partial(plot_expected_auc, *curve, None, "100 positives and 900 negatives")}
    for ratio in ratios:
        error_bin_names = [
            f"{low} to {high} errors" for low, high in ratio.by_errors.select("errors_from", "errors_to").rows()
        ]
        expected_aucs = ratio.by_errors.select("expected_auc_lower", "expected_auc_upper").to_numpy()
        auc_band_names = [f"AUC {band}" for band in ratio.by_auc["auc_band"]]
        rates = np.arange(simulation.CASE_COUNT + 1) / simulation.CASE_COUNT
        for shape, cumulative in (("distribution", True), ("density", False)):
            charts[f"auc {shape} {ratio.m}"] = partial(
                plot_distribution,
                AUC_EDGES[1:],
                ratio.auc_counts,
                error_bin_names,
                "AUC",
                cumulative,
                expected_aucs,
            )
            charts[f"errors {shape} {ratio.m}"] = partial(
                plot_distribution, rates, ratio.error_counts, auc_band_names, "Error rate", cumulative
            )
    return charts


def plot_expected_auc(errors: Array, expected: Array, highlighted_point: tuple[int, float] | None, title: str) -> Plot:
    marks: list[Mark] = [Line(errors, expected, _ACCENT)]
    if highlighted_point:
        count, auc = highlighted_point
        marks.append(Dots(count, auc, choose_line_style(1, _ACCENT)[0], name=f"{count:,} errors: {auc:.4f}"))
    x = create_number_scale(f"Errors among {title}", [errors], _format_integer_tick)
    return Plot(x, create_number_scale("Expected AUC", [0, 1]), marks, WIDE)


def _format_integer_tick(value: float) -> str:
    return formatting.format_count(value) if value == round(value) else ""


def _compute_heights(shares: Array, step: float, cumulative: bool) -> Array:
    if cumulative:
        return np.asarray(shares.cumsum())
    return np.asarray(np.convolve(shares, _SMOOTHING, "same") / step)


def plot_distribution(
    bin_values: Array,
    counts: Array,
    names: Sequence[str],
    title: str,
    cumulative: bool,
    reference_values: Array | None = None,
) -> Plot:
    """Plot the distribution function or the density of each row of `counts`, a histogram over `bin_values`.

    Under a density, short vertical lines mark the values in the same row of `reference_values`.
    """
    lines: list[Line] = []
    axis_values = [bin_values[counts.sum(axis=0) > 0]]
    for index, (row, name) in enumerate(zip(counts, names)):
        if not row.sum():
            continue
        y = _compute_heights(row / row.sum(), bin_values[1] - bin_values[0], cumulative)
        colour, dashes = choose_line_style(index, _ACCENT)
        lines.append(Line(bin_values, y, colour, dashes, 1.1, name))
        if reference_values is not None and not cumulative:
            lines.append(create_segments(reference_values[index], 0, reference_values[index], y.max() / 4, colour))
            axis_values.append(reference_values[index])

    x_scale = create_number_scale(title, axis_values)
    y_scale = create_number_scale("Cumulative share" if cumulative else "Density", [0, *(line.y for line in lines)])
    if not lines:
        return Plot(x_scale, y_scale, [Annotation(0.5, y_scale.end / 2, "No draws")])
    clipped_lines = [
        replace(line, x=np.where((line.x < x_scale.start) | (line.x > x_scale.end), np.nan, line.x)) for line in lines
    ]
    return Plot(x_scale, y_scale, clipped_lines)

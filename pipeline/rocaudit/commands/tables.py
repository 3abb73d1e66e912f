"""The commands that return a single table."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import polars as pl

from rocaudit import formatting
from rocaudit.analyses.discrimination.tables import build_graded_auc_rows
from rocaudit.config.settings import Settings
from rocaudit.dataset import binned_scores, memory_estimate
from rocaudit.dataset.baseline import BaselineAlignment
from rocaudit.dataset.grouped_scores import GroupedScores
from rocaudit.dataset.loader import Dataset, open_dataset
from rocaudit.errors import InputError
from rocaudit.messages import OptionName
from rocaudit.results.columns import KEY_COLUMNS
from rocaudit.runtime.logging import log, track_progress
lazy from rocaudit.analyses.calibration.tables import build_calibration_rows
lazy from rocaudit.analyses.comparison.overrides import build_compare_table
lazy from rocaudit.analyses.comparison.tables import build_between_table
lazy from rocaudit.analyses.discrimination import binned_tables, thresholds
lazy from rocaudit.analyses.discrimination.charts import plot_curves
lazy from rocaudit.analyses.discrimination.multiclass import build_multiclass_table
lazy from rocaudit.analyses.runner import compute_tables
lazy from rocaudit.charts import marks, matplotlib_backend
lazy from rocaudit.commands.baseline import load_baseline
lazy from rocaudit.commands.features import check_features
lazy from rocaudit.commands.show_sql import build_auc_query


def _map_breakdowns(
    settings: Settings,
    build_rows: Callable[[GroupedScores], pl.DataFrame],
    ranks_rows: bool = False,
    band_bytes: int = 0,
    is_rank_only: bool = False,
) -> list[pl.DataFrame]:
    with open_dataset(settings, ranks_rows, is_rank_only=is_rank_only) as dataset:
        return list(map(build_rows, _iterate_grouped_scores(dataset, band_bytes)))


def _iterate_grouped_scores(
    dataset: Dataset, band_bytes: int, scores: Iterable[str] | None = None
) -> Iterable[GroupedScores]:
    grouped_scores = dataset.list_grouped_scores(scores)
    memory_estimate.validate_result_size(dataset, grouped_scores, band_bytes)
    return track_progress(grouped_scores, "Counting")


def run_auc(settings: Settings) -> pl.DataFrame:
    if settings.show_sql:
        return build_auc_query(settings)
    return pl.concat(_map_breakdowns(settings, build_graded_auc_rows, is_rank_only=True))


def run_roc(settings: Settings) -> pl.DataFrame:
    curves = []

    def build_rows(grouped: GroupedScores) -> pl.DataFrame:
        if settings.chart:
            curves.append(thresholds.build_curve_rows(grouped))
        return (
            binned_tables.build_gains_rows(binned_scores.BinnedScores(grouped))
            if settings.gains
            else thresholds.build_threshold_rows(grouped)
        )

    uses_all_thresholds = not (settings.gains or settings.best or settings.threshold)
    band_bytes = memory_estimate.GAINS_BYTES if settings.gains else 0
    table = pl.concat(_map_breakdowns(settings, build_rows, uses_all_thresholds, band_bytes))
    if settings.chart:
        _draw_curves(pl.concat(curves), settings, settings.chart)
    return table


def _draw_curves(curves: pl.DataFrame, settings: Settings, path: str) -> None:
    lines = {}
    for rows in curves.partition_by(KEY_COLUMNS):
        first_row = rows.row(0, named=True)
        # Include only what distinguishes the lines, because legend space is limited.
        label_parts = []
        if len(settings.score) > 1 or not first_row["by"]:
            label_parts.append(first_row["score"])
        if first_row["by"]:
            label_parts.append(
                formatting.format_scope(first_row) if len(settings.by) > 1 else formatting.format_segment(first_row)
            )
        lines[": ".join(label_parts)] = rows
    matplotlib_backend.save_plot(
        plot_curves(settings.curve, marks.limit_lines(lines), settings.report, (5.4, 4.8)), path
    )


def run_compare(settings: Settings) -> pl.DataFrame:
    with open_dataset(settings, ranks_rows=not settings.between) as dataset:
        table = build_between_table(dataset) if settings.between else build_compare_table(dataset)
    if settings.require:
        return table.with_columns(meets=pl.col("verdict").is_in(["better", settings.require]).fill_null(False))
    return table


def run_multiclass(settings: Settings) -> pl.DataFrame:
    with open_dataset(settings) as dataset:
        return build_multiclass_table(dataset)


def run_calibration(settings: Settings) -> pl.DataFrame:
    settings = replace(settings, probability=settings.probability or settings.score)
    with open_dataset(settings) as dataset:
        return pl.concat(
            build_calibration_rows(binned_scores.BinnedScores(grouped))
            for grouped in _iterate_grouped_scores(dataset, memory_estimate.CALIBRATION_BYTES, settings.probability)
        )


def run_stability(settings: Settings) -> pl.DataFrame:
    baseline, _ = load_baseline(settings)
    assert baseline
    with open_dataset(settings, baseline=baseline.tables) as dataset:
        if settings.feature and not settings.bands:
            check_features(dataset, baseline)
        grouped_scores = dataset.list_grouped_scores()
        memory_estimate.validate_result_size(dataset, grouped_scores, memory_estimate.VALIDATION_BYTES)
        comparable = []
        for grouped in grouped_scores:
            if BaselineAlignment(baseline, grouped).exists:
                comparable.append(grouped)
            else:
                by = f" by {grouped.breakdown.name}" if grouped.breakdown.name else ""
                log.warning("The baseline has nothing for %s%s", grouped.score, by)
        if not comparable:
            raise InputError(t"The baseline has none of these breakdowns. Leave out {OptionName('overall', False)}.")
        table_name = "psi" if settings.bands else "stability"
        return compute_tables([table_name], dataset, baseline, comparable)[table_name]

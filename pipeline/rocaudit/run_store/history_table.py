"""The `history` table: one model's results over its stored runs."""

from dataclasses import asdict

import polars as pl

from rocaudit import formatting
from rocaudit.config.groups.report import ReportOptions
from rocaudit.config.names import resolve_name
from rocaudit.errors import InputError, format_list
from rocaudit.results.columns import KEY_COLUMNS
from rocaudit.results.result import ScoreSummary
from rocaudit.run_store.listing import list_run_names
from rocaudit.run_store.reader import StoredRun, list_stored_runs, open_run
from rocaudit.run_store.segment_history import METRIC_SCHEMA, load_segment_metrics
from rocaudit.run_store.setting_changes import restore_policy
from rocaudit.runtime.concurrency import map_threaded
from rocaudit.storage.paths import StoragePath
lazy from rocaudit.charts import marks, matplotlib_backend, time_series

_SCHEMA = pl.Schema(
    {
        **dict.fromkeys(KEY_COLUMNS, pl.String),
        "as_of": pl.Date,
        **METRIC_SCHEMA,
        **dict.fromkeys(("light", "series", "run"), pl.String),
    }
)


def build_history_table(directory: StoragePath, by: str | None, include_superseded: bool) -> pl.DataFrame:
    runs = list_stored_runs(_resolve_model_directory(directory))
    table = _build_overall_rows(runs)
    if not include_superseded:
        table = table.filter(~pl.col("superseded")).drop("superseded")
    if by:
        table = _build_segment_rows(table, runs, by)
        if table.is_empty():
            raise InputError(f"{directory}: no stored run has a breakdown by {by}.")
    if table.is_empty():
        raise InputError(f"{directory}: this directory contains no readable validation runs.")
    if table["gauc"].is_null().all():
        table = table.drop("gauc")
    first_series_index = pl.int_range(pl.len()).min().over("series")
    return table.sort(first_series_index, "as_of", maintain_order=True)


def _resolve_model_directory(directory: StoragePath) -> StoragePath:
    """Return `directory` if it contains runs, or else its only model subdirectory."""
    if list_run_names(directory):
        return directory
    model_names = [name for name in directory.list_directory_names() if list_run_names(directory / name)]
    if len(model_names) == 1:
        return directory / model_names[0]
    hint = f" It contains the models {format_list(model_names)}." if model_names else ""
    raise InputError(f"{directory}: expected one model's directory of runs, such as reports/retail-pd.{hint}")


def _build_overall_rows(runs: list[StoredRun]) -> pl.DataFrame:
    rows = [
        _build_row(run, headline, index == 0) for run in runs for index, headline in enumerate(run.manifest.headlines)
    ]
    newest_run_of_date = pl.col("run").last().over("series", "as_of")
    return pl.DataFrame(rows, _SCHEMA).with_columns(superseded=pl.col("run") != newest_run_of_date)


def _build_segment_rows(overall_rows: pl.DataFrame, runs: list[StoredRun], by: str) -> pl.DataFrame:
    """Expand `overall_rows` to one row for each segment of the breakdown `by`."""
    listed_runs = set(overall_rows["run"])
    run_tables = map_threaded(
        lambda run: _load_segments(run, by), [run for run in runs if run.directory.name in listed_runs]
    )
    readable_tables = [table for table in run_tables if table is not None]
    if not readable_tables:
        return overall_rows.clear()
    run_columns = overall_rows.drop("by", "segment", "light", *METRIC_SCHEMA)
    segments = pl.concat(readable_tables, how="diagonal_relaxed")
    return run_columns.join(segments, ["run", "score"], maintain_order="left_right").select(overall_rows.columns)


def _build_row(run: StoredRun, headline: ScoreSummary, is_champion: bool) -> dict[str, object]:
    return asdict(headline) | {
        "as_of": run.manifest.as_of,
        "run": run.directory.name,
        "light": run.manifest.light if is_champion else None,
    }


def _load_segments(run: StoredRun, by: str) -> pl.DataFrame | None:
    rows = load_segment_metrics(run)
    if rows is None:
        return None
    return rows.filter(by=resolve_name(by, rows["by"].unique())).with_columns(run=pl.lit(run.directory.name))


def draw_history(table: pl.DataFrame, directory: StoragePath, path: str) -> None:
    """Save a chart of `table` to `path`, with the newest run's thresholds and, for overall rows, its baseline AUC."""
    current = table.filter(~pl.col("superseded")) if "superseded" in table else table
    lines: dict[str, pl.DataFrame] = {}
    for rows in current.partition_by("series", "segment"):
        first_row = rows.row(0, named=True)
        name = first_row["score"]
        if first_row["by"] is not None:
            name += f": {formatting.format_segment(first_row)}"
        if name in lines:
            name += f" ({first_row['series'][:4]})"
        lines[name] = rows

    newest_run = open_run(_resolve_model_directory(directory) / current.sort("as_of", "run")["run"][-1])
    metric = time_series.choose_trend_metric(list(lines.values()))
    baseline = None
    if metric == "auc" and current["by"].is_null().all() and newest_run.has_table("stability"):
        baseline = newest_run.read_table("stability")["auc_baseline"][0]
    policy = restore_policy(newest_run.manifest.settings)
    visible_lines = marks.limit_lines(lines)
    plot = time_series.plot_over_time(
        visible_lines, metric, ReportOptions(), policy=policy, baseline=baseline, size=(7.0, 3.6)
    )
    matplotlib_backend.save_plot(plot, path)

"""The back-test in the report and the terminal."""

from typing import Any

import polars as pl

from rocaudit import formatting
from rocaudit.config.settings import Settings
from rocaudit.report.analysis_view import AnalysisView
from rocaudit.report.summary import select_finding_row
from rocaudit.results.result import Result


def format_headline(result: Result, score: str) -> str | None:
    settings, row = result.settings, result.whole("backtest")
    if not row:
        return None
    interval = f"{formatting.format_level(settings.level)} interval {formatting.format_interval(row)}"
    return (
        f"generalised AUC {formatting.format_number(row['gauc'])} ({interval}); "
        f"estimated {formatting.format_percent(row['mean_estimate'])}, "
        f"realised {formatting.format_percent(row['mean_realised'])}; "
        f"{row['n']:,} {settings.report.cases}, {row['n_excluded']:,} excluded"
    )


def get_finding_row(result: Result, finding: formatting.Row) -> dict[str, Any] | None:
    if "backtest" not in result.tables:
        return None
    return select_finding_row(result.rows("backtest", by=finding["by"]).rename({"pool": "grade"}), finding)


def format_band(row: formatting.Row, settings: Settings) -> str | None:
    return f"{'pool' if settings.pool else 'class'} {row['grade']}" if settings.realised else None


VIEW = AnalysisView(
    rank=10,
    format_headline=format_headline,
    get_finding_row=get_finding_row,
    get_main_table=lambda result: "backtest" if "backtest" in result.tables else None,
    metric_columns=("gauc", "gauc_baseline", "gauc_drop"),
    segment_sort_key=pl.col("gauc"),
    light_columns={
        "auc_light": ("gauc",),
        "rate_light": ("bias", "overestimate"),
        "gini_light": ("gauc_drop", "gauc_rise"),
    },
    secondary_checks=("overestimate", "gauc_rise"),
    format_band=format_band,
)

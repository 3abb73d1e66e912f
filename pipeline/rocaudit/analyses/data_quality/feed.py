"""The `feed` table: this run's row count and staleness, compared with the run history."""

import datetime
import math
from collections.abc import Sequence
from statistics import median

import polars as pl

from rocaudit.analyses.base import Tables
from rocaudit.results.columns import KEY_COLUMNS
from rocaudit.results.result import PreviousRun, Result, RunHistory

RECENT_RUNS = 7


_REFERENCE_WEEKS = 5


_SCHEMA = {
    **dict.fromkeys(KEY_COLUMNS, pl.String),
    "rows": pl.Int64,
    "rows_usual": pl.Float64,
    "first_weekend": pl.Boolean,
    "unchanged_since": pl.Date,
    "unchanged_days": pl.Int64,
}


def _is_weekend(date: datetime.date) -> bool:
    return date.weekday() >= 5


def _estimate_usual_row_count(row_count: int, date: datetime.date, trend: Sequence[PreviousRun]) -> float:
    """Return the median row count of the recent runs, or of the runs on similar days if that is nearer `row_count`."""
    candidates = [median(run.rows for run in trend[-RECENT_RUNS:])]
    reference_runs = [run for run in trend if (date - run.as_of).days <= 7 * _REFERENCE_WEEKS]
    same_weekday = [run.rows for run in reference_runs if run.as_of.weekday() == date.weekday()]
    same_day_type = [run.rows for run in reference_runs if _is_weekend(run.as_of) == _is_weekend(date)]
    # A weekday needs two earlier runs, so that one faulty load does not become the reference for the next.
    min_run_count = 1 if _is_weekend(date) else 2
    if len(same_weekday) >= min_run_count:
        candidates.append(median(same_weekday))
    elif same_day_type:
        candidates.append(median(same_day_type[-RECENT_RUNS:]))
    return float(min(candidates, key=lambda candidate: abs(math.log(max(row_count, 1) / max(candidate, 1)))))


def build_feed_tables(result: Result, history: RunHistory) -> Tables:
    if not history.trend:
        return {}
    date, row_count, unchanged_since = result.settings.date, result.rows_kept, history.unchanged_since
    is_daily = (date - history.trend[-1].as_of).days < 7
    is_new_weekday = all(run.as_of.weekday() != date.weekday() for run in history.trend)
    row = {
        "score": result.champion,
        "rows": row_count,
        "rows_usual": _estimate_usual_row_count(row_count, date, history.trend),
        "first_weekend": is_daily and _is_weekend(date) and is_new_weekday,
        "unchanged_since": unchanged_since,
        "unchanged_days": (date - unchanged_since).days if unchanged_since else 0,
    }
    return {"feed": pl.DataFrame([row], _SCHEMA)}

"""Checks of the feed against the run history: its row count, and how long its results have been unchanged."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from rocaudit import formatting
from rocaudit.checks import finding_text
from rocaudit.checks.check import DATA, Check
from rocaudit.checks.evaluator import CheckEvaluator
from rocaudit.config.settings import Settings

_MIN_ROWS = 30  # a smaller feed halves or doubles by chance


def _evaluate_volume(tables: Mapping[str, pl.DataFrame], settings: Settings) -> pl.DataFrame:
    rows = CheckEvaluator(tables["feed"], settings.policy)
    share = rows["rows"] / np.maximum(rows["rows_usual"], 1)
    amber, red = rows.get_thresholds("volume")
    is_past = (share <= amber) | (share * amber >= 1)
    is_large = np.maximum(rows["rows"], rows["rows_usual"]) >= _MIN_ROWS
    # The history has no run on this weekend day yet, and weekends often have fewer rows.
    may_be_weekend_drop = rows.table["first_weekend"].to_numpy() & (share < 1)
    return rows.assign_lights(
        is_red=(share <= red) & is_large,
        is_amber=is_past & is_large & ~may_be_weekend_drop,
        is_past=is_past,
        can_pass=is_large,
        value=share,
        amber=amber,
        red=red,
    )


def _format_volume_finding(row: formatting.Row, settings: Settings) -> str:
    text = (
        f"there are {formatting.format_count(row['rows'])} rows, where recent runs had "
        f"{formatting.format_count(row['rows_usual'])}"
    )
    if row["value"] > 1:
        return f"{text}; the policy allows up to {formatting.format_significant(1 / row['amber'])} times as many"
    return (
        f"{text}; that is {formatting.format_percent(row['value'])}, "
        f"{finding_text.format_lower_breach(row, formatting.format_level).replace('below', 'at or below')}"
    )


def _evaluate_unchanged(tables: Mapping[str, pl.DataFrame], settings: Settings) -> pl.DataFrame:
    rows, max_days = CheckEvaluator(tables["feed"], settings.policy), settings.policy.max_unchanged_days
    days = rows["unchanged_days"]
    return rows.assign_lights(is_amber=days > max_days, can_pass=True, value=days, amber=max_days)


def _format_unchanged_finding(row: formatting.Row, settings: Settings) -> str:
    return (
        f"the counts and results have not changed since {row['unchanged_since']}, {row['unchanged_days']} days ago, "
        f"and the policy allows {settings.policy.max_unchanged_days}"
    )


CHECKS = (
    Check(
        name="volume",
        title="Rows against recent runs",
        question=DATA,
        rule="Against the median of recent runs, or of those on the same weekday. Double is amber, as half is.",
        table="feed",
        evaluate=_evaluate_volume,
        format_finding=_format_volume_finding,
        cause="A load that is partial or doubled usually does this.",
        format_value=formatting.format_percent,
        rank=5,
        low_is_bad=True,
    ),
    Check(
        name="unchanged",
        title="Days without change",
        question=DATA,
        rule="Counts and results that stay the same for longer than max_unchanged_days are amber.",
        table="feed",
        evaluate=_evaluate_unchanged,
        format_finding=_format_unchanged_finding,
        cause="The feed may be stale.",
        format_value=formatting.format_count,
        thresholds_from="max_unchanged_days",
        rank=5,
        can_pass_run=False,
    ),
)

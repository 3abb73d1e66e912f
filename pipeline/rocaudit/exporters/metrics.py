"""A run's main metrics as plain floats, for experiment trackers and monitors."""

import math
import re
from collections.abc import Mapping

import polars as pl

# Metric columns by table. If several tables have a column, the first takes precedence.
_METRIC_COLUMNS = {
    "auc": ("n", "n_pos", "n_excluded", "auc", "se", "ci_low", "ci_high", "gini", "ks", "average_precision"),
    "stability": ("n", "psi", "auc_baseline", "gini_drop"),
    "calibration": ("mean_pd", "default_rate", "brier", "jeffreys_p"),
    "backtest": ("n", "mean_estimate", "mean_realised", "gauc", "ci_low", "ci_high"),
    "population": ("n",),
}
_DETAIL_COLUMNS = ("by", "grade", "pool")  # null in the overall row
METRIC_TABLES = tuple(_METRIC_COLUMNS)
LIGHT_NUMBERS = {"green": 0, "amber": 1, "red": 2, "grey": 3}


def collect_overall_metrics(tables: Mapping[str, pl.DataFrame]) -> dict[str, dict[str, float]]:
    """Return the overall metrics by score, champion first, omitting null and non-finite values."""
    metrics: dict[str, dict[str, float]] = {}
    for table, names in _METRIC_COLUMNS.items():
        if table not in tables:
            continue
        rows = tables[table]
        overall_rows = rows.filter(True, *(pl.col(column).is_null() for column in _DETAIL_COLUMNS if column in rows))
        for row in overall_rows.iter_rows(named=True):
            score_metrics = metrics.setdefault(row.get("score") or "", {})
            for name in names:
                if row.get(name) is not None and math.isfinite(row[name]):
                    score_metrics.setdefault(name, float(row[name]))
    return metrics


def flatten_metrics(tables: Mapping[str, pl.DataFrame], champion: str, light: str, breached: bool) -> dict[str, float]:
    """Return the champion's metrics by column name, and other scores' with a suffix, as in `auc_of_challenger`."""
    findings = tables["findings"]
    metrics = {
        "light": float(LIGHT_NUMBERS[light]),
        "breached": float(breached),
        "findings": float(findings.height),
        "new_findings": float(findings.filter(state="new").height),
    }
    suffixes = {champion: ""}
    for score, score_metrics in collect_overall_metrics(tables).items():
        if score not in suffixes:
            # MLflow restricts the characters in a metric name.
            suffix = "_of_" + re.sub(r"[^\w-]", "_", score)[:200]
            while suffix in suffixes.values():
                suffix += "_"
            suffixes[score] = suffix
        metrics |= {name + suffixes[score]: value for name, value in score_metrics.items()}
    return metrics

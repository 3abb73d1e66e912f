"""Predicted and observed rates in the report."""

from typing import Any

import polars as pl

from rocaudit import formatting
from rocaudit.analyses.discrimination.view import has_ranking
from rocaudit.report.analysis_view import AnalysisView
from rocaudit.report.evidence import SegmentView
from rocaudit.report.summary import select_finding_row
from rocaudit.results.columns import IS_TOTAL
from rocaudit.results.result import Result

_METRIC_COLUMNS = ("mean_pd", "default_rate", "rate_low", "rate_high")


def select_segment_metrics(result: Result, by: str) -> pl.DataFrame | None:
    rows = result.rows("calibration", result.settings.calibrated, by)
    if not rows.height or not has_ranking(result):
        return None
    totals = rows.filter(IS_TOTAL).rename({"ci_low": "rate_low", "ci_high": "rate_high"})
    return totals.select("segment", *_METRIC_COLUMNS)


def get_finding_row(result: Result, finding: formatting.Row) -> dict[str, Any] | None:
    if "calibration" not in result.tables:
        return None
    return select_finding_row(result.rows("calibration", result.settings.calibrated, finding["by"]), finding)


def format_score_ranges(segment: SegmentView, score: str) -> dict[str, str]:
    """Return each decile's range of `score`, by the decile's name in the calibration table."""
    ranges = {}
    for row in segment.rows("gains", score):
        bounds = row["score_min"], row["score_max"]
        ranges[f"decile {row['decile']}"] = " to ".join(map(formatting.format_significant, bounds))
    return ranges


VIEW = AnalysisView(
    segment_attributes={"score_ranges": format_score_ranges},
    get_finding_row=get_finding_row,
    metric_columns=_METRIC_COLUMNS,
    select_segment_metrics=select_segment_metrics,
    light_columns={"rate_light": ("calibration", "overprediction")},
    secondary_checks=("overprediction",),
    score_by_table={"calibration": lambda settings: settings.calibrated},
)

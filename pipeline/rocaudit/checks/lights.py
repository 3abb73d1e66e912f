"""The `lights` table's schema, and the aggregation of its rows into a light for a run or a segment."""

from collections.abc import Sequence

import polars as pl

from rocaudit.checks.check import Check
from rocaudit.formatting import EVERY_SEGMENT
from rocaudit.results.columns import IS_OVERALL, KEY_COLUMNS
from rocaudit.results.result import CheckMetadata

# By descending severity. A finding is grey only if the overall sample is too small to evaluate, which outranks amber.
LIGHTS = ("red", "grey", "amber", "green")
LIGHTS_BY_URGENCY = ("red", "amber", "grey", "green")  # for checks and segments, where grey is not a finding
SEVERITY = pl.col("light").replace_strict(LIGHTS, range(len(LIGHTS)))
IS_FINDING = pl.col("light").is_in(["red", "amber"])
# Selects the segments in which --where or --as-of excludes every row.
IS_FILTERED_OUT = (
    (pl.col("n") == 0)
    & (pl.col("n_excluded") > 0)
    & (pl.col("n_excluded") == pl.sum_horizontal(pl.col("^n_(filtered|future)$")))
)
# For each --fail-on, the lights of the findings that are a breach.
BREACH_LIGHTS = {"red": ["red", "grey"], "amber": ["red", "grey", "amber"], "never": []}
# The unique key of a light. `subject` distinguishes one check's lights in a segment, such as one for each feature.
LIGHT_KEY = [*KEY_COLUMNS, "measure", "grade", "subject"]
LIGHT_SCHEMA = pl.Schema(
    {
        **dict.fromkeys((*LIGHT_KEY, "light"), pl.String()),
        **dict.fromkeys(("value", "amber", "red", "p_adjusted"), pl.Float64()),
        "watch": pl.Boolean(),  # past a threshold, without the evidence for a finding
    }
)


def compute_overall_light(findings: pl.DataFrame, lights: pl.DataFrame, checks: Sequence[Check]) -> str:
    """Return the most severe finding's light. With no finding, return green if a `can_pass_run` check is green.

    Otherwise return grey.
    """
    if findings.height:
        return str(min(findings["light"].unique(), key=LIGHTS.index))
    conclusive = lights.filter(~pl.col("measure").is_in([check.name for check in checks if not check.can_pass_run]))
    return "green" if "green" in conclusive["light"] else "grey"


def is_breach(findings: pl.DataFrame, fail_on: str) -> bool:
    return findings["light"].is_in(BREACH_LIGHTS[fail_on]).any()


def select_watched(lights: pl.DataFrame) -> pl.DataFrame:
    """Return the lights with `watch` set: overall rows first, then by ascending adjusted p-value."""
    return lights.filter("watch").sort(~IS_OVERALL, "p_adjusted", nulls_last=True, maintain_order=True)


def count_thin_segments(auc: pl.DataFrame, champion: str) -> tuple[int, int]:
    """Return the number of the champion's segments in `auc` that are too small to pass, and the total number."""
    segments = auc.filter(~IS_OVERALL, ~IS_FILTERED_OUT, score=champion)
    return int((segments["status"] != "ok").sum()), segments.height


def compute_segment_lights(lights: pl.DataFrame, checks: Sequence[Check | CheckMetadata]) -> pl.DataFrame:
    """Return one light for each segment: its most severe finding, or else green or grey.

    Green needs a green `can_pass_segment` check, no `watch` row, and no grey `must_pass_segment` check.
    """
    light = pl.col("light")
    is_required = pl.col("measure").is_in([check.name for check in checks if check.must_pass_segment])
    is_inconclusive = (is_required & (light == "grey")).any()
    passed = (light == "green") & ~pl.col("measure").is_in(
        [check.name for check in checks if not check.can_pass_segment]
    )
    worst = (
        pl.when((light == "red").any())
        .then(pl.lit("red"))
        .when((light == "amber").any())
        .then(pl.lit("amber"))
        .when(pl.col("watch").any() | is_inconclusive | ~passed.any())
        .then(pl.lit("grey"))
        .otherwise(pl.lit("green"))
    )
    segment_lights = lights.filter(pl.col("subject").ne_missing(EVERY_SEGMENT))
    return segment_lights.group_by(KEY_COLUMNS, maintain_order=True).agg(light=worst)

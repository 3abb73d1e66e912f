"""The check of grade order: a riskier grade must not have a lower positive rate than a safer one."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from rocaudit import formatting
from rocaudit.checks import finding_text
from rocaudit.checks.check import RANKING, Check
from rocaudit.checks.evaluator import CheckEvaluator
from rocaudit.config.settings import Settings
from rocaudit.dataset.grades import NO_GRADE
from rocaudit.engines.aggregates import Array
from rocaudit.stats import calibration

_MAX_COMPARED_GRADES = 30  # a grade is compared with up to this many safer ones


def _evaluate_inversion(tables: Mapping[str, pl.DataFrame], settings: Settings) -> pl.DataFrame:
    """Evaluate each grade against the safer grade with the most significantly higher rate."""
    rows = CheckEvaluator.from_champion(tables, "grades", settings).filter_rows(pl.col("grade") != NO_GRADE)
    case_count, positive_count = rows.tested_counts
    rate = rows["rate"]
    safer_grade_count = rows.table.select(pl.int_range(pl.len()).over("by", "segment")).to_series().to_numpy()
    comparison_count = np.minimum(safer_grade_count, _MAX_COMPARED_GRADES)

    p_values, min_possible_p, safer_index = _compare_with_safer_grades(
        case_count, positive_count, rate, comparison_count
    )
    adjusted = rows.adjust_p_values(np.where(comparison_count > 0, np.minimum(p_values * comparison_count, 1), np.nan))
    amber = rows.get_setting("p_value", "amber")
    is_in_order = safer_index == np.arange(len(case_count))
    lights = rows.assign_lights(
        is_amber=adjusted < amber,
        can_pass=is_in_order & (min_possible_p * comparison_count < amber),
        value=rate,
        amber=amber,
        p_adjusted=adjusted,
        safer_rate=rate[safer_index],
    )
    lights = lights.with_columns(safer_grade=rows.table["grade"].gather(safer_index))
    return lights.filter(pl.Series((comparison_count > 0) & ~np.isnan(rows.get_setting("inversion"))))


def _compare_with_safer_grades(
    case_count: Array, positive_count: Array, rate: Array, comparison_count: Array
) -> tuple[Array, Array, Array]:
    """Test whether each row's `rate` is below that of each of its `comparison_count` preceding rows.

    Return each row's smallest p-value, its smallest p-value if it had no positives, and the index of the row that
    gave the former (its own index if there is no inversion).
    """
    p_values, min_possible_p = np.ones((2, len(case_count)))
    safer_index = np.arange(len(case_count))
    for step in range(1, int(comparison_count.max(initial=0)) + 1):
        indices = np.flatnonzero(comparison_count >= step)
        safer_indices = indices - step
        p_with_no_positives = (
            case_count[safer_indices] / np.maximum(case_count[indices] + case_count[safer_indices], 1e-9)
        ) ** positive_count[safer_indices]
        min_possible_p[indices] = np.fmin(min_possible_p[indices], p_with_no_positives)
        is_inverted = rate[indices] < rate[safer_indices]
        indices, safer_indices = indices[is_inverted], safer_indices[is_inverted]
        step_p_values = calibration.compute_lower_rate_p(
            case_count[indices], positive_count[indices], case_count[safer_indices], positive_count[safer_indices]
        )
        is_smaller = step_p_values < p_values[indices]
        p_values[indices[is_smaller]] = step_p_values[is_smaller]
        safer_index[indices[is_smaller]] = safer_indices[is_smaller]
    return p_values, min_possible_p, safer_index


def _format_inversion_finding(row: formatting.Row, settings: Settings) -> str:
    return (
        f"the rate of {settings.report.positives} is {formatting.format_rate(row['rate'])} in grade {row['grade']}, "
        f"and {formatting.format_rate(row['safer_rate'])} in the safer grade "
        f"{row['safer_grade']}{finding_text.format_evidence(row)}"
    )


CHECKS = (
    Check(
        name="inversion",
        title="Grades out of order",
        question=RANKING,
        rule="A grade whose rate is significantly below a safer grade's is amber.",
        table="grades",
        evaluate=_evaluate_inversion,
        format_finding=_format_inversion_finding,
        cause="Overrides, a wrong mapping from scores to grades, or a scale listed in the wrong order do this.",
        format_value=formatting.format_rate,
        thresholds_from="p_value",
        rank=60,
    ),
)

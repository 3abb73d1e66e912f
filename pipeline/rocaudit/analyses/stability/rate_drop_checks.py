"""The check for lost positives when no score is a probability: the observed rate against the baseline's for the same
scores.
"""

from collections.abc import Mapping

import numpy as np
import polars as pl

from rocaudit import formatting
from rocaudit.analyses.population.analysis import is_awaiting_outcomes
from rocaudit.checks import finding_text
from rocaudit.checks.check import DATA, Check
from rocaudit.checks.evaluator import CheckEvaluator
from rocaudit.config.settings import Settings
from rocaudit.stats import calibration

# A score that is not a probability implies no rate, and a development sample may be oversampled. The threshold is
# therefore lenient, and there is no red one.
_MIN_RATE_RATIO = 0.5


def _evaluate_rate_drop(tables: Mapping[str, pl.DataFrame], settings: Settings) -> pl.DataFrame | None:
    if is_awaiting_outcomes(tables, settings) or not {"rate", "rate_expected"} <= set(tables["stability"].columns):
        return None
    rows = CheckEvaluator.from_champion(tables, "stability", settings).filter_rows(
        pl.col("rate").is_not_null(), pl.col("rate_expected") > 0
    )
    case_count, baseline_positives = rows["n_effective"], rows["n_pos_effective_baseline"]
    min_positives = case_count * rows["rate_expected"] * _MIN_RATE_RATIO
    # Use each sample's expected positives as its size, so that the test includes the baseline's sampling error.
    p_values = rows.adjust_p_values(
        calibration.compute_lower_rate_p(
            min_positives, case_count * rows["rate"], baseline_positives, baseline_positives
        )
    )
    rate_ratio = rows["rate"] / rows["rate_expected"]
    amber = rows.get_setting("p_value", "amber")
    p_with_no_positives = calibration.compute_lower_rate_p(
        min_positives, np.zeros(len(case_count)), baseline_positives, baseline_positives
    )
    could_fail = p_with_no_positives < amber
    is_past = (rate_ratio <= _MIN_RATE_RATIO) & could_fail
    return rows.assign_lights(
        is_amber=is_past & (p_values < amber),
        is_past=is_past,
        can_pass=could_fail,
        value=rate_ratio,
        amber=_MIN_RATE_RATIO,
        p_adjusted=p_values,
    )


def _format_rate_drop_finding(row: formatting.Row, settings: Settings) -> str:
    return (
        f"the rate of {settings.report.positives} is {formatting.format_rate(row['rate'])}, where the same scores had "
        f"{formatting.format_rate(row['rate_expected'])} at the baseline{finding_text.format_evidence(row)}"
    )


CHECKS = (
    Check(
        name="rate_drop",
        title="Rate against the baseline's",
        question=DATA,
        rule="With no probability to test, a rate significantly under half of what the same scores had is amber.",
        table="stability",
        evaluate=_evaluate_rate_drop,
        format_finding=_format_rate_drop_finding,
        cause="Outcomes that are late or lost look like this, as does a baseline with oversampled positives.",
        format_value=formatting.format_percent,
        rank=30,
        low_is_bad=True,
    ),
)

"""The check of cases that are excluded for a missing value or outcome, overall and within each class."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from rocaudit import formatting
from rocaudit.analyses.data_quality.tables import AMBER_SUBJECTS, CLASS_SUBJECTS, END_GRADES
from rocaudit.checks import finding_text
from rocaudit.checks.check import DATA, Check
from rocaudit.checks.evaluator import CheckEvaluator
from rocaudit.config.policy import Ceiling
from rocaudit.config.settings import Settings
from rocaudit.engines.aggregates import Array, divide_or_nan
from rocaudit.results.columns import IS_OVERALL, IS_TOTAL
from rocaudit.stats import calibration

# Cases leave a portfolio every year, so the share with no end grade has separate thresholds.
_END_GRADE_THRESHOLDS = Ceiling(0.75, 0.95)
_JOIN_CAUSE = "A broken join or a failed scoring job usually does this, and what is left may flatter the model"
_FILTER_CAUSE = (
    "A condition on the outcome changes the rate and the AUC. Select the sample by what was known at scoring"
)
# By subject: the cases that are counted, what the missing ones have, and the usual cause.
_SUBJECT_TEXT = {
    "positives": ("{positives}", "have no score", _JOIN_CAUSE),
    "negatives": ("{negatives}", "have no score", _JOIN_CAUSE),
    "scores": ("{cases}", "have no score", _JOIN_CAUSE),
    "outcomes": ("{cases}", "have no match among the outcomes", _JOIN_CAUSE),
    "grades": ("{cases}", "have no grade", _JOIN_CAUSE),
    "ungraded positives": ("{positives}", "have no grade", _JOIN_CAUSE),
    "unmatched positives": ("{positives}", "are estimated to be lost to keys that do not match", _JOIN_CAUSE),
    "unmatched negatives": ("{negatives}", "are estimated to be lost to keys that do not match", _JOIN_CAUSE),
    "filtered positives": ("{positives}", "are dropped by the sample's condition on the label", _FILTER_CAUSE),
    "filtered negatives": ("{negatives}", "are dropped by the sample's condition on the label", _FILTER_CAUSE),
    "unlabelled positives": (
        "{positives}",
        "or more have no label, to judge by the scores of the unlabelled cases",
        "An outcomes feed that loses positives does this, as does a gap among the riskiest cases",
    ),
    "other labels": (
        "{cases} that may be of the smaller class",
        "have a label in neither class",
        "A new or misspelt label usually does this. If they are indeterminate, leave them out of the sample",
    ),
    "early events": (
        "events",
        "came on or before the scoring date, and are excluded",
        "Scores made after the event, or wrong dates, usually do this. Leave out cases that were in default already",
    ),
    "unmatched events": (
        "events in the period",
        "match no score",
        "Keys that differ do this, and turn positives into negatives. So does an event list that covers other cases",
    ),
    END_GRADES: (
        "{cases} that did not default",
        "have no end grade, and count as ended",
        "An empty column or a broken join usually does this",
    ),
}


def _evaluate_missing(tables: Mapping[str, pl.DataFrame], settings: Settings) -> pl.DataFrame:
    rows = CheckEvaluator.from_champion(tables, "missing", settings).filter_rows(pl.col("n_due") > 0)
    due_count, missing_count = rows["n_due"], rows["n_missing"]
    share = divide_or_nan(missing_count, due_count)

    def has_subject(*subjects: str) -> Array:
        return rows.table["subject"].is_in(subjects).fill_null(False).to_numpy()

    def compute_p_above(threshold: Array) -> Array:
        return rows.adjust_p_values(
            calibration.compute_binomial_upper_tail(due_count, missing_count, np.minimum(threshold, 1)),
            detail_column="subject",
        )

    amber, red = rows.get_thresholds("missing")
    is_end_grade = has_subject(END_GRADES) & ~np.isnan(amber)
    amber, red = (
        np.where(is_end_grade, _END_GRADE_THRESHOLDS.amber, amber),
        np.where(is_end_grade, _END_GRADE_THRESHOLDS.red, red),
    )
    is_out_of_scope = has_subject("unmatched events") & _exceeds_prediction(share, tables, settings)
    return rows.evaluate_thresholds(
        "missing",
        share,
        p_values=np.where(is_out_of_scope, 1, compute_p_above(amber)),
        red_p_values=compute_p_above(red),
        can_pass=due_count >= settings.min_class,
        # One case is a large share of a small class, so a class needs evidence even in the overall row.
        needs_evidence=has_subject(*CLASS_SUBJECTS) | ~rows.is_overall,
        thresholds=(amber, np.where(has_subject(*AMBER_SUBJECTS), np.nan, red)),
    )


def _exceeds_prediction(lost_share: Array, tables: Mapping[str, pl.DataFrame], settings: Settings) -> Array:
    """Return where the champion's PD rules out that `lost_share` of the sample's positives were lost.

    The PD must be nearer the observed rate than the rate with those positives restored, and significantly below that.
    """
    if "calibration" not in tables or not settings.calibrated:
        return np.full(len(lost_share), False)
    total = CheckEvaluator(tables["calibration"], settings.policy).filter_rows(
        IS_OVERALL, IS_TOTAL, pl.col("score") == settings.calibrated
    )
    case_count, _ = total.tested_counts
    rate, pd = total["default_rate"], total["mean_pd"]
    restored_rate = np.minimum(divide_or_nan(rate, 1 - lost_share), 1)
    p_value = calibration.compute_binomial_upper_tail(case_count, case_count * restored_rate, pd)
    return np.asarray((pd < (rate + restored_rate) / 2) & (p_value < settings.policy.p_value.amber))


def _format_missing_finding(row: formatting.Row, settings: Settings) -> str:
    required_values = "label or score" if settings.has_outcome else "score"
    if settings.realised:
        required_values = "estimate, realised value or pool" if settings.pool else "estimate or realised value"
    counted_cases, problem, cause = _SUBJECT_TEXT.get(
        row["subject"], ("{cases}", f"have no {required_values}", _JOIN_CAUSE)
    )
    counted_cases = counted_cases.format(
        cases=settings.report.cases, positives=settings.report.positives, negatives=settings.report.negatives
    )
    return (
        f"{formatting.format_count(row['n_missing'])} of {formatting.format_count(row['n_due'])} {counted_cases} "
        f"({formatting.format_percent(row['value'])}) {problem}, "
        f"{finding_text.format_upper_breach(row, formatting.format_level)}. {cause}"
    )


CHECKS = (
    Check(
        name="missing",
        title="Share excluded as missing",
        question=DATA,
        rule=(
            "Overall and within each class. A segment or a class must be significantly past the threshold. "
            "Other or absent labels in a class, early or unmatched events and a condition on the label are at most "
            "amber. Cases with no "
            f"end grade are amber from {_END_GRADE_THRESHOLDS.amber:.0%} and red from {_END_GRADE_THRESHOLDS.red:.0%}."
        ),
        table="missing",
        evaluate=_evaluate_missing,
        format_finding=_format_missing_finding,
        format_value=formatting.format_percent,
        rank=20,
        covered_by="missing",
        can_pass_run=False,
        can_pass_segment=False,
    ),
)

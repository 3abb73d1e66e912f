"""The `missing` table: how many cases should have a value, and how many of those lack it."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from rocaudit.analyses.discrimination.tables import build_auc_rows
from rocaudit.analyses.migration.end_states import get_end_grade_quantity
from rocaudit.config.settings import RoleOptions
from rocaudit.dataset.grouped_scores import GroupedScores
from rocaudit.dataset.labels import normalize_label
from rocaudit.dataset.loader import Dataset
from rocaudit.engines.aggregates import Array, divide_or_nan
from rocaudit.engines.base import NO_VALUE, CategoryEncoding, ValueExpression
from rocaudit.engines.exclusions import RowStatus
from rocaudit.results.arrays import get_float_array
from rocaudit.results.columns import KEY_COLUMNS
from rocaudit.sources.outcome_join.base import JoinSource
from rocaudit.sources.outcome_join.key_validation import JoinStatistics
from rocaudit.sources.parsing.numbers import MISSING_TOKENS

# Subjects whose cause may be deliberate. They are never red.
AMBER_SUBJECTS = (
    "other labels",
    "early events",
    "unmatched events",
    "filtered positives",
    "filtered negatives",
    "unlabelled positives",
)
END_GRADES = "end grades"
# Subjects whose counts are of one class.
CLASS_SUBJECTS = (
    *("positives", "negatives", "ungraded positives", "unmatched positives", "unmatched negatives"),
    *(END_GRADES, *AMBER_SUBJECTS),
)
_NEGATIVE, _POSITIVE, _NO_CLASS = range(3)
_LOWER_BOUND_Z = 3  # standard errors between an estimate and its lower bound

# By subject: for each segment, the cases that have the value, and those that lack it.
type SubjectCounts = dict[str | None, tuple[Array, Array]]


def build_missing_rows(grouped: GroupedScores, dataset: Dataset) -> pl.DataFrame:
    """Return, for each segment, a row with a null `subject` for any missing value, and a row for each subject."""
    segment_counts, row_schema = grouped.segment_counts, grouped.query.row_schema
    used, missing = segment_counts.cases, segment_counts.excluded[:, RowStatus.MISSING]
    counts: SubjectCounts = {None: (used, missing)}

    if missing.any() and (row_schema.outcome or row_schema.pos_count):
        # With the outcome in place of the score, only a missing outcome excludes a row.
        outcome = row_schema.pos_count or (
            row_schema.outcome and ValueExpression(row_schema.outcome.field, encoding=row_schema.outcome)
        )
        assert outcome
        labelled = grouped.replace_query(score=outcome, row_schema=replace(row_schema, weight=None)).segment_counts
        counts["positives"] = segment_counts.n_pos, labelled.n_pos - segment_counts.n_pos
        counts["negatives"] = segment_counts.n_neg, labelled.n_neg - segment_counts.n_neg
    if row_schema.outcome_status:
        population_counts = grouped.population.segment_counts
        counts["scores"] = (
            population_counts.n_pos + population_counts.n_neg,
            population_counts.excluded[:, RowStatus.MISSING],
        )
        counts["outcomes"] = used + missing, segment_counts.excluded[:, RowStatus.UNMATCHED]
    join_statistics = dataset.source.join_statistics if isinstance(dataset.source, JoinSource) else None
    counts |= _count_label_exclusions(grouped, join_statistics) | _count_missing_grades(grouped)
    if not grouped.breakdown.keys:
        counts |= _count_join_losses(grouped, join_statistics) | _count_filtered_classes(grouped, dataset)
        counts |= _estimate_unlabelled_positives(grouped)

    present, absent = (np.column_stack(side).ravel().astype(np.int64) for side in zip(*counts.values()))
    segment = np.repeat(np.arange(len(segment_counts)), len(counts))
    subject = pl.Series([*counts] * len(segment_counts), dtype=pl.String)
    key_columns = grouped.build_frame({}, segment).select(KEY_COLUMNS)
    return key_columns.with_columns(subject=subject, n_due=pl.Series(present + absent), n_missing=pl.Series(absent))


def _count_label_exclusions(grouped: GroupedScores, join_statistics: JoinStatistics | None) -> SubjectCounts:
    """Count each exclusion against the class that it may have come from."""
    segment_counts, settings = grouped.segment_counts, grouped.settings
    counts: SubjectCounts = {}
    if settings.negative:
        counts["other labels"] = (
            np.minimum(segment_counts.n_pos, segment_counts.n_neg),
            segment_counts.excluded[:, RowStatus.OTHER_LABEL],
        )
    # In a panel, a row scored after its event loses nothing if an earlier row of its key counts that event.
    is_panel = join_statistics and join_statistics.events and join_statistics.events.is_panel
    if settings.event_date and not is_panel:
        counts["early events"] = segment_counts.n_pos, segment_counts.excluded[:, RowStatus.ALREADY]
    return counts


def _count_missing_grades(grouped: GroupedScores) -> SubjectCounts:
    segment_counts, settings, scale = grouped.segment_counts, grouped.settings, grouped.scale
    counts: SubjectCounts = {}
    if scale and settings.missing == "drop" and scale.expression != grouped.query.score:
        graded = grouped.replace_query(required_values=(scale.expression,)).segment_counts
        counts["grades"] = graded.cases, segment_counts.cases - graded.cases
        counts["ungraded positives"] = graded.n_pos, segment_counts.n_pos - graded.n_pos
    if scale and grouped.credit.grade_end:
        end_grade = get_end_grade_quantity(grouped.credit.grade_end, scale.names, settings)
        remaining = grouped.replace_query(required_values=(end_grade,)).segment_counts
        counts[END_GRADES] = remaining.n_neg, segment_counts.n_neg - remaining.n_neg
    return counts


def _count_join_losses(grouped: GroupedScores, join_statistics: JoinStatistics | None) -> SubjectCounts:
    """Count the outcome rows that no score uses. They belong to no segment, so `grouped` must be overall."""
    segment_counts = grouped.segment_counts
    counts: SubjectCounts = {}
    if join_statistics and (events := join_statistics.events):
        counts["unmatched events"] = np.array([events.in_period - events.unmatched]), np.array([events.unmatched])
        if events.is_panel:
            counts["early events"] = np.array([events.due - events.already]), np.array([events.already])
    if join_statistics and join_statistics.unmatched_labels and segment_counts.rows[RowStatus.UNMATCHED]:
        labels, row_counts = zip(*join_statistics.unmatched_labels)
        by_class = np.bincount(_classify_labels(labels, grouped.settings), row_counts, _NO_CLASS + 1)
        # The outcomes may cover more cases than were scored. Only as many rows as lack an outcome can be lost ones.
        cases_per_row = segment_counts.excluded[:, RowStatus.UNMATCHED] / segment_counts.rows[RowStatus.UNMATCHED]
        scale = cases_per_row * min(1, segment_counts.rows[RowStatus.UNMATCHED] / by_class.sum())
        counts["unmatched positives"] = segment_counts.n_pos, np.rint(by_class[_POSITIVE] * scale)
        counts["unmatched negatives"] = segment_counts.n_neg, np.rint(by_class[_NEGATIVE] * scale)
    return counts


def _estimate_unlabelled_positives(grouped: GroupedScores) -> SubjectCounts:
    """Estimate a lower bound on the positives, beyond the usual rate, among the scored cases that lack a label.

    If that excess is a share x of them, their AUC against the labelled cases is 0.5 + x (AUC - 0.5).
    """
    segment_counts, row_schema = grouped.segment_counts, grouped.query.row_schema
    outcome, outcome_status = row_schema.outcome, row_schema.outcome_status
    if not outcome or not segment_counts.excluded[:, [RowStatus.MISSING, RowStatus.UNMATCHED]].any():
        return {}
    if outcome_status:
        outcome_status = replace(
            outcome_status,
            codes=np.where(outcome_status.codes == RowStatus.UNMATCHED, RowStatus.USED, outcome_status.codes),
        )
    is_unlabelled = replace(outcome, codes=np.where(outcome.codes == NO_VALUE, 1, np.minimum(outcome.codes, 0)))
    by_presence = grouped.replace_query(
        row_schema=replace(row_schema, outcome=is_unlabelled, outcome_status=outcome_status),
        required_values=grouped.population_query.required_values,
    )
    unlabelled_count = by_presence.segment_counts.n_pos
    if not unlabelled_count.any():
        return {}
    presence, auc = build_auc_rows(by_presence), get_float_array(build_auc_rows(grouped), "auc")
    standard_error = np.fmax(get_float_array(presence, "se"), np.sqrt(1 / (12 * unlabelled_count)))
    min_auc_excess = get_float_array(presence, "auc") - 0.5 - _LOWER_BOUND_Z * standard_error
    excess_share = np.nan_to_num(np.clip(divide_or_nan(min_auc_excess, np.where(auc > 0.5, auc - 0.5, np.nan)), 0, 1))
    return {"unlabelled positives": (segment_counts.n_pos, np.rint(excess_share * unlabelled_count))}


def _count_filtered_classes(grouped: GroupedScores, dataset: Dataset) -> SubjectCounts:
    """Count the cases of each class that `where` drops beyond the share that it drops of the other class."""
    field = dataset.plan.filtered_label
    if not field:
        return {}
    labels = dataset.validator.get_distinct_values(field)
    encoding = CategoryEncoding(field, labels, _classify_labels(labels, grouped.settings), _NO_CLASS + 1)
    segment_counts = grouped.engine.count_segments(replace(grouped.query, keys=(encoding,)))
    totals, dropped = (
        np.bincount(segment_counts.numbers, counts, encoding.size)[:_NO_CLASS]
        for counts in (
            segment_counts.cases + segment_counts.excluded.sum(axis=1),
            segment_counts.excluded[:, RowStatus.FILTERED],
        )
    )
    kept = totals - dropped
    excess = np.nan_to_num(np.rint(totals * np.fmax.reduce(divide_or_nan(kept, totals))) - kept)
    return {
        "filtered positives": (kept[[_POSITIVE]], excess[[_POSITIVE]]),
        "filtered negatives": (kept[[_NEGATIVE]], excess[[_NEGATIVE]]),
    }


def _classify_labels(labels: Iterable[str | None], settings: RoleOptions) -> Array:
    """Return the class of each label of rows outside the sample, whose labels are not validated."""
    positives = set(map(normalize_label, settings.positive or ["1"]))
    negatives = set(map(normalize_label, settings.negative if settings.positive else ["0"]))

    def classify_label(label: str) -> int:
        if label in positives:
            return _POSITIVE
        return _NEGATIVE if label in negatives or not (negatives or label in MISSING_TOKENS) else _NO_CLASS

    return np.array([classify_label(normalize_label(label or "")) for label in labels], np.intp)

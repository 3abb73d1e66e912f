"""Constraints on values, which are checked on every engine before any metric is computed."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from rocaudit import limits
from rocaudit.dataset.validator import DataValidator
from rocaudit.engines.base import NO_VALUE, CategoryEncoding, Constraint, ConstraintResult, RowSchema, ValueExpression
from rocaudit.engines.exclusions import RowStatus
from rocaudit.errors import InputError, format_list, format_quantity
from rocaudit.messages import Message, MessageLike, OptionName
from rocaudit.sources.fields import Field

DROP_HINT = Message(t"Fill them in, or pass {OptionName('missing', 'drop')} to exclude and count them.")
FILL_HINT = Message(t"Fill them in, or leave them out with {OptionName('where')}.")


@dataclass(frozen=True)
class ConstraintCheck:
    constraint: Constraint
    problem: MessageLike  # follows the column name and precedes "in N rows"
    hint: MessageLike  # how to fix the rows


def select_due_rows(row_schema: RowSchema) -> CategoryEncoding | None:
    """Return an encoding that selects the rows whose outcome is due, or None if no row has an outcome status."""
    if not row_schema.outcome_status:
        return None
    return replace(
        row_schema.outcome_status, codes=np.where(row_schema.outcome_status.codes == RowStatus.USED, 0, NO_VALUE)
    )


def select_scored_rows(row_schema: RowSchema) -> CategoryEncoding | None:
    """Return an encoding that selects the rows that need a score, or None for all rows.

    A row whose outcome is pending needs a score, since it counts for drift.
    """
    return None if row_schema.outcome_status else row_schema.outcome


def build_missing_checks(row_schema: RowSchema, scores: Sequence[ValueExpression]) -> list[ConstraintCheck]:
    checks = []
    outcome = row_schema.outcome
    if outcome and (outcome.codes == NO_VALUE).any():
        is_labelled = replace(outcome, codes=np.where(outcome.codes == NO_VALUE, NO_VALUE, 0))
        constraint = Constraint(
            ValueExpression(outcome.field, encoding=is_labelled), outcome=select_due_rows(row_schema)
        )
        checks.append(ConstraintCheck(constraint, "has no label", DROP_HINT))
    for score in scores:
        checks.append(
            ConstraintCheck(Constraint(score, outcome=select_scored_rows(row_schema)), "has no value", DROP_HINT)
        )
    return checks


def build_probability_check(row_schema: RowSchema, score: ValueExpression) -> ConstraintCheck:
    return ConstraintCheck(
        Constraint(score, (0, 1), outcome=select_scored_rows(row_schema)),
        "must contain probabilities, but lies outside 0 to 1",
        "Add a % sign to percentages, or divide them by 100.",
    )


def build_row_schema_checks(row_schema: RowSchema) -> list[ConstraintCheck]:
    """Return the checks on the count, cluster and weight columns."""
    checks = []
    counts = [count for count in (row_schema.count, row_schema.pos_count, row_schema.neg_count) if count]
    for count in (replace(count, minus=None) for count in counts):
        checks += [
            ConstraintCheck(Constraint(count), "has no count", "Fill them in; write 0 for none."),
            ConstraintCheck(
                Constraint(count, (0, limits.MAX_EXACT_INTEGER), is_integer=True),
                "must contain whole counts from 0 up, but does not",
                t"For weights, use {OptionName('weight')}.",
            ),
        ]
    if row_schema.neg_count and row_schema.neg_count.minus:
        problem = t"counts fewer cases than {OptionName('pos_count')} has positives"
        hint = t"Are these the negatives ({OptionName('neg_count')})?"
        checks.append(ConstraintCheck(Constraint(row_schema.neg_count, (0, limits.MAX_EXACT_INTEGER)), problem, hint))
    if row_schema.cluster:
        checks.append(
            ConstraintCheck(
                Constraint(ValueExpression(row_schema.cluster), outcome=select_scored_rows(row_schema)),
                "has no cluster",
                FILL_HINT,
            )
        )
    if row_schema.weight:
        checks += [
            ConstraintCheck(
                Constraint(row_schema.weight, outcome=select_scored_rows(row_schema)),
                "has no weight",
                FILL_HINT,
            ),
            ConstraintCheck(
                Constraint(row_schema.weight, (0, sys.float_info.max)),
                "must contain finite weights from 0 up, but does not",
                t"Correct them, or leave them out with {OptionName('where')}.",
            ),
        ]
    return checks


def enforce_constraints(
    validator: DataValidator, checks: Sequence[ConstraintCheck]
) -> dict[Constraint, ConstraintResult]:
    """Return each constraint's result. Raise InputError for the first of `checks` that a row violates."""
    results = validator.engine.check_constraints([check.constraint for check in checks])
    for check, result in zip(checks, results):
        if result.violation_count:
            column = validator.describe_column(check.constraint.expression.field)
            rows = validator.describe_violations(check.constraint, result)
            message = t"{column} {check.problem} in {rows}. {check.hint}"
            raise InputError(message, storable_message=message)
    if (
        sum(result.total for check, result in zip(checks, results) if check.constraint.is_integer)
        > limits.MAX_EXACT_INTEGER
    ):
        raise InputError(
            f"{validator.source.name}: the counts add up to more than the limit of {limits.MAX_EXACT_INTEGER:,}."
        )
    return {check.constraint: result for check, result in zip(checks, results)}


def enforce_unique(validator: DataValidator, fields: Sequence[Field]) -> None:
    """Raise InputError if two rows are equal in all of `fields`."""
    duplicate_count, values = validator.engine.count_duplicates(fields)
    if duplicate_count:
        conditions = [
            pl.col(field.alias).cast(pl.String).eq_missing(None if value is None else str(value))
            for field, value in zip(fields, values)
        ]
        location = validator.locate_first_row(lambda batch: batch.select(pl.all_horizontal(conditions)).to_series())
        raise InputError(
            t"{validator.source.name}: {OptionName('id', format_list(field.column for field in fields))} must be "
            t"unique, but it has duplicates in {format_quantity(duplicate_count, 'row')}, such as "
            t"{format_list('' if value is None else value for value in values)}{location}. Did a join duplicate rows?",
            storable_message=(
                t"{validator.source.name}: {OptionName('id', format_list(field.column for field in fields))} must be "
                t"unique; found {format_quantity(duplicate_count, 'duplicate row')}."
            ),
        )

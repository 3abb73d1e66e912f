"""Evaluate a block's rows: expression values, constraint violations, and class or exclusion state."""

from collections.abc import Callable

import numpy as np

from rocaudit.engines.aggregates import Array
from rocaudit.engines.base import NO_VALUE, CategoryEncoding, Constraint, RowSchema, ScoreQuery, ValueExpression
from rocaudit.engines.exclusions import RowStatus
from rocaudit.engines.histograms import assign_bins
from rocaudit.engines.memory.table import Block, ColumnTable
from rocaudit.sources.fields import FILTER_COLUMN

# A row's *state* is its class if it is used, and otherwise USED_STATES plus the RowStatus that excludes it. A row with
# a count for each class has the state NEGATIVE.
NEGATIVE, POSITIVE = 0, 1
USED_STATES = 2
STATES = USED_STATES + RowStatus.USED

type RowFunction = Callable[[Block], Array]


def make_code_lookup(encoding: CategoryEncoding, entries: Array) -> RowFunction:
    """Return a function that maps each row to the element of `entries` for its distinct value or bin."""
    alias, edges = encoding.field.alias, encoding.edges
    if edges is not None:
        return lambda block: entries.take(assign_bins(block[alias], edges))

    nonzero = np.flatnonzero(entries)
    if len(nonzero) == 1 and np.isfinite(entries[nonzero[0]]):
        # One non-zero entry, as with a binary label. Scaling a comparison is several times faster than a lookup or
        # np.where.
        token, entry = int(encoding.tokens[nonzero[0]]), entries[nonzero[0]]
        return lambda block: np.multiply(block[alias] == token, entry)

    by_token = np.zeros(encoding.tokens.max() + 1, entries.dtype)
    by_token[encoding.tokens] = entries
    return lambda block: by_token.take(block[alias], mode="clip")


def evaluate_expression(expression: ValueExpression, block: Block) -> Array:
    """Return the expression's value for each row as a float, with NaN where it is missing."""
    values = block[expression.field.alias]
    if expression.is_zero:
        return np.zeros(len(values))
    if encoding := expression.encoding:
        values = make_code_lookup(encoding, np.where(encoding.codes < 0, np.nan, encoding.codes))(block)
    if expression.minus:
        values = values - block[expression.minus.alias]
    if expression.scale != 1:
        values = values * expression.scale
    return values


def may_be_missing(expression: ValueExpression, table: ColumnTable) -> bool:
    if expression.is_zero:
        return False
    if expression.encoding:
        return bool((expression.encoding.codes < 0).any())
    return expression.field.alias in table.nullable_columns


def get_constrained_values(constraint: Constraint, block: Block) -> Array:
    """Return the constraint's values, with exempt rows replaced by the valid value nearest to zero."""
    neutral = np.clip(0, *constraint.bounds) if constraint.bounds else 0
    values = evaluate_expression(constraint.expression, block)
    if FILTER_COLUMN in block and not constraint.covers_filtered_rows:
        values = np.where(block[FILTER_COLUMN], values, neutral)
    if constraint.outcome and (constraint.outcome.codes < 0).any():
        has_outcome = make_code_lookup(constraint.outcome, constraint.outcome.codes >= 0)(block)
        values = np.where(has_outcome, values, neutral)
    return values


def find_violations(constraint: Constraint, values: Array) -> Array:
    """Return a mask of the `values` that violate `constraint`."""
    if not constraint.bounds:
        return np.asarray(np.isnan(values))
    lower_bound, upper_bound = constraint.bounds
    is_violation = (values < lower_bound) | (values > upper_bound)
    if constraint.is_integer:
        is_violation |= values > np.floor(values)
    return is_violation


def get_case_counts(row_schema: RowSchema, block: Block, positive: bool) -> Array | None:
    """Return each row's number of cases of one class, or None if each row is one case."""
    class_count = row_schema.pos_count if positive else row_schema.neg_count
    if count := class_count or row_schema.count:
        return evaluate_expression(count, block)
    return None


def make_state_function(query: ScoreQuery, table: ColumnTable, stride: int) -> RowFunction:
    """Return a function that gives each row's state times `stride`. Later exclusions override earlier ones."""
    status_encoding = query.row_schema.outcome_status
    nullable_scores = [score for score in (query.score, *query.required_values) if may_be_missing(score, table)]
    get_label_states = _make_label_state_function(query, stride)
    get_status_states = status_encoding and make_code_lookup(
        status_encoding, _map_status_states(status_encoding) * stride
    )
    future = query.row_schema.future
    is_future = future and make_code_lookup(future, (future.codes == RowStatus.FUTURE).astype(np.uint32))

    def compute_states(block: Block) -> Array:
        states = get_label_states(block)
        for score in nullable_scores:
            used = states <= POSITIVE * stride
            states[used & np.isnan(evaluate_expression(score, block))] = (
                _get_exclusion_state(RowStatus.MISSING) * stride
            )
        if get_status_states:
            status_states = get_status_states(block)
            np.copyto(states, status_states, where=status_states > 0)
        if FILTER_COLUMN in block:
            states[~block[FILTER_COLUMN]] = _get_exclusion_state(RowStatus.FILTERED) * stride
        if is_future:
            states[is_future(block) > 0] = _get_exclusion_state(RowStatus.FUTURE) * stride
        return states

    return compute_states


def _get_exclusion_state(reason: RowStatus) -> int:
    return USED_STATES + reason


def _make_label_state_function(query: ScoreQuery, stride: int) -> RowFunction:
    """Return a function that gives each row's label state times `stride`. Unlabelled data is all NEGATIVE."""
    outcome = query.row_schema.outcome
    if not outcome:
        return lambda block: np.zeros(len(block[query.score.field.alias]), np.uint32)
    states = np.full(len(outcome.codes), _get_exclusion_state(RowStatus.OTHER_LABEL), np.uint32)
    states[outcome.codes == NO_VALUE] = _get_exclusion_state(RowStatus.MISSING)
    if query.negative is None:
        states[outcome.codes >= 0] = NEGATIVE
    else:
        states[outcome.codes == query.negative] = NEGATIVE
    states[outcome.codes == query.positive] = POSITIVE
    return make_code_lookup(outcome, states * stride)


def _map_status_states(status_encoding: CategoryEncoding) -> Array:
    """Return the state for each outcome status, or 0 for a status that does not exclude the row."""
    return np.where(status_encoding.codes == RowStatus.USED, 0, USED_STATES + status_encoding.codes).astype(np.uint32)

"""The states in which a case can end a period: a grade, default, another model, or ended."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rocaudit.config.names import normalize_name
from rocaudit.config.settings import RoleOptions
from rocaudit.dataset.credit_columns import DEFAULT, ENDED, EXIT_STATES, OTHER_MODEL
from rocaudit.dataset.grades import build_numeric_scale, find_grade_index
from rocaudit.dataset.loader import Dataset
from rocaudit.engines.aggregates import Array
from rocaudit.engines.base import NO_VALUE, CategoryEncoding, Constraint, ValueExpression
from rocaudit.errors import InputError, format_list, quote_value
from rocaudit.messages import OptionName
from rocaudit.runtime.logging import log
from rocaudit.sources.parsing.numbers import MISSING_TOKENS


@dataclass(frozen=True)
class EndStates:
    grades: tuple[str, ...]  # safest first
    index_by_start_grade: Array  # the index in `grades` of each grade of the dataset's scale
    index_by_value: Array  # the index in `names` of each distinct `grade_end` value, for a negative case

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.grades, *EXIT_STATES)

    @property
    def default(self) -> int:
        return len(self.grades)


def read_end_states(dataset: Dataset, in_use: Array) -> EndStates:
    """Map the distinct `grade_end` values to end states. `in_use` marks the values that occur in a negative case.

    A positive case ends in default regardless of its end grade, which is often an off-scale code.
    """
    settings, scale, encoding = dataset.settings, dataset.scale, dataset.credit.grade_end
    assert scale and encoding
    values = encoding.distinct_values.to_list()
    exit_states = [
        _find_exit_state(grade_value, scale.names, settings.default_grade, settings.other_model)
        for grade_value in values
    ]
    graded_values = [
        grade_value
        for grade_value, exit_state, is_used in zip(values, exit_states, in_use)
        if is_used and not exit_state
    ]
    grades = settings.grades or build_numeric_scale(
        [*scale.names, *graded_values], settings.is_lower_positive(settings.rating or "")
    )
    _reject_exit_states_in_scale(dataset, grades)
    if unknown := [grade_value for grade_value in graded_values if find_grade_index(grades, grade_value) is None]:
        raise _make_unknown_grade_error(dataset, encoding, unknown)
    if in_use.any() and all(exit_state == ENDED for exit_state, is_used in zip(exit_states, in_use) if is_used):
        log.warning(
            "%s contains no grade, so every case counts as ended", dataset.validator.describe_column(encoding.field)
        )
    for option, value, exit_state in (
        (OptionName("default_grade"), settings.default_grade, DEFAULT),
        (OptionName("other_model"), settings.other_model, OTHER_MODEL),
    ):
        if value and exit_state not in exit_states:
            column = dataset.validator.describe_column(encoding.field)
            log.warning(t"{column} does not contain {quote_value(value)}, the value of {option}")

    def find_state_index(grade_value: str, exit_state: str | None) -> int:
        index = None if exit_state else find_grade_index(grades, grade_value)
        if index is None:
            return len(grades) + EXIT_STATES.index(exit_state or DEFAULT)
        return index

    start_indices = np.array([grades.index(name) for name in scale.names], np.intp)
    return EndStates(
        grades, start_indices, np.array(list(map(find_state_index, values, exit_states, strict=True)), np.intp)
    )


def get_end_grade_quantity(encoding: CategoryEncoding, grades: Sequence[str], settings: RoleOptions) -> ValueExpression:
    """Return an expression that is missing where the `grade_end` value in `encoding` means that the case ended."""
    exit_states = [
        _find_exit_state(grade_value, grades, settings.default_grade, settings.other_model)
        for grade_value in encoding.distinct_values
    ]
    codes = np.array([NO_VALUE if exit_state == ENDED else 0 for exit_state in exit_states])
    return ValueExpression(
        encoding.field, encoding=CategoryEncoding(encoding.field, encoding.distinct_values, codes, 1)
    )


def _find_exit_state(
    grade_value: str | None, grades: Sequence[str], default_grade: str | None, other_model: str | None
) -> str | None:
    if grade_value is None:
        return ENDED
    if grade_value.strip() in grades:
        return None
    for exit_state, value in ((DEFAULT, default_grade), (OTHER_MODEL, other_model)):
        if value and find_grade_index([value], grade_value) is not None:
            return exit_state
    return ENDED if normalize_name(grade_value) in MISSING_TOKENS else None


def _reject_exit_states_in_scale(dataset: Dataset, grades: Sequence[str]) -> None:
    settings = dataset.settings
    for name in (*EXIT_STATES, settings.default_grade, settings.other_model):
        if name in grades:
            raise InputError(
                t"{dataset.source.name}: {quote_value(name)} cannot be both a grade and an exit state. "
                t"Exclude the cases that start in it with {OptionName('where')}, and remove it from "
                t"{OptionName('grades')}."
            )


def _make_unknown_grade_error(dataset: Dataset, encoding: CategoryEncoding, unknown: list[str]) -> InputError:
    codes = np.where(encoding.distinct_values.is_in(unknown).fill_null(False).to_numpy(), NO_VALUE, 0)
    outcome = dataset.row_schema.outcome
    negatives = None
    if outcome:
        negatives = CategoryEncoding(
            outcome.field, outcome.distinct_values, np.where(outcome.codes == 0, 0, NO_VALUE), 1
        )
    constraint = Constraint(
        ValueExpression(encoding.field, encoding=CategoryEncoding(encoding.field, encoding.distinct_values, codes, 1)),
        outcome=negatives,
    )
    (constraint_result,) = dataset.engine.check_constraints([constraint])
    problem = t"are not among {OptionName('grades')}" if dataset.settings.grades else "are not numbers"
    return InputError(
        t"{dataset.validator.describe_column(encoding.field)} has grades that {problem}: {format_list(unknown)}, in "
        t"{dataset.validator.describe_violations(constraint, constraint_result)}. List the whole scale with "
        t"{OptionName('grades')}, safest first. Name the mark of a default with {OptionName('default_grade')}, and "
        t"that of a move to another model with {OptionName('other_model')}."
    )

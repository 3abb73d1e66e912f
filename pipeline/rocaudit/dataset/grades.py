"""Rating scales, ordered from the safest grade to the riskiest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rocaudit.config.names import normalize_name
from rocaudit.dataset.validator import DataValidator
from rocaudit.engines.base import NO_VALUE, CategoryEncoding, ValueExpression
from rocaudit.errors import InputError, format_list
from rocaudit.messages import OptionName
from rocaudit.sources.fields import Field
from rocaudit.sources.parsing.numbers import MISSING_TOKENS

NO_GRADE = "(no grade)"


@dataclass(frozen=True)
class RatingScale:
    names: tuple[str, ...]
    expression: ValueExpression  # the grade's index in `names`

    def find_index(self, text: str) -> int | None:
        return find_grade_index(self.names, text)


def read_scale(validator: DataValidator, field: Field, declared_grades: Sequence[str], descending: bool) -> RatingScale:
    """Return the scale of `field`: `declared_grades`, or else its numeric values in order. Raise InputError for a
    value that is off the scale.
    """
    distinct_values = validator.get_distinct_values(field)
    non_null_values = distinct_values.drop_nulls().to_list()
    names = tuple(declared_grades) or build_numeric_scale(non_null_values, descending)
    fractions = {text.strip() for text in non_null_values if (parse_grade_number(text) or 0) % 1}
    if not declared_grades and len(set(map(parse_grade_number, fractions))) < len(fractions):
        raise InputError(
            t"{validator.describe_column(field)} has grades that are equal as numbers, as 1.1 and 1.10 are. "
            t"List the scale with {OptionName('grades')}."
        )
    indices = {text: find_grade_index(names, text) for text in non_null_values}
    if unknown := [
        text for text, index in indices.items() if index is None and normalize_name(text) not in MISSING_TOKENS
    ]:
        problem = (
            t"grades that are not among {OptionName('grades')}" if declared_grades else "grades that are not numbers"
        )
        raise InputError(
            t"{validator.describe_column(field)} has {problem}: "
            t"{validator.describe_rows_with_values(field, distinct_values, unknown)} {format_list(unknown)}. "
            t"List the whole scale, safest first, as in {OptionName('grades', 'AAA,AA,A')}."
        )
    codes = np.array([NO_VALUE if (index := indices.get(text)) is None else index for text in distinct_values])
    return RatingScale(
        names, ValueExpression(field, encoding=CategoryEncoding(field, distinct_values, codes, len(names)))
    )


def build_numeric_scale(distinct_values: Sequence[str], descending: bool) -> tuple[str, ...]:
    """Return the distinct numbers among `distinct_values`, sorted and in canonical form: "1.0" and "1" are one
    grade.
    """
    numbers = {number for text in distinct_values if (number := parse_grade_number(text)) is not None}
    return tuple(repr(number).removesuffix(".0") for number in sorted(numbers, reverse=descending))


def find_grade_index(names: Sequence[str], text: str) -> int | None:
    """Return the index of `text` in `names`, or None if it is absent or ambiguous.

    An exact match takes precedence over a case-insensitive or numeric one, since a scale may have both Aa and AA.
    """
    if text.strip() in names:
        return names.index(text.strip())
    number = parse_grade_number(text)
    matches = [
        index
        for index, name in enumerate(names)
        if normalize_name(name) == normalize_name(text) or (number is not None and parse_grade_number(name) == number)
    ]
    return matches[0] if len(matches) == 1 else None


def parse_grade_number(text: str) -> float | None:
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None

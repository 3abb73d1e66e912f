"""Parse a list of scores given as an option value, including lists pasted from R, MATLAB or a spreadsheet."""

import re
from typing import Any

import polars as pl

from rocaudit.config.conversion import ensure_list
from rocaudit.errors import InputError, quote_value
from rocaudit.messages import OptionName
from rocaudit.sources.parsing.numbers import NumberFormat, parse_number_columns
from rocaudit.sources.python_values import format_cell

_BRACKETS = re.compile(r"^\s*c?[(\[{]|[)\]}]\s*$")
_GROUPED_IN_THOUSANDS = re.compile(r"-?\d{1,3}(,\d{3})*(\.\d*)?")


def parse_score_list(value: Any, option: OptionName, decimal: str | None) -> pl.DataFrame:
    """Return a frame with one column, `score`, from a string or a sequence of numbers."""
    if isinstance(value, str):
        tokens = _split_values(value, option, decimal)
    else:
        tokens, decimal = [format_cell(value) for value in ensure_list(value)], "."
    frame = pl.Series("score", tokens, pl.String).to_frame()
    number_format = NumberFormat(decimal, point_is_decimal=True)
    (numbers,) = parse_number_columns(
        [frame], {"score": "score"}, number_format, lambda index: t"{option}, value {index + 1}"
    )
    if numbers.is_empty() or numbers["score"].has_nulls():
        raise InputError(t"{option} must list at least one score, and no missing ones.")
    return numbers


def _split_values(value: str, option: OptionName, decimal: str | None) -> list[str]:
    """Split `value` at whitespace and semicolons, and at commas that are not part of a number."""
    text = _BRACKETS.sub("", value).strip()
    tokens = re.split(r",?[;\s]+", text)
    has_semicolons = ";" in text
    has_inner_commas = len(tokens) > 1 and any(re.search(r"\d,\d", token) for token in tokens)
    may_be_thousands = has_inner_commas and all(_GROUPED_IN_THOUSANDS.fullmatch(token) for token in tokens)
    may_be_decimals = has_inner_commas and "." not in text

    if (may_be_thousands or may_be_decimals) and not (decimal or has_semicolons):
        raise InputError(
            t"{option}: commas in {quote_value(text)} could separate values or be part of them. "
            t"Specify the decimal mark with {OptionName('decimal')}."
        )
    commas_belong_to_numbers = decimal == "," or may_be_thousands or (has_inner_commas and has_semicolons)
    if not commas_belong_to_numbers:
        tokens = [part for token in tokens for part in token.split(",")]
    return [token for token in tokens if token]

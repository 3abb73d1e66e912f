"""Patterns for the names of totals rows, and the last-row check for tables without count columns."""

import re
from collections.abc import Callable

import polars as pl

from rocaudit.errors import InputError, quote_value

_TOTAL = r"(grand |sub-? ?)?totals?|total général|sum|summe|gesamt\w*|totaal|totale|.+ total"
_TRANSLATIONS = (
    r"insgesamt|zwischensumme|razem|ogółem|celkem|összesen|totalt|yhteensä|toplam|итого|всего|合计|总计|合計|합계"
)
_AMBIGUOUS = r"total\b.*|all|all .*|overall|portfolio|everything|ensemble|tous|suma|soma|somme|計"

TOTAL_NAME = re.compile(rf"(?i)^\s*({_TOTAL})\s*:?\s*$")
PROBABLE_TOTAL_PATTERN = rf"(?i)^\W*({_TOTAL}|{_TRANSLATIONS})\W*$"
POSSIBLE_TOTAL_PATTERN = rf"(?i)^\W*({_TOTAL}|{_TRANSLATIONS}|{_AMBIGUOUS})\W*$"


def check_last_row(names: pl.Series, format_location: Callable[[int], str]) -> None:
    """Raise InputError if the last of `names`, a table's first column, is unique and matches TOTAL_NAME."""
    name = names.cast(pl.String)[-1] or ""
    if len(names) > 2 and TOTAL_NAME.match(name) and (names.cast(pl.String) == name).sum() == 1:
        raise InputError(
            f"{format_location(len(names) - 1)}: this is a totals row (it is named {quote_value(name.strip())}), "
            "not a case. Delete it."
        )

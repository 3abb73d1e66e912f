"""Infer the type of a string column (integer, number, boolean or date) from all of its values."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import polars as pl

from rocaudit.errors import InputError
from rocaudit.sources.parsing.dates import (
    DatesByText,
    NotDatesError,
    is_excel,
    parse_dates,
    parse_time_of_day,
    strip_time,
)
from rocaudit.sources.parsing.numbers import parse_numbers

_INTEGER_PATTERN = r"^(0|-?[1-9]\d{0,17})$"
_CODE_PATTERN = r"^(0\d+|\d{16,})$"  # as a number, it would lose leading zeros or precision
_DATE_LIKE_PATTERN = r"\w[-/. ].*\d|\d[A-Za-z]{3}|[A-Za-z]{3}\d{4}"
_SERIAL_DATE_PATTERN = r"^[2-6]\d{4}([.,]\d*)?$"  # Excel serial dates from 1954 to 2091
_MAX_DATES = 100_000


@dataclass
class ColumnTypeCandidates:
    """The types that a column may still have. Each `is_*` flag is true until a value contradicts it."""

    date_format: str | None = None
    should_detect_dates: bool = False
    is_empty: bool = True
    is_integer: bool = True
    is_number: bool = True
    is_boolean: bool = True
    is_serial_date: bool = True  # whether every value could be an Excel serial date
    _date_strings: set[str] = field(default_factory=set)

    def update_candidates(self, strings: pl.Series) -> None:
        """Rule out the types that `strings` contradict. They must be trimmed, with null for empty values."""
        strings = strings.drop_nulls()
        self.is_empty = self.is_empty and not len(strings)
        self.is_integer = self.is_integer and bool(strings.str.contains(_INTEGER_PATTERN).all())
        if self.is_number and not self.is_integer:
            self.is_number = try_parse_numbers(strings) is not None and not contains_codes(strings)
        self.is_boolean = self.is_boolean and bool(strings.str.to_lowercase().is_in(["true", "false"]).all())
        self.is_serial_date = self.is_serial_date and bool(strings.str.contains(_SERIAL_DATE_PATTERN).all())
        if self.should_detect_dates and (
            self._date_strings or self.is_serial_date or strings.str.contains(_DATE_LIKE_PATTERN).any()
        ):
            self._date_strings.update(strip_time(strings).unique())
        if len(self._date_strings) > _MAX_DATES:
            self.should_detect_dates, self._date_strings = False, set()

    @property
    def _may_be_dates(self) -> bool:
        is_plain_number = self.is_number and not (self.is_serial_date and is_excel(self.date_format))
        return bool(self._date_strings) and not is_plain_number

    def parse_days(self, describe_value: Callable[[str], str]) -> DatesByText | None:
        """Return the date of each distinct value, or None if this is not a date column. See `parse_dates`."""
        if not self._may_be_dates:
            return None
        try:
            return parse_dates(sorted(self._date_strings), self.date_format, describe_value)
        except NotDatesError as error:
            # Left as strings, dates with one invalid value would be compared lexicographically.
            if error.mostly_dates:
                raise
            return None

    def contains_dates(self) -> bool:
        """Return whether this is a date column, even if it has an invalid value or an ambiguous format."""
        return self._may_be_dates and are_dates(sorted(self._date_strings), self.date_format)


def are_dates(strings: Iterable[str], date_format: str | None, allows_invalid: bool = True) -> bool:
    """Return whether `strings` are dates, even if their format is ambiguous.

    If `allows_invalid`, it is enough that most of them are. The error is then raised when the column is read.
    """
    try:
        return bool(parse_dates(strings, date_format, str))
    except NotDatesError as error:
        return error.mostly_dates and allows_invalid
    except InputError:
        return True


def contains_codes(strings: pl.Series) -> bool:
    """Return whether any of `strings` is a code of digits, such as "007", that parsing as a number would alter."""
    return strings.str.contains(_CODE_PATTERN).any()


def iterate_number_parses(strings: pl.Series, max_failure_count: int = 0) -> Iterator[tuple[str, pl.Series]]:
    """Yield (decimal mark, numbers) for each mark with which at most `max_failure_count` of `strings` are invalid."""
    for mark in ".,":
        numbers, failed = parse_numbers(strings, mark)
        if len(failed) <= max_failure_count:
            yield mark, numbers


def try_parse_numbers(strings: pl.Series) -> pl.Series | None:
    """Parse `strings` with the first decimal mark that is valid for all of them. Return None if neither is."""
    return next((numbers for _, numbers in iterate_number_parses(strings)), None)


def trim_strings(strings: pl.Series) -> pl.Series:
    return strings.cast(pl.String).str.strip_chars().replace("", None)


def convert_to_timestamps(strings: pl.Series, dates: DatesByText) -> pl.Series:
    """Convert `strings` to timestamps using `dates`. A column of months becomes YYYY-MM strings, as in a query."""
    if all(date.day == 1 and _is_year_month(text) for text, date in dates.items()):
        months = {text: f"{date:%Y-%m}" for text, date in dates.items()}
        return strings.replace_strict(months, default=None, return_dtype=pl.String)
    midnight = strip_time(strings).replace_strict(dates, default=None, return_dtype=pl.Date).cast(pl.Datetime("us"))
    return midnight + parse_time_of_day(strings)


def _is_year_month(text: str) -> bool:
    parts = re.findall(r"\d+|[^\W\d]+", text)
    return len(parts) == 2 and not re.match(_SERIAL_DATE_PATTERN, text)

"""Dates written as a count of days or seconds. The number does not give its unit and epoch, so --date-format must."""

import datetime
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

import polars as pl

from rocaudit.messages import Message, MessageLike, OptionName

NUMBER_PATTERN = r"^-?[0-9]+([.,][0-9]*)?([eE][+]?[0-9][0-9]?)?$"
_UNIX_EPOCH = datetime.date(1970, 1, 1)
_SECONDS_PER_DAY = 86_400
_SUGGESTED_YEARS = range(1990, 2061)  # an error suggests a format only if it gives one of these years


class NumericDateFormat(NamedTuple):
    description: str
    epoch: datetime.date
    units_per_day: int = 1
    valid_days: range = range(-25_567, 2_932_897)  # counted from `epoch`; from 1970, the years 1900 to 9999

    def parse_date(self, text: str) -> datetime.date | None:
        """Return the UTC date, or None if `text` is not a number within `valid_days`."""
        if not re.match(NUMBER_PATTERN, text := text.strip()):
            return None
        numerator, denominator = Decimal(text.replace(",", ".")).as_integer_ratio()
        days = numerator // (denominator * self.units_per_day)
        return self.epoch + datetime.timedelta(days) if days in self.valid_days else None

    def truncate_to_days(self, values: pl.Series) -> pl.Series:
        """Round timestamps down to midnight, so that the limit on distinct values applies to days."""
        if self.units_per_day == 1:
            return values
        if values.dtype.is_integer() or values.dtype == pl.Float64:
            numbers = values.cast(pl.Int64, strict=False) if values.dtype.is_integer() else values
            return numbers // self.units_per_day * self.units_per_day
        if not isinstance(values.dtype, pl.String | pl.Categorical):
            return values
        strings = values.cast(pl.String)
        integers = strings.str.replace(r"^(\d+)[.,]\d*$", "$1").cast(pl.Int64, strict=False)
        return self.truncate_to_days(integers).cast(pl.String).fill_null(strings)

    def convert_to_datetimes(self, values: pl.Series) -> pl.Series:
        """Convert numbers or their text to timestamps. Any other value becomes null."""
        numbers = values.cast(pl.String).str.replace(",", ".").cast(pl.Float64, strict=False)
        microseconds = (numbers * (_SECONDS_PER_DAY * 10**6 / self.units_per_day)).round().cast(pl.Int64, strict=False)
        return microseconds.cast(pl.Duration("us")) + datetime.datetime.combine(self.epoch, datetime.time())


NUMERIC_DATE_FORMATS = {
    "excel": NumericDateFormat("Excel's day number", datetime.date(1899, 12, 30), valid_days=range(10_000, 100_000)),
    "sas": NumericDateFormat("days since 1960, as in SAS and Stata", datetime.date(1960, 1, 1)),
    "epoch-days": NumericDateFormat("days since 1970", _UNIX_EPOCH),
    "epoch-s": NumericDateFormat("seconds since 1970", _UNIX_EPOCH, _SECONDS_PER_DAY),
    "epoch-ms": NumericDateFormat("milliseconds since 1970", _UNIX_EPOCH, _SECONDS_PER_DAY * 10**3),
    "epoch-us": NumericDateFormat("microseconds since 1970", _UNIX_EPOCH, _SECONDS_PER_DAY * 10**6),
    "epoch-ns": NumericDateFormat("nanoseconds since 1970", _UNIX_EPOCH, _SECONDS_PER_DAY * 10**9),
}


def get_numeric_date_format(date_format: str | None) -> NumericDateFormat | None:
    return NUMERIC_DATE_FORMATS.get((date_format or "").lower())


def parse_numeric_dates(strings: Sequence[str], numeric_format: NumericDateFormat) -> dict[str, datetime.date]:
    """Return the date of each text that is valid in `numeric_format`."""
    dates = {text: date for text in strings if (date := numeric_format.parse_date(text))}
    # With a unit 1,000 times too small, every date up to 2136 falls in January or February 1970.
    is_unit_too_fine = all(abs((date - _UNIX_EPOCH).days) <= 60 for date in dates.values())
    return {} if numeric_format.units_per_day > 1 and is_unit_too_fine else dates


def suggest_numeric_date_formats(strings: Sequence[str]) -> Message:
    """Return a sentence for each format that gives plausible years, or an empty message if none does."""
    sample = strings[:: len(strings) // 100 + 1]
    suggestions: list[MessageLike] = []
    for name, numeric_format in NUMERIC_DATE_FORMATS.items():
        dates = filter(None, map(numeric_format.parse_date, sample))
        if year := max((date.year for date in dates if date.year in _SUGGESTED_YEARS), default=None):
            suggestions += [
                " ",
                t"If it is {numeric_format.description} (giving {year}), pass {OptionName('date_format', name)}.",
            ]
    return Message(*suggestions[1:])

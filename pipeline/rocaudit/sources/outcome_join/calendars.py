"""Convert dates to integers. Every format is parsed here, so the SQL needs no dialect-specific date functions."""

import datetime
from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from rocaudit.sources.parsing.dates import parse_dates

_SCHEMA = {"token": pl.String, "cohort": pl.String, "days": pl.Int64, "months": pl.Int64, "day_of_month": pl.Int64}


class DateParts(NamedTuple):
    cohort: str  # the month, such as 2026-07
    days: int  # the proleptic Gregorian ordinal
    months: int  # 12 * year + month
    day_of_month: int


class AsOfParts(NamedTuple):
    days: int
    months: int
    day_of_month: int
    ends_month: bool


def split_date(date: datetime.date) -> DateParts:
    return DateParts(f"{date.year:04}-{date.month:02}", date.toordinal(), 12 * date.year + date.month, date.day)


def split_as_of(date: datetime.date) -> AsOfParts:
    parts = split_date(date)
    ends_month = date == datetime.date.max or (date + datetime.timedelta(1)).day == 1
    return AsOfParts(parts.days, parts.months, parts.day_of_month, ends_month)


def build_calendar(
    date_strings: list[str], date_format: str | None, describe_invalid_date: Callable[[str], str]
) -> pl.DataFrame:
    """Return the DateParts of each of `date_strings`. A missing-value token gets no row; an invalid date raises."""
    dates = parse_dates(date_strings, date_format, describe_invalid_date)
    return pl.DataFrame([(text, *split_date(date)) for text, date in dates.items()], _SCHEMA, orient="row")

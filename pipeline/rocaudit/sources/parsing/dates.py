"""Parse dates from strings. A column that is valid in two formats with different results is an error."""

import datetime
import re
from collections.abc import Callable, Iterable

import polars as pl

from rocaudit.errors import InputError, quote_value
from rocaudit.messages import MessageLike, OptionName
from rocaudit.sources.parsing.numbers import MISSING_TOKENS
from rocaudit.sources.parsing.numeric_dates import (
    get_numeric_date_format,
    parse_numeric_dates,
    suggest_numeric_date_formats,
)

_EXCEL_FORMAT = "excel"  # the --date-format value for Excel serial dates

# Applied after `_normalize_separators`. In _MONTH_NAME_FORMATS, M is an abbreviated or full month name.
_NUMERIC_FORMATS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%Y %m", "%m %Y", "%YM%m")
_MONTH_NAME_FORMATS = ("%d M %Y", "M %d %Y", "%d M %y", "%Y M %d", "M %Y", "%Y M", "%dM%Y", "%dM%y", "M%Y", "%YM")
_FORMATS = (
    *_NUMERIC_FORMATS,
    *(pattern.replace("M", month) for pattern in _MONTH_NAME_FORMATS for month in ("%b", "%B")),
)

_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b", re.IGNORECASE)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
# SAS joins the time to the date with a colon: 31JAN2020:09:30:00.
_TIME_OF_DAY = r"(?:[T\s,]+|:)(?<hour>\d{1,2}):(?<minute>\d\d)(?::(?<second>\d\d(?:\.\d+)?))?\s*(?<half>(?i)[ap]m)?.*$"
_MAX_PARSE_FAILURES = 20  # a format is abandoned after this many values fail to parse

type DatesByText = dict[str, datetime.date]


class NotDatesError(InputError):
    """No single format parses all values of a column. Unlike an ambiguous format, this may mean it has no dates."""

    def __init__(self, message: MessageLike, mostly_dates: bool) -> None:
        super().__init__(message)
        self.mostly_dates = mostly_dates


def strip_time(strings: pl.Series) -> pl.Series:
    return strings.str.replace(_TIME_OF_DAY, "")


def parse_time_of_day(strings: pl.Series) -> pl.Series:
    """Return the time of day in each of `strings` as a duration since midnight, or zero if it has none."""
    clock_hour = pl.col("hour").cast(pl.Int64)
    meridiem = pl.col("half").str.to_lowercase()
    hour = pl.when(meridiem == "am").then(clock_hour % 12).when(meridiem == "pm").then(clock_hour % 12 + 12)
    minutes = hour.otherwise(clock_hour) * 60 + pl.col("minute").cast(pl.Int64)
    seconds = minutes * 60 + pl.col("second").cast(pl.Float64).fill_null(0)
    microseconds = (seconds.fill_null(0) * 1e6).round().cast(pl.Int64)
    time_parts = strings.str.extract_groups(_TIME_OF_DAY).struct.unnest()
    return time_parts.select(pl.duration(microseconds=microseconds)).to_series()


def is_excel(date_format: str | None) -> bool:
    return (date_format or "").lower() == _EXCEL_FORMAT


def parse_dates(
    distinct_values: Iterable[str], date_format: str | None, describe_value: Callable[[str], str]
) -> DatesByText:
    """Return the date of each non-missing value, in `date_format` or else in the format that parses them all.

    Raise NotDatesError if no format does, and InputError if two formats give different dates. `describe_value`
    returns the start of an error message: a value with its location.
    """
    values = [text for text in distinct_values if text.strip().lower() not in MISSING_TOKENS]
    # Values of a date type arrive in ISO format, which is accepted alongside any other format.
    iso_dates = {text: date for text in values if _ISO_DATE.fullmatch(text) and (date := _parse_date(text, "%Y-%m-%d"))}
    if date_format:
        candidates = [iso_dates | _parse_with_format(values, date_format)]
    else:
        candidates = [
            iso_dates | dates for dates in _parse_with_all_formats([text for text in values if text not in iso_dates])
        ]
    complete = [dates for dates in candidates if len(dates) == len(values)]
    if not complete:
        raise _make_not_dates_error(values, max(candidates, key=len), date_format, describe_value)
    first, *others = complete
    for other in others:
        for text in values:
            if other[text] != first[text]:
                raise InputError(
                    t"{describe_value(text)}, which could be {first[text]} or {other[text]}. Specify the format with "
                    t"{OptionName('date_format')}, such as {quote_value(_suggest_format(text, 'dm'))} or "
                    t"{quote_value(_suggest_format(text, 'md'))}."
                )
    return first


def _parse_with_format(values: list[str], date_format: str) -> DatesByText:
    if numeric_format := get_numeric_date_format(date_format):
        return parse_numeric_dates(values, numeric_format)
    pattern = re.sub(r"[T\s,:]*%[HIT].*", "", date_format)
    return {text: date for text in values if (date := _parse_date(text.strip(), pattern))}


def _parse_with_all_formats(values: list[str]) -> list[DatesByText]:
    normalized = {text: _normalize_separators(text) for text in values}
    patterns = list(_FORMATS)
    if all(re.fullmatch(r"\d\d-\d\d-\d\d", text.strip()) for text in values):
        patterns.append("%y %m %d")
    return [_parse_until_failures(normalized, pattern) for pattern in patterns]


def _make_not_dates_error(
    values: list[str], parsed: DatesByText, date_format: str | None, describe_value: Callable[[str], str]
) -> NotDatesError:
    text = next(text for text in values if text not in parsed)
    suggestion = suggest_numeric_date_formats([value for value in values if value not in parsed])
    if date_format and suggestion:
        problem = t"is not a date in {OptionName('date_format', date_format)}. {suggestion}"
    elif date_format:
        problem = t"is not a date in the format {date_format}. Correct it, or pass {OptionName('date_format')}."
    elif suggestion:
        problem = t"is a number. {suggestion}"
    else:
        problem = (
            t"is not a date, or not in the same format as the others. Correct it, or pass {OptionName('date_format')}."
        )
    return NotDatesError(t"{describe_value(text)}, which {problem}", mostly_dates=2 * len(parsed) >= len(values))


def _normalize_separators(text: str) -> str:
    """Return the year, month and day of `text`, in their original order, separated by single spaces."""
    text = _WEEKDAY.sub("", text.strip())
    text = re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text)
    text = re.sub(r"^((?:19|20)\d\d|9999)(\d\d)(\d\d)?$", r"\1 \2 \3", text)  # 20260731 and 202607
    text = re.sub(r"[-/.,\s年月日]+", " ", text)
    return re.sub(r"(?i)\bsept\b", "sep", text).strip()


def _parse_until_failures(normalized: dict[str, str], pattern: str) -> DatesByText:
    """Return the dates that parse with `pattern`, stopping after _MAX_PARSE_FAILURES failures."""
    dates = {}
    failure_count = 0
    for text, normalized_text in normalized.items():
        if date := _parse_date(normalized_text, pattern):
            dates[text] = date
        else:
            failure_count += 1
        if failure_count > _MAX_PARSE_FAILURES:
            break
    return dates


def _parse_date(text: str, pattern: str) -> datetime.date | None:
    try:
        return datetime.datetime.strptime(text, pattern).date()
    except ValueError, re.error:
        return None


def _suggest_format(text: str, order: str) -> str:
    separator = re.sub(r"[\w\s]", "", text)[:1] or " "
    year = "%Y" if re.search(r"\d{4}", text) else "%y"
    return separator.join([f"%{order[0]}", f"%{order[1]}", year])

"""Dates in SAS, Stata and SPSS files. Each is stored as a number, and its display format gives the unit and epoch."""

import datetime
import re
from collections.abc import Callable
from functools import partial

import polars as pl

type Converter = Callable[[pl.Expr], pl.Expr]

_SAS_AND_STATA_EPOCH = datetime.datetime(1960, 1, 1)
_SPSS_EPOCH = datetime.datetime(1582, 10, 14)
_MICROSECONDS_PER_DAY = 86_400 * 10**6
# About 100,000 years. Clipping to it prevents overflow, and the value is still rejected as out of range.
_MAX_MICROSECONDS = 3e18
# The (year, month) on whose first day each leap second had elapsed.
_LEAP_SECOND_MONTHS = sorted(
    [(year, 7) for year in (1972, 1981, 1982, 1983, 1985, 1992, 1993, 1994, 1997, 2012, 2015)]
    + [(year, 1) for year in (*range(1973, 1981), 1988, 1990, 1991, 1996, 1999, 2006, 2009, 2017)]
)


def _convert_to_datetime(values: pl.Expr, epoch: datetime.datetime, unit_microseconds: int) -> pl.Expr:
    microseconds = (values * unit_microseconds).clip(-_MAX_MICROSECONDS, _MAX_MICROSECONDS).round().cast(pl.Int64)
    return pl.lit(epoch) + pl.duration(microseconds=microseconds)


_convert_sas_seconds = partial(_convert_to_datetime, epoch=_SAS_AND_STATA_EPOCH, unit_microseconds=10**6)
_convert_spss_seconds = partial(_convert_to_datetime, epoch=_SPSS_EPOCH, unit_microseconds=10**6)
_convert_milliseconds = partial(_convert_to_datetime, epoch=_SAS_AND_STATA_EPOCH, unit_microseconds=10**3)


def _convert_days(days: pl.Expr) -> pl.Expr:
    return _convert_to_datetime(days.floor(), _SAS_AND_STATA_EPOCH, _MICROSECONDS_PER_DAY).dt.date()


def _convert_leap_milliseconds(milliseconds: pl.Expr) -> pl.Expr:
    """Convert Stata's %tC, which includes leap seconds. 23:59:60 becomes 23:59:59."""
    starts = [
        ((datetime.datetime(year, month, 1) - _SAS_AND_STATA_EPOCH).total_seconds() + index) * 1000
        for index, (year, month) in enumerate(_LEAP_SECOND_MONTHS)
    ]
    return _convert_milliseconds(milliseconds - 1000 * pl.sum_horizontal(milliseconds >= start for start in starts))


def _convert_periods(periods: pl.Expr, month_count: int) -> pl.Expr:
    """Return the first day of each period of `month_count` months, counted from January 1960."""
    months = (periods.floor() * month_count).clip(-1e6, 1e6).cast(pl.Int64)
    return pl.date(1960 + months // 12, months % 12 + 1, 1)


def _convert_weeks(weeks: pl.Expr) -> pl.Expr:
    """Return the first day of each Stata week. Every year has 52, and week 1 starts on 1 January."""
    return _convert_periods(weeks // 52, 12) + pl.duration(days=(weeks.floor() % 52).cast(pl.Int64, strict=False) * 7)


# Patterns that must match the entire display format, in order of precedence. Times of day and durations stay numbers.
_SAS_WIDTH = r"\d*(\.\d*)?"
_SAS_FORMATS: dict[str, Converter] = {
    r"(?i)(DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WEEKV|WKDATX|YEAR|YYQC)|(B|E|IS|ND)8601(DN|DT|DX|DZ|LX)"
    rf"|NLDATM[A-Z]*|[A-Z]{{3}}DFDT|J(DATEYT|NENGOT)W?){_SAS_WIDTH}": _convert_sas_seconds,
    r"(?i)(DATE|DAY|DOWNAME|HDATE|HEBDATE|(PD)?JUL(DAY|IAN|G|I)|MINGUO|MONNAME|MONTH|MONYY|NENGO|QTRR?|YEAR|YYMON"
    r"|WEEKDAY|WEEKDAT[EX]|WORDDAT[EX]|(YY)?WEEK[UVW]|YYQZ|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?"
    r"|(B|E|IS|ND)8601DA|NLDATE[A-Z]*|[A-Z]{3}DF(DD|DE|DN|DWN|MN|MY|WDX|WKX)"
    rf"|JDATE[A-Z]+|JNENGOW?){_SAS_WIDTH}": _convert_days,
}
_STATA_FORMATS: dict[str, Converter] = {
    r"%-?tc.*": _convert_milliseconds,
    r"%-?tC.*": _convert_leap_milliseconds,
    r"%-?t?d.*": _convert_days,
    r"%-?tw.*": _convert_weeks,
    r"%-?tm.*": partial(_convert_periods, month_count=1),
    r"%-?tq.*": partial(_convert_periods, month_count=3),
    r"%-?th.*": partial(_convert_periods, month_count=6),
    r"%-?ty.*": lambda years: _convert_periods(years - 1960, 12),
}
_SPSS_FORMATS: dict[str, Converter] = {
    r"(DATETIME|YMDHMS)[\d.]*": _convert_spss_seconds,
    r"([AEJS]?DATE|QYR|MOYR|WKYR)[\d.]*": lambda seconds: _convert_spss_seconds(seconds).dt.date(),
}
_PATTERNS_BY_FILE_FORMAT = {"sas7bdat": _SAS_FORMATS, "xpt": _SAS_FORMATS, "dta": _STATA_FORMATS, "sav": _SPSS_FORMATS}


def find_date_converter(file_format: str, display_format: str | None) -> Converter | None:
    """Return the conversion from Float64 to Date or Datetime, or None if `display_format` is not a date format."""
    for pattern, converter in _PATTERNS_BY_FILE_FORMAT[file_format].items():
        if re.fullmatch(pattern, display_format or ""):
            return converter
    return None

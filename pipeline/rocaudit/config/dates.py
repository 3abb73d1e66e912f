"""Parse relative dates such as `yesterday`, date ranges, and placeholders such as `{as_of-21d}` in a URI."""

import calendar
import datetime
import itertools
import re

from rocaudit.errors import InputError, quote_value

MAX_DATES = 10_000  # in one range
_DURATION_PATTERN = r"(\d{1,5})([dwmy])"
_PLACEHOLDER_PATTERN = re.compile(r"(?<!\$)\{as_of(?!\w)([^{}]*)\}")
_SHIFT_AND_FORMAT_PATTERN = re.compile(rf"\s*(?:([+-])\s*{_DURATION_PATTERN})?\s*(?::(%.*))?")

Dates = tuple[datetime.date, ...]


def shift_date(date: datetime.date, amount: int, unit: str) -> datetime.date:
    """Return `date` shifted by `amount` of `unit`: d, w, m or y. With m or y, a month's last day maps to a month's
    last day.
    """
    if unit in "dw":
        return date + datetime.timedelta(days=amount * {"d": 1, "w": 7}[unit])
    months = date.year * 12 + date.month - 1 + amount * {"m": 1, "y": 12}[unit]
    year, month = months // 12, months % 12 + 1
    last_day = calendar.monthrange(year, month)[1]
    if date.day == calendar.monthrange(date.year, date.month)[1]:
        return datetime.date(year, month, last_day)
    return datetime.date(year, month, min(date.day, last_day))


def parse_date_or_range(value: str | datetime.date) -> datetime.date | Dates:
    """Return one date, or every date of FIRST..LAST. A range may end in a step, such as /7d or /1m."""
    match = re.fullmatch(rf"(.+?)\.\.(.+?)(?:/{_DURATION_PATTERN})?", str(value))
    if not match:
        return parse_date(value)
    first, last = parse_date(match[1]), parse_date(match[2])
    step, unit = int(match[3] or 1), match[4] or "d"
    if first > last or not step:
        raise ValueError("a range runs from the earlier date to the later, as in 2026-11-01..2026-11-30.")
    candidates = (shift_date(first, count * step, unit) for count in range(MAX_DATES + 1))
    try:
        dates = tuple(itertools.takewhile(lambda date: date <= last, candidates))
    except OverflowError:
        raise ValueError("the range runs past the year 9999.") from None
    if len(dates) > MAX_DATES:
        raise ValueError(f"a range may contain up to {MAX_DATES:,} dates.")
    return dates


def parse_date(value: str | datetime.date) -> datetime.date:
    if isinstance(value, datetime.datetime):
        return value.date()
    text = str(value).strip().lower()
    today = datetime.date.today()
    if text == "today":
        return today
    if text == "yesterday":
        return shift_date(today, -1, "d")
    try:
        if match := re.fullmatch(rf"today-{_DURATION_PATTERN}", text):
            return shift_date(today, -int(match[1]), match[2])
        return datetime.date.fromisoformat(text.upper())
    except ValueError, OverflowError:
        raise ValueError(f"{quote_value(value)} is not a date. Write YYYY-MM-DD, yesterday or today-21d.") from None


def get_max_current_date() -> datetime.date:
    """Return today's date at UTC+14. Any later date is in the future in every time zone."""
    return datetime.datetime.now(datetime.timezone(datetime.timedelta(hours=14))).date()


def expand_date_placeholders(text: str, as_of: datetime.date) -> str:
    """Replace each `{as_of}` in `text` with `as_of`, shifted and formatted as in `{as_of-1m:%Y/%m}`."""

    def expand_placeholder(placeholder: re.Match[str]) -> str:
        message = f"{quote_value(placeholder[0])} is not a date. Write {{as_of}}, {{as_of-21d}} or {{as_of-1m:%Y/%m}}."
        parts = _SHIFT_AND_FORMAT_PATTERN.fullmatch(placeholder[1])
        if not parts:
            raise InputError(message)
        sign, amount, unit, date_format = parts.groups()
        try:
            date = shift_date(as_of, int(sign + amount), unit) if sign else as_of
        except ValueError, OverflowError:
            raise InputError(message) from None
        return format(date, date_format or "")

    return _PLACEHOLDER_PATTERN.sub(expand_placeholder, text)

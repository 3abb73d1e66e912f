"""Relative dates and ranges."""

from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rocaudit import InputError
from rocaudit.config.dates import expand_date_placeholders, parse_date_or_range


def test_relative_dates_count_back_from_today():
    today = date.today()
    assert [parse_date_or_range(text) for text in ("today", "Yesterday", "today-21d")] == [
        today - timedelta(days) for days in (0, 1, 21)
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2028-02-28..2028-03-01", "2028-02-28 2028-02-29 2028-03-01"),
        ("2026-01-01..2026-01-01", "2026-01-01"),
        ("2026-01-05..2026-01-20/1w", "2026-01-05 2026-01-12 2026-01-19"),
        ("2026-02-28..2026-04-30/1m", "2026-02-28 2026-03-31 2026-04-30"),
        ("2026-01-30..2026-03-31/1m", "2026-01-30 2026-02-28 2026-03-30"),
    ],
)
def test_range_expands_by_its_step(text, expected):
    assert " ".join(map(str, parse_date_or_range(text))) == expected


@given(st.dates(date(2000, 1, 1), date(2100, 1, 1)), st.integers(0, 400))
def test_range_includes_both_ends_and_every_day_between(first, length):
    days = [first + timedelta(count) for count in range(length + 1)]
    assert list(parse_date_or_range(f"{first}..{days[-1]}")) == days


@pytest.mark.parametrize(
    "text", ["2026-02-02..2026-02-01", "2026-01-01..", "2026-01-01..2026-02-01/0d", "1000-01-01..2026-01-01", "soon"]
)
def test_invalid_date_or_range_is_rejected(text):
    with pytest.raises(ValueError, match=r"date|range"):
        parse_date_or_range(text)


def test_placeholders_are_shifted_and_formatted():
    text = "{as_of}/{as_of-21d}/{as_of+1w}/{as_of-1m:%Y%m%d}/{as_of:%m}/${as_of}/{other}"
    assert (
        expand_date_placeholders(text, date(2026, 3, 31))
        == "2026-03-31/2026-03-10/2026-04-07/20260228/03/${as_of}/{other}"
    )


@pytest.mark.parametrize("text", ["{as_of-21}", "{as_of-3 weeks}", "{as_of-99999y}"])
def test_malformed_placeholder_is_rejected(text):
    with pytest.raises(InputError, match="as_of-21d"):
        expand_date_placeholders(text, date(2026, 3, 31))

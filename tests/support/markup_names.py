"""A validation whose user-supplied text looks like HTML, template, math or formula markup."""

import polars as pl

import rocaudit
from tests.support.frames import DEFAULT_COLUMNS, make_scored_frame

MARKUP_NAMES = [
    "age<limit",
    "R&D",
    "tier $$",
    "{{ 7*7 }}",
    "=1+1",
    "O'Brien",
    "<script>alert(1)</script>",
    "<r>x</r>",
    "W" * 120,
]


def validate_markup_names():
    frame = make_scored_frame(1800).with_columns(
        pl.Series('a"b', MARKUP_NAMES).gather(pl.int_range(1800, eager=True) % len(MARKUP_NAMES))
    )
    report_options = {"title": "</title><b>Q4</b>", "commentary": "{{ 1+1 }} <img src=x>", "paper": "Letter"}
    return rocaudit.validate(frame, **DEFAULT_COLUMNS, by='a"b', report=report_options)

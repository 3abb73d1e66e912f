"""A pattern-matched column that is derived from the outcome is reported as a leak and not searched for slices."""

import numpy as np
import polars as pl
import pytest

import rocaudit
from tests.support.frames import DEFAULT_COLUMNS, make_scored_frame


def make_leaky_frame(rate=0.03):
    frame = make_scored_frame(8000, rate=rate).select("y", "s", "t", "g")
    generator = np.random.default_rng(1)
    is_default, uniform = frame["y"].to_numpy() == 1, generator.random(frame.height)
    return frame.with_columns(
        days_past_due=np.where(is_default, 90 + uniform * 200, np.maximum(uniform * 400 - 311, 0)).astype(int),
        recovery=np.where(is_default & (uniform < 0.5), uniform * 5000, 0),
        status=pl.Series(np.where(is_default, np.where(uniform < 0.5, "written off", "in collection"), "current")),
        closed=pl.when(y=1).then(pl.date(2026, 1, 1) + pl.duration(days=pl.int_range(pl.len()) % 200)),
    )


LEAKS = ["closed", "days_past_due", "recovery", "status"]


def test_slices_names_leaks_and_does_not_search_them(engine_source, caplog):
    table = rocaudit.slices(**engine_source(make_leaky_frame()), **DEFAULT_COLUMNS, feature="*")
    assert table.is_empty()
    assert [message.split('"')[1] for message in caplog.messages if "probable leak" in message] == LEAKS


@pytest.mark.parametrize("rate", [0.03, 0.5])
def test_validate_lists_leaks_and_raises_no_slice(rate):
    tables = rocaudit.validate(make_leaky_frame(rate), **DEFAULT_COLUMNS, feature="*").tables
    assert tables["features_skipped"].filter(pl.col("reason").str.contains("leak"))["feature"].to_list() == LEAKS
    assert tables["slices"].is_empty()


def test_named_feature_is_searched_even_if_it_looks_like_a_leak():
    table = rocaudit.slices(make_leaky_frame(), **DEFAULT_COLUMNS, feature=["*", "days_past_due"])
    assert "days_past_due" in table["rule"][0]


@pytest.mark.parametrize("rate", [0.02, 0.5])
def test_strong_feature_that_the_score_uses_is_not_a_leak(rate, caplog):
    frame = make_scored_frame(8000, shift=4, rate=rate).select("y", "s", "t", "g")
    rocaudit.slices(frame, **DEFAULT_COLUMNS, feature="*")
    assert "leak" not in caplog.text

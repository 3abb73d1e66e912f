"""Feature selection and range checks depend on the kept rows only, and not on their order."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rocaudit
from tests.support.frames import assert_frames_close, make_scored_frame


def make_panel(account_count=20_000, month_count=3):
    random = np.random.default_rng(0)
    row_count = account_count * month_count
    return pl.DataFrame(
        {
            "account": np.tile(np.arange(account_count) + 700_000, month_count),
            "month": np.repeat(np.arange(month_count), account_count),
            "income": np.tile(random.integers(20_000, 200_000, account_count), month_count),
            "balance": random.integers(0, 50_000, row_count),
            "utilisation": random.random(row_count),
        }
    )


def get_feature_kinds(**options):
    return dict(rocaudit.features(feature="*", **options).select("feature", "kind").rows())


@pytest.mark.parametrize("sort_column", ["account", "month"])
def test_panel_account_number_is_skipped_in_any_sort_order(engine_source, sort_column):
    assert list(get_feature_kinds(**engine_source(make_panel().sort(sort_column)))) == [
        "month",
        "income",
        "balance",
        "utilisation",
    ]


@pytest.mark.parametrize("descending", [False, True])
def test_csv_column_types_do_not_depend_on_first_rows(descending):
    index = pl.int_range(pl.len())
    frame = make_panel().with_columns(
        postcode=index.cast(pl.String).str.zfill(5),
        reference=pl.when(index < 30_000).then(index.cast(pl.String)).otherwise(pl.format("A{}", index)),
        late_amount=pl.when(index >= 30_000).then("utilisation"),
        mostly_dates=pl.when(index < 30_000).then(20250101).otherwise(7),
    )
    (frame.reverse() if descending else frame).write_csv("panel.csv")
    expected = ["month", "income", "balance", "utilisation", "late_amount", "mostly_dates"]
    assert get_feature_kinds(source="panel.csv") == dict.fromkeys(expected, "number")


@settings(max_examples=8)
@given(seed=st.integers(0, 1000), month_count=st.integers(1, 4), sort_column=st.sampled_from(make_panel(1).columns))
def test_row_order_never_changes_feature_selection(seed, month_count, sort_column):
    panel = make_panel(24_000 // month_count, month_count)
    shuffled = panel.sample(fraction=1, shuffle=True, seed=seed)
    assert get_feature_kinds(source=panel.sort(sort_column)) == get_feature_kinds(source=shuffled)


def test_where_selects_the_same_features_as_the_filtered_table(engine_source):
    index = pl.int_range(pl.len())
    frame = make_panel(2_000).with_columns(
        product=pl.when(month=0).then(pl.format("p{}", index % 3)).otherwise(pl.format("free text {}", index)),
        sequence=pl.when(month=0).then(index).otherwise(0),
    )
    filtered = rocaudit.features(**engine_source(frame), feature="*", where="month = 0").select("feature", "kind", "n")
    assert filtered["feature"].to_list() == ["month", "income", "balance", "utilisation", "product"]
    assert_frames_close(filtered, rocaudit.features(frame.filter(month=0), feature="*").select(filtered.columns))


def test_pattern_excludes_config_roles_that_the_command_does_not_use():
    make_scored_frame().select("y", "s", "t", "w", "g").write_parquet("book.parquet")
    Path("model.toml").write_text('source = "book.parquet"\nlabel = "y"\nscore = ["s", "t"]\nexposure = "w"\n')
    assert list(get_feature_kinds(config="model.toml")) == ["g"]
    assert list(get_feature_kinds(config="model.toml", score="s")) == ["g"]


def test_backtest_range_check_ignores_rows_that_where_drops(engine_source):
    frame = pl.DataFrame({"e": 0.3, "r": [45.0] * 40 + [0.4] * 960, "part": [1] * 40 + [2] * 960})
    with pytest.raises(rocaudit.InputError, match="is above 3 in 40 of 40 rows"):
        rocaudit.backtest(**engine_source(frame), estimate="e", realised="r", where="part = 1")


@pytest.mark.parametrize("descending", [False, True])
def test_graded_score_is_recognised_whichever_rows_come_first(engine_source, descending):
    frame = make_scored_frame(1200).with_columns(final=pl.format("G{}", "grade"))
    frame = frame.with_columns(model=pl.when(pl.col("id") < 200).then(pl.lit("")).otherwise("final"))
    options = {"label": "y", "grade": "final", "grades": ["G1", "G2", "G3", "G4"], "missing": "drop"}
    table = rocaudit.auc(**engine_source(frame.sort("id", descending=descending)), score=["s", "model"], **options)
    assert table.filter(score="model")["n"].item() == 1000


def test_sqlite_numbers_compared_with_a_date_are_rejected_after_a_text_row():
    with closing(sqlite3.connect("book.db")) as connection, connection:
        connection.execute("CREATE TABLE t (y, s, day)")
        connection.execute("INSERT INTO t VALUES (0, 0.1, '2026-02-01'), (1, 0.9, 1770000000)")
    with pytest.raises(rocaudit.InputError, match="contains numbers"):
        rocaudit.auc("book.db", table="t", label="y", score="s", where="day >= '2026-01-01'")

"""Rows scored after --as-of, compared with the same table without them."""

from datetime import date, timedelta

import polars as pl
import pytest

import rocaudit
from rocaudit import InputError
from tests.support.frames import assert_frames_close, get_row, make_scored_frame

AS_OF = date(2026, 6, 30)
OPTIONS = {"score": "s", "scored_on": "day", "horizon": "1m", "as_of": AS_OF}
PAST = make_scored_frame(300).with_columns(
    day=pl.Series([AS_OF - timedelta(index % 150) for index in range(300)]),
    region=pl.lit("north"),
    age=(pl.col("id") % 40).cast(pl.Float64),
    case_count=pl.col("id") % 3 + 1,
)
# Shifted and missing values, a new segment and a missing label: each would change a figure or fail a check.
FUTURE = PAST.with_columns(
    pl.col("id") + 1000,
    day=pl.lit(AS_OF + timedelta(1)),
    s=pl.when(pl.col("id") % 2 == 0).then(pl.col("s") + 5),
    y=pl.when(pl.col("id") % 5 > 0).then("y"),
    region=pl.when(pl.col("id") % 2 == 0).then(pl.lit("south")).otherwise("region"),
    age=pl.col("age") + 100,
)
ALL_ROWS = pl.concat([FUTURE, PAST])


def drop_exclusion_counts(table):
    return table.drop("n_excluded", "n_future", "n_filtered", strict=False)


@pytest.mark.parametrize("options", [{}, {"weight": "case_count"}, {"where": "id % 4 > 0"}], ids=str)
def test_future_rows_are_counted_and_change_no_metric(engine_source, options):
    actual = rocaudit.auc(**engine_source(ALL_ROWS), label="y", **OPTIONS, **options)
    expected = rocaudit.auc(PAST, label="y", **OPTIONS, **options)
    assert_frames_close(drop_exclusion_counts(actual), drop_exclusion_counts(expected))
    assert get_row(actual)["n_future"] == (225 if "where" in options else 300)
    assert get_row(actual)["n"] + get_row(actual)["n_excluded"] == 600


def test_future_rows_are_counted_in_cases(engine_source):
    actual = rocaudit.auc(**engine_source(ALL_ROWS), label="y", count="case_count", **OPTIONS)
    assert get_row(actual)["n_future"] == FUTURE["case_count"].sum()


@pytest.mark.parametrize("outcome", [{"label": "y"}, {"event_date": "default_date"}], ids=str)
def test_future_rows_change_no_drift_table_or_finding(engine_source, outcome):
    def run_validation(frame):
        outcomes = frame.select("id", "y", default_date=pl.when(y=1).then(pl.col("day") + timedelta(3)))
        sources = engine_source(frame.drop("y"), baseline=PAST.drop("y"))
        return rocaudit.validate(
            **sources, **OPTIONS, **outcome, outcomes=outcomes, on="id", feature=["age", "region"], by="region"
        ).tables

    actual, expected = run_validation(ALL_ROWS), run_validation(PAST)
    for name in expected.keys() & {"stability", "features", "profile", "vintage"}:
        is_populated = pl.col("segment").ne_missing("south")
        assert_frames_close(
            drop_exclusion_counts(actual[name].filter(is_populated)), drop_exclusion_counts(expected[name])
        )
    actual_alarms, expected_alarms = (
        tables["lights"].filter(pl.col("light").is_in(["amber", "red"])).select("measure", "segment", "light").rows()
        for tables in (actual, expected)
    )
    assert actual_alarms == expected_alarms
    assert actual["outcomes"]["n_outcomes_unmatched"].item() == 0


def test_sample_with_only_future_rows_is_rejected(engine_source):
    with pytest.raises(InputError, match=r"2026-06-30. in every row"):
        rocaudit.auc(**engine_source(FUTURE), label="y", **OPTIONS)


def test_backfill_over_future_rows_gives_the_same_report_status(cli):
    ALL_ROWS.write_parquet("all.parquet")
    PAST.write_parquet("past.parquet")
    options = "--label y --score s --by region --scored-on day --horizon 1m --as-of 2026-06-29..2026-06-30"
    actual, expected = (
        cli(f"validate {name}.parquet {options} --no-pdf --fail-on amber --out {name}") for name in ("all", "past")
    )
    assert expected.code in (0, 3), expected.err
    assert actual.code == expected.code, actual.err
    assert actual.err.count("WARNING") == expected.err.count("WARNING"), actual.err

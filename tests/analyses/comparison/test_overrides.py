"""A model's grade against the final grade."""

import sqlite3

import polars as pl
import pytest
from pytest import approx

import rocaudit
from rocaudit import InputError
from tests.support import brute_force
from tests.support.frames import assert_frames_close, get_row, list_segment_frames, split_by_class
from tests.support.rated_sample import RATED_OPTIONS, make_rated_frame


@pytest.mark.parametrize("grade", [None, "model", "final"])
def test_letter_grades_compare_like_their_scale_indices(engine_source, grade):
    frame = make_rated_frame()
    table = rocaudit.compare(**engine_source(frame), **RATED_OPTIONS, grade=grade, by="g")
    numbered = rocaudit.compare(frame, label="y", score=["grade", "second"], by="g").drop("score", "versus")
    assert_frames_close(table.select(numbered.columns), numbered, 1e-9)
    for row, part in zip(table.to_dicts(), list_segment_frames(frame), strict=True):
        assert row["override_rate"] == approx((part["model"] != part["final"]).mean())
        assert row["n_upgraded"] == (part["second"] < part["grade"]).sum()


@pytest.mark.parametrize("extra_flags", ["", "--where id>=0", "--grade model --score s"])
def test_letter_grades_are_detected_in_csv_and_sqlite(cli, extra_flags):
    frame = make_rated_frame()
    frame.write_csv("rated.csv")
    with sqlite3.connect("rated.sqlite") as database:
        frame.to_pandas().to_sql("rated", database)
    for source in ("rated.csv", "rated.sqlite --table rated"):
        rows = cli(
            f"compare {source} --label y --score model --score final --grades AA,A,BBB,B --format json {extra_flags}"
        ).rows
        assert rows[0]["n_overridden"] == (frame["model"] != frame["final"]).sum()


def test_two_grades_and_a_probability_need_no_grade_flag_against_a_baseline():
    result = rocaudit.validate(
        make_rated_frame(), **RATED_OPTIONS, probability="s", baseline=make_rated_frame().head(200)
    )
    assert result.rows("stability", "final")["auc_baseline"][0] == approx(
        brute_force.compute_auc(*split_by_class(make_rated_frame().head(200), "second"))
    )


def test_stated_scale_applies_to_numeric_grades_but_not_scores():
    frame = make_rated_frame()
    row = get_row(rocaudit.compare(frame, label="y", score=["grade", "second"], grades="1,2,3,4"))
    assert row["n_overridden"] == (frame["model"] != frame["final"]).sum()
    with pytest.raises(InputError, match="say which column"):
        rocaudit.compare(frame, **RATED_OPTIONS | {"score": ["s", "final"]})


def test_unknown_final_grade_raises_error_with_row_number():
    frame = make_rated_frame().with_columns(final=pl.when(id=250).then(pl.lit("C")).otherwise("final"))
    with pytest.raises(InputError, match=r'"final".*row 251.*"C"'):
        rocaudit.compare(frame, **RATED_OPTIONS)


def test_validate_compares_final_and_model_grades_when_champion_is_pd():
    frame = make_rated_frame()
    row = get_row(
        rocaudit.validate(frame, **RATED_OPTIONS | {"score": "s"}, model_grade="model", grade="final").overrides
    )
    assert (row["auc"], row["auc_versus"]) == approx(
        [brute_force.compute_auc(*split_by_class(frame, name)) for name in ("grade", "second")]
    )
    assert row["default_rate_downgraded"] == approx(frame.filter(pl.col("second") > pl.col("grade"))["y"].mean())

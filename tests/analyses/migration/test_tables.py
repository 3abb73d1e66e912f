"""The migration matrix, against values worked by hand and a crosstab in pandas."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

import rocaudit
from rocaudit import InputError, limits
from tests.support.frames import assert_frames_close, get_row

ABC_SCALE_OPTIONS = {"grade": "start", "grade_end": "end", "grades": "A,B,C"}
END_STATES = [*"ABCDE", "default", "other-model", "ended"]
MIGRATION_OPTIONS = ABC_SCALE_OPTIONS | {"grades": "A,B,C,D,E", "label": "y", "other_model": "SME", "by": "g"}


def make_migration_frame(row_count, seed):
    """Return a sample in which no case starts in D, and a default can have any end grade, including an off-scale
    one.
    """
    generator = np.random.default_rng(seed)
    y = generator.random(row_count) < 0.15
    end = generator.choice([*"ABCDE", "SME", ""], row_count)
    frame = pl.DataFrame(
        {
            "id": np.arange(row_count),
            "start": generator.choice(list("ABCE"), row_count),
            "end": np.where(y & (generator.random(row_count) < 0.5), "DEF", end),
            "y": y.astype(int),
            "g": generator.choice(["north", "south"], row_count),
            "e": generator.integers(0, 1000, row_count),
        }
    )
    return frame.with_columns(pl.col("end").replace("", None))


def assert_equals_pandas(actual, frame):
    table = frame.to_pandas()
    end = table["end"].fillna("ended").replace("SME", "other-model").mask(table["y"] == 1, "default")
    counts = pd.crosstab(table["start"], end).reindex(index=END_STATES[:5], columns=END_STATES, fill_value=0).to_numpy()
    amounts = table.groupby([table["start"], end])["e"].sum()
    steps, max_steps = {"upper": 0, "lower": 0}, {"upper": 0, "lower": 0}
    for i, j in np.ndindex(counts.shape):
        cell, size = get_row(actual, grade=END_STATES[i], grade_end=END_STATES[j]), counts[i].sum()
        assert (cell["n"], cell["exposure"]) == (counts[i, j], amounts.get((END_STATES[i], END_STATES[j]), 0))
        assert cell["share"] == (approx(counts[i, j] / size) if size else None)
        z = None
        if j < 5 and j != i and size:
            side = "upper" if j > i else "lower"
            steps[side] += abs(j - i) * counts[i, j]
            max_steps[side] += max(4 - i, i) * counts[i, j]
            p, q = counts[i, j] / size, counts[i, j - 1 if j > i else j + 1] / size
            if variance := (p * (1 - p) + q * (1 - q) + 2 * p * q) / size:
                z = (q - p) / np.sqrt(variance)
        assert (cell["z"], cell["p_value"]) == ((None, None) if z is None else approx((z, stats.norm.cdf(z))))
    total = get_row(actual, grade=None, grade_end=None)
    assert total["n"] == len(table)
    for side in steps:
        assert total[f"mwb_{side}"] == (approx(steps[side] / max_steps[side]) if max_steps[side] else None)


def test_bandwidths_and_z_match_worked_example(engine_source):
    counts = [80, 15, 5, 10, 70, 20, 2, 18, 80]
    frame = pl.DataFrame({"start": list("AAABBBCCC"), "end": list("ABC") * 3, "n": counts})
    table = rocaudit.migration(**engine_source(frame), **ABC_SCALE_OPTIONS, count="n")
    total = get_row(table, grade=None, grade_end=None)
    assert (total["mwb_upper"], total["mwb_lower"]) == approx((0.75, 0.64))
    assert (total["n"], total["n_upgraded"], total["n_downgraded"]) == (300, 30, 40)
    assert get_row(table, grade="A", grade_end="B")["z"] == approx(8.949569, abs=1e-6)


@given(st.integers(1, 120), st.integers(0, 1000))
def test_random_tables_equal_pandas(row_count, seed):
    frame = make_migration_frame(row_count, seed)
    assert_equals_pandas(
        rocaudit.migration(frame, **MIGRATION_OPTIONS, exposure="e").filter(pl.col("by").is_null()), frame
    )


def test_segment_matrices_equal_pandas_on_every_engine(engine_source, small_batches):
    frame = make_migration_frame(300, 1)
    table = rocaudit.migration(**engine_source(frame), **MIGRATION_OPTIONS, exposure="e", id="id", where="id >= 20")
    for name in ("north", "south"):
        assert_equals_pandas(table.filter(segment=name), frame.filter(pl.col("id") >= 20, g=name))
    assert table["n_filtered"][0] == 20


def test_aggregated_counts_equal_individual_rows(engine_source):
    frame = make_migration_frame(300, 2)
    expected = rocaudit.migration(frame, **MIGRATION_OPTIONS, exposure="e")
    counted = frame.group_by("start", "end", "y", "g").agg(pl.sum("e"), n=pl.len().cast(pl.Int64))
    assert_frames_close(
        rocaudit.migration(**engine_source(counted), **MIGRATION_OPTIONS, count="n", exposure="e"), expected
    )

    grouped = frame.group_by("start", "end", "g").agg(pl.sum("e"), d=pl.sum("y"), n=pl.len().cast(pl.Int64))
    actual = rocaudit.migration(
        **engine_source(grouped), **MIGRATION_OPTIONS | {"label": None}, pos_count="d", count="n", exposure="e"
    )
    assert_frames_close(actual.drop("exposure"), expected.drop("exposure"))
    assert actual["exposure"][0] == frame["e"].sum()


@pytest.mark.parametrize("name", ["end", "start"])
def test_case_absent_from_joined_snapshot_counts_as_ended(engine_source, name):
    frame = make_migration_frame(200, 3)
    later = engine_source(frame.drop_nulls("end").select("id", pl.col("end").alias(name)))
    outcomes = {"outcomes_table": later["table"]} if "table" in later else {"outcomes": later["source"]}
    actual = rocaudit.migration(
        **engine_source(frame.drop("end")), **MIGRATION_OPTIONS | {"grade_end": name}, **outcomes, on="id"
    )
    expected = rocaudit.migration(frame, **MIGRATION_OPTIONS)
    assert_frames_close(actual.select(expected.columns), expected)


def test_sample_without_grades_has_empty_matrix():
    empty = pl.DataFrame({"start": [None], "end": [None]}, {"start": pl.Int64, "end": pl.Int64})
    actual = get_row(rocaudit.migration(empty, grade="start", grade_end="end", missing="drop"))
    assert (actual["n"], actual["n_missing"], actual["mwb_upper"]) == (0, 1, None)


def test_numeric_scale_includes_start_and_end_grades():
    frame = pl.DataFrame({"start": [1, 1, 2, 2, 10], "end": [1.0, 3.0, None, 99.0, 2.0]})
    options = {"grade": "start", "grade_end": "end", "default_grade": 99}
    table = rocaudit.migration(frame, **options)
    assert table["grade"].drop_nulls().unique(maintain_order=True).to_list() == ["1", "2", "3", "10"]
    assert [get_row(table, grade="2", grade_end=end)["n"] for end in ("default", "ended")] == [1, 1]
    assert (table["mwb_upper"][0], table["mwb_lower"][0]) == approx((2 / 3, 2 / 3))
    assert rocaudit.migration(frame, **options, lower_is_positive="start")["grade"][1] == "10"


@pytest.mark.parametrize(
    ("lines", "extra_arguments", "expected_fragments"),
    [
        ("1,A,B,0 / 2,B,X,1 / 3,B,X,0", "", ['"end"', '"X"', "line 4", "--other-model"]),
        ("1,A,B,0 / 2,Z,B,0", "", ['"start"', '"Z"', "line 3"]),
        ("1,A,B,0 / 2,,B,0", "", ['"start"', "line 3", "--missing drop"]),
        ("1,A,B,0 / 7,B,B,0 / 7,C,B,0", "--id id", ['"7"', "line 3"]),
        ("1,A,B,0", "--default-grade C", ["leave it out of --grades"]),
    ],
)
def test_invalid_row_error_gives_column_and_line(
    cli, write_file, local_engine, lines, extra_arguments, expected_fragments
):
    file = write_file(f"id,start,end,y / {lines}")
    command = f"migration {file} --grade start --grade-end end --grades A,B,C --label y"
    result = cli(f"{command} --engine {local_engine['engine']} {extra_arguments}")
    assert result.code == 2
    assert all(fragment in result.err for fragment in expected_fragments), result.err


def test_off_scale_end_grade_raises_on_every_engine(engine_source):
    with pytest.raises(InputError, match='"X", in 1 row'):
        rocaudit.migration(**engine_source(pl.DataFrame({"start": ["A", "B"], "end": ["X", "B"]})), **ABC_SCALE_OPTIONS)


def test_matrix_above_cell_limit_raises_input_error(monkeypatch):
    monkeypatch.setattr(limits, "MAX_MATRIX_CELLS", 50)
    with pytest.raises(InputError, match="coarser breakdown"):
        rocaudit.migration(make_migration_frame(50, 0), **MIGRATION_OPTIONS)


def test_chart_option_writes_heat_map(cli, write_file, tmp_path):
    file = write_file("start,end / A,A / A,B / A,B / A, / B,B")
    assert cli(f"migration {file} --grade start --grade-end end --grades A,B --chart map.svg").code == 0
    assert ">50.0<" in (tmp_path / "map.svg").read_text()

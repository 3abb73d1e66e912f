"""Upper bounds on a grade's rate, against values worked by hand and SciPy."""

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

import rocaudit
from tests.support.frames import DEFAULT_COLUMNS, make_scored_frame

GROUPED = {"pos_count": "d", "count": "n"}


@pytest.mark.parametrize(
    ("defaults", "bounds"), [([0, 0, 0], [0.2874, 0.3284, 0.7646]), ([0, 2, 1], [0.8332, 0.9519, 1.2903])]
)
def test_upper_bounds_match_worked_example(defaults, bounds):
    frame = pl.DataFrame({"g": [1, 2, 3], "pd": [0.001, 0.002, 0.003], "n": [100, 400, 300], "d": defaults})
    table = rocaudit.calibration(frame, **GROUPED, score="pd", grade="g", level=0.9)
    assert (100 * table["pd_upper"]).to_list() == approx([bounds[0], *bounds], abs=5e-5)


@given(st.integers(20, 200), st.integers(0, 1000))
def test_upper_bounds_of_random_tables_equal_scipy(row_count, seed):
    frame = make_scored_frame(row_count, seed)
    for row in (
        rocaudit.calibration(frame, **DEFAULT_COLUMNS, grade="grade", by="g").drop_nulls(["by", "grade"]).to_dicts()
    ):
        pooled = frame.filter(pl.col("grade") >= int(row["grade"]), g=row["segment"])
        test = stats.binomtest(pooled["y"].sum(), pooled.height, alternative="less")
        assert row["pd_upper"] == approx(test.proportion_ci(0.95).high)

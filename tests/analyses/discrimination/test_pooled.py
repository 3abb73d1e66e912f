"""The AUC pooled over periods, against values worked by hand and pandas."""

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

import rocaudit
from tests.support import brute_force
from tests.support.frames import DEFAULT_COLUMNS, get_row, list_segment_frames, make_scored_frame, split_by_class

GROUPED = {"pos_count": "d", "count": "n"}


def compute_pooled_scores(frame, score):
    table = frame.to_pandas()
    same_or_worse = table.groupby("h")[score].rank(method="max", ascending=False) / table.groupby("h")[score].transform(
        "size"
    )
    return split_by_class(frame.with_columns(s=-same_or_worse.to_numpy()))


def test_pooled_auc_matches_worked_example(engine_source):
    frame = pl.DataFrame({"year": [1, 1, 2, 2], "g": [1, 2, 2, 3], "n": [900, 100] * 2, "d": [9, 9, 27, 27]})
    row = get_row(rocaudit.auc(**engine_source(frame), **GROUPED, score="g", pool_over="year"))
    assert (row["auc_pooled"], row["auc"]) == approx((0.707469, 0.752853), abs=1e-6)


@given(st.integers(40, 200), st.integers(0, 1000), st.sampled_from(["s", "t", "grade"]))
def test_pooled_auc_of_random_tables_equals_pandas(row_count, seed, score):
    frame = make_scored_frame(row_count, seed, rate=0.4)
    row = get_row(rocaudit.auc(frame, label="y", score=score, pool_over="h"))
    pos, neg = compute_pooled_scores(frame, score)
    assert row["auc_pooled"] == approx(stats.mannwhitneyu(pos, neg).statistic / (len(pos) * len(neg)))
    assert row["se_pooled"] == approx(brute_force.compute_delong_error(brute_force.compare_pairs(pos, neg)))


@given(st.integers(0, 1000), st.sampled_from([None, "w", "k"]))
def test_pooled_auc_equals_pandas_when_percentiles_tie_across_periods(seed, size_column):
    """Periods of 12, 24 and 36 cases share many percentiles. Positives tie with each other and with a negative."""
    frame = make_scored_frame(72, seed, rate=0.3).with_columns(h=np.repeat([1, 2, 3], [12, 24, 36]), w=0.1, k=1)
    nearest_negative = pl.when(y=0).then("s").forward_fill().fill_null(0).over("h")
    frame = frame.with_columns(s=pl.when(pl.col("id") % 2 == 0).then(nearest_negative).otherwise("s"))
    options = {"w": {"weight": "w"}, "k": {"count": "k"}}.get(size_column, {})
    table = rocaudit.auc(frame, **DEFAULT_COLUMNS, **options, pool_over="h", by="g")
    for row, part in zip(table.to_dicts(), list_segment_frames(frame), strict=True):
        pos, neg = compute_pooled_scores(part, "s")
        if min(len(pos), len(neg)) > 1:
            assert row["auc_pooled"] == approx(brute_force.compute_auc(pos, neg))
            assert row["se_pooled"] == (
                None
                if size_column == "w"
                else approx(brute_force.compute_delong_error(brute_force.compare_pairs(pos, neg)))
            )


def test_pooled_auc_is_null_with_one_class():
    for y in (0, 1):
        assert rocaudit.auc(label=[y, y], score=[1, 2], pool_over=[1, 2])["auc_pooled"][0] is None


def test_each_segment_pools_its_own_periods(engine_source, small_batches):
    frame = make_scored_frame(200).with_columns(points=-pl.col("t"))
    options = {"score": "points", "lower_is_positive": "points", "grade": "grade", "by": "g", "pool_over": "h"}
    table = rocaudit.auc(**engine_source(frame), label="y", **options)
    for row, part in zip(table.to_dicts(), list_segment_frames(frame), strict=True):
        assert row["auc_pooled"] == approx(brute_force.compute_auc(*compute_pooled_scores(part, "t")))
        assert row["se_pooled_grade"] == approx(
            brute_force.compute_delong_error(brute_force.compare_pairs(*compute_pooled_scores(part, "grade")))
        )


def test_id_must_be_unique_within_each_period(cli, write_file):
    rows = "id,year,s,y / 1,2024,1,0 / 2,2024,2,1 / 1,2025,1,0 / 2,2025,2,1"
    command = "--label y --score s --pool-over year --id id"
    assert cli(f"auc {write_file(rows)} {command}").code == 0
    assert "line 5" in cli(f"auc {write_file(rows + ' / 2,2025,1,0')} {command}").err
    assert "no period in 1 row (first on line 6)" in cli(f"auc {write_file(rows + ' / 3,,1,0')} {command}").err

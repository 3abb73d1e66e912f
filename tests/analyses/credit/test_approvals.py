"""Approvals and swaps at user-defined cut-offs, against pandas."""

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import rocaudit
from tests.support.frames import get_row, make_scored_frame
from tests.support.rated_sample import RATED_OPTIONS, make_rated_frame


def test_approvals_and_swaps_equal_pandas(engine_source, small_batches):
    frame = make_scored_frame(200).with_columns(new=pl.col("s") + pl.col("w") / 10)
    result = rocaudit.validate(
        **engine_source(frame), label="y", score=["s", "new"], by="g", threshold=[0.3, 0, 2], min_cell=1
    )
    table = frame.to_pandas()
    for threshold in (0.3, 0, 2):
        table["champion"] = table["s"] < threshold
        table["challenger"] = table["new"].rank() <= table["champion"].sum()
        for segment, part in [(None, table), *table.groupby("g")]:
            approved, swaps = (
                get_row(result_table, segment=segment, threshold=threshold)
                for result_table in (result.approvals, result.swaps)
            )
            assert approved["approval_rate"] == approx(part["champion"].mean())
            assert approved["default_rate_approved"] == (
                approx(part["y"][part["champion"]].mean()) if threshold else None
            )
            for side, is_swapped in (
                ("in", part["challenger"] & ~part["champion"]),
                ("out", part["champion"] & ~part["challenger"]),
            ):
                assert (swaps[f"n_swap_{side}"], swaps[f"n_pos_swap_{side}"]) == (
                    is_swapped.sum(),
                    part["y"][is_swapped].sum(),
                )


def test_challenger_cutoff_matches_share_between_thousandths(engine_source):
    frame = make_scored_frame(7001).with_columns(new=pl.col("s") + (pl.col("id") * 0.618 % 1))
    swaps = rocaudit.validate(
        **engine_source(frame), label="y", score=["s", "new"], threshold=[0.3, 0, 0.8], min_cell=1
    ).swaps
    for threshold in (0.3, 0, 0.8):
        first_declined = frame["new"].sort()[(frame["s"] < threshold).sum()]
        assert get_row(swaps, threshold=threshold)["threshold_versus"] == approx(first_declined, abs=1e-12)


@pytest.mark.parametrize("approved", [301, 1203, 1777])
def test_equidistant_challenger_cutoffs_resolve_to_stricter(local_engine, approved):
    frame = make_scored_frame(3000).with_columns(s="id", new=pl.col("id") // 2, w=0.1)
    result = rocaudit.validate(frame, label="y", score=["s", "new"], weight="w", threshold=approved, **local_engine)
    assert result.swaps.select("n_swap_in", "n_swap_out").rows() == [(0, 1)]


@given(st.integers(0, 1000), st.integers(-6, 8), st.sampled_from([None, "k"]))
def test_challenger_with_ties_approves_nearest_attainable_share(seed, points, count):
    frame = make_scored_frame(60, seed).with_columns(points=-pl.col("t"), cases=pl.col("k") if count else 1)
    options = {"score": ["points", "grade"], "lower_is_positive": "points", "threshold": points, "count": count}
    swap_row = get_row(rocaudit.validate(frame, **options).swaps)
    approved = frame.filter(pl.col("points") > points)["cases"].sum()
    attainable_counts = [frame.filter(pl.col("grade") < grade)["cases"].sum() for grade in range(1, 6)]
    assert swap_row["approval_rate"] * swap_row["n"] == approx(approved)
    assert abs(swap_row["n_swap_in"] - swap_row["n_swap_out"]) == min(
        abs(attainable_count - approved) for attainable_count in attainable_counts
    )


def test_threshold_accepts_grade_name():
    frame = make_rated_frame()
    result = rocaudit.validate(frame, **RATED_OPTIONS, threshold="BBB")
    assert get_row(result.approvals)["n_approved"] == (frame["grade"] < 3).sum()
    assert get_row(result.swaps)["threshold_grade"] == "BBB"

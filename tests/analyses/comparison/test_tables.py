"""Comparisons of two scores or two segments, on every engine."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats

import rocaudit
from tests.support import brute_force
from tests.support.frames import (
    DEFAULT_COLUMNS,
    assert_frames_close,
    get_row,
    list_segment_frames,
    make_scored_frame,
    split_by_class,
)


@pytest.mark.parametrize("options", [{}, {"weight": "w", "cluster": "c"}], ids=str)
def test_paired_test_matches_brute_force(engine_source, options, small_batches):
    frame = make_scored_frame(240)
    table = rocaudit.compare(**engine_source(frame), label="y", score=["s", "t"], by="g", **options)
    for row, part in zip(table.to_dicts(), list_segment_frames(frame), strict=True):
        pairs = brute_force.compare_pairs(*split_by_class(part)) - brute_force.compare_pairs(*split_by_class(part, "t"))
        expected = (
            brute_force.compute_clustered_error(part["y"], pairs, part["w"].to_numpy(), part["c"].to_numpy())
            if options
            else (pairs.mean(), brute_force.compute_delong_error(pairs))
        )
        assert (row["difference"], row["se"]) == approx(expected, abs=1e-12)
        assert row["p_value"] == approx(2 * stats.norm.sf(abs(expected[0] / expected[1])))
    if not options:
        pairs = brute_force.compare_pairs(*split_by_class(frame)) - brute_force.compare_pairs(
            *split_by_class(frame, "t")
        )
        # Welch's test on the two classes' placements, shifted so that their means differ by the difference.
        welch = stats.ttest_ind(
            2 * pairs.mean() - pairs.mean(axis=1), pairs.mean(axis=0) - pairs.mean(), equal_var=False
        )
        assert table["p_adjusted"][0] == approx(welch.pvalue)


def test_paired_test_uses_the_shared_rows(engine_source):
    frame = pl.DataFrame(
        {"y": [1, 1, 1, 0, 0, 0, 1, 0], "a": [9, 7, 4, 5, 3, 1, 0, None], "b": [8, 2, 6, 7, 3, 1, None, 0]}
    )
    table = rocaudit.compare(
        **engine_source(frame.with_columns(twice=2 * pl.col("a"))), label="y", score=["a", "b", "twice"], missing="drop"
    )
    row = get_row(table, versus="b")
    assert (row["n"], row["n_excluded"]) == (6, 2)
    assert [row[name] for name in ("auc", "auc_versus", "z", "p_value")] == approx(
        [8 / 9, 2 / 3, 0.894427, 0.371093], abs=1e-6
    )
    assert [get_row(table, versus="twice")[name] for name in ("difference", "se", "p_value")] == [0, None, None]


def test_paired_test_with_counts_equals_expanded_rows(engine_source):
    frame, options = make_scored_frame(90), {"label": "y", "score": ["s", "t"]}
    expanded = frame[np.repeat(np.arange(90), frame["k"])]
    assert_frames_close(
        rocaudit.compare(**engine_source(frame), **options, count="k"), rocaudit.compare(expanded, **options)
    )


def test_between_segments_z_matches_brute_force(engine_source):
    frame = make_scored_frame()
    row = get_row(rocaudit.compare(**engine_source(frame), **DEFAULT_COLUMNS, by="g", between=["west", "north"]))
    west, north = (brute_force.compare_pairs(*split_by_class(frame.filter(g=name))) for name in ("west", "north"))
    assert (row["segment"], row["versus"]) == ("west", "north")
    assert row["z"] == approx(
        (west.mean() - north.mean())
        / np.hypot(brute_force.compute_delong_error(west), brute_force.compute_delong_error(north))
    )


def test_between_rejects_unknown_segment_and_shared_clusters():
    with pytest.raises(rocaudit.InputError, match=r'no segment "nort". Did you mean "north"'):
        rocaudit.compare(make_scored_frame(), **DEFAULT_COLUMNS, by="g", between=["west", "nort"])
    with pytest.raises(rocaudit.InputError, match="more than one segment"):
        rocaudit.compare(make_scored_frame(), **DEFAULT_COLUMNS, by="g", between=["west", "north"], cluster="c")


def test_verdict_describes_challenger():
    frame = make_scored_frame(4000).with_columns(same=pl.col("s") * 2, near=pl.col("s").round(2), noise=pl.col("w"))
    table = rocaudit.compare(frame, label="y", score=["s", "same", "near", "noise"])
    assert table["verdict"].to_list() == ["not-worse", "not-worse", "worse"]
    assert rocaudit.compare(frame, label="y", score=["noise", "s"])["verdict"].item() == "better"
    assert rocaudit.compare(frame.head(30), label="y", score=["s", "t"])["verdict"].item() == "unclear"

"""Stability, on every engine."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats

import rocaudit
from tests.support import brute_force
from tests.support.frames import DEFAULT_COLUMNS, assert_frames_close, get_row, make_scored_frame, split_by_class
from tests.support.worked_example import WORKED_FRAME, WORKED_OPTIONS


def make_count_frame(*counts):
    """Return `counts` cases of each class at the scores 0, 1, 2, ..."""
    return pl.DataFrame({"s": range(len(counts)), "bad": counts, "good": counts}).with_columns(grade="s")


COUNT_COLUMNS = {"score": "s", "pos_count": "bad", "neg_count": "good"}


def test_stability_matches_worked_example(engine_source):
    row = get_row(rocaudit.stability(**engine_source(WORKED_FRAME), **WORKED_OPTIONS, baseline_auc=0.78))
    metrics = [row[name] for name in ("auc", "se", "drop_z", "drop_p", "concentration", "gini_drop")]
    assert metrics == approx(
        [0.7538265306, 0.0157935850, 1.657222, 0.048737, 0.073183, 1 - 0.2538265306 / 0.28], abs=1e-6
    )
    assert row["psi"] is row["drop_p_unpaired"] is None


def test_concentration_p_value_matches_worked_example():
    # These shares have a coefficient of variation of exactly 0.3.
    baseline = WORKED_FRAME.with_columns(n=pl.Series([1100, 1700, 2000, 2300, 2900]))
    assert get_row(rocaudit.stability(WORKED_FRAME, **WORKED_OPTIONS, baseline=baseline))["concentration_p"] == approx(
        0.350787, abs=1e-6
    )


@pytest.mark.parametrize(
    ("baseline_counts", "current_counts", "expected"),
    [
        ((8, 2), (5, 5), 0.415888),
        ((1, 19), (10, 10), brute_force.compute_psi([0.5, 0.5], [0.05, 0.95])),
        ((5, 3, 2), (6, 4, 0), brute_force.compute_psi([0.6, 0.4, 0.5 / 20], [0.5, 0.3, 0.2])),
    ],
)
def test_psi_matches_brute_force_with_ties_and_empty_bands(engine_source, baseline_counts, current_counts, expected):
    assert get_row(
        rocaudit.stability(
            **engine_source(make_count_frame(*current_counts), baseline=make_count_frame(*baseline_counts)),
            **COUNT_COLUMNS,
        )
    )["psi"] == approx(expected, abs=1e-6)


def test_psi_includes_grades_of_only_one_sample():
    table = rocaudit.stability(
        make_count_frame(5, 3, 2), **COUNT_COLUMNS, grade="grade", baseline=make_count_frame(6, 4), bands=True
    )
    assert table["band"].to_list() == ["0", "1", "2"]
    assert table["psi"].sum() == approx(brute_force.compute_psi([0.5, 0.3, 0.2], [0.6, 0.4, 0.5 / 20]))
    assert table["share_of_psi"].sum() == approx(1)


def test_segment_stability_matches_brute_force(engine_source):
    baseline_frame = make_scored_frame(900, seed=1).with_columns(pl.col("g").replace("west", "east"))
    current_frame = make_scored_frame(600, shift=0.7)
    table = rocaudit.stability(**engine_source(current_frame, baseline=baseline_frame), **DEFAULT_COLUMNS, by="g")
    assert table.select("segment", "status").rows() == [
        (None, "ok"),
        ("north", "ok"),
        ("south", "ok"),
        ("west", "new"),
        ("east", "gone"),
    ]
    baseline_segment, current_segment = baseline_frame.filter(g="north"), current_frame.filter(g="north")
    baseline_pairs, current_pairs = (
        brute_force.compare_pairs(*split_by_class(part)) for part in (baseline_segment, current_segment)
    )
    row = get_row(table, segment="north")
    z = (baseline_pairs.mean() - current_pairs.mean()) / np.hypot(
        brute_force.compute_delong_error(baseline_pairs), brute_force.compute_delong_error(current_pairs)
    )
    assert row["drop_p_unpaired"] == approx(stats.norm.sf(z))
    deciles = brute_force.assign_deciles(baseline_segment["s"].to_numpy())
    edges = [
        (baseline_segment["s"].filter(deciles >= decile).min() + baseline_segment["s"].filter(deciles < decile).max())
        / 2
        for decile in range(1, 10)
    ]
    counts = np.bincount(np.digitize(current_segment["s"], edges), minlength=10)
    assert row["psi"] == approx(
        brute_force.compute_psi(
            np.maximum(counts, 0.5) / current_segment.height, np.bincount(deciles) / baseline_segment.height
        )
    )


def test_validation_tables_are_equal_on_every_engine(engine_source):
    options = {"label": "y", "score": ["s", "t"], "probability": "s", "by": "g", "grade": "grade"}
    result = rocaudit.validate(**engine_source(make_scored_frame(), baseline=make_scored_frame(seed=1)), **options)
    for name, table in rocaudit.validate(
        make_scored_frame(), baseline=make_scored_frame(seed=1), **options
    ).tables.items():
        assert_frames_close(result.tables[name], table)


def test_zero_weight_score_on_decile_edge_joins_upper_decile(engine_source):
    frame = pl.DataFrame({"y": [0, 1, 1, 0], "s": [0.1, 0.2, 0.3, 0.4], "w": [1.3, 0, 1.3, 10.4]})
    gains = rocaudit.roc(**engine_source(frame), **DEFAULT_COLUMNS, weight="w", gains=True)
    assert gains.select("decile", "n").rows() == [(4, 1), (9, 2), (10, 1)]

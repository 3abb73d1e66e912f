"""Thresholds and gains, on every engine."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn import metrics

import rocaudit
from tests.support import brute_force
from tests.support.frames import DEFAULT_COLUMNS, get_row, list_segment_frames, make_class_frame, make_scored_frame


@pytest.mark.parametrize("weight", [None, "w"])
def test_threshold_table_equals_scikit_learns(engine_source, weight, small_batches):
    frame = make_scored_frame(200)
    table = rocaudit.roc(**engine_source(frame), label="y", score="t", by="g", weight=weight)
    for rows, part in zip(table.partition_by("segment"), list_segment_frames(frame), strict=True):
        weights = part[weight] if weight else np.ones(part.height)
        expected = metrics.roc_curve(part["y"], part["t"], sample_weight=weights, drop_intermediate=False)
        assert approx(np.array(expected), abs=1e-12) == rows.select("fpr", "tpr", "threshold").to_numpy().T
        middle = rows.row(5, named=True)
        flagged = part["t"] >= middle["threshold"]
        matrix = metrics.confusion_matrix(part["y"], flagged, sample_weight=weights).ravel()
        assert [middle[name] for name in ("tn", "fp", "fn", "tp")] == approx(matrix)
        assert middle["f1"] == approx(metrics.f1_score(part["y"], flagged, sample_weight=weights))


def test_cutoffs_use_score_units_and_direction(engine_source):
    options = (
        engine_source(make_class_frame([500, 520, 560], [520, 580, 600, 610]))
        | DEFAULT_COLUMNS
        | {"lower_is_positive": "s"}
    )
    table = rocaudit.roc(**options, threshold=[520, 400, 999])
    assert table.select("threshold", "tp", "fp", "precision").rows() == [
        (520, 2, 1, 2 / 3),
        (400, 0, 0, None),
        (999, 3, 4, 3 / 7),
    ]
    assert rocaudit.roc(**options, best=True).select("threshold", "tp", "fp", "lift").row(0) == (
        560,
        3,
        1,
        approx(7 / 4),
    )


def test_youden_tie_selects_strictest_cutoff(engine_source):
    frame = pl.concat(
        [
            make_class_frame([4, 2], [3, 1], g=["tie"] * 4),
            make_class_frame([1], [2], g=["none"] * 2),
            make_class_frame([], [2], g=["one"]),
        ]
    )
    best = rocaudit.roc(**engine_source(frame), **DEFAULT_COLUMNS, by="g", overall=False, best=True)
    assert best.select("segment", "threshold", "tp").rows() == [
        ("none", np.inf, 0),
        ("one", None, None),
        ("tie", 4, 1),
    ]


def test_threshold_accepts_grade_name():
    frame = pl.DataFrame({"y": [0, 0, 1, 0, 1], "s": ["A", "B", "B", "C", "C"]})
    row = get_row(rocaudit.roc(frame, **DEFAULT_COLUMNS, grades="A,B,C", threshold="b"))
    assert (row["grade"], row["threshold"], row["tp"], row["fp"]) == ("B", 2, 2, 2)


@pytest.mark.parametrize("weight", [None, "w"])
def test_gains_match_brute_force_deciles(engine_source, weight, small_batches):
    frame = make_scored_frame(300)
    table = rocaudit.roc(**engine_source(frame), **DEFAULT_COLUMNS, by="g", gains=True, weight=weight)
    for rows, part in zip(table.partition_by("segment"), list_segment_frames(frame), strict=True):
        part = part.with_columns(w=pl.col(weight) if weight else 1.0)
        banded = part.with_columns(decile=10 - brute_force.assign_deciles(part["s"].to_numpy(), part["w"].to_numpy()))
        sums = (
            banded.group_by("decile")
            .agg(pl.len(), pl.min("s"), positives=(pl.col("y") * pl.col("w")).sum())
            .sort("decile")
        )
        assert rows.select("decile", "n", "score_min").rows() == sums.drop("positives").rows()
        assert rows["captured"].to_numpy() == approx((sums["positives"].cum_sum() / sums["positives"].sum()).to_numpy())

"""Multiclass AUCs, on every engine."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest
from pytest import approx
from sklearn import metrics

import rocaudit
from tests.support import brute_force
from tests.support.frames import get_row, make_scored_frame


def test_multiclass_equals_scikit_learn(engine_source):
    random = np.random.default_rng(0)
    y = random.choice(3, 150, p=[0.5, 0.3, 0.2])
    p = np.exp(random.standard_normal((150, 3)) + np.eye(3)[y])
    p /= p.sum(axis=1, keepdims=True)
    frame = pl.DataFrame({"kind": np.array(list("abc"))[y], "pa": p[:, 0], "pb": p[:, 1], "pc": p[:, 2]})
    table = rocaudit.multiclass(**engine_source(frame), label="kind", class_score={name: f"p{name}" for name in "abc"})
    for method, kind, average in (
        ("macro", "ovr", "macro"),
        ("weighted", "ovr", "weighted"),
        ("hand-till", "ovo", "macro"),
    ):
        assert get_row(table, method=method)["auc"] == approx(
            metrics.roc_auc_score(y, p, multi_class=kind, average=average)
        )
    for positive_class, negative_class in combinations(range(3), 2):
        row = get_row(table, **{"class": "abc"[positive_class], "versus": "abc"[negative_class]})
        assert row["auc"] == approx(
            brute_force.compute_auc(p[y == positive_class, positive_class], p[y == negative_class, positive_class])
        )


def test_class_without_score_raises_input_error():
    with pytest.raises(rocaudit.InputError, match=r'no score.*"west"'):
        rocaudit.multiclass(make_scored_frame(), label="g", class_score=["north=s", "south=t"])

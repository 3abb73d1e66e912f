"""Feature drift and predictive power match row-by-row reference calculations."""

import datetime
import logging
from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu

import rocaudit
from rocaudit import InputError
from tests.support.frames import assert_frames_close, get_row, make_scored_frame

DAY = datetime.date(2025, 1, 1)


def make_feature_frame(row_count=600, seed=0, has_drift=False):
    generator = np.random.default_rng([seed, 1])
    frame = make_scored_frame(row_count, seed)
    kinds = ["a", "b", "c", "new"] if has_drift else ["a", "b", "c"]
    return frame.with_columns(
        x=pl.when(pl.Series(generator.random(row_count)) > (0.3 if has_drift else 0.05)).then(
            pl.col("t") + int(has_drift)
        ),
        kind=pl.when(pl.col("id") % 11 > 0).then(pl.Series(generator.choice(kinds, row_count))),
        day=pl.lit(DAY) + pl.duration(days=pl.Series(generator.integers(0, 300, row_count))),
    )


def compute_reference_psi(current, baseline):
    """Return the PSI of two lists of bins. A bin that one list lacks counts as half a case in it."""
    counts = Counter(current), Counter(baseline)
    shares = [
        (counts[0].get(key, 0.5) / len(current), counts[1].get(key, 0.5) / len(baseline))
        for key in {*current, *baseline}
    ]
    return sum((a - e) * np.log(a / e) for a, e in shares)


def assign_reference_bins(values, edges):
    return [None if value is None else sum(value >= edge for edge in edges) for value in values]


def test_weight_of_evidence_and_iv_match_worked_example():
    grouped = {"band": list("abcd"), "good": [400, 300, 200, 50], "bad": [4, 9, 22, 15]}
    options = {"feature": "band", "pos_count": "bad", "neg_count": "good"}
    assert rocaudit.features(grouped, bands=True, **options)["woe"].to_list() == pytest.approx(
        [1.660731, 0.562119, -0.737164, -1.740466], abs=1e-6
    )
    assert rocaudit.features(grouped, **options)["iv"].item() == pytest.approx(1.242423, abs=1e-6)


def test_drift_and_power_match_reference_in_each_segment(engine_source):
    current, baseline = make_feature_frame(seed=1, has_drift=True), make_feature_frame()
    edges = [-1.5, 0.5, 3]
    table = rocaudit.features(
        **engine_source(current, baseline), label="y", feature=["x", "kind", "day"], by="g", bins={"x": edges}
    )

    for segment in (None, "north", "west"):
        current_rows, baseline_rows = (frame.filter(g=segment) if segment else frame for frame in (current, baseline))
        x, kind = (get_row(table, segment=segment, feature=name) for name in ("x", "kind"))
        assert (x["n"], x["n_baseline"], x["n_pos"]) == (
            current_rows.height,
            baseline_rows.height,
            current_rows["y"].sum(),
        )
        assert x["missing_share"] == pytest.approx(current_rows["x"].is_null().mean())
        assert kind["missing_share_baseline"] == pytest.approx(baseline_rows["kind"].is_null().mean())
        assert x["psi"] == pytest.approx(
            compute_reference_psi(
                assign_reference_bins(current_rows["x"], edges), assign_reference_bins(baseline_rows["x"], edges)
            )
        )
        assert kind["psi"] == pytest.approx(
            compute_reference_psi(current_rows["kind"].to_list(), baseline_rows["kind"].to_list())
        )
        assert (kind["moved"], kind["unseen"]) == ("(unseen)", "new")
        by_rate = current_rows.with_columns(
            bin=pl.Series(assign_reference_bins(current_rows["x"], edges))
        ).with_columns(r=pl.mean("y").over("bin"))
        for column, rows, name in (("auc", by_rate, "r"), ("auc_rising", by_rate.drop_nulls("x"), "bin")):
            pos, neg = (rows.filter(pl.col("y") == outcome)[name].to_numpy() for outcome in (1, 0))
            assert x[column] == pytest.approx(mannwhitneyu(pos, neg).statistic / len(pos) / len(neg))
    assert get_row(table, segment=None, feature="day")["kind"] == "date"


def test_feature_deciles_are_same_on_every_engine(engine_source, small_batches):
    current, baseline = make_feature_frame(200, 1, has_drift=True), make_feature_frame(200)
    options = {"label": "y", "feature": ["s", "x", "kind", "day"], "weight": "w", "cluster": "c", "by": "t:quartile"}
    assert_frames_close(
        rocaudit.features(**engine_source(current, baseline), **options),
        rocaudit.features(current, baseline=baseline, **options),
        1e-8,
    )


def test_edges_lie_midway_between_baseline_values():
    baseline = pl.DataFrame({"x": np.arange(100) * 2.0})
    bands = rocaudit.features(baseline.select(pl.col("x") + 1e-9), baseline=baseline, feature="x", bands=True)
    assert bands["band"].to_list()[:2] == ["< 19", "19 to < 39"]
    assert bands["n"].to_list() == bands["n_baseline"].to_list() == [10] * 10


def test_changed_constant_feature_has_large_psi():
    table = rocaudit.features({"x": [1.0] * 200}, baseline={"x": [0.0] * 200}, feature="x")
    assert table["psi"].item() > 5


@given(st.lists(st.tuples(st.integers(0, 1), st.none() | st.integers(-3, 30), st.integers(1, 4)), min_size=1))
def test_aggregated_rows_give_same_bands_as_individual_rows(rows):
    counted = pl.DataFrame(rows, {"y": pl.Int64, "x": pl.Float64, "k": pl.Int64}, orient="row")
    expanded = counted[np.repeat(np.arange(len(rows)), counted["k"])].reverse()
    options = {"label": "y", "feature": "x", "bands": True}
    assert_frames_close(rocaudit.features(counted, count="k", **options), rocaudit.features(expanded, **options))


def test_drift_uses_all_rows_and_power_uses_labelled_rows():
    frame = make_feature_frame()
    late = frame.with_columns(y=pl.when(pl.col("t") < 2).then("y"))
    options = {"label": "y", "feature": "t", "bins": {"t": [-2, 0, 1]}}
    row = rocaudit.features(late, baseline=frame, missing="drop", **options).row(0, named=True)
    assert (row["n"], row["psi"], row["n_missing"]) == (frame.height, 0, late["y"].null_count())
    assert row["iv"] == pytest.approx(rocaudit.features(late.drop_nulls("y"), **options)["iv"].item())


def test_clustering_raises_p_value_only_for_cluster_level_feature():
    def make_clustered_columns(seed):
        generator = np.random.default_rng(seed)
        cluster = np.repeat(np.arange(400), 10)
        return {"c": cluster, "shared": generator.random(400)[cluster], "own": generator.random(4000)}

    options = {"baseline": make_clustered_columns(0), "feature": ["shared", "own"]}
    plain, clustered = (
        rocaudit.features(make_clustered_columns(1), cluster=name, **options)["psi_p"] for name in (None, "c")
    )
    assert plain[0] < 1e-4 < 0.05 < clustered[0]
    assert clustered[1] == pytest.approx(plain[1], abs=0.1)


def test_csv_features_get_same_types_as_frame(local_engine):
    frame = make_feature_frame().select("y", "x", "kind", "day", flag=pl.col("h") == 1, price=pl.col("w").round(2))
    frame.write_csv("now.csv", separator=";", decimal_comma=True, null_value="", date_format="%d.%m.%Y")
    options = {"label": "y", "feature": "*", "bands": True}
    assert_frames_close(rocaudit.features("now.csv", **local_engine, **options), rocaudit.features(frame, **options))


def test_late_non_numeric_value_makes_feature_categorical():
    pl.DataFrame({"code": ["1", "2"] * 15_000 + ["X"]}).write_csv("codes.csv")
    assert rocaudit.features("codes.csv", feature="code", bands=True)["band"].to_list() == ["1", "2", "X"]


def test_shuffled_sequence_number_is_skipped_as_id():
    generator = np.random.default_rng(0)
    table = {"application": generator.permutation(100_000), "cents": generator.integers(0, 100_000, 100_000)}
    assert rocaudit.features(table, feature="*")["feature"].to_list() == ["cents"]


def test_pattern_excludes_role_columns_and_warns_of_skipped_ones(engine_source, caplog):
    frame = make_feature_frame().select(
        "y",
        "s",
        "w",
        "g",
        "x",
        "id",
        email=pl.format("u{}@example.org", "id"),
        note=pl.format("{} " + "words " * 20, "h"),
    )
    with caplog.at_level(logging.WARNING, "rocaudit"):
        table = rocaudit.features(**engine_source(frame), label="y", score="s", weight="w", feature="*", bands=True)
    assert table["feature"].unique(maintain_order=True).to_list() == ["g", "x"]
    warning_text = " ".join(caplog.messages)
    assert all(f'"{name}"' in warning_text for name in ("id", "email", "note"))
    assert "example.org" not in warning_text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"feature": "z*"}, "no column"),
        ({"feature": "y", "label": "y"}, "is the outcome"),
        ({"feature": "email"}, "no feature is left"),
        ({"feature": "x", "bins": {"x": [2, 1]}}, "strictly increasing edges"),
        ({"feature": "x", "bins": {"x": 5}}, "a list of numbers"),
        ({"feature": "x", "bins": {"xx": [1]}}, 'Did you mean "x"'),
        ({"feature": "kind", "bins": {"kind": [1]}}, "do not match its kind"),
        ({"feature": "x", "by": "t:3/1"}, "strictly increasing edges"),
        ({}, "Name the features"),
    ],
)
def test_invalid_feature_options_raise_input_error(options, message):
    with pytest.raises(InputError, match=message):
        rocaudit.features(make_feature_frame().with_columns(email=pl.format("u{}@example.org", "id")), **options)


def test_numeric_key_with_edges_gives_one_segment_per_band(engine_source):
    frame = make_feature_frame()
    table = rocaudit.auc(**engine_source(frame), label="y", score="s", by="x:-100/0/2.5", where="h = 1", overall=False)
    bins = Counter(assign_reference_bins(frame.filter(h=1)["x"], [0, 2.5]))
    assert table.select("segment", "n").rows() == [
        ("-100 to < 0", bins[0]),
        ("0 to < 2.5", bins[1]),
        (">= 2.5", bins[2]),
        (None, bins[None]),
    ]
    assert (table["n"] + table["n_filtered"]).sum() == frame.height


def test_decile_key_uses_baseline_edges():
    baseline_frame = make_feature_frame(2000)
    current = make_feature_frame(2000, 1).with_columns(pl.col("w") * 1.5)
    run = rocaudit.validate(baseline_frame, label="y", score="s", by="w:decile", as_of="2025-01-01").write(
        "out", pdf=False
    )
    for baseline in (baseline_frame, run):
        table = rocaudit.stability(current, label="y", score="s", by="w:decile", baseline=baseline, overall=False)
        assert table["n_baseline"].to_list() == [200] * 10
        assert table["n"][-1] == pytest.approx(
            (current["w"] > baseline_frame["w"].quantile(0.9, "midpoint")).sum(), abs=1
        )


def test_day_and_week_keys_give_iso_segment_names():
    frame = {"y": [0, 1, 0], "s": [1, 2, 3], "on": ["2026-07-31", "2026-12-31", "2027-01-01"]}
    table = rocaudit.auc(frame, label="y", score="s", by=["on:day", "on:week"], overall=False)
    assert table["segment"].to_list() == [*frame["on"], "2026-W31", "2026-W53"]


def test_float_key_warning_suggests_deciles(caplog):
    with caplog.at_level(logging.WARNING, "rocaudit"):
        rocaudit.auc(make_scored_frame(1500), label="y", score="s", by="w")
    assert "w:decile" in caplog.text

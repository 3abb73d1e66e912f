"""Drift detects recoded numbers and sentinel dates, ignores normal change, and does not depend on row order."""

import datetime
import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rocaudit
from tests.support.frames import DEFAULT_COLUMNS, assert_frames_close, get_row, make_scored_frame

ROW_COUNT = 2000
SENTINEL = datetime.date(9999, 12, 31)
INDEX = pl.int_range(pl.len())


def make_frame(seed=0, start=datetime.date(2024, 1, 1), row_count=ROW_COUNT):
    generator = np.random.default_rng([seed, 2])
    opened = pl.lit(start) + pl.duration(days=pl.Series(generator.integers(0, 365, row_count)))
    return make_scored_frame(row_count, seed).select(
        *("y", "s", "g", "w"),
        flag=(INDEX % 10 < 3).cast(pl.Int64),
        rate=pl.Series(generator.choice([0.1, 0.2, 0.7], row_count)),
        enquiries=pl.Series(generator.poisson(2, row_count)),
        arrears=pl.Series(np.where(generator.random(row_count) < 0.02, generator.lognormal(6, 1, row_count), 0)),
        opened=opened,
        maturity=opened + pl.duration(days=30 * 365),
        closed=pl.when(INDEX % 20 == 0).then(SENTINEL).otherwise(opened),
    )


def get_flagged_features(current, baseline):
    findings = rocaudit.validate(current, **DEFAULT_COLUMNS, feature="*", baseline=baseline, as_of="2026-12-31").tables[
        "findings"
    ]
    return sorted(findings.filter(measure="feature_psi")["subject"])


def test_recoded_flag_has_the_psi_of_an_unseen_bin(engine_source):
    baseline = make_frame()
    table = rocaudit.features(**engine_source(baseline.with_columns(pl.col("flag") * 999), baseline), feature="flag")
    half_case = 0.5 / ROW_COUNT
    assert table["drift"].item() == pytest.approx(2 * (0.3 - half_case) * math.log(0.3 / half_case))
    assert table.select("moved", "moved_share").row(0) == ("(unseen)", pytest.approx(0.3))


def test_flag_recoded_in_one_segment_drifts_only_there(engine_source):
    baseline = make_frame()
    current = baseline.with_columns(flag=pl.when(g="west").then(pl.col("flag") * 999).otherwise("flag"))
    table = rocaudit.features(**engine_source(current, baseline), feature="flag", by="g", weight="w")
    assert get_row(table, segment="west")["drift"] > 1
    assert get_row(table, segment="north")["drift"] == pytest.approx(0)


@pytest.mark.parametrize("sentinel", [SENTINEL, datetime.date(2099, 12, 31), datetime.date(2050, 1, 1)])
def test_sentinel_date_in_every_row_drifts(engine_source, sentinel):
    baseline = make_frame()
    table = rocaudit.features(
        **engine_source(baseline.with_columns(opened=sentinel), baseline), feature="opened", as_of="2026-12-31"
    )
    assert table["drift"].item() > 5
    assert table["moved"].item() == "(unseen)"


@pytest.mark.parametrize("is_stored", [False, True])
def test_recoded_features_are_findings_and_healthy_ones_are_not(is_stored):
    baseline = make_frame()
    if is_stored:
        baseline = rocaudit.validate(baseline, **DEFAULT_COLUMNS, feature="*", as_of="2025-01-01").write(
            "out", pdf=False
        )
    healthy = make_frame(1, datetime.date(2026, 1, 1)).cast({"rate": pl.Float32})
    assert get_flagged_features(healthy, baseline) == []
    broken = healthy.with_columns(
        pl.col("flag") * 999, pl.col("rate").replace(0.7, 70), opened=SENTINEL, maturity=SENTINEL, closed=SENTINEL
    )
    assert get_flagged_features(broken, baseline) == ["closed", "flag", "maturity", "opened", "rate"]


@pytest.mark.parametrize("seed", range(5))
def test_small_healthy_samples_of_counts_stay_below_amber(seed):
    options = {"baseline": make_frame(seed, row_count=500), "feature": ["enquiries", "arrears"]}
    assert rocaudit.features(make_frame(seed + 10), **options)["drift"].max() < 0.1


def test_date_that_is_always_a_sentinel_has_one_band():
    bands = rocaudit.features({"closed": [SENTINEL] * 200}, feature="closed", bands=True)
    assert bands.select("band", "n").rows() == [(">= 2099-01-01", 200)]


def test_sentinel_share_is_compared_under_custom_bins():
    baseline = make_frame()
    options = {"baseline": baseline, "feature": "closed", "bins": {"closed": ["2024-07-01"]}}
    table = rocaudit.features(baseline.with_columns(closed=SENTINEL), **options)
    assert table.select("moved_share", "moved_share_baseline").row(0) in [(1, 0.05), (0, pytest.approx(0.95))]
    assert table["drift"].item() > 5


@settings(max_examples=10)
@given(seed=st.integers(0, 1000), baseline_seed=st.integers(0, 1))
def test_row_order_never_changes_features(seed, baseline_seed):
    def make_weighted(frame_seed):
        return make_frame(frame_seed, row_count=400).with_columns(w=pl.when(g="west").then(0.1).otherwise("w"))

    current, baseline = make_weighted(0), make_weighted(baseline_seed)
    options = {"label": "y", "feature": "*", "weight": "w", "by": "g"}
    shuffled, shuffled_baseline = (frame.sample(fraction=1, shuffle=True, seed=seed) for frame in (current, baseline))
    expected = rocaudit.features(current, baseline=baseline, **options)
    assert_frames_close(rocaudit.features(shuffled, baseline=baseline, **options), expected, 1e-9)
    assert_frames_close(rocaudit.features(current, baseline=shuffled_baseline, **options), expected, 1e-9)


@settings(max_examples=8)
@given(seed=st.integers(0, 1000), weight=st.sampled_from([None, "w"]))
def test_row_order_never_changes_slices(seed, weight):
    frame = make_frame(row_count=4000).with_columns(
        s=pl.when(flag=1).then(pl.col("s").reverse()).otherwise("s"), same_flag=pl.format("f{}", "flag")
    )
    expected = rocaudit.slices(frame, **DEFAULT_COLUMNS, feature="*", weight=weight)
    assert expected.height
    shuffled = frame.sample(fraction=1, shuffle=True, seed=seed)
    assert_frames_close(rocaudit.slices(shuffled, **DEFAULT_COLUMNS, feature="*", weight=weight), expected, 1e-9)


def test_integer_sentinel_date_drifts():
    baseline = make_frame().select(pl.col("opened").dt.strftime("%Y%m%d").cast(pl.Int64))
    table = rocaudit.features(baseline.with_columns(opened=99991231), baseline=baseline, feature="opened")
    assert table.select("kind", "moved", "moved_share").row(0) == ("date", "(unseen)", 1)


@pytest.mark.parametrize("options", [{}, {"engine": "duckdb"}, {"where": "z = 1"}, {"query": "FROM source"}])
@pytest.mark.parametrize("booleans", [(False, True), ("FALSE", "True")])
@pytest.mark.parametrize("is_boolean_baseline", [False, True])
def test_boolean_feature_in_csv_equals_zero_and_one(tmp_path, is_boolean_baseline, booleans, options):
    baseline_values, current_values = (booleans, (0, 1)) if is_boolean_baseline else ((0, 1), booleans)

    def write_sample(name, values, true_count):
        column = [values[0]] * (900 - true_count) + [values[1]] * true_count + [None] * 100
        pl.DataFrame({"f": column, "z": 1}).write_csv(tmp_path / name)
        return tmp_path / name

    baseline = write_sample("baseline.csv", baseline_values, 300)
    for true_count, expected_psi in ((300, 0), (600, 2 * 0.3 * math.log(2))):
        current = write_sample(f"current_{true_count}.csv", current_values, true_count)
        table = rocaudit.features(current, feature="f", baseline=baseline, **options)
        assert table["drift"].item() == pytest.approx(expected_psi)


def test_non_boolean_text_in_a_numeric_feature_is_rejected(tmp_path):
    pl.DataFrame({"f": ["true", "Maybe"] * 50}).write_csv(tmp_path / "current.csv")
    with pytest.raises(rocaudit.InputError, match=r"line 3.*Maybe"):
        rocaudit.features(tmp_path / "current.csv", feature="f", baseline=pl.DataFrame({"f": [0, 1] * 50}))

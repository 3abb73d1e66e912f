"""An LGD or CCF model through `validate`: its lights, report, history and verification."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

import rocaudit
from rocaudit import InputError
from tests.support.frames import assert_frames_close, get_row
from tests.support.loss_frames import LOSS_COLUMNS, make_loss_frame

POOLED_OPTIONS = LOSS_COLUMNS | {"pool": "pool", "by": "g"}


def collect_findings(result):
    return set(result.findings.select("measure", "light").rows())


def test_healthy_model_is_green_and_matches_backtest_command(engine_source):
    options = engine_source(make_loss_frame(600), make_loss_frame(600, seed=1)) | POOLED_OPTIONS
    result = rocaudit.validate(**options)
    assert (result.light, result.unasked) == ("green", ())
    assert {"gauc", "bias", "overestimate", "gauc_drop", "psi"} <= set(result.lights.filter(light="green")["measure"])
    assert_frames_close(result.backtest, rocaudit.backtest(**options))


BROKEN_OUTCOMES = {
    ("bias", "red"): pl.col("y") + 0.15,
    ("overestimate", "red"): pl.col("y") / 10,
    ("gauc", "red"): pl.col("y").reverse(),
    ("near_perfect", "amber"): pl.col("x"),
}


@pytest.mark.parametrize("finding", BROKEN_OUTCOMES, ids=str)
def test_broken_model_gives_expected_finding(finding):
    assert finding in collect_findings(
        rocaudit.validate(make_loss_frame(600).with_columns(y=BROKEN_OUTCOMES[finding]), **POOLED_OPTIONS)
    )


def test_underestimated_pool_is_red_despite_unbiased_total():
    frame = make_loss_frame(1000).with_columns(pl.col("y") + pl.when(pool="p1").then(0.2).otherwise(-0.05))
    worst = rocaudit.validate(frame, **POOLED_OPTIONS).findings.row(0, named=True)
    assert (worst["measure"], worst["grade"], worst["light"]) == ("bias", "p1", "red")


def test_healthy_bimodal_losses_in_small_segments_are_mostly_green():
    """Most cases in a high pool lose 100%, so the plain t-test would often reject a small pool."""
    lights = []
    for seed in range(20):
        generator = np.random.default_rng(seed)
        x = generator.choice([0.1, 0.5, 0.85], 1500)
        columns = {"estimate": x, "realised": (generator.random(1500) < x) * 1.0, "by": generator.integers(0, 40, 1500)}
        lights.append(rocaudit.validate(**columns).light)
    assert lights.count("green") >= 18


@pytest.mark.parametrize("frame", [make_loss_frame(10), make_loss_frame(200, pool_count=1)], ids=["thin", "flat"])
def test_thin_or_constant_model_is_grey_breach(frame):
    result = rocaudit.validate(frame, **LOSS_COLUMNS)
    assert (result.breached, ("gauc", "grey") in collect_findings(result)) == (True, True)


def test_constant_model_is_green_when_gauc_check_is_disabled():
    result = rocaudit.validate(make_loss_frame(200, pool_count=1, noise=0.05), **LOSS_COLUMNS, policy={"gauc": False})
    assert (result.light, "Generalised AUC" in dict(result.unasked)) == ("green", True)


def test_gauc_drop_is_red_against_sample_run_and_stated_baseline():
    baseline_frame, current_frame = make_loss_frame(800, seed=1, noise=0.1), make_loss_frame(800, noise=0.5)
    initial = rocaudit.validate(baseline_frame, **POOLED_OPTIONS, name="lgd", as_of="2025-01-01")
    gauc = initial.backtest["gauc"][0]
    for baseline in ({"baseline": baseline_frame}, {"baseline": initial.write(pdf=False)}, {"baseline_auc": gauc}):
        result = rocaudit.validate(current_frame, **POOLED_OPTIONS, **baseline, policy={"preset": "irb"})
        assert result.backtest["gauc_baseline"][0] == approx(gauc)
        assert {("gauc_drop", "red"), ("ecb_gauc", "red")} <= collect_findings(result)
    assert ("gauc_rise", "red") in collect_findings(
        rocaudit.validate(baseline_frame, **POOLED_OPTIONS, baseline=current_frame)
    )
    with pytest.raises(InputError, match="another pool"):
        rocaudit.validate(current_frame, **LOSS_COLUMNS, baseline="reports/lgd/latest")


def test_backtest_runs_appear_in_history_and_verify(cli):
    for year in (2024, 2025):
        make_loss_frame(seed=year).write_csv(f"{year}.csv")
        command = f"validate {year}.csv --estimate x --realised y --pool pool --by g --name lgd --as-of {year}-12-31"
        assert cli(f"{command} --no-pdf").code == 0
    expected = rocaudit.backtest("2025.csv", **POOLED_OPTIONS)
    assert rocaudit.history("reports/lgd")["gauc"][-1] == approx(expected["gauc"][0])
    segment = get_row(rocaudit.history("reports/lgd", by="g").tail(2), segment="south")
    assert segment["gauc"] == approx(get_row(expected, segment="south", pool=None)["gauc"])
    assert rocaudit.verify("reports/lgd/latest", recompute=True).is_empty()
    make_loss_frame(seed=2025).with_columns(pl.col("y") + 0.01).write_csv("2025.csv")
    assert "tables/backtest.parquet" in rocaudit.verify("reports/lgd/latest", recompute=True)["file"]


def test_missing_realised_values_count_in_population_and_missing_check():
    frame = make_loss_frame(400).with_columns(y=pl.when(pl.int_range(400) >= 100).then("y"))
    result = rocaudit.validate(frame, **LOSS_COLUMNS, missing="drop")
    assert (result.population["n"][0], result.backtest["n"][0]) == (400, 300)
    assert ("missing", "red") in collect_findings(result)


def test_small_segment_keeps_its_size_and_has_losses_suppressed():
    frame = make_loss_frame().with_columns(g=pl.when(pl.int_range(300) < 2).then(pl.lit("tiny")).otherwise("g"))
    result = rocaudit.validate(frame, **POOLED_OPTIONS)
    tiny = get_row(result.backtest, segment="tiny")
    assert (tiny["n"], tiny["mean_realised"], "tiny" in result.backtest_matrix["segment"]) == (2, None, False)


@pytest.mark.parametrize(
    "extra_options", [{"label": "g"}, {"score": "e"}, {"weight": "e"}, {"grade": "pool"}, {"threshold": 0.5}], ids=str
)
def test_classifier_options_raise_input_error(extra_options):
    with pytest.raises(InputError, match=f"{next(iter(extra_options))}=|pool="):
        rocaudit.validate(make_loss_frame(), **LOSS_COLUMNS, **extra_options)

"""Properties of the lights that hold for any dataset."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rocaudit
from tests.support.frames import DEFAULT_COLUMNS, assert_frames_close, make_scored_frame

OPTIONS = {"label": "y", "score": ["s", "t"], "probability": "s", "missing": "drop"}


@st.composite
def draw_validation_options(draw):
    """Draw a sample and its baseline, with a deviation that is near the checks' thresholds."""
    seed, row_count = draw(st.integers(0, 10**6)), draw(st.sampled_from([150, 600, 2500]))
    frame = make_scored_frame(
        row_count, seed, shift=draw(st.floats(0.5, 1.6)), rate=draw(st.sampled_from([0.04, 0.25]))
    )
    score = (pl.col("s") * draw(st.floats(0.6, 1.8))).clip(0, 1)
    frame = frame.with_columns(s=pl.when(pl.col("id") % 40 >= draw(st.integers(0, 2))).then(score))
    graded = {"grade": "grade"} if draw(st.booleans()) else {}
    return {"source": frame, "baseline": make_scored_frame(row_count, seed + 1), **graded, **OPTIONS}


@settings(max_examples=12)
@given(draw_validation_options())
def test_extra_breakdowns_do_not_change_other_lights(options):
    overall_only, one_breakdown, three_breakdowns = (
        rocaudit.validate(**options, by=by) for by in ([], ["g"], ["c", "g", "h,k"])
    )
    for table in ("lights", "compare"):
        assert_frames_close(overall_only.tables[table], three_breakdowns.tables[table].filter(pl.col("by").is_null()))
        assert_frames_close(one_breakdown.tables[table].filter(by="g"), three_breakdowns.tables[table].filter(by="g"))


@settings(max_examples=12)
@given(
    draw_validation_options(),
    st.sampled_from([{"weight": "one"}, {"cluster": "id"}, {"weight": "one", "cluster": "id"}]),
)
def test_unit_weights_and_singleton_clusters_do_not_change_lights(options, neutral_options):
    options |= {name: options[name].with_columns(one=1.0) for name in ("source", "baseline")}
    plain, other = (
        rocaudit.validate(**options, by="g", **extra_options).lights for extra_options in ({}, neutral_options)
    )
    assert_frames_close(plain, other, 1e-6)


@pytest.mark.parametrize("options", [{"weight": "w"}, {"cluster": "c"}, {"weight": "w", "cluster": "c"}], ids=str)
def test_every_engine_finds_the_same_effective_sizes(engine_source, options, small_batches):
    current_frame, baseline_frame = make_scored_frame(300), make_scored_frame(300, seed=1)
    common = {**DEFAULT_COLUMNS, "probability": "s", "by": "h", "grade": "grade", **options}
    actual, expected = (
        rocaudit.validate(**engine_source(current_frame, baseline=baseline_frame), **common),
        rocaudit.validate(current_frame, baseline=baseline_frame, **common),
    )
    for table in ("population", "calibration", "grades", "stability"):
        assert_frames_close(actual.tables[table], expected.tables[table], 1e-6)


def test_copies_of_an_obligor_add_no_evidence():
    once = make_scored_frame(2000).with_columns(s=pl.col("s") * 0.9)
    four_times = rocaudit.validate(pl.concat([once] * 4), **DEFAULT_COLUMNS, probability="s", cluster="id")
    plain = rocaudit.validate(once, **DEFAULT_COLUMNS, probability="s")
    assert four_times.calibration["binomial_p"][0] == pytest.approx(plain.calibration["binomial_p"][0])
    assert four_times.population["n_effective"][0] == pytest.approx(2000)


@pytest.mark.parametrize("sigma", [0.75, 2])
def test_weighted_tests_have_nominal_false_positive_rate(sigma):
    random, segment_count, row_count = np.random.default_rng(0), 600, 800

    def draw_sample():
        pd = random.beta(1, 12, segment_count * row_count)
        columns = {"s": pd, "y": random.random(len(pd)) < pd, "w": random.lognormal(0, sigma, len(pd))}
        return pl.DataFrame(columns | {"g": np.arange(len(pd)) // row_count})

    options = {**DEFAULT_COLUMNS, "weight": "w", "by": "g", "overall": False}
    totals = rocaudit.calibration(draw_sample(), **options).filter(pl.col("grade").is_null())
    assert 0.005 < (totals["binomial_p"] < 0.05).mean() < 0.07
    assert (rocaudit.stability(draw_sample(), baseline=draw_sample(), **options)["psi_p_cautious"] < 0.05).mean() < 0.07


def test_green_summary_lists_unassessed_analyses():
    result = rocaudit.validate(make_scored_frame(3000), **DEFAULT_COLUMNS)
    assert result.light == "green"
    assert "Not asked: Calibration" in repr(result) and "Not asked: Stability" in repr(result)


@pytest.mark.parametrize("day", ["2026-01-01", "2026-01-02"])
def test_policy_change_reports_findings_under_old_policy(day):
    weak_frame = make_scored_frame(3000, shift=0.2)
    rocaudit.validate(weak_frame, **DEFAULT_COLUMNS, name="m", as_of="2026-01-01").write(pdf=False)
    result = rocaudit.validate(
        weak_frame, **DEFAULT_COLUMNS, name="m", as_of=day, policy={"auc": {"amber": 0.5, "red": 0.5}}
    )
    assert result.light == "green"
    assert result.past.under_old_policy.select("measure", "light").rows() == [("auc", "red")]
    assert "from amber 0.7, red 0.6 to amber 0.5, red 0.5" in repr(result)
    assert result.past.under_old_policy["finding"][0] in result.write(pdf=False).joinpath("report.html").read_text()

"""Each check, on the smallest change that should raise it and on changes that should not."""

import datetime

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats

import rocaudit
from rocaudit.stats import calibration
from tests.support.frames import DEFAULT_COLUMNS, get_row, make_class_frame, make_scored_frame
from tests.support.model_scenarios import BROKEN_SCENARIOS, count_lights

GROUPED = {"score": "pd", "probability": "pd", "pos_count": "d", "count": "n"}
IS_POSITIVE = pl.col("y") == 1


def list_findings(result, measure):
    return result.findings.filter(measure=measure).select("segment", "grade", "light").rows()


def make_grade_frame(probabilities, case_counts, default_counts, **columns):
    return pl.DataFrame(
        {
            "grade": range(1, len(probabilities) + 1),
            "pd": probabilities,
            "n": case_counts,
            "d": default_counts,
            **columns,
        }
    )


@pytest.mark.parametrize("scenario", BROKEN_SCENARIOS)
def test_broken_scenario_is_red_or_amber(scenario):
    assert set(count_lights(scenario, run_count=1, seed=0)) <= {"red", "amber"}


def test_one_default_at_tiny_pd_is_amber():
    table = make_grade_frame([0.0003, 0.02, 0.2], [20, 5000, 1000], [1, 100, 200])
    result = rocaudit.validate(table, **GROUPED, grade="grade")
    cell = get_row(result.lights, measure="calibration", grade="1")
    assert cell["p_adjusted"] == approx(2 * 3 * stats.binom.sf(0, 20, 0.0003))
    assert result.light == "amber"


def test_grade_without_power_to_fail_is_grey():
    result = rocaudit.validate(
        make_grade_frame([0.0003, 0.02, 0.2], [20, 5000, 1000], [0, 100, 200]), **GROUPED, grade="grade"
    )
    assert result.lights.filter(measure="calibration")["light"].to_list() == ["green", "grey", "green", "green"]


@pytest.mark.parametrize(("factor", "light"), [(1.2, None), (1.55, None), (2, "amber"), (3.1, "amber"), (4, "red")])
def test_overprediction_is_tested_against_threshold(factor, light):
    result = rocaudit.validate(make_grade_frame([0.005 * factor, 0.1 * factor], [20_000, 3000], [100, 300]), **GROUPED)
    assert list_findings(result, "overprediction") == ([(None, None, light)] if light else [])
    assert not light or "late or lost" in result.findings["finding"][0]


def test_leak_is_red_even_with_high_baseline_auc():
    leaked = make_scored_frame(3000).with_columns(s=pl.col("s") + pl.col("y"))
    for baseline in (0.75, 0.95):
        finding = get_row(rocaudit.validate(leaked, **DEFAULT_COLUMNS, baseline_auc=baseline).findings)
        assert (finding["measure"], finding["light"], "leak" in finding["finding"]) == ("gini_rise", "red", True)
    assert list_findings(rocaudit.validate(leaked, **DEFAULT_COLUMNS), "near_perfect") == [(None, None, "amber")]
    assert rocaudit.validate(leaked, **DEFAULT_COLUMNS, baseline_auc=0.999).light == "green"


def test_absent_segment_is_red_gone_finding(engine_source):
    baseline_frame, current_frame = (
        make_scored_frame(1500, seed=1),
        make_scored_frame(1500).filter(pl.col("g") != "west"),
    )
    result = rocaudit.validate(**engine_source(current_frame, baseline=baseline_frame), **DEFAULT_COLUMNS, by="g")
    finding = get_row(result.findings)
    assert (finding["measure"], finding["light"]) == ("gone", "red")
    assert finding["value"] == approx((baseline_frame["g"] == "west").mean())
    assert '"west"' in finding["finding"]


def test_reversed_segment_shares_are_red_mix_finding():
    def make_mix_frame(first_segment_size):
        return make_scored_frame(2000, seed=first_segment_size).with_columns(g=pl.col("id") < first_segment_size)

    finding = get_row(
        rocaudit.validate(make_mix_frame(1800), **DEFAULT_COLUMNS, by="g", baseline=make_mix_frame(200)).findings,
        measure="mix",
    )
    assert (finding["light"], finding["value"]) == ("red", approx(2 * 0.8 * np.log(9)))


def test_missing_scores_are_evaluated_within_each_class(engine_source):
    frame = make_scored_frame(4000, rate=0.04)
    lost = frame.filter(IS_POSITIVE)["id"].head(30).to_list()
    frame = frame.with_columns(s=pl.when(~pl.col("id").is_in(lost)).then("s"))
    finding = get_row(
        rocaudit.validate(**engine_source(frame), **DEFAULT_COLUMNS, missing="drop").findings, measure="missing"
    )
    assert (finding["subject"], finding["light"]) == ("positives", "red")
    assert finding["value"] == approx(30 / frame["y"].sum())


def test_inversion_is_found_between_non_adjacent_grades():
    table = make_grade_frame([0.1] * 5, [5000, 2000, 60, 2000, 1000], [5, 200, 5, 120, 600])
    result = rocaudit.validate(table, score="grade", grade="grade", pos_count="d", count="n")
    finding = get_row(result.findings, measure="inversion")
    assert (finding["grade"], "safer grade 2" in finding["finding"]) == ("4", True)
    assert finding["p_adjusted"] == approx(4 * 3 * stats.binom.cdf(120, 320, 0.5))


def test_probability_of_one_is_amber_in_default_finding(engine_source):
    table = make_grade_frame([0.01, 0.1, 1.0], [5000, 1000, 40], [50, 100, 40])
    finding = get_row(rocaudit.validate(**engine_source(table), **GROUPED).findings)
    assert (finding["measure"], finding["light"], finding["value"]) == ("in_default", "amber", 40)


def test_small_segment_can_be_red():
    frame = pl.concat(
        [make_class_frame([-1] * 5, range(300), g=["thin"] * 305), make_scored_frame(9000).select("y", "s", "g")],
        how="vertical_relaxed",
    )
    assert list_findings(rocaudit.validate(frame, **DEFAULT_COLUMNS, by="g"), "auc") == [("thin", None, "red")]


def test_ecb_test_uses_grade_auc_with_stated_baseline():
    table = pl.DataFrame({"g": [1, 1, 2], "pd": [0.005, 0.03, 0.1], "n": [5000, 5000, 1000], "d": [25, 150, 100]})
    result = rocaudit.validate(table, **GROUPED, grade="g", baseline_auc=0.75, policy={"preset": "irb"})
    stability_row = get_row(result.stability)
    assert stability_row["auc_grade"] == approx((100 * 9825 + (100 * 900 + 175 * 9825) / 2) / (275 * 10_725))
    assert stability_row["drop_p_grade"] < 1e-12
    assert list_findings(result, "ecb_auc") == [(None, None, "red")]


def test_irb_preset_uses_unadjusted_jeffreys_p_value():
    table = make_grade_frame([0.01, 0.05, 0.2], [3000, 2000, 1000], [41, 100, 200])
    assert rocaudit.validate(table, **GROUPED, grade="grade").light == "green"
    finding = get_row(rocaudit.validate(table, **GROUPED, grade="grade", policy={"preset": "irb"}).findings)
    assert (finding["grade"], finding["light"]) == ("1", "amber")
    assert finding["p_adjusted"] == approx(stats.beta.cdf(0.01, 41.5, 2959.5))


@pytest.mark.parametrize(("correlation", "critical"), [(1e-9, 19), (0.05, 35), (0.1, 49), (0.15, 63), (0.2, 77)])
def test_correlated_binomial_tail_matches_working_paper_14_critical_counts(correlation, critical):
    tail = calibration.compute_correlated_binomial_tail(
        np.full(2, 1000), critical - np.arange(2), np.full(2, 0.01), correlation
    )
    assert tail[0] <= 0.01 < tail[1]


def test_asset_correlation_lowers_red_to_amber():
    table = make_grade_frame([0.01, 0.1], [20_000, 3000], [280, 400])
    assert rocaudit.validate(table, **GROUPED).light == "red"
    assert rocaudit.validate(table, **GROUPED, policy={"asset_correlation": 0.05}).light == "amber"


def test_disabled_check_has_no_finding_and_is_reported():
    weak_frame = make_scored_frame(3000, shift=0.2)
    result = rocaudit.validate(weak_frame, **DEFAULT_COLUMNS, policy={"auc": False})
    assert not result.findings.height and ("AUC", "The policy switches it off.") in result.unasked
    assert "switches it off" in result.write(pdf=False).joinpath("report.html").read_text()
    overridden = rocaudit.validate(
        weak_frame, **DEFAULT_COLUMNS, by="g", policy={"override": [{"by": "g", "auc": False}]}
    )
    assert list_findings(overridden, "auc") == [(None, None, "red")]
    with pytest.raises(rocaudit.InputError, match="thresholds"):
        rocaudit.validate(weak_frame, **DEFAULT_COLUMNS, policy={"auc": True})


def iterate_volume_lights(row_counts, first_date=datetime.date(2026, 11, 2)):
    """Yield the light of the `volume` finding, or "", for daily runs from `first_date`, a Monday."""
    for day_index, row_count in enumerate(row_counts):
        day = first_date + datetime.timedelta(day_index)
        result = rocaudit.validate(
            make_scored_frame(row_count, seed=day_index), score="s", name="m", as_of=day, pdf=False
        )
        result.write()
        yield "".join(result.findings.filter(measure="volume")["light"])


def test_volume_check_accepts_lower_weekend_counts():
    week = [2000] * 5 + [500, 300]
    assert (
        list(iterate_volume_lights([*week, 500, 4500, 100, 2000, 2000, 500, 300]))
        == [""] * 7 + ["amber", "amber", "red"] + [""] * 4
    )


@pytest.mark.parametrize(
    ("baseline", "expected_checks"),
    [
        (make_class_frame([0.1, 0.2, 0.3] * 50, [0.2, 0.3] * 200), ["near_perfect"]),  # it has no Gini to rise from
        (make_class_frame([0.1, 0.8, 0.9, 0.9], [0.2, 0.3] * 200), ["near_perfect"]),  # too small to show a rise
        (make_scored_frame(3000, seed=1), ["gini_rise"]),
        (make_scored_frame(3000, seed=1, shift=6), []),
    ],
)
def test_near_perfect_auc_passes_only_with_high_baseline_auc(baseline, expected_checks):
    result = rocaudit.validate(
        make_scored_frame(3000, shift=6),
        **DEFAULT_COLUMNS,
        baseline=baseline,
        policy={"psi": False, "rate_drop": False},
    )
    assert result.findings["measure"].to_list() == expected_checks

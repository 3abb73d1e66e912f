"""Lights and findings."""

import polars as pl
import pytest
from rocaudit.data.generate import make_samples

import rocaudit
from tests.support.alarm_rates import measure_alarm_rates
from tests.support.frames import DEFAULT_COLUMNS, SAMPLE, get_row, make_class_frame, make_scored_frame
from tests.support.scenarios import validate_demo_by_channel


def make_frame_with_auc(auc, class_size, name="a"):
    """Return a segment with `class_size` cases of each class, in which a share `auc` of positives outscore every
    negative.
    """
    concordant_count = round(auc * class_size)
    return make_class_frame(
        [2] * concordant_count + [0] * (class_size - concordant_count), [1] * class_size
    ).with_columns(g=pl.lit(name))


def get_segment_lights(result, measure):
    return dict(result.lights.filter(pl.col("grade").is_null(), measure=measure).select("segment", "light").rows())


def test_demo_has_findings_only_in_decaying_segment():
    result = validate_demo_by_channel()
    segment_findings = result.findings.drop_nulls("by")
    assert set(segment_findings.select("by", "segment").rows()) == {("channel", "Broker")}
    assert segment_findings.select("measure", "light").row(0) == ("gini_drop", "red")
    assert get_segment_lights(result, "auc")["Islands"] == "grey"


def test_sample_files_equal_generator_output():
    for name, table in make_samples().items():
        assert (SAMPLE / name).read_text() == table.write_csv()


@pytest.mark.parametrize(("auc", "light"), [(0.7, "green"), (0.68, "amber"), (0.6, "amber"), (0.58, "red")])
def test_overall_auc_light_uses_point_estimate(auc, light):
    result = rocaudit.validate(make_frame_with_auc(auc, 50), **DEFAULT_COLUMNS)
    assert (result.light, result.breached) == (light, light == "red")
    assert rocaudit.validate(make_frame_with_auc(auc, 50), **DEFAULT_COLUMNS, fail_on="amber").breached == (
        light != "green"
    )


def test_segment_finding_needs_threshold_breach_and_significance():
    sizes = {
        "good": (0.9, 5000),
        "sure": (0.5, 1000),
        "unsure": (0.65, 40),
        "fairly sure": (0.5, 60),
        "thin": (0.5, 10),
        "thin and good": (1, 10),
    }
    result = rocaudit.validate(
        pl.concat(make_frame_with_auc(*size, name) for name, size in sizes.items()), **DEFAULT_COLUMNS, by="g"
    )
    assert get_segment_lights(result, "auc") == {
        None: "green",
        "good": "green",
        "sure": "red",
        "unsure": "grey",
        "fairly sure": "amber",
        "thin": "grey",
        "thin and good": "grey",
    }
    assert set(result.lights.filter("watch")["segment"]) == {"unsure", "thin"}
    worst, second = result.findings["finding"]
    assert worst.startswith(
        "g = sure: the AUC of 0.500 (95% interval 0.469 to 0.531) is below the red threshold of 0.60"
    )
    assert "the evidence is too weak for red" in second


@pytest.mark.parametrize(
    "frame", [make_class_frame([], [1, 2]), make_class_frame([2] * 5, [1] * 500), make_class_frame([None], [None])]
)
def test_run_with_insufficient_data_is_grey_breach(frame):
    result = rocaudit.validate(
        frame, **DEFAULT_COLUMNS, missing="drop", probability=None, policy={"missing": {"amber": 2, "red": 2}}
    )
    assert (result.light, result.breached) == ("grey", True)
    assert "cannot be judged" in result.write(pdf=False).joinpath("report.html").read_text()


def test_overrides_apply_to_their_segments_only():
    frame = pl.concat(make_frame_with_auc(0.75, 400, name) for name in "abc")
    overrides = [
        {"by": "g", "segment": "b", "auc": {"amber": 0.7, "red": 0.6}},
        {"by": "g", "auc": {"amber": 0.8, "red": 0.7}},
        {"by": "g", "segment": "z", "auc": {"amber": 0.9, "red": 0.9}},
    ]
    result = rocaudit.validate(frame, **DEFAULT_COLUMNS, by="g", policy={"override": overrides})
    assert get_segment_lights(result, "auc") == {None: "green", "a": "amber", "b": "green", "c": "amber"}
    assert "Policy override for g = z" in dict(result.omissions)


def test_challengers_change_no_light():
    assert (
        rocaudit.validate(make_frame_with_auc(0.8, 100).with_columns(t=-pl.col("s")), label="y", score=["s", "t"]).light
        == "green"
    )


def test_rows_dropped_as_missing_raise_finding():
    frame = pl.concat([make_frame_with_auc(0.8, 100), make_class_frame([None] * 12, []).with_columns(g=pl.lit("a"))])
    assert (
        "12 of 212 cases (5.7%) have no label or score"
        in get_row(rocaudit.validate(frame, **DEFAULT_COLUMNS, missing="drop").findings, light="red")["finding"]
    )


@pytest.mark.parametrize(("defaults", "expected"), [(1, [("1", "red")]), (0, [("1", "amber")])])
def test_zero_pd_is_red_with_default_and_amber_without(defaults, expected):
    grades = pl.DataFrame({"grade": [1, 2], "n": [1000, 500], "d": [defaults, 50], "pd": [0.0, 0.1]})
    result = rocaudit.validate(grades, probability="pd", pos_count="d", count="n", grade="grade")
    assert result.findings.select("grade", "light").rows() == expected


def test_significant_but_immaterial_calibration_gap_is_green():
    grades = pl.DataFrame({"grade": [1, 2], "n": [10**8] * 2, "d": [1_020_000, 20_400_000], "pd": [0.01, 0.2]})
    assert rocaudit.validate(grades, probability="pd", pos_count="d", count="n", grade="grade").light == "green"


def test_gini_drop_includes_baseline_sampling_error():
    current_frame, baseline_frame = make_frame_with_auc(0.72, 2000), make_frame_with_auc(0.8, 25)
    assert get_segment_lights(
        rocaudit.validate(current_frame, **DEFAULT_COLUMNS, baseline=baseline_frame), "gini_drop"
    ) == {None: "amber"}
    assert get_segment_lights(rocaudit.validate(current_frame, **DEFAULT_COLUMNS, baseline_auc=0.8), "gini_drop") == {
        None: "red"
    }


def test_shifted_scores_are_red_psi_finding():
    result = rocaudit.validate(
        make_scored_frame(3000).with_columns(pl.col("s") + 0.2),
        **DEFAULT_COLUMNS,
        baseline=make_scored_frame(3000, seed=1),
    )
    assert result.findings.select("measure", "light").rows() == [("psi", "red")]


def test_tests_that_weights_invalidate_are_listed_as_omissions():
    result = rocaudit.validate(make_scored_frame(), **DEFAULT_COLUMNS, probability="s", weight="w")
    assert any("Hosmer-Lemeshow" in test and "equal weight" in reason for test, reason in result.omissions)


@pytest.mark.parametrize("baseline", ["stated", "sample"])
def test_stable_model_is_never_red_and_auc_drop_is_detected(baseline):
    false_red_rate, detection_rate = measure_alarm_rates(baseline, run_count=6, segment_count=40)
    assert (false_red_rate, detection_rate) == (0, 1)


UNDERSTATED = make_scored_frame(3000).with_columns(pd=pl.col("s") / 3, points=-pl.col("s"))


@pytest.mark.parametrize(
    ("options", "light"),
    [
        ({"score": "PD", "probability": "pd"}, "red"),
        ({"score": "points", "lower_is_positive": "points", "probability": "pd"}, "red"),
        ({"score": ["s", "pd"], "probability": "pd"}, "green"),
        ({"score": "pd", "probability": "pd", "weight": "w"}, "red"),
    ],
    ids=str,
)
def test_understated_pd_is_red_only_for_champion(options, light):
    result = rocaudit.validate(UNDERSTATED, label="y", by="g", **options)
    assert result.light == light
    assert rocaudit.verify(result.write(pdf=False), recompute=True, source=UNDERSTATED).is_empty()


def test_gini_drop_against_small_baseline_is_amber():
    assert (
        rocaudit.validate(
            make_frame_with_auc(0.72, 2000), **DEFAULT_COLUMNS, baseline=make_frame_with_auc(0.9, 10)
        ).light
        == "amber"
    )
    assert get_segment_lights(
        rocaudit.validate(make_frame_with_auc(0.9, 2000), **DEFAULT_COLUMNS, baseline=make_frame_with_auc(0.9, 10)),
        "gini_drop",
    ) == {None: "grey"}


def test_a_column_named_source_does_not_make_the_sample_its_own_baseline():
    make_scored_frame(3000).with_columns(pl.col("s") + 0.2, source=pl.lit("web")).write_parquet("now.parquet")
    query = "SELECT * FROM 'now.parquet' WHERE source = 'web'"
    assert rocaudit.validate(query=query, **DEFAULT_COLUMNS, baseline=make_scored_frame(3000, seed=1)).light == "red"


@pytest.mark.parametrize("score", [0.0, 1e17, 1e308])
def test_constant_score_is_red_with_null_psi(score):
    frame = make_scored_frame().with_columns(s=score)
    result = rocaudit.validate(frame, **DEFAULT_COLUMNS, by=["g", "G"], baseline=frame)
    assert (result.light, result.stability["psi"][0]) == ("red", None)
    assert result.write(pdf=False).exists()

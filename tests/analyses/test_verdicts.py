"""Overrides, challenger coverage, PDs of 0 or 1, and concentration."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats

import rocaudit
from rocaudit import InputError
from tests.support.frames import DEFAULT_COLUMNS, get_row, make_scored_frame
from tests.support.html_pages import Page

SCALE = "A,B,C,D,E"
ROW_ID = pl.col("id")
IRB = {"preset": "irb"}


def make_overridden_frame(lettered=True):
    """The first 200 rows are downgraded by one grade. Only `final_grade` holds the last grade."""
    frame = make_scored_frame(2000).with_columns(model_grade="grade", final_grade=pl.col("grade") + (ROW_ID < 200))
    if not lettered:
        return frame
    return frame.with_columns(pl.col("model_grade", "final_grade").replace_strict(dict(enumerate("ABCDE", 1))))


@pytest.mark.parametrize("scores", [["s"], ["s", "model_grade"], ["final_grade", "model_grade"]])
@pytest.mark.parametrize("lettered", [True, False])
def test_model_grade_sets_override_direction(engine_source, scores, lettered):
    frame = make_overridden_frame(lettered)
    result = rocaudit.validate(
        **engine_source(frame, baseline=frame.head(1000) if len(scores) > 1 else frame.head(1000).drop("model_grade")),
        label="y",
        score=scores,
        grade="final_grade",
        model_grade="model_grade",
        grades=SCALE if lettered else None,
    )
    overrides = get_row(result.overrides)
    assert (overrides["n_upgraded"], overrides["n_downgraded"]) == (0, 200)
    assert overrides["default_rate_downgraded"] == approx(frame.head(200)["y"].mean())


@pytest.mark.parametrize("scores", [["s", "model_grade"], ["final_grade", "model_grade"]])
def test_ambiguous_override_direction_raises_input_error(scores):
    with pytest.raises(InputError, match=r"ambiguous.*model_grade="):
        rocaudit.validate(make_overridden_frame(), label="y", score=scores, grade="final_grade", grades=SCALE)


def test_compare_follows_model_grade_over_score_order():
    table = rocaudit.compare(
        make_overridden_frame(),
        label="y",
        score=["final_grade", "model_grade"],
        grade="final_grade",
        model_grade="model_grade",
        grades=SCALE,
    )
    assert table.select("n_upgraded", "n_downgraded").row(0) == (0, 200)


def make_challenger_frame(is_missing):
    return make_scored_frame(6000).with_columns(champion="t", challenger=pl.when(~is_missing).then("s"))


COMPARE_OPTIONS = {"label": "y", "score": ["champion", "challenger"], "missing": "drop"}


@pytest.mark.parametrize("require", ["better", "not-worse"])
@pytest.mark.parametrize(
    "is_missing",
    [
        ROW_ID % 10 > 0,
        (pl.col("y") == 1) & (ROW_ID % 8 == 0),
        (pl.col("y") == 0) & (ROW_ID % 8 == 0),
        pl.col("g") == "south",
    ],
    ids=["most_rows", "positives", "negatives", "segment"],
)
def test_incomplete_challenger_fails_gate(engine_source, is_missing, require):
    frame = make_challenger_frame(is_missing)
    overall_row = get_row(rocaudit.compare(**engine_source(frame), **COMPARE_OPTIONS, require=require))
    assert (overall_row["verdict"], overall_row["meets"]) == ("incomplete", False)
    assert overall_row["coverage"] == approx(frame["challenger"].is_not_null().mean())
    assert overall_row["coverage_pos"] == approx(frame.filter(y=1)["challenger"].is_not_null().mean())


def test_challenger_with_few_missing_scores_passes_gate():
    table = rocaudit.compare(make_challenger_frame(ROW_ID % 100 == 0), **COMPARE_OPTIONS, by="g", require="not-worse")
    assert table["meets"].all()


def test_gate_warning_names_challenger_and_coverage(cli):
    make_challenger_frame(ROW_ID % 10 > 0).write_parquet("scores.parquet")
    completed = cli(
        "compare scores.parquet --label y --score champion --score challenger --missing drop --require not-worse"
    )
    assert completed.code == 3
    assert "challenger: excluded 5,400" in completed.err
    assert "champion: excluded" not in completed.err
    assert "coverage of 10.0%" in completed.err


def test_validate_does_not_call_incomplete_challenger_better():
    result = rocaudit.validate(make_challenger_frame(ROW_ID % 10 > 0), **COMPARE_OPTIONS, by="g")
    assert set(result.compare["verdict"]) == {"incomplete"}
    assert "lacks too many scores" in " ".join(Page.from_result(result).root.itertext())


def make_graded_frame(probabilities, positive_counts, grade_size=1000):
    grade = np.repeat(np.arange(len(probabilities)), grade_size)
    is_positive = np.tile(np.arange(grade_size), len(probabilities)) < np.array(positive_counts)[grade]
    columns = {"grade": grade + 1, "s": np.array(probabilities)[grade], "y": is_positive.astype(int)}
    return pl.DataFrame(columns).with_row_index("id").with_columns(w=1.0 + ROW_ID % 2, c=ROW_ID % 2000)


GRADED = {**DEFAULT_COLUMNS, "probability": "s", "grade": "grade"}
VARIANTS = [{}, {"policy": IRB}, {"weight": "w"}, {"cluster": "c"}, {"policy": {"asset_correlation": 0.1}}]


@pytest.mark.parametrize("options", VARIANTS)
@pytest.mark.parametrize(("positive_count", "expected_light"), [(0, "amber"), (1, "red")])
def test_grade_with_zero_pd_is_a_finding(engine_source, options, positive_count, expected_light):
    result = rocaudit.validate(
        **engine_source(make_graded_frame([0, 0.05, 0.3], [positive_count, 50, 300])), **GRADED, **options
    )
    finding = get_row(result.findings, measure="calibration")
    assert (finding["grade"], finding["light"]) == ("1", expected_light)
    assert "downturn" not in finding["finding"]


def test_degenerate_grades_have_no_p_value_or_degree_of_freedom():
    table = rocaudit.calibration(make_graded_frame([0, 0.05, 1], [0, 60, 1000]), **GRADED)
    for grade in ("1", "3"):
        assert table.filter(grade=grade).select("jeffreys_p", "binomial_p", "p_adjusted").row(0) == (None,) * 3
    assert get_row(table, grade=None)["hl_p"] == approx(stats.chi2.sf(10**2 / (50 * 0.95), 1))


def make_scale_frame(counts):
    return pl.DataFrame({"grade": np.arange(1, 11), "n": counts})


BELL_COUNTS = [100, 300, 800, 1600, 2200, 2200, 1600, 800, 300, 100]


@pytest.mark.parametrize(
    ("baseline_counts", "counts", "expected_light"),
    [
        (BELL_COUNTS, [100] * 4 + [9100] + [100] * 5, "red"),
        (BELL_COUNTS, BELL_COUNTS[1:] + BELL_COUNTS[:1], "green"),
        ([1000] * 10, [1010, 990] * 5, "green"),
    ],
)
def test_concentration_light_follows_rise_in_index(engine_source, baseline_counts, counts, expected_light):
    tables = engine_source(make_scale_frame(counts), baseline=make_scale_frame(baseline_counts))
    result = rocaudit.validate(**tables, score="grade", grade="grade", count="n", policy=IRB)
    index, baseline_index = (1 + np.log10(((np.array(n) / sum(n)) ** 2).sum()) for n in (counts, baseline_counts))
    light = get_row(result.lights, measure="concentration")
    assert (light["light"], light["value"]) == (expected_light, approx(index - baseline_index))
    assert get_row(result.stability)["concentration_p"] is not None

"""A sample or a stored run as the baseline."""

import pytest

import rocaudit
from tests.support.frames import DEFAULT_COLUMNS, assert_frames_close, get_row, make_scored_frame


@pytest.mark.parametrize("options", [{"lower_is_positive": "t"}, {"grade": "grade"}], ids=str)
def test_stored_run_and_its_sample_give_the_same_stability_table(options):
    options = {"label": "y", "score": ["s", "t"], "by": "g", **options}
    run = rocaudit.validate(make_scored_frame(seed=1), **options).write("reports", pdf=False)
    from_run, from_sample = (
        rocaudit.validate(make_scored_frame(), **options, baseline=baseline)
        for baseline in (run, make_scored_frame(seed=1))
    )
    assert_frames_close(from_run.stability, from_sample.stability)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"lower_is_positive": "s"}, "another direction"),
        ({"positive": 0}, "another positive"),
        ({"score": "t"}, 'no score "t"'),
    ],
)
def test_run_with_another_score_definition_is_rejected(change, message):
    run = rocaudit.validate(make_scored_frame(), **DEFAULT_COLUMNS).write("reports", pdf=False)
    with pytest.raises(rocaudit.InputError, match=message):
        rocaudit.stability(make_scored_frame(), **DEFAULT_COLUMNS | change, baseline=run)


def test_challenger_and_breakdown_missing_from_the_baseline_are_omitted():
    result = rocaudit.validate(
        make_scored_frame(),
        label="y",
        score=["s", "t"],
        by=["g", "h"],
        baseline=make_scored_frame(seed=1).drop("t", "h"),
    )
    assert set(result.stability.select("score", "by").rows()) == {("s", None), ("s", "g")}
    assert {"Stability for t", "Stability for h"} <= {test for test, _ in result.omissions}


def test_baseline_inherits_the_where_filter():
    options = {**DEFAULT_COLUMNS, "baseline": make_scored_frame(seed=1), "where": "g = 'west'"}
    assert (
        get_row(rocaudit.stability(make_scored_frame(), **options))["n_baseline"]
        == make_scored_frame(seed=1).filter(g="west").height
    )
    assert get_row(rocaudit.stability(make_scored_frame(), **options, baseline_where="true"))["n_baseline"] == 400

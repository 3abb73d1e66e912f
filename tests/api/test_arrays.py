"""Arrays in place of column names."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

import rocaudit
from rocaudit import InputError
from tests.support.frames import DEFAULT_COLUMNS, assert_frames_close, make_scored_frame

FRAME = make_scored_frame()
ARRAY_CONVERTERS = {
    "numpy": lambda column: column.to_numpy(),
    "list": lambda column: column.to_list(),
    "tuple": lambda column: tuple(column),
    "numpy scalars": lambda column: list(column.to_numpy()),
    "pandas": lambda column: column.to_pandas(),
    "polars": lambda column: column,
    "arrow": lambda column: pa.array(column.to_list()),
}


@pytest.mark.parametrize("kind", ARRAY_CONVERTERS)
def test_arrays_give_the_same_result_as_a_table(kind):
    labels, scores, regions, weights, clusters = (ARRAY_CONVERTERS[kind](FRAME[name]) for name in "ysgwc")
    actual = rocaudit.auc(label=labels, score=scores, by=regions, weight=weights, cluster=clusters)
    assert actual["auc"][0] == pytest.approx(roc_auc_score(FRAME["y"], FRAME["s"], sample_weight=FRAME["w"]))
    expected = rocaudit.auc(FRAME, **DEFAULT_COLUMNS, by="g", weight="w", cluster="c")
    assert_frames_close(actual.drop("score", "by"), expected.drop("score", "by"))


def test_multiple_arrays_are_named_by_key_column_or_keyword():
    labels, scores, other_scores, regions, groups = (FRAME[name].to_numpy() for name in "ystgh")
    assert rocaudit.auc(label=labels, score=[scores, other_scores])["score"].to_list() == ["score", "score_2"]
    assert_frames_close(
        rocaudit.compare(label=labels, score={"s": scores, "t": other_scores}),
        rocaudit.compare(FRAME, label="y", score=["s", "t"]),
    )
    assert rocaudit.auc(label=labels, score=FRAME.select("s", "t").to_pandas())["score"].to_list() == ["s", "t"]
    assert rocaudit.auc(label=labels, score=scores, by=[regions, groups]).height == 1 + 3 + 2
    assert rocaudit.auc(label=labels, score=scores, by=(regions, groups)).height == 1 + 3 * 2


def test_array_passed_to_two_keywords_is_one_column():
    labels, points = FRAME["y"].to_numpy(), -FRAME["s"].to_numpy()
    table = rocaudit.auc(label=labels, score=points, lower_is_positive=points)
    assert table["auc"].to_list() == pytest.approx([roc_auc_score(labels, -points)])
    assert_frames_close(rocaudit.auc(label=labels, score=points, lower_is_positive=["score"], by=[]), table)
    assert_frames_close(rocaudit.auc(label=labels, score=points, lower_is_positive=True), table)


@pytest.mark.parametrize("frame", [FRAME, FRAME.to_pandas().set_index(np.arange(400)[::-1])], ids=["polars", "pandas"])
def test_arrays_combine_with_a_frame_without_modifying_it(frame):
    actual = rocaudit.auc(frame, label="y", score=-frame["s"], by=frame["g"], where="s > 0.1")
    filtered = FRAME.filter(pl.col("s") > 0.1)
    assert actual["auc"][0] == pytest.approx(roc_auc_score(filtered["y"], -filtered["s"]))
    assert actual["by"][1] == "g"
    assert list(frame.columns) == FRAME.columns


def test_config_file_policy_applies_to_arrays(write_file):
    config = write_file('name = "m" / [policy] / auc = { amber = 0.99, red = 0.98 }', "v.toml")
    result = rocaudit.validate(config=config, label=FRAME["y"], score=FRAME["s"], by=FRAME["g"].to_list())
    assert (result.light, result.auc.height) == ("red", 4)


def test_array_of_column_names_selects_columns():
    frame = FRAME.to_pandas()
    assert rocaudit.auc(frame, label="y", score=frame.columns[2:4])["score"].to_list() == ["s", "t"]


@pytest.mark.parametrize(
    "score",
    [[3, 2.5, 1, None], [3, 2.5, 1, np.nan], [3, 2.5, 1, pd.NA], np.ma.array([3, 2, 1, 9], mask=[0, 0, 0, 1])],
)
def test_missing_values_are_counted(score):
    table = rocaudit.auc(label=[1, 1, 0, 0], score=score, missing="drop")
    assert table.select("auc", "n_excluded").row(0) == (1, 1)


@pytest.mark.parametrize("unit", ["D", "s", "ns"])
def test_numpy_dates_of_any_unit_form_segments(unit):
    days = np.array(["2026-01-31"] * 2 + ["2026-02-01"] * 2, f"datetime64[{unit}]")
    table = rocaudit.auc(label=[1, 0, 1, 0], score=[2, 1, 1, 2], by=days, overall=False)
    assert [(segment[:10], auc) for segment, auc in table.select("segment", "auc").rows()] == [
        ("2026-01-31", 1),
        ("2026-02-01", 0),
    ]


def test_positional_arrays_raise_type_error_naming_the_keywords():
    with pytest.raises(TypeError, match="label=y, score=p"):
        rocaudit.auc([1, 0], [2, 1])


def test_reordered_pandas_indexes_log_a_warning(caplog):
    frame = FRAME.to_pandas()
    rocaudit.auc(label=frame["y"], score=frame["s"].sort_values())
    assert "matched by position" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"label": [1, 0, 1], "score": [0.2, 0.1]}, "label= has 3, score= has 2"),
        ({"source": FRAME, "label": "y", "score": np.ones(3)}, "the frame has 400, score= has 3"),
        ({"label": [1, 0], "score": np.eye(2)}, r"\[:, 1\]"),
        ({"label": [[1, 0], [0, 1]], "score": [1, 2]}, "label= takes one column"),
        ({"label": [], "score": []}, "label= is empty"),
        ({"label": np.array(1), "score": [1, 2]}, "label="),
        ({"label": [1, 0], "score": np.array([1j, 2j])}, "complex"),
        ({"label": {1, 0}, "score": [1, 2]}, "no order"),
        ({"source": "loans.csv", "label": "y", "score": [1, 2]}, "pass column names"),
        ({"label": "y", "score": ["s", "t"]}, '"y"'),
    ],
)
def test_invalid_arrays_raise_input_error(arguments, message):
    with pytest.raises(InputError, match=message):
        rocaudit.auc(**arguments)

"""Invalid input raises an error that gives the cause and the fix, on every engine."""

import math

import polars as pl
import pytest

import rocaudit
from rocaudit import InputError, limits
from tests.support.frames import DEFAULT_COLUMNS, get_row, make_class_frame, make_scored_frame

VALID_FRAME = make_class_frame([0.8, 0.4], [0.5, 0.1], w=[1.0, 1, 1, 1], k=[1, 2, 3, 4])

INVALID_INPUTS = {
    "no such column": ({}, {"score": "ss"}, r'no column "ss". Did you mean "s"'),
    "text as a score": ({"s": ["a", "b", "c", "d"]}, {}, r'column "s" .*number.*grades='),
    "text labels": ({"y": ["bad", "bad", "good", "good"]}, {}, r"4 rows.*positive="),
    "a third label": ({"y": [1, 2, 0, 0]}, {}, r'1 row.* contains "2".*negative='),
    "a third label with positive=": (
        {"y": [1, 2, 0, 0]},
        {"positive": 1},
        r"more than two values.*negative=",
    ),
    "a misspelt class": (
        {"y": ["bad", "bad", "good", "good"]},
        {"positive": "bda", "negative": "good"},
        r'never contains "bda"',
    ),
    "one of two classes misspelt": ({"y": list("aabb")}, {"positive": ["a", "c"]}, r'never contains "c"'),
    "a bad count in a dropped row": ({"w": [1, -1, 1, 1]}, {"count": "w", "where": "k <> 2"}, r"whole counts"),
    "grades that are equal as numbers": ({"k": ["1.1", "1.10", "2", "2"]}, {"grade": "k"}, r"equal as numbers"),
    "a null score": ({"s": [0.8, None, 0.5, None]}, {}, r'"s" has no value in 2 rows.*missing=.drop.'),
    "a NaN score": ({"s": [0.8, math.nan, 0.5, 0.1]}, {}, r'"s" has no value in 1 row'),
    "a null label": ({"y": [1, None, 0, 0]}, {}, r"no label in 1 row.*missing=.drop."),
    "a negative weight": ({"w": [1.0, -1, 1, 1]}, {"weight": "w"}, r"finite weights"),
    "an infinite weight": ({"w": [1.0, math.inf, 1, 1]}, {"weight": "w"}, r"finite weights"),
    "a missing weight": ({"w": [1.0, None, 1, 1]}, {"weight": "w", "missing": "drop"}, r"no weight in 1 row"),
    "a fractional count": ({"w": [1.0, 1.5, 1, 1]}, {"count": "w"}, r"whole counts.*weight="),
    "too many cases": ({"k": [2**52] * 4}, {"count": "k"}, r"add up to more than"),
    "more positives than cases": (
        {"y": [2, 1, 0, 0]},
        {"label": None, "pos_count": "y", "count": "k"},
        r"fewer cases",
    ),
    "a missing cluster": ({"k": [1, None, 2, 2]}, {"cluster": "k"}, r"no cluster in 1 row"),
    "duplicate ids": ({"k": [7, 7, 7, 8]}, {"id": "k"}, r'must be unique.* 2 rows, such as "7"'),
    "a probability above 1": ({"s": [8.0, 0.4, 0.5, 0.1]}, {"probability": "s"}, r"outside 0 to 1 in 1 row"),
    "letters with no scale": ({"k": list("ABCD")}, {"grade": "k"}, r"not numbers.*grades="),
    "a grade off the scale": (
        {"k": list("ABCD")},
        {"grade": "k", "grades": "A,B,C"},
        r'not among grades=.*"D"',
    ),
    "numbers as dates": ({}, {"by": "k:month"}, r"must contain dates"),
    "a condition that keeps nothing": ({}, {"where": "k > 9"}, r"keeps none of its 4 rows"),
    "a condition on no column": ({}, {"where": "nope > 9"}, r"nope"),
    "a long name": ({"k": ["W" * 1001] * 4}, {"by": "k"}, r"up to 1,000 characters"),
}


@pytest.mark.parametrize("case", INVALID_INPUTS)
def test_invalid_input_is_rejected_with_its_cause(engine_source, case):
    columns, options, message = INVALID_INPUTS[case]
    with pytest.raises(InputError, match=message):
        rocaudit.auc(
            **engine_source(VALID_FRAME.with_columns(**{name: pl.Series(values) for name, values in columns.items()})),
            **DEFAULT_COLUMNS | options,
        )


def test_empty_table_is_rejected(engine_source):
    with pytest.raises(InputError, match="no rows"):
        rocaudit.auc(**engine_source(VALID_FRAME.clear()), **DEFAULT_COLUMNS)


def test_breakdown_over_the_segment_limit_is_rejected(engine_source, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SEGMENTS", 50)
    for by in ("id", "t,g,h"):
        with pytest.raises(InputError, match=f'by="{by}" has more than 50'):
            rocaudit.auc(**engine_source(make_scored_frame()), **DEFAULT_COLUMNS, by=by)


def test_composite_id_is_accepted_if_unique(engine_source):
    frame = VALID_FRAME.with_columns(a=pl.Series(list("xxyy")), b=pl.Series([1, 2, 1, 2]))
    assert get_row(rocaudit.auc(**engine_source(frame), **DEFAULT_COLUMNS, id="a,b"))["n"] == 4


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        ("auc", {"scor": "s"}, 'Did you mean "score"'),
        ("auc", {"level": 95}, "level= cannot be"),
        ("auc", {"level": math.nan}, "level= cannot be"),
        ("auc", {"missing": "skip"}, 'missing= must be one of "error", "drop"'),
        ("auc", {"threshold": 0.5}, "threshold= does not apply to auc"),
        ("auc", {"lower_is_positive": "w"}, "not one of the scores"),
        ("auc", {"interval": "bootstrap", "weight": "w"}, "cannot go with weight="),
        ("auc", {"overall": False}, "Add by="),
        ("auc", {"memory_limit": "lots"}, "such as 2GB"),
        ("auc", {"engine": "database"}, "postgresql://"),
        ("auc", {"score": "y"}, "is the label"),
        ("auc", {"positive": 1, "negative": "1.0"}, "both positive= and negative="),
        ("compare", {}, "two score= columns"),
        ("stability", {}, "baseline="),
        ("calibration", {"lower_is_positive": "s"}, "cannot be both"),
    ],
)
def test_invalid_options_are_rejected(command, options, message):
    with pytest.raises(InputError, match=message):
        getattr(rocaudit, command)(VALID_FRAME, **DEFAULT_COLUMNS | options)

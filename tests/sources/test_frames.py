"""polars and pandas frames with uncommon column types."""

from decimal import Decimal

import pandas as pd
import polars as pl

import rocaudit
from tests.support.frames import DEFAULT_COLUMNS, make_class_frame


def test_pandas_object_column_treats_equal_decimal_float_and_string_as_one_value():
    frame = pd.DataFrame({"y": [1, 0, 0], "s": [Decimal("0.10"), 0.1, None], "g": [Decimal("1.5"), 1.5, "1.5"]})
    assert rocaudit.auc(frame, **DEFAULT_COLUMNS, by="g", missing="drop").select("segment", "auc", "n_missing").row(
        1
    ) == (
        "1.5",
        0.5,
        1,
    )


def test_pandas_intervals_and_periods_become_named_segments():
    frame = make_class_frame([3, 1], [2, 0]).to_pandas()
    frame = frame.assign(
        band=pd.cut(frame["s"], [-1, 1, 3]), month=pd.period_range("2026-03", periods=2, freq="M").repeat(2)
    )
    table = rocaudit.auc(frame, **DEFAULT_COLUMNS, by=["band", "month:quarter"], overall=False)
    assert table["segment"].to_list() == ["(-1, 1]", "(1, 3]", "2026-Q1", "2026-Q2"]
    frame.drop(columns="band").to_parquet("p.parquet")
    assert rocaudit.auc("p.parquet", **DEFAULT_COLUMNS, by="month")["segment"].to_list() == [None, "2026-03", "2026-04"]


def test_categorical_columns_are_read_as_strings():
    frame = (
        make_class_frame([3, 1], [2, 0], g=list("baba")).cast(pl.String).cast(pl.Categorical(pl.Categories.random()))
    )
    assert rocaudit.auc(frame, **DEFAULT_COLUMNS, by="g").select("segment", "auc").rows() == [
        (None, 0.75),
        ("a", 1),
        ("b", 1),
    ]

"""Dates as numbers since an epoch, compared with the same dates in a typed column."""

from datetime import date, datetime, timedelta

import polars as pl
import pytest

import rocaudit
from rocaudit import InputError
from tests.support.frames import DEFAULT_COLUMNS, assert_frames_close, get_row, make_scored_frame

TYPED = make_scored_frame(60).with_columns(
    d=pl.Series([datetime(2025, 1, 20) + timedelta(hours=37 * index) for index in range(60)])
)
EPOCH_UNITS = {"epoch-days": "d", "epoch-s": "s", "epoch-ms": "ms", "epoch-us": "us", "epoch-ns": "ns"}
WINDOW = {"scored_on": "d", "horizon": "1m", "as_of": date(2025, 4, 1)}


def convert_to_epoch(date_format):
    return TYPED.with_columns(pl.col("d").dt.epoch(EPOCH_UNITS[date_format]))


@pytest.mark.parametrize("dtype", [pl.Int64, pl.Float64], ids=str)
def test_epoch_milliseconds_equal_typed_dates_on_each_engine(engine_source, dtype):
    options = {**DEFAULT_COLUMNS, **WINDOW, "by": "d:month"}
    actual = rocaudit.auc(
        **engine_source(convert_to_epoch("epoch-ms").cast({"d": dtype})), **options, date_format="epoch-ms"
    )
    assert_frames_close(actual, rocaudit.auc(TYPED, **options))


@pytest.mark.parametrize("date_format", EPOCH_UNITS)
@pytest.mark.parametrize("file_format", ["csv", "ndjson"])
def test_epoch_format_equals_typed_dates_in_text_files(date_format, file_format):
    getattr(convert_to_epoch(date_format), f"write_{file_format}")("scores.txt")
    options = {**DEFAULT_COLUMNS, "by": "d:day", "where": "d >= DATE '2025-02-10'"}
    assert_frames_close(rocaudit.auc("scores.txt", **options, date_format=date_format), rocaudit.auc(TYPED, **options))


@pytest.mark.parametrize("date_format", EPOCH_UNITS)
@pytest.mark.parametrize("options", [{"by": "d:month"}, WINDOW, {"where": "d < :as_of"}], ids=["by", "window", "where"])
def test_error_names_the_matching_epoch_format(date_format, options):
    convert_to_epoch(date_format).write_ndjson("scores.jsonl")
    with pytest.raises(InputError) as error:
        rocaudit.auc("scores.jsonl", **DEFAULT_COLUMNS, **options)
    assert f"(giving 2025), pass --date-format {date_format}." in str(error.value.message)
    assert "excel" not in str(error.value.message)


@pytest.mark.parametrize("date_format", ["epoch-s", "epoch-us", "epoch-ns", "excel"])
def test_wrong_unit_is_rejected(date_format):
    with pytest.raises(InputError, match="is not a date"):
        rocaudit.auc(convert_to_epoch("epoch-ms"), **DEFAULT_COLUMNS, by="d:month", date_format=date_format)


def test_distinct_value_limit_applies_to_days_not_timestamps():
    frame = pl.select(d=pl.int_range(210_000) + 1_735_689_600_000).with_columns(y=pl.col("d") % 2, s=1)
    assert get_row(rocaudit.auc(frame, **DEFAULT_COLUMNS, **WINDOW, date_format="epoch-ms"))["n"] == 210_000
    with pytest.raises(InputError, match="epoch-ms"):
        rocaudit.auc(frame, **DEFAULT_COLUMNS, **WINDOW)

"""Coalesced small files give the same result as the files read separately."""

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rocaudit
from rocaudit import InputError
from rocaudit.sources.base import ReadOptions
from rocaudit.sources.fields import Field
from rocaudit.sources.files import coalescing
from rocaudit.sources.files.file_source import FileSource
from rocaudit.storage.stored_file import StoredFile
from tests.support.frames import DEFAULT_COLUMNS, assert_frames_close, make_scored_frame

FILE_CONTENTS = [
    "y,s / 1,0.9 / 0,0.1",
    "y,s / 1,0.2 / 0,0.3 / 0,NA",
    "y,s",
    "s,y / 0.4,1 / 0.5,0",
    "y,s / 1,0.6 /  / 0,0.7",
    "y,s / 1,0.6 / 2,0.7",
    "y,s / 1,0.6 / 0,0.7 / Total,1.3",
    'y,s / 1,"0,8" / 0,"0,25"',
    'y,s / 1,"1,250"',
    'y,s / 1,"0.5',
    "y,s / 1,0.6,7",
    "y;s / 1;0,5 / 0;0,75",
    "y;s / 1;1,250 / 0;3",
    "y;s / 1;0.5",
]


def get_rows_or_error(directory, **options):
    try:
        return rocaudit.auc(directory, **DEFAULT_COLUMNS, by="k", missing="drop", **options).rows()
    except InputError as error:
        return str(error)


@given(st.lists(st.sampled_from(FILE_CONTENTS), min_size=2, max_size=3), st.sampled_from([None, "s > 0.15"]))
def test_coalescing_does_not_change_result_or_error(tmp_path_factory, contents, where):
    directory = tmp_path_factory.mktemp("files")
    for index, text in enumerate(contents):
        (directory / f"k={index}").mkdir()
        (directory / f"k={index}" / "0.csv").write_text(text.replace(" / ", "\n"))
    coalesced = get_rows_or_error(directory, where=where)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(coalescing, "MAX_COALESCED_BYTES", 0)
        assert coalesced == get_rows_or_error(directory, where=where)


def test_where_compares_numbers_in_small_files_with_different_decimal_marks(write_file):
    write_file("y,s / 1,0.9 / 0,0.1", "1.csv"), write_file('y,s / 1,"0,8" / 0,"0,25"', "2.csv")
    assert rocaudit.auc("*.csv", **DEFAULT_COLUMNS, where="s > 0.15").select("n", "auc").row(0) == (3, 1)


def test_decimal_mark_is_detected_separately_for_each_file(write_file):
    write_file("y;s / 1;0,5 / 0;0,75", "1.csv"), write_file("y;s / 1;1,250 / 0;3", "2.csv")
    with pytest.raises(InputError, match=r"2\.csv, line 2: .* could be a decimal"):
        rocaudit.auc("*.csv", **DEFAULT_COLUMNS)


@pytest.mark.parametrize("style", [{}, {"separator": ";", "decimal_comma": True}], ids=str)
def test_small_text_files_with_one_header_are_coalesced(style):
    frame = make_scored_frame(300).with_columns(pl.col("s").round(5) / 7)
    for index, part in enumerate(frame.iter_slices(10)):
        part.write_csv(f"{index:02}.csv", **style)
    files = [FileSource(StoredFile.from_local_path(f"{index:02}.csv"), ReadOptions()) for index in range(30)]
    fields = [Field("s", "number", "s"), Field("g", "key", "g")]
    (coalesced,) = coalescing.coalesce_files(files, fields, {"s": "s"})
    assert pl.concat(coalesced.read_batches(fields))["s"].equals(frame["s"])
    result = rocaudit.validate("*.csv", **DEFAULT_COLUMNS, by="g")
    assert [record.rows for record in result.inputs] == [10] * 30
    assert_frames_close(result.auc, rocaudit.auc(frame, **DEFAULT_COLUMNS, by="g"))


@pytest.mark.parametrize("sql", [{}, {"where": "code LIKE '1%'"}, {"query": "FROM source WHERE code < '2'"}], ids=str)
def test_many_small_parquet_files_equal_one_frame(sql):
    frame = make_scored_frame(240).with_columns(code=(pl.col("id") % 12).cast(pl.String))
    for index, part in enumerate(frame.iter_slices(4)):
        part.write_parquet(f"t/{index:02}.parquet", mkdir=True)
    assert_frames_close(
        rocaudit.auc("t", **DEFAULT_COLUMNS, by="g", **sql), rocaudit.auc(frame, **DEFAULT_COLUMNS, by="g", **sql)
    )

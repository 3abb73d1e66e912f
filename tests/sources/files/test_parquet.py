"""Parquet files written by other programs, and corrupt Parquet files."""

import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import rocaudit
from rocaudit import InputError
from rocaudit.sources.base import ReadOptions
from rocaudit.sources.files.parquet import ParquetFile
from rocaudit.storage.stored_file import StoredFile
from tests.support.frames import (
    DEFAULT_COLUMNS,
    UNSUPPORTED_LIST_TYPE,
    assert_frames_close,
    get_row,
    make_class_frame,
    make_scored_frame,
)
from tests.support.sample_files import FRAME, write_parquet_file

SQL_OPTIONS = [{}, {"where": "s > -99"}, {"query": "SELECT * FROM source"}]


@pytest.mark.parametrize("extra", SQL_OPTIONS, ids=str)
def test_flipped_bit_is_rejected_or_leaves_result_unchanged(extra):
    table = make_scored_frame(200).select("y", "s").to_arrow()
    pq.write_table(table, "t.parquet", write_page_checksum=True, compression="none", use_dictionary=False)
    expected, content = rocaudit.auc("t.parquet", **DEFAULT_COLUMNS), Path("t.parquet").read_bytes()
    pages_end = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    rejected_count = 0
    for bit in np.random.default_rng(0).integers(32, 8 * pages_end, 12 if extra else 60):
        corrupted = bytearray(content)
        corrupted[bit // 8] ^= 1 << bit % 8
        Path("t.parquet").write_bytes(corrupted)
        try:
            assert rocaudit.auc("t.parquet", **DEFAULT_COLUMNS, **extra).equals(expected)
        except InputError:
            rejected_count += 1
    assert rejected_count > 8


@pytest.mark.parametrize("checksums", [False, True])
def test_has_checksums_matches_writer_option(checksums):
    pq.write_table(make_scored_frame().to_arrow(), "t.parquet", write_page_checksum=checksums)
    assert ParquetFile(StoredFile.from_local_path("t.parquet"), ReadOptions()).has_checksums == checksums


@pytest.mark.parametrize("extra", SQL_OPTIONS, ids=str)
@pytest.mark.parametrize("frequency", ["D", "M", "Q", "Q-MAR", "Y"])
def test_pandas_periods_are_named_as_in_pandas(frequency, extra):
    periods = pd.period_range("1969-12-31", periods=2, freq=frequency)
    make_class_frame([3, 1], [2, 0]).to_pandas().assign(p=periods.repeat(2)).to_parquet("t.parquet")
    actual = rocaudit.auc("t.parquet", **DEFAULT_COLUMNS, by="p", overall=False, **extra)
    assert actual["segment"].to_list() == list(map(str, periods))


def test_periods_are_read_without_importing_pandas():
    make_class_frame([3], [2]).to_pandas().assign(p=pd.period_range("2025-01", periods=2, freq="M")).to_parquet(
        "t.parquet"
    )
    arguments = ["auc", "t.parquet", "--label=y", "--score=s", "--by=p", "--format=csv", "--where=p > '2025-01'"]
    process = subprocess.run([sys.executable, "-m", "rocaudit", *arguments], capture_output=True, check=True)
    assert pl.read_csv(process.stdout).select("segment", "n").rows() == [(None, 1), ("2025-01", 0), ("2025-02", 1)]


@pytest.mark.parametrize("extra", [{}, {"where": "g IN ('é', 'a')"}, {"query": "FROM source WHERE g > 'A'"}], ids=str)
def test_utf8_binary_column_is_read_as_strings(extra):
    make_class_frame([3, 1], [2, 0], g=list("éaéa")).cast({"g": pl.Binary}).write_parquet("t.parquet")
    actual = rocaudit.auc("t.parquet", **DEFAULT_COLUMNS, by="g", overall=False, **extra)
    assert actual.select("segment", "auc").rows() == [("a", 1), ("é", 1)]


def test_non_utf8_binary_segment_column_is_rejected():
    make_class_frame([3], [2], g=[b"\xff", b"a"]).write_parquet("t.parquet")
    with pytest.raises(InputError, match="its type is Binary"):
        rocaudit.auc("t.parquet", **DEFAULT_COLUMNS, by="g")


@pytest.mark.parametrize(
    "vector", [list, lambda values: {"type": 1, "size": None, "values": values}], ids=["a list", "Spark ML's"]
)
def test_vector_score_error_suggests_working_query(cli, vector):
    pl.DataFrame({"y": [1, 0], "v": [vector([0.2, 0.8]), vector([0.7, 0.3])]}).write_parquet("t.parquet")
    query = cli("auc t.parquet --label y --score v").err.split("'")[-2]
    assert get_row(rocaudit.auc("t.parquet", label="y", score="p", query=query))["auc"] == 1


@pytest.mark.parametrize("extra", SQL_OPTIONS, ids=str)
def test_unused_columns_are_never_converted(extra):
    frame = make_class_frame([3, 1], [2, 0]).to_pandas()
    frame = frame.assign(
        band=pd.cut(frame["s"], 2).astype("interval"), hour=pd.period_range("2025", periods=4, freq="h")
    )
    table = pa.table(frame).append_column("x", pa.array([[0]] * 4, UNSUPPORTED_LIST_TYPE))
    pq.write_table(table, "t.parquet")
    for source in ("t.parquet", table, frame.assign(z=1j, thing=object())):
        assert get_row(rocaudit.auc(source, **DEFAULT_COLUMNS, **extra))["auc"] == 0.75
    with pytest.raises(InputError, match=r'"band" has the type .* cannot be read'):
        rocaudit.auc("t.parquet", **DEFAULT_COLUMNS, by="band")


def test_truncated_parquet_file_is_rejected():
    Path("cut.parquet").write_bytes(Path(write_parquet_file()).read_bytes()[:-20])
    with pytest.raises(InputError, match="damaged, unfinished"):
        rocaudit.auc("cut.parquet", **DEFAULT_COLUMNS)


def test_result_is_independent_of_row_group_and_slice_size(monkeypatch):
    monkeypatch.setattr("rocaudit.sources.files.parquet._SCAN_ROWS", 20)
    monkeypatch.setattr("rocaudit.sources.files.parquet._MAX_ROW_GROUP_ROWS", 50)
    for size in (7, 20, 100):
        actual = rocaudit.auc(write_parquet_file(row_group_size=size), **DEFAULT_COLUMNS, by="g")
        assert_frames_close(actual, rocaudit.auc(FRAME, **DEFAULT_COLUMNS, by="g"))


@pytest.mark.parametrize(
    "unused",
    [
        pa.array([[0]] * 4, pa.list_(pa.timestamp("us", "+05:30"))),
        pa.array([[0]] * 4, UNSUPPORTED_LIST_TYPE),
        pa.array([Decimal(1)] * 4, pa.decimal256(50, 2)),
    ],
    ids=lambda column: str(column.type),
)
def test_unused_column_of_unsupported_type_is_ignored(unused):
    table = make_class_frame([3, 1], [2, 0], g=["a", None, "a", None]).to_arrow().append_column("x", unused)
    pq.write_table(table, "t.parquet")
    for source in ("t.parquet", table):
        assert rocaudit.auc(source, **DEFAULT_COLUMNS, by="g")["auc"].to_list() == [0.75, 1, 1]


def test_corrupt_parquet_page_is_rejected():
    data = bytearray(Path(write_parquet_file()).read_bytes())
    start = pq.read_metadata(write_parquet_file()).row_group(0).column(FRAME.columns.index("s")).data_page_offset
    data[start : start + 60] = b"\xff" * 60
    Path("damaged.parquet").write_bytes(data)
    with pytest.raises(rocaudit.InputError, match="damaged"):
        rocaudit.auc("damaged.parquet", **DEFAULT_COLUMNS)

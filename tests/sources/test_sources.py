"""The same table gives the same result through every source."""

import gzip
import subprocess
import sys
from datetime import date, datetime
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import rocaudit
from rocaudit import InputError
from tests.support.frames import DEFAULT_COLUMNS, assert_frames_close, get_row, make_class_frame
from tests.support.sample_files import (
    FRAME,
    OPTIONS,
    write_duckdb_file,
    write_parquet_file,
    write_sqlite_file,
    write_workbook,
)


def write_hive_table():
    FRAME.write_parquet("hive", partition_by=["g", "h"])
    Path("hive/_SUCCESS").touch()
    return "hive"


def write_gzipped_parts():
    for index, part in enumerate(FRAME.iter_slices(50)):
        shuffled = part.select(sorted(part.columns, reverse=index % 2 == 0))
        Path(f"part{index}.tsv.gz").write_bytes(gzip.compress(shuffled.write_csv(separator="\t").encode()))
    return "part*.tsv.gz"


SOURCES = {
    "parquet": lambda: {"source": write_parquet_file(row_group_size=7)},
    "hive": lambda: {"source": write_hive_table()},
    "glob": lambda: {"source": write_gzipped_parts()},
    "excel": lambda: {"source": write_workbook(Notes=[["hello"]], Data=[["Loans"], [], FRAME.columns, *FRAME.rows()])},
    "lazy": lambda: {"source": FRAME.lazy()},
    "arrow": lambda: {"source": FRAME.to_arrow()},
    "pandas": lambda: {"source": FRAME.to_pandas().astype({"g": "category", "y": bool}).set_index("h")},
    "sqlite": lambda: {"source": write_sqlite_file(), "table": "loans"},
    "sqlite url": lambda: {"source": f"sqlite:///{write_sqlite_file()}", "query": "SELECT * FROM loans; -- all"},
    "duckdb": lambda: {"source": write_duckdb_file(), "query": "FROM loans"},
}


@pytest.mark.parametrize("where", [None, "h = 2 AND day < :as_of"])
@pytest.mark.parametrize("kind", SOURCES)
def test_every_source_gives_the_same_result(kind, local_engine, where):
    kept = FRAME.filter(pl.col("h") == 2, pl.col("day") < date(2026, 3, 1)) if where else FRAME
    actual = rocaudit.auc(**SOURCES[kind](), **OPTIONS, **local_engine, where=where, as_of="2026-03-01")
    columns = ["by", "segment", "n", "auc", "se"]
    assert_frames_close(actual.filter(pl.col("n") > 0).select(columns), rocaudit.auc(kept, **OPTIONS).select(columns))
    assert actual["n_filtered"][0] == FRAME.height - kept.height


def test_csv_on_standard_input_gives_same_auc_as_frame():
    command = [
        sys.executable,
        "-m",
        "rocaudit",
        "auc",
        "-",
        "--label",
        "y",
        "--score",
        "s",
        "--format",
        "csv",
    ]
    process = subprocess.run(command, input=FRAME.write_csv().encode(), capture_output=True, check=True)
    assert pl.read_csv(process.stdout)["auc"].item() == get_row(rocaudit.auc(FRAME, **DEFAULT_COLUMNS))["auc"]


@pytest.mark.parametrize("query", [None, "SELECT * FROM source"])
def test_files_with_integer_and_float_scores_are_combined_without_rounding(local_engine, query):
    make_class_frame([1], [0]).cast({"s": pl.Int32}).write_parquet("1.parquet")
    make_class_frame([0.4], [0.1]).write_parquet("2.parquet")
    assert get_row(rocaudit.auc("*.parquet", **DEFAULT_COLUMNS, query=query, **local_engine))["auc"] == 1


def test_inexact_integers_are_rejected_as_scores_but_accepted_as_clusters():
    frame = pl.DataFrame({"y": [1, 0] * 2, "s": [3, 2, 1, 0], "big": [2**53 + 1, 2**53, 1, 2]})
    with pytest.raises(InputError, match="floats cannot represent"):
        rocaudit.auc(frame, label="y", score="big")
    assert get_row(rocaudit.auc(frame, **DEFAULT_COLUMNS, cluster="big"))["se"] == pytest.approx(
        get_row(rocaudit.auc(frame, **DEFAULT_COLUMNS))["se"]
    )


@pytest.mark.parametrize("extra", [{}, {"where": "s < 99"}], ids=str)
@pytest.mark.parametrize(
    ("timestamp", "data_type", "options", "month"),
    [
        (datetime(2026, 7, 31, 19), pa.timestamp("us", "+05:30"), {}, "2026-08"),
        (datetime(9999, 12, 31), pa.timestamp("us"), {"use_deprecated_int96_timestamps": True}, "9999-12"),
    ],
    ids=["half-hour zone", "maximum INT96 timestamp"],
)
def test_offset_and_int96_timestamps_keep_their_month(timestamp, data_type, options, month, extra):
    table = make_class_frame([3, 1], [2, 0]).to_arrow().append_column("d", pa.array([timestamp] * 4, data_type))
    pq.write_table(table, "t.parquet", **options)
    for source in ("t.parquet", table, table.to_pandas()):
        assert rocaudit.auc(source, **DEFAULT_COLUMNS, **extra)["auc"].to_list() == [0.75]
        assert rocaudit.auc(source, **DEFAULT_COLUMNS, by="d:month", **extra)["segment"].to_list() == [None, month]


@pytest.mark.parametrize("options", [{"by": "x"}, {"by": "x:month"}, {"cluster": "x"}], ids=str)
@pytest.mark.parametrize("value", ["'infinity'::DATE", "'-infinity'::TIMESTAMP"])
def test_infinite_date_is_rejected(value, options):
    with pytest.raises(InputError, match="outside the years 1 to 9999"):
        rocaudit.auc(FRAME, **DEFAULT_COLUMNS, query=f"SELECT *, {value} AS x FROM source", **options)

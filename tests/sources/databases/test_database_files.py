"""SQLite and DuckDB database files."""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import duckdb
import polars as pl
import pytest

import rocaudit
from rocaudit import InputError, RunError
from tests.support.frames import DEFAULT_COLUMNS, assert_frames_close, get_row, make_class_frame, make_scored_frame
from tests.support.sample_files import write_duckdb_file, write_parquet_file, write_sqlite_file


def write_sqlite_dates(days):
    frame = make_class_frame([3, 1] * len(days), [2, 0] * len(days), d=[day for day in days for _ in "ab"] * 2)
    with closing(sqlite3.connect("book.db")) as connection, connection:
        connection.execute("CREATE TABLE loans (y INTEGER, s REAL, d DATETIME)")
        connection.executemany("INSERT INTO loans VALUES (?, ?, ?)", frame.rows())
    return frame


@pytest.mark.parametrize("midnight", ["", " 00:00:00", "T00:00:00.000", " 00:00"])
@pytest.mark.parametrize(
    "where", ["d <= :as_of", "d = :as_of", ":as_of < d", "d BETWEEN '2026-01-30' AND '2026-01-31'"]
)
def test_sqlite_compares_dates_as_a_csv_file_does(midnight, where):
    write_sqlite_dates([f"{day}{midnight}" for day in ("2026-01-30", "2026-01-31", "2026-02-01")]).write_csv("book.csv")
    options = {**DEFAULT_COLUMNS, "where": where, "as_of": "2026-01-31"}
    assert_frames_close(rocaudit.auc("book.db", table="loans", **options), rocaudit.auc("book.csv", **options))


def test_sqlite_refuses_dates_that_do_not_sort():
    write_sqlite_dates(["15/01/2027"])
    with pytest.raises(InputError, match="as a string"):
        rocaudit.auc("book.db", table="loans", **DEFAULT_COLUMNS, where="d <= :as_of", as_of="2026-01-31")


def test_sqlite_refuses_duplicate_column_names():
    write_sqlite_dates(["2026-01-31"])
    with pytest.raises(InputError, match='2 columns are named "s"'):
        rocaudit.auc("book.db", query="SELECT y, s, -s AS s FROM loans", **DEFAULT_COLUMNS)


def test_locked_sqlite_file_raises_run_error(monkeypatch):
    write_sqlite_dates(["2026-01-31"])
    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda *arguments, **options: connect(*arguments, **options, timeout=0))
    with closing(connect("book.db")) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        with pytest.raises(RunError, match="locked"):
            rocaudit.auc("book.db", table="loans", **DEFAULT_COLUMNS)


@pytest.fixture
def duckdb_path():
    make_scored_frame(60).write_parquet("parts/a.parquet", mkdir=True)
    make_scored_frame(60).write_csv("a.csv")
    with duckdb.connect("book.duckdb") as connection:
        connection.execute("CREATE TABLE loans AS FROM 'parts/a.parquet'; CREATE VIEW named AS FROM 'parts/a.parquet'")
        connection.execute("CREATE VIEW matched AS FROM read_parquet('parts/*.parquet')")
        connection.execute("CREATE VIEW guessed AS FROM 'a.csv'")
    return "book.duckdb"


@pytest.mark.parametrize("table", ["named", "matched", "book.main.loans"])
def test_duckdb_view_over_parquet_is_read(duckdb_path, table):
    assert_frames_close(
        rocaudit.auc(duckdb_path, table=table, **DEFAULT_COLUMNS),
        rocaudit.auc(make_scored_frame(60), **DEFAULT_COLUMNS),
    )


def test_duckdb_query_cannot_read_other_files(duckdb_path):
    make_scored_frame(60).write_parquet("other.parquet")
    for query in ("FROM guessed", "FROM 'other.parquet'"):
        with pytest.raises(InputError, match="may read only"):
            rocaudit.auc(duckdb_path, query=query, **DEFAULT_COLUMNS)


def test_duckdb_file_reopens_after_an_error_and_with_another_reader(duckdb_path):
    with pytest.raises(InputError) as error_info:
        rocaudit.auc(duckdb_path, table="loans", label="y", score="g")
    with duckdb.connect(duckdb_path, read_only=True):
        assert get_row(rocaudit.auc(duckdb_path, table="loans", **DEFAULT_COLUMNS))["n"] == 60
    assert "not a number" in str(error_info.value)
    assert isinstance(
        rocaudit.stability(duckdb_path, table="loans", baseline_table="named", **DEFAULT_COLUMNS), pl.DataFrame
    )


@pytest.mark.parametrize("write_source", [write_sqlite_file, write_duckdb_file, write_parquet_file])
@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM loans",
        "SELECT 1; DROP TABLE loans",
        "WITH x AS (SELECT 1) DELETE FROM loans",
        "COPY (SELECT 1) TO 'new.csv'",
        "VACUUM INTO 'new.csv'",
    ],
)
def test_query_cannot_write(write_source, query):
    path = Path(write_source())
    before = path.read_bytes()
    with pytest.raises(InputError):
        rocaudit.auc(path, query=query, **DEFAULT_COLUMNS)
    assert path.read_bytes() == before
    assert not Path("new.csv").exists()


def test_sqlite_does_not_coerce_text_or_unknown_identifiers():
    name = write_sqlite_file(pl.DataFrame({"y": [1, 0], "s": ["0.4", "soon"]}))
    with pytest.raises(InputError, match='"soon"'):
        rocaudit.auc(name, table="loans", **DEFAULT_COLUMNS)
    with pytest.raises(InputError, match="no such column"):
        rocaudit.auc(name, query='SELECT y, "scor" AS s FROM loans', **DEFAULT_COLUMNS)


def test_missing_driver_error_names_the_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "adbc_driver_postgresql", None)
    monkeypatch.setitem(sys.modules, "pymysql", None)
    with pytest.raises(InputError, match=r"\[postgres\]"):
        rocaudit.auc("postgresql://u:pw@127.0.0.1/db", table="t", **DEFAULT_COLUMNS)
    with pytest.raises(InputError, match="pip install pymysql"):
        rocaudit.auc("mysql+pymysql://u:pw@127.0.0.1/db", table="t", **DEFAULT_COLUMNS)


@pytest.mark.parametrize("config", [{}, {"threads": 1}])
def test_duckdb_file_open_in_this_process_gives_its_committed_rows(duckdb_path, config):
    with duckdb.connect(duckdb_path, config=config) as connection:
        connection.execute("INSERT INTO loans FROM loans; BEGIN; DELETE FROM loans")
        assert get_row(rocaudit.auc(duckdb_path, table="book.main.loans", **DEFAULT_COLUMNS))["n"] == 120
        assert get_row(rocaudit.auc(duckdb_path, table="named", **DEFAULT_COLUMNS))["n"] == 60
        with pytest.raises(InputError, match="may read only"):
            rocaudit.auc(duckdb_path, table="guessed", **DEFAULT_COLUMNS)
        assert connection.execute("COMMIT; SELECT count(*) FROM guessed").fetchall() == [(60,)]

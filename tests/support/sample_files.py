"""One small table, and functions that write it in each file format."""

import sqlite3
from contextlib import closing
from datetime import date, timedelta

import duckdb
import openpyxl
import polars as pl

from tests.support.frames import DEFAULT_COLUMNS, make_scored_frame

FRAME = make_scored_frame(120).select(
    "id", "y", pl.col("s").round(14), "g", "h", day=date(2026, 1, 1) + timedelta(1) * pl.col("id")
)


OPTIONS = DEFAULT_COLUMNS | {"by": ["g,h", "day:month"]}


def write_sqlite_file(frame=FRAME):
    with closing(sqlite3.connect("book.db")) as connection, connection:
        connection.execute(f"CREATE TABLE loans ({', '.join(frame.columns)})")
        rows = frame.cast({pl.Date: pl.String}).rows()
        connection.executemany(f"INSERT INTO loans VALUES ({', '.join('?' * frame.width)})", rows)
    return "book.db"


def write_duckdb_file():
    with duckdb.connect("book.duckdb") as connection:
        connection.from_arrow(FRAME.to_arrow()).to_table("loans")
    return "book.duckdb"


def write_workbook(**sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for cells in rows:
            sheet.append(cells)
    workbook.save("book.xlsx")
    return "book.xlsx"


def write_parquet_file(**options):
    FRAME.write_parquet("a[1].parquet", **options)
    return "a[1].parquet"

"""Dates that SQLite stores as Unix timestamps."""

import sqlite3
from contextlib import closing

import pytest

import rocaudit
from tests.support.frames import DEFAULT_COLUMNS

DAY = 86_400
JANUARY_31 = 1_769_817_600


@pytest.fixture
def options():
    with closing(sqlite3.connect("book.db")) as database, database:
        database.execute("CREATE TABLE t (y, s, d)")
        rows = [(1, 2, JANUARY_31), (0, 1, JANUARY_31 - DAY), (0, 3, JANUARY_31 + DAY)]
        database.executemany("INSERT INTO t VALUES (?, ?, ?)", rows)
    return {"source": "book.db", "table": "t", "as_of": "2026-01-31", **DEFAULT_COLUMNS}


@pytest.mark.parametrize("where", ["d <= :as_of", "\"D\" BETWEEN '2026-01-01' AND :as_of"])
def test_comparing_a_timestamp_with_a_date_is_refused(options, where):
    with pytest.raises(rocaudit.InputError, match="contains numbers"):
        rocaudit.auc(**options, where=where)


def test_converted_timestamp_is_compared_with_a_date(options):
    assert rocaudit.auc(**options, where="date(d, 'unixepoch') <= :as_of").select("n", "auc").row(0) == (2, 1)

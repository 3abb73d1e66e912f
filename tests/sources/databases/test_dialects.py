"""SQL written for a user's database follows that database's documented lexical rules."""

import datetime
import sqlite3
from contextlib import ExitStack, closing

import polars as pl
import pytest
import sqlalchemy
from sqlalchemy.dialects.sqlite.pysqlite import SQLiteDialect_pysqlite

import rocaudit
from rocaudit.sources.base import ReadOptions
from rocaudit.sources.databases import quoting
from rocaudit.sources.databases.sqlalchemy import SqlAlchemySource
from rocaudit.sql_support.parsing import quote_table_name
from tests.support.frames import DEFAULT_COLUMNS, get_row, make_scored_frame


def create_source(dialect, url="unused://", query=""):
    return SqlAlchemySource(url, dialect, query, None, datetime.date(2026, 1, 1), ReadOptions())


@pytest.mark.parametrize(
    ("dialect", "identifier", "literal"),
    [
        ("bigquery", '`a"\\`b`', r"'O\'N\\'"),
        ("databricks", '`a"``b`', r"'O\'N\\'"),
        ("hive", '`a"``b`', r"'O\'N\\'"),
        ("mysql", '`a"``b`', r"'O\'N\\'"),
        ("snowflake", '"a""`b"', r"'O\'N\\'"),
        ("clickhouse", '"a""`b"', r"'O\'N\\'"),
        ("redshift", '"a""`b"', r"'O\'N\\'"),
        ("oracle", '"a""`b"', r"'O''N\'"),
        ("athena", '"a""`b"', r"'O''N\'"),
        ("tsql", '[a"`b]', r"'O''N\'"),
        ("unknown", '"a""`b"', r"'O''N\'"),
    ],
)
def test_identifiers_and_strings_are_quoted_by_dialect(dialect, identifier, literal):
    source = create_source(dialect)
    assert (quoting.quote_column('a"`b', source), quoting.quote_literal("O'N\\", source)) == (identifier, literal)
    assert quote_table_name('risk.a"`b', dialect) == f"risk.{identifier}"


def test_dialect_specific_literals():
    assert quoting.quote_literal("a\nb\v", create_source("bigquery")) == "'a\\nb\v'"
    assert quoting.quote_literal("Łódź", create_source("tsql")) == "N'Łódź'"
    assert quoting.format_date_literal("2026-01-31", "day", create_source("oracle")) == "DATE '2026-01-31'"
    assert quoting.format_blank_test("c", create_source("oracle")) == "trim(c) IS NULL"


class UppercaseDialect(SQLiteDialect_pysqlite):
    """SQLite with the name normalization of SQLAlchemy's Oracle and Snowflake dialects."""

    requires_name_normalize = True
    supports_statement_cache = True


def register_scheme(monkeypatch, scheme, dialect_class):
    monkeypatch.setitem(sqlalchemy.dialects.registry.impls, scheme, lambda: dialect_class)


def test_rule_uses_the_letter_case_of_the_database(monkeypatch):
    register_scheme(monkeypatch, "snowflake", UppercaseDialect)
    source = create_source("snowflake", "snowflake://", 'SELECT 1 AS "REGION", 2 AS "Mixed", 3 AS "lower"')
    with ExitStack() as stack:
        source.open_connection(stack)
    assert [quoting.quote_column(name, source) for name in source.columns] == ['"REGION"', '"Mixed"', '"lower"']


@pytest.mark.parametrize("has_outcomes", [False, True])
@pytest.mark.parametrize(
    ("prefix", "expected"),
    [
        ("bigquery:///", r"`index` = 'a\\b'"),
        ("databricks:///", r"`index` = 'a\\b'"),
        ("clickhousedb:///", r""""index" = 'a\\b'"""),
        ("", r""""index" = 'a\b'"""),
    ],
)
def test_slice_rule_follows_the_url_scheme(monkeypatch, prefix, expected, has_outcomes):
    register_scheme(monkeypatch, prefix.partition(":")[0], SQLiteDialect_pysqlite)
    is_weak = pl.col("id") < 750
    frame = make_scored_frame(3000, shift=2).select(
        "id",
        "y",
        s=pl.when(is_weak).then(pl.col("s").shuffle(0)).otherwise("s"),
        index=pl.when(is_weak).then(pl.lit("a\\b")).otherwise(pl.lit("c")),
    )
    frame.select("id", outcome="y").write_parquet("outcomes.parquet")
    with closing(sqlite3.connect("book.db")) as connection, connection:
        connection.execute('CREATE TABLE loans (id INTEGER, y INTEGER, s REAL, "index" TEXT)')
        connection.executemany("INSERT INTO loans VALUES (?, ?, ?, ?)", frame.rows())
    options = DEFAULT_COLUMNS | (
        {"outcomes": "outcomes.parquet", "on": "id", "label": "outcome"} if has_outcomes else {}
    )
    assert rocaudit.slices(f"{prefix}book.db", table="loans", feature="index", **options)["rule"][0] == expected
    if not prefix:
        assert get_row(rocaudit.auc("book.db", table="loans", where=expected, **DEFAULT_COLUMNS))["n"] == 750

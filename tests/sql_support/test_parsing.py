"""Validation and wrapping of users' SQL, which must leave its text unchanged."""

import subprocess
import sys

import duckdb
import pytest

from rocaudit import InputError
from rocaudit.sql_support.parsing import add_filter_flag, add_filter_flag_for_sql_server, bind_as_of, validate_select
from tests.support.frames import make_scored_frame


@pytest.mark.parametrize(
    ("dialect", "query"),
    [
        ("mysql", "SELECT * FROM t INTO OUTFILE 'x'"),
        ("mysql", "SELECT 'a\\'' INTO DUMPFILE 'x' -- '"),
        ("mysql", "SELECT 1 /*!50000 INTO OUTFILE 'x' */ FROM t"),
        ("mysql", "SELECT 1--1 INTO OUTFILE 'x'"),
        ("tsql", "SELECT * INTO copy FROM t"),
        ("tsql", "SELECT 1 DROP TABLE t"),
        ("tsql", "SELECT 1 EXEC wipe"),
        ("postgres", "WITH gone AS (DELETE FROM t RETURNING *) SELECT * FROM gone"),
        ("postgres", "WITH a AS (SELECT 1) UPDATE t SET y = 1"),
        ("spark", "FROM t INSERT OVERWRITE TABLE u SELECT *"),
        ("spark", "WITH a AS (SELECT 1) INSERT INTO t SELECT * FROM a"),
        ("duckdb", "SELECT 1) q, (SELECT 2"),
        ("duckdb", "SELECT 'open"),
        ("snowflake", "CALL wipe()"),
    ],
)
def test_unsafe_query_is_refused(dialect, query):
    with pytest.raises(InputError):
        validate_select(query, dialect)


@pytest.mark.parametrize(
    ("dialect", "query"),
    [
        ("mysql", "SELECT `into`, 'it\\'s; into', insert(a, 1, 2, 'x') # into;\nFROM t"),
        ("tsql", "SELECT [drop;] FROM a INNER MERGE JOIN b ON a.x = b.x"),
        ("postgres", "SELECT t.into, $x$;$x$, count(update) /* a /* ; */ ; */ FROM t"),
        ("duckdb", "UNPIVOT t ON a, b INTO NAME k VALUE v"),
        ("an_unknown_database", "select  1"),
    ],
)
def test_select_is_accepted_unchanged(dialect, query):
    assert validate_select(f"{query}; -- done", dialect) == query


def test_as_of_is_not_bound_in_strings_or_comments():
    sql = "SELECT ':as_of', a::as_of, :as_of_x /* :as_of */ WHERE d<=:as_of"
    assert bind_as_of(sql, "?") == sql.removesuffix(":as_of") + "?"


@pytest.mark.parametrize(
    ("query", "derived"),
    [
        ("WITH a AS (SELECT * FROM t) SELECT * FROM a ORDER BY s", "SELECT * FROM a"),
        ("SELECT *, rank() OVER (ORDER BY s) AS r FROM t", "SELECT *, rank() OVER (ORDER BY s) AS r FROM t"),
        ("SELECT * FROM t ORDER BY s OFFSET 5 ROWS", "SELECT * FROM t ORDER BY s OFFSET 5 ROWS"),
    ],
)
def test_sql_server_filter_uses_a_valid_derived_table(query, derived):
    sql = add_filter_flag_for_sql_server(query, "y = 1", "kept")
    assert sql.partition("FROM (\n")[2].rpartition(") q")[0].strip() == derived
    with duckdb.connect() as connection:
        connection.register("t", make_scored_frame(20))
        assert sorted(connection.sql(sql).fetchall()) == sorted(
            connection.sql(add_filter_flag(query, "y = 1", "kept")).fetchall()
        )


def test_sql_server_keeps_top_and_its_hints():
    sql = add_filter_flag_for_sql_server("SELECT TOP 5 * FROM t ORDER BY s OPTION (MAXDOP 1)", "y = 1", "kept")
    assert sql.endswith("SELECT TOP 5 * FROM t ORDER BY s \n) q OPTION (MAXDOP 1)")


def test_tokenizer_is_imported_only_for_sql():
    make_scored_frame(20).write_parquet("a.parquet")
    code = "import rocaudit, sys; rocaudit.auc('a.parquet', label='y', score='s'); sys.exit('sqlglot' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

"""The printed query runs unmodified, and gives the same AUCs as `auc`."""

from datetime import date, timedelta

import duckdb
import polars as pl
import pytest

import rocaudit
from rocaudit import InputError
from tests.support.frames import make_scored_frame
from tests.support.servers import load_postgres

FRAME = make_scored_frame(200).with_columns(
    pl.col("g").replace("west", "o'west").alias("The Region"),
    day=date(2025, 12, 20) + timedelta(1) * pl.col("id"),
    bad=pl.col("y") == 1,
    state=pl.when(pl.col("id") % 9 == 0)
    .then(pl.lit("open"))
    .otherwise(pl.col("y").replace_strict({1: "yes", 0: "no"})),
    nullable=pl.when(pl.col("id") % 7 == 0).then(None).when(pl.col("id") % 7 == 1).then(float("nan")).otherwise("s"),
    rating=pl.col("grade").replace_strict({1: "AA", 2: "A", 3: "B", 4: "C"}),
    total=pl.col("k") + 3,
)
OPTIONS = [
    {
        "label": "y",
        "score": ["s", "t"],
        "lower_is_positive": "t",
        "by": ["the region", "g,h", "w:0.5/2", "c:decile", "day:week"],
    },
    {"label": "bad", "score": "nullable", "missing": "drop", "weight": "w", "by": ["day:month", "day:quarter"]},
    {"label": "state", "positive": "yes", "negative": "no", "score": "rating", "grades": "AA,A,B,C", "count": "k"},
    {"pos_count": "k", "count": "total", "score": "t", "where": "day <= :as_of -- early", "as_of": "2026-05-01"},
]


def assert_query_matches_auc(execute_query, source, options):
    actual = {row[:3]: row[-1] for row in execute_query(rocaudit.auc(source, **options, show_sql=True).item())}
    expected = rocaudit.auc(source, **options).select("score", "by", "segment", "auc")
    assert actual == pytest.approx({row[:3]: row[3] for row in expected.rows()}, abs=1e-12)


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("name", ["scores.parquet", "scores.csv"])
def test_query_on_files_matches_auc_in_duckdb(name, options, caplog):
    FRAME.write_parquet("scores.parquet")
    FRAME.write_csv("scores.csv")
    assert_query_matches_auc(lambda sql: duckdb.sql(sql).fetchall(), name, options)
    assert "DuckDB does not read" not in caplog.text


@pytest.mark.services
@pytest.mark.parametrize("options", OPTIONS)
def test_query_on_a_table_matches_auc_in_postgresql(postgres, options):
    import psycopg

    table = f"pasted_{OPTIONS.index(options)}"
    load_postgres(postgres, table, FRAME)
    with psycopg.connect(postgres) as connection:
        assert_query_matches_auc(lambda sql: connection.execute(sql).fetchall(), postgres, {**options, "table": table})


def test_command_prints_only_the_query(cli):
    FRAME.write_parquet("scores.parquet")
    result = cli("auc scores.parquet --label y --score u --show-sql --query", "SELECT y, -t AS u FROM scores")
    ((*_, auc),) = duckdb.sql(result.out).fetchall()
    assert auc == pytest.approx(1 - rocaudit.auc(FRAME, label="y", score="t")["auc"].item())


def test_file_that_duckdb_parses_differently_produces_a_warning(cli, write_file):
    result = cli("auc --label y --score s --show-sql", write_file("y;s / 1;40% / 0;30%"))
    assert "DuckDB does not read" in result.err


def test_horizon_is_rejected():
    with pytest.raises(InputError, match="one table"):
        rocaudit.auc(FRAME, label="y", score="s", scored_on="day", horizon="1m", show_sql=True)

"""Spark-specific behaviour. The statistics and checks run on it through the `engine_source` fixture."""

import subprocess
import sys
from datetime import datetime
from pathlib import Path

import polars as pl
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import rocaudit
from rocaudit import InputError
from rocaudit.engines.sql.engine import SqlEngine
from tests.support.frames import DEFAULT_COLUMNS, assert_frames_close, get_row, make_class_frame, make_scored_frame
from tests.support.servers import start_spark_connect_server

pytestmark = pytest.mark.services


def list_executors():
    children = psutil.Process().children(recursive=True)
    return [
        process
        for process in children
        if process.status() != "zombie" and "CoarseGrainedExecutorBackend" in " ".join(process.cmdline())
    ]


def test_frame_and_catalogue_table_match_polars(spark):
    expected = rocaudit.auc(make_scored_frame(), **DEFAULT_COLUMNS, by="g")
    frame = spark.createDataFrame(make_scored_frame().to_arrow(compat_level=pl.CompatLevel.oldest()))
    frame.write.saveAsTable("loans")
    assert len(list_executors()) == 2
    assert_frames_close(rocaudit.auc(frame, **DEFAULT_COLUMNS, by="g"), expected)
    assert_frames_close(rocaudit.auc(table="default.loans", engine="spark", **DEFAULT_COLUMNS, by="g"), expected)
    assert_frames_close(
        rocaudit.auc(frame, query="WITH a AS (SELECT * FROM source) SELECT * FROM a", **DEFAULT_COLUMNS, by="g"),
        expected,
    )
    assert [table.name for table in spark.catalog.listTables()] == ["loans"]


WAREHOUSE_TYPES_SQL = """
    SELECT y, CAST(s AS DECIMAL(9, 6)) AS s, CAST(g AS STRING COLLATE UTF8_LCASE) AS g,
        TIMESTAMP '2026-07-31 23:30:00' AS loaded, TIMESTAMP_NTZ '2026-07-31 23:30:00' AS opened,
        DATE '2026-07-31' AS day, CAST(1 AS TINYINT) AS tiny, CAST(0.1 AS FLOAT) AS band, X'00FF' AS digest,
        array(1.5) AS list, map('a', 1) AS pairs, named_struct('at', current_timestamp()) AS audit,
        INTERVAL '1' YEAR AS term, INTERVAL '1' DAY AS lag, parse_json('{}') AS payload, NULL AS nothing,
        CAST(100000000000000000 + s AS DECIMAL(20, 0)) AS huge
    FROM VALUES (true, 2, 'Aa'), (true, 4, 'AA'), (false, 1, 'Aa'), (false, 3, 'AA') AS v (y, s, g)"""


def test_warehouse_column_types_are_converted(spark):
    frame = spark.sql(WAREHOUSE_TYPES_SQL)
    table = rocaudit.auc(
        frame, **DEFAULT_COLUMNS, by="g,loaded:month,opened,day:year,tiny,band", cluster="g", overall=False
    )
    key_suffix = "2026-07|2026-07-31 23:30:00|2026|1|0.1"
    assert table.select("segment", "auc").rows() == [(f"AA|{key_suffix}", 1), (f"Aa|{key_suffix}", 1)]
    with pytest.raises(InputError, match="integers above"):
        rocaudit.auc(frame, label="y", score="huge")


def test_parquet_types_unsupported_by_spark_are_read(spark):
    timestamps = [datetime(2026, 7, 31, 23, 30), datetime(2026, 8, 1)] * 2
    table = make_class_frame([2, 4], [1, 3]).to_arrow().append_column("d", pa.array(timestamps, pa.timestamp("ns")))
    table = table.append_column("zoned", pa.array(timestamps, pa.timestamp("ns", "UTC")))
    table = table.append_column("clock", pa.array([1] * 4, pa.time64("ns")))
    table = table.append_column("half", pa.array([1.0] * 4).cast(pa.float16()))
    table = table.append_column("k", pa.array([200] * 4, pa.uint8()))
    pq.write_table(table, "t.parquet")
    options = {**DEFAULT_COLUMNS, "by": "d:month,k", "where": "zoned > DATE '2026-01-01'"}
    assert_frames_close(rocaudit.auc("t.parquet", **options, engine="spark"), rocaudit.auc("t.parquet", **options))


@pytest.mark.parametrize("marker_path", ["_delta_log/0.json", ".hoodie/hoodie.properties", "metadata/v1.metadata.json"])
def test_data_files_of_a_table_format_are_refused(spark, tmp_path, marker_path):
    from rocaudit.sources.databases.spark_frames import read_remote_parquet

    make_scored_frame(9).write_parquet("t/data/a.parquet", mkdir=True)
    assert read_remote_parquet([f"file://{tmp_path}/t/data"], spark).count() == 9
    Path("t", marker_path).parent.mkdir()
    Path("t", marker_path).write_text("{}")
    with pytest.raises(InputError, match="deleted rows"):
        read_remote_parquet([f"file://{tmp_path}/t/data"], spark)


def test_spark_connect_computes_the_auc():
    make_class_frame([2, 4], [1, 3]).write_parquet("numbers.parquet")
    with start_spark_connect_server() as address:
        command_line = f"auc numbers.parquet --label y --score s --format json --spark-master {address} --engine spark"
        result = subprocess.run(
            [sys.executable, "-m", "rocaudit", *command_line.split()], capture_output=True, text=True
        )
    assert '"auc":0.75' in result.stdout.replace(" ", ""), result.stderr


def test_differing_schemas_and_hive_keys_are_preserved(spark):
    for key, frame in (
        ("007", make_class_frame([1], [0]).cast({"s": pl.Int32})),
        ("7", make_class_frame([0.1], [0.4])),
    ):
        Path(f"t/g={key}").mkdir(parents=True)
        frame.write_parquet(f"t/g={key}/a[0].parquet")
    table = rocaudit.auc("t", **DEFAULT_COLUMNS, by="g", engine="spark")
    assert table.select("segment", "auc").rows() == [(None, 0.75), ("007", 1), ("7", 0)]


def test_ranking_is_bucketed_and_results_are_paged(spark, small_batches, monkeypatch):
    from rocaudit.sources.databases.spark import SparkSource

    fetch, statements, sizes = SparkSource.fetch_batches, [], []

    def record_fetch(self, sql, expected_rows=None):
        statements.append(sql)
        for page in fetch(self, sql, expected_rows):
            sizes.extend([page.height] * ("ROC vertices" in sql))
            yield page

    monkeypatch.setattr(SparkSource, "fetch_batches", record_fetch)
    make_scored_frame(rate=0.5).write_parquet("book.parquet")
    assert_frames_close(
        rocaudit.auc("book.parquet", **DEFAULT_COLUMNS, engine="spark"), rocaudit.auc("book.parquet", **DEFAULT_COLUMNS)
    )
    assert max(sizes) <= 64 < sum(sizes)
    assert statements[-1].count("WHEN score <") >= 9


def test_lost_executor_does_not_change_the_result(spark, monkeypatch):
    map_roc_vertices = SqlEngine.map_roc_vertices
    monkeypatch.setattr(
        SqlEngine, "map_roc_vertices", lambda *arguments: (list_executors()[0].kill(), map_roc_vertices(*arguments))[1]
    )
    make_scored_frame().write_parquet("book.parquet")
    assert (
        get_row(rocaudit.auc("book.parquet", **DEFAULT_COLUMNS, engine="spark"))["auc"]
        == get_row(rocaudit.auc(make_scored_frame(), **DEFAULT_COLUMNS))["auc"]
    )

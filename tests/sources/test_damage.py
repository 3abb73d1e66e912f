"""A valid table, and each kind of invalid one, gives the same result or error through every source and engine."""

import gzip
import sqlite3
import uuid
from contextlib import closing
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path

import duckdb
import openpyxl
import polars as pl
import pyarrow.parquet as pq
import pyreadstat
import pytest
import sqlalchemy

import rocaudit
from rocaudit import InputError
from rocaudit.storage.filesystems import resolve_location
from tests.support import servers
from tests.support.frames import DEFAULT_COLUMNS
from tests.support.table_formats import Delta, Iceberg

# One positive beats all three negatives and the other beats one: 4 of 6 pairs.
CASES = pl.DataFrame(
    {
        "id": [1, 2, 3, 4, 5],
        "y": [1, 0, 0, 1, 0],
        "s": [0.9, 0.7, 0.5, 0.3, 0.1],
        "g": ["007", "007", "7", "7", "é"],
        "w": [1.0] * 5,
    }
)
# 12 * 290 + 9 * 99 pairs are won, and 1 * 99 + 9 * 191 + 12 * 38 tied, of 22 * 328.
GRADES = pl.DataFrame(
    {"g": ["A", "B", "C"], "id": [1, 2, 3], "s": [0.01, 0.05, 0.2], "n": [100, 200, 50], "bad": [1, 9, 12]}
)
GROUPED = {"score": "s", "count": "n", "pos_count": "bad"}
INEXACT_INTEGERS = [10**17 + index for index in range(5)]


def replace_last_value(column, value):
    return CASES.with_columns(pl.Series(column, [*CASES[column][:-1], value]))


def add_total_row(name, first):
    total = pl.DataFrame([(name, 9, 0.06, 350, 22)], GRADES.schema, orient="row")
    return pl.concat([total, GRADES] if first else [GRADES, total])


@dataclass(frozen=True)
class Scenario:
    table: pl.DataFrame
    expected: object  # the overall (n, auc), or a pattern for the error message
    options: dict = field(default_factory=lambda: DEFAULT_COLUMNS)


SCENARIOS = {
    "clean": Scenario(CASES, (5, 4 / 6), DEFAULT_COLUMNS | {"by": "g", "id": "id"}),
    "clean counts": Scenario(GRADES, (350, (4371 + 2274 / 2) / 7216), GROUPED),
    "a condition": Scenario(replace_last_value("y", 2), (4, 2 / 4), DEFAULT_COLUMNS | {"where": "id < 5"}),
    "no score": Scenario(replace_last_value("s", None), "has no value in 1 row"),
    "no score, dropped": Scenario(replace_last_value("s", None), (4, 2 / 4), DEFAULT_COLUMNS | {"missing": "drop"}),
    "no label": Scenario(replace_last_value("y", None), "has no label in 1 row"),
    "a third label": Scenario(replace_last_value("y", 2), "must contain 0 or 1"),
    "a doubled id": Scenario(replace_last_value("id", 4), "must be unique", DEFAULT_COLUMNS | {"id": "id"}),
    "a negative weight": Scenario(
        replace_last_value("w", -1.0), "finite weights from 0 up", DEFAULT_COLUMNS | {"weight": "w"}
    ),
    "no cluster": Scenario(
        replace_last_value("g", None), "has no cluster in 1 row", DEFAULT_COLUMNS | {"cluster": "g"}
    ),
    "a cluster named NA": Scenario(
        replace_last_value("g", "NA"), "has no cluster in 1 row", DEFAULT_COLUMNS | {"cluster": "g"}
    ),
    "huge integers": Scenario(CASES.with_columns(s=pl.Series(INEXACT_INTEGERS)), "floats cannot represent"),
    "huge decimals": Scenario(
        CASES.with_columns(s=pl.Series(map(Decimal, INEXACT_INTEGERS), dtype=pl.Decimal(20, 0))),
        "floats cannot represent",
    ),
    "an unnamed total first": Scenario(add_total_row(None, first=True), "totals row", GROUPED),
    "a total in another language": Scenario(add_total_row("Yekun", first=False), "totals row", GROUPED),
    "more positives than cases": Scenario(GRADES.with_columns(n=pl.Series([100, 200, 5])), "fewer cases", GROUPED),
    "no rows": Scenario(CASES.clear(), "no rows"),
}


def make_file_writer(name, write_file):
    def write_source(table, request):
        write_file(table, name)
        return {"source": name}

    return write_source


def write_gzipped_parts(table, directory):
    Path(directory).mkdir()
    for index, part in enumerate((table.head(2), table.slice(2))):
        Path(directory, f"{index}.csv.gz").write_bytes(gzip.compress(part.write_csv().encode()))


def cast_exact_scores_to_string(table):
    """Cast integer and decimal scores to strings, for formats whose only numeric type is float."""
    return table if table["s"].dtype.is_float() else table.cast({"s": pl.String})


def write_workbook(table, name):
    workbook = openpyxl.Workbook()
    for cells in (table.columns, *cast_exact_scores_to_string(table).rows()):
        workbook.active.append(cells)
    workbook.save(name)


def load_sqlite(table, request):
    with closing(sqlite3.connect("t.db")) as connection, connection:
        connection.execute(f"CREATE TABLE t ({', '.join(table.columns)})")
        rows = table.cast({pl.Decimal(20, 0): pl.Int64}).rows()
        connection.executemany(f"INSERT INTO t VALUES ({', '.join('?' * table.width)})", rows)
    return {"source": "t.db", "table": "t"}


def load_duckdb(table, request):
    with duckdb.connect("t.duckdb") as connection:
        connection.from_arrow(table.to_arrow()).to_table("t")
    return {"source": "t.duckdb", "table": "t"}


def load_postgres(table, request):
    url, name = request.getfixturevalue("postgres"), f"t_{uuid.uuid4().hex}"
    servers.load_postgres(url, name, table)
    return {"source": url, "table": name}


def load_mariadb(table, request):
    url, name = request.getfixturevalue("mariadb"), f"t_{uuid.uuid4().hex}"
    types = {pl.Int64: "BIGINT", pl.Float64: "DOUBLE", pl.String: "TEXT", pl.Decimal: "DECIMAL(20, 0)"}
    columns = ", ".join(f"{column.name} {types[column.dtype.base_type()]}" for column in table)
    with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).begin() as connection:
        connection.exec_driver_sql(f"CREATE TABLE {name} ({columns})")
        for cells in table.rows():
            connection.exec_driver_sql(f"INSERT INTO {name} VALUES ({', '.join(['%s'] * table.width)})", cells)
    return {"source": url, "table": name}


def write_spark_source(table, request):
    request.getfixturevalue("spark")
    return LOCAL_SOURCES["parquet"](table, request)


def write_to_object_store(table, request):
    uri = f"{request.getfixturevalue('s3')}/t.parquet"
    filesystem, path = resolve_location(uri)
    pq.write_table(table.to_arrow(), path, filesystem=filesystem)
    return {"source": uri}


LOCAL_SOURCES = {
    "polars": lambda table, request: {"source": table},
    "lazy": lambda table, request: {"source": table.lazy()},
    "pandas": lambda table, request: {"source": table.to_pandas()},
    "arrow": lambda table, request: {"source": table.to_arrow()},
    "csv": make_file_writer("t.csv", pl.DataFrame.write_csv),
    "semicolons": make_file_writer(
        "t.csv", lambda table, name: table.write_csv(name, separator=";", decimal_comma=True)
    ),
    "gzipped parts": make_file_writer("parts", write_gzipped_parts),
    "json lines": make_file_writer("t.jsonl", pl.DataFrame.write_ndjson),
    "parquet": make_file_writer("t.parquet", pl.DataFrame.write_parquet),
    "checksums": make_file_writer(
        "t.parquet", lambda table, name: pq.write_table(table.to_arrow(), name, write_page_checksum=True)
    ),
    "feather": make_file_writer("t.feather", pl.DataFrame.write_ipc),
    "excel": make_file_writer("t.xlsx", write_workbook),
    "stata": make_file_writer(
        "t.dta", lambda table, name: pyreadstat.write_dta(cast_exact_scores_to_string(table), name)
    ),
    "sas": make_file_writer(
        "t.sas7bdat", lambda table, name: pyreadstat.write_sas7bdat(cast_exact_scores_to_string(table), name)
    ),
    "delta": lambda table, request: {"source": Delta(str(Path.cwd()), table).uri},
    "iceberg": lambda table, request: {"source": Iceberg(str(Path.cwd()), table).uri},
    "query": lambda table, request: LOCAL_SOURCES["csv"](table, request) | {"query": "SELECT * FROM source"},
    "sqlite": load_sqlite,
    "duckdb": load_duckdb,
}
SERVICE_SOURCES = {
    "postgres": load_postgres,
    "mariadb": load_mariadb,
    "s3": write_to_object_store,
    "spark": write_spark_source,
}
SOURCE_ENGINE_PAIRS = [
    *((source, "polars") for source in LOCAL_SOURCES),
    *((source, "duckdb") for source in ("polars", "csv", "parquet")),
    *(
        pytest.param(source, engine, marks=pytest.mark.services)
        for source, engine in [
            ("postgres", "polars"),
            ("postgres", "duckdb"),
            ("postgres", "database"),
            ("mariadb", "polars"),
            ("s3", "polars"),
            ("spark", "spark"),
        ]
    ),
]


@pytest.mark.parametrize("scenario_name", SCENARIOS)
@pytest.mark.parametrize(("source", "engine_name"), SOURCE_ENGINE_PAIRS)
def test_each_source_and_engine_gives_the_expected_auc_or_error(request, source, engine_name, scenario_name):
    scenario = SCENARIOS[scenario_name]
    options = (
        (LOCAL_SOURCES | SERVICE_SOURCES)[source](scenario.table, request) | scenario.options | {"engine": engine_name}
    )
    if isinstance(scenario.expected, str):
        # A file of no JSON objects has no header either.
        expected = "is empty" if (source, scenario_name) == ("json lines", "no rows") else scenario.expected
        with pytest.raises(InputError, match=expected):
            rocaudit.auc(**options)
        return
    actual = rocaudit.auc(**options)
    assert actual.select("n", "auc").row(0) == pytest.approx(scenario.expected)
    if "by" in options:
        assert sorted(actual["segment"].drop_nulls()) == ["007", "7", "é"]

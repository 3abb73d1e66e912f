"""MariaDB, through both of its usual drivers."""

import tracemalloc
from pathlib import Path

import pytest
import sqlalchemy

import rocaudit
from rocaudit import InputError, RunError
from tests.support.frames import DEFAULT_COLUMNS, get_row
from tests.support.servers import PASSWORD, find_free_port

pytestmark = pytest.mark.services


@pytest.fixture(params=["pymysql", "mysqlconnector"])
def url(request, mariadb):
    return mariadb.replace("pymysql", request.param)


@pytest.fixture
def execute_sql(mariadb):
    engine = sqlalchemy.create_engine(mariadb, isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        connection.exec_driver_sql(
            "CREATE OR REPLACE TABLE loans (y BIT(1), s FLOAT, id BIGINT UNSIGNED, g VARCHAR(9), band FLOAT, t TIME)"
        )
        connection.exec_driver_sql(
            "INSERT INTO loans VALUES (1, 0.9999992, 18446744073709551615, 'Aa', 0.1, '1:00'), "
            "(1, 0.9999994, 18446744073709551614, 'AA', 0.1, NULL), (0, 0.9999991, 1, 'Aa', 0.1, NULL), "
            "(0, 0.9999993, 2, 'AA', 0.1, NULL)"
        )
        yield connection.exec_driver_sql
    engine.dispose()


@pytest.mark.parametrize("extra", [{}, {"where": "g <> 'it\\'s: 5%'"}], ids=str)
def test_mariadb_column_types_are_converted(execute_sql, url, extra):
    table = rocaudit.auc(url, table="loans", **DEFAULT_COLUMNS, id="id", by="g,band", **extra)
    assert set(table.select("segment", "auc").rows()) == {(None, 0.75), ("Aa|0.1", 1), ("AA|0.1", 1)}


def test_unused_duplicate_column_is_allowed(execute_sql, url):
    query = "SELECT * FROM loans a JOIN (SELECT id FROM loans) b ON a.id = b.id WHERE :as_of > '2000-01-01' LIMIT 9"
    assert get_row(rocaudit.auc(url, query=query, **DEFAULT_COLUMNS, where="s > 0"))["auc"] == 0.75


def test_score_beyond_float_precision_is_refused(execute_sql, url):
    with pytest.raises(InputError, match="integers above"):
        rocaudit.auc(url, table="loans", label="y", score="id")


def test_query_cannot_write(execute_sql, url, tmp_path):
    execute_sql("CREATE OR REPLACE FUNCTION wipe() RETURNS INT BEGIN DELETE FROM loans; RETURN 1; END")
    outfile = f"INTO OUTFILE '{tmp_path}/out'"
    for query in (f"SELECT * FROM loans {outfile}", f"SELECT * /*! {outfile} */ FROM loans", "SELECT wipe() y, 1 s"):
        with pytest.raises(InputError):
            rocaudit.auc(url, query=query, **DEFAULT_COLUMNS)
    assert not Path("out").exists()
    assert execute_sql("SELECT count(*) FROM loans").scalar() == 4


def test_rows_are_streamed_in_bounded_memory(url, monkeypatch):
    # The table preallocates memory that it never touches, which tracemalloc would count.
    monkeypatch.setattr("rocaudit.engines.memory.table._MAX_INITIAL_CAPACITY", 0)
    monkeypatch.setattr("rocaudit.sources.databases.cursors._BATCH_ROWS", 200)
    query = "SELECT seq % 2 AS y, seq AS s, concat(repeat('a', 900), seq % 2) AS g FROM seq_1_to_{}"
    rocaudit.auc(url, query=query.format(2), **DEFAULT_COLUMNS, by="g")
    tracemalloc.start()
    try:
        assert rocaudit.auc(url, query=query.format(20_000), **DEFAULT_COLUMNS, by="g")["n"][0] == 20_000
        assert tracemalloc.get_traced_memory()[1] < 9_000_000  # half of the result's text
    finally:
        tracemalloc.stop()


def test_invalid_row_fails_before_the_result_is_exhausted(url, monkeypatch):
    monkeypatch.setattr("rocaudit.sources.databases.cursors._BATCH_ROWS", 200)
    with pytest.raises(InputError, match="not a number"):
        rocaudit.auc(url, query="SELECT 1 AS y, concat('x', seq) AS s FROM seq_1_to_10000000000", **DEFAULT_COLUMNS)


def test_errors_are_classified_as_input_or_run_errors(execute_sql, url):
    for invalid_url, table in ((url.replace(PASSWORD, "x"), "loans"), (url + "x", "loans"), (url, "absent")):
        with pytest.raises(InputError):
            rocaudit.auc(invalid_url, table=table, **DEFAULT_COLUMNS)
    with pytest.raises(RunError):
        rocaudit.auc(f"{url.partition('@')[0]}@127.0.0.1:{find_free_port()}/book", table="loans", **DEFAULT_COLUMNS)
    execute_sql("CREATE OR REPLACE USER slow@'127.0.0.1' WITH MAX_STATEMENT_TIME 0.2")
    execute_sql("GRANT SELECT ON book.* TO slow@'127.0.0.1'")
    slow_query = "SELECT 1 AS y, seq AS s FROM seq_1_to_10000000000 WHERE rand() > 2"
    with pytest.raises(RunError, match="max_statement_time"):
        rocaudit.auc(url.replace(f"tester:{PASSWORD}", "slow"), query=slow_query, **DEFAULT_COLUMNS)

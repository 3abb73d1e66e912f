"""PostgreSQL-specific behaviour. The statistics and checks run on it through the `engine_source` fixture."""

from pathlib import Path

import pytest

import rocaudit
from rocaudit import InputError, RunError
from rocaudit.engines.sql.engine import SqlEngine
from tests.support.frames import DEFAULT_COLUMNS, assert_frames_close, get_row, make_class_frame
from tests.support.servers import PASSWORD, find_free_port

pytestmark = pytest.mark.services


@pytest.fixture
def execute_sql(postgres):
    import psycopg

    with psycopg.connect(postgres, autocommit=True) as connection:
        connection.execute(
            """DROP TABLE IF EXISTS loans; DROP TYPE IF EXISTS kind; CREATE TYPE kind AS ENUM ('a', 'b');
            CREATE TABLE loans (y boolean, s numeric, g kind, band numeric(4, 2), id uuid, opened timestamp);
            INSERT INTO loans SELECT y, s, 'a', 1.5, gen_random_uuid(), '2026-07-31 23:59'
            FROM (VALUES (true, 2e-12), (true, 4e-12), (false, 1e-12), (false, 3e-12)) v (y, s)"""
        )
        yield connection.execute


@pytest.fixture(params=["adbc", "sqlalchemy", "database"])
def source_options(request, postgres):
    url = postgres.replace("postgresql:", "postgresql+psycopg:") if request.param == "sqlalchemy" else postgres
    return {"source": url, "engine": "database" if request.param == "database" else "auto"}


def test_postgres_column_types_are_converted(execute_sql, source_options):
    query = "SELECT * FROM loans WHERE opened < :as_of AND g::text NOT LIKE '%:as_of'"
    table = rocaudit.auc(
        **source_options,
        query=query,
        **DEFAULT_COLUMNS,
        by="g,band,opened:month",
        id="id",
        as_of="2026-08-01",
        where="s > 0",
    )
    assert table.select("segment", "auc").rows() == [(None, 0.75), ("a|1.5|2026-07", 0.75)]


@pytest.mark.parametrize(
    "query",
    [
        "WITH gone AS (DELETE FROM loans RETURNING *) SELECT * FROM gone",
        "SELECT *, wipe() FROM loans",
        "SELECT * FROM loans) q; COMMIT; DELETE FROM loans; SELECT * FROM (SELECT 1",
    ],
)
def test_query_cannot_write(execute_sql, source_options, query):
    execute_sql("CREATE OR REPLACE FUNCTION wipe() RETURNS int AS 'DELETE FROM loans; SELECT 1' LANGUAGE sql")
    with pytest.raises(InputError):
        rocaudit.auc(**source_options, query=query, **DEFAULT_COLUMNS, where="wipe() = 1")
    assert execute_sql("SELECT count(*) FROM loans").fetchone() == (4,)


def test_select_privilege_is_sufficient(execute_sql, postgres):
    execute_sql("REVOKE TEMPORARY ON DATABASE postgres FROM PUBLIC; DROP ROLE IF EXISTS reader")
    execute_sql("CREATE ROLE reader LOGIN PASSWORD 'reading'; GRANT SELECT ON loans TO reader")
    url = postgres.replace(f"tester:{PASSWORD}", "reader:reading")
    assert (
        rocaudit.validate(url, table="public.loans", engine="database", **DEFAULT_COLUMNS, by="g").auc["auc"][0] == 0.75
    )


def run_before_ranking(monkeypatch, action):
    map_roc_vertices = SqlEngine.map_roc_vertices
    monkeypatch.setattr(SqlEngine, "map_roc_vertices", lambda *arguments: (action(), map_roc_vertices(*arguments))[1])


def test_all_queries_read_one_snapshot(execute_sql, postgres, monkeypatch):
    run_before_ranking(monkeypatch, lambda: execute_sql("UPDATE loans SET y = NOT y"))
    assert get_row(rocaudit.auc(postgres, table="loans", engine="database", **DEFAULT_COLUMNS))["auc"] == 0.75


def test_lost_connection_raises_run_error(execute_sql, postgres, monkeypatch):
    terminate_sql = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE state = 'idle in transaction'"
    run_before_ranking(monkeypatch, lambda: execute_sql(terminate_sql))
    with pytest.raises(RunError, match="postgresql://tester"):
        rocaudit.auc(postgres, table="loans", engine="database", **DEFAULT_COLUMNS)


def test_nondeterministic_query_is_refused(postgres):
    query = "SELECT random() < 0.5 AS y, i AS s FROM generate_series(1, 200000) i"
    with pytest.raises(RunError, match="different rows"):
        rocaudit.auc(postgres, query=query, engine="database", **DEFAULT_COLUMNS, by="y")


def test_the_password_reaches_no_output(execute_sql, source_options, cli, monkeypatch):
    engine = source_options["engine"]
    command_line = f"validate --name s --table loans --label y --score s --no-pdf --fail-on never --engine {engine}"
    monkeypatch.setenv("DB", source_options["source"])
    unreachable_url = f"postgresql://tester:{PASSWORD}@127.0.0.1:{find_free_port()}/x"
    malformed_url = f"postgresql://tester:{PASSWORD}%zz@127.0.0.1/x"
    results = [
        cli(command_line, url)
        for url in (source_options["source"], "${DB}", source_options["source"] + "x", unreachable_url, malformed_url)
    ]
    assert [result.code for result in results] == [0, 0, 2, 1, 2]
    assert not any(PASSWORD in result.out + result.err for result in results)
    assert not any(PASSWORD.encode() in path.read_bytes() for path in Path("reports").rglob("*") if path.is_file())
    assert cli("verify reports/s/latest --recompute").code == 0


@pytest.mark.parametrize("secret", ["ab%zzQ9x", "a;b&Q9x=c", "p@/ #?Q9x"])
@pytest.mark.parametrize("url_template", ["odd:${PW}@%s", "%s?user=odd&password=${PW}"])
def test_environment_variable_is_escaped_and_redacted(
    execute_sql, source_options, cli, monkeypatch, secret, url_template
):
    execute_sql(f"DROP ROLE IF EXISTS odd; CREATE ROLE odd SUPERUSER LOGIN PASSWORD '{secret}'")
    scheme, address = source_options["source"].split(f"tester:{PASSWORD}@")
    command_line = (
        f"validate --table loans --label y --score s --no-pdf --fail-on never --engine {source_options['engine']}"
    )
    for value, code in ((secret, 0), (secret + "x", 2)):
        monkeypatch.setenv("PW", value)
        result = cli(command_line, scheme + url_template % address)
        assert result.code == code
        assert "Q9x" not in result.out + result.err
    assert not any(b"Q9x" in path.read_bytes() for path in Path("reports").rglob("*") if path.is_file())


def test_latin1_database_is_decoded(execute_sql, postgres, source_options):
    import psycopg

    execute_sql("DROP DATABASE IF EXISTS latin")
    execute_sql("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
    with psycopg.connect(postgres.removesuffix("postgres") + "latin") as connection:
        connection.execute(
            "CREATE TABLE t AS SELECT i % 2 AS y, i AS s, k, k || i AS c "
            "FROM generate_series(1, 4) i, unnest(ARRAY['Zürich', 'Genève']) k"
        )
    source_options["source"] = source_options["source"].removesuffix("postgres") + "latin"
    table = rocaudit.auc(**source_options, table="t", **DEFAULT_COLUMNS, by="k", cluster="c", where="k <> 'Zürich'")
    assert table.select("segment", "n", "n_filtered").rows() == [(None, 4, 4), ("Genève", 4, 0), ("Zürich", 0, 4)]


@pytest.mark.parametrize("column_type", ["text COLLATE loose", "char(9) COLLATE loose"])
def test_text_is_compared_exactly(execute_sql, source_options, column_type):
    execute_sql(
        "CREATE COLLATION IF NOT EXISTS loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
    )
    execute_sql(
        f"ALTER TABLE loans ADD k {column_type}; UPDATE loans SET k = CASE WHEN s < 2.5e-12 THEN 'Aa' ELSE 'AA' END"
    )
    frame = make_class_frame([2, 4], [1, 3], k=["Aa", "AA"] * 2)
    options = {**DEFAULT_COLUMNS, "by": "k", "cluster": "k", "id": "k,y"}
    assert_frames_close(rocaudit.auc(**source_options, table="loans", **options), rocaudit.auc(frame, **options))


def test_unused_columns_are_not_converted(execute_sql, source_options):
    unsupported_columns = (
        "interval '1 mon' AS i, ARRAY[1.5] AS a, loans AS whole, (1, 'a') AS pair, 'infinity'::date AS d"
    )
    table = rocaudit.auc(**source_options, query=f"SELECT *, {unsupported_columns} FROM loans", **DEFAULT_COLUMNS)
    assert get_row(table)["auc"] == 0.75


def test_money_is_a_number(execute_sql, source_options):
    query = "SELECT y, CAST(s * 1e12 + 1000.25 AS money) AS s FROM loans"
    assert get_row(rocaudit.roc(**source_options, query=query, **DEFAULT_COLUMNS, threshold=1003.25))["tp"] == 1


@pytest.mark.parametrize("column_type", ["bigint", "numeric(20, 0)"])
def test_integers_beyond_float_precision_are_refused(source_options, column_type):
    query = f"SELECT i % 2 AS y, CAST(9007199254740989 + i AS {column_type}) AS s FROM generate_series(1, 4) i"
    with pytest.raises(InputError, match="integers above"):
        rocaudit.auc(**source_options, query=query, **DEFAULT_COLUMNS)
    assert (
        get_row(rocaudit.auc(**source_options, query=query, **DEFAULT_COLUMNS, where="s <= 9007199254740992"))["auc"]
        == 0.5
    )


def test_errors_are_classified_as_input_or_run_errors(execute_sql, source_options):
    failing_query = "SELECT true AS y, 1 / (200000 - i) AS s FROM generate_series(1, 300000) i"
    with pytest.raises(InputError, match="division by zero"):
        rocaudit.auc(**source_options, query=failing_query, **DEFAULT_COLUMNS)
    execute_sql("DROP ROLE IF EXISTS slow; CREATE ROLE slow LOGIN PASSWORD 'slowly'")
    source_options["source"] = source_options["source"].replace(f"tester:{PASSWORD}", "slow:slowly")
    for limit, query, message in (
        ("SET temp_file_limit = 0", "SELECT true AS y, i AS s FROM generate_series(1, 999999) i", "temp_file_limit"),
        ("SET statement_timeout = 300", "SELECT true AS y, 1 AS s FROM pg_sleep(9)", "timeout"),
        ("CONNECTION LIMIT 0", "SELECT 1", "too many connections"),
    ):
        execute_sql(f"ALTER ROLE slow {limit}")
        with pytest.raises(RunError, match=message):
            rocaudit.auc(**source_options, query=query, **DEFAULT_COLUMNS)

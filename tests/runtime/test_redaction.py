"""No password or value of an environment variable reaches a message, a log or a run directory."""

import threading
import zipfile
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

import rocaudit
from rocaudit import InputError
from rocaudit.runtime.redaction import mask_uri, open_secret_registry, redact_library_message, register_uri
from rocaudit.runtime.variables import expand_variables
from rocaudit.sql_support.parsing import redact_sql
from tests.support.frames import DEFAULT_COLUMNS, make_scored_frame


@pytest.mark.parametrize(
    ("uri", "expected"),
    [
        ("postgresql://me:hun@ter2/#x@db/x", "postgresql://me:***@db/x"),
        ("postgresql://db/x?password=hun;ter2&sslmode=require", "postgresql://db/x?password=***&sslmode=require"),
        ("postgresql://db/x?user=me&password=hun&ter=2", "postgresql://db/x?user=me&password=***"),
        ("postgresql://db:5432/x?password=hun@ter2", "postgresql://db:5432/x?password=***"),
        ("postgresql://db/x?a=${A}&password=${PW}&pwd=ter2", "postgresql://db/x?a=${A}&password=${PW}&pwd=***"),
        ("postgresql:/me:hunter2@db/x", "postgresql:/me:***@db/x"),
        ("postgresql//me:hunter2@db/x", "postgresql//me:***@db/x"),
        ("me:hunter2@db/x", "me:***@db/x"),
        ("sc://db:443/;token=hunter2", "sc://db:443/;token=***"),
        ("host=db password='hun ter2' dbname=x", "host=db password=*** dbname=x"),
    ],
)
def test_mask_uri_masks_only_the_password(uri, expected):
    assert mask_uri(uri) == expected


@pytest.mark.parametrize(
    "uri",
    [
        "postgresql://me:${PW}@db/x",
        "postgresql://db:5432/x?user=me@corp&password=${PW}&keepalives=1",
        "s3://lake/region_key=7/a.parquet",
        "abfss://lake@account.dfs.core.windows.net/a",
        r"C:\Users\me@corp\a.csv",
    ],
)
def test_mask_uri_keeps_a_uri_without_secrets(uri):
    assert mask_uri(uri) == uri


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM dblink($$host=db password=hunter2$$, 'SELECT 1') t",
        "SELECT * FROM dblink($a$password='hun ter2'$a$, 'SELECT 1') t",
        "SELECT * FROM dblink(E'postgresql://me:hunter2@db/x', 'SELECT 1') t",
        "SELECT * FROM remote_table(user => 'me', password => 'hunter2') t",
        "SELECT * FROM OPENROWSET('MSOLEDBSQL', N'Server=db;PWD=hunter2', 'SELECT 1') t",
        "SELECT 'it\\'s', \"password=hunter2\" FROM t",
        "SELECT * /* password=hunter2 */ FROM t",
        "SELECT * -- postgresql://me:hunter2@db/x\nFROM t",
    ],
)
def test_redact_sql_masks_the_password(sql):
    redacted_sql = redact_sql(sql)
    assert "ter2" not in redacted_sql
    assert redacted_sql.startswith("SELECT") and redacted_sql.endswith(" t")


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1))
def test_variable_value_round_trips_through_a_url(secret):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PW", secret)
        patch.setenv("HOST", "db:5432/x")
        url = urlsplit(expand_variables("postgresql://me:${PW}@${HOST}?password=${PW}&sslmode=require"))
    assert (unquote(url.password), url.hostname, url.port, url.path) == (secret, "db", 5432, "/x")
    assert parse_qs(url.query) == {"password": [secret], "sslmode": ["require"]}


def test_secret_registry_is_local_to_the_call_and_thread():
    other_thread_messages = []
    with open_secret_registry():
        register_uri("postgresql://me:score@db/x")
        assert redact_library_message("no score") == "no ***"
        thread = threading.Thread(target=lambda: other_thread_messages.append(redact_library_message("no score")))
        thread.start()
        thread.join()
    assert other_thread_messages == [redact_library_message("no score")] == ["no score"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["--sorce", "postgresql://me:hunter2@db/x"],
        ["--sorce=postgresql://me:hun ter2@db/x"],
        ["postgresql:/me:hunter2@db/x", "--table", "t"],
        ["postgresql:/me:hunter2@db/x"],
        ["a.csv", "--engine", "postgresql://me:hunter2@db/x"],
        ["a.csv", "--config", "postgresql://me:hunter2@db/x"],
        ["a.csv", "--as-of", "postgresql://db/x?password=hun;ter2"],
        ["a.csv", "--by", "postgresql://me:hunter2@db/x"],
        ["a.csv", "--query", "SELECT * FROM source WHERE CAST($$password=hunter2$$ AS INT) = y"],
    ],
    ids=" ".join,
)
def test_usage_error_does_not_contain_the_password(cli, arguments):
    make_scored_frame(20).write_csv("a.csv")
    result = cli("auc --label y --score s", *arguments)
    assert result.code == 2
    assert "ter2" not in result.out + result.err


@pytest.mark.parametrize("value", ["{}/hidden-7x", "./hidden-7x/", "~/hidden-7x"])
def test_path_is_displayed_with_its_variable_unexpanded(cli, monkeypatch, tmp_path, value):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("DATA", value.format(tmp_path))
    make_scored_frame(100).write_parquet("hidden-7x/a.parquet", mkdir=True)
    with pytest.raises(InputError, match=r"^\$\{DATA\}/b.parquet"):
        rocaudit.auc("${DATA}/b.parquet", **DEFAULT_COLUMNS)
    result = cli("validate ${DATA}/*.parquet --name m --label y --score s --no-pdf --fail-on never")
    assert result.code == 0
    assert "hidden-7x" not in result.out + result.err
    assert not any(b"hidden-7x" in path.read_bytes() for path in Path("reports").rglob("*.*"))


def test_password_in_a_query_is_not_stored(cli):
    make_scored_frame(100).write_parquet("a.parquet")
    query = "SELECT * FROM source WHERE g <> $$host=db password=hunter2$$"
    command_line = "validate a.parquet --label y --score s --no-pdf --fail-on never --format json --junit reports/j.xml"
    result = cli(
        command_line, "--query", query, "--where", "g <> 'mysql://me:hunter2@db'", "--baseline-where", "id < 50"
    )
    assert result.code == 0
    file_contents = [path.read_bytes() for path in Path("reports").rglob("*.*")]
    with zipfile.ZipFile("reports/a/latest/results.xlsx") as workbook:
        file_contents += map(workbook.read, workbook.namelist())
    assert not any(b"hunter2" in content for content in (*file_contents, result.out.encode(), result.err.encode()))


@pytest.mark.parametrize(
    "uri",
    [
        "postgresql://me:hunter2@db/x",
        "postgresql://me:hun@ter2/#x@db/x",
        "postgresql://db/x?user=me&password=hunter2&sslmode=require",
        "mssql+pyodbc:///?odbc_connect=UID%3Dme%3BPWD%3Dhunter2",
        "sc://db:443/;token=hunter2",
        "host=db password=hunter2",
    ],
)
def test_mask_uri_masks_passwords_and_tokens(uri):
    assert "ter2" not in mask_uri(uri)

"""No output overwrites an input, a stored run or another output."""

import os
from pathlib import Path

import pytest

import rocaudit
from tests.support.daily_runs import make_daily_frame, store_run, write_model_config
from tests.support.frames import DEFAULT_COLUMNS

VALIDATE = "validate --label y --score s --no-pdf"


@pytest.fixture
def input_files():
    for directory in ("parts", "linked", "templates"):
        Path(directory).mkdir()
    for file in ("t.parquet", "other.parquet", "parts/a.parquet", "2026-01-02.parquet"):
        make_daily_frame(1).write_parquet(file)
    Path("symbolic.svg").symlink_to("t.parquet")
    Path("linked/a.parquet").symlink_to("../other.parquet")
    os.link("parts/a.parquet", "hard.xml")
    Path("q.sql").write_text("SELECT * FROM source")
    Path("templates/page.html").write_text("page")
    Path("m.toml").write_text('name = "m"\nsource = "t.parquet"\nquery_file = "q.sql"\nreport.templates = "templates"')
    return {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        f"{VALIDATE} t.parquet --junit t.parquet",
        f"{VALIDATE} t.parquet --prometheus parts/../t.parquet",
        f"{VALIDATE} t.parquet --junit t.parquet --level 7",
        f"{VALIDATE} t.parquet --junit symbolic.svg",
        f"{VALIDATE} parts --junit parts/a.parquet",
        f"{VALIDATE} parts --junit parts/new.xml",
        f"{VALIDATE} parts --junit hard.xml",
        f"{VALIDATE} parts --out parts/reports",
        f"{VALIDATE} linked --junit other.parquet",
        f"{VALIDATE} parts/*.parquet --junit parts/a.parquet",
        f"{VALIDATE} t.parquet --baseline other.parquet --junit other.parquet",
        f"{VALIDATE} t.parquet --outcomes other.parquet --on id --junit other.parquet",
        f"{VALIDATE} t.parquet --query-file q.sql --junit q.sql",
        f"{VALIDATE} {{as_of}}.parquet --as-of 2026-01-01..2026-01-02 --junit 2026-01-02.parquet",
        *(f"{VALIDATE} --config m.toml --junit {file}" for file in ("m.toml", "q.sql", "templates/page.html")),
        f"{VALIDATE} t.parquet --junit same --prometheus ./same",
        f"{VALIDATE} t.parquet --junit reports",
        "roc t.parquet --label y --score s --chart symbolic.svg",
    ],
)
def test_conflicting_output_is_refused_and_nothing_is_written(cli, input_files, command):
    result = cli(command)
    assert result.code == 2 and ("Choose another path" in result.err or "its own path" in result.err)
    assert {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()} == input_files


def test_python_api_refuses_an_output_that_is_the_source(input_files):
    with pytest.raises(rocaudit.InputError, match="junit="):
        rocaudit.validate("t.parquet", **DEFAULT_COLUMNS, junit="t.parquet")


def test_model_cannot_overwrite_another_models_source(cli):
    write_model_config("a", [1], extra_toml='junit = "b/2026-01-01.parquet"')
    write_model_config("b", [1])
    outcomes = rocaudit.validate_all(config="models", as_of="2026-01-01")
    assert [outcome.light for outcome in outcomes] == [None, "green"]
    assert Path("models/b/2026-01-01.parquet").read_bytes().startswith(b"PAR1")


def test_stored_run_cannot_be_written_to(cli):
    store_run(1)
    make_daily_frame(1).write_parquet("t.parquet")
    assert cli(f"{VALIDATE} t.parquet --junit reports/m/latest/manifest.json").code == 2
    assert cli("history reports/m --chart reports/m/latest/trend.svg").code == 2
    assert cli("portfolio reports --no-pdf --report reports/m/latest").code == 2
    assert rocaudit.verify("reports/m/latest").is_empty()


KEEP_CONDITION = "y IN (SELECT y FROM 'other.parquet')"
KEEP_QUERY = f"SELECT * FROM source WHERE {KEEP_CONDITION}"


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("validate", {"where": KEEP_CONDITION, "junit": "other.parquet"}),
        ("validate", {"query": KEEP_QUERY, "prometheus": "other.parquet"}),
        ("validate", {"baseline_query": KEEP_QUERY, "junit": "other.parquet"}),
        ("validate", {"baseline_where": KEEP_CONDITION, "junit": "other.parquet"}),
        ("validate", {"outcomes_query": 'FROM "other.parquet"', "on": "id", "junit": "other.parquet"}),
        ("validate", {"where": KEEP_CONDITION, "level": "7", "junit": "other.parquet"}),
        ("validate", {"where": f"{KEEP_CONDITION} AND g = 'unterminated", "junit": "other.parquet"}),
        ("validate", {"where": "y IN (FROM 'parts/*.parquet')", "junit": "parts/a.parquet"}),
        ("validate", {"query": "FROM source, 'parts/'", "junit": "parts/a.parquet"}),
        ("validate", {"query": "FROM '{as_of}.parquet'", "as_of": "2026-01-02", "junit": "2026-01-02.parquet"}),
        ("roc", {"query": "FROM 't.parquet'", "chart": "symbolic.svg"}),
    ],
)
def test_output_that_sql_reads_is_refused(cli, input_files, command, options):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    source = "" if command == "roc" else "t.parquet --no-pdf"
    result = cli(f"{command} {source} --label y --score s", *flags)
    assert result.code == 2 and "Choose another path" in result.err
    assert {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()} == input_files


@pytest.mark.parametrize("toml", [f'where = "{KEEP_CONDITION}"', 'query_file = "keep.sql"'])
def test_output_that_sql_in_a_config_reads_is_refused(cli, toml):
    write_model_config("a", [1], extra_toml=toml)
    Path("models/keep.sql").write_text(KEEP_QUERY)
    make_daily_frame(1).write_parquet("models/other.parquet")
    result = cli("validate --config models/a.toml --as-of 2026-01-01 --junit models/other.parquet")
    assert result.code == 2 and "Choose another path" in result.err
    assert Path("models/other.parquet").read_bytes().startswith(b"PAR1")


def test_sql_literal_that_resembles_a_directory_is_not_an_input(cli, input_files):
    where = f"y IN (SELECT y FROM 'other.parquet' WHERE 'a' NOT IN ('/', '.', '*.xml', '{Path.cwd()}'))"
    assert cli(f"{VALIDATE} t.parquet --junit result.xml --where", where).code == 0
    assert Path("result.xml").is_file()

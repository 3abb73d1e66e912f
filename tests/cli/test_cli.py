"""The command line and the config file."""

import io
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import polars as pl
import pytest

import rocaudit
from rocaudit.cli.commands import COMMANDS
from tests.support.frames import DEFAULT_COLUMNS, SAMPLE, make_class_frame, make_scored_frame

AUC_COMMAND = "auc scores.csv --label y --score s"
CONFIG = 'name = "m"\nsource = "scores.csv"\nlabel = "y"\nscore = "s"\npdf = false\n'


@pytest.fixture(autouse=True)
def write_scores_file(use_temporary_directory):
    make_scored_frame().write_csv("scores.csv")


def test_csv_and_json_keep_full_precision(cli):
    expected = rocaudit.auc("scores.csv", **DEFAULT_COLUMNS, by="g")
    assert cli(f"{AUC_COMMAND} --by g --format json").rows == expected.to_dicts()
    assert pl.read_csv(io.StringIO(cli(f"{AUC_COMMAND} --by g --format csv").out), schema=expected.schema).equals(
        expected
    )


def test_json_preserves_infinite_thresholds(cli, write_file):
    path = write_file('y,s,g / 1,2,"""threshold"":""x""" / 0,-inf,"""threshold"":""x"""')
    rows = cli("roc --label y --score s --by g --no-overall --format json", path).rows
    assert [(row["threshold"], row["segment"]) for row in rows] == [
        (threshold, '"threshold":"x"') for threshold in (float("inf"), 2, -float("inf"))
    ]


def test_csv_escapes_cells_that_look_like_formulas(cli):
    make_class_frame([1] * 2, [0] * 2, g=["=1+1", "-1", "@x", "-a"]).write_parquet("x.parquet")
    stdout = cli("auc x.parquet --label y --score s --by g --no-overall --format csv").out
    assert set(pl.read_csv(io.StringIO(stdout), infer_schema=False)["segment"]) == {"'=1+1", "-1", "'@x", "'-a"}


def test_table_qualifies_small_samples_and_logs_exclusions(cli, write_file):
    result = cli("auc --label y --score s --missing drop", write_file("y,s / 1,3 / 1,4 / 0,1 / 0,2 / 0,"))
    assert "Outstanding (thin data, could be random)" in result.out
    assert "excluded 1 with a missing value" in result.err


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("validate scors.csv --label y --score s", 'Did you mean "scores.csv"'),
        ("validate scores.csv --label y --score g", "not a number"),
        ("validate scores.csv --label k --score s", "--positive"),
        ("validate scores.csv --label y --scor s", 'Did you mean "--score"'),
        ("validate scores.csv --label y --label k --score s", "only once"),
        ("validate scores.csv --label y --score s --name ../up", "valid directory name"),
        ("validate scores.csv --label y --score s --out scores.csv", "--out"),
        ("validate scores.csv --label y --score s --as-of 31/12/2026", "YYYY-MM-DD"),
        ("validate --config none.toml", "cannot be read"),
        ("roc scores.csv --label y --score s --chart c.gif", ".svg or .png"),
        ("history nowhere", "directory of runs"),
        ("valdate", 'Did you mean "validate"'),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(cli, command_line, message):
    result = cli(command_line, *["--no-pdf"] * command_line.startswith("validate"))
    assert (result.code, result.out) == (2, "")
    assert message in result.err
    assert [path.name for path in Path().iterdir()] == ["scores.csv"]


def test_internal_error_exits_1(cli, monkeypatch):
    monkeypatch.setattr("rocaudit.cli.actions.print_text", lambda text: 1 / 0)
    result = cli(AUC_COMMAND)
    assert result.code == 1
    assert "Internal error" in result.err and "ZeroDivisionError" in result.err


def test_log_lines_are_timestamped_unless_quiet(cli):
    command_line = "validate scores.csv --label y --score s --no-pdf"
    result = cli(command_line)
    assert (
        all(re.match(r"\d{4}-\d\d-\d\dT[\d:+-]+ INFO ", log_line) for log_line in result.err.splitlines())
        and result.err
    )
    assert Path(result.out.split()[-1]).parent.parent == Path("reports/scores")
    assert cli(command_line, "--quiet").err == ""


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.name)
def test_help_ends_with_an_example(cli, command):
    result = cli(command.name, "--help")
    assert result.code == 0
    assert result.out.strip().splitlines()[-1].strip().startswith(f"rocaudit {command.name}")


def test_help_loads_no_numeric_library():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "rocaudit", "validate", "--help"],
        capture_output=True,
        text=True,
    )
    assert "--baseline" in result.stdout
    assert not re.search(r"\| +(numpy|polars|pyarrow|duckdb|scipy|matplotlib)$", result.stderr, re.MULTILINE)


def test_missing_pango_fails_validate_but_not_demo(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import cffi\n"
        "def fail_dlopen(self, name, flags=0): raise OSError(f'cannot load library {name}')\n"
        "cffi.FFI.dlopen = fail_dlopen\n"
    )

    def run_command(command_line):
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.run(
            [sys.executable, "-m", "rocaudit", *command_line.split()], capture_output=True, text=True, env=environment
        )

    validate_result = run_command("validate unread.csv --label y --score s")
    assert (validate_result.returncode, validate_result.stdout) == (2, "")
    assert "libpango" in validate_result.stderr and "--no-pdf" in validate_result.stderr
    assert run_command("demo").returncode == 0
    assert [path.name for path in Path("reports/demo/latest").glob("report.*")] == ["report.html"]


def test_paths_are_relative_to_the_config_and_flags_override_it(cli, monkeypatch):
    Path("job/2026-03-31").mkdir(parents=True)
    Path("scores.csv").rename("job/2026-03-31/scores.csv")
    Path("job/q.sql").write_text("SELECT * FROM source WHERE id < day(:as_of) * 10;\n")
    Path("job/v.toml").write_text(
        CONFIG.replace("scores.csv", "{as_of}/${FILE}.csv") + 'query_file = "q.sql"\nby = "g"\n'
    )
    command_line = "validate --config job/v.toml --as-of 2026-03-31 --by h"
    assert "FILE is not set" in cli(command_line).err
    monkeypatch.setenv("FILE", "scores")
    assert cli(command_line).code == 0
    assert pl.read_parquet("job/reports/m/latest/tables/auc.parquet").select("by", "n").group_by("by").sum().sort(
        "by"
    ).rows() == [(None, 310), ("h", 310)]
    assert cli("auc --config job/v.toml --as-of 2026-03-31 --format json").rows[1]["by"] == "g"


@pytest.mark.parametrize(
    ("extra_toml", "message"),
    [
        ("lable = 1", 'Unknown key "lable". Did you mean "label"'),
        ("[policy]\npsi = { amber = 0.1, read = 0.2 }", 'Unknown key "policy.psi.read". Did you mean "red"'),
        ("[policy]\nauc = { amber = 0.6, red = 0.7 }", "policy.auc"),
        ("[[policy.override]]\nby = 'g'\nsegmnt = 'a'", "policy.override.segmnt"),
        ("min_class = 'many'", "min_class cannot be"),
        ("[report]\naccent = 'red;}'", "report.accent"),
        ("[report]\nlogo = 'none.png'", "report.logo"),
        ("by = [", "v.toml"),
    ],
)
def test_config_error_names_its_key(cli, extra_toml, message):
    Path("v.toml").write_text(CONFIG + extra_toml)
    result = cli("validate --config v.toml")
    assert result.code == 2
    assert message in result.err


def test_init_writes_a_valid_config_and_never_overwrites_it(cli):
    result = cli("init --label defaulted --score pd", SAMPLE / "loans.csv")
    assert Path("validation.toml").read_text() == result.out
    assert '"channel"' in result.out and "opened:quarter" in result.out
    assert cli("validate --config validation.toml --no-pdf").code == 0
    assert cli("init scores.csv").code == 0
    assert Path("validation.toml").read_text() == result.out


def test_init_does_not_guess_column_roles():
    assert tomllib.loads(rocaudit.init("scores.csv")).keys() == {"name", "source", "policy", "report"}

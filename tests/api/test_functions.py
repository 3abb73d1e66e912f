"""The public functions as editors, type checkers and help() see them, and the option names in their messages."""

import doctest
import os
import pydoc
import shutil
import subprocess
import sys
import typing
from pathlib import Path

import pytest

import rocaudit
from rocaudit.api.decorators import get_function_options
from rocaudit.api.generate_types import render_keyword_types
from rocaudit.cli.commands import COMMANDS
from tests.support.frames import DEFAULT_COLUMNS, ROOT, SAMPLE, make_class_frame, make_scored_frame

parametrize_commands = pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.name)


@parametrize_commands
def test_every_flag_is_a_typed_and_documented_keyword(command):
    keyword_types = typing.get_type_hints(command.function)
    del keyword_types["return"]
    if unpacked_type := keyword_types.pop("options", None):
        [typed_dict] = typing.get_args(unpacked_type)
        assert not typed_dict.__required_keys__
        keyword_types |= typing.get_type_hints(typed_dict)
    assert keyword_types.keys() == get_function_options(command.function).keys()
    flags = command.options.keys() - {"quiet", *(option.name for option in command.extra_options)}
    assert flags <= keyword_types.keys()
    help_text = pydoc.plain(pydoc.render_doc(command.function))
    assert [name for name in keyword_types if f"    {name} (" not in help_text] == []


@parametrize_commands
def test_docstring_example_runs(command):
    shutil.copytree(SAMPLE, "data/sample")
    example = doctest.DocTestParser().get_doctest(command.function.__doc__, {"rocaudit": rocaudit}, "", None, None)
    outcome = doctest.DocTestRunner().run(example)
    assert outcome.attempted and not outcome.failed


def test_keyword_types_file_is_current():
    path = ROOT / "pipeline" / "rocaudit" / "api" / "keyword_types.py"
    assert path.read_text() == render_keyword_types(), "run: make docs"


def test_mypy_rejects_only_the_misspelled_keyword_and_the_wrong_type():
    Path("use.py").write_text(
        "import pathlib, rocaudit\n"
        'rocaudit.auc("a.csv", label="y", score=["s", "t"], by=[("g", "h")], positive=1, level=0.9)\n'
        'rocaudit.auc("a.csv", lable="y")\n'
        'rocaudit.auc("a.csv", engine="dukdb")\n'
        'rocaudit.portfolio(pathlib.Path("reports"), as_of="yesterday")\n'
        "rocaudit.simulate(ratio=0.1, predictors=135)\n"
        'rocaudit.calc.rank_sum(n_pos="20", n_neg=30)\n'
    )
    # Without site packages, mypy does not spend minutes on the numeric libraries.
    command = [sys.executable, "-m", "mypy", "--no-site-packages", "--ignore-missing-imports", "use.py"]
    environment = os.environ | {"MYPYPATH": str(ROOT / "pipeline")}
    output = subprocess.run(command, capture_output=True, text=True, env=environment).stdout
    errors = [line for line in output.splitlines() if line.startswith("use.py") and "error" in line]
    assert [line.split(":")[1] for line in errors] == ["3", "4", "7"]
    assert 'did you mean "label"' in errors[0]


@pytest.mark.parametrize("arguments", [["--help"], ["validate", "--help"], ["calc", "power", "--help"]])
def test_import_and_help_load_no_numeric_library(arguments):
    code = (
        "import sys\n"
        "from rocaudit.cli.app import run_command_line\n"
        f"assert run_command_line({arguments}) == 0\n"
        "loaded = {'duckdb', 'matplotlib', 'numpy', 'polars', 'pyarrow', 'scipy'} & sys.modules.keys()\n"
        "assert not loaded, loaded\n"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_validation_class_is_exported():
    assert "Validation" in dir(rocaudit)
    assert isinstance(rocaudit.validate(make_scored_frame(), **DEFAULT_COLUMNS), rocaudit.Validation)


def test_errors_name_keywords_in_python_and_flags_on_the_command_line(cli):
    make_scored_frame().write_csv("loans.csv")
    with pytest.raises(rocaudit.InputError, match="with positive=, and with negative= if"):
        rocaudit.auc("loans.csv", label="k", score="s")
    assert "with --positive, and with --negative if" in cli("auc loans.csv --label k --score s").err
    with pytest.raises(rocaudit.InputError, match="either rank_sum= or u="):
        rocaudit.calc.rank_sum(2, 3)


def test_warnings_name_keywords_in_python_and_flags_on_the_command_line(cli, caplog):
    make_scored_frame().with_columns(grade=-make_scored_frame()["grade"]).write_csv("loans.csv")
    rocaudit.auc("loans.csv", **DEFAULT_COLUMNS, grade="grade")
    assert "with grades=" in caplog.text
    assert "with --grades" in cli("auc loans.csv --label y --score s --grade grade").err


def test_flags_in_user_values_are_not_rendered_as_keywords():
    make_class_frame([1], [0], k=["--label", "a --by b"]).write_csv("my --score file.csv")
    with pytest.raises(rocaudit.InputError) as caught:
        rocaudit.auc("my --score file.csv", label="k", score="s")
    for text in ("my --score file.csv", '"--label"', '"a --by b"', "positive="):
        assert text in str(caught.value)

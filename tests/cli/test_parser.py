"""Valid and invalid command lines, the help text, and completion in real shells."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from rocaudit.cli.commands import COMMANDS
from rocaudit.cli.parser import parse_command_line
from rocaudit.errors import InputError
from rocaudit.storage.paths import resolve_path
from tests.support.frames import make_scored_frame


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("auc a.csv --label y b.csv --by g c.csv", {"source": ["a.csv", "b.csv", "c.csv"], "label": "y", "by": ["g"]}),
        ("auc - --label=y", {"source": ["-"], "label": "y"}),
        ("auc --label y -- --odd.csv", {"source": ["--odd.csv"], "label": "y"}),
        ("roc --threshold -1e3 --threshold -inf --threshold -.5", {"threshold": ["-1e3", "-inf", "-.5"]}),
        ("compare --between -1 2 a.csv", {"source": ["a.csv"], "between": ("-1", "2")}),
        ("calc scores --pos -1,2 --neg -3", {"pos": "-1,2", "neg": "-3"}),
        ("validate --no-pdf --no-pdf --label y --label y", {"pdf": False, "label": "y"}),
        ("auc --positive=--label", {"positive": ["--label"]}),
        ("verify run --source a --source b", {"run": "run", "source": ["a", "b"]}),
    ],
)
def test_valid_command_line_parses_to_its_options(line, options):
    assert parse_command_line(line.split()).options == options


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("auc --label y --label z", "--label can be given only once"),
        ("compare --between a b --between a c", "--between can be given only once"),
        ("validate --name --no-pdf", "--name needs a value"),
        ("auc --lab y", 'Did you mean "--label"'),
        ("calc confusion --tp 1", "--fp"),
        ("calc powr", 'Did you mean "power"'),
        ("history", "FOLDER"),
    ],
)
def test_invalid_command_line_raises_input_error(line, message):
    with pytest.raises(InputError, match=message):
        parse_command_line(line.split())


@pytest.mark.parametrize(("line", "code"), [("", 2), ("calc", 2), ("-h", 0), ("calc --help", 0)])
def test_command_list_exits_2_unless_help_is_requested(cli, line, code):
    result = cli(line)
    assert result.code == code
    assert "rank-sum" in (result.err if code else result.out)


def test_help_is_grouped_by_topic(cli):
    text = cli("validate --help").out
    expected_order = [
        "Source:",
        "--query SQL",
        "Columns:",
        "--label COLUMN",
        "Baseline:",
        "--baseline-auc",
        "Run:",
        "--no-pdf",
    ]
    assert (
        sorted(
            expected_order,
            key=lambda text_fragment: text.index(f" {text_fragment}" if "-" in text_fragment else f"\n{text_fragment}"),
        )
        == expected_order
    )


SECRET_URI = "postgresql://ann:hunter2pw@127.0.0.1:1/risk"


@pytest.mark.parametrize(
    "line",
    [
        "{}",
        "auc --sorce {}",
        "auc --sorce={}",
        "auc -{}",
        "demo {}",
        "history a {}",
        "completion {}",
        "auc scores.csv --label {} --score s",
        "auc scores.csv --label y --score s --format {}",
        *(
            f"validate scores.csv --label y --score s --no-pdf --{name} {{}}"
            for name in ("engine", "level", "as-of", "name", "out", "config", "encoding", "query-file", "by")
        ),
    ],
)
@pytest.mark.parametrize("uri", [SECRET_URI, SECRET_URI.replace("hunter2pw", "hunter2pw" * 12)], ids=["short", "long"])
def test_password_in_a_misplaced_uri_is_masked(cli, line, uri):
    make_scored_frame().write_csv("scores.csv")
    result = cli(line.format(uri))
    assert result.code == 2
    assert "hunter2" not in result.out + result.err


@pytest.mark.parametrize(
    ("command", "option"),
    [(command, option) for command in COMMANDS for option in command.options.values() if option.is_path],
    ids=lambda parameter: parameter.name,
)
@pytest.mark.parametrize("uri", ["https://127.0.0.1:1/a.svg", Path("ftp://127.0.0.1:1/a.svg")])
def test_path_option_rejects_an_unsupported_uri(command, option, uri):
    convert_path = resolve_path if option.flag.remote else option.convert_value
    with pytest.raises(InputError, match="URI"):
        convert_path(uri)


COMPLETION_SCRIPTS = {
    "bash": 'eval "$(rocaudit completion bash)"; COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); '
    '_rocaudit_completion rocaudit; echo "${{COMPREPLY[@]}}"',
    # zsh completes only on a terminal, so redefine _describe and compadd to print the matches.
    "zsh": "compdef() {{ :; }}; _describe() {{ print -l -- ${{(P)@[-2]}}; }}; "
    "compadd() {{ print -l -- ${{(P)@[-1]}}; }}; "
    'eval "$(rocaudit completion zsh)"; words=({line}); CURRENT=$#words; _rocaudit_completion',
    "fish": "rocaudit completion fish | source; complete --do-complete '{line}'",
}


@pytest.mark.parametrize("shell", COMPLETION_SCRIPTS)
@pytest.mark.parametrize(
    ("line", "expected"), [("rocaudit auc --lab", "--label"), ("rocaudit auc --engine du", "duckdb")]
)
def test_shell_completes_flags_and_choices(shell, line, expected):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    result = subprocess.run(
        [shell, "-c", COMPLETION_SCRIPTS[shell].format(line=line)],
        capture_output=True,
        text=True,
        env=os.environ | {"PATH": path, "HOME": str(Path.cwd())},
    )
    assert result.stdout.startswith(expected), result.stderr


def test_option_of_another_command_is_reported_with_that_command(cli):
    result = cli("auc scores.csv --feature age")
    assert result.code == 2
    assert "slices" in result.err and "Did you mean" not in result.err

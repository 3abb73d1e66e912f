"""Messages refer to options as data, and each interface renders them in its own syntax."""

import ast
import pickle
import re
from pathlib import Path

import pytest

import rocaudit
from rocaudit.cli.commands import COMMANDS
from rocaudit.errors import InputError, NoSuchColumnError, prefix_input_errors, render_options_as_keywords
from rocaudit.messages import Message, OptionName, OptionStyle
from rocaudit.run_store.manifest import DamagedRunError
from rocaudit.runtime.failures import describe_error
from rocaudit.runtime.logging import log
from rocaudit.runtime.redaction import redact_secrets
from tests.support.frames import DEFAULT_COLUMNS, ROOT, make_scored_frame

PACKAGE = ROOT / "pipeline" / "rocaudit"
OPTIONS = [option for command in COMMANDS for option in command.options.values()]
# Fragments of the text in stored tables and reports, which names flags whichever interface produced it.
STORED_TEXTS = (
    "by --where",
    "scored after --as-of",
    "with no match in --outcomes",
    "in partitions that --where leaves out",
    "so check --positive and --lower-is-positive",
    "name it in --feature",
    "--min-cell 1 shows it",
    "before overrides, as --model-grade",
)


@pytest.fixture(scope="module")
def syntax_trees():
    paths = sorted(PACKAGE.rglob("*.py"))
    return {path.relative_to(PACKAGE).as_posix(): ast.parse(path.read_text(encoding="utf-8")) for path in paths}


def find_nodes(tree, node_type):
    return [node for node in ast.walk(tree) if isinstance(node, node_type)]


def list_template_names(assignments):
    """Return the names to which `assignments` bind an expression that contains a template string."""
    return {
        ast.unparse(assignment.targets[0])
        for assignment in assignments
        if isinstance(assignment, ast.Assign) and find_nodes(assignment.value, ast.TemplateStr)
    }


def test_no_string_outside_the_cli_contains_a_flag(syntax_trees):
    flags = {option.cli_flag for option in OPTIONS}
    violations = []
    for path, tree in syntax_trees.items():
        docstrings = {statement.value for statement in find_nodes(tree, ast.Expr)}
        for node in find_nodes(tree, ast.Constant):
            if path.startswith("cli/") or node in docstrings or not isinstance(node.value, str):
                continue
            is_stored = any(text in node.value for text in STORED_TEXTS)
            if not is_stored and flags & set(re.findall(r"--[a-z][a-z-]*", node.value)):
                violations.append(f"{path}:{node.lineno}")
    assert violations == []


def test_every_referenced_option_exists_and_accepts_its_value(syntax_trees):
    options = {option.name: option for option in OPTIONS}
    calls = [call for tree in syntax_trees.values() for call in find_nodes(tree, ast.Call)]
    references = [call.args for call in calls if ast.unparse(call.func) == "OptionName"]
    literal_references = [arguments for arguments in references if isinstance(arguments[0], ast.Constant)]
    assert len(literal_references) > 100
    for name, *values in literal_references:
        option = options[name.value]
        if values and isinstance(values[0], ast.Constant):
            option.convert_value(values[0].value)
            assert str(OptionName(name.value, values[0].value)).split()[0] == option.cli_flag
        else:
            assert option.default is not True, f"{option.cli_flag} must be referenced with the value False"


def test_no_template_is_interpolated_in_an_f_string(syntax_trees):
    violations = []
    for path, tree in syntax_trees.items():
        for function in find_nodes(tree, ast.FunctionDef):
            template_names = list_template_names([*tree.body, *ast.walk(function)])
            for field in find_nodes(function, ast.FormattedValue):
                if ast.unparse(field.value) in template_names or "OptionName(" in ast.unparse(field.value):
                    violations.append(f"{path}:{field.lineno}")
    assert violations == []


def test_no_log_call_mixes_a_template_with_arguments(syntax_trees):
    violations = [
        f"{path}:{call.lineno}"
        for path, tree in syntax_trees.items()
        for call in find_nodes(tree, ast.Call)
        if ast.unparse(call.func).startswith("log.") and len(call.args) > 1 and find_nodes(call, ast.TemplateStr)
    ]
    assert violations == []


@pytest.mark.parametrize(
    ("option", "flag", "keyword", "key"),
    [
        (OptionName("pos_count"), "--pos-count", "pos_count=", "pos_count"),
        (OptionName("missing", "drop"), "--missing drop", 'missing="drop"', 'missing = "drop"'),
        (OptionName("overall", False), "--no-overall", "overall=False", "overall = false"),
        (OptionName("best", True), "--best", "best=True", "best = true"),
        (OptionName("min_cell", 1), "--min-cell 1", "min_cell=1", "min_cell = 1"),
        (OptionName("by", '"a --by b"'), '--by "a --by b"', 'by="a --by b"', 'by = "a --by b"'),
        (OptionName("source", flag="SOURCE"), "SOURCE", "source=", "source"),
    ],
)
def test_option_renders_as_flag_keyword_and_key(option, flag, keyword, key):
    assert [option.render(style) for style in OptionStyle] == [flag, keyword, key]


def test_nested_templates_and_errors_keep_their_options():
    hint = t"Pass {OptionName('positive')}."
    error = InputError(t"{'--label'!r} has {12345:,} rows. {hint}")
    message = Message(t"a.csv: {error}")
    assert str(message) == "a.csv: '--label' has 12,345 rows. Pass --positive."
    assert message.render(OptionStyle.KEYWORD) == "a.csv: '--label' has 12,345 rows. Pass positive=."


def test_prefix_renames_options_in_both_messages_but_not_in_values():
    with pytest.raises(InputError) as caught, prefix_input_errors("In the outcomes, ", {"query": "outcomes_query"}):
        raise InputError(t"{'--query'}: fix {OptionName('query')}.", storable_message=t"fix {OptionName('query')}.")
    assert str(caught.value) == "In the outcomes, --query: fix --outcomes-query."
    assert str(caught.value.storable_message) == "In the outcomes, fix --outcomes-query."


def test_secret_is_masked_across_interpolations_and_in_option_values(caplog):
    password = "hunter2"
    uri = f"postgresql://me:{password}@db/x"
    template = t"postgresql://me:{password}@db/x and {OptionName('out', uri)}"
    with pytest.raises(InputError) as caught, render_options_as_keywords(), redact_secrets():
        raise InputError(template)
    log.warning(template)
    assert str(caught.value) == caplog.messages[0] == 'postgresql://me:***@db/x and out="postgresql://me:***@db/x"'
    assert password.encode() not in pickle.dumps(caught.value)


@pytest.mark.parametrize(
    "error",
    [
        InputError(t"{(lambda: 0)} {OptionName('label')}", storable_message=t"{OptionName('label')}"),
        NoSuchColumnError("a.csv", "y", ["x"]),
        DamagedRunError(Path("run"), "manifest.json", "is missing"),
    ],
    ids=lambda error: type(error).__name__,
)
def test_pickled_error_keeps_its_type_and_messages(error):
    with pytest.raises(InputError), render_options_as_keywords():
        raise error
    restored = pickle.loads(pickle.dumps(error))
    assert (type(restored), str(restored)) == (type(error), str(error))
    assert describe_error(restored) == describe_error(error)


def test_baseline_error_names_keywords_in_python():
    baseline = make_scored_frame().with_columns(y=make_scored_frame()["k"])
    with pytest.raises(InputError, match=r"^In the baseline, .* with positive=, and with negative= "):
        rocaudit.stability(make_scored_frame(), **DEFAULT_COLUMNS, baseline=baseline)


def test_validate_all_returns_keywords_and_stores_flags(caplog):
    make_scored_frame().write_csv("scores.csv")
    (outcome,) = rocaudit.validate_all("scores.csv", label="k", score="s", name="m", pdf=False, junit="junit.xml")
    assert "positive=" in outcome.error
    assert "negative=" in caplog.text
    assert "--positive" in Path("junit.xml").read_text()

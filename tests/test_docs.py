"""The documentation's examples run, its links resolve, and its lists are complete."""

import dataclasses
import re
import shutil
import sys

import pytest

from rocaudit.analyses.registry import list_analyses
from rocaudit.cli.app import run_command_line
from rocaudit.cli.commands import COMMANDS
from rocaudit.cli.reference import render_reference
from rocaudit.config.policy import Policy
from tests.support.doc_examples import matches_output, parse_examples, run_example, run_line
from tests.support.frames import ROOT, SAMPLE

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]


@pytest.fixture
def fresh_clone(tmp_path, monkeypatch):
    """Copy the sample to the working directory, and make importing WeasyPrint fail as it does without Pango."""
    shutil.copytree(SAMPLE, "data/sample")
    libraries = tmp_path / "libraries"
    libraries.mkdir()
    (libraries / "weasyprint.py").write_text("raise OSError('cannot load library libpango')")
    monkeypatch.syspath_prepend(libraries)
    monkeypatch.delitem(sys.modules, "weasyprint", raising=False)


@pytest.mark.parametrize("page", [page for page in PAGES if any(parse_examples(page))], ids=lambda page: page.name)
def test_examples_run_and_print_the_documented_output(page, fresh_clone, capfd):
    for example in parse_examples(page):
        run_example(example)
        actual_output = capfd.readouterr().out
        if example.output:
            assert matches_output(example.output, actual_output), f"{example.code}\nnow prints:\n\n{actual_output}"


def test_help_examples_run(fresh_clone, capfd):
    for command in COMMANDS:
        assert run_command_line([*command.name.split(), "--help"]) == 0
        example = capfd.readouterr().out.strip().splitlines()[-1]
        run_line(example)


@pytest.mark.parametrize(
    ("documented", "expected"),
    [("auc   0.81\nse 0.01", True), ("...\nse 0.01", True), ("auc 0.82\n...", False), ("auc 0.81", False)],
)
def test_documented_output_matches_only_with_marked_omissions(documented, expected):
    assert matches_output(documented, "auc 0.81\nse  0.01\n") == expected


def test_findings_page_lists_every_check():
    first_cells = re.findall(r"^\| (`.*?) \|", (DOCS / "findings.md").read_text(), re.MULTILINE)
    documented_checks = set(re.findall(r"`(\w+)`", " ".join(first_cells)))
    assert documented_checks == {check.name for analysis in list_analyses() for check in analysis.checks}


def test_lights_page_lists_every_policy_key():
    documented_keys = set(re.findall(r"`(\w+)", (DOCS / "lights.md").read_text()))
    assert {key.name for key in dataclasses.fields(Policy)} <= documented_keys


def test_readme_lists_every_page():
    listed_pages = re.findall(r"^\| \[.*?\]\(docs/(.*?)\)", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert sorted(listed_pages) == sorted(page.name for page in DOCS.glob("*.md"))


def test_command_reference_is_current():
    assert (ROOT / "docs" / "cli.md").read_text() == render_reference(), "run: make docs"


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_link_targets_and_anchors_exist(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / path if path else page
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
        ]

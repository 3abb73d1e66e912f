"""User templates can read the result and have no side effects."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

import rocaudit
from tests.support import scenarios
from tests.support.frames import DEFAULT_COLUMNS, make_scored_frame
from tests.support.html_pages import Page


def render_with_template(template):
    Path("mine/sections").mkdir(parents=True, exist_ok=True)
    Path("mine/sections/scope.html").write_text(template)
    result = rocaudit.validate(
        make_scored_frame(), **DEFAULT_COLUMNS, by="g", probability="s", report={"templates": "mine"}, pdf=False
    )
    return (result.write() / "report.html").read_text()


@pytest.mark.parametrize(
    "expression",
    [
        "cycler.__init__.__globals__.os.mkdir('made')",
        "say.figure.__globals__['__builtins__'].open('made', 'w')",
        "(result | attr('__class__')).mro()",
        "result.write('made')",
        "result.tables['auc'].write_csv('made')",
        "result.tables['auc'].lazy().sink_csv('made')",
        "result.tables['auc']['n'].to_numpy().tofile('made')",
        "result.tables['auc'].sql('SELECT 1')",
        "result.figures['roc'].savefig('made', format='svg')",
    ],
)
def test_unsafe_expression_raises_input_error(expression):
    with pytest.raises(rocaudit.InputError, match=r"report\.templates"):
        render_with_template("{{ " + expression + " }}")
    assert not Path("made").exists()


def test_template_can_read_result_settings_and_manifest():
    page = render_with_template(
        "{% for row in result.auc.filter(by='g').sort('segment').iter_rows(named=True) %}[{{ row.segment }}]"
        "{% endfor %}{{ s.label }} {{ run.as_of.strftime('%Y') }}{% include 'builtin/sections/scope.html' %}"
    )
    assert re.search(r"\[north\]\[south\]\[west\]y 20\d\d", page)


def test_template_can_include_builtin_section():
    page = render_with_template('<p>Label {{ s.label }}</p>{% include "builtin/sections/scope.html" %}')
    assert "Label y" in page
    assert "From rows read to rows used" in page


def test_builtin_report_is_identical_inside_sandbox():
    Path("empty").mkdir()
    result = scenarios.validate_demo_by_channel()
    report_options = replace(result.settings.report, templates="empty")
    sandboxed = replace(result, settings=replace(result.settings, report=report_options))
    expected, actual = Page.from_result(result), Page.from_result(sandboxed)
    assert actual.sections == expected.sections
    for section in set(expected.sections) - {"provenance"}:
        assert actual.get_text(section) == expected.get_text(section)


def test_unknown_view_attribute_raises_input_error():
    with pytest.raises(rocaudit.InputError, match=r"report\.templates: .*no attribute 'worst'"):
        render_with_template('{{ view.worst("auc") }}')

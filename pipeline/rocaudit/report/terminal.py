"""A validation's summary as plain text."""

import textwrap
from collections.abc import Iterator

import polars as pl

from rocaudit import formatting
from rocaudit.checks.lights import select_watched
from rocaudit.errors import format_quantity, sanitize_text
from rocaudit.report.analysis_view import AnalysisViews
from rocaudit.results.result import Result

_MAX_FINDINGS = 5
_MAX_WATCHED = 3
_WIDTH = 110


def format_summary(result: Result, views: AnalysisViews) -> str:
    lines = [f"{result.name}, as of {result.settings.date}: {result.light.upper()}"]
    for score in result.settings.score:
        headline = views.find_result(lambda view: view.format_headline, result, score)
        lines.append(f"  {sanitize_text(score)}: {headline}")
    lines += [_wrap_text(cause, "") for cause in views.collect_results(lambda view: view.format_cause, result)]
    lines += _format_findings(result.tables["findings"])
    lines += [_wrap_text(note, "") for note in _format_notes(result, views)]
    return "\n".join(lines)


def _wrap_text(text: str, light: str) -> str:
    prefix = f"  {light.upper():6} " if light else "  "
    return textwrap.fill(
        sanitize_text(text), _WIDTH, initial_indent=prefix, subsequent_indent=" " * max(len(prefix), 4)
    )


def _format_findings(findings: pl.DataFrame) -> Iterator[str]:
    for light, finding in findings.select("light", "finding").head(_MAX_FINDINGS).iter_rows():
        yield _wrap_text(finding, light)
    if findings.height > _MAX_FINDINGS:
        yield f"  ... and {format_quantity(findings.height - _MAX_FINDINGS, 'more finding')} in the report."
    if not findings.height:
        yield "  No findings."


def _format_notes(result: Result, views: AnalysisViews) -> Iterator[str]:
    """Yield the caveats that the overall light does not convey."""
    watched = select_watched(result.tables["lights"])
    if watched.height:
        titles = {check.name: check.title for check in result.measures}
        names = [
            f"{formatting.format_scope(row)} ({titles[row['measure']]})"
            for row in watched.head(_MAX_WATCHED).to_dicts()
        ]
        if watched.height > _MAX_WATCHED:
            names.append(f"and {watched.height - _MAX_WATCHED:,} more")
        yield f"To watch, past a threshold but without the evidence: {'; '.join(names)}."
    yield from views.collect_results(lambda view: view.format_note, result)
    for question, reason in result.unasked:
        yield f"Not asked: {question}. {reason}"
    for change in result.past.changes:
        yield f"Changed since the last run: {change.name}, from {change.old} to {change.new}."
    if result.past.under_old_policy is not None:
        for light, finding in result.past.under_old_policy.select("light", "finding").head(_MAX_FINDINGS).rows():
            yield f"Under the last run's policy this would be {light}: {finding}"

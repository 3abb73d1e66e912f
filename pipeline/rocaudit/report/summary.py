"""The summary page: an answer to each question, and as many findings as fit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from rocaudit import formatting
from rocaudit.checks.check import CALIBRATION, DATA, RANKING, STABILITY
from rocaudit.report.analysis_view import AnalysisViews
from rocaudit.report.evidence import FindingIndex, Records
from rocaudit.results.columns import IS_SEGMENT_LEVEL

_QUESTION_TEXT = {
    RANKING: "Does it rank?",
    CALIBRATION: "Is it calibrated?",
    STABILITY: "Has it moved?",
    DATA: "Is the sample sound?",
}
_QUESTIONS_NEEDING_OUTCOMES = (RANKING, CALIBRATION)
SHORT_COMMENTARY = 600  # characters; a longer one would push the summary onto a second page
_MAX_CHANGES = 4

# The space below the headline metrics, and the height of each part, in lines of text.
_PAGE_LINES = {"A4": 41.0, "Letter": 37.0}
_CHARACTERS_PER_LINE = 92
_CHARACTERS_PER_TITLE_LINE = 48
_HEADING_LINES = 2.4
_QUESTION_LINES = 2.8
ASIDE_LINES = 2.7
_CHART_LINES = 16
_MAX_FINDINGS = 6


@dataclass(frozen=True)
class Answer:
    question: str  # as in `Check.question`
    asked: str
    light: str
    finding: dict[str, Any] | None  # the worst finding, which determines `light`
    others: int  # the number of other findings
    watched: Records  # at most one segment that is past a threshold without statistical significance
    passed: Records  # the overall checks
    is_unknown: bool  # whether the outcomes are not yet known


class SummaryView:
    """The templates' `view.first_page`. Analyses add attributes through `AnalysisView.summary_attributes`."""

    def __init__(self, evidence: FindingIndex, views: AnalysisViews) -> None:
        self.evidence, self._result, self._views = evidence, evidence.result, views

    def __getattr__(self, name: str) -> Any:
        return self._views.bind_attribute(lambda view: view.summary_attributes, self, name)

    @cached_property
    def answers(self) -> list[Answer]:
        questions = dict.fromkeys([*_QUESTION_TEXT, *(check.question for check in self._result.measures)])
        answers = [self._build_answer(question) for question in questions]
        return [answer for answer in answers if answer]

    def _build_answer(self, question: str) -> Answer | None:
        check_names = [check.name for check in self._result.measures if check.question == question]
        findings = self._result.tables["findings"].filter(pl.col("measure").is_in(check_names))
        lights = [row for row in self.evidence.whole.rows("lights") if row["measure"] in check_names]
        totals = [row for row in lights if row["grade"] is None and row["subject"] is None] or lights
        totals.sort(key=lambda row: check_names.index(row["measure"]))
        is_unknown = self._result.awaits_outcomes and question in _QUESTIONS_NEEDING_OUTCOMES

        if findings.height:
            worst = findings.row(0, named=True)
            light = worst["light"]
        elif is_unknown or any(row["watch"] for row in lights):
            worst, light = None, "grey"
        elif totals:
            # The question's first check determines its light; the others can only add findings.
            worst, light = None, totals[0]["light"]
        else:
            return None
        passed = [self.evidence.check(row) for row in totals if row["value"] is not None]
        in_segments = self.evidence.watched.filter(pl.col("measure").is_in(check_names), IS_SEGMENT_LEVEL)
        watched = [self.evidence.check(row) for row in in_segments.head(1).to_dicts()]
        question_text = _QUESTION_TEXT.get(question, question.capitalize())
        return Answer(question, question_text, light, worst, max(findings.height - 1, 0), watched, passed, is_unknown)

    def row_behind(self, finding: formatting.Row) -> dict[str, Any] | None:
        """Return the table row that `finding` cites."""
        return self._views.find_result(lambda view: view.get_finding_row, self._result, finding)

    @cached_property
    def causes(self) -> list[str]:
        return self._views.collect_results(lambda view: view.format_cause, self._result)

    @cached_property
    def _lines_left(self) -> float:
        """The number of lines available for the findings and the charts."""
        result, report_options = self._result, self._result.settings.report
        paragraphs = [" ".join(self.causes), " ".join(map(" ".join, result.unasked))]
        paragraphs += [
            f"{change.name} {change.old[:90]} {change.new[:90]}" for change in result.past.changes[:_MAX_CHANGES]
        ]
        used_lines = _QUESTION_LINES * len(self.answers)
        used_lines += sum(bool(answer.finding or answer.watched) for answer in self.answers)
        used_lines += sum(self._views.collect_results(lambda view: view.estimate_summary_lines, self))
        if self.evidence.watched.height:
            used_lines += ASIDE_LINES
        if result.past.trend:
            used_lines += ASIDE_LINES
        if len(report_options.title or "") > _CHARACTERS_PER_TITLE_LINE:
            used_lines += _HEADING_LINES
        if result.past.under_old_policy is not None and result.past.under_old_policy.height:
            paragraphs += result.past.under_old_policy["finding"].head(2).to_list()
            used_lines += _HEADING_LINES
        if report_options.commentary and len(report_options.commentary) <= SHORT_COMMENTARY:
            paragraphs += report_options.commentary.splitlines()
            used_lines += _HEADING_LINES
        return (
            _PAGE_LINES[report_options.paper]
            - used_lines
            - sum(_estimate_line_count(text) for text in paragraphs if text)
        )

    @cached_property
    def findings(self) -> Records:
        """The worst findings that fit on the page; at least one if there are any."""
        shown: Records = []
        remaining_lines = self._lines_left - _HEADING_LINES - 1
        for row in self.evidence.listed[:_MAX_FINDINGS]:
            remaining_lines -= _estimate_line_count(row["finding"] + " Evidence, page 10")
            if shown and remaining_lines < 0:
                break
            shown.append(row)
        return shown

    @property
    def has_room_for_charts(self) -> bool:
        used_lines = sum(_estimate_line_count(row["finding"]) for row in self.findings)
        if self.findings:
            used_lines += _HEADING_LINES + 1
        return self._lines_left - used_lines >= _CHART_LINES


def select_finding_row(rows: pl.DataFrame, finding: formatting.Row) -> dict[str, Any]:
    """Return the first of `rows` that has the `segment` and `grade` of `finding`."""
    return rows.filter(pl.col(name).eq_missing(finding[name]) for name in ("segment", "grade")).row(0, named=True)


def _estimate_line_count(text: str) -> float:
    return len(text) // _CHARACTERS_PER_LINE + 1.6

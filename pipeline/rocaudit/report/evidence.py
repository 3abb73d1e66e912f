"""Index each finding to its evidence.

A segment's finding links to that segment's view; any other links to the section of the analysis that produced it.
A finding is listed only if its evidence fits in the report too.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

from rocaudit import formatting
from rocaudit.checks import finding_text
from rocaudit.checks.lights import LIGHTS, select_watched
from rocaudit.report.analysis_view import AnalysisViews
from rocaudit.results.columns import IS_SEGMENT_LEVEL
from rocaudit.results.result import CheckMetadata, Result

type Records = list[dict[str, Any]]
type SegmentKey = tuple[str | None, str | None]  # `by` and `segment`

OVERALL: SegmentKey = (None, None)
_MAX_BANDS = 40
_MAX_WATCHED = 8  # per table of checks


class _DisplayLimits(NamedTuple):
    """Maximum numbers of listed findings, and of segment views that have charts and every table."""

    overall_findings: int
    segment_findings: int
    full_views: int


_HTML_LIMITS, _PDF_LIMITS = _DisplayLimits(300, 300, 24), _DisplayLimits(40, 40, 4)
_REDUCED_HTML_LIMITS, _REDUCED_PDF_LIMITS = _DisplayLimits(300, 60, 6), _DisplayLimits(40, 6, 1)


def _get_display_limits(result: Result, paged: bool) -> _DisplayLimits:
    """Return reduced limits if segment findings overflow even the HTML page, since a few examples then suffice."""
    if result.tables["findings"].filter(IS_SEGMENT_LEVEL).height > _HTML_LIMITS.segment_findings:
        return _REDUCED_PDF_LIMITS if paged else _REDUCED_HTML_LIMITS
    return _PDF_LIMITS if paged else _HTML_LIMITS


def is_segment_level(row: formatting.Row) -> bool:
    return row["by"] is not None and row.get("subject") != formatting.EVERY_SEGMENT


@dataclass(frozen=True)
class SegmentView:
    """The templates' `place` variable: the overall rows or one segment's rows of every table.

    Templates depend on the public names. Analyses add more through `AnalysisView.segment_attributes`.
    """

    evidence: FindingIndex
    _views: AnalysisViews
    where: SegmentKey
    anchor: str = ""
    is_full: bool = True  # if False, it has no charts and only the rows that its findings cite

    def __getattr__(self, name: str) -> Any:
        return self._views.bind_attribute(lambda view: view.segment_attributes, self, name)

    @property
    def by(self) -> str | None:
        return self.where[0]

    @property
    def name(self) -> str:
        return formatting.format_scope({"by": self.by, "segment": self.where[1]})

    def rows(self, table: str, score: str | None = None) -> Records:
        """Return the rows of `table` for `score`, which defaults to the champion."""
        score = score or self.evidence.result.champion
        return [row for row in self.of_every_score(table) if row["score"] == score]

    def build_frame(self, table: str, score: str | None = None) -> pl.DataFrame:
        return pl.DataFrame(self.rows(table, score), infer_schema_length=None)

    def of_every_score(self, table: str) -> Records:
        return self.evidence.group_rows_by_segment(table).get(self.where, [])

    def row(self, table: str, score: str | None = None) -> dict[str, Any] | None:
        return next(iter(self.rows(table, score)), None)

    @cached_property
    def findings(self) -> Records:
        return [row for row in self.evidence.listed if self._contains_finding(row)]

    def _contains_finding(self, row: formatting.Row) -> bool:
        if is_segment_level(row):
            return (row["by"], row["segment"]) == self.where
        return self.where == OVERALL

    def has_finding(self, *check_names: str) -> bool:
        return any(row["measure"] in check_names for row in self.findings)

    def shows(self, *check_names: str) -> bool:
        """Return whether to show the evidence table for `check_names`."""
        return self.is_full or self.has_finding(*check_names)

    def light(self, *check_names: str, grade: str | None = None, subject: str | None = None) -> str | None:
        """Return the worst finding's light among `check_names`; else grey if one is watched; else the first one's
        light.
        """
        lights = [self._lights[key] for name in check_names if (key := (name, grade, subject)) in self._lights]
        finding_lights = [row["light"] for row in lights if row["light"] in ("red", "amber")]
        if finding_lights:
            return str(min(finding_lights, key=LIGHTS.index))
        if any(row["watch"] for row in lights):
            return "grey"
        return next((row["light"] for row in lights), None)

    @cached_property
    def _lights(self) -> dict[tuple[str, str | None, str | None], dict[str, Any]]:
        return {(row["measure"], row["grade"], row["subject"]): row for row in self.rows("lights")}

    def bands(self, table: str, score: str | None = None, column: str = "grade") -> Records:
        """Return the rows of `table` by grade or pool: the first `_MAX_BANDS` in a full view, and any that a finding
        cites.
        """
        rows = [row for row in self.rows(table, score) if row[column] is not None]
        if self.has_finding(*self._views.find_entry(lambda view: view.full_table_checks, table) or ()):
            return rows
        cited = {row["grade"] for row in self.findings}
        max_rows = _MAX_BANDS if self.is_full else 0
        return [row for index, row in enumerate(rows) if index < max_rows or row[column] in cited]

    def checks(self, section: str | None = None) -> Records:
        """Return the findings and watched checks, formatted for a table, optionally only those of `section`."""
        checks = self.evidence.measures
        watched = [row for row in self.rows("lights") if row["watch"] and not self._is_listed(row)]
        if self.where == OVERALL:
            watched += self.evidence.watched_breakdowns
        findings, watched = (
            [row for row in rows if section in (None, checks[row["measure"]].section)]
            for rows in (self.findings, watched)
        )
        return [self.evidence.check(row) for row in findings + watched[:_MAX_WATCHED]]

    def _is_listed(self, light: formatting.Row) -> bool:
        key = ("measure", "grade", "subject")
        return any(all(row[name] == light[name] for name in key) for row in self.findings)

    def chart(self, kind: str) -> str:
        """Return the name of this segment's chart of `kind`."""
        return f"{kind}: {self.by} = {self.where[1] or formatting.MISSING_SEGMENT}"


class FindingIndex:
    def __init__(self, result: Result, views: AnalysisViews, paged: bool) -> None:
        self.result, self._views = result, views
        self.measures = {check.name: check for check in result.measures}
        self._limits = _get_display_limits(result, paged)
        self._rows: dict[str, dict[SegmentKey, Records]] = {}

    @cached_property
    def _worst_findings(self) -> pl.DataFrame:
        """The findings to list. Overall findings have a separate limit, so segment findings cannot displace them."""
        limit = pl.when(IS_SEGMENT_LEVEL).then(self._limits.segment_findings).otherwise(self._limits.overall_findings)
        return self.result.tables["findings"].filter(pl.int_range(pl.len()).over(IS_SEGMENT_LEVEL) < limit)

    @cached_property
    def whole(self) -> SegmentView:
        return SegmentView(self, self._views, OVERALL)

    @cached_property
    def segments(self) -> list[SegmentView]:
        """The segments that have a listed finding, worst first."""
        segment_keys = self._worst_findings.filter(IS_SEGMENT_LEVEL).select("by", "segment").unique(maintain_order=True)
        return [
            SegmentView(self, self._views, where, f"segment-{index + 1}", index < self._limits.full_views)
            for index, where in enumerate(segment_keys.rows())
        ]

    @cached_property
    def _anchors(self) -> dict[SegmentKey, str]:
        return {segment.where: segment.anchor for segment in self.segments}

    def anchor(self, row: formatting.Row) -> str | None:
        """Return the HTML id of the view of the segment of `row`, or None if it has no view."""
        return self._anchors.get((row["by"], row["segment"]))

    @cached_property
    def listed(self) -> Records:
        """The findings that the report lists, each with its `anchor` and any `response` from the config."""
        responses = self.result.settings.report.findings
        rows = self._worst_findings.to_dicts()
        for row in rows:
            row["anchor"] = self.anchor(row) if is_segment_level(row) else self.measures[row["measure"]].section
            row["response"] = responses.get(row.get("id", ""))
        return rows

    @property
    def unused_responses(self) -> list[str]:
        """The ids in `report.findings` that match no finding of this run."""
        ids = self.result.tables["findings"].get_column("id", default=pl.Series([], dtype=pl.String))
        return [finding_id for finding_id in self.result.settings.report.findings if finding_id not in ids]

    @cached_property
    def watched(self) -> pl.DataFrame:
        return select_watched(self.result.tables["lights"])

    def watched_checks(self, max_rows: int) -> Records:
        return [self.check(row) for row in self.watched.head(max_rows).to_dicts()]

    @cached_property
    def watched_breakdowns(self) -> Records:
        return self.result.tables["lights"].filter("watch", subject=formatting.EVERY_SEGMENT).to_dicts()

    def group_rows_by_segment(self, name: str) -> dict[SegmentKey, Records]:
        """Return the rows of table `name` for the overall view and every segment view, in one cached pass."""
        if name not in self._rows:
            self._rows[name] = defaultdict(list)
            if name in self.result.tables:
                segment_keys = pl.DataFrame(
                    [OVERALL, *self._anchors], {"by": pl.String, "segment": pl.String}, orient="row"
                )
                selected = self.result.tables[name].join(segment_keys, ["by", "segment"], "semi", nulls_equal=True)
                for row in selected.to_dicts():
                    self._rows[name][row["by"], row["segment"]].append(row)
        return self._rows[name]

    def check(self, row: formatting.Row) -> dict[str, Any]:
        """Format a light or a finding for a table of checks."""
        check = self.measures[row["measure"]]
        return {
            "place": formatting.format_scope(row),
            "measure": check.name,
            "title": check.title,
            "in_a_sentence": _lowercase_title(check.title),
            "detail": self._format_detail(row),
            "value": _format_value(check, row),
            "amber": _format_threshold(check, row["amber"]),
            "red": _format_threshold(check, row["red"]),
            "p": formatting.format_p_value(row["p_adjusted"]),
            "light": row["light"],
        }

    def _format_detail(self, row: formatting.Row) -> str:
        """Return the subject and band that distinguish `row` from the check's other lights in the same segment."""
        parts = []
        if row["subject"] == formatting.EVERY_SEGMENT:
            parts.append(f"by {row['by']}")
        elif row["subject"]:
            parts.append(formatting.truncate_text(row["subject"]))
        if row["grade"] is not None:
            parts.append(self._format_band(row))
        return ", ".join(parts)

    def _format_band(self, row: formatting.Row) -> str:
        settings = self.result.settings
        band = self._views.find_result(lambda view: view.format_band, row, settings)
        return band or finding_text.format_band(row, settings)


def _lowercase_title(title: str) -> str:
    """Lowercase the first letter of `title`, unless it starts with a proper noun or an acronym."""
    if title.startswith("Gini") or title[:2].isupper():
        return title
    return title[0].lower() + title[1:]


def _format_value(check: CheckMetadata, row: formatting.Row) -> str:
    """Format the value of `row` with enough digits to distinguish it from a nearby threshold."""
    value = row["value"]
    if value is not None and math.isinf(value):
        return "∞"
    if check.format_value is formatting.format_number and value is not None:
        rounded = formatting.format_number(value)
        for threshold in (row["amber"], row["red"]):
            if threshold not in (None, value) and formatting.format_number(threshold) == rounded:
                return finding_text.format_near_threshold(value, threshold)
    return check.format_value(value)


def _format_threshold(check: CheckMetadata, threshold: float | None) -> str:
    if threshold is not None and check.policy_key == "p_value":
        return f"p < {threshold:g}"
    return check.format_value(threshold)

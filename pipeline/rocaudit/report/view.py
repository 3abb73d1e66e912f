"""The templates' `view` variable, which selects the rows of a result that a report shows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from rocaudit import formatting
from rocaudit.checks.findings import find_cleared_findings
from rocaudit.checks.lights import IS_FILTERED_OUT, IS_FINDING, LIGHT_KEY, LIGHTS_BY_URGENCY, SEVERITY
from rocaudit.config.names import format_key_name
from rocaudit.exporters.export_limits import allocate_workbook_rows, select_attached_tables
from rocaudit.report import thresholds
from rocaudit.report.analysis_view import AnalysisViews
from rocaudit.report.evidence import FindingIndex, Records, SegmentView
from rocaudit.report.segments import (
    build_segment_rows,
    get_main_table,
    select_periods,
    select_worst_and_largest,
)
from rocaudit.report.summary import SHORT_COMMENTARY, SummaryView
from rocaudit.results.columns import IS_OVERALL, IS_SEGMENT_LEVEL, IS_TOTAL
from rocaudit.results.result import Result

_MAX_HTML_SEGMENTS, _MAX_PDF_SEGMENTS = 1200, 90
_MIN_SEGMENTS = 6
_MAX_CHARTED_BREAKDOWNS = 8


@dataclass(frozen=True)
class BreakdownView:
    """The segments of one breakdown that fit in the report."""

    name: str
    total: int
    rows: Records  # from `build_segment_rows`
    emptied: int  # segments that the sample filter left empty; not counted in `total`
    is_dated: bool

    @property
    def left_out(self) -> int:
        return self.total - len(self.rows)

    def has(self, column: str) -> bool:
        return any(row[column] is not None for row in self.rows)


@dataclass(frozen=True)
class ReportView:
    """Templates depend on the public names. Analyses add more through `AnalysisView.report_attributes`."""

    result: Result
    _views: AnalysisViews
    paged: bool = False

    CHARTED_SEGMENTS = 30
    SHORT_COMMENTARY = SHORT_COMMENTARY

    def __getattr__(self, name: str) -> Any:
        return self._views.bind_attribute(lambda view: view.report_attributes, self, name)

    @cached_property
    def evidence(self) -> FindingIndex:
        return FindingIndex(self.result, self._views, self.paged)

    @cached_property
    def first_page(self) -> SummaryView:
        return SummaryView(self.evidence, self._views)

    @property
    def main_table(self) -> str:
        return get_main_table(self.result, self._views)

    # Segments

    @property
    def segment_limit(self) -> int:
        """The maximum number of segment rows per table, over all breakdowns."""
        if not self.paged:
            return _MAX_HTML_SEGMENTS
        # With more segments than even the HTML page lists, one PDF page of examples is enough.
        if sum(rows.height for rows in self._segments.values()) > _MAX_HTML_SEGMENTS:
            return _MAX_PDF_SEGMENTS // 2
        return _MAX_PDF_SEGMENTS

    @cached_property
    def _segments(self) -> dict[str, pl.DataFrame]:
        return {
            name: build_segment_rows(self.result, name, self._views)
            for name in map(format_key_name, self.result.settings.by)
        }

    def segments(self, name: str) -> pl.DataFrame:
        return self._segments[name]

    def select_segments(self, name: str, max_rows: int) -> pl.DataFrame:
        return select_worst_and_largest(self.segments(name), max_rows, self._views)

    def get_periods(self, name: str) -> pl.DataFrame | None:
        return select_periods(self.result, name, self.segments(name))

    @cached_property
    def breakdowns(self) -> list[BreakdownView]:
        # Small breakdowns are shown in full, and the large ones share the remaining rows.
        smallest_first = sorted(self._segments, key=lambda name: self._segments[name].height)
        remaining_rows, shown = self.segment_limit, {}
        for index, name in enumerate(smallest_first):
            max_rows = max(remaining_rows // (len(smallest_first) - index), _MIN_SEGMENTS)
            shown[name] = self.select_segments(name, max_rows)
            remaining_rows -= shown[name].height
        return [self._build_breakdown_view(name, shown[name]) for name in self._segments]

    def _build_breakdown_view(self, name: str, shown: pl.DataFrame) -> BreakdownView:
        empty_count = self.result.rows("population", by=name).filter(IS_FILTERED_OUT).height
        is_dated = self.get_periods(name) is not None
        return BreakdownView(name, self.segments(name).height, shown.to_dicts(), empty_count, is_dated)

    @cached_property
    def light_counts(self) -> dict[str, int]:
        if not self._segments:
            return {}
        lights = pl.concat(rows["light"] for rows in self._segments.values())
        counts = dict(lights.value_counts().iter_rows())
        return {light: counts[light] for light in LIGHTS_BY_URGENCY if light in counts}

    @cached_property
    def _concerns(self) -> dict[tuple[str, str | None], Records]:
        """The red, amber or watched lights of each shown segment, one per check and subject."""
        shown = [(breakdown.name, row["segment"]) for breakdown in self.breakdowns for row in breakdown.rows]
        segment_keys = pl.DataFrame(shown, {"by": pl.String, "segment": pl.String}, orient="row")
        lights = self.result.tables["lights"].filter(IS_FINDING | pl.col("watch"), IS_SEGMENT_LEVEL)
        lights = lights.join(segment_keys, ["by", "segment"], "semi", nulls_equal=True, maintain_order="left")
        worst_first = lights.sort(~IS_FINDING, SEVERITY, ~IS_TOTAL, maintain_order=True)
        concerns: dict[tuple[str, str | None], Records] = {}
        for row in worst_first.unique(
            ["by", "segment", "measure", "subject"], keep="first", maintain_order=True
        ).to_dicts():
            concerns.setdefault((row["by"], row["segment"]), []).append(row)
        return concerns

    def concerns(self, row: formatting.Row) -> list[tuple[str, str | None]]:
        """Return a label and a link anchor for each reason that the segment's light is not green, worst first."""
        reasons = []
        for light in self._concerns.get((row["by"], row["segment"]), []):
            check = self.evidence.measures[light["measure"]]
            label = self._views.find_result(lambda view: view.format_concern, check, light)
            fallback_anchor = check.section if label else None
            reasons.append((label or check.title, self.evidence.anchor(row) or fallback_anchor))
        return reasons

    def shown(self, table: str, breakdown: BreakdownView, **filters: str | None) -> Records:
        """Return the rows of `table` for the breakdown's shown segments whose columns equal `filters`."""
        return self.select_shown_rows(table, breakdown, filters).to_dicts()

    def select_shown_rows(self, table: str, breakdown: BreakdownView, filters: dict[str, str | None]) -> pl.DataFrame:
        get_score = self._views.find_entry(lambda view: view.score_by_table, table)
        score = get_score(self.result.settings) if get_score else None
        rows = self.result.rows(table, score, breakdown.name)
        if not rows.height:
            return rows
        names = pl.DataFrame({"segment": [row["segment"] for row in breakdown.rows]}, {"segment": pl.String})
        kept = names.join(rows, "segment", nulls_equal=True, maintain_order="left_right")
        return kept.filter(True, *(pl.col(name).eq_missing(value) for name, value in filters.items()))

    # Charts

    @property
    def charted_breakdowns(self) -> list[str]:
        return list(self._segments)[:_MAX_CHARTED_BREAKDOWNS]

    @cached_property
    def charted_periods(self) -> dict[str, pl.DataFrame]:
        """The rows of each charted breakdown that is by date, in time order."""
        return {name: periods for name in self.charted_breakdowns if (periods := self.get_periods(name)) is not None}

    @property
    def charted_segments(self) -> list[SegmentView]:
        return [segment for segment in self.evidence.segments if segment.is_full]

    # Overall rows

    def whole(self, table: str, score: str | None = None) -> Records:
        return self.result.rows(table, score).to_dicts()

    def every_score(self, table: str) -> Records:
        return self.result.tables[table].filter(IS_OVERALL).to_dicts()

    def direction(self, score: str) -> str:
        settings = self.result.settings
        if settings.is_on_scale(score):
            return "later grades point to"
        if settings.is_lower_positive(score):
            return "lower scores point to"
        return "higher scores point to"

    # Tables that the PDF or the workbook omits or truncates

    @property
    def unattached_tables(self) -> list[str]:
        attached = select_attached_tables(self.result.tables)
        return [name for name in self.result.tables if name not in attached]

    @property
    def partial_sheets(self) -> list[str]:
        rows = allocate_workbook_rows(self.result.tables)
        return [name for name, table in self.result.tables.items() if rows[name] < table.height]

    # Policy

    @property
    def measure_rows(self) -> Records:
        return thresholds.build_check_rows(self.result)

    @property
    def override_rows(self) -> Records:
        return thresholds.build_override_rows(self.result)

    def is_built_in(self, key: str) -> bool:
        return thresholds.is_built_in(self.result.settings.policy, key)

    @property
    def has_built_in_policy(self) -> bool:
        return self.result.settings.policy == type(self.result.settings.policy)()

    # History

    @cached_property
    def changes(self) -> dict[str, pl.DataFrame]:
        """The findings that are new since the previous run, and those that cleared or are no longer evaluated."""
        current, previous = self.result.tables["findings"], self.result.past.findings
        if previous is None:
            return {}
        absent = find_cleared_findings(self.result)
        return {
            "new": _exclude_matching(current, previous, [*LIGHT_KEY, "light"]),
            "unjudged": absent.filter(~pl.col("mended")),
            "cleared": absent.filter("mended"),
        }


def _exclude_matching(rows: pl.DataFrame, other_rows: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    return rows.join(other_rows, key, "anti", nulls_equal=True, maintain_order="left")

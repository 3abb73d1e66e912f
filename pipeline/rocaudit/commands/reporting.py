"""Assemble a validation's report, terminal summary and extra sheets from the analyses' contributions."""

from collections.abc import Sequence

from markupsafe import escape

from rocaudit.analyses import runner
from rocaudit.analyses.registry import list_analyses
from rocaudit.charts.model import Charts
from rocaudit.charts.renderer import ChartRenderer
from rocaudit.exporters.sheet_block import Block
from rocaudit.report import renderer
from rocaudit.report.analysis_view import AnalysisViews
from rocaudit.report.terminal import format_summary
from rocaudit.report.view import ReportView
from rocaudit.results.result import Result
from rocaudit.run_store.manifest import Manifest

# The analyses' own sections come between these.
_OPENING_SECTIONS = ("summary", "scope", "evidence")
_CLOSING_SECTIONS = ("segments", "findings", "methods", "policy", "provenance")


def _collect_views() -> AnalysisViews:
    return AnalysisViews(analysis.view for analysis in list_analyses() if analysis.view)


def format_terminal_summary(result: Result) -> str:
    return format_summary(result, _collect_views())


def build_extra_sheets(result: Result) -> dict[str, Sequence[Block]]:
    """Return the workbook sheets that the applicable analyses add to those of the tables, by name."""
    sheets: dict[str, Sequence[Block]] = {}
    for analysis in runner.select_analyses(result.settings):
        if analysis.build_sheets:
            sheets |= analysis.build_sheets(result)
    return sheets


class ReportBuilder:
    def __init__(self, result: Result) -> None:
        self._result = result
        self._views = {paged: ReportView(result, _collect_views(), paged) for paged in (False, True)}

        # The HTML page shows everything that the PDF does, so its charts serve both.
        self.charts: Charts = {}
        for analysis in runner.select_analyses(result.settings):
            if analysis.build_charts:
                self.charts |= analysis.build_charts(self._views[False])
        self._chart_renderer = ChartRenderer(self.charts)

    def render_page(self, run: Manifest, paged: bool) -> str:
        sections = dict.fromkeys((*_OPENING_SECTIONS, *self._result.sections, *_CLOSING_SECTIONS))
        return self._render_sections(list(sections), run, paged)

    def render_notebook_frame(self) -> str:
        """Return the summary page in an iframe, which isolates the report's styles from the notebook."""
        page = self._render_sections(["summary"], None, paged=False)
        return f'<iframe sandbox srcdoc="{escape(page)}" style="width:100%;height:860px;border:0"></iframe>'

    def _render_sections(self, sections: Sequence[str], run: Manifest | None, paged: bool) -> str:
        result, report_options = self._result, self._result.settings.report
        return renderer.render_document(
            [f"sections/{name}" for name in sections],
            report_options,
            self._chart_renderer,
            paged,
            run=run,
            result=result,
            s=result.settings,
            view=self._views[paged],
            place=self._views[paged].evidence.whole,
            title=report_options.title or f"Validation of {result.name}",
        )

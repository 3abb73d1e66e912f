"""What an analysis contributes to the parts of the report that all analyses share."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import polars as pl

from rocaudit.config.settings import Settings
from rocaudit.formatting import Row
from rocaudit.results.result import CheckMetadata, Result

if TYPE_CHECKING:
    from rocaudit.report.summary import SummaryView

# By attribute name: a function, which becomes a method of the view, or a `property`, which is computed once.
type TemplateAttributes = Mapping[str, Callable[..., object] | property]


@dataclass(frozen=True, kw_only=True)
class AnalysisView:
    """An analysis's contributions. Hooks are called in every run, so they must allow for absent tables."""

    rank: int = 50  # a lower rank takes precedence, or is listed first

    # Attributes of the template variables `view`, `view.first_page` and `place`.
    report_attributes: TemplateAttributes = frozendict()
    summary_attributes: TemplateAttributes = frozendict()
    segment_attributes: TemplateAttributes = frozendict()

    # The summary page and the terminal.
    format_headline: Callable[[Result, str], str | None] | None = None  # one line of metrics for a score
    format_cause: Callable[[Result], str | None] | None = None  # a sentence that explains the findings
    format_note: Callable[[Result], str | None] | None = None  # a caveat in the terminal
    get_finding_row: Callable[[Result, Row], dict[str, Any] | None] | None = None  # the row that a finding cites
    estimate_summary_lines: Callable[[SummaryView], float] | None = None  # of its own content on the summary page

    # The table of a breakdown's segments.
    get_main_table: Callable[[Result], str | None] | None = None  # the table that supplies the rows
    metric_columns: tuple[str, ...] = ()  # null in a run that does not compute them
    select_segment_metrics: Callable[[Result, str], pl.DataFrame | None] | None = None  # joined on `segment`
    segment_sort_key: pl.Expr | None = None  # lowest for the worst segment
    light_columns: Mapping[str, tuple[str, ...]] = frozendict()  # the checks whose worst light each column shows
    secondary_checks: tuple[str, ...] = ()  # count towards a light column only as a finding or when watched
    # Labels a light whose evidence is in the check's own section, unless its segment has a view.
    format_concern: Callable[[CheckMetadata, Row], str | None] | None = None

    # Evidence tables.
    format_band: Callable[[Row, Settings], str | None] | None = None  # names a light's `grade`
    score_by_table: Mapping[str, Callable[[Settings], str | None]] = frozendict()  # if not the champion
    # By table, the checks whose findings need all its rows as evidence.
    full_table_checks: Mapping[str, tuple[str, ...]] = frozendict()


class AnalysisViews:
    """The views of all analyses, in rank order."""

    def __init__(self, views: Iterable[AnalysisView]) -> None:
        self._views = sorted(views, key=lambda view: view.rank)

    def collect_values[T](self, select: Callable[[AnalysisView], T | None]) -> list[T]:
        """Return `select(view)` for each view, omitting None."""
        return [value for view in self._views if (value := select(view)) is not None]

    def collect_results[**P, T](
        self, select: Callable[[AnalysisView], Callable[P, T | None] | None], *args: P.args, **kwargs: P.kwargs
    ) -> list[T]:
        """Call the selected hook of each view that has it, and return the results that are not None."""
        return [value for hook in self.collect_values(select) if (value := hook(*args, **kwargs)) is not None]

    def find_result[**P, T](
        self, select: Callable[[AnalysisView], Callable[P, T | None] | None], *args: P.args, **kwargs: P.kwargs
    ) -> T | None:
        """Call the selected hooks in rank order, and return the first result that is not None."""
        results = (hook(*args, **kwargs) for hook in self.collect_values(select))
        return next((value for value in results if value is not None), None)

    def find_entry[T](self, select: Callable[[AnalysisView], Mapping[str, T]], key: str) -> T | None:
        """Return the value of `key` in the first selected mapping that has it."""
        return next((mapping[key] for mapping in self.collect_values(select) if key in mapping), None)

    def bind_attribute(self, select: Callable[[AnalysisView], TemplateAttributes], instance: object, name: str) -> Any:
        """Bind the declared attribute `name` to `instance` and cache it there. Raise AttributeError if undeclared."""
        descriptor: Any = self.find_entry(select, name)
        if descriptor is None:
            # Repeats the failed lookup, so that an AttributeError raised inside a property keeps its message.
            return object.__getattribute__(instance, name)
        value = vars(instance)[name] = descriptor.__get__(instance)
        return value

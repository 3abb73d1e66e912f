"""The declaration of an analysis, and the context that its table builders receive."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from rocaudit.charts.model import Charts
from rocaudit.checks.check import Check
from rocaudit.config.settings import Settings
from rocaudit.dataset.baseline import Baseline
from rocaudit.dataset.binned_scores import BinnedScores
from rocaudit.dataset.loader import Dataset
from rocaudit.exporters.sheet_block import Block
from rocaudit.report.analysis_view import AnalysisView
from rocaudit.report.view import ReportView
from rocaudit.results.result import Result, RunHistory
from rocaudit.results.schema import TableSchema

type Tables = dict[str, pl.DataFrame]
type Omission = tuple[str, str]  # the test that was not run, and the reason


@dataclass(frozen=True)
class AnalysisContext:
    """The inputs of a table builder."""

    dataset: Dataset
    baseline: Baseline | None
    requested_tables: frozenset[str]  # a builder may skip any other table
    is_baseline: bool = False  # True if `dataset` is the baseline sample
    # The tables in `Analysis.requires` that the run has. A breakdown builder gets only the rows of its own breakdown.
    tables: Mapping[str, pl.DataFrame] = frozendict()

    @property
    def settings(self) -> Settings:
        return self.dataset.settings

    def is_requested(self, schema: TableSchema) -> bool:
        return schema.name in self.requested_tables


@dataclass(frozen=True)
class Contribution:
    """Columns or rows that `build_tables` adds to another analysis's table, returned under that table's name."""

    schema: TableSchema
    join_keys: tuple[str, ...] = ()  # join new columns on these keys; if empty, append rows

    def merge_into(self, table: pl.DataFrame | None, addition: pl.DataFrame) -> pl.DataFrame | None:
        """Return `table` with `addition`. If `table` is None, rows become the table and columns are discarded."""
        if table is None:
            return None if self.join_keys else addition
        if self.join_keys:
            return table.join(addition, self.join_keys, "left", nulls_equal=True, maintain_order="left")
        return pl.concat([table, addition])


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """The tables, checks and report section of one analysis."""

    title: str
    applies: Callable[[Settings], object] = lambda settings: True
    needs_outcome: bool = False
    # Reported if the analysis does not apply. Set it where a reader could assume that a green light covers it.
    not_assessed_reason: str = ""
    # Lists what an applicable analysis could not assess, which is reported in the same way.
    list_unassessed: Callable[[Mapping[str, pl.DataFrame], Settings], Iterable[Omission]] | None = None

    # Other analyses' tables that the builders read. Checks may read any table, since they run after every builder.
    requires: tuple[TableSchema, ...] = ()
    produces: tuple[TableSchema, ...] = ()
    contributes: tuple[Contribution, ...] = ()
    # The produced tables that a later run compares with. They are built for a baseline sample too.
    baseline_tables: tuple[TableSchema, ...] = ()

    # The builders run in three phases, and can require only tables of the same phase or an earlier one: for each score
    # and breakdown, then once for the dataset, then once the run history is loaded.
    build_breakdown_tables: Callable[[BinnedScores, AnalysisContext], Tables] | None = None
    build_tables: Callable[[AnalysisContext], Tables] | None = None
    build_history_tables: Callable[[Result, RunHistory], Tables] | None = None

    checks: tuple[Check, ...] = ()
    list_omissions: Callable[[Mapping[str, pl.DataFrame], Settings], Iterable[Omission]] | None = None
    section: str | None = None  # a template in sections/ or, failing that, in evidence/
    view: AnalysisView | None = None
    build_charts: Callable[[ReportView], Charts] | None = None
    build_sheets: Callable[[Result], Mapping[str, Sequence[Block]]] | None = None  # extra workbook sheets, by name

    def is_applicable(self, settings: Settings) -> bool:
        return bool(self.applies(settings)) and (settings.has_outcome or not self.needs_outcome)

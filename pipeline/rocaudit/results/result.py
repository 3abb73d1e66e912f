"""The immutable result of a validation, which is the only input of its reports and exports."""

import datetime
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from rocaudit.config.names import resolve_name
from rocaudit.config.policy import Policy
from rocaudit.config.settings import Settings
from rocaudit.engines.exclusions import EXCLUSIONS
from rocaudit.sources.fingerprint import InputRecord


@dataclass(frozen=True)
class ScoreSummary:
    """One score's overall metrics."""

    score: str
    series: str  # equal for runs that measure the same score against the same label
    n: int
    n_pos: int | None  # None without outcomes, and then `n` counts the scored cases
    auc: float | None
    ci_low: float | None
    ci_high: float | None
    psi: float | None
    gauc: float | None = None  # for an LGD or CCF model, which has no AUC; `ci_low` and `ci_high` are then its interval


@dataclass(frozen=True)
class PreviousRun:
    """A stored run in the champion's series."""

    run: str
    as_of: datetime.date
    light: str
    headline: ScoreSummary
    rows: int  # the row count after --where


@dataclass(frozen=True)
class SettingChange:
    """A setting or policy key that differs from the previous run, with both values formatted for display."""

    name: str
    old: str
    new: str


@dataclass(frozen=True)
class CheckMetadata:
    """The attributes of a `Check` that reports and exports read."""

    name: str  # in the `lights` and `findings` tables
    title: str
    question: str  # the summary question that it is grouped under
    format_value: Callable[[float | None], str]  # formats its value and thresholds
    policy_key: str  # the key of its thresholds
    rule: str  # one or two sentences for the policy appendix
    section: str = "scope"  # the report section that shows its evidence
    can_pass_segment: bool = True
    must_pass_segment: bool = False


@dataclass(frozen=True)
class RunHistory:
    """The data that a result takes from the model's stored runs."""

    trend: tuple[PreviousRun, ...] = ()  # by date, all before this one
    findings: pl.DataFrame | None = None  # of the last run in `trend`
    segments: pl.DataFrame | None = None  # by `as_of`, the metrics of the segments that have current findings
    changes: tuple[SettingChange, ...] = ()
    old_policy: Policy | None = None  # the last run's, if it differs
    under_old_policy: pl.DataFrame | None = None  # current findings that only `old_policy` gives, or makes worse
    unchanged_since: datetime.date | None = None


@dataclass(frozen=True, repr=False)
class Result:
    name: str
    settings: Settings
    tables: Mapping[str, pl.DataFrame]
    light: str
    headlines: tuple[ScoreSummary, ...]
    digest: str  # of the counts and results, to detect a stale feed
    omissions: tuple[tuple[str, str], ...]
    source: str
    inputs: tuple[InputRecord, ...]
    engine: str
    baseline: str | None
    baseline_inputs: tuple[InputRecord, ...]
    baseline_tables: Mapping[str, pl.DataFrame]  # empty for a stated AUC
    measures: tuple[CheckMetadata, ...]  # of the analyses that ran
    sections: tuple[str, ...]  # of the report, between its scope and its findings
    unasked: tuple[tuple[str, str], ...]  # the omissions that the run's light does not cover
    awaits_outcomes: bool  # whether ranking and calibration are not yet known
    past: RunHistory = RunHistory()

    @property
    def champion(self) -> str:
        return self.settings.score[0]

    @property
    def row_counts(self) -> dict[str, int]:
        """The champion's row counts: `read`, `used`, and one for each exclusion reason."""
        names = {exclusion.step: exclusion.row_status.name for exclusion in EXCLUSIONS.values()}
        return {names.get(step, step).lower(): rows for step, rows in self.rows("rows").select("step", "rows").rows()}

    @property
    def rows_kept(self) -> int:
        return self.row_counts["read"] - self.row_counts["filtered"] - self.row_counts.get("future", 0)

    def rows(self, table: str, score: str | None = None, by: str | None = None) -> pl.DataFrame:
        """Return the rows of `table` for `score` (default: the champion) and breakdown `by` (default: overall)."""
        if table not in self.tables:
            return pl.DataFrame()
        return self.tables[table].filter(pl.col("score") == (score or self.champion), pl.col("by").eq_missing(by))

    def get_baseline_rows(self, table: str, by: str | None = None, segment: str | None = None) -> pl.DataFrame:
        """Return the champion's rows of the baseline's `table` for one segment (default: overall)."""
        if table not in self.baseline_tables:
            return pl.DataFrame()
        rows = self.baseline_tables[table]
        score = resolve_name(self.champion, rows["score"].unique())
        by = by and resolve_name(by, rows["by"].unique())
        return rows.filter(pl.col("by").eq_missing(by), pl.col("segment").eq_missing(segment), score=score)

    def whole(self, table: str, score: str | None = None) -> dict[str, Any] | None:
        """Return the first overall row of `table` for `score` (default: the champion), or None."""
        return next(self.rows(table, score).iter_rows(named=True), None)

"""The status of one model, for the portfolio's table and overview."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from rocaudit.results.result import ScoreSummary


@dataclass(frozen=True)
class RunSummary:
    """The last run of one date."""

    as_of: datetime.date
    light: str
    run: str
    headline: ScoreSummary


@dataclass(frozen=True)
class ModelStatus:
    name: str
    error: str | None = None  # why its newest date has no successful run
    trend: tuple[RunSummary, ...] = ()  # oldest first; empty if no run has completed
    since: datetime.date | None = None
    light_before: str | None = None
    is_backtest: bool = False  # True for an LGD or CCF model, which has a generalised AUC
    findings: pl.DataFrame = field(default_factory=pl.DataFrame)
    responses: Mapping[str, Mapping[str, str | None]] = field(default_factory=dict)  # the signer's, by finding id
    overdue: bool = False
    has_pdf: bool = False

    @property
    def newest(self) -> RunSummary | None:
        return self.trend[-1] if self.trend else None

    @property
    def light(self) -> str | None:
        return self.trend[-1].light if self.trend else None

    @property
    def is_stale_pass(self) -> bool:
        """Whether the light is green although the model is overdue or its newest run failed."""
        return self.light == "green" and (self.overdue or self.error is not None)

    @property
    def new_findings(self) -> int:
        return self.findings.filter(state="new").height if self.trend else 0

    @property
    def urgency(self) -> int:
        """The sort key in the portfolio, lowest first: red, failed, overdue, grey, amber, green."""
        if self.light == "red":
            return 0
        if self.error:
            return 1
        if self.overdue:
            return 2
        return {"grey": 3, "amber": 4}.get(str(self.light), 5)

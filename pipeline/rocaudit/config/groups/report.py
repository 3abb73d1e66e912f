"""The `[report]` table: the report's style, its terminology and the signatories' statements."""

import datetime
from dataclasses import dataclass, field
from typing import Annotated, Literal

import msgspec


@dataclass(frozen=True)
class FindingResponse:
    """The owner, response and due date recorded for one finding."""

    owner: str | None = None
    response: str | None = None
    due: datetime.date | None = None


@dataclass(frozen=True)
class ReportOptions:
    title: str | None = None
    institution: str | None = None
    author: str | None = None
    logo: str | None = None
    accent: Annotated[str, msgspec.Meta(pattern=r"^#[0-9a-fA-F]{6}\Z")] = "#1f4e79"
    commentary: str | None = None
    paper: Literal["A4", "Letter"] = "A4"
    templates: str | None = None
    # Plural nouns, such as "defaults", "performing loans" and "loans".
    positives: str = "positives"
    negatives: str = "negatives"
    cases: str = "cases"
    # Statements by the signatories, as plain text.
    model_version: str | None = None
    default_definition: str | None = None
    outcome_window: str | None = None
    opinion: str | None = None
    findings: dict[str, FindingResponse] = field(default_factory=dict, hash=False)  # by the finding's id

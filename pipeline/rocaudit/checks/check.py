"""The declaration of a check: how table rows are evaluated, and how its findings are worded and sorted."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import polars as pl

from rocaudit import formatting
from rocaudit.config.policy import Ceiling, Floor
from rocaudit.config.settings import Settings
from rocaudit.results.result import CheckMetadata

# The values of `Check.question`, by which the report's summary groups the checks.
RANKING, CALIBRATION, STABILITY, DATA = "ranking", "calibration", "stability", "data"


@dataclass(frozen=True, kw_only=True)
class Check:
    name: str  # the `measure` of its lights and findings, and its policy key
    title: str
    question: str
    rule: str  # one or two sentences for the policy appendix
    table: str  # the check is evaluated only if the run has this table
    # Returns the rows of `CheckEvaluator.assign_lights`, or None if there is nothing to evaluate. It must depend only
    # on the tables and settings, so that a run can be evaluated again under another policy.
    evaluate: Callable[[Mapping[str, pl.DataFrame], Settings], pl.DataFrame | None]
    format_finding: Callable[[formatting.Row, Settings], str]  # the observation for one row, with no final period
    cause: str = ""  # a sentence that gives the usual cause
    format_value: Callable[[float | None], str] = formatting.format_number

    # Adds `name` as a key of [policy] and of its overrides. None for a check that `Policy` has a field for.
    default_thresholds: Floor | Ceiling | None = None
    thresholds_from: str = ""  # the policy key of its thresholds, if that is not `name`

    rank: int = 50  # findings with the same light sort by ascending rank, so that causes precede symptoms
    low_is_bad: bool = False  # sort its findings by ascending value
    sorts_by_p_value: bool = False  # sort its findings by ascending `p_adjusted`, not by value
    # Omit a finding if the check of this name has one at least as severe in the same segment.
    covered_by: str | None = None
    # Omit a segment's finding if the same subject has an overall finding that is at least as severe.
    once_for_subject: bool = False

    can_pass_run: bool = True  # False if its green light alone must not make the run green
    can_pass_segment: bool = True  # False if its green light alone must not make a segment green
    must_pass_segment: bool = False  # True if a segment cannot be green while this check is grey

    @property
    def metadata(self) -> CheckMetadata:
        return CheckMetadata(
            name=self.name,
            title=self.title,
            question=self.question,
            format_value=self.format_value,
            policy_key=self.thresholds_from or self.name,
            rule=self.rule,
            can_pass_segment=self.can_pass_segment,
            must_pass_segment=self.must_pass_segment,
        )

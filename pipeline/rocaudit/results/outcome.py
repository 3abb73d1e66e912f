"""The outcome of one validation, as plain values for other programs."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rocaudit.errors import InputError, RunError
from rocaudit.runtime.failures import ErrorDescription

BREACH_EXIT_CODE = 3

Finding = Mapping[str, Any]


@dataclass(frozen=True)
class Outcome:
    """The result that `rocaudit.validate_all` returns for one model and date."""

    name: str | None
    as_of: datetime.date | None
    light: str | None = None
    breached: bool = False
    run: str | None = None  # the run directory
    findings: Sequence[Finding] = ()  # the rows of the `findings` table, each with `breach`
    cleared: Sequence[Finding] = ()  # the previous run's findings that this run lacks
    error: str | None = None  # redacted, because it is stored; `text` has the full message

    exit_code: int = 0  # the CLI's exit code if this were its only run
    measures: Mapping[str, str] = field(default_factory=dict, repr=False)  # each check's worst light
    figures: Mapping[str, Mapping[str, float]] = field(default_factory=dict, repr=False)  # by score, then by metric
    text: str = field(default="", repr=False)  # for the terminal: the summary, or the full error
    # `error` and `text` with their options as data, so that the Python API can render them as keywords.
    error_description: ErrorDescription | None = field(default=None, repr=False, compare=False)

    def as_dict(self) -> dict[str, Any]:
        """Return the object that `--format json` prints."""
        return {
            "name": self.name,
            "as_of": self.as_of and self.as_of.isoformat(),
            "light": self.light,
            "breached": self.breached,
            "run": self.run,
            "findings": list(self.findings),
            "cleared": list(self.cleared),
            "error": self.error,
        }


def get_exit_code(outcomes: Sequence[Outcome]) -> int:
    """Return the exit code for `outcomes`. An error takes precedence over a breach.

    The code of InputError means that nothing was written, so it is returned only if every outcome has it.
    """
    if outcomes and all(outcome.exit_code == InputError.exit_code for outcome in outcomes):
        return InputError.exit_code
    if any(outcome.error for outcome in outcomes):
        return RunError.exit_code
    if any(outcome.breached for outcome in outcomes):
        return BREACH_EXIT_CODE
    return 0

"""Options for outcomes that mature after a horizon or are stored in another table."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

from rocaudit.config import parsers
from rocaudit.config.flags import GRADE_COMMANDS, TABLE_COMMANDS, make_column_flag
from rocaudit.config.names import KeyNames
from rocaudit.config.options import Flag
from rocaudit.messages import MessageLike, OptionName

_MAX_HORIZON = {"m": 1200, "d": 36_500}


class Horizon(NamedTuple):
    length: int
    in_months: bool  # False means days

    @property
    def unit(self) -> str:
        return "month" if self.in_months else "day"


def normalize_horizon(value: Any) -> str:
    """Return `value` in canonical form, in months or days: "1 year" becomes "12m", and "2w" becomes "14d"."""
    match = re.fullmatch(r"(\d+)\s*(d|days?|w|weeks?|m|months?|y|years?)", str(value).strip().lower())
    if not match:
        raise ValueError("write a whole number of months or days, such as 12m or 90d.")
    factor, unit = {"d": (1, "d"), "w": (7, "d"), "m": (1, "m"), "y": (12, "m")}[match[2][0]]
    length = int(match[1]) * factor
    if not 0 < length <= _MAX_HORIZON[unit]:
        raise ValueError("it must be at least a day, and at most a hundred years.")
    return f"{length}{unit}"


@dataclass(frozen=True, kw_only=True)
class OutcomeOptions:
    topic = "Late outcomes"

    outcomes: Annotated[
        Any,
        Flag(
            t"Another source, which holds the outcomes. Needs {OptionName('on')}.",
            "SOURCE",
            TABLE_COMMANDS,
            parsers.keep_value,
        ),
    ] = None
    outcomes_query: Annotated[str | None, Flag(t"The outcomes' own {OptionName('query')}.", "SQL", TABLE_COMMANDS)] = (
        None
    )
    outcomes_table: Annotated[str | None, Flag(t"The outcomes' own {OptionName('table')}.", "NAME", TABLE_COMMANDS)] = (
        None
    )
    on: Annotated[
        KeyNames | None,
        Flag(
            "The key that joins them: a, or a,b for two, or a=x if they call it x.",
            "NAMES",
            TABLE_COMMANDS,
            parsers.parse_identifier,
        ),
    ] = None
    scored_on: Annotated[
        str | None, make_column_flag("The date of the score, on which its window opens.", TABLE_COMMANDS)
    ] = None
    horizon: Annotated[
        str | None,
        Flag(
            "The window, such as 12m or 90d. A row is pending until it closes.",
            "LENGTH",
            TABLE_COMMANDS,
            normalize_horizon,
        ),
    ] = None
    event_date: Annotated[
        str | None,
        make_column_flag(
            t"Instead of {OptionName('label')}: positive if this date lies within the window.", GRADE_COMMANDS
        ),
    ] = None

    @property
    def joins_outcomes(self) -> bool:
        return self.outcomes is not None or bool(self.outcomes_query or self.outcomes_table)

    @property
    def window(self) -> Horizon | None:
        if self.horizon is None:
            return None
        return Horizon(int(self.horizon[:-1]), in_months=self.horizon.endswith("m"))

    def iterate_outcome_rules(self) -> Iterator[tuple[object, MessageLike]]:
        """Yield (is_violated, error message) for each rule on these options."""
        yield (
            self.outcomes_query and self.outcomes_table,
            t"Give {OptionName('outcomes_query')} or {OptionName('outcomes_table')}, not both.",
        )
        yield (
            self.joins_outcomes and not self.on,
            t"{OptionName('outcomes')} needs {OptionName('on')}, the key that both tables share.",
        )
        yield (
            self.on and not self.joins_outcomes,
            t"{OptionName('on')} needs {OptionName('outcomes')}, the table to join.",
        )
        yield (
            bool(self.horizon) != bool(self.scored_on),
            t"{OptionName('horizon')} and {OptionName('scored_on')} go together. Give both.",
        )
        yield (
            self.event_date and not self.horizon,
            t"{OptionName('event_date')} needs a window. Give {OptionName('scored_on')} and {OptionName('horizon')}.",
        )

"""Options that define the baseline with which the current sample is compared."""

from dataclasses import dataclass
from typing import Annotated, Any

from rocaudit.config import parsers
from rocaudit.config.flags import BASELINE_COMMANDS, exclude_commands
from rocaudit.config.options import Flag, UnitRange
from rocaudit.messages import OptionName


@dataclass(frozen=True, kw_only=True)
class BaselineOptions:
    topic = "Baseline"

    baseline: Annotated[
        Any,
        Flag(
            "The development sample, or an earlier run directory.",
            "SOURCE_OR_RUN",
            BASELINE_COMMANDS,
            parsers.keep_value,
        ),
    ] = None
    baseline_auc: Annotated[
        UnitRange | None,
        Flag(
            "The champion's initial AUC, or the estimate's generalised AUC.",
            "X",
            exclude_commands(BASELINE_COMMANDS, "features", "slices"),
        ),
    ] = None
    baseline_query: Annotated[
        str | None, Flag(t"The baseline's own {OptionName('query')}.", "SQL", BASELINE_COMMANDS)
    ] = None
    baseline_table: Annotated[
        str | None, Flag(t"The baseline's own {OptionName('table')}.", "NAME", BASELINE_COMMANDS)
    ] = None
    baseline_where: Annotated[
        str | None, Flag(t"The baseline's own {OptionName('where')}.", "SQL", BASELINE_COMMANDS)
    ] = None
    baseline_label: Annotated[
        str | None,
        Flag(
            t"The baseline's own {OptionName('label')}, as when only it has outcomes.",
            "NAME",
            exclude_commands(BASELINE_COMMANDS, "backtest"),
        ),
    ] = None
    bands: Annotated[bool, Flag("Give a row for each band instead.", commands=("stability", "features"))] = False

    @property
    def has_baseline(self) -> bool:
        return any(
            value is not None
            for value in (self.baseline, self.baseline_query, self.baseline_table, self.baseline_where)
        )

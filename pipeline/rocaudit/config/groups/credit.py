"""Options that name the additional columns of a credit risk validation."""

from dataclasses import dataclass
from typing import Annotated

from rocaudit.config.flags import make_column_flag
from rocaudit.config.options import Flag
from rocaudit.messages import OptionName

# Two snapshots of a portfolio use the same name for their grade column. This suffix marks the later snapshot's.
OUTCOME_COLUMN_SUFFIX = " of the outcomes"

_MIGRATION_COMMANDS = ("migration", "validate")
_BACKTEST_COMMANDS = ("backtest", "validate")
_EXPOSURE_COMMANDS = ("auc", "calibration", "stability", "migration", "backtest", "validate")


def _parse_grade(value: str | float) -> str:
    return str(value).strip()


@dataclass(frozen=True, kw_only=True)
class CreditOptions:
    topic = "Credit risk"

    exposure: Annotated[
        str | None, make_column_flag("Amounts to sum beside the counts. It changes no test.", _EXPOSURE_COMMANDS)
    ] = None
    pool_over: Annotated[
        str | None,
        make_column_flag("Add the AUC pooled over these periods, such as snapshot:year.", ("auc", "validate")),
    ] = None
    model_grade: Annotated[
        str | None,
        make_column_flag(
            t"The grade before overrides. {OptionName('grade')} is then the final one.", ("compare", "validate")
        ),
    ] = None
    grade_end: Annotated[
        str | None,
        make_column_flag("The grade at the period's end. Empty: the relationship ended.", _MIGRATION_COMMANDS),
    ] = None
    other_model: Annotated[
        str | None,
        Flag("The end grade that marks a move to another model.", "VALUE", _MIGRATION_COMMANDS, _parse_grade),
    ] = None
    default_grade: Annotated[
        str | None,
        Flag(
            "The end grade that marks a default, as a positive label does.", "VALUE", _MIGRATION_COMMANDS, _parse_grade
        ),
    ] = None
    estimate: Annotated[str | None, make_column_flag("The estimated LGD or CCF, as a share.", _BACKTEST_COMMANDS)] = (
        None
    )
    realised: Annotated[
        str | None, make_column_flag(t"The realised LGD or CCF, instead of {OptionName('label')}.", _BACKTEST_COMMANDS)
    ] = None
    pool: Annotated[
        str | None, make_column_flag("The facility grade or pool, if the model has them.", _BACKTEST_COMMANDS)
    ] = None
    matrix: Annotated[bool, Flag("Give the table of estimated against realised instead.", commands=("backtest",))] = (
        False
    )

"""The registry of commands. Each has an API function, an example, and an action that prints its result."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from rocaudit import calc
from rocaudit.api import functions
from rocaudit.api.decorators import get_function_options
from rocaudit.cli import actions, validate_action
from rocaudit.config.groups.output import Out, Pdf
from rocaudit.config.options import Flag, Option, get_declared_options

_SAMPLE_PATH = "data/sample/loans.csv"
_SAMPLE_ARGUMENTS = f"{_SAMPLE_PATH} --label defaulted --score pd"


@dataclass(frozen=True)
class _TableOutputOptions:
    topic = "Printing"

    format: Annotated[Literal["table", "csv", "json"], Flag("csv and json give every column, at full precision.")] = (
        "table"
    )
    quiet: Annotated[bool, Flag("Show no progress; only results, warnings and errors.")] = False


@dataclass(frozen=True)
class _OutputFormatOptions:
    topic = "For machines"

    format: Annotated[Literal["text", "json"], Flag("json prints one object for each run, on failure too.")] = "text"


@dataclass(frozen=True)
class _RunOutputOptions:
    """The options that Python callers pass to `write()`."""

    out: Out = "reports"
    pdf: Pdf = True


_FORMAT, _QUIET = get_declared_options(_TableOutputOptions).values()


@dataclass(frozen=True)
class Command:
    function: Callable[..., Any]
    example: str
    action: actions.Action = actions.print_table
    extra_options: tuple[Option, ...] = (_FORMAT,)  # options of the action, which the function does not take

    @property
    def name(self) -> str:
        name = self.function.__name__.replace("_", "-")
        if self.function.__module__ == calc.__name__:
            return f"calc {name}"
        return name

    @property
    def summary(self) -> str:
        return (self.function.__doc__ or "").splitlines()[0]

    @property
    def options(self) -> dict[str, Option]:
        """The options that the command line accepts, by name."""
        all_options = (*get_function_options(self.function).values(), *self.extra_options, _QUIET)
        return {option.name: option for option in all_options if not option.flag.table}


COMMANDS = (
    Command(functions.auc, f"{_SAMPLE_ARGUMENTS} --by channel"),
    Command(functions.roc, f"{_SAMPLE_ARGUMENTS} --best"),
    Command(functions.compare, f"{_SAMPLE_ARGUMENTS} --score challenger", actions.run_compare),
    Command(
        functions.multiclass,
        f"{_SAMPLE_PATH} --query 'SELECT *, 1 - pd AS survival FROM source' --label defaulted "
        "--class-score 1=pd --class-score 0=survival",
    ),
    Command(functions.calibration, f"{_SAMPLE_ARGUMENTS} --grade grade --grades A,B,C,D,E,F,G"),
    Command(functions.stability, f"{_SAMPLE_ARGUMENTS} --by channel --baseline data/sample/development.csv"),
    Command(
        functions.features, f"{_SAMPLE_PATH} --feature bureau --feature income --baseline data/sample/development.csv"
    ),
    Command(functions.slices, f"{_SAMPLE_ARGUMENTS} --feature channel --feature age"),
    Command(
        functions.migration,
        "data/sample/ratings.csv --grade grade --grade-end grade_end --grades A,B,C,D,E,F --label defaulted "
        "--other-model SME",
        actions.run_migration,
    ),
    Command(
        functions.backtest,
        "data/sample/recoveries.csv --estimate lgd --realised realised_lgd --pool pool",
        actions.run_backtest,
    ),
    Command(
        functions.validate,
        f"{_SAMPLE_ARGUMENTS} --probability pd --by region --no-pdf",
        validate_action.run_validate,
        extra_options=tuple(get_declared_options(_OutputFormatOptions).values()),
    ),
    Command(functions.demo, "", actions.run_demo, extra_options=()),
    Command(functions.init, _SAMPLE_ARGUMENTS, actions.run_init, extra_options=()),
    Command(functions.history, "reports/demo --chart trend.svg"),
    Command(functions.portfolio, "reports --report committee --no-pdf", actions.run_portfolio),
    Command(functions.verify, "reports/demo/latest --recompute", actions.run_verify, extra_options=()),
    Command(
        functions.simulate,
        "--ratio 0.1 --datasets 200 --no-pdf",
        actions.run_simulate,
        extra_options=tuple(get_declared_options(_RunOutputOptions).values()),
    ),
    Command(calc.rank_sum, "--n-pos 20 --n-neg 30 --rank-sum 710", actions.run_rank_sum),
    Command(calc.scores, "--pos 0.6,0.7,0.4 --neg 0.5,0.3,0.55"),
    Command(calc.confusion, "--tp 40 --fp 60 --tn 840 --fn 60"),
    Command(calc.power, "--auc 0.7 --power 0.9 --neg-per-pos 19"),
    Command(calc.error_rate, "--n-pos 100 --n-neg 900 --errors 50"),
)

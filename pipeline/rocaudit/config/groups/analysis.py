"""Options that control how the metrics are computed."""

from dataclasses import dataclass
from typing import Annotated, Literal

import msgspec

from rocaudit.config import parsers
from rocaudit.config.flags import INTERVAL_COMMANDS, STANDARD_ERROR_COMMANDS
from rocaudit.config.options import Count, Flag, Share, Size, UnitRange
from rocaudit.messages import OptionName

Level = Annotated[Share, Flag("Confidence level of intervals.", "P", (*STANDARD_ERROR_COMMANDS, "backtest"))]
Interval = Annotated[
    Literal["default", "wald", "bootstrap"],
    Flag("How the AUC's interval is made; wald equals pROC's.", commands=INTERVAL_COMMANDS),
]
Seed = Annotated[Count, Flag("Seed of the random draws.", "N", INTERVAL_COMMANDS)]
ChartFile = Annotated[
    str | None, Flag("Also draw a chart, as .svg or .png.", "FILE", ("roc", "migration"), parsers.parse_chart_file)
]


@dataclass(frozen=True, kw_only=True)
class AnalysisOptions:
    topic = "Analysis"

    level: Level = 0.95
    interval: Interval = "default"
    resamples: Annotated[
        Annotated[int, msgspec.Meta(ge=100, le=1_000_000)], Flag("Bootstrap resamples.", "N", INTERVAL_COMMANDS)
    ] = 2000
    show_sql: Annotated[
        bool, Flag("Give the query that computes these AUCs in DuckDB or PostgreSQL instead.", commands=("auc",))
    ] = False
    seed: Seed = 0
    min_class: Annotated[
        Size, Flag("A segment with fewer cases in a class is thin.", "N", (*STANDARD_ERROR_COMMANDS, "backtest"))
    ] = 20
    max_fpr: Annotated[
        Annotated[float, msgspec.Meta(gt=0, le=1)] | None,
        Flag("Add the partial AUC up to this false-positive rate.", "X", INTERVAL_COMMANDS),
    ] = None
    threshold: Annotated[
        tuple[str, ...],
        Flag("A cut-off to report. Repeatable.", "T", ("roc", "validate"), parsers.parse_strings, repeat=True),
    ] = ()
    best: Annotated[bool, Flag("Report Youden's best cut-off.", commands=("roc",))] = False
    gains: Annotated[bool, Flag("Give the decile gains table instead.", commands=("roc",))] = False
    chart: ChartFile = None
    curve: Annotated[
        Literal["roc", "cap", "pr"], Flag(t"The curve that {OptionName('chart')} draws.", commands=("roc",))
    ] = "roc"
    between: Annotated[
        tuple[str, ...], Flag("Compare these two segments instead.", ("A", "B"), ("compare",), parsers.parse_pair)
    ] = ()
    margin: Annotated[
        UnitRange,
        Flag("A challenger is not worse if it surely loses less AUC than this.", "X", ("compare", "validate")),
    ] = 0.005
    require: Annotated[
        Literal["better", "not-worse"] | None,
        Flag("Exit 3 unless every challenger has this verdict or a better one, in every row.", commands=("compare",)),
    ] = None

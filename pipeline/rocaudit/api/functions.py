"""The Python API: one function per command, with the command's options as keyword arguments."""

import datetime
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from importlib.resources import files
from typing import Annotated, Any, Unpack, cast

import msgspec

from rocaudit.api.annotations import ChartPath, DataFrame, OutputDirectory, PathArgument, Study, Validation
from rocaudit.api.arrays import move_arrays_to_source
from rocaudit.api.decorators import accept_command_options, convert_arguments
from rocaudit.config import parsers
from rocaudit.config.conversion import ensure_list
from rocaudit.config.dates import parse_date
from rocaudit.config.groups.analysis import Seed
from rocaudit.config.groups.output import Pdf
from rocaudit.config.loader import get_command_options, load_settings
from rocaudit.config.options import Count, Flag, Size
from rocaudit.config.settings import Settings
from rocaudit.messages import OptionName, OptionStyle
from rocaudit.results.outcome import Outcome
from rocaudit.runtime.logging import log
lazy from rocaudit.api import keyword_types
lazy from rocaudit.commands.batch import run_batch
lazy from rocaudit.commands.credit import run_backtest, run_migration
lazy from rocaudit.commands.features import run_features, run_slices
lazy from rocaudit.commands.init import render_starter_config
lazy from rocaudit.commands.portfolio import run_portfolio
lazy from rocaudit.commands.simulate import run_study
lazy from rocaudit.commands.tables import run_auc, run_calibration, run_compare, run_multiclass, run_roc, run_stability
lazy from rocaudit.commands.validate import run_validate
lazy from rocaudit.commands.verify import verify_run
lazy from rocaudit.report.pdf import NoPangoError, load_weasyprint
lazy from rocaudit.run_store.history_table import build_history_table, draw_history
lazy from rocaudit.run_store.output_paths import check_output_file, list_input_paths
lazy from rocaudit.run_store.portfolio import PortfolioQuery
lazy from rocaudit.storage.paths import resolve_path

_PositiveRatio = Annotated[float, msgspec.Meta(ge=0.01, le=0.99)]


def _collect_arguments(command: str, source: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return `options` and `source` as one dictionary, with array arguments moved into the source."""
    return move_arrays_to_source({**options, "source": source}, get_command_options(command))


def _build_settings(command: str, source: Any, options: Mapping[str, Any]) -> Settings:
    """Return the validated settings of `command`. Raise InputError if an output file cannot safely be written."""
    arguments = _collect_arguments(command, source, options)
    settings = load_settings(command, arguments)
    if output_files := settings.list_output_files():
        input_paths = list_input_paths(arguments, [settings.date])
        for option, path in output_files:
            check_output_file(option, path, input_paths, output_files)
    return settings


@accept_command_options("auc")
def auc(source: Any = None, **options: Unpack[keyword_types.AucOptions]) -> DataFrame:
    """Compute the AUC, its standard error, interval and interpretation for each score and segment.

    Example:
        >>> table = rocaudit.auc("data/sample/loans.csv", label="defaulted", score="pd", by="channel")
        >>> table = rocaudit.auc(label=[1, 0, 1, 0], score=[0.9, 0.2, 0.4, 0.6])
    """
    return run_auc(_build_settings("auc", source, options))


@accept_command_options("roc")
def roc(source: Any = None, **options: Unpack[keyword_types.RocOptions]) -> DataFrame:
    """Compute the threshold table (every cut-off, chosen ones, or Youden's best), or the gains table.

    Example:
        >>> table = rocaudit.roc("data/sample/loans.csv", label="defaulted", score="pd", threshold=[0.05, 0.1])
    """
    return run_roc(_build_settings("roc", source, options))


@accept_command_options("compare")
def compare(source: Any = None, **options: Unpack[keyword_types.CompareOptions]) -> DataFrame:
    """Test the champion against each challenger, or one segment against another.

    Example:
        >>> table = rocaudit.compare("data/sample/loans.csv", label="defaulted", score=["pd", "challenger"])
    """
    return run_compare(_build_settings("compare", source, options))


@accept_command_options("multiclass")
def multiclass(source: Any = None, **options: Unpack[keyword_types.MulticlassOptions]) -> DataFrame:
    """Compute one-vs-rest and one-vs-one AUCs, with their macro, weighted and Hand-Till means.

    Example:
        >>> scores = {"a": [0.7, 0.2, 0.1], "b": [0.2, 0.5, 0.3], "c": [0.1, 0.3, 0.6]}
        >>> table = rocaudit.multiclass(label=["a", "b", "c"], class_score=scores)
    """
    return run_multiclass(_build_settings("multiclass", source, options))


@accept_command_options("calibration")
def calibration(source: Any = None, **options: Unpack[keyword_types.CalibrationOptions]) -> DataFrame:
    """Compare predicted and observed rates for each grade or decile.

    Example:
        >>> table = rocaudit.calibration("data/sample/loans.csv", label="defaulted", score="pd")
    """
    return run_calibration(_build_settings("calibration", source, options))


@accept_command_options("stability")
def stability(source: Any = None, **options: Unpack[keyword_types.StabilityOptions]) -> DataFrame:
    """Compute the PSI, the concentration and the drop in AUC against a baseline.

    Example:
        >>> table = rocaudit.stability(
        ...     "data/sample/loans.csv", label="defaulted", score="pd", baseline="data/sample/development.csv"
        ... )
    """
    return run_stability(_build_settings("stability", source, options))


@accept_command_options("migration")
def migration(source: Any = None, **options: Unpack[keyword_types.MigrationOptions]) -> DataFrame:
    """Compute the migration matrix between two grade columns, with its bandwidths and z-tests.

    Example:
        >>> table = rocaudit.migration(grade=["A", "A", "B"], grade_end=["A", "B", None], grades="A,B")
    """
    return run_migration(_build_settings("migration", source, options))


@accept_command_options("backtest")
def backtest(source: Any = None, **options: Unpack[keyword_types.BacktestOptions]) -> DataFrame:
    """Compute an LGD or CCF model's bias, overall and in each pool, and its generalised AUC.

    Example:
        >>> table = rocaudit.backtest("data/sample/recoveries.csv", estimate="lgd", realised="realised_lgd")
    """
    return run_backtest(_build_settings("backtest", source, options))


@accept_command_options("features")
def features(source: Any = None, **options: Unpack[keyword_types.FeaturesOptions]) -> DataFrame:
    """Compute each feature's missing share and drift and, with outcomes, its power.

    Example:
        >>> table = rocaudit.features("data/sample/loans.csv", feature="*", baseline="data/sample/development.csv")
        >>> table = rocaudit.features(
        ...     "data/sample/loans.csv", label="defaulted", feature="age", bins={"age": [25, 40, 60]}, bands=True
        ... )
    """
    return run_features(_build_settings("features", source, options))


@accept_command_options("slices")
def slices(source: Any = None, **options: Unpack[keyword_types.SlicesOptions]) -> DataFrame:
    """Find the rules of one or two feature conditions under which the score fails.

    Example:
        >>> table = rocaudit.slices("data/sample/loans.csv", label="defaulted", score="pd", feature=["channel", "age"])
    """
    return run_slices(_build_settings("slices", source, options))


@accept_command_options("validate")
def validate(source: Any = None, **options: Unpack[keyword_types.ValidateOptions]) -> Validation:
    """Run every applicable analysis and check it against a policy, for a report and a run directory.

    Nothing is written until the result's `write()` is called.

    Example:
        >>> result = rocaudit.validate("data/sample/loans.csv", label="defaulted", score="pd", by="region")
        >>> run_directory = result.write("reports", pdf=False)
    """
    return run_validate(_build_settings("validate", source, options))


@accept_command_options("validate")
def validate_all(source: Any = None, **options: Unpack[keyword_types.ValidateOptions]) -> list[Outcome]:
    """Validate and write each model in a `config` directory, for each date of an `as_of` range.

    A failed run sets its outcome's `error`, and the other runs continue. Stored dates of a range are skipped.

    Example:
        >>> outcomes = rocaudit.validate_all(config="data/sample/validation.toml", out="reports", pdf=False)
        >>> failed = [outcome for outcome in outcomes if outcome.error]
    """

    def log_failure(outcome: Outcome) -> None:
        description = outcome.error_description
        if description and description.message != description.storable_message:
            log.error(description.message)

    def render_error(outcome: Outcome) -> Outcome:
        if not outcome.error_description:
            return outcome
        return replace(outcome, error=outcome.error_description.storable_message.render(OptionStyle.KEYWORD))

    outcomes = run_batch(_collect_arguments("validate", source, options), log_failure)
    return [render_error(outcome) for outcome in outcomes]


@convert_arguments
def demo(out: OutputDirectory = "reports", pdf: Pdf = True) -> Validation:
    """Validate the bundled sample of synthetic loans.

    Example:
        >>> run_directory = rocaudit.demo(pdf=False).write()
    """
    try:
        if pdf:
            load_weasyprint()
    except NoPangoError as error:
        log.warning(t"{error} The demo continues without it.")
        pdf = False
    return validate(config=str(files("rocaudit.data") / "sample" / "validation.toml"), out=out, pdf=pdf)


@accept_command_options("init")
def init(source: Any = None, **options: Unpack[keyword_types.InitOptions]) -> str:
    """Generate a commented starter validation.toml for a source.

    Example:
        >>> text = rocaudit.init("data/sample/loans.csv", label="defaulted", score="pd")
    """
    return render_starter_config(_build_settings("init", source, options))


@convert_arguments
def history(
    folder: Annotated[PathArgument, Flag("A model's directory of runs.", "FOLDER", positional=True, remote=True)],
    by: Annotated[str | None, Flag("List the segments of this breakdown instead.", "BREAKDOWN")] = None,
    superseded: Annotated[bool, Flag("Also list runs that a rerun of their date has replaced.")] = False,
    chart: ChartPath = None,
) -> DataFrame:
    """List one model's results across its stored runs.

    Example:
        >>> run_directory = rocaudit.demo(pdf=False).write()
        >>> table = rocaudit.history("reports/demo", by="region")
    """
    model_directory = resolve_path(os.fspath(folder), "FOLDER")
    if chart:
        check_output_file(OptionName("chart"), os.fspath(chart), {f"{folder}/????-??-??_*": "FOLDER"})
    table = build_history_table(model_directory, by, superseded)
    if chart:
        draw_history(table, model_directory, os.fspath(chart))
    return table


@convert_arguments
def portfolio(
    folder: Annotated[
        PathArgument, Flag(t"The {OptionName('out')} directory of validate.", "FOLDER", positional=True, remote=True)
    ],
    report: Annotated[
        PathArgument | None, Flag("Also write overview.html and overview.pdf to this directory.", "FOLDER", remote=True)
    ] = None,
    pdf: Pdf = True,
    as_of: Annotated[
        str | datetime.date | None, Flag("Report the status on this date. Default: today.", "DATE", parse=parse_date)
    ] = None,
    overdue_after: Annotated[
        Count | None, Flag("A model is overdue once its latest date is older than this. Default: per model.", "DAYS")
    ] = None,
) -> DataFrame:
    """List every model's light and its start date, trend and open findings, and any overdue or failed run.

    Example:
        >>> run_directory = rocaudit.demo(pdf=False).write()
        >>> table = rocaudit.portfolio("reports", report="committee", pdf=False)
    """
    query = PortfolioQuery(cast(datetime.date | None, as_of), overdue_after)
    return run_portfolio(os.fspath(folder), query, os.fspath(report) if report else None, pdf)


@convert_arguments
def verify(
    run: Annotated[PathArgument, Flag("A run directory.", "RUN", positional=True, remote=True)],
    recompute: Annotated[bool, Flag("Also rerun it, and compare the tables to 1e-9.")] = False,
    source: Annotated[
        Any, Flag("The source's current location. Repeatable.", "SOURCE", parse=parsers.keep_value, repeat=True)
    ] = None,
    baseline: Annotated[
        Any, Flag("The baseline's current location.", "SOURCE_OR_RUN", parse=parsers.keep_value)
    ] = None,
    outcomes: Annotated[Any, Flag("The outcomes' current location.", "SOURCE", parse=parsers.keep_value)] = None,
) -> DataFrame:
    """Check a run directory against its manifest. An empty result means that nothing differs.

    Example:
        >>> run_directory = rocaudit.demo(pdf=False).write()
        >>> rocaudit.verify(run_directory).is_empty()
        True
    """
    return verify_run(os.fspath(run), recompute, source, baseline, outcomes)


@convert_arguments
def simulate(
    ratio: Annotated[
        _PositiveRatio | Sequence[_PositiveRatio],
        Flag("A share of positives. Repeatable.", "R", repeat=True),
    ] = (0.1, 0.2, 0.3, 0.4, 0.5),
    predictors: Annotated[
        str | int | Iterable[str | int] | None,
        Flag("Fit every model on these of the five predictors.", "135", parse=parsers.parse_predictors),
    ] = None,
    datasets: Annotated[Size, Flag("Data sets for each ratio; the full protocol has 10000.", "N")] = 2000,
    thresholds: Annotated[Size, Flag("Random thresholds for each data set.", "N")] = 100,
    seed: Seed = 0,
) -> Study:
    """Run Huang's Monte-Carlo study of AUC against error rate.

    Example:
        >>> gaps = rocaudit.simulate(ratio=0.1, datasets=50).tables["mean_gaps"]
    """
    return run_study(tuple(ensure_list(ratio)), cast(str | None, predictors), datasets, thresholds, seed)

"""The `validate` command: compute the tables, evaluate the checks and write the run directory."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from rocaudit.analyses import runner
from rocaudit.analyses.base import Tables
from rocaudit.analyses.population.analysis import is_awaiting_outcomes
from rocaudit.analyses.registry import get_table_schemas
from rocaudit.checks import findings
from rocaudit.checks.lights import compute_overall_light, is_breach
from rocaudit.checks.suppressed_findings import evaluate_with_suppression
from rocaudit.checks.suppression import coarsen_baseline, list_small_cells, suppress_small_cells
from rocaudit.commands import exports
from rocaudit.commands.baseline import load_baseline
from rocaudit.commands.reporting import ReportBuilder, build_extra_sheets, format_terminal_summary
from rocaudit.commands.run_history import apply_run_history
from rocaudit.config.extended_policy import add_default_thresholds
from rocaudit.config.parsers import sanitize_directory_name
from rocaudit.config.run_context import RunContext
from rocaudit.config.settings import Settings
from rocaudit.dataset.loader import Dataset, open_dataset
from rocaudit.errors import InputError, allow_storing_errors, render_options_as_keywords
from rocaudit.exporters.metrics import flatten_metrics
from rocaudit.messages import OptionName
from rocaudit.report import renderer
from rocaudit.report.pdf import load_weasyprint
from rocaudit.results.outcome import Outcome
from rocaudit.results.result import Result, ScoreSummary
from rocaudit.run_store.finding_history import sort_newest_first, track_findings
from rocaudit.run_store.history import list_series_runs, load_run_history, select_runs_before
from rocaudit.run_store.manifest import Manifest
from rocaudit.run_store.output_paths import check_output_directory, list_source_paths
from rocaudit.run_store.settings_serialization import compute_series_id, get_unexpanded_name, serialize_settings
from rocaudit.run_store.source_identity import SourceIdentity, find_available_name, warn_name_conflict
from rocaudit.run_store.writer import write_run
from rocaudit.sources.files.format_detection import get_file_stem
from rocaudit.sources.fingerprint import InputRecord
from rocaudit.sources.uris import list_source_uris
from rocaudit.storage.paths import StoragePath, convert_to_public_path, resolve_path
lazy from rocaudit.charts.matplotlib_backend import create_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class _NameTakenError(Exception):
    """Another source's run took the default name while this run was being rendered."""


@dataclass(frozen=True, repr=False)
class Validation(Result):
    """The result of `rocaudit.validate`. Each of its `tables` is also an attribute, such as `.auc`."""

    default_name: str | None = None  # the model's name if --name is not set, unless another source already uses it

    def __getattr__(self, name: str) -> Any:
        try:
            return self.__dict__["tables"][name]
        except KeyError:
            raise AttributeError(name) from None

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables]

    @property
    def breached(self) -> bool:
        """Whether the command line would exit 3."""
        return is_breach(self.tables["findings"], self.settings.fail_on)

    @property
    def cleared(self) -> pl.DataFrame:
        """The previous run's findings that this run does not have. `mended` is whether their check now passes."""
        return findings.find_cleared_findings(self)

    @property
    def metrics(self) -> dict[str, float]:
        """The verdict and the overall metrics as a flat dictionary, as `mlflow.log_metrics` takes."""
        return flatten_metrics(self.tables, self.champion, self.light, self.breached)

    @property
    def figures(self) -> dict[str, Figure]:
        """The report's charts, as new matplotlib figures."""
        return {name: create_figure(build_plot()) for name, build_plot in ReportBuilder(self).charts.items()}

    def apply_history(self, out: str | os.PathLike[str]) -> Validation:
        """Return a copy that is evaluated against the model's runs stored under `out`."""
        output_directory = resolve_path(out)
        name = self._resolve_name(output_directory)
        result = replace(self, name=name, settings=replace(self.settings, name=name, out=os.fspath(out)))
        series_runs = list_series_runs(result, output_directory / name)
        result = apply_run_history(result, load_run_history(result, series_runs))
        as_of = self.settings.date
        tracked_findings = track_findings(
            result.tables["findings"], as_of, sort_newest_first(select_runs_before(as_of, series_runs))
        )
        return replace(result, tables={**result.tables, "findings": tracked_findings})

    @render_options_as_keywords()
    def write(self, out: str | os.PathLike[str] | None = None, pdf: bool | None = None) -> Path | StoragePath:
        """Write a new run directory under `out`, and any JUnit or Prometheus file. Return the directory's path."""
        result = self if out is None else self.apply_history(out)
        if pdf is not None:
            result = replace(result, settings=replace(result.settings, pdf=pdf))
        check_output_directory(result.settings.out, list_source_paths(result.settings))
        outcome = publish_validation(result)
        if self.settings.junit:
            exports.write_junit(self.settings.junit, [outcome])
        if self.settings.prometheus:
            exports.write_prometheus(self.settings.prometheus, [exports.select_gauges(outcome, result.settings)])
        return convert_to_public_path(resolve_path(str(outcome.run)))

    def _resolve_name(self, output_directory: StoragePath) -> str:
        if not self.default_name:
            return self.name
        return find_available_name(
            self.default_name,
            SourceIdentity.from_settings(serialize_settings(self.settings)),
            self.settings.date,
            output_directory,
        )

    def __repr__(self) -> str:
        return format_terminal_summary(self)

    def _repr_html_(self) -> str:
        return ReportBuilder(self).render_notebook_frame()


@allow_storing_errors()
def publish_validation(result: Validation) -> Outcome:
    """Write the run directory, retrying under another default name if a concurrent run takes this one."""
    output_directory = resolve_path(result.settings.out)
    if result.settings.pdf:
        load_weasyprint()
    while True:
        try:
            directory = _write_run_directory(result, output_directory)
        except _NameTakenError:
            result = result.apply_history(output_directory)
        else:
            return exports.build_outcome(
                result.settings, result.light, result.tables, result.cleared, directory, repr(result)
            )


def _write_run_directory(result: Validation, output_directory: StoragePath) -> StoragePath:
    settings = result.settings

    def check_name() -> None:
        if result._resolve_name(output_directory) != result.name:
            raise _NameTakenError
        if result.default_name:
            warn_name_conflict(
                result.name,
                result.default_name,
                SourceIdentity.from_settings(serialize_settings(settings)),
                output_directory,
            )

    manifest = Manifest(
        command="validate",
        name=result.name,
        as_of=settings.date,
        settings=serialize_settings(settings),
        config_file=os.path.abspath(settings.config) if settings.config else None,  # noqa: PTH100
        engine=result.engine,
        inputs=result.inputs,
        baseline_inputs=result.baseline_inputs,
        row_counts=result.row_counts,
        light=result.light,
        headlines=result.headlines,
        digest=result.digest,
    )

    render_page = ReportBuilder(result).render_page
    return write_run(
        output_directory,
        manifest,
        result.tables,
        render_page,
        settings.report,
        settings.pdf,
        check_name,
        build_extra_sheets(result),
        get_table_schemas().values(),
    )


def run_validate(settings: Settings) -> Validation:
    """Compute the result tables, then evaluate the checks against the run history in `settings.out`."""
    with allow_storing_errors():
        renderer.validate_report_options(settings.report)
        output_directory = resolve_path(settings.out)
    return compute_validation(settings, RunContext.from_settings(settings)).apply_history(output_directory)


def compute_validation(settings: Settings, run_context: RunContext) -> Validation:
    """Compute the result tables and evaluate the checks, without the run history."""
    settings = replace(settings, policy=add_default_thresholds(settings.policy))
    schemas = get_table_schemas()
    baseline, baseline_inputs = load_baseline(settings, run_context)
    if baseline:
        baseline = replace(baseline, tables=coarsen_baseline(baseline.tables, schemas, settings.min_cell))
    with open_dataset(
        settings,
        ranks_rows=len(settings.score) > 1,
        fingerprinted=True,
        baseline=baseline.tables if baseline else None,
        run_context=run_context,
    ) as dataset:
        settings = dataset.settings
        tables = runner.compute_validation_tables(dataset, baseline)
        digest = runner.compute_digest(tables)
        if baseline and baseline.same_date_digest == digest:
            raise InputError(
                t"The baseline is {baseline.description}, which is this same data as of {settings.date}. "
                t"To run this date again, name the run before it with {OptionName('baseline')}."
            )
        assert dataset.fingerprint
        inputs = dataset.fingerprint.build_input_records(dataset.engine.row_count, digest)
        name = settings.name or _choose_default_name(dataset)
    exact_tables, tables = tables, suppress_small_cells(tables, schemas, settings.min_cell)
    analyses = runner.select_analyses(settings)
    checks = runner.collect_checks(analyses)
    small_cells = list_small_cells(exact_tables, schemas, settings.min_cell)
    evaluated = evaluate_with_suppression(checks, exact_tables, tables, small_cells, settings)

    def restore_input_names(records: list[InputRecord] | tuple[InputRecord, ...]) -> tuple[InputRecord, ...]:
        return tuple(replace(record, name=get_unexpanded_name(record.name, run_context)) for record in records)

    return Validation(
        name=name,
        default_name=None if settings.name else name,
        settings=replace(settings, name=name),
        tables={"findings": evaluated["findings"], **tables, "lights": evaluated["lights"]},
        light=compute_overall_light(evaluated["findings"], evaluated["lights"], checks),
        headlines=tuple(_build_score_summary(tables, settings, score) for score in settings.score),
        digest=digest,
        omissions=tuple(runner.list_omissions(tables, settings)),
        unasked=tuple(runner.list_unassessed(tables, settings)),
        awaits_outcomes=is_awaiting_outcomes(tables, settings),
        measures=runner.collect_check_metadata(analyses),
        sections=tuple(dict.fromkeys(analysis.section for analysis in analyses if analysis.section)),
        source=get_unexpanded_name(dataset.source.name, run_context),
        inputs=restore_input_names(inputs),
        engine=dataset.engine.name,
        baseline=baseline.description if baseline else None,
        baseline_inputs=restore_input_names(baseline_inputs),
        baseline_tables=baseline.tables if baseline else {},
    )


def _choose_default_name(dataset: Dataset) -> str:
    uris, files = list_source_uris(dataset.settings.source) or [], dataset.source.list_files()
    is_single_file = len(uris) == len(files) == 1 and Path(uris[0]).name == files[0][0].name
    return sanitize_directory_name(get_file_stem(files[0][0]) if is_single_file else dataset.settings.score[0])


def _build_score_summary(tables: Tables, settings: Settings, score: str) -> ScoreSummary:
    def get_overall_row(name: str) -> dict[str, Any]:
        if name not in tables:
            return {}
        return next(tables[name].filter(score=score).iter_rows(named=True), {})

    row = get_overall_row("population") | get_overall_row("auc") | get_overall_row("backtest")
    return ScoreSummary(
        score=score,
        series=compute_series_id(settings, score),
        n=row["n"],
        n_pos=row.get("n_pos"),
        auc=row.get("auc"),
        ci_low=row.get("ci_low"),
        ci_high=row.get("ci_high"),
        psi=get_overall_row("stability").get("psi"),
        gauc=row.get("gauc"),
    )

"""Build a run's machine-readable outcome, and write the JUnit and Prometheus files."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from rocaudit.checks.lights import BREACH_LIGHTS, LIGHTS, is_breach
from rocaudit.config.groups.output import OutputOptions
from rocaudit.errors import InputError, RocauditError, RunError
from rocaudit.exporters.junit import render_junit_xml
from rocaudit.exporters.metrics import METRIC_TABLES, collect_overall_metrics
from rocaudit.exporters.prometheus import render_prometheus
from rocaudit.messages import OptionName
from rocaudit.results.outcome import BREACH_EXIT_CODE, Outcome
from rocaudit.run_store.finding_history import track_findings
from rocaudit.run_store.portfolio import PortfolioQuery, read_model_state
from rocaudit.run_store.publishing import validate_writable
from rocaudit.run_store.reader import StoredRun
from rocaudit.runtime.failures import describe_error
from rocaudit.storage.atomic_write import write_atomically
from rocaudit.storage.paths import LocalPath, StoragePath, resolve_path


def build_outcome(
    settings: OutputOptions,
    light: str,
    tables: Mapping[str, pl.DataFrame],
    cleared: pl.DataFrame,
    run: StoragePath,
    text: str,
) -> Outcome:
    findings = tables["findings"].with_columns(breach=pl.col("light").is_in(BREACH_LIGHTS[settings.fail_on]))
    breached = is_breach(findings, settings.fail_on)
    return Outcome(
        name=settings.name,
        as_of=settings.date,
        light=light,
        breached=breached,
        run=str(run),
        findings=_convert_to_json_rows(findings),
        cleared=_convert_to_json_rows(cleared),
        exit_code=BREACH_EXIT_CODE if breached else 0,
        measures=_find_worst_lights(tables),
        figures=collect_overall_metrics(tables),
        text=text,
    )


def load_stored_outcome(run: StoredRun, settings: OutputOptions) -> Outcome:
    """Return the outcome of a stored `run` under the --fail-on of `settings`."""
    settings = replace(settings, name=run.manifest.name, as_of=run.manifest.as_of)
    tables = {name: run.read_table(name) for name in ("findings", "lights", *METRIC_TABLES) if run.has_table(name)}
    if "state" not in tables["findings"]:  # as in format 1
        tables["findings"] = track_findings(tables["findings"], settings.date, ())
    light = str(run.manifest.light)
    text = f"{settings.name}, as of {settings.date}: {light.upper()} (stored already)"
    return build_outcome(settings, light, tables, tables["findings"].clear(), run.directory, text)


def select_gauges(outcome: Outcome, settings: OutputOptions) -> Outcome:
    """Return `outcome`, unless it would clear the alert of a later date or of another series."""
    if outcome.error or outcome.breached or not outcome.name:
        return outcome
    try:
        state = read_model_state(resolve_path(settings.out), outcome.name, PortfolioQuery(None, None))
        if state.error:
            return Outcome(outcome.name, outcome.as_of, error=state.error)
        stored_outcome = load_stored_outcome(state.run, settings) if state.run else outcome
    except RocauditError as error:
        return Outcome(outcome.name, outcome.as_of, error=str(describe_error(error).storable_message))
    return stored_outcome if stored_outcome.breached else outcome


def _convert_to_json_rows(table: pl.DataFrame) -> list[dict[str, object]]:
    """Return the rows as JSON-compatible dictionaries: dates as strings, and non-finite floats as None."""
    floats = pl.col(pl.Float64)
    return table.with_columns(pl.col(pl.Date).cast(pl.String), pl.when(floats.is_finite()).then(floats)).to_dicts()


def _find_worst_lights(tables: Mapping[str, pl.DataFrame]) -> dict[str, str]:
    evaluated = pl.concat(tables[name].select("measure", "light") for name in ("lights", "findings"))
    lights = evaluated.group_by("measure", maintain_order=True).agg(pl.col("light").unique())
    # Grey ranks last here, because one undersized segment does not make the whole check unassessed.
    order = [light for light in LIGHTS if light != "grey"] + ["grey"]
    return {measure: min(check_lights, key=order.index) for measure, check_lights in lights.iter_rows()}


def validate_export_path(file: str, option: OptionName) -> None:
    if Path(file).is_dir():
        raise InputError(t"{option} must be a file, but {file} is a directory.")
    if not Path(file).exists():
        validate_writable(LocalPath.from_path(file).parent, option)


def write_junit(file: str, outcomes: Sequence[Outcome]) -> None:
    _write_export(file, render_junit_xml(outcomes))


def write_prometheus(file: str, outcomes: Sequence[Outcome]) -> None:
    _write_export(file, render_prometheus(outcomes, time.time()))


def _write_export(file: str, content: bytes) -> None:
    try:
        write_atomically(LocalPath.from_path(file), content)
    except OSError as error:
        raise RunError(f"{file}: cannot be written: {error.strerror}.") from None

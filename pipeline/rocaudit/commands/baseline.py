"""Load the baseline: a stated AUC, a stored run, or a sample that is aggregated like the current one."""

import os
import re
from dataclasses import replace
from pathlib import Path

from rocaudit.analyses.runner import compute_baseline_tables, compute_digest, list_baseline_tables
from rocaudit.config.names import list_possible_columns, normalize_name
from rocaudit.config.run_context import RunContext
from rocaudit.config.settings import Settings
from rocaudit.dataset.baseline import Baseline, BaselineSample
from rocaudit.dataset.loader import open_dataset
from rocaudit.errors import InputError, NoSuchColumnError, allow_storing_errors, prefix_input_errors, quote_value
from rocaudit.formatting import format_dated_sql, truncate_text
from rocaudit.messages import OptionName
from rocaudit.run_store.listing import LATEST, resolve_run_directory
from rocaudit.run_store.reader import StoredRun, find_run_directory, open_run
from rocaudit.run_store.settings_serialization import (
    get_score_definition,
    get_unexpanded_name,
    restore_settings,
    serialize_settings,
)
from rocaudit.runtime.logging import log
from rocaudit.sources.databases.factory import is_database
from rocaudit.sources.files.format_detection import detect_local_format
from rocaudit.sources.fingerprint import InputRecord
from rocaudit.sources.outcome_join.factory import locate_outcomes
from rocaudit.sources.uris import expand_source_uris, list_source_uris
from rocaudit.storage.filesystems import is_object_store
from rocaudit.storage.paths import StoragePath

type LoadedBaseline = tuple[Baseline | None, tuple[InputRecord, ...]]


def load_baseline(settings: Settings, run_context: RunContext | None = None) -> LoadedBaseline:
    run_context = run_context or RunContext.from_settings(settings)
    if not settings.has_baseline:
        if settings.baseline_auc is None:
            return None, ()
        metric_name = "generalised AUC" if settings.realised else "AUC"
        return Baseline(f"a stated {metric_name} of {settings.baseline_auc:g}", stated_auc=settings.baseline_auc), ()
    uris = expand_source_uris(settings.baseline, run_context.baseline_directory, settings.date)
    if len(uris) == 1 and (directory := find_run_directory(uris[0])):
        return _load_from_run(directory, settings, is_latest=uris[0].rstrip("/").endswith(LATEST))
    sample = _derive_distinct_sample(settings, run_context, uris)
    with prefix_input_errors("In the baseline, "):
        return _load_from_sample(sample)


def get_baseline_sample(settings: Settings) -> BaselineSample:
    """Return how to read the baseline's rows, for a command that needs more than a stored run's tables."""
    run_context = RunContext.from_settings(settings)
    uris = expand_source_uris(settings.baseline, run_context.baseline_directory, settings.date)
    if len(uris) == 1 and find_run_directory(uris[0]):
        raise InputError(
            t"A stored run has no rows to evaluate a slice on. Pass the run's sample as {OptionName('baseline')}."
        )
    return _derive_distinct_sample(settings, run_context, uris)


def _reject_model_directory(uris: list[str]) -> None:
    """Raise InputError if any of `uris` is a model directory, whose tables would otherwise be read as a sample."""
    for uri in uris:
        latest_uri = f"{uri.rstrip('/')}/{LATEST}"
        if not is_object_store(uri) and find_run_directory(latest_uri):
            raise InputError(
                t"{uri}: this is a model's directory of runs. Pass one run as {OptionName('baseline')}, "
                t"such as {latest_uri}."
            )


@allow_storing_errors()
def _derive_distinct_sample(settings: Settings, run_context: RunContext, uris: list[str]) -> BaselineSample:
    _reject_model_directory(uris)
    sample = _derive_sample(settings, run_context, uris)
    if _is_same_sample(sample, settings, run_context):
        raise InputError(
            t"The baseline has the same source, query and filter as the current sample, so no drift can be detected. "
            t'Select the baseline rows with {OptionName("baseline_where")}, such as "dt < :as_of".'
        )
    return sample


def _is_same_sample(baseline: BaselineSample, settings: Settings, run_context: RunContext) -> bool:
    def get_selection(options: Settings, context: RunContext) -> tuple[object, ...]:
        uris = expand_source_uris(options.source, context.source_directory, context.as_of)
        return sorted(map(os.path.realpath, uris)), options.query, options.table, options.where

    baseline_source = baseline.settings.source
    is_frame = list_source_uris(baseline_source) is None or list_source_uris(settings.source) is None
    if is_frame and not (baseline_source is settings.source and settings.where):
        return False
    return get_selection(baseline.settings, baseline.run_context) == get_selection(settings, run_context)


def _reject_later_run(run: StoredRun, settings: Settings) -> None:
    if run.manifest.as_of > settings.date:
        raise InputError(
            t"{run.directory}: this run is as of {run.manifest.as_of}, so it cannot be the baseline for "
            t"{settings.date}. Name an earlier run, or validate the development sample with its own date as "
            t"{OptionName('as_of')}."
        )


@allow_storing_errors()
def _load_from_run(directory: StoragePath, settings: Settings, is_latest: bool) -> LoadedBaseline:
    run = open_run(directory)
    if (
        run.manifest.command != "validate"
        or settings.baseline_query
        or settings.baseline_table
        or settings.baseline_where
    ):
        raise InputError(f"{directory}: a baseline run must come from validate, and cannot be queried or filtered.")
    _reject_later_run(run, settings)
    baseline_settings = restore_settings(run.manifest.settings)
    baseline_scores = {normalize_name(score): score for score in baseline_settings.score}
    if settings.score and normalize_name(settings.score[0]) not in baseline_scores:
        raise InputError(
            f"{directory}: this run has no score {quote_value(settings.score[0])}, so it cannot be the baseline."
        )
    # With no score, as in `features`, the label and the weight must still be the run's.
    for score in [score for score in settings.score if normalize_name(score) in baseline_scores] or ["the features"]:
        if differences := _list_definition_differences(score, settings, baseline_settings):
            raise InputError(
                t"{directory}: this run cannot be the baseline, as it measured {quote_value(score)} with another "
                t"{' and '.join(differences)}. Use the same settings, or give its sample as {OptionName('baseline')}."
            )
    tables = {name: run.read_table(name) for name in list_baseline_tables() if run.has_table(name)}
    if settings.score and baseline_settings.score[0] != baseline_scores[normalize_name(settings.score[0])]:
        tables.pop("grade_mix", None)
    name = resolve_run_directory(directory).name
    if baseline_settings.where != settings.where:
        log.warning(t"The baseline run used another {OptionName('where')}, so the two may be different populations")
    # `latest` points to this date's run once it is stored, so a rerun could be compared with itself.
    same_date_digest = run.manifest.digest if is_latest and run.manifest.as_of == settings.date else None
    record = InputRecord(name, run.manifest.row_counts["read"], fingerprint=f"run:{run.manifest.checksum}")
    description = f"the run {name}"
    if baseline_settings.where:
        description += f", where {format_dated_sql(baseline_settings.where, baseline_settings.date)}"
    return Baseline(description, tables=tables, same_date_digest=same_date_digest), (record,)


def _list_definition_differences(score: str, settings: Settings, baseline_settings: Settings) -> list[str]:
    """Return the keys of the definition of `score` that differ between `settings` and `baseline_settings`."""
    current, baseline = get_score_definition(settings, score), get_score_definition(baseline_settings, score)
    if not (settings.has_outcome and baseline_settings.has_outcome):
        current = {name: current[name] for name in ("direction", "weight", "grades")}
    elif settings.baseline_label:
        current["label"] = normalize_name(settings.baseline_label)
    for definition, run_settings in ((current, settings), (baseline, baseline_settings)):
        if settings.realised:
            definition["realised"] = normalize_name(run_settings.realised or "")
            definition["pool"] = normalize_name(run_settings.pool or "")
        if settings.rating and run_settings.rating:
            definition["rating"] = (
                normalize_name(run_settings.rating),
                run_settings.grades,
                run_settings.is_lower_positive(run_settings.rating),
            )
    # Ignore keys that the baseline lacks: a development sample often has no horizon.
    return [name for name in current if name in baseline and current[name] != baseline[name]]


def _derive_sample(settings: Settings, run_context: RunContext, uris: list[str]) -> BaselineSample:
    """Return the baseline sample. It inherits the current query and filter unless it has its own."""
    query, table = settings.baseline_query, settings.baseline_table
    current_uris = expand_source_uris(settings.source, run_context.source_directory, settings.date)
    if settings.baseline is None:
        settings, uris = replace(settings, baseline=settings.source), current_uris
        run_context = replace(run_context, baseline_directory=run_context.source_directory)
    if not (query or table) and (
        settings.baseline is settings.source or _can_reuse_query(settings.query, current_uris, uris)
    ):
        query, table = settings.query, settings.table
    if not _can_use_engine(settings.engine, uris):
        settings = replace(settings, engine="auto", spark_master=None)
    outcomes, outcomes_directory = locate_outcomes(settings, run_context)
    is_same_table = settings.baseline is settings.source and (query, table) == (settings.query, settings.table)
    baseline_settings = replace(
        settings,
        source=settings.baseline,
        query=query,
        table=table,
        where=settings.baseline_where or settings.where,
        label=settings.baseline_label or settings.label,
        overall=True,
        probability=(),
        id=None,
        exposure=None,
        pool_over=None,
        model_grade=None,
        grade_end=None,
        interval="default",
        outcomes=outcomes if settings.joins_outcomes else None,
        event_date=None if settings.baseline_label else settings.event_date,
    )
    baseline_context = replace(
        run_context,
        source_directory=run_context.baseline_directory,
        outcomes_directory=outcomes_directory,
        is_baseline=True,
        may_have_own_outcomes=bool(settings.baseline_label) or not is_same_table,
    )
    return BaselineSample(baseline_settings, baseline_context)


def _is_single_database(uris: list[str]) -> bool:
    return len(uris) == 1 and is_database(uris[0])


def _can_reuse_query(query: str | None, current_uris: list[str], uris: list[str]) -> bool:
    """Return whether `query` applies to `uris`: both sources are databases, or files that it reads as `source`."""
    if _is_single_database(current_uris) != _is_single_database(uris):
        return False
    return _is_single_database(uris) or bool(re.search(r"(?i)\b(from|join)\s+source\b", query or ""))


def _can_use_engine(engine: str, uris: list[str]) -> bool:
    if engine == "database":
        return _is_single_database(uris)
    if engine == "spark":
        return all(detect_local_format(Path(uri)) == "parquet" for uri in uris if Path(uri).is_file())
    return True


def _describe_baseline(source: str, settings: Settings, run_context: RunContext) -> str:
    """Return the baseline's name with its table, query and filter, which distinguish samples of one source."""
    serialized = serialize_settings(settings)
    parts = [
        f"{name} {truncate_text(format_dated_sql(serialized[name], settings.date), 1000)}"
        for name in ("table", "query", "where")
        if serialized[name]
    ]
    return ", ".join([get_unexpanded_name(source, run_context), *parts])


def _load_from_sample(sample: BaselineSample) -> LoadedBaseline:
    settings, run_context = sample.settings, sample.run_context
    try:
        with open_dataset(settings, fingerprinted=bool(settings.score), run_context=run_context) as dataset:
            tables = compute_baseline_tables(dataset)
            if not settings.score:  # only the features are needed, and no manifest records it
                return Baseline(dataset.source.name, tables=tables, sample=sample), ()
            if not tables["population"]["n"].sum():
                raise InputError(f"{dataset.source.name}: every row is excluded, so there is nothing to compare with.")
            assert dataset.fingerprint
            inputs = dataset.fingerprint.build_input_records(dataset.engine.row_count, compute_digest(tables))
            return Baseline(
                _describe_baseline(dataset.source.name, settings, run_context), tables=tables, sample=sample
            ), tuple(inputs)
    except NoSuchColumnError as error:
        # A development sample often lacks a challenger or a date column. The report lists the omissions.
        missing_column = normalize_name(error.column)
        reduced_settings = replace(
            settings,
            score=settings.score[:1]
            + tuple(name for name in settings.score[1:] if normalize_name(name) != missing_column),
            by=tuple(key for key in settings.by if missing_column not in list_possible_columns(key)),
            feature=tuple(name for name in settings.feature if normalize_name(name) != missing_column),
        )
        is_unchanged = (reduced_settings.score, reduced_settings.by, reduced_settings.feature) == (
            settings.score,
            settings.by,
            settings.feature,
        )
        if is_unchanged or not (reduced_settings.score or reduced_settings.feature):
            raise
        return _load_from_sample(replace(sample, settings=reduced_settings))

"""Run and publish every model and date of a `validate` command. One run's failure does not stop the others."""

import datetime
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from rocaudit.commands import exports
from rocaudit.commands.model_recovery import choose_fallback_name, find_default_name, recover_model
from rocaudit.commands.validate import publish_validation, run_validate
from rocaudit.config.batch import BatchModel, check_command, is_config_directory, list_models
from rocaudit.config.loader import load_settings
from rocaudit.config.settings import Settings
from rocaudit.dataset.resolved_settings import mark_graded_scores
from rocaudit.errors import InputError, RocauditError, RunError, allow_storing_errors, format_quantity, quote_value
from rocaudit.messages import MessageLike, OptionName
from rocaudit.report.pdf import load_weasyprint
from rocaudit.results.outcome import Outcome
from rocaudit.run_store.failures import delete_orphaned_failures, record_failure
from rocaudit.run_store.listing import list_run_names
from rocaudit.run_store.output_paths import (
    check_output_directory,
    check_output_file,
    list_input_paths,
    list_source_paths,
)
from rocaudit.run_store.portfolio import find_unresolved_failure
from rocaudit.run_store.publishing import validate_writable
from rocaudit.run_store.reader import StoredRun, cache_opened_runs, open_run
from rocaudit.run_store.settings_serialization import compute_series_id
from rocaudit.runtime.failures import describe_error
from rocaudit.runtime.logging import log
from rocaudit.storage.paths import resolve_path

type OutcomeCallback = Callable[[Outcome], None]

_EXPORT_WRITERS = {OptionName("junit"): exports.write_junit, OptionName("prometheus"): exports.write_prometheus}


def run_batch(arguments: Mapping[str, Any], on_outcome: OutcomeCallback = lambda outcome: None) -> list[Outcome]:
    """Return the outcome of each attempted run, and of a stored breach on the last date of a range.

    `on_outcome` is called with each outcome as its run ends.
    """
    salvaged_models = list_models(arguments)
    batch = _BatchRunner(
        [recover_model(model, salvaged_models) for model in salvaged_models], is_config_directory(arguments)
    )
    try:
        with allow_storing_errors():
            check_command(arguments)
    except InputError as error:
        batch.fail_all(error)
        raise
    outcomes = []
    for outcome in batch.run_models():
        outcomes.append(outcome)
        on_outcome(outcome)
    batch.write_files()
    return outcomes


def _list_output_files(model: BatchModel) -> list[tuple[OptionName, str]]:
    return [(option, file) for option, file in zip(_EXPORT_WRITERS, (model.junit, model.prometheus)) if file]


def _find_path_conflicts(models: Sequence[BatchModel]) -> dict[tuple[OptionName, str], InputError]:
    """Return the error for each option and file that must not be written, not even to report a failure."""
    output_files = dict.fromkeys(output for model in models for output in _list_output_files(model))
    if not output_files:
        return {}
    input_paths: dict[str, MessageLike] = {}
    for model in models:
        input_paths |= list_input_paths(model.arguments, model.dates)
    all_outputs = [*output_files, *((OptionName("out"), model.out) for model in models)]
    conflicts = {}
    for option, file in output_files:
        try:
            check_output_file(option, file, input_paths, all_outputs)
        except InputError as error:
            conflicts[option, file] = error
    return conflicts


class _BatchRunner:
    def __init__(self, models: Sequence[BatchModel], is_config_directory: bool) -> None:
        self._models = models
        self._is_config_directory = is_config_directory
        self._conflicts = _find_path_conflicts(models)
        self._config_by_model: dict[
            tuple[str, str], str
        ] = {}  # the config file that owns each (output directory, model name)
        self._names_by_directory: dict[str, set[str]] = defaultdict(set)
        self._outcomes_by_file: dict[tuple[OptionName, str], list[Outcome]] = defaultdict(list)  # by option and path
        self._files_by_real_path: dict[str, str] = {}  # so that two paths to one file share it

    def run_models(self) -> Iterator[Outcome]:
        for model in self._models:
            with cache_opened_runs():
                yield from self._run_model(model)
        if self._is_config_directory:
            self._delete_orphaned_failures()

    def fail_all(self, error: InputError) -> None:
        """Send an `error` in the command itself to every model's outputs."""
        for model in self._models:
            self._record_failure(model, error)
        with suppress(RunError):
            self.write_files()

    def write_files(self) -> None:
        """Write every JUnit and Prometheus file, and then raise the first error."""
        errors = []
        for (option, file), outcomes in self._outcomes_by_file.items():
            try:
                _EXPORT_WRITERS[option](file, outcomes)
            except RunError as error:
                # An unwritable path has already been reported as each run's error.
                if not all(outcome.error for outcome in outcomes):
                    errors.append(error)
        if errors:
            raise errors[0]

    def _run_model(self, model: BatchModel) -> Iterator[Outcome]:
        if other_config := self._find_name_conflict(model):
            message = (
                f"{model.arguments['config']}: {other_config} has the name {quote_value(model.name)} too. "
                "Model names must be unique."
            )
            # Record the failure under the file's name, so that the other model's history and gauges are unaffected.
            renamed = replace(model, name=choose_fallback_name(model, self._models))
            yield self._record_failure(renamed, InputError(message, storable_message=message))
            return
        for output in _list_output_files(model):
            if output in self._conflicts:
                yield self._record_failure(model, self._conflicts[output])
                return
        outcomes, skipped_count = [], 0
        for date in model.dates:
            settings, is_computed = None, True
            try:
                with allow_storing_errors():
                    settings = load_settings("validate", {**model.arguments, "as_of": date})
                outcome, is_computed = self._run_date(model, settings)
                model = replace(model, name=outcome.name)
            except KeyboardInterrupt, SystemExit:
                raise
            except BaseException as error:  # a Rust panic does not derive from Exception
                name = model.name or (find_default_name(settings) if settings else None)
                outcome = self._store_failure(replace(model, name=name), date, error)
            skipped_count += not is_computed
            if is_computed or date == model.dates[-1]:
                outcomes.append(outcome)
                if is_computed or outcome.breached:
                    yield outcome
        gauge_outcome = exports.select_gauges(outcome, settings) if settings and model.prometheus else outcome
        self._record_outcomes(model, outcomes, gauge_outcome)
        if skipped_count:
            log.info("%s: skipped %s with a stored run", model.name, format_quantity(skipped_count, "date"))

    def _record_failure(self, model: BatchModel, error: InputError) -> Outcome:
        outcome = self._store_failure(model, model.dates[-1], error)
        self._record_outcomes(model, [outcome], outcome)
        return outcome

    def _record_outcomes(self, model: BatchModel, outcomes: Sequence[Outcome], gauge_outcome: Outcome) -> None:
        self._names_by_directory[model.out].add(model.name or "")
        for option, file in _list_output_files(model):
            if (option, file) not in self._conflicts:
                path = self._files_by_real_path.setdefault(os.path.realpath(file), file)
                self._outcomes_by_file[option, path] += outcomes if option == OptionName("junit") else [gauge_outcome]

    def _find_name_conflict(self, model: BatchModel) -> str | None:
        """Return the earlier config file with the same model name and output directory, or None."""
        config = model.arguments["config"]
        if not (config and model.name) or model.has_invalid_config:
            return None
        first_config = self._config_by_model.setdefault((os.path.realpath(model.out), model.name.casefold()), config)
        return first_config if first_config != config else None

    def _run_date(self, model: BatchModel, settings: Settings) -> tuple[Outcome, bool]:
        """Return the outcome for one date, and whether it was computed and not loaded from a stored run."""
        with allow_storing_errors():
            if model.name and (run := _find_reusable_run(model, model.name, settings)):
                return exports.load_stored_outcome(run, settings), False
            # Check the outputs first, so that they cannot fail after the computation.
            validate_writable(resolve_path(settings.out))
            check_output_directory(settings.out, list_source_paths(settings))
            for option, file in settings.list_output_files():
                exports.validate_export_path(file, option)
            if settings.pdf:
                load_weasyprint()
        if self._is_config_directory or model.is_backfill:
            log.info("Validating %s as of %s", model.name or "the model", settings.date)
        result = run_validate(settings)
        # A model with no --name gets one only from its first run.
        if not model.name and (run := _find_reusable_run(model, result.name, settings)):
            return exports.load_stored_outcome(run, settings), False
        return publish_validation(result), True

    def _store_failure(self, model: BatchModel, date: datetime.date, error: BaseException) -> Outcome:
        description = describe_error(error)
        storable_message = str(description.storable_message)
        is_scheduled = self._is_config_directory or (model.is_backfill and not model.has_invalid_config)
        # Report the original error, even if the output directory is not writable.
        with suppress(RocauditError, OSError):
            output_directory = resolve_path(model.out)
            # Do not record the failure of an interactive run of a model that has no runs: it is probably a typo.
            if model.name and (is_scheduled or list_run_names(output_directory / model.name)):
                record_failure(
                    output_directory,
                    model.name,
                    date if model.has_known_date else None,
                    storable_message,
                    model.config_file,
                )
        return Outcome(
            model.name,
            date,
            error=storable_message,
            exit_code=description.exit_code,
            text=str(description.message),
            error_description=description,
        )

    def _delete_orphaned_failures(self) -> None:
        """An invalid config may have failed under a guessed name or --out, where no run would resolve the failure."""
        config_directory = Path(self._models[0].config_file or "").parent
        names_by_real_path: dict[str, set[str]] = defaultdict(set)
        for output_directory, names in self._names_by_directory.items():
            names_by_real_path[os.path.realpath(output_directory)] |= names
        for output_directory in {*self._names_by_directory, str(config_directory / Settings.out)}:
            with suppress(RocauditError, OSError):
                delete_orphaned_failures(
                    resolve_path(output_directory),
                    config_directory,
                    names_by_real_path[os.path.realpath(output_directory)],
                )


def _find_reusable_run(model: BatchModel, name: str, settings: Settings) -> StoredRun | None:
    """Return the stored run that lets a range skip this date: the newest of its series, if every file is intact."""
    if not model.is_backfill:
        return None
    output_directory, champion = resolve_path(settings.out), settings.score[0]
    # Whether the champion is a grade column is known only after reading the data.
    expected_series = {
        compute_series_id(settings, champion),
        compute_series_id(mark_graded_scores(settings, settings.score), champion),
    }
    try:
        for run_name in reversed(list_run_names(output_directory / name)):
            if not run_name.startswith(f"{settings.date}_"):
                continue
            run = open_run(output_directory / name / run_name)
            if run.manifest.command != "validate" or run.manifest.headlines[0].series not in expected_series:
                continue
            for file in run.manifest.files:
                run.read_verified_file(file)
            has_failed_since = settings.date == model.dates[-1] and find_unresolved_failure(
                output_directory, name, run, settings.date
            )
            return None if has_failed_since else run
    except InputError as error:
        log.warning("%s It is recomputed.", error)
    return None

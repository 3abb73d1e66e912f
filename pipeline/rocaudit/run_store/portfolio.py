"""Load the status of each model under an output directory."""

import datetime
import itertools
import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import msgspec
import polars as pl

from rocaudit.checks.lights import LIGHTS
from rocaudit.config.dates import get_max_current_date
from rocaudit.errors import InputError
from rocaudit.messages import OptionName
from rocaudit.results.model_status import ModelStatus, RunSummary
from rocaudit.results.result import ScoreSummary
from rocaudit.run_store.failures import iterate_failures, list_failed_models
from rocaudit.run_store.finding_history import track_findings
from rocaudit.run_store.listing import list_run_names, parse_run_date, parse_run_id
from rocaudit.run_store.manifest import IncompleteRunError, read_manifest_fields
from rocaudit.run_store.reader import StoredRun, open_run, open_validation_run
from rocaudit.runtime.concurrency import map_remote_requests
from rocaudit.runtime.logging import log
from rocaudit.storage.paths import ObjectStorePath, StoragePath

TREND_DATES = 30
_MAX_INTERVAL_COUNT = 10
_FIRST_RUN_OVERDUE_DAYS = 35  # used while a model has one date, which gives no interval


class _ManifestSummary(msgspec.Struct):
    """The manifest fields that a trend needs."""

    command: str
    as_of: datetime.date
    light: str | None
    headlines: tuple[ScoreSummary, ...]


@dataclass(frozen=True)
class PortfolioQuery:
    """The date on which the portfolio is evaluated, and the age in days after which a model is overdue."""

    as_of: datetime.date | None  # None is today
    overdue_after: int | None

    @property
    def date(self) -> datetime.date:
        return self.as_of or datetime.date.today()

    @property
    def max_run_date(self) -> datetime.date:
        """The last run date to include. A run may come from a time zone that is one day ahead."""
        return min(self.as_of or datetime.date.max, get_max_current_date())


def load_model_statuses(output_directory: StoragePath, query: PortfolioQuery) -> list[ModelStatus]:
    """Return the status of each model, most urgent first."""
    if list_run_names(output_directory):
        raise InputError(
            f"{output_directory}: this is one model's directory. Pass its parent directory, or use history."
        )
    names = {name for name in output_directory.list_directory_names() if not name.startswith(".")}
    names |= set(list_failed_models(output_directory))
    optional_statuses = map_remote_requests(
        lambda name: _load_model_status(output_directory, name, query),
        sorted(names),
        remote=isinstance(output_directory, ObjectStorePath),
    )
    statuses = list(filter(None, optional_statuses))
    if not statuses:
        raise InputError(
            t"{output_directory}: found no validation runs. Pass the {OptionName('out')} directory of validate."
        )
    return sorted(statuses, key=lambda status: status.urgency)


@dataclass(frozen=True)
class ModelState:
    error: str | None  # why the model's newest date has no readable run
    run: StoredRun | None = None  # the run that determines the model's light
    newest_run: StoredRun | None = None
    run_summaries: tuple[RunSummary, ...] = ()  # every run up to `newest_run`, newest first


def read_model_state(output_directory: StoragePath, name: str, query: PortfolioQuery) -> ModelState:
    model_directory = output_directory / name
    stored_names = list_run_names(model_directory)
    names = [run_name for run_name in stored_names if parse_run_date(run_name) <= query.max_run_date.isoformat()]
    newest_run, damage = _find_newest_valid_run(model_directory, names)
    error = find_unresolved_failure(output_directory, name, newest_run, query.max_run_date) or damage
    if stored_names and parse_run_date(stored_names[-1]) > get_max_current_date().isoformat():
        problem = f"{model_directory / stored_names[-1]} is dated in the future, so it is ignored. Delete it."
        log.warning("%s", problem)
        error = error or (None if newest_run else problem)
    if not newest_run:
        return ModelState(error)

    summaries = tuple(_read_run_summaries(model_directory, names[: names.index(newest_run.directory.name) + 1]))
    worst_run = newest_run
    for summary, series_summaries in _iterate_series_heads(summaries):
        if LIGHTS.index(summary.light) >= LIGHTS.index(str(worst_run.manifest.light)):
            continue
        run, damage = _find_newest_valid_run(model_directory, [summary.run])
        idle_days = (_get_last_creation_date(summaries) - _get_last_creation_date(series_summaries)).days
        # A series that has missed its schedule while another kept running has been replaced.
        if idle_days <= _compute_max_age_days(run or newest_run, series_summaries, query):
            worst_run, error = run or worst_run, error or damage
    return ModelState(error, worst_run, newest_run, summaries)


def _iterate_series_heads(summaries: Iterable[RunSummary]) -> Iterator[tuple[RunSummary, list[RunSummary]]]:
    """Yield each series' newest summary, with all its summaries. One dated tomorrow does not supersede today's."""
    summaries_by_series: dict[str, list[RunSummary]] = {}
    for summary in summaries:
        summaries_by_series.setdefault(summary.headline.series, []).append(summary)
    for series_summaries in map(_drop_superseded, summaries_by_series.values()):
        for summary in series_summaries:
            yield summary, series_summaries
            if summary.as_of <= datetime.date.today():
                break


def _get_last_creation_date(summaries: Iterable[RunSummary]) -> datetime.date:
    return max(_parse_creation_date(summary.run) or summary.as_of for summary in summaries)


def _load_model_status(output_directory: StoragePath, name: str, query: PortfolioQuery) -> ModelStatus | None:
    state = read_model_state(output_directory, name, query)
    run, newest_run = state.run, state.newest_run
    if not (run and newest_run):
        return ModelStatus(name, error=state.error) if state.error else None

    summaries = [summary for summary in state.run_summaries if summary.run <= run.directory.name]
    series_summaries = _drop_superseded(
        summary for summary in summaries if summary.headline.series == summaries[0].headline.series
    )
    since, light_before = _find_last_change(iter(series_summaries))
    max_age_days = _compute_max_age_days(newest_run, _drop_superseded(state.run_summaries), query)
    return ModelStatus(
        name,
        error=state.error,
        trend=tuple(reversed(series_summaries[:TREND_DATES])),
        since=since,
        light_before=light_before,
        is_backtest=run.has_table("backtest"),
        findings=_load_open_findings(run, output_directory / name, [summary.run for summary in reversed(summaries)]),
        responses=run.manifest.settings["report"].get("findings", {}),
        overdue=(query.date - newest_run.manifest.as_of).days > max_age_days,
        has_pdf="report.pdf" in run.manifest.files,
    )


def _find_newest_valid_run(model_directory: StoragePath, names: list[str]) -> tuple[StoredRun | None, str | None]:
    """Return the newest readable validation among `names`, and the error of the newest unreadable run after it.

    The error prevents an older run's light from being presented as current.
    """
    damage = None
    for name in reversed(names):
        try:
            run = open_run(model_directory / name)
            if run.manifest.command == "validate":
                run.read_table("findings")  # verifies its hash
                return run, damage
        except InputError as error:
            log.warning("Skipped %s", error)
            if not isinstance(error, IncompleteRunError):
                damage = damage or f"The run of {parse_run_date(name)} cannot be read. {error}"
    return None, damage


def find_unresolved_failure(
    output_directory: StoragePath, name: str, newest_run: StoredRun | None, max_date: datetime.date
) -> str | None:
    """Describe the newest failure up to `max_date`, unless `newest_run` has a later date or is a rerun of it."""
    for failure in iterate_failures(output_directory, name):
        if newest_run and newest_run.manifest.as_of > failure.as_of:
            break
        is_same_date = newest_run and (newest_run.manifest.as_of == failure.as_of or not failure.has_known_date)
        is_resolved = newest_run and is_same_date and newest_run.manifest.run_id > failure.run_id
        if failure.as_of <= max_date and not is_resolved:
            return f"The run of {failure.as_of} failed. {failure.storable_message}"
    return None


def _read_run_summaries(model_directory: StoragePath, names: list[str]) -> Iterator[RunSummary]:
    """Yield a summary of each validation among `names`, newest first."""
    for name in reversed(names):
        try:
            fields = read_manifest_fields(model_directory / name, _ManifestSummary)
        except InputError as error:
            log.warning("Skipped %s", error)
            continue
        if fields.command == "validate" and fields.light:
            yield RunSummary(fields.as_of, fields.light, name, fields.headlines[0])


def _drop_superseded(summaries: Iterable[RunSummary]) -> list[RunSummary]:
    """Keep each date's newest run. `summaries` must be sorted newest first."""
    return [next(same_date) for _, same_date in itertools.groupby(summaries, lambda summary: summary.as_of)]


def _find_last_change(summaries: Iterator[RunSummary]) -> tuple[datetime.date, str | None]:
    """Return the first date of the current light, and the previous light. `summaries` must be newest first.

    If the light never changed, the previous light equals the current one. With only one run, it is None.
    """
    newest_summary = next(summaries)
    since, light_before = newest_summary.as_of, None
    for summary in summaries:
        light_before = summary.light
        if summary.light != newest_summary.light:
            break
        since = summary.as_of
    return since, light_before


def _compute_max_age_days(run: StoredRun, summaries: list[RunSummary], query: PortfolioQuery) -> int:
    """Return the age in days above which a model is overdue. `summaries` must be sorted newest first."""
    for configured_days in (query.overdue_after, run.manifest.settings.get("overdue_after")):
        if configured_days is not None:
            return int(configured_days)
    recent = summaries[: _MAX_INTERVAL_COUNT + 1]
    return _estimate_max_interval([summary.as_of for summary in recent]) + _estimate_typical_delay(recent)


def _estimate_typical_delay(summaries: list[RunSummary]) -> int:
    """Return the median days from as-of date to creation, minus one, as for a model that waits for outcomes.

    Only runs created at least a day after their predecessor count, because a backfill's delays are arbitrary.
    """
    delays = []
    for summary, previous in itertools.pairwise(summaries):
        created, previous_created = _parse_creation_date(summary.run), _parse_creation_date(previous.run)
        if created and previous_created and created > previous_created:
            delays.append((created - summary.as_of).days)
    return max(0, statistics.median_low(delays or [0]) - 1)


def _parse_creation_date(run_name: str) -> datetime.date | None:
    try:
        return datetime.date.fromisoformat(parse_run_id(run_name).partition("T")[0])
    except ValueError:  # a renamed directory
        return None


def _estimate_max_interval(dates: list[datetime.date]) -> int:
    """Return the typical interval between `dates` (newest first), plus half of it or at least one day."""
    intervals = sorted((later - earlier).days for later, earlier in itertools.pairwise(dates))
    if not intervals:
        return _FIRST_RUN_OVERDUE_DAYS
    # The second longest interval covers weekends, but ignores a single outage.
    typical_interval = intervals[-2] if len(intervals) >= _MAX_INTERVAL_COUNT else statistics.median_low(intervals)
    return typical_interval + max(1, typical_interval // 2)


def _load_open_findings(run: StoredRun, model_directory: StoragePath, names: list[str]) -> pl.DataFrame:
    """Return the findings of `run`, with `first_seen` recomputed, since a backfill may have changed it."""
    series = run.manifest.headlines[0].series

    def iterate_previous_runs() -> Iterator[tuple[StoredRun, bool]]:
        newest_ids = list(itertools.accumulate(map(parse_run_id, names), max))
        seen_dates = {parse_run_date(run.directory.name)}
        for name, newest_id in zip(reversed(names), reversed(newest_ids)):
            previous_run = None if parse_run_date(name) in seen_dates else open_validation_run(model_directory / name)
            if previous_run and previous_run.manifest.headlines[0].series == series:
                seen_dates.add(parse_run_date(name))
                yield previous_run, parse_run_id(name) == newest_id

    return track_findings(run.read_table("findings"), run.manifest.as_of, iterate_previous_runs())

"""Load the run history that a new result is compared with."""

import datetime
from dataclasses import replace
from itertools import takewhile

from rocaudit.results.result import PreviousRun, Result, RunHistory
from rocaudit.run_store.finding_history import read_previous_findings
from rocaudit.run_store.manifest import DamagedRunError
from rocaudit.run_store.reader import StoredRun, list_stored_runs
from rocaudit.run_store.segment_history import load_segment_trends
from rocaudit.run_store.setting_changes import compare_settings, restore_policy
from rocaudit.run_store.settings_serialization import serialize_settings
from rocaudit.runtime.logging import log
from rocaudit.storage.paths import StoragePath


def list_series_runs(result: Result, model_directory: StoragePath) -> list[StoredRun]:
    """Return the stored runs with the same series id as `result`, oldest first."""
    series = result.headlines[0].series
    return [run for run in list_stored_runs(model_directory) if run.manifest.headlines[0].series == series]


def select_runs_before(as_of: datetime.date, series_runs: list[StoredRun]) -> list[StoredRun]:
    """Return the newest run of each date before `as_of`, oldest date first."""
    runs_by_date = {run.manifest.as_of: run for run in series_runs}
    return [run for run_date, run in sorted(runs_by_date.items()) if run_date < as_of]


def load_run_history(result: Result, series_runs: list[StoredRun]) -> RunHistory:
    """Return the trends, previous findings and setting changes that `series_runs` provide for `result`."""
    as_of = result.settings.date
    runs = select_runs_before(as_of, series_runs)
    # Include runs of the same date: a rerun with looser thresholds supersedes a red run, and must report the change.
    same_date_runs = [run for run in series_runs if run.manifest.as_of == as_of]
    history = _find_setting_changes(result, [*runs[-1:], *same_date_runs])
    if not runs:
        return history
    try:
        findings = read_previous_findings(runs[-1], result.settings.score)
    except DamagedRunError as error:
        log.warning("Skipped %s", error)
        findings = None
    identical_runs = list(takewhile(lambda run: run.manifest.digest == result.digest, reversed(runs)))
    unchanged_since = identical_runs[-1].manifest.as_of if identical_runs else None
    return replace(
        history,
        trend=tuple(map(_summarize_run, runs)),
        findings=findings,
        segments=load_segment_trends(result.tables["findings"], runs),
        unchanged_since=unchanged_since,
    )


def _summarize_run(run: StoredRun) -> PreviousRun:
    manifest = run.manifest
    row_count = manifest.row_counts["read"] - manifest.row_counts["filtered"] - manifest.row_counts.get("future", 0)
    return PreviousRun(run.directory.name, manifest.as_of, str(manifest.light), manifest.headlines[0], row_count)


def _find_setting_changes(result: Result, runs: list[StoredRun]) -> RunHistory:
    """Return the changes since the newest of `runs` whose settings differ from those of `result`."""
    current_settings = serialize_settings(result.settings)
    for run in reversed(runs):
        if changes := tuple(compare_settings(run.manifest.settings, current_settings)):
            policy = restore_policy(run.manifest.settings)
            return RunHistory(changes=changes, old_policy=None if policy == result.settings.policy else policy)
    return RunHistory()

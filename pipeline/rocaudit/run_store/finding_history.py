"""Track findings across runs. A finding keeps its `id` and `first_seen` until it clears."""

import datetime
import hashlib
from collections.abc import Iterable

import msgspec
import polars as pl

from rocaudit.checks.lights import LIGHT_KEY
from rocaudit.config.names import resolve_name
from rocaudit.run_store.manifest import DamagedRunError
from rocaudit.run_store.reader import StoredRun
from rocaudit.run_store.segment_names import migrate_segment_names

_ID_LENGTH = 10
TRACKING_COLUMNS = ("id", "first_seen", "state", "light_before")


def add_finding_ids(findings: pl.DataFrame) -> pl.DataFrame:
    """Add an `id` column. It hashes only the `LIGHT_KEY` columns, so it can be derived for runs that stored none."""
    digests = [
        hashlib.sha256(msgspec.json.encode(key)).hexdigest()[:_ID_LENGTH] for key in findings.select(LIGHT_KEY).rows()
    ]
    # The "f" prefix stops a spreadsheet from parsing an id such as 12e4567890 as a number.
    return findings.with_columns(id=pl.Series([f"f{digest}" for digest in digests], dtype=pl.String))


def track_findings(
    findings: pl.DataFrame, as_of: datetime.date, previous_runs: Iterable[tuple[StoredRun, bool]]
) -> pl.DataFrame:
    """Add the columns `id`, `first_seen`, `state` and `light_before` to `findings`.

    `previous_runs` yields the runs before `as_of`, newest first, each with whether its stored `first_seen` is
    valid. It is invalid if an earlier date was backfilled or rerun afterwards. Runs are read only as far back as
    needed.
    """
    findings = add_finding_ids(findings)
    # These differ from `id` only if `findings` is itself from a stored run, as in `portfolio`.
    match_ids = add_finding_ids(migrate_segment_names(findings))["id"]
    first_seen = dict.fromkeys(match_ids, as_of)
    light_before: dict[str, str] | None = None
    continuous_ids = set(first_seen)
    for run, has_valid_first_seen in previous_runs:
        try:
            previous_findings = add_finding_ids(read_previous_findings(run, findings["score"]))
        except DamagedRunError:
            continue
        # Segments that are now merged can share an id. The first row is the most severe.
        previous_findings = previous_findings.unique("id", keep="first")
        if light_before is None:
            light_before = dict(previous_findings.select("id", "light").iter_rows())
        continuous_ids &= set(previous_findings["id"])
        if has_valid_first_seen and "first_seen" in previous_findings:
            first_seen |= dict(
                previous_findings.filter(pl.col("id").is_in(continuous_ids)).select("id", "first_seen").rows()
            )
            break
        first_seen |= dict.fromkeys(continuous_ids, run.manifest.as_of)
        if not continuous_ids:
            break

    first_seen_dates = pl.Series([first_seen[finding_id] for finding_id in match_ids], dtype=pl.Date)
    return findings.with_columns(
        first_seen=first_seen_dates,
        state=pl.when(first_seen_dates < as_of).then(pl.lit("ongoing")).otherwise(pl.lit("new")),
        light_before=pl.Series([(light_before or {}).get(finding_id) for finding_id in match_ids], dtype=pl.String),
    )


def sort_newest_first(runs: list[StoredRun]) -> list[tuple[StoredRun, bool]]:
    """Convert `runs`, which are in ascending date order, to the `previous_runs` argument of `track_findings`."""
    flagged_runs, newest_id = [], ""
    for run in runs:
        flagged_runs.append((run, run.manifest.run_id > newest_id))
        newest_id = max(newest_id, run.manifest.run_id)
    return flagged_runs[::-1]


def read_previous_findings(run: StoredRun, scores: Iterable[str]) -> pl.DataFrame:
    """Return the findings of `run` with current segment names, and with score names matched to `scores`.

    Column names are case-insensitive. Each `id` remains the one that `run` reported.
    """
    findings = migrate_segment_names(add_finding_ids(run.read_table("findings")))
    current_names = set(scores)
    renames = {name: resolve_name(name, current_names) for name in findings["score"].drop_nulls().unique()}
    return findings.with_columns(pl.col("score").replace(renames))

"""Segment metrics of stored runs, for `history` and for the report's trends."""

from collections.abc import Sequence

import polars as pl

from rocaudit.checks.lights import compute_segment_lights
from rocaudit.results.columns import IS_SEGMENT_LEVEL, KEY_COLUMNS
from rocaudit.run_store.manifest import DamagedRunError
from rocaudit.run_store.reader import StoredRun
from rocaudit.run_store.segment_names import migrate_segment_names
from rocaudit.runtime.concurrency import map_threaded
from rocaudit.runtime.logging import log
lazy from rocaudit.analyses import registry

METRIC_SCHEMA = {
    "n": pl.Int64,
    "n_pos": pl.Int64,
    **dict.fromkeys(("auc", "gauc", "ci_low", "ci_high", "psi"), pl.Float64),
}
# Each run requires reading three files, so a report's trends are limited in segments and in runs.
_MAX_SEGMENTS, _MAX_RUNS = 24, 36


def load_segment_metrics(run: StoredRun) -> pl.DataFrame | None:
    """Return the metrics and `light` of each score and segment. Log a warning and return None if `run` is damaged."""
    try:
        metrics = run.read_table(next(filter(run.has_table, ("auc", "backtest")), "population"))
        # A back-test has a row for each pool too, after the segment's total.
        rows = metrics.unique(KEY_COLUMNS, keep="first", maintain_order=True)
        joined_tables = [compute_segment_lights(run.read_table("lights"), registry.list_checks())]
        if run.has_table("stability"):
            joined_tables.append(run.read_table("stability").select(*KEY_COLUMNS, "psi"))
    except DamagedRunError as error:
        log.warning("Skipped %s", error)
        return None
    for table in joined_tables:
        rows = rows.join(table, KEY_COLUMNS, "left", nulls_equal=True, maintain_order="left")
    migrated_rows = migrate_segment_names(rows)
    # Segments that are now merged keep their stored names, because neither has the merged segment's metrics.
    is_merged = migrated_rows.select(KEY_COLUMNS).is_duplicated()
    rows = rows.with_columns(segment=rows["segment"].zip_with(is_merged, migrated_rows["segment"]))
    missing_columns = [pl.lit(None, dtype).alias(name) for name, dtype in METRIC_SCHEMA.items() if name not in rows]
    return rows.with_columns(missing_columns).select(*KEY_COLUMNS, *METRIC_SCHEMA, "light")


def load_segment_trends(findings: pl.DataFrame, runs: Sequence[StoredRun]) -> pl.DataFrame | None:
    """Return the champion's metrics by `as_of`, for the segments of the first (most severe) `findings`."""
    segment_findings = findings.filter(IS_SEGMENT_LEVEL)
    tracked_segments = segment_findings.select("by", "segment").unique(maintain_order=True).head(_MAX_SEGMENTS)
    if tracked_segments.is_empty():
        return None

    def load_run_metrics(run: StoredRun) -> pl.DataFrame | None:
        rows = load_segment_metrics(run)
        if rows is None:
            return None
        champion_rows = rows.filter(score=run.manifest.headlines[0].score).join(
            tracked_segments, ["by", "segment"], nulls_equal=True
        )
        return champion_rows.drop("score", "n_pos").with_columns(as_of=run.manifest.as_of)

    run_tables = [table for table in map_threaded(load_run_metrics, list(runs[-_MAX_RUNS:])) if table is not None]
    if not run_tables:
        return None
    return pl.concat(run_tables, how="vertical_relaxed")

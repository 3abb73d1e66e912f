"""Verify a run directory against its manifest, and its tables against a recomputation."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rocaudit.errors import InputError
from rocaudit.formatting import format_scope
from rocaudit.messages import OptionName
from rocaudit.results.columns import KEY_COLUMNS
from rocaudit.run_store.finding_history import TRACKING_COLUMNS
from rocaudit.run_store.listing import LATEST, RUN_NAME, resolve_run_directory
from rocaudit.run_store.manifest import MANIFEST_FILE_NAME, DamagedRunError, Manifest, read_manifest
from rocaudit.run_store.migrations import REDEFINED_TABLES, describe_redefined_metrics, select_comparable_columns
from rocaudit.run_store.reader import StoredRun, find_run_directory
from rocaudit.run_store.segment_names import migrate_segment_names
from rocaudit.run_store.settings_serialization import FRAME_PLACEHOLDER, restore_run_context, restore_settings
from rocaudit.runtime.logging import log
from rocaudit.runtime.redaction import MASK
from rocaudit.storage.paths import StoragePath, resolve_path
lazy from rocaudit.commands.run_history import list_history_checks, list_history_tables
lazy from rocaudit.commands.simulate import run_study
lazy from rocaudit.commands.validate import compute_validation

TOLERANCE = 1e-9

type Difference = tuple[str, str]  # file, problem


def verify_run(uri: str, recompute: bool, source: Any, baseline: Any, outcomes: Any) -> pl.DataFrame:
    path = resolve_path(uri, "RUN")
    directory = find_run_directory(path)
    if not directory:
        raise InputError(f"{path}: this is not a run directory. Pass one such as reports/MODEL/latest.")
    if not recompute and any(override is not None for override in (source, baseline, outcomes)):
        raise InputError(
            t"{OptionName('source')}, {OptionName('baseline')} and {OptionName('outcomes')} need "
            t"{OptionName('recompute', True)}."
        )
    try:
        manifest = read_manifest(directory)
    except DamagedRunError as error:
        differences = [(MANIFEST_FILE_NAME, error.problem)]
    else:
        differences = list(_verify_files(directory, manifest))
        if recompute and not differences:
            run = StoredRun(directory, manifest)
            differences = list(_compare_tables(run, _recompute_tables(run, source, baseline, outcomes)))
    return pl.DataFrame(differences, {"file": pl.String, "problem": pl.String}, orient="row")


def _verify_files(directory: StoragePath, manifest: Manifest) -> Iterator[Difference]:
    name = resolve_run_directory(directory).name
    if RUN_NAME.match(name) and name != f"{manifest.as_of}_{manifest.run_id}":
        yield ".", f"was written as {manifest.as_of}_{manifest.run_id}"
    existing_paths = directory.list_descendants()
    for file, file_info in manifest.files.items():
        if file not in existing_paths:
            yield file, "is missing"
        elif not (directory / file).is_file() or (directory / file).compute_sha256() != file_info.sha256:
            yield file, "has changed since the run"
    for file in sorted(existing_paths - manifest.files.keys() - {MANIFEST_FILE_NAME, "tables"}):
        yield file, "was added after the run"


def _recompute_tables(run: StoredRun, source: Any, baseline: Any, outcomes: Any) -> Mapping[str, pl.DataFrame]:
    manifest = run.manifest
    if manifest.command == "simulate":
        return run_study(**manifest.settings).tables
    settings = restore_settings(manifest.settings)
    directories = {}
    if manifest.format_version == 1 or "n_known" not in run.read_table("profile"):
        settings = replace(settings, min_cell=1)  # the run predates the merging of bands
    baseline_runs = [
        record.name for record in manifest.baseline_inputs if (record.fingerprint or "").startswith("run:")
    ]
    # `latest` now points to a newer run, so use the run that it pointed to at the time.
    if baseline_runs and baseline is None and Path(settings.baseline[0]).name == LATEST:
        model_prefix = settings.baseline[0].rstrip("/\\").removesuffix(LATEST)
        settings = replace(settings, baseline=[model_prefix + baseline_runs[0]])
    for name, override in (("source", source), ("baseline", baseline), ("outcomes", outcomes)):
        stored_value = getattr(settings, name)
        if override is not None:
            settings = replace(settings, **{name: override})
            directories[f"{name}_folder"] = ""
        elif stored_value in (FRAME_PLACEHOLDER, ["-"]) or MASK in str(stored_value):
            raise InputError(
                t"The manifest does not store this run's {name} (a frame, a pipe or a password). "
                t"Give it with {OptionName(name)}."
            )
    versioned_inputs = [
        record for record in (*manifest.baseline_inputs, *manifest.inputs) if record.version is not None
    ]
    table_versions = frozendict((record.fingerprint or "", record.version or 0) for record in versioned_inputs)
    run_context = restore_run_context({**manifest.settings, **directories}, settings.date)
    recomputed = compute_validation(settings, replace(run_context, table_versions=table_versions))
    stored_fingerprints, current_fingerprints = (
        {record.sha256 or record.fingerprint for record in records} for records in (manifest.inputs, recomputed.inputs)
    )
    if stored_fingerprints != current_fingerprints:
        log.warning("The input is not byte for byte identical to the stored run's input")
    return recomputed.tables


def _compare_tables(run: StoredRun, recomputed_tables: Mapping[str, pl.DataFrame]) -> Iterator[Difference]:
    is_format_1 = run.manifest.format_version == 1 and run.manifest.command == "validate"
    names = [Path(file).stem for file in run.manifest.files if file.endswith(".parquet")]
    if is_format_1:
        log.warning(
            "This run has format 1. These were not compared, because their definition has changed: %s",
            describe_redefined_metrics(names),
        )
    for name in names:
        if name in list_history_tables() or (is_format_1 and name in REDEFINED_TABLES):
            continue
        stored, recomputed = run.read_stored_table(name), recomputed_tables.get(name)
        if name in ("findings", "lights"):
            # History checks depend on previous runs, not on the data.
            stored = stored.filter(~pl.col("measure").is_in(list_history_checks()))
        if name in ("lights", "missing") and recomputed is not None and not is_format_1:
            # A later release may evaluate more subjects. One that produces a finding still differs in `findings`.
            check_key = [column for column in ("measure", "subject") if column in stored]
            recomputed = recomputed.join(
                stored.select(check_key), check_key, "semi", nulls_equal=True, maintain_order="left"
            )
        if name == "bins" and recomputed is not None and "range" not in stored["role"]:
            recomputed = recomputed.filter(pl.col("role") != "range")  # earlier releases stored no value ranges
        if name == "findings":
            stored = stored.drop(TRACKING_COLUMNS, strict=False)
        if recomputed is not None:
            stored, recomputed = _align_renamed_segments(stored, recomputed)
        if is_format_1 and recomputed is not None:
            stored, recomputed = select_comparable_columns(name, stored, recomputed)
        if problem := _describe_mismatch(stored, recomputed):
            yield f"tables/{name}.parquet", problem


def _align_renamed_segments(stored: pl.DataFrame, recomputed: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return `stored` with current segment names, and `recomputed`, both with their segments in the same order."""
    migrated = migrate_segment_names(stored)
    if migrated.equals(stored):
        return stored, recomputed
    if "finding" in stored:
        sentences = [
            format_scope(migrated_row) + stored_row["finding"].removeprefix(format_scope(stored_row))
            for stored_row, migrated_row in zip(stored.iter_rows(named=True), migrated.iter_rows(named=True))
        ]
        migrated = migrated.with_columns(finding=pl.Series(sentences))
    # Renaming can change the order of segments: NULL was sorted as text, and the null segment is last.
    sort_key = [column for column in KEY_COLUMNS if column in stored]
    if migrated.select(sort_key).equals(recomputed.select(sort_key)):
        return migrated, recomputed
    return migrated.sort(sort_key, maintain_order=True), recomputed.sort(sort_key, maintain_order=True)


def _describe_mismatch(stored: pl.DataFrame, recomputed: pl.DataFrame | None) -> str | None:
    if recomputed is None or not set(stored.columns) <= set(recomputed.columns):
        return "is not given by the rerun"
    if stored.height != recomputed.height:
        return f"has {stored.height:,} rows, but the rerun gives {recomputed.height:,}"
    for stored_column in stored:
        recomputed_column = recomputed[stored_column.name]
        if stored_column.dtype.is_float():
            is_equal = np.isclose(
                stored_column.to_numpy(), recomputed_column.to_numpy(), TOLERANCE, TOLERANCE, equal_nan=True
            )
        else:
            is_equal = stored_column.eq_missing(recomputed_column).to_numpy()
        if not is_equal.all():
            row = int(is_equal.argmin())
            stored_value, recomputed_value = stored_column[row], recomputed_column[row]
            return f"has {stored_column.name} {stored_value} in row {row + 1}, but the rerun gives {recomputed_value}"
    return None

"""Read published runs."""

import hashlib
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import polars as pl

from rocaudit.errors import InputError
from rocaudit.run_store.listing import LATEST, find_newest_run, list_run_directories, resolve_run_directory
from rocaudit.run_store.manifest import MANIFEST_FILE_NAME, DamagedRunError, Manifest, read_manifest
from rocaudit.run_store.migrations import get_stored_name, migrate_table
from rocaudit.runtime.concurrency import map_remote_requests
from rocaudit.runtime.logging import log
from rocaudit.storage.filesystems import convert_to_local_path, is_object_store
from rocaudit.storage.paths import LocalPath, ObjectStorePath, StoragePath, resolve_path

_run_cache: ContextVar[dict[StoragePath, StoredRun | None] | None] = ContextVar("opened runs", default=None)


@dataclass(frozen=True)
class StoredRun:
    directory: StoragePath
    manifest: Manifest

    def has_table(self, table: str) -> bool:
        return f"tables/{get_stored_name(self.manifest.format_version, table)}.parquet" in self.manifest.files

    def read_table(self, name: str) -> pl.DataFrame:
        """Return the table `name`, migrated to the current format."""
        return migrate_table(self.manifest.format_version, name, self.read_stored_table)

    def read_stored_table(self, name: str) -> pl.DataFrame:
        """Return the table `name` as stored, after verifying its hash."""
        return pl.read_parquet(io.BytesIO(self.read_verified_file(f"tables/{name}.parquet")))

    def read_verified_file(self, file: str) -> bytes:
        """Return the content of `file`, or raise DamagedRunError if its hash differs from the manifest's."""
        try:
            content = (self.directory / file).read_bytes()
        except FileNotFoundError:
            raise DamagedRunError(self.directory, file, "is missing") from None
        if hashlib.sha256(content).hexdigest() != self.manifest.files[file].sha256:
            raise DamagedRunError(self.directory, file, "has changed since the run")
        return content


def find_run_directory(uri: str | os.PathLike[str]) -> StoragePath | None:
    """Return the run directory at `uri`, or None if it is not one. Its manifest may be missing."""
    text = os.fspath(uri)
    directory = (
        resolve_run_directory(resolve_path(text))
        if is_object_store(text)
        else LocalPath.from_path(convert_to_local_path(text))
    )
    try:
        if (
            directory.name == LATEST
            and (directory / MANIFEST_FILE_NAME).get_file_size() == 0
            and (published := find_newest_run(directory.parent))
        ):
            log.warning(
                "Skipped %s, whose %s is empty. Using %s",
                resolve_run_directory(directory),
                MANIFEST_FILE_NAME,
                published,
            )
            return published
        is_run = (directory / MANIFEST_FILE_NAME).is_file() or (directory / "tables" / "findings.parquet").is_file()
    except OSError:  # not a valid path, for example a long database URI
        return None
    return directory if is_run else None


def open_run(directory: StoragePath) -> StoredRun:
    """Open a run, checking only the manifest and the file sizes. `verify` checks the hashes."""
    manifest = read_manifest(directory)
    sizes = directory.get_file_sizes(manifest.files)
    for file, file_info in manifest.files.items():
        if file not in sizes:
            raise DamagedRunError(directory, file, "is missing")
        if sizes[file] != file_info.bytes:
            raise DamagedRunError(directory, file, "has changed since the run")
    return StoredRun(directory, manifest)


def open_validation_run(directory: StoragePath) -> StoredRun | None:
    """Return the run if it is an intact validation. Log a warning and return None if it is damaged."""
    try:
        run = open_run(directory)
    except InputError as error:
        log.warning("Skipped %s", error)
        return None
    return run if run.manifest.command == "validate" else None


def list_stored_runs(model_directory: StoragePath) -> list[StoredRun]:
    """Return a model's intact validation runs, oldest first."""
    opened_runs = _run_cache.get()
    if opened_runs is None:
        opened_runs = {}
    run_directories = list_run_directories(model_directory)
    unopened_directories = [directory for directory in run_directories if directory not in opened_runs]
    opened_runs.update(
        zip(
            unopened_directories,
            map_remote_requests(
                open_validation_run, unopened_directories, remote=isinstance(model_directory, ObjectStorePath)
            ),
        )
    )
    return [run for directory in run_directories if (run := opened_runs[directory])]


@contextmanager
def cache_opened_runs() -> Iterator[None]:
    """Cache opened runs within the context, so that a backfill does not reopen all earlier runs for each date."""
    token = _run_cache.set({})
    try:
        yield
    finally:
        _run_cache.reset(token)

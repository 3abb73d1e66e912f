"""Publish a finished run atomically, without replacing an existing run."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from rocaudit.errors import InputError, RunError
from rocaudit.messages import OptionName
from rocaudit.run_store.listing import LATEST, RUN_NAME, find_newest_run, get_upload_marker, is_published
from rocaudit.run_store.manifest import MANIFEST_FILE_NAME
from rocaudit.runtime import temporary_directories
from rocaudit.runtime.concurrency import map_threaded
from rocaudit.runtime.logging import log
from rocaudit.storage.atomic_write import move_directory_atomically
from rocaudit.storage.paths import OUT_OPTION, LocalPath, ObjectStorePath, StoragePath

type ContentWriter = Callable[[Path], None]  # writes a run's files into a new local directory


def validate_writable(directory: StoragePath, option: OptionName = OUT_OPTION) -> None:
    """Raise InputError if a local `directory` is not writable, or RunError if an object store cannot list it."""
    if isinstance(directory, ObjectStorePath):
        directory.list_children(missing_ok=True)
        return
    existing = next(path for path in (Path(directory), *Path(directory).absolute().parents) if os.path.lexists(path))
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(t"{option} resolves to {existing}, which is not a writable directory.")


def publish_run(run_directory: StoragePath, write_contents: ContentWriter) -> None:
    try:
        if isinstance(run_directory, ObjectStorePath):
            _upload_run(run_directory, write_contents)
        else:
            _publish_by_rename(Path(run_directory), write_contents)
    except OSError as error:
        reason = error.strerror or error
        raise RunError(
            f"{run_directory.parent}: the run could not be written, and nothing was kept: {reason}."
        ) from None


def _publish_by_rename(run_directory: Path, write_contents: ContentWriter) -> None:
    model_directory = run_directory.parent
    model_directory.mkdir(parents=True, exist_ok=True)
    with temporary_directories.create_temporary_directory(model_directory) as temporary_directory:
        staging_directory = temporary_directory / "run"
        write_contents(staging_directory)
        move_directory_atomically(staging_directory, run_directory)
        _update_latest_link(model_directory, temporary_directory)


def _update_latest_link(model_directory: Path, temporary_directory: Path) -> None:
    link = model_directory / LATEST
    if link.exists() and not link.is_symlink():
        log.warning("The run is complete, but %s is not a symbolic link, so it was not updated", link)
        return
    linked_run = None
    try:
        # Another run may finish concurrently. Each process lists again after linking, so the last link is correct.
        while (target := find_newest_run(LocalPath.from_path(model_directory))) and target != linked_run:
            (temporary_directory / LATEST).symlink_to(target.name, target_is_directory=True)
            (temporary_directory / LATEST).replace(link)
            linked_run = target
    except OSError as error:
        log.warning("The run is complete, but %s could not be linked to it: %s", link, error.strerror)


def _upload_run(run_directory: ObjectStorePath, write_contents: ContentWriter) -> None:
    """Upload the run, manifest last. Until the manifest exists, the upload marker makes readers skip the run."""
    _delete_stale_uploads(run_directory.parent)
    with temporary_directories.create_temporary_directory() as temporary_directory:
        staging_directory = temporary_directory / "run"
        write_contents(staging_directory)
        files = [
            path.relative_to(staging_directory).as_posix() for path in staging_directory.rglob("*") if path.is_file()
        ]
        files.remove(MANIFEST_FILE_NAME)
        if run_directory.list_children(missing_ok=True):
            raise RunError(f"{run_directory}: this run directory already exists, and was not modified.")
        clean_up = partial(_clean_up_upload, run_directory)
        try:
            with temporary_directories.register_cleanup(clean_up):
                get_upload_marker(run_directory).write_bytes(b"")
                map_threaded(
                    lambda name: (run_directory / name).write_bytes((staging_directory / name).read_bytes()), files
                )
                (run_directory / MANIFEST_FILE_NAME).write_bytes((staging_directory / MANIFEST_FILE_NAME).read_bytes())
        finally:
            clean_up()


def _clean_up_upload(run_directory: ObjectStorePath) -> None:
    """Delete the upload marker, and the files of an unpublished run. If deletion fails, the marker keeps hiding
    them.
    """
    with suppress(OSError, RunError):
        if not is_published(run_directory) and run_directory.list_children(missing_ok=True):
            run_directory.delete_directory()
        get_upload_marker(run_directory).delete_file()


def _delete_stale_uploads(model_directory: ObjectStorePath) -> None:
    for entry in model_directory.list_children(missing_ok=True):
        name = entry.name.removeprefix(temporary_directories.TEMPORARY_PREFIX)
        is_marker = entry.size == 0 and name != entry.name and RUN_NAME.match(name)
        if (
            is_marker
            and entry.modified
            and time.time() - entry.modified.timestamp() > temporary_directories.MAX_RUN_SECONDS
        ):
            _clean_up_upload(model_directory / name)

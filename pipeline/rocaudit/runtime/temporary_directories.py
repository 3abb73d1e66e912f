"""Private temporary directories. One that a killed process leaves behind is removed by the next run."""

import os
import re
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

lazy from filelock import FileLock, Timeout

TEMPORARY_PREFIX = ".rocaudit-"
# The random suffix ensures that a user's directory is never mistaken for a stale one.
_DIRECTORY_NAME_PATTERN = re.compile(re.escape(TEMPORARY_PREFIX) + r"[0-9a-f]{32}(-abandoned)?")
# On a file system without locks, a directory older than this is considered stale.
MAX_RUN_SECONDS = 2 * 24 * 3600
_LOCK_FILE, _LOCK_MARKER_FILE = "lock", "owned"
_active_directories: set[Path] = set()
_cleanup_callbacks: list[Callable[[], None]] = []


@contextmanager
def create_temporary_directory(parent: Path | None = None) -> Iterator[Path]:
    """Yield a new locked directory in `parent`, and remove it on exit. Remove stale ones in `parent` first."""
    parent = parent or Path(tempfile.gettempdir())
    for existing_directory in parent.glob(f"{TEMPORARY_PREFIX}*"):
        # Another process may have removed it, or this user may lack permission.
        with suppress(OSError):
            if _is_owned_by_user(existing_directory) and _is_stale(existing_directory):
                shutil.rmtree(existing_directory, ignore_errors=True)

    directory = parent.absolute() / f"{TEMPORARY_PREFIX}{uuid.uuid4().hex}"
    directory.mkdir(mode=0o700)
    _active_directories.add(directory)
    try:
        with ExitStack() as stack:
            _lock_if_possible(directory, stack)
            yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)
        _active_directories.discard(directory)


def _lock_if_possible(directory: Path, stack: ExitStack) -> None:
    """Lock `directory` and create its marker file. On a file system without locks, do neither."""
    with suppress(OSError, NotImplementedError):
        stack.enter_context(FileLock(directory / _LOCK_FILE, timeout=1, thread_local=False))
        (directory / _LOCK_MARKER_FILE).touch()


def _is_owned_by_user(directory: Path) -> bool:
    if not _DIRECTORY_NAME_PATTERN.fullmatch(directory.name) or directory.is_symlink():
        return False
    return not hasattr(os, "getuid") or directory.stat().st_uid == os.getuid()


def _is_stale(directory: Path) -> bool:
    is_old = time.time() - directory.stat().st_mtime > MAX_RUN_SECONDS
    if not (directory / _LOCK_MARKER_FILE).exists():
        return is_old
    try:
        with FileLock(directory / _LOCK_FILE, timeout=0):
            return True
    except Timeout:
        return False
    except OSError, NotImplementedError:
        return is_old


@contextmanager
def register_cleanup(callback: Callable[[], None]) -> Iterator[None]:
    """Make `run_cleanup` call `callback` within this context, to revert work outside the temporary directories."""
    _cleanup_callbacks.append(callback)
    try:
        yield
    finally:
        _cleanup_callbacks.remove(callback)


def run_cleanup() -> None:
    """Remove this process's temporary directories, even while other threads write, and call the cleanup callbacks."""
    for directory in list(_active_directories):
        with suppress(OSError):
            # Rename first, so that other threads can no longer create files in the directory.
            shutil.rmtree(directory.rename(f"{directory}-abandoned"), ignore_errors=True)
    for callback in list(_cleanup_callbacks):
        callback()

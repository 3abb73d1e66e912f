"""Atomic writes: a reader sees the old content or the new content, never a partial write."""

import errno
import os
from contextlib import suppress
from pathlib import Path

from rocaudit.storage.paths import ObjectStorePath, StoragePath

# Network filesystems without fsync return these. A failing or full disk returns other codes, which are raised.
_UNSUPPORTED_FSYNC_ERRORS = frozenset(
    (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS, errno.EBADF, errno.EACCES, errno.EPERM, errno.EISDIR)
)


def write_atomically(file: StoragePath, content: bytes) -> None:
    """Create or replace `file`, and create its parent directories."""
    # An upload is already atomic, and a rename would replace a pipe or a device.
    if isinstance(file, ObjectStorePath) or (os.path.exists(file) and not file.is_file()):
        file.write_bytes(content)
        return
    target = Path(file.resolve_links())
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary_file = target.with_name(f".{target.name}.{os.urandom(6).hex()}.part")
    try:
        temporary_file.write_bytes(content)
        temporary_file.replace(target)
    finally:
        temporary_file.unlink(missing_ok=True)


def move_directory_atomically(source: Path, target: Path) -> None:
    """Flush `source` to disk and rename it to `target`. Raise OSError if `target` is a non-empty directory."""
    # Flush before the rename, or a power failure could leave `target` full of empty files.
    for path in (*source.rglob("*"), source):
        _flush_path(path)
    source.rename(target)
    with suppress(OSError):  # `target` is already visible, so the move must not be reported as failed
        _flush_path(target.parent)


def _flush_path(path: Path) -> None:
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in _UNSUPPORTED_FSYNC_ERRORS:
            raise

"""An input file, pinned to the version that a run reads."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, Self

from rocaudit.errors import InputError, RunError
from rocaudit.storage.paths import Entry, LocalPath, ObjectStorePath
from rocaudit.storage.range_reader import open_range_stream


def make_changed_error(name: str) -> RunError:
    return RunError(f"{name} changed while it was being read. Run again once it is complete.")


@contextmanager
def translate_read_errors(name: str) -> Iterator[None]:
    """Convert an OSError into an InputError about the input `name`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{name}: cannot be read: {error.strerror}.") from None


class StoredFile:
    """The file of `entry`. `name` identifies it in messages, and defaults to its URI.

    A local file's version is recorded on construction. An object's is recorded when it is first opened, so that a
    pruned partition costs no request.
    """

    def __init__(self, entry: Entry, name: str | None = None) -> None:
        self.location = entry.location
        self.path, self.name = self.location.path, name or self.location.uri
        self.size = entry.size or 0
        # Equal for two names of one file, and rarely otherwise. It is cheaper to compute than `identity`.
        self.deduplication_key: object = self.name
        self.is_local = isinstance(self.location, LocalPath)
        self._arrow_file: Any = None
        if self.is_local:
            with translate_read_errors(self.name):
                self._status = os.stat(self.path)
            self.size, self.deduplication_key = self._status.st_size, self._status.st_ino

    @classmethod
    def from_local_path(cls, path: str | os.PathLike[str], name: str | None = None) -> Self:
        return cls(Entry(LocalPath(os.fspath(path)), is_directory=False), name)

    @property
    def identity(self) -> str:
        """The URI with symbolic links resolved."""
        return self.location.resolve_links().uri

    @property
    def directory(self) -> str:
        """The absolute path of the parent directory, with symbolic links unresolved."""
        return os.path.dirname(os.path.abspath(self.path) if self.is_local else self.path)

    @property
    def etag(self) -> str:
        """An object's ETag when it was first opened."""
        return _get_etag(self.get_arrow_file())

    def open(self) -> IO[bytes]:
        if not self.is_local:
            return open_range_stream(self.get_arrow_file(), self.name)
        if not stat.S_ISREG(self._status.st_mode):
            # Opening a pipe that has no writer would block indefinitely.
            raise InputError(
                f"{self.name}: this is a pipe or a device, which is read only when it is named as a source."
            )
        with translate_read_errors(self.name):
            return self.location.open_stream()

    def get_arrow_file(self) -> Any:
        """Return an object's `pyarrow.NativeFile`. All readers share it, so do not close it."""
        if self._arrow_file is None:
            self._arrow_file = self._open_object()
        return self._arrow_file

    def verify_unchanged(self) -> None:
        """Raise RunError if the file was modified, replaced or deleted after its version was recorded."""
        if self.is_local:
            try:
                has_changed = _get_local_version(os.stat(self.path)) != _get_local_version(self._status)
            except OSError:
                has_changed = True
        else:
            has_changed = self._arrow_file is not None and _get_etag(self._open_object()) != self.etag
        if has_changed:
            raise make_changed_error(self.name)

    def _open_object(self) -> Any:
        assert isinstance(self.location, ObjectStorePath)
        try:
            arrow_file = self.location.open_arrow_file()
        except FileNotFoundError:
            raise make_changed_error(self.name) from None
        if arrow_file.size() != self.size:
            raise make_changed_error(self.name)
        return arrow_file


def _get_local_version(status: os.stat_result) -> tuple[int, ...]:
    # ctime also detects an overwrite that preserved the size and mtime.
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _get_etag(arrow_file: Any) -> str:
    metadata: dict[str, bytes] = {key.lower(): value for key, value in arrow_file.metadata().items()}
    return metadata.get("etag", b"").decode().strip('"')

"""A seekable stream over an object in an object store."""

import io
import os
from typing import IO, Any

from rocaudit.storage.filesystems import translate_store_errors

_MAX_READ_AHEAD_BYTES = 8 << 20


def open_range_stream(arrow_file: Any, uri: str) -> IO[bytes]:
    """Return a buffered stream over `arrow_file`. Closing the stream leaves `arrow_file` open."""
    return io.BufferedReader(_RangeReader(arrow_file, uri))


class _RangeReader(io.RawIOBase):
    """Each fetch is one request, so the read-ahead grows fourfold with every sequential fetch."""

    def __init__(self, arrow_file: Any, uri: str) -> None:
        self._arrow_file, self._uri = arrow_file, uri
        self._position = 0
        self._chunk_start, self._chunk = 0, b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._arrow_file.size()}
        position = int(origins[whence] + offset)
        if position < 0:
            raise OSError(f"Cannot seek to the negative position {position}.")
        self._position = position
        return position

    def readall(self) -> bytes:
        """Return the rest of the object in one request."""
        remaining_bytes = self._arrow_file.size() - self._position
        content = self._fetch_range(remaining_bytes) if remaining_bytes > 0 else b""
        self._position += len(content)
        return content

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._arrow_file.size():
            return 0
        chunk_end = self._chunk_start + len(self._chunk)
        if not self._chunk_start <= self._position < chunk_end:
            read_ahead = min(4 * len(self._chunk), _MAX_READ_AHEAD_BYTES) if self._position == chunk_end else 0
            self._chunk_start, self._chunk = self._position, self._fetch_range(max(len(buffer), read_ahead))
        content = memoryview(self._chunk)[self._position - self._chunk_start :][: len(buffer)]
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)

    def _fetch_range(self, byte_count: int) -> bytes:
        # Translate here, so that a parser never reports an object-store failure as a damaged file.
        with translate_store_errors(self._uri):
            return bytes(self._arrow_file.read_at(byte_count, self._position))

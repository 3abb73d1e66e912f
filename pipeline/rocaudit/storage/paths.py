"""`StoragePath`: one interface to local and object-store paths, for both source discovery and the run store.

A local operation raises OSError. An object-store operation raises RunError, so that an outage is never mistaken for a
damaged file, except that opening a missing object raises FileNotFoundError.
"""

import datetime
import errno
import hashlib
import os
import posixpath
import shutil
import stat
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

lazy from pyarrow.fs import FileSelector, FileType

from rocaudit.config.options import reject_uri
from rocaudit.messages import MessageLike, OptionName
from rocaudit.storage.filesystems import (
    convert_to_local_path,
    is_object_store,
    resolve_location,
    translate_store_errors,
)
from rocaudit.storage.range_reader import open_range_stream

OUT_OPTION = OptionName("out")
# With these, a browser displays a report that is served from an object store instead of downloading it.
_CONTENT_TYPES = {".html": "text/html; charset=utf-8", ".pdf": "application/pdf", ".json": "application/json"}


class Entry(NamedTuple):
    """The metadata of an existing path."""

    location: StoragePath
    is_directory: bool
    size: int | None = None  # in bytes; None unless it is a regular file, and in a local listing, which calls no stat
    modified: datetime.datetime | None = None  # set only in an object store

    @property
    def name(self) -> str:
        return self.location.name


@dataclass(frozen=True, repr=False)
class StoragePath(ABC):
    """A file or directory, which need not exist. `str()` returns its URI.

    `path` is a string, as pathlib is too slow for thousands of files. In an object store it starts with the bucket.
    """

    path: str

    def __str__(self) -> str:
        return self.uri

    def __fspath__(self) -> str:
        return self.uri

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.uri!r})"

    def replace_path(self, path: str) -> Self:
        """Return `path` on the same filesystem."""
        return replace(self, path=path)

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    @property
    def parent(self) -> Self:
        return self.replace_path(os.path.dirname(self.path) or ".")

    @property
    @abstractmethod
    def uri(self) -> str: ...

    @abstractmethod
    def __truediv__(self, name: str) -> Self: ...

    @abstractmethod
    def resolve_links(self) -> Self:
        """Return the absolute path, with symbolic links resolved."""

    @abstractmethod
    def get_entry(self) -> Entry | None:
        """Return this path's metadata, or None if it does not exist. A broken symbolic link exists."""

    @abstractmethod
    def list_children(self, missing_ok: bool = False) -> list[Entry]:
        """Return this directory's entries, sorted by name. If `missing_ok`, a missing directory has none."""

    @abstractmethod
    def list_descendants(self) -> set[str]:
        """Return the relative POSIX path of every file and directory below this one, without following links."""

    @abstractmethod
    def prefetch_listing(self) -> None:
        """Cache the listings of all directories below this one, if listings are cached."""

    @abstractmethod
    def get_file_sizes(self, relative_paths: Iterable[str]) -> dict[str, int]:
        """Return the size in bytes of each of `relative_paths` that exists below this directory."""

    @abstractmethod
    def open_stream(self) -> IO[bytes]:
        """Open the file as a seekable binary stream."""

    @abstractmethod
    def write_bytes(self, content: bytes) -> None: ...

    @abstractmethod
    def delete_directory(self) -> None:
        """Delete the directory and its contents."""

    def get_file_size(self) -> int | None:
        """Return the size in bytes, or None if this is not a regular file."""
        entry = self.get_entry()
        return entry.size if entry else None

    def is_file(self) -> bool:
        return self.get_file_size() is not None

    def exists(self) -> bool:
        return self.get_entry() is not None

    def list_directory_names(self) -> list[str]:
        """Return the sorted names of the subdirectories. A missing directory has none."""
        return [entry.name for entry in self.list_children(missing_ok=True) if entry.is_directory]

    def read_bytes(self) -> bytes:
        with self.open_stream() as stream:
            return stream.read()

    def read_text(self, encoding: str = "utf-8") -> str:
        return self.read_bytes().decode(encoding)

    def compute_sha256(self) -> str:
        with self.open_stream() as stream:
            return str(hashlib.file_digest(stream, "sha256").hexdigest())  # type: ignore[call-overload]


class LocalPath(StoragePath):
    """A local path. Arrow's LocalFileSystem is not used: its listing omits broken links and follows link loops."""

    @classmethod
    def from_path(cls, path: str | os.PathLike[str]) -> Self:
        """Return `path`, normalized as pathlib normalizes it."""
        return cls(str(Path(path)))

    @property
    def uri(self) -> str:
        return self.path

    def __truediv__(self, name: str) -> Self:
        return type(self)(name if self.path == "." else os.path.join(self.path, name))

    def resolve_links(self) -> Self:
        return type(self)(os.path.realpath(self.path))

    def get_entry(self) -> Entry | None:
        try:
            status = os.stat(self.path)
        except OSError, ValueError:
            return Entry(self, is_directory=False) if os.path.lexists(self.path) else None
        return Entry(self, stat.S_ISDIR(status.st_mode), status.st_size if stat.S_ISREG(status.st_mode) else None)

    def list_children(self, missing_ok: bool = False) -> list[Entry]:
        try:
            with os.scandir(self.path or ".") as scan:
                children = sorted((child.name, child.is_dir()) for child in scan)
        except FileNotFoundError, NotADirectoryError:
            if missing_ok:
                return []
            raise
        return [Entry(LocalPath(os.path.join(self.path, name)), is_directory) for name, is_directory in children]

    def list_descendants(self) -> set[str]:
        return {
            Path(parent, name).relative_to(self.path).as_posix()
            for parent, directory_names, file_names in os.walk(self.path)
            for name in directory_names + file_names
        }

    def prefetch_listing(self) -> None:
        """Do nothing: local listings are not cached."""

    def get_file_sizes(self, relative_paths: Iterable[str]) -> dict[str, int]:
        sizes = {}
        for relative_path in relative_paths:
            with suppress(OSError):
                sizes[relative_path] = os.stat(f"{self.path}/{relative_path}").st_size
        return sizes

    def open_stream(self) -> IO[bytes]:
        return open(self.path, "rb")

    def write_bytes(self, content: bytes) -> None:
        Path(self.path).write_bytes(content)

    def delete_directory(self) -> None:
        shutil.rmtree(self.path)


@dataclass(frozen=True, repr=False)
class ObjectStorePath(StoragePath):
    """An object or prefix in S3, Google Cloud Storage or Azure."""

    bucket_uri: str
    filesystem: Any = field(compare=False)  # a `pyarrow.fs.FileSystem`
    # Listings by directory path, shared with every path derived from this one. None disables caching.
    listing_cache: dict[str, list[Entry]] | None = field(compare=False)

    @property
    def uri(self) -> str:
        return f"{self.bucket_uri}/{self.path.partition('/')[2]}".rstrip("/")

    def __truediv__(self, name: str) -> Self:
        return self.replace_path(f"{self.path}/{name}")

    def resolve_links(self) -> Self:
        return self

    def get_entry(self) -> Entry | None:
        if self.listing_cache and (siblings := self.listing_cache.get(posixpath.dirname(self.path))) is not None:
            return next((entry for entry in siblings if entry.location.path == self.path), None)
        with translate_store_errors(self.uri):
            info = self.filesystem.get_file_info(self.path)
        return None if info.type == FileType.NotFound else self._convert_file_info(info)

    def list_children(self, missing_ok: bool = False) -> list[Entry]:
        cache = {} if self.listing_cache is None else self.listing_cache
        if self.path not in cache:
            cache[self.path] = self._fetch_listing(recursive=False, missing_ok=missing_ok)
        return cache[self.path]

    def list_descendants(self) -> set[str]:
        return set(self._fetch_descendants())

    def prefetch_listing(self) -> None:
        if self.listing_cache is None:
            return
        listings = defaultdict(list)
        for entry in self._fetch_listing(recursive=True, missing_ok=False):
            listings[posixpath.dirname(entry.location.path)].append(entry)
        self.listing_cache.update(listings)

    def get_file_sizes(self, relative_paths: Iterable[str]) -> dict[str, int]:
        entries = self._fetch_descendants()
        return {path: entries[path].size or 0 for path in relative_paths if path in entries}

    def open_arrow_file(self) -> Any:
        """Open the object as a `pyarrow.NativeFile`, which fetches only the ranges read and holds no connection."""
        with translate_store_errors(self.uri), suppress(FileNotFoundError):
            return self.filesystem.open_input_file(self.path)
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), self.uri)

    def open_stream(self) -> IO[bytes]:
        return open_range_stream(self.open_arrow_file(), self.uri)

    def write_bytes(self, content: bytes) -> None:
        """Upload `content`, which becomes visible only when complete. On Azure, an empty object exists until then."""
        metadata = {"Content-Type": _CONTENT_TYPES.get(posixpath.splitext(self.name)[1], "application/octet-stream")}
        with (
            translate_store_errors(self.uri),
            self.filesystem.open_output_stream(self.path, compression=None, metadata=metadata) as stream,
        ):
            stream.write(content)

    def delete_file(self) -> None:
        with translate_store_errors(self.uri):
            self.filesystem.delete_file(self.path)

    def delete_directory(self) -> None:
        with translate_store_errors(self.uri):
            self.filesystem.delete_dir(self.path)

    def _fetch_descendants(self) -> dict[str, Entry]:
        entries = self._fetch_listing(recursive=True, missing_ok=True)
        return {entry.location.path.removeprefix(f"{self.path}/"): entry for entry in entries}

    def _fetch_listing(self, recursive: bool, missing_ok: bool) -> list[Entry]:
        with translate_store_errors(self.uri):
            infos = self.filesystem.get_file_info(FileSelector(self.path, missing_ok, recursive))
        return sorted(map(self._convert_file_info, infos), key=lambda entry: (entry.location.path, entry.is_directory))

    def _convert_file_info(self, info: Any) -> Entry:
        location = self.replace_path(info.path.rstrip("/"))
        return Entry(location, not info.is_file, info.size if info.is_file else None, info.mtime)


def resolve_path(uri: str | os.PathLike[str], option: MessageLike = OUT_OPTION) -> StoragePath:
    """Return the path for a local path, file:// URI or object-store URI. Its listings are never cached.

    Raise InputError, naming `option`, for any other URI.
    """
    if isinstance(uri, StoragePath):
        return uri
    text = convert_to_local_path(os.fspath(uri))
    if is_object_store(text):
        return _resolve_store_path(text, listing_cache=None)
    reject_uri(text, option, allows_object_store=True)
    return LocalPath.from_path(text)


def resolve_source_path(uri: str) -> StoragePath:
    """Return the path for a source's `uri`, which may be a glob. Object-store listings are cached to save requests."""
    return _resolve_store_path(uri, listing_cache={}) if is_object_store(uri) else LocalPath(uri)


def convert_to_public_path(path: StoragePath) -> Path | StoragePath:
    """Return `path` as the Python API returns it: a `pathlib.Path` if it is local."""
    return Path(path.path) if isinstance(path, LocalPath) else path


def _resolve_store_path(uri: str, listing_cache: dict[str, list[Entry]] | None) -> ObjectStorePath:
    filesystem, path = resolve_location(uri)
    return ObjectStorePath(path, "/".join(uri.split("/")[:3]), filesystem, listing_cache)

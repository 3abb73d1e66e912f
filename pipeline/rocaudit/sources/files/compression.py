"""Open a file as a stream of decompressed bytes, detecting the compression from its signature."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from compression import zstd
from contextlib import ExitStack, contextmanager
from typing import IO, Any

from rocaudit.errors import InputError, format_list
from rocaudit.storage.stored_file import StoredFile

SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zstd", ".zip")
# A DuckDB file starts with an 8-byte checksum, which can equal gzip's two signature bytes.
_SIGNATURES = re.compile(
    rb"(?P<gzip>\x1f\x8b(?!(?s:.{6})DUCK)) | (?P<bzip2>BZh\d(1AY&SY|\x17rE8P)) | (?P<xz>\xfd7zXZ\0)"
    rb"| (?P<zstd>\(\xb5/\xfd) | (?P<zip>PK(\x03\x04|\x05\x06))",
    re.VERBOSE,
)
# bz2 raises plain OSError. zipfile raises NotImplementedError for an unsupported compression method.
_CORRUPTION_ERRORS = (
    EOFError,
    OSError,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
    zipfile.BadZipFile,
    NotImplementedError,
)


def detect_compression(head: bytes) -> str | None:
    signature = _SIGNATURES.match(head)
    return signature.lastgroup if signature else None


@contextmanager
def open_decompressed(file: StoredFile) -> Iterator[IO[bytes]]:
    with file.open() as stream:
        compression = detect_compression(stream.read(16))
        stream.seek(0)
        if not compression:
            yield stream
            return
        try:
            with ExitStack() as stack:
                yield stack.enter_context(_create_decompressor(stream, compression, file.name))
        except _CORRUPTION_ERRORS as error:
            raise InputError(f"{file.name}: the {compression} file is damaged or truncated ({error}).") from None


def _create_decompressor(stream: IO[bytes], compression: str, name: str) -> Any:
    if compression == "gzip":
        return gzip.GzipFile(fileobj=stream)
    if compression == "bzip2":
        return bz2.BZ2File(stream)
    if compression == "xz":
        return lzma.LZMAFile(stream)
    if compression == "zip":
        return _open_only_zip_entry(zipfile.ZipFile(stream), name)
    return zstd.ZstdFile(stream)


def _open_only_zip_entry(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    entries = [entry for entry in archive.infolist() if not entry.is_dir() and not _is_macos_metadata(entry.filename)]
    if len(entries) != 1:
        contents = format_list(entry.filename for entry in entries) or "nothing"
        raise InputError(f"{name}: a zip archive must contain one file; found {contents}. Unzip it first.")
    if entries[0].flag_bits & 1:
        raise InputError(f"{name}: this zip archive has a password. Unzip it first.")
    return archive.open(entries[0])


def _is_macos_metadata(entry_name: str) -> bool:
    return entry_name.startswith("__MACOSX/") or entry_name.endswith(".DS_Store")

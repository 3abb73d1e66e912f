"""Detect a file's format from its signature (magic bytes) rather than its name."""

import os
import re
import zipfile
from contextlib import suppress
from pathlib import Path

from rocaudit.errors import InputError
from rocaudit.sources.files.compression import SUFFIXES, detect_compression, open_decompressed
from rocaudit.sources.table_formats.detection import remove_metadata_file
from rocaudit.storage.stored_file import StoredFile

_TABLE_SUFFIXES = (
    *(".parquet", ".parq", ".pq", ".feather", ".arrow", ".arrows", ".ipc"),
    *(".csv", ".tsv", ".tab", ".jsonl", ".ndjson"),
    *(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    *(".sas7bdat", ".xpt", ".dta", ".sav", ".zsav"),
)
_SAS_SIGNATURE_PREFIX = rb"\0{12}\xc2\xea\x81"
_SUPPORTED_SIGNATURES = {
    "parquet": rb"PAR[1E]",
    "feather": rb"ARROW1|\xff\xff\xff\xff",
    "workbook": rb"\xd0\xcf\x11\xe0",
    "sqlite": rb"SQLite format 3",
    "duckdb": rb".{8}DUCK.{3}\0",
    "sas7bdat": _SAS_SIGNATURE_PREFIX + rb"\x60",
    "xpt": rb"HEADER RECORD\*{7}LIB",
    "dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\0",
    "sav": rb"\$FL[23]@\(#\)",
    "json lines": rb"(\xef\xbb\xbf)?\s*\{\s*[\"}]",
}
_UNSUPPORTED_SIGNATURES = {
    "an ORC file": rb"ORC[\0-\x08\x0a-\x1f\x80-\xff]",
    "a Feather file of version 1": rb"FEA1\0",
    "an Avro file": rb"Obj\x01",
    "an R data file": rb"RD[XAB][23]\n|[XB]\n\0\0\0[\x02\x03]",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "a NumPy array": rb"\x93NUMPY",
    "an HDF5 file": rb"\x89HDF",
    "a MATLAB file": rb"MATLAB \d\.\d MAT",
    "an Access database": rb"\0\x01\0\0Standard (Jet|ACE)",
    "a SAS catalogue": _SAS_SIGNATURE_PREFIX + rb"\x63",
    "a SAS CPORT file": rb"\*\*COMPRESSED\*\*",
    "a PDF document": rb"%PDF-",
    "a JSON array": rb"(\xef\xbb\xbf)?\s*\[\s*(\{\s*\"|\[)",
    "an XML or HTML document": rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)",
}
_ARCHIVE_SIGNATURES = {
    "a 7-Zip archive": rb"7z\xbc\xaf",
    "a RAR archive": rb"Rar!\x1a",
    "a tar archive": rb".{257}ustar[\0 ]",
    "an LZ4 file": rb"\x04\"M\x18",
    "a Snappy file": rb"\xff\x06\0\0sNaPpY",
}
_SIGNATURES = {
    file_format: re.compile(start, re.DOTALL)
    for file_format, start in (_SUPPORTED_SIGNATURES | _UNSUPPORTED_SIGNATURES | _ARCHIVE_SIGNATURES).items()
}
COMMENT_OR_FENCE = re.compile(rb"(\xef\xbb\xbf)?\s*(#|//|/\*|--|```|~~~)")
_JSON_OBJECT_LINE = re.compile(rb'^[ \t]*\{\s*"[^"\n]*"\s*:.*\}\s*$', re.MULTILINE)
_PREAMBLE_BYTES = 1 << 16
_HEAD_BYTES = 512
_TEXT_FORMATS = ("text", "json lines")


def get_file_stem(name: str | Path) -> str:
    """Return `name` without its directory, its suffix and any compression suffix."""
    return os.path.splitext(_strip_compression_suffix(os.path.basename(remove_metadata_file(str(name)))))[0]


def has_table_suffix(name: str) -> bool:
    return _strip_compression_suffix(name.lower()).endswith(_TABLE_SUFFIXES)


def _strip_compression_suffix(name: str) -> str:
    return name.rpartition(".")[0] if name.endswith(SUFFIXES) else name


def read_first_bytes(file: StoredFile, byte_count: int = _HEAD_BYTES) -> bytes:
    """Return the first `byte_count` bytes of `file`, after decompression."""
    with open_decompressed(file) as stream:
        return stream.read(byte_count)


def detect_format(file: StoredFile) -> str:
    """Return the name of the format of `file`, supported or not. An unrecognised format is "text"."""
    with file.open() as stream:
        head = stream.read(_HEAD_BYTES)
    compression = detect_compression(head)
    if compression == "zip" and _is_workbook(file):
        return "workbook"
    if compression:
        file_format = _detect_content_format(file, read_first_bytes(file))
        return (
            "a compressed file that is not text"
            if file_format in _SUPPORTED_SIGNATURES and file_format not in _TEXT_FORMATS
            else file_format
        )
    file_format = _detect_content_format(file, head)
    # Report a partly written Parquet file as such, rather than as invalid text.
    return "parquet" if file_format == "text" and file.name.lower().endswith(".parquet") else file_format


def detect_local_format(path: Path) -> str:

    return detect_format(StoredFile.from_local_path(path))


def require_supported_format(file: StoredFile) -> str:
    """Return the format of `file`. Raise InputError, naming the format, if it is unsupported."""
    file_format = detect_format(file)
    if file_format in _SUPPORTED_SIGNATURES or file_format in _TEXT_FORMATS:
        return file_format
    fix = "Convert it to Parquet or CSV" if file_format in _UNSUPPORTED_SIGNATURES else "Unpack it first"
    raise InputError(f"{file.name}: this is {file_format}, which rocaudit does not read. {fix}.")


def _detect_content_format(file: StoredFile, head: bytes) -> str:
    """Match the signature, and also detect JSON Lines below a comment, a code fence or a title.

    The JSON Lines reader can then report the offending line.
    """
    file_format = _match_signature(head)
    may_have_preamble = COMMENT_OR_FENCE.match(head) or _strip_compression_suffix(file.name.lower()).endswith(
        (".jsonl", ".ndjson")
    )
    if (
        file_format == "text"
        and may_have_preamble
        and _JSON_OBJECT_LINE.search(read_first_bytes(file, _PREAMBLE_BYTES))
    ):
        return "json lines"
    return file_format


def _match_signature(head: bytes) -> str:
    if detect_compression(head):
        return "an archive within an archive"
    return next((file_format for file_format, signature in _SIGNATURES.items() if signature.match(head)), "text")


def _is_workbook(file: StoredFile) -> bool:
    """Return whether the zip archive `file` is a workbook. A truncated archive is classified by its suffix."""
    with suppress(zipfile.BadZipFile), file.open() as stream:
        return not {"[Content_Types].xml", "mimetype"}.isdisjoint(zipfile.ZipFile(stream).namelist())
    return not file.name.lower().endswith(".zip")

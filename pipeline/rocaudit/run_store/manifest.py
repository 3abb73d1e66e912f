"""`manifest.json`: a run's inputs and settings, and the hash of each file that it wrote."""

import datetime
import hashlib
from typing import Any

import msgspec

from rocaudit.errors import InputError
from rocaudit.results.result import ScoreSummary
from rocaudit.sources.fingerprint import InputRecord
from rocaudit.storage.paths import StoragePath

FORMAT_VERSION = 2
MANIFEST_FILE_NAME = "manifest.json"
_CHECKSUM_SUFFIX = b'"\n}\n'  # the bytes after the checksum
_CHECKSUM_LENGTH = 64


class DamagedRunError(InputError):
    """The `file` of the run in `directory` is missing, unreadable or modified, as `problem` states."""

    def __init__(self, directory: StoragePath, file: str, problem: str) -> None:
        super().__init__(f"{directory}: {file} {problem}.")
        self.problem = problem


class IncompleteRunError(DamagedRunError):
    """The manifest is empty, so the run was never published."""


class StoredFileInfo(msgspec.Struct, frozen=True):
    sha256: str
    bytes: int


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    command: str
    name: str
    as_of: datetime.date
    run_id: str = ""
    created: datetime.datetime | None = None
    settings: dict[str, Any]
    config_file: str | None = None  # its absolute path, which identifies the model if the file becomes unreadable
    engine: str | None = None
    inputs: tuple[InputRecord, ...] = ()
    baseline_inputs: tuple[InputRecord, ...] = ()
    row_counts: dict[str, int] = {}
    light: str | None = None
    headlines: tuple[ScoreSummary, ...] = ()
    digest: str | None = None
    versions: dict[str, str] = {}
    files: dict[str, StoredFileInfo] = {}
    checksum: str = ""  # of this file with the checksum left empty; it must stay the last field


class _FormatVersion(msgspec.Struct):
    format_version: int


def encode_manifest(manifest: Manifest) -> bytes:
    def encode_with_checksum(checksum: str) -> bytes:
        return msgspec.json.format(msgspec.json.encode(msgspec.structs.replace(manifest, checksum=checksum))) + b"\n"

    return encode_with_checksum(hashlib.sha256(encode_with_checksum("")).hexdigest())


def read_manifest(directory: StoragePath) -> Manifest:
    return read_manifest_fields(directory, Manifest)


def read_manifest_fields[P: msgspec.Struct](directory: StoragePath, struct_type: type[P]) -> P:
    """Decode only the manifest fields that `struct_type` declares, which is much faster than decoding all."""
    try:
        content = (directory / MANIFEST_FILE_NAME).read_bytes()
        if not content:
            raise IncompleteRunError(directory, MANIFEST_FILE_NAME, "is empty, as after a failed upload")
        version = msgspec.json.decode(content, type=_FormatVersion).format_version
        if version > FORMAT_VERSION:
            raise InputError(f"{directory}: it has format {version}, from a newer rocaudit. Upgrade to open it.")
        if not _has_valid_checksum(content):
            raise DamagedRunError(directory, MANIFEST_FILE_NAME, "has changed since the run")
        return msgspec.json.decode(content, type=struct_type)
    except OSError as error:
        raise DamagedRunError(directory, MANIFEST_FILE_NAME, f"cannot be read: {error.strerror}") from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise DamagedRunError(directory, MANIFEST_FILE_NAME, f"is damaged: {error}") from None


def _has_valid_checksum(content: bytes) -> bool:
    checksum_start = len(content) - len(_CHECKSUM_SUFFIX) - _CHECKSUM_LENGTH
    checksum = hashlib.sha256(content[:checksum_start] + _CHECKSUM_SUFFIX).hexdigest()
    return content[checksum_start:] == checksum.encode() + _CHECKSUM_SUFFIX

"""The base class of Delta and Iceberg tables. One version is read, regardless of concurrent commits."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa

from rocaudit.errors import InputError
from rocaudit.runtime.concurrency import map_threaded_lazy
from rocaudit.runtime.redaction import redact_library_message
from rocaudit.sources.arrow import ArrowSource
from rocaudit.sources.base import InputFingerprint, PartitionedSource, Source, StorageType, group_batches
from rocaudit.sources.fields import Field
from rocaudit.sources.files.format_detection import detect_format
from rocaudit.sources.files.parquet import ParquetFile
from rocaudit.storage.paths import resolve_source_path
from rocaudit.storage.stored_file import StoredFile

_BATCH_ROWS = 1 << 18


class VersionedTable(ArrowSource, PartitionedSource):
    is_ordered = False
    needs_type_inference = True
    has_typed_keys = True
    identity: str  # the format and the table id, which is unchanged when the table is moved
    version: int | None

    def locate_row(self, row_index: int) -> None:
        return None

    def get_string_columns(self) -> list[str]:
        return [name for name, storage_type in self.get_storage_types().items() if storage_type is StorageType.TEXT]

    def list_files(self) -> list[tuple[Path, Source]]:
        return [(Path(self.name), self)]

    def get_fingerprint(self) -> InputFingerprint:
        return InputFingerprint(fingerprint=self.identity, version=self.version)

    def verify_checksums(self, uris: Iterable[str], is_requested: Callable[[Any], bool]) -> None:
        """Verify Parquet page checksums, which Spark writes but neither deltalake nor PyIceberg checks.

        `uris` are local paths or object-store URIs, already URL-decoded. `is_requested` selects Arrow fields.
        """

        def verify_file(uri: str) -> None:
            entry = resolve_source_path(uri).get_entry()
            if entry is None:
                raise InputError(f"{self.name}: data file {uri} is missing. The table may have been vacuumed or moved.")
            if detect_format(file := StoredFile(entry)) == "parquet":
                reader = ParquetFile(file, self.read_options)
                reader.verify_checksums([column.name for column in reader.schema if is_requested(column)])

        for _ in map_threaded_lazy(verify_file, uris):
            pass

    def coalesce_batches(self, batches: Iterable[Any], fields: Sequence[Field]) -> Iterator[pl.DataFrame]:
        """Combine the library's small Arrow `batches` into larger frames of `fields`."""
        for group in group_batches(batches, _BATCH_ROWS):
            yield self.convert_batch(pa.Table.from_batches(group), fields)


def is_plain_key(data_type: Any) -> bool:
    """Return whether values of `data_type` have one string form, as pruning requires. Floats and timestamps do not."""
    return bool(re.fullmatch(r"int\d+|bool|date32.*|(large_)?string(_view)?", str(data_type)))


def format_library_error(error: Exception) -> str:
    """Return the message of `error`, redacted, on one line and truncated."""
    return " ".join(redact_library_message(error).split())[:600]

"""Fingerprint the data that a run read, for its manifest."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import polars as pl

from rocaudit.sources.base import Source

_SKIPPED_PREFIX = "not read: "


@dataclass(frozen=True)
class InputRecord:
    name: str
    rows: int | None
    sha256: str | None = None  # of a local file's bytes
    fingerprint: str | None = None  # otherwise: an object's ETag, a table's id, or a hash of the rows
    version: int | None = None  # the Delta version or Iceberg snapshot id

    @property
    def is_unread(self) -> bool:
        return (self.fingerprint or "").startswith(_SKIPPED_PREFIX)


class Fingerprint:
    """Hashes a source's files in a background thread or, if it has none, its rows (independently of order)."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._readers = [reader for _, reader in source.list_files()]
        pool = ThreadPoolExecutor(1)
        self._file_fingerprints = [pool.submit(reader.get_fingerprint) for reader in self._readers]
        pool.shutdown(wait=False)
        self._row_hash: int | None = None

    def hash_batches(self, batches: Iterable[pl.DataFrame], ignored: Sequence[str] = ()) -> Iterator[pl.DataFrame]:
        """Yield `batches`, and hash their columns other than `ignored`."""
        for batch in batches:
            if not self._readers:
                hashes = batch.drop(ignored).with_columns(pl.selectors.categorical().cast(pl.String)).hash_rows(0)
                self._row_hash = ((self._row_hash or 0) + int(hashes.to_numpy().sum())) % 2**64
            yield batch

    def build_input_records(self, row_count: int, counts_digest: str) -> list[InputRecord]:
        """Return a record for each input that was read or skipped.

        `counts_digest` is a hash of the results, used when the engine aggregated in the database and read no
        rows.
        """
        if not self._readers:
            fingerprint = f"counts:{counts_digest}" if self._row_hash is None else f"rows:{self._row_hash:016x}"
            return [InputRecord(self._source.name, row_count, fingerprint=fingerprint)]
        read_records = [
            InputRecord(reader.name, reader.row_count, **vars(future.result()))
            for reader, future in zip(self._readers, self._file_fingerprints)
        ]
        skipped_records = [
            InputRecord(skipped.name, skipped.rows, fingerprint=_SKIPPED_PREFIX + skipped.reason)
            for skipped in self._source.skipped_inputs
        ]
        return read_records + skipped_records

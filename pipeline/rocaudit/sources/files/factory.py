"""Open a URI as a set of files or a versioned table, and combine several of them."""

import os
import shutil
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import polars as pl

from rocaudit.errors import InputError, format_list
from rocaudit.messages import OptionName
from rocaudit.runtime.logging import log
from rocaudit.sources.base import SkippedInput, Source
from rocaudit.sources.fields import Field
from rocaudit.sources.files.discovery import find_files
from rocaudit.sources.files.file_set import FileSet
from rocaudit.sources.files.file_source import FileSource
from rocaudit.sources.request import SourceRequest
from rocaudit.sources.table_formats.factory import open_table
from rocaudit.storage.paths import resolve_source_path
from rocaudit.storage.stored_file import StoredFile

STANDARD_INPUT = "standard input"


def open_uri(uri: str, request: SourceRequest) -> Source:
    """Open a file, a directory, a glob, a pipe, or a Delta or Iceberg table."""
    if _is_pipe(uri):
        return _copy_pipe(uri, request)
    path = resolve_source_path(uri)
    if table := open_table(path, request):
        return table
    discovered = find_files(path)
    if discovered.skipped:
        log.warning(
            "%s: these were not read: %s. To read one, name it as a source", uri, format_list(discovered.skipped)
        )
    request.skipped_inputs.extend(SkippedInput(name, "hidden, or not a table") for name in discovered.skipped)
    return FileSet([FileSource(file, request.read_options) for file in discovered.files], uri, request.read_options)


def open_files(uris: Iterable[str], request: SourceRequest) -> FileSet:
    """Return the files at `uris`, for Spark to read directly. Raise InputError for a Delta or Iceberg table."""
    table = combine_sources([open_uri(uri, request) for uri in uris])
    if not isinstance(table, FileSet):
        raise InputError(
            t"{table.name}: Spark would read this table's files, including deleted rows. "
            t"Name it in the catalogue with {OptionName('table')}, or use another engine."
        )
    return table


def combine_sources(sources: list[Source]) -> Source:
    """Combine `sources` into one table, in which a file that is named twice occurs once."""
    file_sets = [source for source in sources if isinstance(source, FileSet)]
    if len(file_sets) < len(sources):
        return sources[0] if len(sources) == 1 else MultiTableSource(sources)
    files = _deduplicate_files([file for source in file_sets for file in source.files])
    name = ", ".join(source.name for source in sources) if len(sources) < 4 else f"{len(files):,} files"
    return FileSet(files, name, sources[0].read_options)


class MultiTableSource(Source):
    """A Delta or Iceberg table together with other sources. A query may join them, but they cannot be concatenated."""

    def __init__(self, tables: list[Source]) -> None:
        self._tables = tables
        self.name = ", ".join(table.name for table in tables)
        self.columns, self.read_options = tables[0].columns, tables[0].read_options

    def read_batches(self, fields: Sequence[Field]) -> Iterator[pl.DataFrame]:
        raise InputError(
            t"{self.name}: a Delta or Iceberg table is read alone. Combine it with others in a {OptionName('query')}."
        )

    def list_files(self) -> list[tuple[Path, Source]]:
        return [file for table in self._tables for file in table.list_files()]


def _deduplicate_files(files: list[FileSource]) -> list[FileSource]:
    # Resolving links is slow, so do it only for files that share a deduplication key.
    key_counts = Counter(file.file.deduplication_key for file in files)
    files_by_identity: dict[str, FileSource] = {}
    for file in files:
        stored_file = file.file
        files_by_identity.setdefault(
            stored_file.identity if key_counts[stored_file.deduplication_key] > 1 else stored_file.name, file
        )
    return list(files_by_identity.values())


def _is_pipe(uri: str) -> bool:
    if uri == "-":
        return True
    return os.path.exists(uri) and not os.path.isfile(uri) and not os.path.isdir(uri)


def _copy_pipe(uri: str, request: SourceRequest) -> FileSet:
    """Copy a pipe to a temporary file, because detecting the header and locating an error need several passes."""
    temporary_directory = request.get_temporary_directory()
    copy = temporary_directory / f"piped-{len(list(temporary_directory.iterdir()))}"
    with copy.open("wb") as target, sys.stdin.buffer if uri == "-" else Path(uri).open("rb") as pipe:
        shutil.copyfileobj(pipe, target)
    name = STANDARD_INPUT if uri == "-" else uri
    return FileSet(
        [FileSource(StoredFile.from_local_path(copy, name), request.read_options)], name, request.read_options
    )

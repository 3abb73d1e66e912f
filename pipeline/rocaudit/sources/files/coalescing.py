"""Read many small files as one batch, because the overhead per file exceeds the cost of parsing its rows.

This is only an optimization. A group with anything irregular is returned as separate files, to be read one by
one.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa

from rocaudit.errors import InputError
from rocaudit.runtime.concurrency import map_threaded_lazy
from rocaudit.sources.base import Source
from rocaudit.sources.delimited.reader import DelimitedFile
from rocaudit.sources.fields import Field
from rocaudit.sources.files.compression import open_decompressed
from rocaudit.sources.files.file_source import FileSource, map_files
from rocaudit.sources.files.parquet import ParquetFile
from rocaudit.sources.parsing.numbers import has_mixed_decimal_marks, parse_if_unambiguous

MAX_COALESCED_BYTES = 2 << 20
_MAX_COALESCED_FILES = 256
_MAX_COALESCED_ROWS = 1 << 19
_MAX_COMPRESSION_RATIO = 12  # a file that decompresses to more than this multiple of its size is read alone

type _ConcatenatedRows = tuple[pl.DataFrame, list[int]]  # the rows, and the row count of each file


class CoalescedBatch(Source):
    """The rows of several files, already read for the requested fields."""

    def __init__(self, group: list[FileSource], frame: pl.DataFrame) -> None:
        self.name = f"one of the files from {group[0].name} to {group[-1].name}"
        self.columns, self.read_options = group[0].columns, group[0].read_options
        self._frame = frame

    def read_batches(self, fields: Sequence[Field]) -> Iterator[pl.DataFrame]:
        yield self._frame


def coalesce_files(
    files: list[FileSource], fields: Sequence[Field], number_columns: Mapping[str, str]
) -> Iterator[Source]:
    """Yield `files` in order, with a CoalescedBatch in place of each group of small files with one layout."""
    for parts in map_threaded_lazy(
        partial(_coalesce_group, fields=fields, number_columns=number_columns), _group_small_files(files)
    ):
        yield from parts


def _group_small_files(files: list[FileSource]) -> Iterator[list[FileSource]]:
    """Yield groups of consecutive files within MAX_COALESCED_BYTES. A larger file forms its own group."""
    group: list[FileSource] = []
    byte_count = 0
    for file in files:
        if group and (byte_count + file.file.size > MAX_COALESCED_BYTES or len(group) == _MAX_COALESCED_FILES):
            yield group
            group, byte_count = [], 0
        group.append(file)
        byte_count += file.file.size
    yield group


def _coalesce_group(
    group: list[FileSource], fields: Sequence[Field], number_columns: Mapping[str, str]
) -> Sequence[Source]:
    try:
        frame = _read_group(group, fields, number_columns) if len(group) > 1 else None
    except InputError:
        # The error is raised again, in file order, when the files are read separately.
        frame = None
    return group if frame is None else [CoalescedBatch(group, frame)]


def _read_group(
    group: list[FileSource], fields: Sequence[Field], number_columns: Mapping[str, str]
) -> pl.DataFrame | None:
    first = group[0]
    if any(file.directory_keys.keys() != first.directory_keys.keys() for file in group):
        return None
    stored_fields, key_by_alias = first.split_fields(fields)
    concatenated = (
        _read_text_group(group, stored_fields)
        if isinstance(first.reader, DelimitedFile)
        else _read_parquet_group(group, stored_fields)
    )
    if concatenated is None:
        return None
    frame, row_counts = concatenated
    file_indices = np.repeat(np.arange(len(group)), row_counts)
    for alias, key in key_by_alias.items():
        frame = frame.with_columns(
            pl.Series(alias, [file.directory_keys[key] for file in group], pl.String)[file_indices]
        )
    # Type inference requires one decimal mark per batch, but each file may have its own.
    untyped = [frame[field.alias] for field in fields if field.kind == "stored" and field.alias not in number_columns]
    if any(column.dtype == pl.String and has_mixed_decimal_marks(column) for column in untyped):
        return None
    unparsed = [frame[alias] for alias in number_columns if not frame[alias].dtype.is_numeric()]
    if any(column.dtype != pl.String for column in unparsed):
        return None
    parsed = parse_if_unambiguous(unparsed, first.create_number_format())
    if parsed is None:
        return None
    for file, row_count in zip(group, row_counts):
        file.row_count = row_count
    return frame.with_columns(parsed) if parsed else frame


def _read_parquet_group(group: list[FileSource], fields: Sequence[Field]) -> _ConcatenatedRows | None:
    readers = [reader for reader in map_files(group, lambda file: file.reader) if isinstance(reader, ParquetFile)]
    if len(readers) < len(group) or any(reader.schema != readers[0].schema for reader in readers):
        return None
    row_counts = [reader.row_count or 0 for reader in readers]
    if sum(row_counts) > _MAX_COALESCED_ROWS:
        return None
    names = readers[0].list_stored_names(fields)
    reader_by_file = dict(zip(group, readers))
    table = pa.concat_tables(map_files(group, lambda file: reader_by_file[file].read_table(names)))
    return readers[0].convert_batch(table.combine_chunks(), fields), row_counts


def _read_text_group(group: list[FileSource], fields: Sequence[Field]) -> _ConcatenatedRows | None:
    reader = group[0].reader
    assert isinstance(reader, DelimitedFile)
    bodies = _read_bodies(group, reader)
    if bodies is None:
        return None
    frame = reader.parse_regular_block(b"".join(bodies), fields)
    line_counts = [body.count(b"\n") for body in bodies]
    return None if frame is None or frame.height != sum(line_counts) else (frame, line_counts)


def _read_bodies(group: list[FileSource], reader: DelimitedFile) -> list[bytes] | None:
    """Return the bytes after the header of each file, or None if any file must be read separately."""
    header = reader.get_plain_header()
    if header is None:
        return None

    def read_body(file: FileSource) -> bytes | None:
        with open_decompressed(file.file) as stream:
            start = stream.read(len(header))
            body = stream.read(_MAX_COMPRESSION_RATIO * file.file.size)
            excess = stream.read(1)
        if start != header or excess or reader.may_end_in_total(body):
            return None
        return body if body.endswith(b"\n") or not body else body + b"\n"

    bodies = [body for body in map_files(group, read_body) if body is not None]
    return bodies if len(bodies) == len(group) else None

"""Read a delimited text file in blocks.

Regular blocks are parsed in parallel by `block_parser.py`. A block with a ragged row, an empty row or a
multi-line cell goes to the strict parser in `records.py`, which distinguishes valid input from malformed input.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

import polars as pl

from rocaudit.config.names import normalize_name
from rocaudit.errors import InputError, NoSuchColumnError
from rocaudit.messages import OptionName
from rocaudit.runtime.concurrency import map_threaded_lazy
from rocaudit.sources.base import ReadOptions, Source
from rocaudit.sources.delimited.block_parser import BlockParser, is_valid_utf8
from rocaudit.sources.delimited.dialect_detection import find_layout
from rocaudit.sources.delimited.records import (
    BadRecordError,
    create_record_reader,
    is_filled,
    parse_rows,
    raise_field_size_limit,
)
from rocaudit.sources.fields import Field
from rocaudit.sources.files.text_file import ENCODING_HINT, TextFile
from rocaudit.sources.total_names import TOTAL_NAME, check_last_row
from rocaudit.storage.stored_file import StoredFile

_TOTAL_NAME_PREFILTER = re.compile(rb"(?i)tota|sum|gesamt")
_TAIL_BYTES = 1 << 12  # the last row is searched for in this many bytes


class DelimitedFile(Source):
    has_types = False

    def __init__(self, file: StoredFile, read_options: ReadOptions) -> None:
        self.name, self.read_options = file.name, read_options
        self._file = TextFile(file, read_options.encoding)
        self._layout = find_layout(self._file, read_options)
        self.columns = self._layout.columns
        self.point_is_decimal = self._layout.separator == ","
        self._first_column = next(index for index, column in enumerate(self.columns) if column)

    def read_batches(self, fields: Sequence[Field]) -> Iterator[pl.DataFrame]:
        last_block = b""
        for block, frame in self._parse_blocks(self._get_positions(fields)):
            if frame.height:
                last_block = block
                yield frame
        if self.may_end_in_total(last_block):
            first_field = Field(self.columns[self._first_column], "stored", "first")
            names = pl.concat(frame for _, frame in self._parse_blocks({first_field: self._first_column})).to_series()
            check_last_row(names, self.format_row_location)

    def may_end_in_total(self, block: bytes) -> bool:
        """Return whether the last line of `block` starts with a name such as "Total".

        A table with count columns is checked by their sums instead, so the result for it is False.
        """
        if self.read_options.count_columns:
            return False
        last_line = block[-_TAIL_BYTES:].rstrip(b"\r\n\t ,;|").rpartition(b"\n")[2]
        if not _TOTAL_NAME_PREFILTER.search(last_line):
            return False
        if not is_valid_utf8(last_line):
            return False  # the parser reports invalid text, and a truncated line is too long for a total
        cells = next(create_record_reader(last_line.decode().splitlines()[-1:], self._layout.separator))
        return any(map(TOTAL_NAME.match, cells[self._first_column :][:1]))

    def parse_regular_block(self, block: bytes, fields: Sequence[Field]) -> pl.DataFrame | None:
        """Parse rows that have this file's layout. Return None if they need the strict parser."""
        return self._build_parser(self._get_positions(fields)).parse_block(block)

    def get_plain_header(self) -> bytes | None:
        """Return the bytes before the first row, or None if they alone do not determine the file's layout."""
        layout = self._layout
        if layout.has_row_names or layout.has_trailing_separator:
            return None
        return self._file.read_header_bytes(layout.header_lines)

    def get_column_index(self, name: str) -> int:
        try:
            return super().get_column_index(name)
        except NoSuchColumnError:
            if len(self.columns) == 1 and normalize_name(name) in normalize_name(self.columns[0]):
                raise InputError(
                    t"{self.name}: its header is one cell, {self.columns[0][:80]!r}. "
                    t"Specify the separator character with {OptionName('separator')}."
                ) from None
            raise

    @raise_field_size_limit()
    def locate_row(self, row_index: int) -> str:
        header_line_count = self._layout.header_lines
        reader = create_record_reader(islice(self._file.read_lines(), header_line_count, None), self._layout.separator)
        line_number = 1
        for cells in reader:
            if is_filled(cells):
                if row_index == 0:
                    break
                row_index -= 1
            line_number = reader.line_num + 1
        return f"line {header_line_count + line_number:,}"

    def _get_positions(self, fields: Sequence[Field]) -> dict[Field, int]:
        return {field: self.get_column_index(field.column) for field in fields}

    def _build_parser(self, positions: dict[Field, int]) -> BlockParser:
        should_parse_floats = self.point_is_decimal and self.read_options.decimal != ","
        return BlockParser(self._layout, positions, should_parse_floats)

    def _parse_blocks(self, positions: dict[Field, int]) -> Iterator[tuple[bytes, pl.DataFrame]]:
        """Yield each block with its parsed rows."""
        parser = self._build_parser(positions)
        blocks = self._file.iterate_blocks(self._layout.header_lines)
        offset = 0  # of the first unparsed byte after the header
        incomplete_block, pending_error = b"", None  # a block that ended inside quotes
        for block, frame in map_threaded_lazy(lambda block: (block, parser.parse_block(block)), blocks):
            if frame is None or incomplete_block:
                block = incomplete_block + block
                try:
                    frame = self._parse_block_strictly(block, positions)
                except BadRecordError as error:
                    if not error.is_incomplete:
                        raise self._make_record_error(offset, error) from None
                    incomplete_block, pending_error = block, error
                    continue
            incomplete_block, pending_error = b"", None
            offset += len(block)
            yield block, frame
        if pending_error:
            raise self._make_record_error(offset, pending_error)

    def _parse_block_strictly(self, block: bytes, positions: dict[Field, int]) -> pl.DataFrame:
        try:
            text = block.decode().rstrip("\x1a")  # the DOS end-of-file character
        except UnicodeDecodeError as error:
            line_number = len(block[: error.end].splitlines())
            raise BadRecordError(line_number, t"this is not utf-8 text. {ENCODING_HINT}") from None
        rows = parse_rows(text, self._layout, list(positions.values()))
        return pl.DataFrame(rows, {field.alias: pl.String for field in positions}, orient="row")

    def _make_record_error(self, offset: int, error: BadRecordError) -> InputError:
        """Return `error` with its line number in the file. `offset` is the block's start, in bytes after the header."""
        lines_before = self._layout.header_lines
        for block in self._file.iterate_blocks(self._layout.header_lines):
            offset -= len(block)
            if offset < 0:
                break
            lines_before += len(block.splitlines())
        return InputError(t"{self.name}, line {lines_before + error.line_number:,}: {error.cause}")

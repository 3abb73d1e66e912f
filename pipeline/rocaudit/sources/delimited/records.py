"""Strict parser for delimited text, one record at a time. It is slow, but reports the line number of an error."""

import csv
import io
import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from rocaudit import limits
from rocaudit.messages import MessageLike

_QUOTED_WITH_BACKSLASHES = re.compile(r'"(?:[^"\\]++|\\.)*+"', re.DOTALL)
_ESCAPE = re.compile(r"\\.", re.DOTALL)
_FIELD_SIZE_LOCK = threading.RLock()


@dataclass(frozen=True)
class TextLayout:
    """How the lines of a file divide into a header, rows and cells."""

    header_lines: int  # including any title lines above the header
    separator: str  # a space stands for any run of spaces
    columns: list[str]
    has_row_names: bool = False  # each row starts with a cell that the header lacks, as in R; its column is named ""
    has_trailing_separator: bool = False  # each row ends in a separator that the header lacks


class BadRecordError(Exception):
    def __init__(self, line_number: int, cause: MessageLike, is_incomplete: bool = False) -> None:
        super().__init__(cause)
        self.line_number, self.cause = line_number, cause  # 1-based, relative to the parsed text
        self.is_incomplete = is_incomplete  # the text ended inside quotes, which the next block may close


@contextmanager
def raise_field_size_limit() -> Iterator[None]:
    """Let `csv` read fields of up to MAX_LINE_LENGTH characters, and restore the process-wide limit on exit."""
    with _FIELD_SIZE_LOCK:
        previous_limit = csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_LENGTH))
        try:
            yield
        finally:
            csv.field_size_limit(previous_limit)


def create_record_reader(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    """Return a `csv.reader` over `lines`. With a space as `separator`, trailing spaces are ignored."""
    if separator == " ":
        lines = (line.rstrip(" \r\n") + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def is_filled(cells: list[str]) -> bool:
    return bool("".join(cells).strip())


@raise_field_size_limit()
def parse_rows(text: str, layout: TextLayout, column_indices: Sequence[int]) -> list[list[str]]:
    """Return the cells at `column_indices` of each non-empty row. Raise BadRecordError for a malformed row."""
    try:
        return list(_iterate_rows(text, layout, column_indices))
    except BadRecordError as first_error:
        if '\\"' not in text:
            raise
        # Spark escapes a quote in a cell as \", which is not valid CSV. Standard CSV was tried first.
        try:
            return list(_iterate_rows(convert_backslash_quotes(text), layout, column_indices))
        except BadRecordError as second_error:
            raise max(first_error, second_error, key=lambda error: (error.line_number, error.is_incomplete)) from None


def convert_backslash_quotes(text: str) -> str:
    def convert_escape(escape: re.Match[str]) -> str:
        return '""' if escape[0] == '\\"' else escape[0]

    return _QUOTED_WITH_BACKSLASHES.sub(lambda cell: _ESCAPE.sub(convert_escape, cell[0]), text)


def _iterate_rows(text: str, layout: TextLayout, column_indices: Sequence[int]) -> Iterator[list[str]]:
    exhausted = False

    def iterate_lines() -> Iterator[str]:
        nonlocal exhausted
        yield from io.StringIO(text, newline="")
        exhausted = True

    reader = create_record_reader(iterate_lines(), layout.separator, strict=True)
    line_number = 1
    try:
        for cells in reader:
            if reader.line_num > line_number and max(map(len, cells)) > limits.MAX_CELL_LENGTH:
                raise BadRecordError(line_number, _LONG_CELL_MESSAGE)
            if is_filled(cells):
                _validate_row_width(cells, layout, line_number)
                yield [cells[index] for index in column_indices]
            line_number = reader.line_num + 1
    except csv.Error:
        raise BadRecordError(line_number, _BAD_QUOTE_MESSAGE, is_incomplete=exhausted) from None


_LONG_CELL_MESSAGE = (
    f"a cell that spans lines is longer than the limit of {limits.MAX_CELL_LENGTH:,} characters. "
    "Check for an unclosed quote."
)
_BAD_QUOTE_MESSAGE = (
    "a quote is not closed, or text follows it. Correct the line; a quote within a cell must be doubled."
)


def _validate_row_width(cells: list[str], layout: TextLayout, line_number: int) -> None:
    column_count = len(layout.columns)
    if len(cells) == column_count:
        return
    if layout.has_trailing_separator and len(cells) == column_count + 1 and not cells[-1].strip():
        return
    if len(cells) < column_count:
        problem = f"the row has {len(cells)} of the header's {column_count} cells"
    else:
        problem = f"the row has {len(cells)} cells, but the header has {column_count}"
    raise BadRecordError(
        line_number, f'{problem}. Correct or delete the line; a cell that contains "{layout.separator}" must be quoted.'
    )

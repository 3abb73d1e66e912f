"""Detect the layout of a text file: its header line (below any titles), its separator and its row shape."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from rocaudit import limits
from rocaudit.config.names import normalize_name
from rocaudit.errors import InputError
from rocaudit.sources.base import ReadOptions
from rocaudit.sources.delimited.records import (
    TextLayout,
    convert_backslash_quotes,
    create_record_reader,
    is_filled,
    raise_field_size_limit,
)
from rocaudit.sources.files.text_file import ENCODING_HINT, TextFile

_SEPARATORS = ",;\t|"
_DECLARED_SEPARATOR = re.compile(r'"?sep=(.)"?[,;\t]*\r?\n?', re.IGNORECASE)  # as Excel reads it
_LETTER = re.compile(r"[^\W\d_]")
_MAX_HEADER_LINES = 5  # quoted header cells may contain line breaks
_SAMPLED_ROWS = 20


class _HeaderCandidate(NamedTuple):
    rank: tuple[int, ...]
    layout: TextLayout

    @property
    def match_count(self) -> int:
        return self.rank[0]


def rank_header(cells: Sequence[str], names: frozenset[str], line_index: int) -> tuple[int, ...]:
    """Return a sort key that is greatest for the most likely header row. Its first item counts the matched `names`.

    The header is the first row that matches the most `names`. With at most one match, it is the first of the
    widest rows that contain a letter.
    """
    header_names = [normalize_name(cell) for cell in cells if cell.strip()]
    match_count = len(names.intersection(header_names))
    width = len(header_names) if any(map(_LETTER.search, header_names)) else 0
    if match_count > 1:
        return match_count, -line_index, width
    if names and not match_count:
        # The names are probably mistyped. Prefer the first row with two or more cells, for the error to list.
        width = min(width, 2)
    return match_count, width, -line_index


def find_layout(file: TextFile, read_options: ReadOptions) -> TextLayout:
    lines = file.read_first_lines(limits.MAX_TITLE_LINES + 1 + _SAMPLED_ROWS)
    if not "".join(lines).strip():
        raise InputError(f"{file.name}: the file is empty.")
    if "\0" in lines[0]:
        raise InputError(t"{file.name}: this is neither a known file format nor {file.encoding} text. {ENCODING_HINT}")
    layout = _find_header(lines, read_options).layout
    if not is_filled(layout.columns):
        raise InputError(f"{file.name}: it has no header. Put the column names on its first line.")
    return _detect_row_shape(layout, lines[layout.header_lines :][:_SAMPLED_ROWS])


@raise_field_size_limit()
def _find_header(lines: list[str], read_options: ReadOptions) -> _HeaderCandidate:
    declared = _DECLARED_SEPARATOR.fullmatch(lines[0])
    if declared and len(lines) > 1:
        return _choose_best_header(lines, 1, declared[1], read_options.requested_columns)
    if read_options.separator:
        configured = _choose_best_header(lines, 0, read_options.separator, read_options.requested_columns)
        # --separator applies to every file of a run, but some, such as the baseline, may use commas.
        if len(configured.layout.columns) > 1:
            return configured
    header = _choose_best_header(lines, 0, _SEPARATORS, read_options.requested_columns)
    if header.match_count > 1:
        return header
    # Column names and titles contain spaces too, so a space is the separator of last resort.
    space_separated = _choose_best_header(lines, 0, " ", read_options.requested_columns)
    if len(header.layout.columns) == 1 and (
        space_separated.match_count > header.match_count or not read_options.requested_columns
    ):
        return space_separated
    if space_separated.match_count > 1 and not header.match_count:
        return space_separated
    return header


def _choose_best_header(
    lines: list[str], first_line_index: int, separators: str, names: frozenset[str]
) -> _HeaderCandidate:
    best = _HeaderCandidate((-1,), TextLayout(0, separators[0], []))
    for start in range(first_line_index, min(len(lines), limits.MAX_TITLE_LINES + 1)):
        if best.match_count > 1 and _count_names_in_line(lines[start], names) <= best.match_count:
            continue
        for separator in separators:
            reader = create_record_reader(lines[start : start + _MAX_HEADER_LINES], separator)
            cells = [cell.strip() for cell in next(reader)]
            rank = rank_header(cells, names, start)
            if rank > best.rank:
                best = _HeaderCandidate(rank, TextLayout(start + reader.line_num, separator, cells))
    return best


def _count_names_in_line(line_index: str, names: frozenset[str]) -> int:
    text = normalize_name(line_index)
    return sum(name in text for name in names)


@raise_field_size_limit()
def _detect_row_shape(layout: TextLayout, lines: list[str]) -> TextLayout:
    """Detect a trailing separator or R row names if every sampled row has one cell more than the header.

    If neither applies, `layout` is returned unchanged, and the parser rejects the rows.
    """
    rows = list(filter(is_filled, create_record_reader(map(convert_backslash_quotes, lines), layout.separator)))
    if len(lines) == _SAMPLED_ROWS:
        rows = rows[:-1]  # the last row may continue beyond the sample
    if not rows or any(len(cells) != len(layout.columns) + 1 for cells in rows):
        return layout
    if not any(cells[-1].strip() for cells in rows):
        return replace(layout, has_trailing_separator=True)
    if _has_row_names(rows, lines, layout.separator):
        return replace(layout, columns=["", *layout.columns], has_row_names=True)
    return layout


def _has_row_names(rows: list[list[str]], lines: list[str], separator: str) -> bool:
    """Return whether the first cells look like R row names: distinct, and either quoted or increasing integers."""
    names = [cells[0] for cells in rows]
    if len(set(names)) < len(names):
        return False
    # In 1,0,7 the extra cell may come from a decimal comma, unless other cells have decimal points.
    has_points = any(re.fullmatch(r"-?\d+\.\d+", cell) for cells in rows for cell in cells)
    commas_may_be_decimal = separator == "," and not has_points
    are_integers = all(name.isdecimal() for name in names)
    if lines[0].startswith('"'):
        return are_integers or not commas_may_be_decimal
    return are_integers and names == sorted(names, key=int) and not commas_may_be_decimal

"""Fast path for delimited text: parse a block of complete, regular lines with Arrow."""

from collections.abc import Mapping
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.csv

from rocaudit.sources.arrow import convert_arrow_column
from rocaudit.sources.delimited.records import TextLayout
from rocaudit.sources.fields import Field
from rocaudit.sources.parsing.numbers import is_beyond_exact_limit

_DICTIONARY_TYPE = pa.dictionary(pa.int32(), pa.string())

type ColumnTypes = dict[str, Any]  # Arrow types, keyed by the column index as a string


class BlockParser:
    def __init__(self, layout: TextLayout, positions: Mapping[Field, int], should_parse_floats: bool) -> None:
        """`positions` maps fields to column indices. Pass `should_parse_floats` if the decimal mark is a point."""
        self._layout, self._positions = layout, positions
        self._names = [str(index) for index in range(len(layout.columns))]
        self._type_candidates = _list_type_candidates(positions, should_parse_floats)
        if layout.has_trailing_separator:
            self._names.append("end")
            self._type_candidates = [types | {"end": pa.null()} for types in self._type_candidates]

    def parse_block(self, block: bytes) -> pl.DataFrame | None:
        """Return the rows of `block`, or None if it needs the strict parser in `records.py`."""
        if not is_valid_utf8(block):
            return None
        separator = self._layout.separator
        has_quotes = b'"' in block
        if not separator.isascii() or (has_quotes and b'\\"' in block) or (separator == " " and _is_padded(block)):
            return None
        columns = self._parse_with_fastest_types(block, has_quotes)
        if columns is None or (has_quotes and not self._has_single_line_rows(block, len(columns[0]))):
            return None
        return None if _may_have_empty_row(columns) else pl.DataFrame(columns)

    def _parse_with_fastest_types(self, block: bytes, has_quotes: bool) -> list[pl.Series] | None:
        """Try each candidate set of types, and return the first exact result, or None."""
        candidates = self._type_candidates
        for index, types in enumerate(candidates):
            columns = self._parse_with_arrow(block, types, has_quotes)
            if columns is None or _may_be_inexact(columns):
                continue
            # Drop the candidates that failed, as they would most likely fail on the next block. A race between threads
            # is harmless: every candidate gives the same values.
            self._type_candidates = candidates[index:]
            return columns
        return None

    def _parse_with_arrow(self, block: bytes, types: ColumnTypes, has_quotes: bool) -> list[pl.Series] | None:
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(block),
                pyarrow.csv.ReadOptions(use_threads=False, block_size=len(block) + 1, column_names=self._names),
                pyarrow.csv.ParseOptions(
                    delimiter=self._layout.separator,
                    quote_char='"' if has_quotes else False,
                    newlines_in_values=has_quotes,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=types,
                    include_columns=list(types),
                    check_utf8=False,
                    null_values=[""],
                    true_values=["1"],
                    false_values=["0"],
                ),
            )
            return [
                _convert_to_series(table[str(index)], field).alias(field.alias)
                for field, index in self._positions.items()
            ]
        except pa.ArrowInvalid:
            return None

    def _has_single_line_rows(self, block: bytes, row_count: int) -> bool:
        """Return whether each line is one row, so that no unbalanced quote has merged lines."""
        body = block.rstrip(b"\r\n")
        last_line = body[body.rfind(b"\n") + 1 :]
        space_before_quote = f'{self._layout.separator} "'.encode() in block
        return body.count(b"\n") + 1 == row_count and last_line.count(b'"') % 2 == 0 and not space_before_quote


def is_valid_utf8(block: bytes) -> bool:
    """Validate `block` in native code, without building a Python string."""
    if block.isascii():
        return True
    try:
        pl.Series([block]).cast(pl.String)
    except pl.exceptions.ComputeError:
        return False
    return True


def _list_type_candidates(positions: Mapping[Field, int], should_parse_floats: bool) -> list[ColumnTypes]:
    """Return the column types to try, from the fastest to the most general (all strings)."""
    fields_by_column: dict[str, list[Field]] = {}
    for field, index in positions.items():
        fields_by_column.setdefault(str(index), []).append(field)
    string_types, float_types, boolean_types = {}, {}, {}
    for name, fields in fields_by_column.items():
        kinds = {field.kind for field in fields}
        string_types[name] = _DICTIONARY_TYPE if kinds & {"label", "grade", "key"} else pa.string()
        if should_parse_floats and all(field.is_number for field in fields):
            float_types[name] = pa.float64()
        if kinds == {"label"}:
            boolean_types[name] = pa.bool_()
    candidates = [string_types]
    for faster_types in filter(None, (float_types, boolean_types)):
        candidates.insert(0, candidates[0] | faster_types)
    return candidates


def _convert_to_series(column: Any, field: Field) -> pl.Series:
    if column.type == _DICTIONARY_TYPE:
        return convert_arrow_column(column, field)
    if column.type == pa.bool_():
        return pl.Series(column).cast(pl.UInt8)
    return pl.Series(column)


def _is_padded(block: bytes) -> bool:
    """Return whether `block` has repeated, leading or trailing spaces."""
    return block.startswith(b" ") or any(padding in block for padding in (b"  ", b"\n ", b" \n", b" \r"))


def _may_be_inexact(columns: list[pl.Series]) -> bool:
    """Return whether a float is so large that only its string shows whether it lost digits."""
    return any(column.dtype.is_float() and is_beyond_exact_limit(column) for column in columns)


def _may_have_empty_row(columns: list[pl.Series]) -> bool:
    """Return whether every column has a blank.

    A row is skipped only if its unused columns are blank too, which only the strict parser can check.
    """
    numeric_first = sorted(columns, key=lambda column: not column.dtype.is_numeric())
    return all(map(_has_blank, numeric_first))


def _has_blank(column: pl.Series) -> bool:
    if column.dtype.is_numeric() or column.has_nulls():
        return column.has_nulls()
    if isinstance(column.dtype, pl.Categorical):
        column = column.unique().cast(pl.String)
    return bool((column.str.strip_chars() == "").any())

"""Build series from Python values, as returned by workbooks, JSON and database drivers."""

import datetime
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from rocaudit.limits import MAX_EXACT_INTEGER
from rocaudit.sources.parsing.normalization import cast_to_string, strip_trailing_zeros

_NATIVE_DTYPES: dict[type, type[pl.DataType]] = {
    str: pl.String,
    bool: pl.Boolean,
    datetime.date: pl.Date,
    float: pl.Float64,
}
_SEQUENCE_TYPES = {list, tuple, np.ndarray}


def build_series(cells: Sequence[Any]) -> pl.Series:
    """Return a series whose type is inferred from all `cells`. Mixed types are converted to strings without loss."""
    types = set(map(type, cells)) - {type(None)}
    for value_type, dtype in _NATIVE_DTYPES.items():
        if types <= {value_type}:
            return pl.Series(values=cells, dtype=dtype)
    if types == {int} and max(map(abs, filter(None, cells)), default=0) < 2**63:
        return pl.Series(values=cells, dtype=pl.Int64)
    if types == {int, float} and max(abs(cell) for cell in cells if type(cell) is int) <= MAX_EXACT_INTEGER:
        return pl.Series(values=cells, dtype=pl.Float64)
    if types <= _SEQUENCE_TYPES and _are_vectors(cells):
        vectors = [None if cell is None else list(map(float, cell)) for cell in cells]
        return pl.Series(values=vectors, dtype=pl.List(pl.Float64))
    return format_cells(cells)


def _are_vectors(cells: Sequence[Any]) -> bool:
    return all(isinstance(item, int | float | np.number) for cell in cells if cell is not None for item in cell)


def format_cells(cells: Sequence[Any]) -> pl.Series:
    """Format each of `cells` as `cast_to_string` would in a column of that cell's type."""
    indices_by_type = defaultdict(list)
    for index, cell in enumerate(cells):
        if cell is not None:
            indices_by_type[type(cell)].append(index)
    strings: list[str | None] = [None] * len(cells)
    for value_type, indices in indices_by_type.items():
        for index, text in zip(indices, _format_typed_cells(value_type, [cells[index] for index in indices])):
            strings[index] = text
    return pl.Series(values=strings, dtype=pl.String)


def format_cell(cell: Any) -> str:
    return format_cells([cell]).item() or ""


def _format_typed_cells(value_type: type, cells: list[Any]) -> list[str | None]:
    if issubclass(value_type, bool | np.bool_):
        strings = cast_to_string(pl.Series(list(map(bool, cells))))
    elif issubclass(value_type, float):
        strings = cast_to_string(pl.Series(list(map(float, cells))))
    elif issubclass(value_type, datetime.datetime):
        # Drop the time zone without converting, so that each timestamp keeps its local date.
        strings = cast_to_string(pl.Series([cell.replace(tzinfo=None) for cell in cells], dtype=pl.Datetime("us")))
    elif issubclass(value_type, Decimal):
        # Format in Python, because polars decimals have at most 38 digits.
        strings = strip_trailing_zeros(pl.Series([f"{cell:f}" for cell in cells]))
    elif issubclass(value_type, bytes):
        return [cell.hex() for cell in cells]
    else:
        return list(map(str, cells))
    return strings.to_list()

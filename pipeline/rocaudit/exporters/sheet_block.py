"""The content of an extra workbook sheet, which an analysis can build without importing xlsxwriter."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True)
class Block:
    """One of several tables stacked vertically on a sheet."""

    title: str
    columns: Iterable[pl.Series] = ()  # a DataFrame qualifies
    headings: Sequence[str] = ()  # defaults to the column names
    notes: Sequence[str] = ()

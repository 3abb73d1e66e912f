"""Sources whose DB-API drivers return rows of Python values."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

import polars as pl

from rocaudit.sources.base import Source
from rocaudit.sources.fields import FILTER_COLUMN, Field
from rocaudit.sources.python_values import build_series

_BATCH_ROWS = 100_000


class CursorSource(Source):
    """The rows of one query. With `where`, each row ends in a 0/1 filter flag."""

    where: str | None

    @abstractmethod
    def select_columns(self, column_indices: list[int]) -> tuple[Any, list[int]]:
        """Return a cursor over `column_indices`, and each column's offset in the cursor's rows."""

    @abstractmethod
    def translate_errors(self) -> AbstractContextManager[None]:
        """Convert the driver's exceptions to RocauditError."""

    def build_series(self, column_index: int, cells: list[Any]) -> pl.Series:
        """Convert one column of a batch to a series."""
        try:
            return build_series(cells)
        except TypeError, OverflowError:
            # An unsigned 64-bit integer can overflow Int64.
            return pl.Series(values=cells, dtype=pl.Int128)

    def read_batches(self, fields: Sequence[Field]) -> Iterator[pl.DataFrame]:
        column_indices = [self.get_column_index(field.column) for field in fields]
        with self.translate_errors():
            cursor, row_offsets = self.select_columns(column_indices)
            while rows := cursor.fetchmany(_BATCH_ROWS):
                columns = {
                    field.alias: self.build_series(column_index, [row[row_offset] for row in rows])
                    for field, column_index, row_offset in zip(fields, column_indices, row_offsets)
                }
                if self.where:
                    columns[FILTER_COLUMN] = pl.Series([bool(row[-1]) for row in rows])
                yield pl.DataFrame(columns)

    def locate_row(self, row: int) -> None:
        return None

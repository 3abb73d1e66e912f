"""A source's rows as NumPy arrays. The table owns the arrays, so aggregation may reorder them in place."""

import copy
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import polars as pl

from rocaudit.engines.aggregates import Array
from rocaudit.engines.categories import encode_values
from rocaudit.runtime.concurrency import split_into_slices
from rocaudit.sources.fields import FILTER_COLUMN, Field, is_exact_as_float

# Columns by alias: numbers as floats with NaN for missing values, and categories as tokens.
Block = dict[str, Array]

BLOCK_ROWS = 1 << 17  # small enough for the working arrays to fit in the CPU cache
_MAX_INITIAL_CAPACITY = 1 << 23  # allocated pages use no memory until they are written


class ColumnTable:
    """Columns of equal length. Reordering always keeps their rows aligned."""

    def __init__(self, fields: Sequence[Field], expected_rows: int) -> None:
        """Preallocate capacity for `expected_rows` rows."""
        self.fields = fields
        self.row_count = 0
        self.columns: Block = {}
        self.nullable_columns: set[str] = set()  # columns with at least one missing value
        self._capacity = expected_rows
        self._identity_aliases = [field.alias for field in fields if field.is_identity]
        self._identities: list[pl.DataFrame] = []

    def append_batch(self, batch: pl.DataFrame) -> None:
        """Append a batch whose categorical values are already tokens."""
        if self._identity_aliases:
            self._identities.append(batch.select(self._add_filter_column(self._identity_aliases, batch.columns)))
        required_rows = self.row_count + batch.height
        if required_rows > self._capacity:
            # The first batch is often the entire table. Later growth is geometric, to limit copying.
            self._capacity = max(4 * required_rows, _MAX_INITIAL_CAPACITY) if self.row_count else required_rows
        for column in batch.get_columns():
            if column.has_nulls():
                self.nullable_columns.add(column.name)
            if column.name not in self._identity_aliases:
                self._write_column(column)
        self.row_count = required_rows

    def _write_column(self, column: pl.Series) -> None:
        """Append `column`, reallocating if the array is too short or its type is too narrow."""
        chunks = [chunk.to_numpy() for chunk in column.get_chunks()]
        array = self.columns.get(column.name, chunks[0][:0])
        if len(array) < self._capacity or array.itemsize < chunks[0].itemsize:
            resized = np.empty(self._capacity, np.result_type(array, chunks[0]))
            resized[: self.row_count] = array[: self.row_count]
            array = self.columns[column.name] = resized
        np.concatenate(chunks, out=array[self.row_count : self.row_count + len(column)])

    @staticmethod
    def _add_filter_column(aliases: list[str], available_aliases: Collection[str]) -> list[str]:
        return [FILTER_COLUMN, *aliases] if FILTER_COLUMN in available_aliases else aliases

    def finish_loading(self) -> None:
        """Trim the arrays and encode the clusters. Call it after the last batch and before any reordering."""
        self.columns = self.slice_rows(slice(self.row_count))
        for field in self.fields:
            if field.kind == "cluster":
                self.columns[field.alias] = _encode_identities(self.get_identities()[field.alias])

    def get_identities(self) -> pl.DataFrame:
        """Return the id and cluster columns in their original row order."""
        if not self._identities:
            return pl.DataFrame()
        return pl.concat(self._identities, how="vertical_relaxed")

    def decode_clusters(self, field: Field, numbers: pl.Series) -> pl.Series:
        """Return the cluster values that the encoded `numbers` represent."""
        clusters = self.get_identities()[field.alias]
        if _is_exact_as_float(clusters):
            return numbers.cast(pl.Int64)
        return clusters.gather(numbers.cast(pl.Int64))

    def drain_batches(self) -> Iterator[pl.DataFrame]:
        """Yield the rows as typed batches, for an engine that can spill, and leave the table empty."""
        blocks = self.list_blocks()
        identities = self.get_identities().drop(FILTER_COLUMN, strict=False)
        aliases = self._add_filter_column([field.alias for field in self.fields], self.columns)
        self.columns = {}
        self._identities = []
        for block, span in zip(blocks, split_into_slices(self.row_count, BLOCK_ROWS)):
            # Copy, so that a batch does not keep an entire column alive.
            rows = pl.DataFrame({alias: values.copy() for alias, values in block.items()}, nan_to_null=True)
            yield rows.hstack(identities[span].get_columns()).select(aliases)

    def slice_rows(self, span: slice) -> Block:
        return {alias: values[span] for alias, values in self.columns.items()}

    def list_blocks(self, min_rows: int = 0) -> list[Block]:
        """Return views of all rows, in blocks of max(BLOCK_ROWS, `min_rows`) rows."""
        return [self.slice_rows(span) for span in split_into_slices(self.row_count, max(BLOCK_ROWS, min_rows))]

    def get_reorderable_table(self, aliases: Collection[str]) -> ColumnTable:
        """Return this table or, if `aliases` are at most a third of its bytes, a copy of only those columns.

        Reordering moves every column, so without the copy each of many scores would move all the others.
        """
        selected_bytes = sum(self.columns[alias].itemsize for alias in aliases)
        if 3 * selected_bytes > sum(values.itemsize for values in self.columns.values()):
            return self
        projection = copy.copy(self)
        projection.columns = {alias: self.columns[alias].copy() for alias in aliases}
        return projection

    @contextmanager
    def add_work_columns(self, aliases: Collection[str]) -> Iterator[None]:
        """Add uninitialised float columns called `aliases` for the duration of the context."""
        original_columns = self.columns
        self.columns = original_columns | {alias: np.empty(self.row_count) for alias in aliases}
        try:
            yield
        finally:
            self.columns = original_columns


def convert_to_block(batch: pl.DataFrame, fields: Sequence[Field]) -> Block:
    """Convert one typed batch to a block, without a table."""
    block = {}
    if FILTER_COLUMN in batch:
        block[FILTER_COLUMN] = batch[FILTER_COLUMN].to_numpy()
    for field in fields:
        values = batch[field.alias]
        if field.is_category:
            block[field.alias] = encode_values(values, field)
        elif field.is_identity:
            block[field.alias] = _encode_identities(values)
        else:
            block[field.alias] = values.to_numpy()
    return block


def _is_exact_as_float(identities: pl.Series) -> bool:
    return identities.dtype.is_integer() and is_exact_as_float(identities)


def _encode_identities(identities: pl.Series) -> Array:
    """Return a float for each identity: its value if that is exact, and otherwise the index of its first row."""
    if not _is_exact_as_float(identities):
        first_row = pl.when(pl.col("identity").is_not_null()).then(pl.col("index").min().over("identity"))
        identities = identities.to_frame("identity").with_row_index().select(first_row).to_series()
    return identities.cast(pl.Float64).to_numpy(writable=True)

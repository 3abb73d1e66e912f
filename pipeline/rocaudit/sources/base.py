"""The `Source` interface, and the types that all sources share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from pathlib import Path
from typing import Any

import polars as pl

from rocaudit import limits
from rocaudit.config.names import normalize_name
from rocaudit.errors import InputError, NoSuchColumnError, quote_value
from rocaudit.sources.fields import FILTER_COLUMN, Field, conform_batch
from rocaudit.sources.nested import is_nested_in
from rocaudit.sources.parsing.numbers import NumberFormat, parse_number_columns
from rocaudit.sources.parsing.numeric_dates import get_numeric_date_format

type FilterMaskProvider = Callable[[int], pl.Series]  # takes a row count; returns the --where mask of the next rows


@dataclass(frozen=True)
class ReadOptions:
    """Options for reading a source. Column names are normalized with `normalize_name`."""

    requested_columns: frozenset[str] = frozenset()  # the header is the row that matches the most of these
    code_columns: frozenset[str] = frozenset()  # columns that stay strings even if their values look numeric
    count_columns: frozenset[str] = frozenset()  # count columns, which a totals row would sum
    label_columns: frozenset[str] = frozenset()  # label columns, in which a token such as NA means missing
    encoding: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    sheet: str | None = None
    separator: str | None = None


class StorageType(Enum):
    """The class of a column's stored data type."""

    TEXT = auto()
    SCALAR = auto()  # numbers, dates or booleans
    ENCODED = auto()  # converted to strings on reading: binary data and pandas periods
    UNSUPPORTED = auto()  # such as a list or an interval
    STRUCT = auto()  # its fields are columns too, with dotted names


@dataclass(frozen=True)
class InputFingerprint:
    """Identifies the exact content of the file or table that was read."""

    sha256: str | None = None
    fingerprint: str | None = None
    version: int | None = None


@dataclass(frozen=True)
class SkippedInput:
    """A file or a set of partitions that was not read."""

    name: str
    reason: str
    rows: int | None = None  # None unless known without reading the data


class Source(ABC):
    """A table with named columns."""

    name: str
    columns: list[str]
    read_options = ReadOptions()
    row_count: int | None = None  # for some formats, None until the source has been read
    has_types = True  # False if numbers and dates may be stored as strings
    where_dialect = "duckdb"  # the SQL dialect of --where
    database_names: Mapping[str, str] = frozendict()  # by column, if the driver changes a name's letter case
    point_is_decimal = True  # whether the point in 1.250 is known to be a decimal mark
    is_ordered = True  # whether every read returns the rows in the same order
    needs_type_inference = False  # whether types are inferred for string columns before SQL reads them
    skipped_inputs: Sequence[SkippedInput] = ()
    all_partition_keys: Sequence[pl.Series] = ()  # the keys of all partitions, set when some are pruned

    @abstractmethod
    def read_batches(self, fields: Sequence[Field]) -> Iterator[pl.DataFrame]:
        """Yield batches of the stored values of `fields`, with their aliases as column names."""

    def locate_row(self, row_index: int) -> str | None:
        """Return a location such as "line 12" for the 0-based `row_index`, or None if rows have no fixed location."""
        return f"row {row_index + 1:,}"

    def get_storage_types(self) -> Mapping[str, StorageType]:
        """Return the storage type of each column whose type is known without reading it."""
        return {}

    def get_struct_columns(self) -> list[str]:
        return [name for name, storage_type in self.get_storage_types().items() if storage_type is StorageType.STRUCT]

    def get_string_columns(self) -> Sequence[str]:
        """Return the columns whose declared type is string. SQL sees them untrimmed, as in one Parquet file."""
        return ()

    def iterate_parts(self, fields: Sequence[Field], number_columns: Mapping[str, str]) -> Iterator[Source]:
        """Yield consecutive parts of the table, each with one number format.

        `number_columns` maps the alias of each field that will be parsed as numbers to its column name.
        """
        yield self

    def get_concatenated_files(self) -> Sequence[Source]:
        """Return the files whose rows, in this order, are the table's. Other sources, such as a query, return none."""
        return []

    def list_files(self) -> list[tuple[Path, Source]]:
        """Return the path and the source of each file or versioned table that is read."""
        return []

    def get_fingerprint(self) -> InputFingerprint:
        """Return the fingerprint of a source that `list_files` returned."""
        return InputFingerprint()

    def verify_unchanged(self) -> None:
        """Raise RunError if a file has changed since it was opened, because results could mix both versions."""
        for _, reader in self.list_files():
            if reader is not self:
                reader.verify_unchanged()

    def read_fields(
        self, fields: Sequence[Field], mask_provider: FilterMaskProvider | None = None
    ) -> Iterator[pl.DataFrame]:
        """Yield typed batches: numbers as floats, and categories as categorical strings or integer-backed values.

        If `mask_provider` is given, each batch has a FILTER_COLUMN with its mask.
        """

        def conform_types(batch: pl.DataFrame) -> pl.DataFrame:
            if mask_provider:
                batch = batch.with_columns(mask_provider(batch.height).alias(FILTER_COLUMN))
            if numeric_format := get_numeric_date_format(self.read_options.date_format):
                dates = [batch[field.alias] for field in fields if field.kind == "date"]
                batch = batch.with_columns(*map(numeric_format.truncate_to_days, dates))
            return conform_batch(batch, fields, self.name)

        batches = map(conform_types, self.count_batch_rows(self.read_batches(fields)))
        return parse_number_columns(
            batches, map_number_columns(fields), self.create_number_format(), self.format_row_location
        )

    def create_number_format(self) -> NumberFormat:
        return NumberFormat(self.read_options.decimal, self.point_is_decimal)

    def count_batch_rows(self, batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        row_count = 0
        for batch in batches:
            row_count += batch.height
            yield batch
        self.row_count = row_count

    def format_row_location(self, row_index: int) -> str:
        location = self.locate_row(row_index)
        return f"{self.name}, {location}" if location else self.name

    def locate_first_match(self, fields: Sequence[Field], condition: Callable[[pl.DataFrame], pl.Series]) -> str | None:
        """Return the location of the first unfiltered row that meets `condition`. This rereads the source; use it
        for errors.
        """
        if self.locate_row(0) is None:
            return None
        row_offset = 0
        for batch in filter(len, self.read_fields(fields)):
            is_match = condition(batch)
            if FILTER_COLUMN in batch:
                is_match &= batch[FILTER_COLUMN]
            if is_match.any():
                return self.locate_row(row_offset + is_match.arg_true()[0])
            row_offset += batch.height
        return None

    def has_column(self, name: str) -> bool:
        return normalize_name(name) in map(normalize_name, self.columns)

    def get_column_index(self, name: str) -> int:
        """Return the index of column `name`. An exact match takes precedence over one that differs in case or
        spaces.
        """
        if len(self.columns) > limits.MAX_COLUMNS:
            raise InputError(f"{self.name}: it has {len(self.columns):,} columns; the limit is {limits.MAX_COLUMNS:,}.")
        matches = _build_column_index(tuple(self.columns)).get(name.strip(), [])
        if not matches:
            normalized_name = normalize_name(name)
            matches = [index for index, column in enumerate(self.columns) if normalize_name(column) == normalized_name]
        if not matches:
            raise NoSuchColumnError(self.name, name, self.columns)
        if len(matches) > 1:
            hint = (
                ", counting nested fields" if is_nested_in(self.columns[matches[0]], self.get_struct_columns()) else ""
            )
            raise InputError(
                f"{self.name}: {len(matches)} columns are named {quote_value(name)}{hint}. Rename all but one."
            )
        return matches[0]

    def resolve_column(self, name: str) -> str:
        return self.columns[self.get_column_index(name)]


class PartitionedSource(Source):
    """A source in which each file has a single value of the partition keys, known without opening the file."""

    has_typed_keys = False  # whether a schema declares the key types; directory names do not

    @abstractmethod
    def get_partition_keys(self) -> pl.DataFrame:
        """Return a frame with a row for each file and a column for each partition key."""

    def reconcile_keys(self, keys: pl.DataFrame, is_kept: pl.Series) -> pl.DataFrame:
        """Return `keys` cast to the types stored in the files, without any key that the stored values contradict."""
        return keys

    @abstractmethod
    def skip_files(self, skip_mask: pl.Series) -> list[int | None]:
        """Exclude the files selected by `skip_mask`. Return the row count of each, or None if that needs a read."""


@lru_cache(maxsize=8)
def _build_column_index(columns: tuple[str, ...]) -> dict[str, list[int]]:
    """Map each column name to its indices. Readers look up every field in every batch, so this is cached."""
    indices_by_name: dict[str, list[int]] = {}
    for index, column in enumerate(columns):
        indices_by_name.setdefault(column.strip(), []).append(index)
    return indices_by_name


def map_number_columns(fields: Sequence[Field]) -> dict[str, str]:
    """Map the alias of each numeric field to its column name."""
    return {field.alias: field.column for field in fields if field.is_number}


def group_batches(batches: Iterable[Any], min_row_count: int) -> Iterator[list[Any]]:
    """Group consecutive Arrow batches or polars frames of one schema until they reach `min_row_count` rows.

    Each batch has a fixed processing overhead, so fewer, larger batches are faster.
    """
    group: list[Any] = []
    group_row_count = 0
    for batch in batches:
        if group and (group_row_count >= min_row_count or batch.schema != group[0].schema):
            yield group
            group, group_row_count = [], 0
        group.append(batch)
        group_row_count += len(batch)
    if group:
        yield group

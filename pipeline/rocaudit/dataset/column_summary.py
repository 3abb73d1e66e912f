"""Bounded summaries of whole columns, over the rows that --where keeps. No summary depends on row order."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import batched, islice

import polars as pl

from rocaudit.limits import MAX_EXACT_INTEGER
from rocaudit.sources.base import Source
from rocaudit.sources.databases.base import SqlSource
from rocaudit.sources.fields import FILTER_COLUMN, Field, is_text
from rocaudit.sources.parsing import numbers

MAX_DISCRETE_VALUES = 50  # a numeric column with more distinct values is treated as continuous
MAX_NUMBERS = 20_000
MAX_STRINGS = 5_000
_PREVIEW_ROWS = 5_000
_COLUMNS_PER_QUERY = 500  # PostgreSQL allows 1,664 expressions in a SELECT list
_NAN = "CAST('NaN' AS FLOAT)"


def _count_values(values: pl.Series) -> pl.DataFrame:
    return values.alias("value").value_counts(name="rows").cast({"rows": pl.Int64})


def _merge_counts(counts: pl.DataFrame, values: pl.Series) -> pl.DataFrame:
    return pl.concat([counts, _count_values(values)]).group_by("value").sum()


@dataclass
class NumberSummary:
    """A summary of a numeric column. `counts` has the lowest MAX_NUMBERS distinct values, ascending, each `value`
    with its exact count of `rows`.
    """

    counts: pl.DataFrame = field(default_factory=lambda: _count_values(pl.Series(dtype=pl.Float64)))
    maximum: float = -math.inf
    is_integer: bool = True
    has_nans: bool = False  # in a database, which orders NaN above every number

    @property
    def is_continuous(self) -> bool:
        """Whether there are fractions and many distinct values. This is final, so updates stop once it is true."""
        return not self.is_integer and self.counts.height > MAX_DISCRETE_VALUES

    def add_values(self, values: pl.Series) -> None:
        if self.is_continuous:
            return
        values = values.cast(pl.Float64).fill_nan(None).drop_nulls()
        if values.is_empty():
            return
        self.is_integer = self.is_integer and values.is_finite().all() and (values == values.floor()).all()
        self.maximum = max(self.maximum, values[values.arg_max() or 0])
        if self.counts.height == MAX_NUMBERS:
            values = values.filter(values <= self.counts["value"][-1])
        self.counts = _merge_counts(self.counts, values).bottom_k(MAX_NUMBERS, by="value").sort("value")


@dataclass
class ColumnSummary:
    """`string_counts` has up to MAX_STRINGS distinct strings, each `value` with its exact number of `rows`.

    They are those with the lowest hashes or, in a database, the first in byte order.
    """

    dtypes: set[pl.DataType] = field(default_factory=set)  # several if the files of one table disagree
    string_counts: pl.DataFrame = field(default_factory=lambda: _count_values(pl.Series(dtype=pl.String)))
    numbers: NumberSummary = field(default_factory=NumberSummary)

    @property
    def is_complete(self) -> bool:
        """Whether further rows of the same types would change nothing."""
        needs_values = (is_text(dtype) or dtype.is_numeric() for dtype in self.dtypes)
        return self.numbers.is_continuous or bool(self.dtypes and not any(needs_values))

    def add_values(self, values: pl.Series) -> None:
        if values.dtype != pl.Null:
            self.dtypes.add(values.dtype)
        if values.dtype.is_numeric():
            self.numbers.add_values(values)
        elif is_text(values.dtype):
            self._add_strings(values.drop_nulls().cast(pl.String))

    def _add_strings(self, strings: pl.Series) -> None:
        if self.string_counts.height == MAX_STRINGS:
            strings = strings.filter(strings.hash() <= self.string_counts["value"].hash().max())
        self.string_counts = _merge_counts(self.string_counts, strings).bottom_k(MAX_STRINGS, by=pl.col("value").hash())


def summarize_columns(source: Source, columns: Sequence[str]) -> dict[str, ColumnSummary]:
    """Summarize each of `columns`. A column whose first rows show that it is continuous is not read further."""
    summaries = {Field(column, "stored", f"stored_{index}"): ColumnSummary() for index, column in enumerate(columns)}
    if isinstance(source, SqlSource):
        _query_summaries(source, summaries)
    elif summaries:
        _scan_summaries(source, summaries)
    return {column_field.column: summary for column_field, summary in summaries.items()}


def summarize_numeric_text(source: Source, decimal_marks: Mapping[str, str]) -> dict[str, NumberSummary]:
    """Summarize text columns as numbers. `decimal_marks` gives each column's decimal mark."""
    summaries = {
        Field(column, "stored", f"stored_{index}"): NumberSummary() for index, column in enumerate(decimal_marks)
    }
    for batch in _read_kept_rows(source, list(summaries)):
        for column_field, summary in summaries.items():
            values = batch[column_field.alias]
            if is_text(values.dtype):
                values, _ = numbers.parse_numbers(values.cast(pl.String), decimal_marks[column_field.column])
            summary.add_values(values)
    return {column_field.column: summary for column_field, summary in summaries.items()}


def _read_kept_rows(source: Source, fields: Sequence[Field]) -> Iterator[pl.DataFrame]:
    if fields:
        for batch in filter(len, source.read_fields(fields)):
            yield batch.filter(FILTER_COLUMN) if FILTER_COLUMN in batch else batch


def _scan_summaries(source: Source, summaries: dict[Field, ColumnSummary]) -> None:
    for batch in islice(_read_kept_rows(source, list(summaries)), 1):
        for column_field, summary in summaries.items():
            summary.add_values(batch[column_field.alias].head(_PREVIEW_ROWS))
    pending = {column_field: ColumnSummary() for column_field, summary in summaries.items() if not summary.is_complete}
    for batch in _read_kept_rows(source, list(pending)):
        for column_field, summary in pending.items():
            summary.add_values(batch[column_field.alias])
    summaries.update(pending)


def _select_kept_rows(source: SqlSource, fields: Sequence[Field], expressions: str) -> str:
    condition = f" WHERE {FILTER_COLUMN} = 1" if source.where else ""
    return f"SELECT {expressions} FROM ({source.render_projection(fields)}) p{condition}"


def _query_counts(source: SqlSource, column_field: Field, expression: str, limit: int) -> pl.DataFrame:
    """Return the `limit` lowest distinct non-null values of `expression`, with their row counts."""
    values = _select_kept_rows(source, [column_field], f"{expression} AS x")
    sql = f"SELECT x, count(*) AS n FROM ({values}) v WHERE x IS NOT NULL GROUP BY x ORDER BY x LIMIT {limit}"
    return pl.concat(source.fetch_batches(sql, limit)).select(value="x", rows=pl.col("n").cast(pl.Int64))


def _query_summaries(source: SqlSource, summaries: Mapping[Field, ColumnSummary]) -> None:
    numeric = []
    for column_field, summary in summaries.items():
        dtype = source.get_dtype(column_field)
        if dtype != pl.Null:
            summary.dtypes.add(dtype)
        if dtype.is_numeric():
            numeric.append((Field(column_field.column, "number", column_field.alias), summary.numbers))
        elif is_text(dtype):
            counts = _query_counts(source, column_field, column_field.alias, MAX_STRINGS)
            summary.string_counts = counts.cast({"value": pl.String})
    for chunk in batched(numeric, _COLUMNS_PER_QUERY, strict=False):
        _query_numbers(source, dict(chunk))


def _query_numbers(source: SqlSource, summaries: Mapping[Field, NumberSummary]) -> None:
    fields = list(summaries)
    doubles = {column_field.alias: f"CAST({column_field.alias} AS {source.dialect.double})" for column_field in fields}
    preview_sql = _select_kept_rows(
        source, fields, ", ".join(f"{expression} AS {alias}" for alias, expression in doubles.items())
    )
    preview = pl.concat(source.fetch_batches(f"{preview_sql} LIMIT {_PREVIEW_ROWS}", _PREVIEW_ROWS))
    aggregates = ", ".join(
        f"count(CASE WHEN {expression} = {_NAN} THEN 1 END) AS nans_{alias}, "
        f"max(NULLIF({expression}, {_NAN})) AS max_{alias}, "
        # Spark's floor() returns BIGINT, which overflows. Values above MAX_EXACT_INTEGER have no fraction.
        f"count(CASE WHEN abs({expression}) < {MAX_EXACT_INTEGER} "
        f"THEN CASE WHEN {expression} <> floor({expression}) THEN 1 END END) AS fractions_{alias}"
        for alias, expression in doubles.items()
    )
    totals = pl.concat(source.fetch_batches(_select_kept_rows(source, fields, aggregates), 1)).row(0, named=True)
    for column_field, summary in summaries.items():
        alias = column_field.alias
        summary.has_nans = totals[f"nans_{alias}"] > 0
        summary.add_values(preview[alias])
        if summary.is_continuous or preview.height < _PREVIEW_ROWS or totals[f"max_{alias}"] is None:
            continue
        summary.counts = _query_counts(source, column_field, f"NULLIF({doubles[alias]}, {_NAN})", MAX_NUMBERS)
        summary.maximum = totals[f"max_{alias}"]
        is_finite = math.isfinite(summary.maximum - summary.counts["value"][0])
        summary.is_integer = is_finite and not totals[f"fractions_{alias}"]

"""Convert string columns to numbers, booleans and dates for SQL. Inferring the types takes one extra pass."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial

import polars as pl

from rocaudit.config.names import normalize_name
from rocaudit.errors import InputError, quote_value
from rocaudit.messages import OptionName
from rocaudit.sources.base import Source, StorageType
from rocaudit.sources.fields import Field, decode_binary, is_text
from rocaudit.sources.parsing.dates import is_excel
from rocaudit.sources.parsing.numbers import is_missing, parse_number_columns
from rocaudit.sources.parsing.numeric_dates import (
    NUMBER_PATTERN,
    NumericDateFormat,
    get_numeric_date_format,
    parse_numeric_dates,
    suggest_numeric_date_formats,
)
from rocaudit.sources.parsing.type_inference import ColumnTypeCandidates, convert_to_timestamps, trim_strings
from rocaudit.sql_support.parsing import list_identifiers

type Cast = Callable[[pl.Series], pl.Series]


def read_typed_for_sql(
    source: Source, fields: Sequence[Field], sql: str, string_columns: Collection[str] | None = None
) -> Iterator[pl.DataFrame]:
    """Yield the batches of `fields`, with types inferred for the columns that `sql` or an option names.

    Columns in `string_columns` (default: `source.get_string_columns()`) that are not converted to another type
    keep their stored, untrimmed values.
    """
    string_names = set(map(normalize_name, source.get_string_columns() if string_columns is None else string_columns))
    sql_names = set(map(normalize_name, list_identifiers(sql)))
    trim_batch = partial(
        _trim_batch,
        label_aliases={
            field.alias for field in fields if normalize_name(field.column) in source.read_options.label_columns
        },
    )
    number_columns: dict[str, str] = {}
    casts: dict[str, Cast] = {}
    for field in fields:
        if normalize_name(field.column) in sql_names and (cast := _find_numeric_date_cast(source, field, sql)):
            casts[field.alias] = cast
    numeric_date_aliases = set(casts)
    other_fields = [field for field in fields if field.alias not in casts]
    for field, candidates in _infer_column_types(source, other_fields, sql_names, trim_batch).items():
        name = normalize_name(field.column)
        if candidates.is_serial_date and not candidates.is_empty:
            candidates.is_serial_date = _are_excel_dates(source, field, sql)
        dates = candidates.parse_days(partial(_describe_cell, source, field))
        if dates:
            casts[field.alias] = partial(convert_to_timestamps, dates=dates)
        elif name in string_names and (candidates.is_empty or _is_compared_with_string(field, sql)):
            continue
        elif candidates.is_integer:
            casts[field.alias] = _cast_to_integer
        elif candidates.is_boolean and name in sql_names:
            casts[field.alias] = _cast_to_boolean
        elif candidates.is_number and name not in source.read_options.code_columns:
            number_columns[field.alias] = field.column
    verbatim_aliases = {field.alias for field in fields if normalize_name(field.column) in string_names} - {
        *casts,
        *number_columns,
    }
    for part in source.iterate_parts(fields, number_columns):
        batches = (
            trim_batch(batch).with_columns(decode_binary(batch[alias]) for alias in verbatim_aliases)
            for batch in part.read_batches(fields)
        )
        for batch in parse_number_columns(
            batches, number_columns, part.create_number_format(), part.format_row_location
        ):
            yield _cast_batch(batch.cast(dict.fromkeys(numeric_date_aliases, pl.String)), casts)


def _infer_column_types(
    source: Source, fields: Sequence[Field], sql_names: set[str], trim_batch: Callable[[pl.DataFrame], pl.DataFrame]
) -> dict[Field, ColumnTypeCandidates]:
    storage_types = source.get_storage_types()
    candidates_by_field = {
        field: ColumnTypeCandidates(
            source.read_options.date_format, should_detect_dates=normalize_name(field.column) in sql_names
        )
        for field in fields
        if normalize_name(field.column) in source.read_options.requested_columns
        and storage_types.get(field.column) is not StorageType.SCALAR
    }
    if not candidates_by_field:
        return {}
    for batch in map(trim_batch, source.read_batches(list(candidates_by_field))):
        for field, candidates in candidates_by_field.items():
            if batch[field.alias].dtype == pl.String:
                candidates.update_candidates(batch[field.alias])
    # Include the keys of pruned partitions, so that pruning does not change the inferred type.
    for field, candidates in candidates_by_field.items():
        for keys in source.all_partition_keys:
            if normalize_name(keys.name) == normalize_name(field.column) and keys.dtype == pl.String:
                candidates.update_candidates(trim_strings(keys))
    return candidates_by_field


def _are_excel_dates(source: Source, field: Field, sql: str) -> bool:
    """Return whether --date-format is excel and `sql` does not compare `field` with a number.

    A value such as 45000 may be a serial date or an amount.
    """
    comparison = rf'(?i)(?<!\w){re.escape(field.column)}"?\s*(?:[<>=!]+|between)\s*'
    return is_excel(source.read_options.date_format) and not re.search(comparison + r"-?\d", sql)


def _find_numeric_date_cast(source: Source, field: Field, sql: str) -> Cast | None:
    """Return the conversion for a column of numbers that `sql` compares with a date literal."""
    comparison = rf"""(?i)(?<!\w){re.escape(field.column)}"?\s*(?:[<>=!]+|between)\s*(date|timestamp)?\s*'\d{{4}}-"""
    if not re.search(comparison, sql):
        return None
    batches = (batch[field.alias].drop_nulls() for batch in source.read_batches([field]))
    values = next(filter(len, batches), pl.Series())
    if not (values.dtype.is_numeric() or is_text(values.dtype)):
        return None
    strings = trim_strings(values).drop_nulls()
    numbers = strings.filter(~is_missing(strings)).unique().sort().to_list()
    if not all(re.match(NUMBER_PATTERN, number) for number in numbers):
        return None
    numeric_format = get_numeric_date_format(source.read_options.date_format)
    if numeric_format and parse_numeric_dates(numbers, numeric_format):
        return partial(_convert_numeric_dates, source=source, field=field, numeric_format=numeric_format)
    if suggestion := suggest_numeric_date_formats(numbers):
        raise InputError(
            t"{source.name}: column {quote_value(field.column)} contains numbers, but is compared with a date. "
            t"{suggestion}"
        )
    return None


def _convert_numeric_dates(
    strings: pl.Series, source: Source, field: Field, numeric_format: NumericDateFormat
) -> pl.Series:
    timestamps = numeric_format.convert_to_datetimes(strings)
    invalid = strings.filter(timestamps.is_null() & strings.is_not_null() & ~is_missing(strings))
    if len(invalid):
        date_format = source.read_options.date_format
        raise InputError(
            t"{_describe_cell(source, field, invalid[0])}, which is not a date in "
            t"{OptionName('date_format', date_format)}."
        )
    return timestamps


def _is_compared_with_string(field: Field, sql: str) -> bool:
    operator = r"(?:[<>=!]+|(?:not\s+)?(?:between|i?like|in\s*\()|is\s+(?:not\s+)?distinct\s+from)"
    return bool(re.search(rf"""(?i)(?<!\w){re.escape(field.column)}"?\s*{operator}\s*'""", sql))


def _trim_batch(batch: pl.DataFrame, label_aliases: set[str]) -> pl.DataFrame:
    """Trim strings, and replace empty strings, and missing-value tokens in `label_aliases`, with null."""
    columns = []
    for column in map(decode_binary, batch):
        if is_text(column.dtype):
            column = trim_strings(column)
        if column.dtype == pl.String and column.name in label_aliases:
            column = column.set(is_missing(column).fill_null(False), None)
        columns.append(column)
    return pl.DataFrame(columns)


def _cast_batch(batch: pl.DataFrame, casts: Mapping[str, Cast]) -> pl.DataFrame:
    columns = []
    for column in batch:
        if column.name in casts and column.dtype == pl.String:
            column = casts[column.name](column).alias(column.name)
        columns.append(column)
    return pl.DataFrame(columns)


def _cast_to_integer(strings: pl.Series) -> pl.Series:
    return strings.cast(pl.Int64)


def _cast_to_boolean(strings: pl.Series) -> pl.Series:
    return strings.str.to_lowercase() == "true"


def _describe_cell(source: Source, field: Field, text: str) -> str:
    return f"{source.name}: column {quote_value(field.column)} contains {quote_value(text)}"

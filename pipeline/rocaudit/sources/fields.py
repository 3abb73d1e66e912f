"""Describe the columns that a run requests, and convert each kind of field to its canonical type."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from rocaudit.errors import InputError, quote_value
from rocaudit.limits import MAX_EXACT_INTEGER
from rocaudit.messages import OptionName
from rocaudit.sources.parsing.dates import strip_time
from rocaudit.sources.parsing.normalization import cast_to_string, normalize_strings, replace_booleans, widen_float32
from rocaudit.sources.parsing.numbers import INEXACT_INTEGER_TEXT, is_missing

FieldKind = Literal["number", "count", "band", "label", "grade", "key", "date", "id", "cluster", "stored"]

FILTER_COLUMN = "kept"  # the mask of the rows that --where keeps
# Added by a source with outcome windows or joined outcomes. It is empty if the row's outcome is usable, and otherwise
# contains the reason, such as "pending".
OUTCOME_STATUS_COLUMN = "rocaudit_standing"
_VALID_DAY_RANGE = range(-719_162, 2_932_897)  # the years 1 to 9999, counted from 1970
_UNITS_PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}


@dataclass(frozen=True)
class Field:
    column: str
    kind: FieldKind
    alias: str
    is_rank_only: bool = False  # whether no value is compared with an edge or with a value of another type
    parses_booleans: bool = False  # whether a number field reads the strings true and false as 1 and 0
    # polars frees a type's categories with its last series. This empty series keeps them for the field's lifetime.
    _categories: pl.Series = dataclasses.field(
        default_factory=lambda: pl.Series(dtype=create_categorical_type()), init=False, compare=False, repr=False
    )

    @property
    def category_type(self) -> pl.Categorical:
        """The categorical type of this field's strings. No other field shares its categories."""
        assert isinstance(self._categories.dtype, pl.Categorical)
        return self._categories.dtype

    @property
    def is_number(self) -> bool:
        return self.kind in ("number", "count", "band")

    @property
    def is_category(self) -> bool:
        return self.kind in ("label", "grade", "key", "date")

    @property
    def is_identity(self) -> bool:
        return self.kind in ("id", "cluster")

    @property
    def widens_float32(self) -> bool:
        """Whether a float32 is read as its shortest decimal. That preserves order, so ranking skips the cost."""
        return self.kind in ("number", "band") and not self.is_rank_only

    @property
    def is_read_when_filtered(self) -> bool:
        """Whether the field is needed for rows that --where drops, which are still counted per segment."""
        return self.kind in ("key", "date", "band", "count")


def is_text(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.String | pl.Categorical | pl.Enum)


def get_integer_range(integers: pl.Series) -> tuple[int, int]:
    return int(str(integers.min() or 0)), int(str(integers.max() or 0))


def is_exact_as_float(values: pl.Series) -> bool:
    """Return whether all integer or decimal `values` are within MAX_EXACT_INTEGER of zero."""
    extremes: list[Any] = [values.min() or 0, values.max() or 0]
    return all(-MAX_EXACT_INTEGER <= end <= MAX_EXACT_INTEGER for end in extremes)


def get_identity_limit(dtype: pl.DataType) -> int:
    """Return the smallest value of a float type to which two integers round."""
    return 2**24 if dtype == pl.Float32 else MAX_EXACT_INTEGER


def _is_in_date_range(values: pl.Series) -> bool:
    units_per_day = 1
    if isinstance(values.dtype, pl.Datetime):
        units_per_day = 86_400 * _UNITS_PER_SECOND[values.dtype.time_unit]
    return all(end // units_per_day in _VALID_DAY_RANGE for end in get_integer_range(values.to_physical()))


def conform_batch(batch: pl.DataFrame, fields: Sequence[Field], source_name: str) -> pl.DataFrame:
    """Validate each field and convert it to its kind's type. Numeric strings are left to `parse_number_columns`."""
    is_kept = batch[FILTER_COLUMN].cast(pl.Boolean) if FILTER_COLUMN in batch else None
    columns = [] if is_kept is None else [is_kept]
    for field in fields:
        values = batch[field.alias]
        if field.kind == "stored":
            columns.append(values)
            continue
        if not field.is_identity:
            values = decode_binary(values)
        validate_type(field, values.dtype, source_name)
        if is_kept is not None and not field.is_read_when_filtered:
            values = pl.select(pl.when(is_kept).then(values)).to_series()
        _validate_range(field, values, source_name)
        columns.append(_conform_column(values, field).alias(field.alias))
    return pl.DataFrame(columns)


def decode_binary(values: pl.Series) -> pl.Series:
    """Return binary `values` as strings if they are valid UTF-8 without NUL bytes, and otherwise unchanged.

    Hive and Impala write Parquet strings without the string annotation.
    """
    if values.dtype != pl.Binary:
        return values
    try:
        strings = values.cast(pl.String)
    except pl.exceptions.ComputeError:
        return values
    return values if strings.str.contains("\0").any() else strings


def validate_type(field: Field, dtype: pl.DataType, source_name: str) -> None:
    subject = f"{source_name}: column {quote_value(field.column)}"
    if field.is_number and (element := _render_vector_element(field.column, dtype)):
        raise InputError(
            t"{subject} has several numbers in each row. Select the positive class, as in {OptionName('query')} "
            t"'SELECT *, {element} AS p FROM source' {OptionName('score')} p. Elements count from 1."
        )
    is_unsupported = (
        dtype.is_nested()
        or isinstance(dtype, pl.Object | pl.Duration | pl.BaseExtension)
        or (field.is_number and dtype.is_temporal())
        or (dtype == pl.Binary and not field.is_identity)
    )
    if is_unsupported:
        expected = "numbers" if field.is_number else "scalar values"
        raise InputError(f"{subject} must contain {expected}, but its type is {dtype}.")


def _render_vector_element(column: str, dtype: pl.DataType) -> str | None:
    """Return SQL for the second element of a vector column (a list, or a Spark ML struct), else None."""
    name = column if column.isidentifier() else f'"{column}"'
    if isinstance(dtype, pl.List | pl.Array):
        return f"{name}[2]"
    if isinstance(dtype, pl.Struct) and "values" in dtype.to_schema():
        return f"{name}.values[2]"
    return None


def _validate_range(field: Field, values: pl.Series, source_name: str) -> None:
    dtype = values.dtype
    if field.is_number and (dtype.is_integer() or dtype.is_decimal()) and not is_exact_as_float(values):
        raise InputError(f"{source_name}: column {quote_value(field.column)} has {INEXACT_INTEGER_TEXT}")
    if field.is_identity and dtype.is_float():
        limit = get_identity_limit(dtype)
        if (values.fill_nan(None).abs() >= limit).any():
            raise InputError(
                f"{source_name}: column {quote_value(field.column)} is an id, cluster or join key of type {dtype} "
                f"with values of {limit:,} or more, where distinct integers round to one float. "
                "Store it as integers or text."
            )
    if isinstance(dtype, pl.Date | pl.Datetime) and not _is_in_date_range(values):
        raise InputError(
            t"{source_name}: column {quote_value(field.column)} has dates outside the years 1 to 9999, "
            t"such as infinity. "
            t"Replace them in a {OptionName('query')}."
        )


def _conform_column(values: pl.Series, field: Field) -> pl.Series:
    if field.parses_booleans and is_text(values.dtype):
        values = replace_booleans(values.cast(pl.String))
    if field.is_number:
        return _conform_number(widen_float32(values) if values.dtype == pl.Float32 and field.widens_float32 else values)
    if field.is_identity:
        return _conform_identity(values, field)
    if field.kind == "date" and values.dtype == pl.Datetime:
        values = values.dt.date()
    elif field.kind == "date" and is_text(values.dtype):
        values = strip_time(values.cast(pl.String))
    return values if is_integer_backed(values.dtype) else cast_to_category(values, field)


def _conform_identity(values: pl.Series, field: Field) -> pl.Series:
    if values.dtype.is_integer():
        return values
    strings = values.bin.encode("hex") if values.dtype == pl.Binary else normalize_strings(cast_to_string(values))
    if field.kind == "cluster":
        # Otherwise all rows without a cluster would form one cluster named NA.
        return pl.select(pl.when(~is_missing(strings)).then(strings)).to_series()
    return strings.replace("", None)


def _conform_number(values: pl.Series) -> pl.Series:
    if is_text(values.dtype):
        return values.cast(pl.String)
    if values.dtype.is_decimal():
        # Casting through a string rounds once, so the result equals the same number read from CSV.
        values = values.cast(pl.String)
    numbers = values.cast(pl.Float64)
    # A sum is the fastest test for NaN.
    if values.dtype.is_float() and math.isnan(numbers.sum()):
        return numbers.fill_nan(None)
    return numbers


def is_integer_backed(dtype: pl.DataType) -> bool:
    """Return whether `dtype` is stored as integers, and a plain cast to string gives its CSV representation."""
    return (dtype.is_integer() and dtype not in (pl.Int128, pl.UInt128)) or dtype in (pl.Boolean, pl.Date)


def cast_to_category(values: pl.Series, field: Field) -> pl.Series:
    """Convert `values` to categorical strings. For speed, only the distinct values are formatted."""
    if is_text(values.dtype) or values.null_count() == len(values):
        return recode_categories(values, field.category_type)
    distinct = values.unique()
    return values.replace_strict(distinct, cast_to_string(distinct).cast(field.category_type))


def create_categorical_type() -> pl.Categorical:
    """Create a categorical type with private categories, which are freed with the last series that uses them.

    The default categories of polars are global, so using them would leave our strings in the host application's.
    """
    return pl.Categorical(pl.Categories.random("rocaudit"))


def recode_categories(strings: pl.Series, dtype: pl.Categorical) -> pl.Series:
    """Convert `strings`, of any string or categorical type, to the categorical `dtype`."""
    if strings.dtype == dtype:
        return strings
    if not isinstance(strings.dtype, pl.Categorical | pl.Enum):
        return strings.cast(pl.String).cast(dtype)
    codes = strings.to_physical()
    max_code = codes.max()
    if not isinstance(max_code, int) or max_code >= len(strings):
        return strings.cast(pl.String).cast(dtype)
    # Hash each category once, rather than once per row.
    categories = pl.int_range(max_code + 1, dtype=pl.UInt32, eager=True).cast(codes.dtype).cat.to(strings.dtype)
    return categories.cast(pl.String).cast(dtype).gather(codes).alias(strings.name)

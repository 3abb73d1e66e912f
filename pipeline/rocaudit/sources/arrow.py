"""Read sources that have an Arrow schema, converting only the requested columns to polars."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import polars as pl
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from rocaudit.errors import InputError, quote_value
from rocaudit.sources.base import Source, StorageType
from rocaudit.sources.fields import Field, create_categorical_type
from rocaudit.sources.nested import ColumnPath, list_column_paths

_STRING_TYPE = re.compile(r"(large_)?string|string_view")
_BINARY_TYPE = re.compile(r"(large_)?binary|binary_view")
_SCALAR_TYPE = re.compile(r"null|bool|u?int\d+|float|double|decimal128.*|date(32|64).*|time(stamp|32|64)\[.*")
_PERIOD_EXTENSION = "pandas.period"


class ArrowSource(Source):
    schema: Any  # a `pyarrow.Schema`

    @cached_property
    def column_paths(self) -> list[ColumnPath]:
        """The path of each of `columns`. Each `data_type` is a `pyarrow.Field`."""
        return list_column_paths(((column.name, column) for column in self.schema), _get_struct_fields)

    @cached_property
    def columns(self) -> list[str]:  # type: ignore[override]
        return [path.name for path in self.column_paths]

    def get_column_path(self, field: Field) -> ColumnPath:
        return self.column_paths[self.get_column_index(field.column)]

    def get_storage_types(self) -> Mapping[str, StorageType]:
        return {
            path.name: StorageType.STRUCT if path.is_parent else _get_storage_type(path.data_type)
            for path in self.column_paths
        }

    def list_stored_names(self, fields: Sequence[Field]) -> list[str]:
        """Return the distinct top-level column names that contain `fields`."""
        return list(dict.fromkeys(self.columns[self.get_column_path(field).root_index] for field in fields))

    def convert_batch(self, batch: Any, fields: Sequence[Field]) -> pl.DataFrame:
        """Convert `fields` of an Arrow batch or table to a frame whose column names are their aliases."""
        columns = {}
        for field in fields:
            path = self.get_column_path(field)
            with translate_conversion_errors(self.name, path.name, path.data_type.type):
                values = extract_arrow_field(batch.column(self.columns[path.root_index]), path.keys)
                columns[field.alias] = convert_arrow_column(values, field, path.data_type.metadata)
        return pl.DataFrame(columns)


def _get_struct_fields(column: Any) -> list[tuple[str, Any]]:
    # Without pandas, its intervals are structs that only their metadata marks as an extension type.
    is_struct = pa.types.is_struct(column.type) and b"ARROW:extension:name" not in (column.metadata or {})
    return [(child.name, child) for child in column.type] if is_struct else []


def extract_arrow_field(column: Any, keys: Sequence[str]) -> Any:
    """Return the field at `keys` of a struct array, null wherever a struct above it is null."""
    if not keys:
        return column
    return pc.struct_field(column, list(keys))


def get_value_type(data_type: Any) -> Any:
    """Return the value type of a dictionary type, and any other `data_type` unchanged."""
    return data_type.value_type if hasattr(data_type, "index_type") else data_type


def _get_storage_type(column: Any) -> StorageType:
    name = str(get_value_type(column.type))
    if frequency := _get_period_frequency(column.type, column.metadata):
        return StorageType.ENCODED if _is_supported_frequency(frequency) else StorageType.UNSUPPORTED
    if _STRING_TYPE.fullmatch(name):
        return StorageType.TEXT
    if _BINARY_TYPE.fullmatch(name):
        return StorageType.ENCODED
    return StorageType.SCALAR if _SCALAR_TYPE.fullmatch(name) else StorageType.UNSUPPORTED


@contextmanager
def translate_conversion_errors(source_name: str, column: str, data_type: object) -> Iterator[None]:
    try:
        yield
    except pa.ArrowException, pl.exceptions.PolarsError, pl.exceptions.PanicException, TypeError:
        raise InputError(
            f"{source_name}: column {quote_value(column)} has the type {data_type}, which cannot be read. "
            "Save it as numbers, dates or text, in pandas with .astype(str)."
        ) from None


def convert_arrow_column(
    column: Any, field: Field | None = None, metadata: Mapping[bytes, bytes] | None = None
) -> pl.Series:
    """Convert an Arrow array to polars. Dictionary strings use the categories of `field`, not the global ones."""
    data_type = column.type
    if hasattr(data_type, "index_type"):
        return _convert_dictionary_array(column, field.category_type if field else create_categorical_type())
    if frequency := _get_period_frequency(data_type, metadata):
        return _format_periods(pl.Series(column.cast("int64")), frequency)
    if "pandas.interval" in f"{data_type}{metadata}":
        raise TypeError("A pandas interval must be converted to a string by pandas.")
    if str(data_type).startswith("decimal256"):
        # polars decimals have at most 38 digits; a string preserves all of them.
        return pl.Series(column.cast("string"))
    if getattr(data_type, "tz", None):
        # Convert to local time, because polars does not support fixed offsets such as +05:30.
        column = pc.local_timestamp(column)
    return pl.Series(column)


def _convert_dictionary_array(column: Any, dtype: pl.Categorical) -> pl.Series:
    """Convert a plain or chunked dictionary array. Strings get the categorical `dtype`; other values are decoded."""
    chunks = getattr(column, "chunks", [column]) or [column.combine_chunks()]
    parts = []
    for chunk in chunks:
        values = pl.Series(chunk.dictionary)
        if values.dtype == pl.String:
            values = values.cast(dtype)
        parts.append(values.gather(pl.Series(chunk.indices)))
    return pl.concat(parts)


def _get_period_frequency(data_type: Any, metadata: Mapping[bytes, bytes] | None) -> str | None:
    """Return the frequency of a pandas period column, or None for any other column.

    Until pandas registers the extension type, the frequency is available only from the field's `metadata`.
    """
    if getattr(data_type, "extension_name", None) == _PERIOD_EXTENSION:
        return str(data_type.freq)
    if metadata and metadata.get(b"ARROW:extension:name") == _PERIOD_EXTENSION.encode():
        return str(json.loads(metadata[b"ARROW:extension:metadata"])["freq"])
    return None


def _is_supported_frequency(frequency: str) -> bool:
    return frequency.partition("-")[0] in ("D", "M", "Q", "Y", "A")


def _format_periods(ordinals: pl.Series, frequency: str) -> pl.Series:
    """Format period `ordinals` (counted from 1970) as pandas does: 2025-01-31, 2025-01, 2025Q1 or 2025."""
    unit = frequency.partition("-")[0]
    if unit == "D":
        return ordinals.cast(pl.Date).cast(pl.String)
    if unit == "M":
        return _format_year(ordinals // 12) + "-" + (ordinals % 12 + 1).cast(pl.String).str.zfill(2)
    if unit == "Q":
        return _format_year(ordinals // 4) + "Q" + (ordinals % 4 + 1).cast(pl.String)
    if unit in ("Y", "A"):
        return _format_year(ordinals)
    raise TypeError(f"Unsupported period frequency: {frequency}.")


def _format_year(years_since_1970: pl.Series) -> pl.Series:
    return (years_since_1970 + 1970).cast(pl.String)

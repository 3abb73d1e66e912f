"""Read in-memory frames: polars, pandas, and any object that exports an Arrow stream."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any

import numpy as np
import polars as pl
lazy import pyarrow as pa

from rocaudit.errors import InputError
from rocaudit.sources.arrow import ArrowSource, convert_arrow_column, translate_conversion_errors
from rocaudit.sources.base import ReadOptions, Source, StorageType
from rocaudit.sources.fields import Field, is_text
from rocaudit.sources.nested import ColumnPath, KeyTree, extract_values, list_column_paths, merge_keys
from rocaudit.sources.python_values import build_series

FRAME_NAME = "the frame"
_BATCH_ROWS = 1 << 20
_STRING_CONVERTED_DTYPES = ("interval", "period")  # pandas dtypes that are read as their string representation


def is_spark_frame(source: object) -> bool:
    return type(source).__module__.startswith("pyspark.sql")


def open_frame(frame: Any, read_options: ReadOptions, ordered: bool = False) -> Source:
    """Return a source for `frame`. If `ordered`, a LazyFrame is collected, so that its row order is stable."""
    with _translate_polars_errors():
        if type(frame).__module__.partition(".")[0] == "pandas" and hasattr(frame, "columns"):
            return PandasFrame(frame, read_options)
        if isinstance(frame, Mapping):
            columns = {name: _isolate_categories(column) for name, column in frame.items()}
            return PolarsFrame(pl.DataFrame(columns, strict=False), read_options)
        if isinstance(frame, pl.LazyFrame) and ordered:
            return PolarsFrame(frame.collect(), read_options)
        if isinstance(frame, pl.DataFrame | pl.LazyFrame):
            return PolarsFrame(frame, read_options)
        return ArrowFrame(frame, read_options)


def _isolate_categories(column: Any) -> Any:
    """Convert a pandas or Arrow categorical `column`, which polars would add to its global categories."""
    if getattr(getattr(column, "dtype", None), "name", None) == "category":
        return convert_pandas_column(sys.modules["pandas"].Series(column))
    if hasattr(getattr(column, "type", None), "index_type"):
        return convert_arrow_column(column)
    return column


@contextmanager
def _translate_polars_errors() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"the frame cannot be evaluated: {str(error).splitlines()[0]}") from None


class PolarsFrame(Source):
    name = FRAME_NAME

    def __init__(self, frame: pl.DataFrame | pl.LazyFrame, read_options: ReadOptions) -> None:
        self._frame, self.read_options = frame, read_options
        self._paths = list_column_paths(frame.collect_schema().items(), _get_struct_fields)
        self.columns = [path.name for path in self._paths]
        if isinstance(frame, pl.DataFrame):
            self.row_count = frame.height

    def read_batches(self, fields: Sequence[Field]) -> Iterator[pl.DataFrame]:
        frame = self._frame
        columns = [
            _select_path(self._paths[self.get_column_index(field.column)]).alias(field.alias) for field in fields
        ]
        if isinstance(frame, pl.DataFrame):
            yield from _slice_columns(frame.select(columns).get_columns())
            return
        with _translate_polars_errors():
            yield from frame.select(columns).collect_batches(chunk_size=_BATCH_ROWS)

    def get_storage_types(self) -> Mapping[str, StorageType]:
        return {
            path.name: StorageType.STRUCT if path.is_parent else _get_polars_storage_type(path.data_type)
            for path in self._paths
        }


def _get_struct_fields(dtype: pl.DataType) -> list[tuple[str, Any]]:
    return list(dtype) if isinstance(dtype, pl.Struct) else []


def _select_path(path: ColumnPath) -> pl.Expr:
    return reduce(lambda struct, key: struct.struct.field(key), path.keys, pl.nth(path.root_index))


def _get_polars_storage_type(dtype: pl.DataType) -> StorageType:
    if is_text(dtype):
        return StorageType.TEXT
    if dtype.is_nested() or isinstance(dtype, pl.Object | pl.BaseExtension):
        return StorageType.UNSUPPORTED
    return StorageType.SCALAR


class PandasFrame(Source):
    name = FRAME_NAME

    def __init__(self, frame: Any, read_options: ReadOptions) -> None:
        if any(frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        self._frame, self.read_options = frame, read_options
        key_trees = [(str(name), _collect_keys(column)) for name, column in frame.items()]
        self._paths = list_column_paths(key_trees, dict.items)
        self.columns, self.row_count = [path.name for path in self._paths], len(frame)

    def read_batches(self, fields: Sequence[Field]) -> Iterator[pl.DataFrame]:
        return _slice_columns([self._convert_column(field).alias(field.alias) for field in fields])

    def _convert_column(self, field: Field) -> pl.Series:
        path = self._paths[self.get_column_index(field.column)]
        column = self._frame.iloc[:, path.root_index]
        if path.keys:
            return build_series(extract_values(column.tolist(), path.keys))
        with translate_conversion_errors(self.name, field.column, column.dtype):
            return convert_pandas_column(column, field)

    def get_storage_types(self) -> Mapping[str, StorageType]:
        storage_types = {name: _get_pandas_storage_type(dtype) for name, dtype in zip(self.columns, self._frame.dtypes)}
        return storage_types | {path.name: StorageType.STRUCT for path in self._paths if path.is_parent}


def _collect_keys(column: Any) -> KeyTree:
    """Return the keys in a pandas column of dictionaries, which is how pandas loads structs and JSON objects."""
    tree: KeyTree = {}
    if column.dtype.name == "object" or column.dtype.name.startswith("struct<"):
        # The first non-missing value decides whether the column contains dictionaries.
        first_value = next((value for value in column if not _is_missing_scalar(value)), None)
        for value in column if isinstance(first_value, dict) else ():
            if isinstance(value, dict):
                merge_keys(tree, value)
    return tree


def _is_missing_scalar(value: Any) -> bool:
    return sys.modules["pandas"].isna(value) is True


def _get_pandas_storage_type(dtype: Any) -> StorageType:
    if dtype.name.startswith(("str", "object", "category", *_STRING_CONVERTED_DTYPES)):
        return StorageType.TEXT
    return (
        StorageType.SCALAR if dtype.kind in "biufM" and not dtype.name.startswith("Sparse") else StorageType.UNSUPPORTED
    )


def convert_pandas_column(column: Any, field: Field | None = None) -> pl.Series:
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return pl.Series(column.to_numpy(), nan_to_null=True)
    if dtype.name == "object":
        return build_series(column.where(column.notna(), None).tolist())
    if dtype.name == "category" and column.cat.categories.dtype.name.startswith(_STRING_CONVERTED_DTYPES):
        column = column.cat.rename_categories(str)
    elif dtype.name.startswith(_STRING_CONVERTED_DTYPES):
        column = column.astype("string")
    return convert_arrow_column(pa.array(column, from_pandas=True), field)


class ArrowFrame(ArrowSource):
    name = FRAME_NAME

    def __init__(self, frame: Any, read_options: ReadOptions) -> None:
        try:
            self._table = pa.RecordBatchReader.from_stream(frame).read_all()
        except TypeError, pa.ArrowInvalid:
            type_name = type(frame).__name__
            raise InputError(f"The source must be a path, a URL or a data frame, not a {type_name}.") from None
        self.read_options, self.schema = read_options, self._table.schema
        self.row_count = self._table.num_rows

    def read_batches(self, fields: Sequence[Field]) -> Iterator[pl.DataFrame]:
        return self.convert_batch(self._table, fields).iter_slices(_BATCH_ROWS)


def _slice_columns(columns: list[pl.Series]) -> Iterator[pl.DataFrame]:
    return pl.DataFrame(columns).iter_slices(_BATCH_ROWS)

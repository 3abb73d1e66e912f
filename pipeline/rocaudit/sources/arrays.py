"""Convert arrays, passed to the Python API in place of column names, to frame columns."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from rocaudit.errors import InputError
from rocaudit.sources.arrow import convert_arrow_column
from rocaudit.sources.frames import convert_pandas_column
from rocaudit.sources.python_values import build_series


def convert_to_series(array: Any, keyword: str) -> pl.Series:
    """Convert a list or a NumPy, pandas, polars or Arrow array, with nulls for missing values.

    `keyword` names the argument in error messages.
    """
    if isinstance(array, pl.Series):
        return array
    if isinstance(array, set | frozenset):
        raise InputError(f"{keyword}= is a set, which has no order. Give a list or an array.")
    library = type(array).__module__.partition(".")[0]
    if library == "pandas":
        return convert_pandas_column(sys.modules["pandas"].Series(array))
    if library == "pyarrow":
        return convert_arrow_column(array)
    if hasattr(array, "__array__"):
        return _convert_numpy_array(np.asanyarray(array), keyword)
    return _convert_values(array)


def _convert_numpy_array(array: np.ndarray, keyword: str) -> pl.Series:
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim == 2 and keyword == "class_score":
        raise InputError("class_score= must say which class each column is for, as in dict(zip(classes, scores.T)).")
    if array.ndim != 1:
        raise InputError(
            f"{keyword}= needs one value for each row, but has the shape {array.shape}. "
            "From predict_proba, take the positive class, as in [:, 1]."
        )
    if array.dtype.kind not in "biufMOUST":
        raise InputError(f"{keyword}= has dtype {array.dtype}. Pass numbers, text or dates.")
    if array.dtype.kind == "M":
        # polars supports only some of NumPy's datetime units.
        is_days = np.datetime_data(array.dtype)[0] in ("Y", "M", "W", "D")
        array = array.astype("datetime64[D]" if is_days else "datetime64[us]")
    if array.dtype == object:
        return _convert_values(array.tolist())
    column = pl.Series(np.asarray(array))
    if np.ma.is_masked(array):
        return column.clone().scatter(np.flatnonzero(np.ma.getmaskarray(array)), None)
    return column


def _convert_values(values: Any) -> pl.Series:
    return build_series([_convert_to_builtin(value) for value in values])


def _convert_to_builtin(value: Any) -> Any:
    """Return `value` as a Python object, or None if it is a NumPy or pandas missing value."""
    if isinstance(value, np.generic):
        value = value.item()
    if type(value).__name__ in ("NAType", "NaTType") or (isinstance(value, float) and np.isnan(value)):
        return None
    return value


def add_columns(frame: Any, columns: Mapping[str, pl.Series]) -> Any:
    """Return a copy of a pandas or polars `frame` with `columns` added."""
    if isinstance(frame, pl.DataFrame):
        return frame.with_columns(**columns)
    if hasattr(frame, "iloc") and hasattr(frame, "assign"):
        new_columns = {
            name: column.to_pandas(use_pyarrow_extension_array=True).array for name, column in columns.items()
        }
        return frame.assign(**new_columns)
    raise InputError(
        "Arrays can be passed alone or with a pandas or polars DataFrame. With any other source, pass column names."
    )

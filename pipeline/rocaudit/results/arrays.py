"""Convert between table columns and the NumPy arrays that `stats` takes."""

import numpy as np
import polars as pl

from rocaudit.engines.aggregates import Array


def get_float_array(rows: pl.DataFrame, column: str) -> Array:
    """Return `column` as floats, with NaN for null. Return all NaN if `rows` has no such column."""
    if column not in rows:
        return np.full(rows.height, np.nan)
    return rows[column].cast(pl.Float64).to_numpy()


def convert_to_integer_series(counts: Array, is_known: Array | bool = True) -> pl.Series:
    """Return `counts` as Int64, with null where a count is NaN or `is_known` is False."""
    return pl.Series(np.where(is_known, counts, np.nan), nan_to_null=True).cast(pl.Int64)


def get_effective_count_column(rows: pl.DataFrame, count_column: str) -> str:
    """Return the name of the effective version of `count_column` if `rows` has one, and otherwise `count_column`."""
    effective_column = f"{count_column}_effective"
    return effective_column if effective_column in rows else count_column


def get_effective_class_sizes(rows: pl.DataFrame) -> tuple[Array, Array]:
    """Return the effective positive and negative counts of rows of the `auc` table."""
    return get_float_array(rows, get_effective_count_column(rows, "n_pos")), get_float_array(
        rows, get_effective_count_column(rows, "n_neg")
    )

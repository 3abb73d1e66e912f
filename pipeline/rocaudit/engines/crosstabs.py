"""Cell numbering and result frames of crosstabs, shared by the memory and SQL engines."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from rocaudit.engines.aggregates import BAND_SUMS, WEIGHT_SUMS, Array
from rocaudit.engines.base import Binning, Products, RowSchema, ValueExpression


def count_cells(table: Sequence[Binning]) -> int:
    return math.prod(binning.size for binning in table)


def compute_strides(table: Sequence[Binning]) -> list[int]:
    """Return each binning's multiplier. A cell's number is the sum of its bins times the strides."""
    return [count_cells(table[index + 1 :]) for index in range(len(table))]


def list_sum_names(row_schema: RowSchema, products: Products) -> list[str]:
    names = list(BAND_SUMS)
    if row_schema.weight:
        names += WEIGHT_SUMS
    return [*names, *products]


def build_crosstab_frame(
    table: Sequence[Binning], segment: Array, cell: Array, sums: Mapping[str, Array]
) -> pl.DataFrame:
    columns = {"segment": segment.astype(np.int64)}
    for index, (binning, stride) in enumerate(zip(table, compute_strides(table))):
        columns[f"bin_{index}"] = cell.astype(np.int64) // stride % binning.size
    return pl.DataFrame(columns | {name: values.astype(np.float64) for name, values in sums.items()})


def list_factors(products: Products) -> list[ValueExpression]:
    """Return the distinct expressions in `products`."""
    return list(dict.fromkeys(factor for factors in products.values() for factor in factors))

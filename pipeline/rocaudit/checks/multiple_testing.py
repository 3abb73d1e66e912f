"""Adjust p-values for multiple testing within families of table rows."""

import numpy as np
import polars as pl

from rocaudit.engines.aggregates import Array
from rocaudit.stats import significance


def adjust_within_families(rows: pl.DataFrame, p_values: Array, detail_column: str = "grade") -> Array:
    """Return `p_values` with Holm's adjustment in each family: one score's overall rows, or one of its breakdowns.

    Adding a breakdown therefore changes no other result. If a family has both totals and rows with a
    `detail_column`, each group gets half of the significance level, so that many detail rows do not reduce the
    power of the totals.
    """
    is_detail = pl.col(detail_column).is_not_null() if detail_column in rows else pl.repeat(False, pl.len())
    tests = rows.select("score", "by", is_detail=is_detail).with_row_index()
    groups = tests.group_by("score", "by", "is_detail").agg("index").with_columns(kinds=pl.len().over("score", "by"))
    adjusted = np.full(len(p_values), np.nan)
    for index, group_count in zip(groups["index"], groups["kinds"]):
        row_indices = index.to_numpy()
        adjusted[row_indices] = np.minimum(significance.adjust_holm(p_values[row_indices]) * group_count, 1)
    return adjusted


def add_adjusted_p(table: pl.DataFrame, p_values: Array, after: str) -> pl.DataFrame:
    """Return `table` with the adjusted `p_values` as `p_adjusted`, inserted after the column `after`."""
    adjusted = pl.Series("p_adjusted", adjust_within_families(table, p_values), nan_to_null=True)
    return table.clone().insert_column(table.columns.index(after) + 1, adjusted)

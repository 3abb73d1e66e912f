"""Tables in which each segment has a total row, followed by its detail rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from rocaudit import limits
from rocaudit.dataset.grouped_scores import GroupedScores
from rocaudit.engines.aggregates import Array
from rocaudit.errors import InputError
from rocaudit.messages import OptionName
from rocaudit.results.columns import repeat_text


def interleave_totals_and_parts(
    grouped: GroupedScores, totals: Mapping[str, Any], parts: Mapping[str, Any], segment: Array
) -> pl.DataFrame:
    """Return each segment's row of `totals`, followed by its rows of `parts`.

    `segment` has the segment index of each part. Exclusion counts appear in the total row only.
    """
    part_rows = grouped.build_frame(parts, segment).drop("n_excluded", *grouped.exclusions)
    rows = pl.concat([grouped.build_frame(totals), part_rows], how="diagonal")
    return rows[np.argsort(np.concatenate([np.arange(len(grouped.segment_counts)), segment]), kind="stable")]


def create_null_names(size: int) -> pl.Series:
    """Return `size` null names, for the total rows of a column that names the parts."""
    return repeat_text(None, size)


def allocate_matrices(grouped: GroupedScores, row_count: int, column_count: int) -> Array:
    """Return a zero matrix for each segment. Raise InputError if together they exceed MAX_MATRIX_CELLS."""
    segment_count = len(grouped.segment_counts)
    if segment_count * row_count * column_count > limits.MAX_MATRIX_CELLS:
        raise InputError(
            t"{OptionName('by', grouped.breakdown.name)} has {segment_count:,} segments, each with a table of "
            t"{row_count:,} by {column_count:,}, and the limit is {limits.MAX_MATRIX_CELLS:,} cells in all. "
            t"Use a coarser breakdown."
        )
    return np.zeros((segment_count, row_count, column_count))

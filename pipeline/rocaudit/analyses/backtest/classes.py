"""The classes of estimated and realised values for the generalised AUC. ECB (2019), Annex 2."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from rocaudit.dataset.loader import Dataset
from rocaudit.dataset.segments import Breakdown
from rocaudit.engines.aggregates import Array
from rocaudit.engines.base import Binning

MAX_POOLS = 20
_CLASS_EDGE_PERCENTAGES = (5, *range(10, 101, 10))
FIXED_NAMES = (
    "under 5%",
    *(f"{low}% to {high}%" for low, high in pairwise(_CLASS_EDGE_PERCENTAGES)),
    "100% or more",
)
_DIGITS = 10  # decimals kept in a pool's mean estimate; further digits are summation error
# A value stored as float32 can lie just below its edge, as 0.7 does.
_FIXED_EDGES = np.array([min(edge / 100, float(np.float32(edge / 100))) for edge in _CLASS_EDGE_PERCENTAGES])


@dataclass(frozen=True)
class BacktestClasses:
    """The model's pools and classes, derived from the overall sample and shared by every segment."""

    pool: Binning  # without `pool`, the fixed classes of the estimate
    pool_names: tuple[str, ...]  # by bin
    pool_order: Array  # bin indices, by increasing estimate
    estimate: Binning
    estimate_class: Array  # by bin
    estimate_names: tuple[str, ...]  # by class
    realised: Binning
    realised_names: tuple[str, ...]


def build_classes(dataset: Dataset) -> BacktestClasses:
    credit = dataset.credit
    assert credit.realised
    (estimate,) = dataset.scores.values()
    fixed_binning, class_indices = Binning(estimate, _FIXED_EDGES), np.arange(len(FIXED_NAMES))
    fixed_classes = (fixed_binning, class_indices, FIXED_NAMES, Binning(credit.realised, _FIXED_EDGES), FIXED_NAMES)
    if not credit.pool:
        return BacktestClasses(fixed_binning, FIXED_NAMES, class_indices, *fixed_classes)

    pool = Binning(credit.pool)
    query = dataset.group_scores(dataset.settings.score[0], Breakdown()).query
    (cells,) = dataset.engine.compute_crosstabs(query, [[pool]], {"estimate": [estimate]})
    cells = cells.with_columns(mean=(pl.col("estimate") / pl.col("n_neg")).round(_DIGITS)).sort("mean", "bin_0")
    order, means = cells["bin_0"].to_numpy(), cells["mean"].to_numpy()
    if not 0 < len(order) <= MAX_POOLS:
        return BacktestClasses(pool, credit.pool_names, order, *fixed_classes)

    # Pools with equal estimates are tied, so they share a class.
    upper_edges = np.unique(means)
    class_of_pool = np.zeros(pool.size, np.intp)
    class_of_pool[order] = upper_edges.searchsorted(means)
    names = tuple(
        ", ".join(credit.pool_names[index] for index in order[means == upper_edge]) for upper_edge in upper_edges
    )
    # A realised value belongs to the first class whose estimate it does not exceed.
    realised = Binning(credit.realised, upper_edges + 10.0**-_DIGITS)
    realised_names = (
        *(f"up to {_format_percentage(upper_edge)}" for upper_edge in upper_edges),
        f"above {_format_percentage(upper_edges[-1])}",
    )
    return BacktestClasses(pool, credit.pool_names, order, pool, class_of_pool, names, realised, realised_names)


def _format_percentage(share: float) -> str:
    return f"{share * 100:.6g}%"

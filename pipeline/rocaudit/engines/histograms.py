"""Binned aggregates: the histogram of one column, and the joint bin counts of many columns."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from rocaudit.engines.aggregates import Array, QuantileLevels

_WORD_BITS = 62  # fits a BIGINT in every supported database
_MAX_EDGES_FOR_COMPARISON = 40  # up to here, one comparison for each edge is faster than a search


def assign_bins(values: Array, edges: Array) -> Array:
    """Return the number of `edges` at or below each value. NaN gets bin `len(edges) + 1`."""
    bin_dtype = np.min_scalar_type(len(edges) + 1)
    if len(edges) > _MAX_EDGES_FOR_COMPARISON:
        bins = edges.searchsorted(values, "right").astype(bin_dtype)
    else:
        bins = np.zeros(len(values), bin_dtype)
        for edge in edges:
            bins += (values >= edge).view(np.uint8)
    missing = np.isnan(values)
    if missing.any():
        bins[missing] = len(edges) + 1
    return bins


@dataclass(frozen=True)
class QuantileHistogram:
    """A column's values as ascending intervals, each with its minimum, maximum and weight.

    An interval that contains a requested quantile is a single value. Engines may group the other values
    differently.
    """

    low: Array
    high: Array
    size: Array

    def contains_quantile(self, bin_count: int) -> Array:
        """Return whether each interval contains a cut that divides the total weight into `bin_count` equal parts."""
        ranks = np.arange(1, bin_count) / bin_count
        upper_rank = self.size.cumsum() / self.size.sum()
        lower_rank = np.append(0, upper_rank[:-1])
        ranks_below = ranks.searchsorted(lower_rank - QuantileLevels.RANK_TOLERANCE, "left")
        ranks_reached = ranks.searchsorted(upper_rank + QuantileLevels.RANK_TOLERANCE, "right")
        return np.asarray(ranks_below < ranks_reached)


class BitField(NamedTuple):
    """The position of one column's bin within the packed integers of `JointBinCounts.words`."""

    word: int
    shift: int
    bits: int

    def extract_bits(self, words: list[Array]) -> Array:
        return np.asarray((words[self.word] >> self.shift) & ((1 << self.bits) - 1))


def allocate_bit_fields(sizes: list[int]) -> list[BitField]:
    """Return a bit field for each column with `sizes[i]` bins, packed in order into as few words as possible."""
    bit_fields = []
    word = shift = 0
    for size in sizes:
        bits = max(size - 1, 1).bit_length()
        if shift + bits > _WORD_BITS:
            word, shift = word + 1, 0
        bit_fields.append(BitField(word, shift, bits))
        shift += bits
    return bit_fields


@dataclass(frozen=True)
class JointBinCounts:
    """A batch of distinct combinations of bins, weight and cluster, with the case count of each class.

    Cases of one class with the same combination are indistinguishable, so the counts depend neither on row order
    nor on whether the input was aggregated.
    """

    bit_fields: list[BitField]
    words: list[Array]
    n_pos: Array
    n_neg: Array
    weight: Array | None  # of each case
    cluster: pl.Series | None

    def __len__(self) -> int:
        return len(self.n_pos)

    def get_bins(self, column: int) -> Array:
        return self.bit_fields[column].extract_bits(self.words)

    @classmethod
    def from_frame(cls, bit_fields: list[BitField], rows: pl.DataFrame) -> JointBinCounts:
        """Build from the columns `word_0`, `word_1`, ..., `n_pos`, `n_neg`, and optionally `weight` and `unit`."""
        return cls(
            bit_fields=bit_fields,
            words=[rows[f"word_{word}"].to_numpy() for word in range(bit_fields[-1].word + 1)],
            n_pos=rows["n_pos"].cast(pl.Int64).to_numpy(),
            n_neg=rows["n_neg"].cast(pl.Int64).to_numpy(),
            weight=rows["weight"].to_numpy() if "weight" in rows else None,
            cluster=rows.get_column("unit", default=None),
        )

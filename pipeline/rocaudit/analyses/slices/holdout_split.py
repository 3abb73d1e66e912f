"""Split a sample's cases into two halves: one to search for slices, and one to confirm them.

The engine returns joint bin counts, and a hash of each bin combination splits its count. So the halves do not
depend on the row order, the engine, or whether the input is aggregated. A cluster is never split.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from rocaudit.analyses.slices.conditions import Axis
from rocaudit.dataset.grouped_scores import GroupedScores
from rocaudit.engines.aggregates import Array
from rocaudit.engines.base import Binning, ScoreQuery, ValueExpression
from rocaudit.engines.edges import compute_quantile_edges
from rocaudit.engines.histograms import BitField, JointBinCounts
from rocaudit.runtime.memory import get_available_memory
from rocaudit.stats import holdout_split

SEARCH, CONFIRM = 0, 1
GROUP_COUNT = 128  # per half; clusters are hashed into groups, and standard errors computed between the groups
_NO_CLASS = 1 << 30  # a code that no label has
_POSITIVES_PER_BAND = 20
_FINE_BAND_COUNT_RANGE = (8, 64)
_MAX_BANDS = 24


@dataclass(frozen=True)
class CaseBatch:
    """A batch of one half's cases. Each entry represents identical cases of one class."""

    bit_fields: list[BitField]
    words: list[Array]
    positive: Array
    weight: Array
    squares: Array  # the sum of the cases' squared weights
    group: Array

    def get_bins(self, axis: int) -> Array:
        return self.bit_fields[axis].extract_bits(self.words)

    @property
    def fine_band(self) -> Array:
        return self.get_bins(-1)


class HoldoutSplit:
    """The two halves of a sample.

    Rates use fine score bands, so that a slice's scores cannot be concentrated within a band. AUCs use wider
    bands.
    """

    def __init__(self, grouped: GroupedScores, axes: Sequence[Axis]) -> None:
        self.grouped, self.axes = grouped, axes
        self._score = Binning(grouped.query.score, _compute_fine_edges(grouped))
        self.fine_bands = self._score.size - 1
        self.bands = min(self.fine_bands, _MAX_BANDS)
        self.band_by_fine_band = np.arange(self.fine_bands) * self.bands // self.fine_bands

    def iterate_batches(self, half: int) -> Iterator[CaseBatch]:
        for halves in self._cached_batches or self._read_batches():
            yield halves[half]

    @cached_property
    def _cached_batches(self) -> list[tuple[CaseBatch, CaseBatch]] | None:
        """All batches if they fit in memory. Otherwise None, and each pass queries the engine again."""
        max_bytes = self.grouped.engine.row_count * 2 * (40 + len(self.axes))
        if max_bytes > (self.grouped.settings.memory_limit or get_available_memory()) // 4:
            return None
        return list(self._read_batches())

    def _read_batches(self) -> Iterator[tuple[CaseBatch, CaseBatch]]:
        binnings = [*(axis.binning for axis in self.axes), self._score]
        for joint_counts in self.grouped.engine.count_joint_bins(self.grouped.query, binnings):
            yield _split_counts(joint_counts)


def _compute_fine_edges(grouped: GroupedScores) -> Array:
    """Return the quantile edges of all scores and of the positives' scores, which may span a narrow range."""
    bin_count = int(np.clip(grouped.segment_counts.n_pos[0] // _POSITIVES_PER_BAND, *_FINE_BAND_COUNT_RANGE))
    histograms = [
        grouped.engine.compute_quantile_histograms(query, [query.score], bin_count)[0]
        for query in (grouped.query, select_positives(grouped.query))
    ]
    return np.union1d(*(compute_quantile_edges(histogram, bin_count) for histogram in histograms))


def select_positives(query: ScoreQuery) -> ScoreQuery:
    """Return `query` restricted to the positives."""
    if query.row_schema.pos_count:
        return replace(
            query, row_schema=replace(query.row_schema, neg_count=ValueExpression(query.row_schema.pos_count.field, 0))
        )
    return replace(query, negative=_NO_CLASS)


def _split_counts(joint_counts: JointBinCounts) -> tuple[CaseBatch, CaseBatch]:
    counts = np.concatenate([joint_counts.n_neg, joint_counts.n_pos])
    group = np.zeros(len(joint_counts), np.uint8)
    if joint_counts.cluster is None:
        key_columns = (
            joint_counts.words if joint_counts.weight is None else [*joint_counts.words, joint_counts.weight + 0.0]
        )
        bits = holdout_split.hash_columns(key_columns)
        search_counts = holdout_split.draw_binomial_half(counts, np.concatenate([bits, bits >> np.uint64(32)]))
    else:
        bits = holdout_split.hash_columns([hash_clusters(joint_counts.cluster)])
        search_counts = np.where(np.tile(bits >> np.uint64(63), 2) == SEARCH, counts, 0)
        group = (bits % np.uint64(GROUP_COUNT)).astype(np.uint8)

    def build_case_batch(count: Array) -> CaseBatch:
        nonzero = np.flatnonzero(count)
        positive = nonzero >= len(joint_counts)
        combination = np.where(positive, nonzero - len(joint_counts), nonzero)
        weight = squares = count[nonzero].astype(np.float64)
        if joint_counts.weight is not None:
            weight = weight * joint_counts.weight[combination]
            squares = weight * joint_counts.weight[combination]
        words = [word[combination] for word in joint_counts.words]
        return CaseBatch(joint_counts.bit_fields, words, positive, weight, squares, group[combination])

    return build_case_batch(search_counts), build_case_batch(counts - search_counts)


def hash_clusters(clusters: pl.Series) -> Array:
    """Return a 64-bit key for each cluster. It is equal for 7, 7.0 and "7", since sources type ids differently."""
    if clusters.dtype.is_integer():
        integers = clusters.cast(pl.Int64, strict=False)
    else:
        clusters = clusters.cast(pl.String).str.replace(r"^(-?\d+)\.0+$", "$1")
        integers = clusters.cast(pl.Int64, strict=False)
    numbers = integers.fill_null(0).to_numpy(writable=True).view(np.uint64)
    numbers[integers.is_null().to_numpy()] = holdout_split.hash_strings(
        clusters.filter(integers.is_null()).cast(pl.String)
    )
    return numbers

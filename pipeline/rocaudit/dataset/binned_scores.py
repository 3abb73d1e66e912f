"""Sums of one score and breakdown by quantile band, decile and grade."""

from functools import cached_property

import numpy as np
import polars as pl

from rocaudit.dataset.grades import NO_GRADE
from rocaudit.dataset.grouped_scores import GroupedScores
from rocaudit.engines.aggregates import (
    CLUSTER_SUMS,
    Array,
    QuantileLevels,
    divide_or_nan,
    find_run_starts,
)
from rocaudit.engines.base import ValueExpression
from rocaudit.stats import quantiles

# Quantile ranks in thousandths: every 5%, and finer in the tails. A segment uses a rank other than a decile's only if
# its band is expected to have at least _MIN_BAND_CASES cases.
FINE_RANKS = (1, 10, *range(50, 1000, 50), 990, 999)
_MIN_BAND_CASES = 20


def get_band_width(rank: Array) -> Array:
    """Return the share of cases in the narrowest band that `rank`, one of FINE_RANKS, adds."""
    tail_distance = np.minimum(rank, QuantileLevels.RANK_SCALE - rank)
    return np.where(rank % 100 == 0, 100, np.minimum(tail_distance, 50)) / QuantileLevels.RANK_SCALE


class BinnedScores:
    """The per-band sums of one score and breakdown, each computed once and cached for all tables."""

    def __init__(self, grouped: GroupedScores, fine: bool = False) -> None:
        """If `fine`, count the bands of FINE_RANKS, which a baseline's profile needs, and merge them into deciles."""
        self.grouped, self._fine = grouped, fine
        self._powers = grouped.score in grouped.settings.probability

    @property
    def is_graded(self) -> bool:
        return bool(self.grouped.scale)

    @cached_property
    def population(self) -> BinnedScores:
        """The bins of every scored row, whether or not its outcome is known."""
        if self.grouped.population is self.grouped:
            return self
        return BinnedScores(self.grouped.population, self._fine)

    @cached_property
    def quantile_edges(self) -> tuple[Array, Array]:
        """The ranks that at least one segment uses, and a matrix of each segment's edges at those ranks."""
        grouped, ranks = self.grouped, np.array(FINE_RANKS)
        cases = grouped.segment_counts.cases
        is_requested = np.tile(ranks % 100 == 0, (len(cases), 1))
        if self._fine:
            is_requested |= cases[:, None] * get_band_width(ranks) >= _MIN_BAND_CASES
        is_used = is_requested.any(axis=0)
        ranks, is_requested = ranks[is_used], is_requested[:, is_used]
        requested_ranks = tuple(ranks.tolist())
        edges = quantiles.compute_band_edges(
            grouped.engine.get_quantile_levels(grouped.query, requested_ranks), grouped.segment_counts, requested_ranks
        )
        # An edge that a segment does not use repeats the next edge, which leaves its band empty.
        edges[~is_requested] = np.nan
        return ranks, np.fmin.accumulate(edges[:, ::-1], axis=1)[:, ::-1]

    @cached_property
    def quantiles(self) -> pl.DataFrame:
        """The finest bands. The column `mark` is the rank at which each begins."""
        ranks, edges = self.quantile_edges
        bands = self.grouped.sum_by_band(edges, self._powers and not self.is_graded)
        return bands.with_columns(mark=pl.Series(np.append(0, ranks)).gather(bands["band"]))

    @property
    def decile_edges(self) -> Array:
        ranks, edges = self.quantile_edges
        return np.asarray(edges[:, ranks % 100 == 0])

    @cached_property
    def deciles(self) -> pl.DataFrame:
        bands = self.quantiles
        segment, band = bands["segment"].to_numpy(), bands["mark"].to_numpy() // 100
        starts = find_run_starts(segment, band)
        merged = {"segment": segment[starts], "band": band[starts]}
        for column in bands.drop("segment", "band", "mark"):
            merge = {"low": np.minimum, "high": np.maximum}.get(column.name, np.add)
            merged[column.name] = merge.reduceat(column.to_numpy(), starts)
        return pl.DataFrame(merged)

    @cached_property
    def grades(self) -> pl.DataFrame:
        assert self.grouped.scale
        names = pl.Series("grade", [*self.grouped.scale.names, NO_GRADE])
        bands = self.grouped.sum_by_band(self.grouped.scale.expression, self._powers)
        return bands.with_columns(names.gather(bands["band"]))

    @cached_property
    def clustered_deciles(self) -> dict[str, Array]:
        """The CLUSTER_SUMS, for each row of `deciles`."""
        return self._sum_clusters(self.deciles, self.decile_edges)

    @cached_property
    def clustered_grades(self) -> dict[str, Array]:
        assert self.grouped.scale
        return self._sum_clusters(self.grades, self.grouped.scale.expression)

    @cached_property
    def clustered_segments(self) -> dict[str, Array]:
        segment_count = len(self.grouped.segment_counts)
        segments = pl.DataFrame({"segment": np.arange(segment_count), "band": np.zeros(segment_count, np.int64)})
        return self._sum_clusters(segments, np.full((segment_count, 1), np.nan))

    def _sum_clusters(self, bands: pl.DataFrame, banding: Array | ValueExpression) -> dict[str, Array]:
        sums = align_to_bands(bands, self.grouped.engine.sum_by_cluster(self.grouped.query, banding))
        return {name: sums[name].to_numpy() for name in CLUSTER_SUMS}


def align_to_bands(bands: pl.DataFrame, sums: pl.DataFrame) -> pl.DataFrame:
    """Return the row of `sums` for each (segment, band) of `bands`, in order, with zeros where there is none."""
    key = pl.col("segment", "band").cast(pl.Int64)
    aligned = bands.select(key).join(sums.with_columns(key), ["segment", "band"], "left", maintain_order="left")
    return aligned.fill_null(0)


def get_additive_columns(bands: pl.DataFrame) -> dict[str, Array]:
    """Return the columns of `bands` that can be summed across bands."""
    non_additive = ("segment", "band", "mark", "grade", "low", "high")
    return {column.name: column.to_numpy() for column in bands if column.name not in non_additive}


def compute_score_range(grouped: GroupedScores, bands: pl.DataFrame) -> dict[str, Array]:
    bounds = [grouped.convert_to_score_units(bands[name].to_numpy()) for name in ("low", "high")]
    return {"score_min": np.minimum(*bounds), "score_max": np.maximum(*bounds)}


def compute_share_columns(grouped: GroupedScores, bands: pl.DataFrame) -> dict[str, Array]:
    """Return the columns `n`, `n_pos`, `share` and `rate`, which every table of bands has."""
    segment, n_pos, n_neg, pos, neg = (bands[name].to_numpy() for name in ("segment", "n_pos", "n_neg", "pos", "neg"))
    return {
        "n": (n_pos + n_neg).astype(np.int64),
        "n_pos": n_pos.astype(np.int64),
        "share": divide_or_nan(pos + neg, grouped.segment_counts.weight[segment]),
        "rate": divide_or_nan(pos, pos + neg),
    }

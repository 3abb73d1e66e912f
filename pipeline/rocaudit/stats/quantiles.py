"""Quantile bands that never split a tied score: each score goes to the band that contains its mid-rank."""

import numpy as np

from rocaudit.engines.aggregates import Array, QuantileLevels, QuantileRanks, SegmentCounts

DECILE_RANKS = tuple(range(100, QuantileLevels.RANK_SCALE, 100))
_TOLERANCE_FACTOR = 1 + 1e-12


def compute_band_edges(
    quantile_levels: QuantileLevels, segment_counts: SegmentCounts, ranks: QuantileRanks = DECILE_RANKS
) -> Array:
    """Return, by segment and rank, the lowest score of the band above that rank; NaN if there is none."""
    total = segment_counts.weight[quantile_levels.segment]
    mid_rank = (
        QuantileLevels.RANK_SCALE * (quantile_levels.below + quantile_levels.size / 2) / total * _TOLERANCE_FACTOR
    )
    upper_rank = QuantileLevels.RANK_SCALE * (quantile_levels.below + quantile_levels.size) / total * _TOLERANCE_FACTOR
    with np.errstate(over="ignore"):  # the successor of the largest finite float is infinity
        next_score = np.where(quantile_levels.score == np.inf, np.nan, np.nextafter(quantile_levels.score, np.inf))
    edges = np.full((len(ranks), len(segment_counts)), np.nan)
    for rank, row in zip(ranks, edges):
        candidates = np.select([mid_rank >= rank, upper_rank >= rank], [quantile_levels.score, next_score], np.nan)
        np.fmin.at(row, quantile_levels.segment, candidates)
    return edges.T

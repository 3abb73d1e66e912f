"""Estimate the size of the result tables, and reject a job whose results would not fit in memory.

Rows can spill to disk, but results cannot. They grow with the number of segments, and of deciles, grades or bins
in each.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from rocaudit import limits
from rocaudit.dataset.credit_columns import EXIT_STATES
from rocaudit.dataset.grouped_scores import GroupedScores
from rocaudit.dataset.loader import Dataset
from rocaudit.engines.aggregates import Array
from rocaudit.errors import InputError
from rocaudit.messages import OptionName
from rocaudit.runtime.memory import LIBRARY_BYTES

# Measured peak bytes: per segment, and per band of each kind of table.
_SEGMENT_BYTES = 500
GAINS_BYTES = 500
CALIBRATION_BYTES = 900
VALIDATION_BYTES = 2200  # for all of validate's tables together

_BIN_BYTES = 1300  # per bin of a feature, including the baseline's
_MIGRATION_BYTES = 400  # for each cell of a matrix
_DECILES = 10
# Of the memory limit. With the engine's share of 0.6, the total is the documented bound of 1.5 times the limit.
_MAX_MEMORY_SHARE = 0.9


def validate_result_size(dataset: Dataset, groupings: Sequence[GroupedScores] = (), band_bytes: int = 0) -> None:
    """Raise InputError if the results of `groupings`, at `band_bytes` per band, would exceed the memory limit.

    Without `groupings`, only the feature and migration tables are estimated.
    """
    groupings = groupings or [dataset.group_rows(breakdown) for breakdown in dataset.breakdowns]
    available_bytes = max(_MAX_MEMORY_SHARE * dataset.memory - LIBRARY_BYTES, dataset.memory / 4)
    # A breakdown has nearly the same segments for every score, so only the first score's are counted.
    by_breakdown = {grouped.breakdown.name: grouped for grouped in reversed(groupings)}
    score_count = len({grouped.score for grouped in groupings})

    def estimate_total_bytes(get_segment_sizes: Callable[[GroupedScores], Array]) -> float:
        return sum(
            _estimate_breakdown_bytes(dataset, get_segment_sizes(grouped), score_count, band_bytes)
            for grouped in by_breakdown.values()
        )

    if estimate_total_bytes(_estimate_max_segment_sizes) <= available_bytes:
        return
    required_bytes = estimate_total_bytes(lambda grouped: grouped.segment_counts.cases)
    if required_bytes <= available_bytes:
        return
    finest = max(by_breakdown.values(), key=lambda grouped: len(grouped.segment_counts))
    cause = (
        t"{OptionName('by', finest.breakdown.name)} has {len(finest.segment_counts):,} segments, and the"
        if finest.query.keys
        else "The"
    )
    required_gigabytes = math.ceil((required_bytes + LIBRARY_BYTES) / _MAX_MEMORY_SHARE / 1e8) / 10
    raise InputError(
        t"{cause} results would not fit in {dataset.memory / 1e9:.1f} GB of memory. Use a coarser breakdown or fewer "
        t"scores, features or grades, or give {OptionName('memory_limit', f'{required_gigabytes:g}GB')} "
        t"on a machine that has it."
    )


def _estimate_max_segment_sizes(grouped: GroupedScores) -> Array:
    """Return an upper bound that needs no query: every key combination occurs, with unlimited cases."""
    segment_count = min(
        math.prod(key.size for key in grouped.query.keys), grouped.engine.row_count, limits.MAX_SEGMENTS
    )
    return np.full(segment_count, np.inf)


def _estimate_breakdown_bytes(dataset: Dataset, segment_sizes: Array, score_count: int, band_bytes: int) -> float:
    """Return the result bytes of one breakdown. `segment_sizes` has each segment's case count."""

    def estimate_occupied_bands(band_count: int) -> float:
        return min(float(np.minimum(segment_sizes, band_count).sum()), dataset.engine.row_count)

    grade_count = len(dataset.scale.names) if dataset.scale else 0
    total_bytes = score_count * (
        len(segment_sizes) * _SEGMENT_BYTES + estimate_occupied_bands(max(grade_count, _DECILES)) * band_bytes
    )
    for bin_count, feature_count in Counter(feature.binning.size for feature in dataset.features).items():
        total_bytes += feature_count * estimate_occupied_bands(bin_count) * _BIN_BYTES
    if dataset.credit.grade_end:
        total_bytes += len(segment_sizes) * grade_count * (grade_count + len(EXIT_STATES)) * _MIGRATION_BYTES
    return total_bytes

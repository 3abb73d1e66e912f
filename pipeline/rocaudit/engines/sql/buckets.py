"""Divide a score range into buckets with about equally many distinct scores.

The range is first divided into a few intervals at a sample's quantiles, and each interval into equal steps.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rocaudit.engines.aggregates import Array

MAX_BUCKETS = 1024
# Each interval is a CASE branch, which costs far more per row than arithmetic.
_MAX_INTERVALS = 16
_MAX_SCORE_MAGNITUDE = 1e100  # keeps that arithmetic from overflowing


class BucketInterval(NamedTuple):
    """The scores from `low` to the next interval's `low`. Their bucket is first + floor((score - low) * slope)."""

    low: float
    first: int
    slope: float = 0


def compute_bucket_intervals(sample: Array, bucket_count: int) -> list[BucketInterval]:
    """Return intervals from a `sample` of distinct scores. Scores outside its range get a bucket at either end."""
    sample = np.sort(sample[np.abs(sample) < _MAX_SCORE_MAGNITUDE])
    bucket_count = min(bucket_count, MAX_BUCKETS, len(sample) - 1)
    if bucket_count < 2:
        return []
    interval_count = min(bucket_count, _MAX_INTERVALS)
    step_count = bucket_count // interval_count
    edges = sample[np.arange(interval_count + 1) * (len(sample) - 1) // interval_count].tolist()

    intervals = [BucketInterval(-np.inf, 0)]
    first_bucket = 1
    for low, high in pairwise(edges):
        if high > low:
            intervals.append(
                BucketInterval(low, first_bucket, slope=min(step_count / (high - low), _MAX_SCORE_MAGNITUDE))
            )
        first_bucket += step_count + 1  # rounding can add one step, which must not reach the next interval
    return [*intervals, BucketInterval(edges[-1], first_bucket)]

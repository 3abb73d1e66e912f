"""A deterministic pseudo-random split of cases into two halves, by a hash of their values."""

import zlib
from collections.abc import Iterable

import numpy as np

from rocaudit.engines.aggregates import Array

_GOLDEN_RATIO_64 = np.uint64(0x9E3779B97F4A7C15)


def hash_columns(columns: Iterable[Array]) -> Array:
    """Return a 64-bit hash of each row of the 8-byte `columns`, using the SplitMix64 finaliser."""
    state = np.zeros(1, np.uint64)
    for column in columns:
        state = (state + _GOLDEN_RATIO_64) ^ column.view(np.uint64)
        state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        state ^= state >> np.uint64(31)
    return state


def hash_strings(strings: Iterable[str]) -> Array:
    return np.fromiter((zlib.crc32(text.encode()) for text in strings), np.uint64)


def draw_binomial_half(case_counts: Array, bits: Array) -> Array:
    """Return how many of `case_counts` identical cases go to the first half: a binomial draw from 32 `bits`.

    An exactly even split would give both halves the same sampling error, so the holdout would confirm false
    findings.
    """
    count = (bits & np.uint64(1)).astype(np.int64) * case_counts
    multiple_indices = np.flatnonzero(case_counts > 1)
    if len(multiple_indices):
        size = case_counts[multiple_indices]
        # Box-Muller transform of two uniform draws.
        radius, angle = (
            (((bits[multiple_indices] >> np.uint64(shift)) & np.uint64(0xFFFF)) + 0.5) / 2**16 for shift in (0, 16)
        )
        z = np.sqrt(-2 * np.log(radius)) * np.cos(2 * np.pi * angle)
        count[multiple_indices] = np.clip(np.rint((size + z * np.sqrt(size)) / 2), 0, size)
    return count

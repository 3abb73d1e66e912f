"""Exact multinomial sampling over many cells, for resampling cases with replacement.

NumPy draws one binomial for each cell, which is slow. Independent Poisson counts can be read from a lookup table,
and are multinomial given their total. So each cell gets a Poisson count with a mean slightly below its size, and
the few remaining cases are drawn individually.
"""

import math

import numpy as np

from rocaudit.engines.aggregates import Array

_MAX_CELLS_FOR_NUMPY = 16
_MAX_MEAN_SIZE_FOR_DIRECT_DRAW = 3  # cases per cell
_MAX_TABLE_SIZE = 1_000_000  # entries of the Poisson lookup table; grouped rows could need far more
_SHORTFALL_DEVIATIONS = 2  # expected Poisson total below the case count; draws above it are repeated
_PROBABILITY_BITS = 40  # probabilities are integers out of 2 ** _PROBABILITY_BITS
_GUIDE_BITS = 9  # leading bits of a probability that index the guide table
_TAIL_DEVIATIONS = 8  # beyond this, a Poisson probability is below 2 ** -_PROBABILITY_BITS


class Resampler:
    """Draws multinomial counts for cells with the given `sizes`, all of which must be positive."""

    def __init__(self, sizes: Array) -> None:
        self._sizes = sizes.astype(np.int64)
        self._total = int(self._sizes.sum())
        self._poisson = None
        shortfall = _SHORTFALL_DEVIATIONS * math.sqrt(self._total)
        has_many_cells = len(sizes) > max(_MAX_CELLS_FOR_NUMPY, shortfall / 8)
        if has_many_cells and 2 * _TAIL_DEVIATIONS * np.sqrt(np.unique(sizes)).sum() < _MAX_TABLE_SIZE:
            self._poisson = _PoissonCounts(self._sizes * (1 - shortfall / self._total))
            cases_per_cell = self._total // len(sizes)
            self._cell_of = _GuideTableSearch(self._sizes.cumsum(), step_bits=max(cases_per_cell.bit_length() - 4, 0))

    def draw_counts(self, resample_count: int, generator: np.random.Generator) -> Array:
        """Return the counts, with shape (resample_count, number of cells)."""
        if not self._poisson:
            return generator.multinomial(self._total, self._sizes / self._total, resample_count)
        counts = self._poisson.draw_counts(resample_count, generator)
        shortfall = self._total - counts.sum(axis=1)
        while (overshoots := np.flatnonzero(shortfall < 0)).size:
            counts[overshoots] = self._poisson.draw_counts(len(overshoots), generator)
            shortfall[overshoots] = self._total - counts[overshoots].sum(axis=1)

        cell = self._cell_of(generator.integers(self._total, size=shortfall.sum()))
        resample_start = np.arange(0, counts.size, len(self._sizes)).repeat(shortfall)
        np.add.at(counts.ravel(), resample_start + cell, 1)
        return counts


class ResampledSum:
    """Sums a per-cell value over resampled cases. If the cells are very small, cases are drawn individually."""

    def __init__(self, sizes: Array) -> None:
        self._resampler = None
        if sizes.sum() > _MAX_MEAN_SIZE_FOR_DIRECT_DRAW * len(sizes):
            self._resampler = Resampler(sizes)
        else:
            self._cell_of_case = np.arange(len(sizes)).repeat(sizes.astype(np.intp))

    def draw_sums(self, cell_values: Array, generator: np.random.Generator) -> Array:
        """Return one sum for each resample. `cell_values` has shape (resamples, cells)."""
        resample_count, cell_count = cell_values.shape
        if self._resampler:
            return np.asarray((cell_values * self._resampler.draw_counts(resample_count, generator)).sum(axis=1))
        case_count = len(self._cell_of_case)
        indices = np.asarray(
            self._cell_of_case.take(generator.integers(case_count, size=(resample_count, case_count)), mode="clip")
        )
        indices += np.arange(0, cell_values.size, cell_count)[:, None]
        return np.asarray(cell_values.take(indices, mode="clip").sum(axis=1))


class _PoissonCounts:
    """Draws Poisson counts by inverse-CDF lookup in one table that concatenates the CDFs of the distinct `means`."""

    def __init__(self, means: Array) -> None:
        distinct, mean_indices = np.unique(means, return_inverse=True)
        self._offsets = mean_indices.astype(np.int64) << _PROBABILITY_BITS
        values, ends = [], []
        for index, mean in enumerate(distinct.tolist()):
            support, cumulative = _compute_poisson_distribution(mean)
            values.append(support)
            ends.append((cumulative * 2**_PROBABILITY_BITS).astype(np.int64) + (index << _PROBABILITY_BITS))
        self._values = np.concatenate(values)
        self._search = _GuideTableSearch(np.concatenate(ends), step_bits=_PROBABILITY_BITS - _GUIDE_BITS)

    def draw_counts(self, resample_count: int, generator: np.random.Generator) -> Array:
        uniform_draws = generator.integers(2**_PROBABILITY_BITS, size=(resample_count, len(self._offsets)))
        uniform_draws += self._offsets
        return np.asarray(
            self._values.take(self._search(uniform_draws.ravel()), mode="clip").reshape(uniform_draws.shape)
        )


def _compute_poisson_distribution(mean: float) -> tuple[Array, Array]:
    """Return the counts with non-negligible probability, and the CDF at each."""
    half_width = _TAIL_DEVIATIONS * (math.sqrt(mean) + 1)
    values = np.arange(max(int(mean - half_width), 0), int(mean + half_width) + 1)
    # Each count is mean / count times as likely as the one before.
    odds = np.append(1, mean / values[1:]).cumprod()
    cumulative = odds.cumsum()
    return values, cumulative / cumulative[-1]


class _GuideTableSearch:
    """Finds the first of the ascending `ends` above an integer. A guide table avoids most binary searches."""

    def __init__(self, ends: Array, step_bits: int) -> None:
        self._ends = ends
        self._step_bits = step_bits
        self._guide = ends.searchsorted(np.arange(0, ends[-1], 1 << step_bits), "right")

    def __call__(self, numbers: Array) -> Array:
        indices: Array = self._guide.take(numbers >> self._step_bits, mode="clip")
        unresolved = np.flatnonzero(self._ends.take(indices, mode="clip") <= numbers)
        indices[unresolved] = self._ends.searchsorted(numbers[unresolved], "right")
        return indices

"""Test the candidate slices on the holdout half, and keep those that no other slice explains."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from rocaudit.analyses.slices.holdout_split import CONFIRM, GROUP_COUNT, SEARCH, CaseBatch, HoldoutSplit
from rocaudit.analyses.slices.search import Candidate
from rocaudit.engines.aggregates import Array, divide_or_nan, sum_by_index
from rocaudit.stats import distributions, normal, significance, slices
from rocaudit.stats.slices import BandSums

ALPHA = 0.01  # family-wise probability of confirming any slice of a correct score
_MIN_GROUPS = 5
_KEYS = ("half", "membership", "fine_band", "positive", "group")


class HoldoutTest:
    """Case sums by half, fine score band, class, group and `membership`, which has a bit for each candidate."""

    def __init__(self, split: HoldoutSplit, candidates: Sequence[Candidate]) -> None:
        self._split, self.candidates = split, candidates
        self._condition_masks = {
            condition: (index, bin_mask)
            for index, axis in enumerate(split.axes)
            for condition, bin_mask in zip(axis.conditions, axis.members)
        }
        parts: list[pl.DataFrame] = []
        for half in (SEARCH, CONFIRM):
            for cases in split.iterate_batches(half):
                parts = [pl.concat([*parts, self._build_keyed_frame(cases, half)]).group_by(_KEYS).sum()]
        cells = parts[0].sort(_KEYS)
        self._half, self._membership, self._fine_band, self._positive, self._group, self._weight, self._squares = (
            cells[name].to_numpy() for name in (*_KEYS, "weight", "squares")
        )
        self.all_cases = np.ones(cells.height, bool)

    def _build_keyed_frame(self, cases: CaseBatch, half: int) -> pl.DataFrame:
        membership = np.zeros(len(cases.weight), np.int64)
        for bit, candidate in enumerate(self.candidates):
            tests = [self._condition_masks[condition] for condition in candidate.conditions]
            is_member = np.logical_and.reduce([bin_mask[cases.get_bins(axis)] for axis, bin_mask in tests])
            membership[is_member] |= 1 << bit
        keys = (np.full(len(membership), half), membership, cases.fine_band, cases.positive, cases.group)
        return pl.DataFrame(dict(zip(_KEYS, keys)) | {"weight": cases.weight, "squares": cases.squares})

    def is_in_slice(self, index: int) -> Array:
        """Return a mask of the cells that belong to candidate `index`."""
        return np.asarray(self._membership >> index & 1 == 1)

    def _compute_rate(self, case_mask: Array) -> Array:
        """Return, for each cell, the positive rate of its fine band among the cells in `case_mask`."""
        weight = np.where(case_mask, self._weight, 0)
        size = self._split.fine_bands
        pos = sum_by_index(self._fine_band, np.where(self._positive, weight, 0), size)
        return np.asarray(
            np.nan_to_num(divide_or_nan(pos, sum_by_index(self._fine_band, weight, size)))[self._fine_band]
        )

    def compute_sums(self, index: int, case_mask: Array) -> tuple[BandSums, BandSums]:
        """Return the sums of candidate `index` and the overall sums, using only the cells in `case_mask`."""
        rate, band = self._compute_rate(case_mask), self._split.band_by_fine_band[self._fine_band]
        pos = np.where(self._positive, self._weight, 0)
        terms = (self._weight, pos, self._weight * rate, self._squares * rate * (1 - rate))
        slice_sums, overall_sums = (
            BandSums(*(sum_by_index(band[mask], term[mask], self._split.bands) for term in terms))
            for mask in (case_mask & self.is_in_slice(index), case_mask)
        )
        return slice_sums, overall_sums

    def compute_standard_error(self, index: int, case_mask: Array) -> tuple[float, float]:
        """Return the standard error of the deviation of candidate `index`, and its degrees of freedom."""
        settings, measure = self._split.grouped.settings, self.candidates[index].measure
        slice_sums, overall_sums = self.compute_sums(index, case_mask)
        variance = float(slices.compute_deviation_variance(slice_sums, overall_sums, measure))
        if settings.independent:
            return np.sqrt(variance), np.inf
        mask = case_mask & self.is_in_slice(index)
        influence = slices.compute_influence(slice_sums, measure)[self._split.band_by_fine_band[self._fine_band]]
        residual = (influence * (self._positive - self._compute_rate(case_mask)))[mask]
        # A few heavily weighted cases can cause a deviation on their own; the observed variance reflects that.
        variance = max(variance, float((residual**2 * self._squares[mask]).sum()))
        if not settings.cluster:
            return np.sqrt(variance), np.inf
        group = (self._half * GROUP_COUNT + self._group)[mask]
        sizes, totals = (sum_by_index(group, values * self._weight[mask], 2 * GROUP_COUNT) for values in (1, residual))
        effective_groups = float(divide_or_nan(sizes.sum() ** 2, (sizes**2).sum()))
        if not effective_groups >= _MIN_GROUPS:
            return np.nan, np.nan
        between_variance = (
            ((totals - totals.sum() * sizes / sizes.sum()) ** 2).sum() * effective_groups / (effective_groups - 1)
        )
        return np.sqrt(max(variance, between_variance)), effective_groups - 1

    def compute_p_value(self, index: int, case_mask: Array, sign: float) -> float:
        """Return the one-sided p-value for a deviation in the direction of `sign`, or 1 if it cannot be tested."""
        measure = self.candidates[index].measure
        slice_sums, overall_sums = self.compute_sums(index, case_mask)
        standard_error, degrees_of_freedom = self.compute_standard_error(index, case_mask)
        z_score = divide_or_nan(np.array([sign * slices.compute_deviation(slice_sums, measure)]), standard_error)
        if np.isnan(z_score[0]) or not slices.is_large_enough(slice_sums, overall_sums, measure):
            return 1.0
        if np.isinf(degrees_of_freedom):
            return float(normal.compute_upper_tail(z_score)[0])
        return float(distributions.compute_student_tail(z_score, np.array([degrees_of_freedom]))[0])

    def _get_sign(self, index: int) -> float:
        """Return the sign of the deviation of candidate `index` in the search half."""
        slice_sums, _ = self.compute_sums(index, self._half == SEARCH)
        return float(np.sign(slices.compute_deviation(slice_sums, self.candidates[index].measure)))

    def confirm_candidates(self) -> dict[int, float]:
        """Return the Holm-adjusted holdout p-value of each confirmed candidate, by index."""
        indices = range(len(self.candidates))
        p_values = [self.compute_p_value(index, self._half == CONFIRM, self._get_sign(index)) for index in indices]
        adjusted = significance.adjust_holm(np.array(p_values))
        pending = [
            index for index in indices if adjusted[index] <= ALPHA and self._compute_evidence(index, self.all_cases)
        ]
        confirmed: dict[int, float] = {}
        remaining_mask = self.all_cases
        # Confirm the strongest candidate and remove its cases. The others must then be significant in the remaining
        # cases. This drops near-duplicates, and slices that deviate only by contrast with a confirmed one.
        while pending := [index for index in pending if self._is_still_significant(index, remaining_mask, confirmed)]:
            best = max(pending, key=lambda index: self._compute_strength(index, remaining_mask, confirmed))
            confirmed[best] = float(adjusted[best])
            pending.remove(best)
            remaining_mask = remaining_mask & ~self.is_in_slice(best)
        return confirmed

    def _select_remaining_cases(self, index: int, remaining_mask: Array, confirmed: dict[int, float]) -> Array:
        """Return `remaining_mask`, or all cases if the same rule is already confirmed for the other measure."""
        is_confirmed = any(
            self.candidates[other].conditions == self.candidates[index].conditions for other in confirmed
        )
        return self.all_cases if is_confirmed else remaining_mask

    def _is_still_significant(self, index: int, remaining_mask: Array, confirmed: dict[int, float]) -> bool:
        if not confirmed:
            return True
        case_mask = self._select_remaining_cases(index, remaining_mask, confirmed)
        retains_evidence = 2 * self._compute_evidence(index, case_mask) >= self._compute_evidence(index, self.all_cases)
        return (
            retains_evidence
            and self.compute_p_value(index, case_mask & (self._half == CONFIRM), self._get_sign(index)) <= ALPHA
        )

    def _compute_evidence(self, index: int, case_mask: Array) -> float:
        return float(slices.compute_evidence(*self.compute_sums(index, case_mask), self.candidates[index].measure))

    def _compute_strength(self, index: int, remaining_mask: Array, confirmed: dict[int, float]) -> float:
        candidate = self.candidates[index]
        evidence = self._compute_evidence(index, self._select_remaining_cases(index, remaining_mask, confirmed))
        if candidate.measure == "rate":
            # A rate deviation in a slice implies an equally significant opposite one outside it. Prefer the smaller
            # side.
            evidence *= 1 - self._weight[self.is_in_slice(index)].sum() / self._weight.sum() / 2
        return candidate.penalize_evidence(round(evidence, 6))

    def compute_effective_size(self, index: int) -> float:
        """Return the number of independent, equally weighted cases that would estimate the slice's rate as
        precisely.
        """
        mask = self.is_in_slice(index)
        weight, positive = self._weight[mask], self._positive[mask]
        size = weight.sum() ** 2 / self._squares[mask].sum()
        if not self._split.grouped.settings.cluster:
            return float(size)
        rate = weight[positive].sum() / weight.sum()
        totals = sum_by_index(
            (self._half * GROUP_COUNT + self._group)[mask], weight * (positive - rate), 2 * GROUP_COUNT
        )
        return float(np.fmin(size, divide_or_nan(rate * (1 - rate) * weight.sum() ** 2, (totals**2).sum())))

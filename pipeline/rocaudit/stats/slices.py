"""Tests of a score within a slice, against the performance expected from the slice's score distribution.

Even a perfect model has a lower AUC within a slice defined by a driver of the score. So each case is expected to
be positive at the overall rate for its score band, and the slice is compared with that expectation.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from rocaudit.engines.aggregates import Array, divide_or_nan
from rocaudit.stats.expected_auc import compute_banded_auc
from rocaudit.stats.features import compute_ranked_auc

SliceMeasure = Literal["auc", "rate"]
MEASURES: tuple[SliceMeasure, ...] = ("auc", "rate")

# Smaller deviations are ignored: in a very large table, banding the score causes artefacts of this size.
MIN_AUC_GAP = 0.02
MIN_RATE_RATIO = 1.1
_MIN_SHARE = 0.01  # of all the positives
_MIN_CASES = {"auc": 8, "rate": 4}  # minimum expected cases of each class


@dataclass(frozen=True)
class BandSums:
    """Sums over a slice's cases. The last axis is the score band, safest first."""

    weight: Array
    pos: Array
    expected: Array  # the weight of positives that the scores imply
    variance: Array  # the variance of `pos` under that expectation

    def select_rows(self, mask: Array) -> BandSums:
        return BandSums(self.weight[mask], self.pos[mask], self.expected[mask], self.variance[mask])

    @cached_property
    def auc(self) -> Array:
        return compute_banded_auc(self.pos, self.weight - self.pos)

    @cached_property
    def expected_auc(self) -> Array:
        return compute_banded_auc(self.expected, self.weight - self.expected)

    @cached_property
    def rate_ratio(self) -> Array:
        return divide_or_nan(self.pos.sum(axis=-1), self.expected.sum(axis=-1))


def is_large_enough(slice_sums: BandSums, overall_sums: BandSums, measure: SliceMeasure) -> Array:
    """Return whether a slice has enough cases for the normal approximation and _MIN_SHARE of the positives."""
    pos, expected = slice_sums.pos.sum(axis=-1), slice_sums.expected.sum(axis=-1)
    minority_weight = np.minimum(expected, slice_sums.weight.sum(axis=-1) - expected)
    effective_cases = divide_or_nan(minority_weight**2, slice_sums.variance.sum(axis=-1))
    is_material = np.maximum(pos, expected) >= _MIN_SHARE * overall_sums.pos.sum()
    return np.asarray((effective_cases >= _MIN_CASES[measure]) & is_material)


def has_material_deviation(slice_sums: BandSums, measure: SliceMeasure) -> Array:
    if measure == "auc":
        return np.asarray(slice_sums.expected_auc - slice_sums.auc >= MIN_AUC_GAP)
    return np.asarray((slice_sums.rate_ratio >= MIN_RATE_RATIO) | (slice_sums.rate_ratio <= 1 / MIN_RATE_RATIO))


def compute_influence(slice_sums: BandSums, measure: SliceMeasure) -> Array:
    """Return, for each band, the change in the deviation when a unit of weight turns from negative to positive."""
    if measure == "rate":
        return np.ones_like(slice_sums.weight)
    pos, neg = slice_sums.expected, slice_sums.weight - slice_sums.expected
    total_pos, total_neg = pos.sum(axis=-1, keepdims=True), neg.sum(axis=-1, keepdims=True)
    outranks = divide_or_nan(neg.cumsum(axis=-1) - neg / 2, total_neg)
    is_outranked_by = 1 - divide_or_nan(pos.cumsum(axis=-1) - pos / 2, total_pos)
    auc = divide_or_nan((pos * outranks).sum(axis=-1, keepdims=True), total_pos)
    return np.asarray(divide_or_nan(is_outranked_by - auc, total_neg) - divide_or_nan(outranks - auc, total_pos))


def compute_deviation(slice_sums: BandSums, measure: SliceMeasure) -> Array:
    """Return expected minus observed AUC, or observed minus expected positive weight, according to `measure`."""
    if measure == "auc":
        return np.asarray(slice_sums.expected_auc - slice_sums.auc)
    return np.asarray((slice_sums.pos - slice_sums.expected).sum(axis=-1))


def compute_deviation_variance(slice_sums: BandSums, overall_sums: BandSums, measure: SliceMeasure) -> Array:
    """Return the variance of the deviation under the null hypothesis, for independent cases."""
    # A slice contributes to its own expectation in proportion to its share of a band, which reduces the variance.
    residual_variance = slice_sums.variance * np.clip(
        1 - np.nan_to_num(divide_or_nan(slice_sums.variance, overall_sums.variance)), 0.01, 1
    )
    variance = (compute_influence(slice_sums, measure) ** 2 * residual_variance).sum(axis=-1)
    if measure == "auc":
        # With fewer positives than were expected, the AUC varies more.
        return np.asarray(variance * np.fmax(divide_or_nan(1, slice_sums.rate_ratio), 1))
    # An excess of rare events is skewed. This turns Pearson's statistic into the deviance.
    rate_ratio = np.maximum(slice_sums.rate_ratio, 1.001)
    return np.asarray(variance * (rate_ratio - 1) ** 2 / (2 * (rate_ratio * np.log(rate_ratio) - rate_ratio + 1)))


def compute_z_score(slice_sums: BandSums, overall_sums: BandSums, measure: SliceMeasure) -> Array:
    return divide_or_nan(
        compute_deviation(slice_sums, measure), np.sqrt(compute_deviation_variance(slice_sums, overall_sums, measure))
    )


def compute_evidence(slice_sums: BandSums, overall_sums: BandSums, measure: SliceMeasure) -> Array:
    """Return z² for slices that are large enough and deviate materially, and 0 for the others."""
    is_eligible = np.asarray(
        is_large_enough(slice_sums, overall_sums, measure) & has_material_deviation(slice_sums, measure)
    )
    squares = np.zeros(is_eligible.shape)
    squares[is_eligible] = np.nan_to_num(
        compute_z_score(slice_sums.select_rows(is_eligible), overall_sums, measure) ** 2
    )
    # Round, so that an engine's summation order cannot break a tie.
    return np.asarray(squares.round(6))


def compute_potential_gain(slice_sums: BandSums, overall_sums: BandSums, measure: SliceMeasure) -> float:
    """Return the gain in overall AUC if the slice ranked as expected ("auc") or were recalibrated ("rate")."""
    rest_pos, rest_weight = overall_sums.pos - slice_sums.pos, overall_sums.weight - slice_sums.weight
    if measure == "auc":
        pos = rest_pos + np.minimum(slice_sums.expected * slice_sums.rate_ratio, slice_sums.weight)
        return max(float(compute_banded_auc(pos, overall_sums.weight - pos) - overall_sums.auc), 0)
    pos = np.concatenate([rest_pos, slice_sums.pos])
    neg = np.concatenate([rest_weight, slice_sums.weight]) - pos
    rate = np.nan_to_num(divide_or_nan(overall_sums.pos, overall_sums.weight))
    rest_ratio = divide_or_nan(rest_pos.sum(), (overall_sums.expected - slice_sums.expected).sum())
    before, after = (
        compute_ranked_auc(np.zeros(len(pos), np.intp), np.concatenate(rates), pos, neg, 1)[0]
        for rates in ([rate, rate], [rate * rest_ratio, rate * slice_sums.rate_ratio])
    )
    return max(float(after - before), 0)

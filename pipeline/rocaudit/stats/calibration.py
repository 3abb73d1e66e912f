"""Tests of predicted probabilities against observed rates.

`pd` is the predicted probability of a positive. A small one-sided p-value means that it is too low.
"""

import numpy as np
lazy from scipy.special import betainc, betaincinv, ndtr, ndtri

from rocaudit.engines.aggregates import Array, divide_or_nan
from rocaudit.stats.distributions import compute_chi_squared_tail
from rocaudit.stats.normal import compute_two_sided_p

_FACTOR_GRID = np.linspace(-7, 7, 701)  # values of the common factor to sum over


def is_degenerate(case_count: Array, positive_count: Array, pd: Array) -> Array:
    """Return where `pd` is 0 or 1 and `positive_count` is the only possible count, so that no test applies."""
    return np.asarray(((pd == 0) & (positive_count == 0)) | ((pd == 1) & (positive_count == case_count)))


def compute_jeffreys_p(case_count: Array, positive_count: Array, pd: Array) -> Array:
    """Return the Beta(D + ½, N - D + ½) CDF at `pd`, for D positives in N cases. ECB (2019), 2.5.3.1."""
    return np.asarray(betainc(positive_count + 0.5, case_count - positive_count + 0.5, pd))


def compute_jeffreys_interval(case_count: Array, positive_count: Array, level: float) -> tuple[Array, Array]:
    """Return the equal-tailed Jeffreys interval of the observed rate at confidence `level`."""
    low, high = (
        betaincinv(positive_count + 0.5, case_count - positive_count + 0.5, tail)
        for tail in ((1 - level) / 2, (1 + level) / 2)
    )
    return np.where(positive_count == 0, 0, low), np.where(positive_count == case_count, 1, high)


def compute_binomial_upper_tail(case_count: Array, positive_count: Array, pd: Array) -> Array:
    """Return P(X >= positive_count) for X ~ Binomial(case_count, pd). Basel Committee Working Paper 14."""
    upper_tail = betainc(np.where(positive_count > 0, positive_count, 1), case_count - positive_count + 1, pd)
    return np.asarray(np.where(positive_count <= 0, 1, upper_tail))


def compute_binomial_lower_tail(case_count: Array, positive_count: Array, pd: Array) -> Array:
    """Return P(X <= positive_count) for X ~ Binomial(case_count, pd)."""
    return compute_binomial_upper_tail(case_count, case_count - positive_count, 1 - pd)


def compute_correlated_binomial_tail(case_count: Array, positive_count: Array, pd: Array, correlation: float) -> Array:
    """Return P(X >= positive_count) in a one-factor normal model with asset correlation `correlation`.

    Basel Committee Working Paper 14.
    """
    density = np.exp(-(_FACTOR_GRID**2) / 2)
    threshold, total = ndtri(pd), np.zeros(len(pd))
    for factor, probability in zip(_FACTOR_GRID, density / density.sum()):
        conditional_pd = ndtr((threshold + np.sqrt(correlation) * factor) / np.sqrt(1 - correlation))
        total += probability * compute_binomial_upper_tail(case_count, positive_count, conditional_pd)
    return np.minimum(total, 1)


def compute_lower_rate_p(
    case_count: Array, positive_count: Array, other_case_count: Array, other_positive_count: Array
) -> Array:
    """Return the one-sided p-value for the first group's rate being below the other group's.

    The test is conditional on the total number of positives in the two groups.
    """
    return compute_binomial_lower_tail(
        positive_count + other_positive_count, positive_count, divide_or_nan(case_count, case_count + other_case_count)
    )


def compute_hosmer_lemeshow_terms(case_count: Array, positive_count: Array, pd: Array) -> Array:
    """Return each grade's term of the Hosmer-Lemeshow statistic; infinite if `pd` rules the outcome out."""
    squared_error = (positive_count - case_count * pd) ** 2
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.where(squared_error == 0, 0, squared_error / (case_count * pd * (1 - pd))))


def compute_segment_statistics(
    sums: dict[str, Array], hl_statistic: Array, group_count: Array, is_testable: bool
) -> dict[str, Array]:
    """Return each segment's Brier score, Spiegelhalter test and Hosmer-Lemeshow test.

    `sums` has the POWER_SUMS, and `hl_statistic` is the sum of the Hosmer-Lemeshow terms of `group_count` groups.
    """
    nan_mask = np.where((group_count > 0) & is_testable, 1, np.nan)
    z = compute_spiegelhalter_z(sums) * nan_mask
    return {
        "brier": compute_brier_score(sums),
        "spiegelhalter_z": z,
        "spiegelhalter_p": compute_two_sided_p(z),
        "hl_chi2": hl_statistic * nan_mask,
        "hl_groups": group_count,
        "hl_p": compute_chi_squared_tail(hl_statistic * nan_mask, group_count),
    }


def compute_brier_score(sums: dict[str, Array]) -> Array:
    """Return the mean of (y - p)², from the POWER_SUMS in `sums`."""
    return np.maximum(divide_or_nan(sums["pos"] - 2 * sums["p_pos"] + sums["p2"], sums["pos"] + sums["neg"]), 0)


def compute_spiegelhalter_z(sums: dict[str, Array]) -> Array:
    """Return Σ(y - p)(1 - 2p) / √(Σ(1 - 2p)² p (1 - p)), from the POWER_SUMS in `sums`."""
    numerator = sums["pos"] - 2 * sums["p_pos"] - sums["p1"] + 2 * sums["p2"]
    variance = sums["p1"] - 5 * sums["p2"] + 8 * sums["p3"] - 4 * sums["p4"]
    return divide_or_nan(numerator, np.sqrt(np.where(variance > 1e-12 * sums["p1"], variance, 0)))

"""Effective sample sizes: the number of independent, equally weighted cases with the same variance.

Statistical tests use these sizes. With unit weights and single-case clusters they equal the plain counts. The
keys of `sums` are defined in `engines.aggregates`.
"""

import numpy as np
lazy from scipy.special import stdtrit

from rocaudit.engines.aggregates import Array, divide_or_nan
from rocaudit.stats import calibration
from rocaudit.stats.normal import compute_quantile

type Sums = dict[str, Array]

_ALLOWANCE_QUANTILE = 0.995


def _round_size(size: Array) -> Array:
    """Replace NaN with 0, and round so that an integer count is exactly an integer."""
    return np.nan_to_num(size).round(9)


def compute_equivalent_weights(sums: Sums) -> tuple[Array, Array]:
    """Return the constant weights that match the variance and the skew of Σwy under the predictions."""
    variance = sums["p1"] - sums["p2"]
    mean_weight = divide_or_nan(sums["w2"], sums["pos"] + sums["neg"])
    # Predictions of exactly 0 or 1 have no variance to match.
    has_variance = (variance > 1e-9 * sums["p1"]) & (sums["w3q"] > 0)
    variance_weight = np.where(has_variance, divide_or_nan(sums["w2q"], variance), mean_weight)
    return variance_weight, np.where(has_variance, divide_or_nan(sums["w3q"], sums["w2q"]), mean_weight)


def compute_effective_counts(sums: Sums, weight: Array) -> tuple[Array, Array]:
    """Return the number of cases and of positives if every case had the given `weight`."""
    return _round_size(divide_or_nan(sums["pos"] + sums["neg"], weight)), _round_size(
        divide_or_nan(sums["pos"], weight)
    )


def compute_weighted_binomial_tail(sums: Sums, pd: Array, design_effect: Array) -> Array:
    """Return P(Σwy >= its observed value), from a shifted binomial with the same mean, variance and skew."""
    variance_weight, skew_weight = compute_equivalent_weights(sums)
    step = skew_weight * design_effect
    case_count = _round_size(divide_or_nan((sums["pos"] + sums["neg"]) * variance_weight, skew_weight * step))
    positive_count = _round_size(case_count * pd + divide_or_nan(sums["pos"] - sums["p1"], step))
    return np.where(
        sums["pos"] > 0,
        calibration.compute_binomial_upper_tail(case_count, np.minimum(positive_count, case_count), pd),
        1,
    )


def _compute_design_effect(clustered: Array, independent: Array) -> Array:
    return np.asarray(np.fmax(divide_or_nan(clustered, independent).round(9), 1))


def compute_prediction_design_effect(sums: Sums) -> Array:
    """Return the factor, at least 1, by which clustering multiplies the variance of Σw(y - p).

    The estimate about zero counts a real calibration error as variance, and so hides it. The estimate about the
    mean residual does not, but is itself uncertain, which a Student's t allowance covers. The smaller one is
    returned.
    """
    weight = sums["pos"] + sums["neg"]
    mean = divide_or_nan(sums["pos"] - sums["p1"], weight)
    about_mean = _compute_design_effect(
        sums["rr"] - 2 * mean * sums["wr"] + mean**2 * sums["ww"],
        sums["rr_cases"] - 2 * mean * sums["wr_cases"] + mean**2 * sums["ww_cases"],
    )
    cluster_count = divide_or_nan(weight**2, sums["ww"])
    degrees_of_freedom = np.where(cluster_count >= 2, cluster_count - 1, np.nan)
    allowance = (
        (stdtrit(degrees_of_freedom, _ALLOWANCE_QUANTILE) / compute_quantile(_ALLOWANCE_QUANTILE)) ** 2
        * cluster_count
        / degrees_of_freedom
    )
    about_zero = _compute_design_effect(sums["rr"], sums["rr_cases"])
    return np.asarray(np.fmin(about_zero, about_mean * allowance))


def compute_rate_design_effect(sums: Sums) -> Array:
    """Return the factor, at least 1, by which clustering multiplies the variance of an observed rate."""
    rate = divide_or_nan(sums["pos"], sums["pos"] + sums["neg"])
    clustered = sums["yy"] - 2 * rate * sums["wy"] + rate**2 * sums["ww"]
    independent = sums["yy_cases"] * (1 - 2 * rate) + rate**2 * sums["ww_cases"]
    has_one_class = (sums["pos"] == 0) | (sums["neg"] == 0)
    return np.where(
        has_one_class,
        _compute_design_effect(sums["ww"], sums["ww_cases"]),
        _compute_design_effect(clustered, independent),
    )


def compute_rao_scott_size(weight: Array, squares: Array, squares_over_shares: Array, band_count: Array) -> Array:
    """Return the effective sample size for the shares of bands, by Rao and Scott's first-order correction.

    `squares` is the sum of the units' squared weights. `squares_over_shares` is that sum within each band,
    divided by the band's share and summed over the bands. With one band the result is Kish's effective size.
    """
    effective_squares = np.where(band_count > 1, divide_or_nan(squares_over_shares - squares, band_count - 1), squares)
    return np.where(effective_squares > 0, divide_or_nan(weight**2, effective_squares), np.inf).round(6)

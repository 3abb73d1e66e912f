"""Confidence intervals for the AUC."""

import numpy as np

from rocaudit.engines.aggregates import Array, divide_or_nan
from rocaudit.stats.normal import compute_critical_value
from rocaudit.stats.variance import Variance

LARGE_CLASS_SIZE = 500
_MAX_ITERATIONS = 100
_CONVERGENCE_TOLERANCE = 1e-14

type Bounds = tuple[Array, Array]


def compute_wald_interval(estimate: Array, se: Array, level: float, lowest: float = 0) -> Bounds:
    """Return `estimate` ± z * `se` at confidence `level`, clipped to [`lowest`, 1]."""
    half_width = compute_critical_value(level) * se
    return np.maximum(estimate - half_width, lowest), np.minimum(estimate + half_width, 1)


def compute_logit_interval(auc: Array, se: Array, level: float) -> Bounds:
    """Return the Wald interval on the log-odds scale, transformed back. It is NaN for an AUC of 0 or 1."""
    with np.errstate(all="ignore"):
        centre, half_width = np.log(auc / (1 - auc)), compute_critical_value(level) * se / (auc * (1 - auc))
        return 1 / (1 + np.exp(half_width - centre)), 1 / (1 + np.exp(-half_width - centre))


def compute_newcombe_variance(auc: Array, positive_count: Array, negative_count: Array) -> Array:
    """Return the variance of an AUC estimate if `auc` is the true value. Newcombe (2006)."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(
            auc
            * (1 - auc)
            * _compute_pair_inflation(auc, other_case_count=(positive_count + negative_count) / 2 - 1)
            / (positive_count * negative_count)
        )


def _compute_pair_inflation(auc: Array, other_case_count: Array) -> Array:
    """Return the ratio of Newcombe's variance to the variance with independent pairs."""
    return np.asarray(1 + other_case_count * ((1 - auc) / (2 - auc) + auc / (1 + auc)))


def compute_newcombe_interval(auc: Array, positive_count: Array, negative_count: Array, level: float) -> Bounds:
    """Return Newcombe's score interval, which has non-zero width even for an AUC of 0 or 1.

    With a constant pair inflation it would be Wilson's interval. The inflation varies little with the AUC, so
    iterating Wilson's bound with the inflation at the previous bound converges quickly.
    """
    # The variance is symmetric about 0.5, so the upper bound is 1 minus the lower bound for 1 - auc.
    estimate = low = np.array([auc, 1 - auc])
    other_case_count = (positive_count + negative_count) / 2 - 1
    per_pair = compute_critical_value(level) ** 2 / (positive_count * negative_count)
    twice_estimate, twice_squared, variance_term = 2 * estimate, 2 * estimate**2, 4 * estimate * (1 - estimate)
    for _ in range(_MAX_ITERATIONS):
        previous = low
        scaled_inflation = per_pair * _compute_pair_inflation(previous, other_case_count)
        low = twice_squared / (
            twice_estimate + scaled_inflation + np.sqrt(scaled_inflation * (scaled_inflation + variance_term))
        )
        if not (np.abs(low - previous) > _CONVERGENCE_TOLERANCE).any():
            break
    return low[0], 1 - low[1]


def compute_conservative_variance(auc: Array, se: Array, positive_count: Array, negative_count: Array) -> Array:
    """Return the variance for testing that the true AUC is `auc`.

    A small class can make `se` too small by chance, so the result is then at least Newcombe's variance.
    """
    is_small = (np.minimum(positive_count, negative_count) < LARGE_CLASS_SIZE) | (se == 0)
    return np.where(is_small, np.fmax(se**2, compute_newcombe_variance(auc, positive_count, negative_count)), se**2)


def _compute_bound_with_outlier(
    auc: Array, class_variance: Array, other_class_variance: Array, class_size: Array, level: float
) -> Array:
    """Return the lower bound after adding one completely misranked case to a class of `class_size` cases.

    A sample often lacks a rare type of case that scores like the other class, and then understates the variance.
    `class_variance` and `other_class_variance` are the two classes' components of the variance.
    """
    squares = class_variance * class_size * (class_size - 1) + class_size * auc**2
    mean = class_size * auc / (class_size + 1)
    variance = (squares / (class_size + 1) - mean**2) / (class_size + 2) + other_class_variance
    concentration = divide_or_nan(mean * (1 - mean), variance) - 1
    return _approximate_beta_quantile(mean * concentration, (1 - mean) * concentration, compute_critical_value(level))


def _approximate_beta_quantile(alpha: Array, beta: Array, z_score: float) -> Array:
    """Return the Beta quantile at normal deviate -`z_score`, by Paulson's approximation; NaN where it fails.

    Importing SciPy for the exact quantile would take longer than a small `auc` run.
    """
    with np.errstate(all="ignore"):
        var_a, var_b = 1 / (9 * alpha), 1 / (9 * beta)
        mean_a, mean_b = 1 - var_a, 1 - var_b
        deviation = np.sqrt(mean_a**2 * var_b + mean_b**2 * var_a - z_score**2 * var_a * var_b)
        cube_root = (mean_a**2 - z_score**2 * var_a) / (mean_a * mean_b + z_score * deviation)
        odds = np.maximum(cube_root, 0) ** 3 * alpha / beta
        return np.asarray(np.where((alpha > 0) & (beta > 0), odds / (1 + odds), np.nan))


def compute_default_interval(
    auc: Array, variance: Variance, positive_count: Array, negative_count: Array, level: float
) -> Bounds:
    """Return the logit interval, widened where the variance depends on few cases.

    With a small class it also covers Newcombe's interval. The bound nearer 0.5 allows for one outlier in either
    class.
    """
    low, high = compute_logit_interval(auc, variance.se, level)
    small = np.flatnonzero(
        ((np.minimum(positive_count, negative_count) < LARGE_CLASS_SIZE) | (variance.total == 0))
        & ~np.isnan(variance.total)
    )
    if len(small):
        newcombe_bounds = compute_newcombe_interval(auc[small], positive_count[small], negative_count[small], level)
        low[small], high[small] = np.fmin(low[small], newcombe_bounds[0]), np.fmax(high[small], newcombe_bounds[1])

    oriented_auc = np.maximum(auc, 1 - auc)
    bound = np.fmin(
        _compute_bound_with_outlier(oriented_auc, variance.positives, variance.negatives, positive_count, level),
        _compute_bound_with_outlier(oriented_auc, variance.negatives, variance.positives, negative_count, level),
    )
    # The misranked pairs are equivalent to about (1 - AUC)²/variance independent cases.
    has_few_misranked = ((1 - oriented_auc) ** 2 <= LARGE_CLASS_SIZE * variance.total) | (variance.total == 0)
    low = np.where(has_few_misranked & (auc >= 0.5), np.fmin(low, bound), low)
    high = np.where(has_few_misranked & (auc <= 0.5), np.fmax(high, 1 - bound), high)
    return low, high

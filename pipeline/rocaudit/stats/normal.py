"""The standard normal distribution without SciPy, which takes about 0.3 s to import."""

import math
from statistics import NormalDist

import numpy as np

from rocaudit.engines.aggregates import Array

compute_quantile = NormalDist().inv_cdf


def compute_upper_tail(z_score: Array) -> Array:
    return np.array([math.erfc(value) / 2 for value in (z_score / math.sqrt(2)).tolist()])


def compute_two_sided_p(z_score: Array) -> Array:
    return 2 * compute_upper_tail(np.abs(z_score))


def compute_critical_value(level: float) -> float:
    """Return the two-sided critical value for confidence `level`, such as 1.96 for 0.95."""
    return -compute_quantile((1 - level) / 2)

"""Upper tails of the chi-squared and t distributions. SciPy loads lazily: its import outlasts many entire runs."""

import numpy as np
lazy from scipy.special import chdtrc, stdtr

from rocaudit.engines.aggregates import Array


def compute_chi_squared_tail(statistic: Array, degrees_of_freedom: Array) -> Array:
    """Return P(X >= statistic), or NaN where `degrees_of_freedom` is not positive."""
    return np.where(degrees_of_freedom > 0, chdtrc(np.maximum(degrees_of_freedom, 1), statistic), np.nan)


def compute_student_tail(statistic: Array, degrees_of_freedom: Array) -> Array:
    """Return P(T >= statistic)."""
    return np.asarray(stdtr(degrees_of_freedom, -statistic))

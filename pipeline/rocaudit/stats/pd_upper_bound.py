"""The upper confidence bound of a rate with few or no positives."""

import numpy as np
lazy from scipy.special import betaincinv

from rocaudit.engines.aggregates import Array


def compute_upper_bound(case_count: Array, positive_count: Array, level: float) -> Array:
    """Return the highest rate at which at most `positive_count` positives have probability 1 - `level`.

    For a grade pooled with all riskier grades, this is Pluto and Tasche's most prudent estimate.
    """
    all_positive = positive_count >= case_count
    bound = betaincinv(positive_count + 1, np.where(all_positive, 1, case_count - positive_count), level)
    return np.select([case_count <= 0, all_positive], [np.nan, 1], bound)

"""Back-tests of an estimated ratio, such as an LGD or a CCF, against its realised value."""

import numpy as np

from rocaudit.engines.aggregates import Array, divide_or_nan
from rocaudit.stats.distributions import compute_student_tail
from rocaudit.stats.normal import compute_critical_value

_TOLERANCE = 1e-12


def compute_error_deviation(case_count: Array, error_sum: Array, squared_error_sum: Array) -> Array:
    """Return the sample standard deviation of `case_count` errors, from their sum and sum of squares."""
    centred_squares = squared_error_sum - divide_or_nan(error_sum * error_sum, case_count)
    # If all errors are equal, the remainder is rounding error and must not count as variance.
    centred_squares = np.where(centred_squares <= _TOLERANCE * squared_error_sum, 0, centred_squares)
    return np.sqrt(divide_or_nan(centred_squares, np.maximum(case_count - 1, 0)))


def compute_t_test(case_count: Array, mean_error: Array, deviation: Array) -> tuple[Array, Array]:
    """Return the t statistic and upper-tail p-value of errors (realised minus estimated).

    A small p-value means that the estimates are too low. Equal non-zero errors give an infinite statistic. ECB
    (2019), 2.6.2.1 and 2.9.3.1.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        t_statistic = np.sqrt(case_count) * mean_error / deviation
    return t_statistic, compute_student_tail(t_statistic, case_count - 1)


def compute_generalised_auc(table: Array) -> tuple[Array, Array]:
    """Return the generalised AUC, (1 + Somers' D)/2, and its standard error. ECB (2019), Annex 2.

    `table[..., i, j]` counts the cases in class i of the estimate and class j of the realised value. The result
    is the probability that, of two cases with different estimates, the higher estimate has the higher realised
    value, ties counting half.
    """

    def sum_cells(cell_values: Array) -> Array:
        return np.asarray(cell_values.sum(axis=(-2, -1), keepdims=True))

    row_count, column_count = table.shape[-2:]
    # For each cell, the number of concordant cases minus the number of discordant cases.
    agreement = _build_order_signs(row_count) @ table @ _build_order_signs(column_count).T
    in_other_rows = sum_cells(table) - table.sum(axis=-1, keepdims=True)
    pair_count = sum_cells(table * in_other_rows)
    somers_d = divide_or_nan(sum_cells(table * agreement), pair_count)
    se = divide_or_nan(np.sqrt(sum_cells(table * (agreement - somers_d * in_other_rows) ** 2)), pair_count)
    return (somers_d[..., 0, 0] + 1) / 2, se[..., 0, 0]


def _build_order_signs(size: int) -> Array:
    index = np.arange(size, dtype=np.float64)
    return np.asarray(np.sign(index[:, None] - index[None, :]))


def compute_conservative_error(se: Array, case_count: Array) -> Array:
    """Return `se`, but at least the standard error of a random ordering of `case_count` cases.

    A few perfectly ordered cases would otherwise have a standard error of zero.
    """
    return np.asarray(np.maximum(se, divide_or_nan(1, 3 * np.sqrt(case_count))))


def compute_gauc_interval(gauc: Array, se: Array, case_count: Array, level: float) -> tuple[Array, Array]:
    """Return the Wald interval of the generalised AUC at confidence `level`, clipped to [0, 1]."""
    half_width = compute_critical_value(level) * compute_conservative_error(se, case_count)
    return np.maximum(gauc - half_width, 0), np.minimum(gauc + half_width, 1)

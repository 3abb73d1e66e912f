"""Statistics that compare a current sample with its baseline: PSI, AUC shortfall and grade concentration."""

import numpy as np

from rocaudit.engines.aggregates import Array, divide_or_nan, sum_by_index
from rocaudit.stats.auc import compute_gini
from rocaudit.stats.distributions import compute_chi_squared_tail
from rocaudit.stats.intervals import compute_conservative_variance
from rocaudit.stats.normal import compute_upper_tail

EMPTY_BAND_CASES = 0.5
MIN_CASES_FOR_PSI = 100  # per sample; below it, noise alone gives a PSI near the usual amber threshold


def compute_psi_terms(share: Array, baseline_share: Array, size: Array, baseline_size: Array) -> Array:
    """Return each band's (a - e) ln(a/e), for current share a and baseline share e.

    A band that is empty in only one sample counts as half a case in that sample.
    """
    a = np.where(share > 0, share, divide_or_nan(EMPTY_BAND_CASES, size))
    e = np.where(baseline_share > 0, baseline_share, divide_or_nan(EMPTY_BAND_CASES, baseline_size))
    return np.asarray(np.where((share > 0) | (baseline_share > 0), (a - e) * np.log(a / e), 0))


def compute_psi_statistic(psi: Array, size: Array, baseline_size: Array) -> Array:
    """Return the scaled PSI, which without drift is about chi-squared on (bands - 1) degrees of freedom."""
    return divide_or_nan(psi * size * baseline_size, size + baseline_size)


def compute_pearson_terms(share: Array, baseline_share: Array, size: Array, baseline_size: Array) -> Array:
    """Return each band's term of Pearson's two-sample test, on the PSI's scale. Empty bands inflate it less."""
    pooled = divide_or_nan(share * size + baseline_share * baseline_size, size + baseline_size)
    return np.nan_to_num(divide_or_nan((share - baseline_share) ** 2, pooled))


def compute_psi_p_values(
    psi: Array,
    group: Array,
    share: Array,
    baseline_share: Array,
    size: Array,
    baseline_size: Array,
    min_degrees_of_freedom: int = 0,
) -> tuple[Array, Array]:
    """Return each group's PSI p-value and conservative p-value. `size` and `baseline_size` are effective sizes.

    The PSI overstates the evidence of a nearly empty band, and Pearson's test that of a rare band, so the
    conservative p-value is the larger of the two.
    """
    pearson = sum_by_index(
        group, compute_pearson_terms(share, baseline_share, size[group], baseline_size[group]), len(size)
    )
    band_count = sum_by_index(group, (share > 0) | (baseline_share > 0), len(size))
    degrees_of_freedom = np.maximum(band_count - 1, min_degrees_of_freedom)
    p_value = compute_chi_squared_tail(compute_psi_statistic(psi, size, baseline_size), degrees_of_freedom)
    return p_value, compute_chi_squared_tail(
        compute_psi_statistic(np.minimum(psi, pearson), size, baseline_size), degrees_of_freedom
    )


def compute_absence_p(baseline_cases: Array, size: Array, baseline_size: Array) -> Array:
    """Return the probability that all of a segment's cases are in the baseline, if both samples share a population."""
    return np.asarray(divide_or_nan(baseline_size, size + baseline_size) ** baseline_cases)


def compute_gini_drop(auc: Array, baseline: Array) -> Array:
    """Return the loss of Gini relative to the baseline's; NaN if the `baseline` AUC is at most 0.5."""
    return np.where(
        baseline > 0.5, divide_or_nan(compute_gini(baseline) - compute_gini(auc), compute_gini(baseline)), np.nan
    )


def compute_shortfall_z(auc: Array, target: Array, se: Array) -> Array:
    """Return the number of standard errors by which `auc` is below `target`. ECB (2019), 2.5.4.1."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray((target - auc) / se)


type Estimate = tuple[Array, Array, Array, Array]  # AUC, standard error, positive count, negative count


def compute_conservative_shortfall_z(current: Estimate, baseline: Estimate) -> Array:
    """Return the z-score of the `current` AUC below the `baseline` AUC, valid for small classes too.

    A baseline without class sizes contributes only its standard error; without that too, it is treated as exact.
    """
    (auc, se, positive_count, negative_count), (baseline_auc, baseline_se, baseline_positives, baseline_negatives) = (
        current,
        baseline,
    )
    is_exact = np.isnan(baseline_positives)
    size, baseline_size = np.minimum(positive_count, negative_count), np.minimum(baseline_positives, baseline_negatives)
    pooled_auc = np.where(
        is_exact, baseline_auc, divide_or_nan(auc * size + baseline_auc * baseline_size, size + baseline_size)
    )
    baseline_variance = compute_conservative_variance(pooled_auc, baseline_se, baseline_positives, baseline_negatives)
    baseline_variance = np.where(is_exact, np.nan_to_num(baseline_se) ** 2, baseline_variance)
    return compute_shortfall_z(
        auc,
        baseline_auc,
        np.sqrt(compute_conservative_variance(pooled_auc, se, positive_count, negative_count) + baseline_variance),
    )


def sum_squared_shares(group: Array, amount: Array, group_count: int) -> Array:
    """Return each group's ΣR², where R is a grade's share of the group's total `amount`."""
    return divide_or_nan(sum_by_index(group, amount**2, group_count), sum_by_index(group, amount, group_count) ** 2)


def compute_concentration(squared_shares: Array, grade_count: Array) -> Array:
    """Return the Herfindahl index 1 + ln(ΣR²)/ln K: 0 for K equal grades, 1 for one. ECB (2019), 2.5.5.3."""
    return 1 + divide_or_nan(np.log(squared_shares), np.log(grade_count))


def compute_concentration_p(squared_shares: Array, baseline_squared_shares: Array, grade_count: Array) -> Array:
    """Return the one-sided p-value for an increase in the coefficient of variation. ECB (2019), 2.5.5.3."""
    current_cv, baseline_cv = (
        np.sqrt(np.maximum(grade_count * shares - 1, 0)) for shares in (squared_shares, baseline_squared_shares)
    )
    return compute_upper_tail(
        divide_or_nan(
            np.sqrt(grade_count - 1) * (current_cv - baseline_cv), np.sqrt(current_cv**2 * (0.5 + current_cv**2))
        )
    )

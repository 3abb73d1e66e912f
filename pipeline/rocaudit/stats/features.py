"""Drift and predictive power of binned features. `group` is the index of each bin's (feature, segment) pair."""

import numpy as np

from rocaudit.engines.aggregates import Array, divide_or_nan, find_run_starts, sum_by_index
from rocaudit.stats import stability
from rocaudit.stats.auc import compute_gini
from rocaudit.stats.normal import compute_upper_tail
from rocaudit.stats.variance import compute_hanley_mcneil_error


def compute_weight_of_evidence(neg_share: Array, pos_share: Array, n_neg: Array, n_pos: Array) -> Array:
    """Return ln(neg_share / pos_share) for each bin. A class that is absent from a bin counts as half a case."""
    adjusted_neg_share = np.where(neg_share == 0, divide_or_nan(stability.EMPTY_BAND_CASES, n_neg), neg_share)
    adjusted_pos_share = np.where(pos_share == 0, divide_or_nan(stability.EMPTY_BAND_CASES, n_pos), pos_share)
    return np.where(
        (neg_share > 0) | (pos_share > 0), np.log(divide_or_nan(adjusted_neg_share, adjusted_pos_share)), np.nan
    )


def compute_ranked_auc(group: Array, rank: Array, pos: Array, neg: Array, group_count: int) -> Array:
    """Return each group's AUC with its bins ordered by `rank`. Equal ranks tie; NaN ranks are omitted."""
    ranked = np.flatnonzero(~np.isnan(rank))
    if not len(ranked):
        return np.full(group_count, np.nan)
    order = ranked[np.lexsort((rank[ranked], group[ranked]))]
    tie_starts = find_run_starts(group[order], rank[order])
    group, pos, neg = (
        group[order][tie_starts],
        np.add.reduceat(pos[order], tie_starts),
        np.add.reduceat(neg[order], tie_starts),
    )
    total_pos, total_neg = sum_by_index(group, pos, group_count), sum_by_index(group, neg, group_count)
    neg_share = np.nan_to_num(divide_or_nan(neg, total_neg[group]))
    group_offset: Array = np.cumsum(total_neg > 0) - (total_neg > 0)
    outranked = neg_share.cumsum() - neg_share / 2 - group_offset[group]
    return np.where(
        total_neg > 0,
        np.clip(divide_or_nan(sum_by_index(group, pos * outranked, group_count), total_pos), 0, 1),
        np.nan,
    )


def compute_drift_p_values(
    group: Array, share: Array, baseline_share: Array, size: Array, baseline_size: Array
) -> tuple[Array, Array]:
    """Return each group's PSI p-value and conservative p-value. `size` and `baseline_size` are effective sizes."""
    if not baseline_size.any():
        return np.full(len(size), np.nan), np.full(len(size), np.nan)  # avoids importing SciPy
    psi = sum_by_index(
        group, stability.compute_psi_terms(share, baseline_share, size[group], baseline_size[group]), len(size)
    )
    # A single bin cannot drift, so its p-value is 1 instead of NaN.
    return stability.compute_psi_p_values(
        psi, group, share, baseline_share, size, baseline_size, min_degrees_of_freedom=1
    )


def estimate_out_of_sample_auc(
    auc: Array, iv: Array, bin_count: Array, positive_count: Array, negative_count: Array
) -> Array:
    """Return `auc` shrunk to its expected value in a new sample, for bins ordered by their observed rates.

    With m positives and n negatives, noise alone gives an information value of (bin_count - 1)(1/m + 1/n). The
    Gini is scaled by the share of `iv` that exceeds it.
    """
    null_iv = (bin_count - 1) * (divide_or_nan(1, positive_count) + divide_or_nan(1, negative_count))
    return np.asarray(0.5 + compute_gini(auc) / 2 * np.clip(1 - divide_or_nan(null_iv, iv), 0, 1))


def compute_auc_drop_p(
    auc: Array, baseline_auc: Array, sizes: tuple[Array, Array], baseline_sizes: tuple[Array, Array]
) -> Array:
    """Return the one-sided p-value for `auc` being below `baseline_auc`. The sizes are (positives, negatives).

    The current standard error is evaluated at `auc`, raised to at least 0.5 and capped at `baseline_auc`.
    """
    null_auc = np.minimum(baseline_auc, np.maximum(auc, 0.5))
    error = np.hypot(
        compute_hanley_mcneil_error(null_auc, *sizes), compute_hanley_mcneil_error(baseline_auc, *baseline_sizes)
    )
    return compute_upper_tail(divide_or_nan(baseline_auc - auc, error))

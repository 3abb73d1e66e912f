"""The expected AUC of a score distribution if each band keeps its positive rate from a reference sample."""

import numpy as np

from rocaudit.engines.aggregates import Array, divide_or_nan


def compute_banded_auc(pos: Array, neg: Array) -> Array:
    """Return the AUC from the class weights by band (last axis, safest first). Cases in one band are tied."""
    outranked = neg.cumsum(axis=-1) - neg / 2
    return divide_or_nan((pos * outranked).sum(axis=-1), pos.sum(axis=-1) * neg.sum(axis=-1))


def compute_expected_auc(weight: Array, rate: Array) -> Array:
    """Return the AUC of bands with the given `weight` and positive `rate`, omitting bands whose rate is NaN."""
    return compute_banded_auc(np.nan_to_num(weight * rate), np.nan_to_num(weight * (1 - rate)))


def compute_expected_rate(weight: Array, rate: Array) -> Array:
    """Return the mean of `rate` weighted by `weight`, omitting bands whose rate is NaN."""
    known_weight = np.where(np.isnan(rate), 0, weight)
    return divide_or_nan(np.nan_to_num(known_weight * rate).sum(axis=-1), known_weight.sum(axis=-1))


def correct_banding_loss(expected: Array, reference_banded: Array, reference_exact: Array) -> Array:
    """Add the AUC that the reference loses to banding, so that its expected AUC equals its exact AUC."""
    return np.asarray(np.clip(expected + reference_exact - reference_banded, 0, 1))

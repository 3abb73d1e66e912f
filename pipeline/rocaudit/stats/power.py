"""Power of a two-sided test of one AUC against 0.5, with Obuchowski's binormal variance."""

import math

lazy from scipy.optimize import brentq

from rocaudit.stats.normal import compute_critical_value, compute_quantile

_SEARCH_STEPS = 1000  # grid points between an AUC of 0.5 and 1


def _compute_standard_deviations(auc: float, neg_per_pos: float) -> tuple[float, float]:
    """Return the AUC's standard deviation for one positive, under the null hypothesis and at `auc`."""
    a = 1.414 * compute_quantile(auc)  # the rounded constants are the published ones, which pROC uses too
    null_variance = 0.0792 * (1 + 1 / neg_per_pos)
    variance = 0.0099 * math.exp(-(a**2) / 2) * (5 * a**2 + 8 + (a**2 + 8) / neg_per_pos)
    return math.sqrt(null_variance), math.sqrt(variance)


def compute_power(auc: float, n_pos: float, neg_per_pos: float, alpha: float) -> float:
    """Return the probability of rejecting at significance level `alpha` if the true AUC is `auc`."""
    null_deviation, alternative_deviation = _compute_standard_deviations(auc, neg_per_pos)
    z = (math.sqrt(n_pos) * abs(auc - 0.5) - compute_critical_value(1 - alpha) * null_deviation) / alternative_deviation
    return math.erfc(-z / math.sqrt(2)) / 2


def compute_required_positives(auc: float, target_power: float, neg_per_pos: float, alpha: float) -> float:
    """Return the number of positives at which the test reaches `target_power`."""
    null_deviation, alternative_deviation = _compute_standard_deviations(auc, neg_per_pos)
    margin = max(
        compute_critical_value(1 - alpha) * null_deviation + compute_quantile(target_power) * alternative_deviation, 0
    )
    return (margin / (auc - 0.5)) ** 2


def find_detectable_auc(n_pos: float, target_power: float, neg_per_pos: float, alpha: float) -> float | None:
    """Return the smallest AUC at which the test reaches `target_power`, or None if there is none."""

    def compute_excess_power(auc: float) -> float:
        return compute_power(auc, n_pos, neg_per_pos, alpha) - target_power

    # With very few positives the power peaks before an AUC of 1, so look for the first crossing.
    for step in range(1, _SEARCH_STEPS):
        auc = 0.5 + step / (2 * _SEARCH_STEPS)
        if compute_excess_power(auc) >= 0:
            return float(brentq(compute_excess_power, 0.5, auc, xtol=1e-14))
    return None

"""Standard errors of the AUC."""

from typing import NamedTuple

import numpy as np

from rocaudit.engines.aggregates import Array, Placements, RocVertexBatch, SegmentCounts, divide_or_nan, sum_by_index

_ROUNDING_TOLERANCE = 1e-13


class Variance(NamedTuple):
    """The variance of an AUC, and the component that each class contributes."""

    total: Array
    positives: Array
    negatives: Array

    @property
    def se(self) -> Array:
        return np.sqrt(self.total)

    def compute_degrees_of_freedom(self, positive_count: Array, negative_count: Array) -> Array:
        """Return the Welch-Satterthwaite degrees of freedom, at least 1."""
        denominator = divide_or_nan(self.positives**2, positive_count - 1) + divide_or_nan(
            self.negatives**2, negative_count - 1
        )
        return np.asarray(np.fmax(divide_or_nan((self.positives + self.negatives) ** 2, denominator), 1))


def compute_delong_sums(vertices: RocVertexBatch, segment_counts: SegmentCounts) -> dict[str, Array]:
    """Return the count, mean and centred sum of squares of each class's placements in one batch."""
    # For each group of cases: its size at each vertex, and the number of cases of the other class below it.
    groups = {
        "pos": (vertices.pos, vertices.neg_below),
        "gap": (vertices.count_negatives_between(), vertices.pos_below),
    }
    sums = {"segment": vertices.segments}
    if vertices.neg.any():
        groups["pos"] = vertices.pos, vertices.neg_below + vertices.neg / 2
        groups["tie"] = vertices.neg, vertices.pos_below + vertices.pos / 2
    else:
        sums |= dict.fromkeys(("tie_count", "tie_mean", "tie_squares"), np.zeros(len(vertices.segments)))
    for name, (weights, values) in groups.items():
        count = vertices.sum_by_run(weights)
        mean = vertices.sum_by_run(weights * values) / np.where(count > 0, count, 1)
        deviations = values - vertices.broadcast_runs(mean)
        deviations *= deviations
        deviations *= weights
        sums |= {f"{name}_count": count, f"{name}_mean": mean, f"{name}_squares": vertices.sum_by_run(deviations)}
    return sums


def compute_delong_variance(parts: dict[str, Array], segment_counts: SegmentCounts, u_statistic: Array) -> Variance:
    """Return the variance of DeLong et al. (1988), ties counting half. It needs two cases of each class."""
    m, n, segment = segment_counts.pos, segment_counts.neg, parts["segment"]

    def sum_by_segment(values: Array) -> Array:
        return sum_by_index(segment, values, len(segment_counts))

    def sum_squares(name: str, centre: Array) -> Array:
        return sum_by_segment(
            parts[f"{name}_squares"] + parts[f"{name}_count"] * (parts[f"{name}_mean"] - centre[segment]) ** 2
        )

    # A negative's placement counts the positives below it, which is m for negatives above every vertex.
    centre = m - divide_or_nan(u_statistic, n)
    negatives_above = n - sum_by_segment(parts["gap_count"] + parts["tie_count"])
    negatives = sum_squares("gap", centre) + sum_squares("tie", centre) + negatives_above * (m - centre) ** 2
    positives = sum_squares("pos", divide_or_nan(u_statistic, m))
    from_positives, from_negatives = (
        divide_or_nan(positives, n * n * m * (m - 1)),
        divide_or_nan(negatives, m * m * n * (n - 1)),
    )
    return Variance(from_positives + from_negatives, from_positives, from_negatives)


def compute_hanley_mcneil_error(auc: Array, positive_count: Array, negative_count: Array) -> Array:
    """Return the standard error from the AUC and the class sizes alone. Hanley and McNeil (1982)."""
    q1, q2 = auc / (2 - auc), 2 * auc**2 / (1 + auc)
    numerator = auc * (1 - auc) + (positive_count - 1) * (q1 - auc**2) + (negative_count - 1) * (q2 - auc**2)
    return np.asarray(np.sqrt(np.maximum(divide_or_nan(numerator, positive_count * negative_count), 0)))


def compute_obuchowski_variance(placements: Placements, mean: Array) -> Variance:
    """Return the variance of the `mean` placement over independent units. Obuchowski (1997).

    With single-case units and equal weights it is DeLong's variance; on placement differences, the paired
    variance.
    """
    products = placements.products

    def compute_bessel_factor(units: Array) -> Array:
        return np.where(units > 1, divide_or_nan(units, units - 1), np.nan)

    positives = products["xx"] - 2 * mean * products["xs"] + mean**2 * products["ss"]
    negatives = products["yy"] - 2 * mean * products["yt"] + mean**2 * products["tt"]
    covariance = products["xy"] - mean * (products["xt"] + products["sy"]) + mean**2 * products["st"]
    from_positives = compute_bessel_factor(placements.units_pos) * positives
    from_negatives = compute_bessel_factor(placements.units_neg) * negatives
    total = from_positives + from_negatives + 2 * compute_bessel_factor(placements.units) * covariance
    # If all placements are equal, the remainder is rounding error and must not count as variance.
    noise = _ROUNDING_TOLERANCE * (products["xx"] + products["yy"]) + _ROUNDING_TOLERANCE**2
    return Variance(np.where(total <= noise, 0, total), np.maximum(from_positives, 0), np.maximum(from_negatives, 0))


def compute_effective_sizes(placements: Placements, is_weighted: bool) -> tuple[Array, Array]:
    """Return the number of independent units of each class, or Kish's (Σw)²/Σw² if `is_weighted`."""
    if not is_weighted:
        return placements.units_pos, placements.units_neg
    pos, neg = (np.nan_to_num(divide_or_nan(1, placements.products[name])).round(6) for name in ("ss", "tt"))
    return pos, neg

"""The distribution of the AUC given only the number of classification errors. Cortes and Mohri (2003).

All orderings of m positives and n negatives, with all cut-offs that make exactly k errors, are equally likely.
The published closed forms require k <= min(m, n); these sums are valid for every k.
"""

from typing import NamedTuple

import numpy as np

from rocaudit.engines.aggregates import Array
from rocaudit.runtime.concurrency import map_threaded, split_into_slices

_CHUNK_SIZE = 1 << 15
_MIN_LOG_WEIGHT = -700  # close to the logarithm of the smallest float
_MAX_CHARTED_CLASS_SIZE = 20_000


class _ErrorSplits(NamedTuple):
    """The partitions of k errors into false positives and false negatives, by ascending false positives."""

    positive_count: int
    negative_count: int
    error_count: int

    @property
    def min_false_positives(self) -> int:
        return max(0, self.error_count - self.positive_count)

    @property
    def max_false_positives(self) -> int:
        return min(self.error_count, self.negative_count)

    def get_confusion_counts(self, span: slice) -> tuple[Array, Array, Array, Array]:
        """Return the false positives, false negatives, true positives and true negatives of the splits in `span`."""
        fp = np.arange(self.min_false_positives + span.start, self.min_false_positives + span.stop, dtype=np.float64)
        return fp, self.error_count - fp, self.positive_count - self.error_count + fp, self.negative_count - fp


def compute_auc_moments(positive_count: int, negative_count: int, error_count: int) -> tuple[float, float]:
    """Return the mean and variance of the AUC."""
    m, n, k = positive_count, negative_count, error_count
    splits = _ErrorSplits(m, n, k)
    log_weights, mode_index = _compute_log_weights(splits)
    # Centre the sums on the modal split's mean to avoid cancellation in the variance.
    centre = 1 - ((splits.min_false_positives + mode_index) / n + (k - splits.min_false_positives - mode_index) / m) / 2

    def sum_chunk(span: slice) -> list[float]:
        if log_weights[span].max() < _MIN_LOG_WEIGHT:
            return [0, 0, 0]
        fp, fn, tp, tn = splits.get_confusion_counts(span)
        weight = np.exp(log_weights[span])
        offset = 1 - (fp / n + fn / m) / 2 - centre
        variance_within = (tp * fp * (tp + fp + 1) + tn * fn * (tn + fn + 1)) / (12.0 * m * m * n * n)
        return [weight.sum(), (weight * offset).sum(), (weight * (variance_within + offset * offset)).sum()]

    total, offsets, squares = np.sum(map_threaded(sum_chunk, split_into_slices(len(log_weights), _CHUNK_SIZE)), axis=0)
    mean_offset = offsets / total
    return float(centre + mean_offset), float(max(squares / total - mean_offset**2, 0))


def _compute_log_weights(splits: _ErrorSplits) -> tuple[Array, int]:
    """Return the log of each split's number of orderings relative to the modal split, and the mode's index."""
    log_ratios = np.empty(splits.max_false_positives - splits.min_false_positives)

    def fill_steps(span: slice) -> None:
        """Store the log ratio by which one more false positive multiplies C(tp + fp, fp) C(tn + fn, fn)."""
        fp, fn, tp, tn = splits.get_confusion_counts(span)
        numerator = (tp + fp + 1) * (tp + fp + 2) * tn * fn
        denominator = (tp + 1) * (fp + 1) * (tn + fn) * (tn + fn - 1)
        np.log(numerator / denominator, out=log_ratios[span])

    map_threaded(fill_steps, split_into_slices(len(log_ratios), _CHUNK_SIZE))
    log_weights = np.zeros(len(log_ratios) + 1)
    np.cumsum(log_ratios, out=log_weights[1:])
    mode_index = int(log_weights.argmax())

    # Sum again outward from the mode, so that the largest weights have the smallest rounding error.
    log_weights[mode_index] = 0
    np.cumsum(log_ratios[mode_index:], out=log_weights[mode_index + 1 :])
    log_weights[:mode_index] = -np.cumsum(log_ratios[:mode_index][::-1])[::-1]
    return log_weights, mode_index


def compute_attainable_range(positive_count: int, negative_count: int, error_count: int) -> tuple[float, float]:
    """Return the minimum and maximum AUC. Each occurs at the minimum or maximum number of false positives."""
    splits = _ErrorSplits(positive_count, negative_count, error_count)
    extremes = (splits.min_false_positives, splits.max_false_positives)
    min_concordant = min(
        (positive_count - error_count + fp) * (negative_count - fp) for fp in extremes
    )  # true positives times true negatives
    min_discordant = min(fp * (error_count - fp) for fp in extremes)
    return min_concordant / (positive_count * negative_count), 1 - min_discordant / (positive_count * negative_count)


def compute_expectation_curve(positive_count: int, negative_count: int) -> tuple[Array, Array]:
    """Return error counts and their expected AUCs for a chart. Very large classes are scaled down first."""
    scale = max(min(positive_count, negative_count) / _MAX_CHARTED_CLASS_SIZE, 1)
    positive_count, negative_count = round(positive_count / scale), round(negative_count / scale)
    # The curvature is greatest within the smaller class's size of either end.
    end_points = np.linspace(0, min(positive_count, negative_count), 40)
    points = np.concatenate(
        [end_points, np.linspace(0, positive_count + negative_count, 80), positive_count + negative_count - end_points]
    )
    error_counts = np.unique(np.rint(points)).astype(int)
    means = [
        compute_auc_moments(positive_count, negative_count, error_count)[0] for error_count in error_counts.tolist()
    ]
    return error_counts * scale, np.array(means)

"""Huang's (2015) Monte-Carlo study of the AUC and the error count of fitted logistic models."""

from collections.abc import Sequence

import numpy as np

from rocaudit.engines.aggregates import Array
from rocaudit.stats.auc import compute_auc, compute_min_rank_sum

CASE_COUNT = 1000
_SLOPES = np.array([3, -5.5, -5, 2.5, -1])
_MEAN = 0.5  # of each predictor; its standard deviation is 1
_INTERCEPTS = {100: -8.0, 200: -4.5, 300: -1.5, 400: 1.0, 500: 3.5}


def _compute_logistic(log_odds: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-np.clip(log_odds, -35, 35))))


def compute_positive_share(intercept: float) -> float:
    """Return the mean probability of a positive over the normal distribution of the true log-odds."""
    z = np.linspace(-9, 9, 3601)
    log_odds = intercept + _MEAN * _SLOPES.sum() + np.linalg.norm(_SLOPES) * z
    return float(np.average(_compute_logistic(log_odds), weights=np.exp(-z * z / 2)))


def find_intercept(positive_count: int) -> float:
    """Return the thesis' intercept for its five class ratios, or else the one that gives `positive_count`."""
    if positive_count in _INTERCEPTS:
        return _INTERCEPTS[positive_count]
    intercepts = np.linspace(-25, 31, 225)
    shares = [compute_positive_share(intercept) for intercept in intercepts]
    return float(np.interp(positive_count / CASE_COUNT, shares, intercepts))


def draw_datasets(positive_count: int, intercept: float, dataset_count: int, generator: np.random.Generator) -> Array:
    """Return predictors with shape (data set, predictor, case), with the positives first.

    Taking each class from one stream is equivalent to keeping only data sets with exactly `positive_count`
    positives.
    """
    negative_count = CASE_COUNT - positive_count
    positives: list[Array] = []
    negatives: list[Array] = []
    while (
        sum(map(len, positives)) < positive_count * dataset_count
        or sum(map(len, negatives)) < negative_count * dataset_count
    ):
        cases = generator.normal(_MEAN, 1, (dataset_count * CASE_COUNT // 4, len(_SLOPES)))
        probability = _compute_logistic(intercept + (cases * _SLOPES).sum(axis=1))
        is_positive = generator.random(len(cases)) < probability
        positives.append(cases[is_positive])
        negatives.append(cases[~is_positive])

    def split_cases(cases: list[Array], class_size: int) -> Array:
        return np.concatenate(cases)[: class_size * dataset_count].reshape(dataset_count, class_size, len(_SLOPES))

    return np.concatenate(
        [split_cases(positives, positive_count), split_cases(negatives, negative_count)], axis=1
    ).transpose(0, 2, 1)


def fit_log_odds(data: Array, positive_count: int, predictors: Sequence[int]) -> Array:
    """Return the fitted log-odds of an unpenalised logistic regression on each data set, by Newton's method."""
    x = np.concatenate([np.ones((len(data), 1, CASE_COUNT)), data[:, predictors]], axis=1)
    y = np.arange(CASE_COUNT) < positive_count
    log_odds = np.full((len(data), CASE_COUNT), np.log(positive_count / (CASE_COUNT - positive_count)))
    # The tiny ridge damps steps where a sample is separable, and does not move the solution.
    ridge = 1e-9 * np.eye(x.shape[1])
    for _ in range(25):
        p = _compute_logistic(log_odds)
        information = (x * (p * (1 - p))[:, None]) @ x.transpose(0, 2, 1)
        gradient = x @ (y - p)[..., None]
        step = np.linalg.solve(information + ridge, gradient)
        log_odds += (step.transpose(0, 2, 1) @ x)[:, 0]
        if np.abs(step).max() < 1e-4:
            break
    return log_odds


def compute_auc_and_errors(log_odds: Array, positive_count: int, thresholds: Array) -> tuple[Array, Array]:
    """Return each data set's AUC, and its error counts when cases above `thresholds` are predicted positive."""
    negative_count = CASE_COUNT - positive_count
    order = log_odds.argsort(axis=1)
    is_positive = order < positive_count
    rank_sum = np.where(is_positive, np.arange(1, CASE_COUNT + 1), 0).sum(axis=1)
    auc = compute_auc(
        rank_sum - compute_min_rank_sum(positive_count),
        np.array(positive_count, float),
        np.array(negative_count, float),
    )

    ordered = np.take_along_axis(log_odds, order, axis=1)
    cutoffs = np.log(thresholds / (1 - thresholds))
    predicted_negatives = np.array(
        [row.searchsorted(dataset_cutoffs, "right") for row, dataset_cutoffs in zip(ordered, cutoffs)]
    )
    positives_among_lowest = np.pad(is_positive.cumsum(axis=1), ((0, 0), (1, 0)))
    false_negatives = np.take_along_axis(positives_among_lowest, predicted_negatives, axis=1)
    false_positives = negative_count - (predicted_negatives - false_negatives)
    return auc, (false_negatives + false_positives).astype(np.int16)

"""Reference implementations that enumerate every pair and share no code with rocaudit."""

import numpy as np


def compare_pairs(positive_scores, negative_scores):
    """Return a matrix with 1 where the positive outscores the negative, 0.5 for a tie, and otherwise 0."""
    positive_scores, negative_scores = (
        np.asarray(positive_scores, float)[:, None],
        np.asarray(negative_scores, float)[None, :],
    )
    return (positive_scores > negative_scores) + 0.5 * (positive_scores == negative_scores)


def compute_auc(positive_scores, negative_scores):
    return compare_pairs(positive_scores, negative_scores).mean()


def compute_delong_error(pairs):
    """Return DeLong's standard error from `pairs`, a matrix from `compare_pairs` or a difference of two."""
    m, n = pairs.shape
    return np.sqrt(pairs.mean(axis=1).var(ddof=1) / m + pairs.mean(axis=0).var(ddof=1) / n)


def compute_clustered_error(labels, pairs, weight, cluster):
    """Return the weighted mean of `pairs` and its standard error, by Obuchowski's formula."""
    labels = np.asarray(labels, bool)
    wp, wn, cp, cn = weight[labels], weight[~labels], cluster[labels], cluster[~labels]
    m, n = wp.sum(), wn.sum()
    mean = wp @ pairs @ wn / (m * n)
    clusters = np.unique(cluster)
    a = np.array([(wp * (pairs @ wn / n - mean))[cp == cluster_id].sum() for cluster_id in clusters]) / m
    b = np.array([(wn * (wp @ pairs / m - mean))[cn == cluster_id].sum() for cluster_id in clusters]) / n
    i, i1, i0 = len(clusters), len(set(cp)), len(set(cn))
    return mean, np.sqrt(i1 / (i1 - 1) * a @ a + i0 / (i0 - 1) * b @ b + 2 * i / (i - 1) * a @ b)


def assign_deciles(scores, weights=None):
    """Return each score's zero-based decile, by mid-rank."""
    weights = np.ones(len(scores)) if weights is None else weights
    return np.floor(10 * (compare_pairs(scores, scores) @ weights) / weights.sum() + 1e-9).astype(int)


def compute_psi(share, baseline):
    share, baseline = np.asarray(share, float), np.asarray(baseline, float)
    return ((share - baseline) * np.log(share / baseline)).sum()

"""Simulate the coverage of AUC intervals and the size of the tests.

Every simulated sample is one segment of a table, so the results come from the public functions.
"""

from statistics import NormalDist

import numpy as np
import polars as pl

import rocaudit

NEGATIVE_COUNT = 500
NULL_TESTS = {
    "paired": {},
    "paired, weighted": {"weight": "weight"},
    "paired, clustered": {"cluster": "unit"},
    "one AUC, weighted": {"weight": "weight"},
    "one AUC, clustered": {"cluster": "unit"},
}
PER_SAMPLE = {"label": "y", "by": "sample", "overall": False}


def make_samples(positive_count, sample_count, auc, spread=1.0):
    """Return samples with two correlated scores of equal true `auc`, and a lognormal weight. `spread` is the
    positives' standard deviation.
    """
    rng = np.random.default_rng([positive_count, round(auc * 100), round(spread * 100)])
    size = positive_count + NEGATIVE_COUNT
    labels = np.tile(np.arange(size) < positive_count, sample_count)
    shared, first, second = rng.standard_normal((3, len(labels))) / np.sqrt(2)
    shift, scale = labels * NormalDist().inv_cdf(auc) * np.hypot(1, spread), np.where(labels, spread, 1)
    return pl.DataFrame(
        {
            "sample": np.repeat(np.arange(sample_count), size),
            "y": labels,
            "shift": shift,
            "a": shift + scale * (shared + first),
            "b": shift + scale * (shared + second),
            "weight": rng.lognormal(0, 0.75, len(labels)),
        }
    )


def measure_coverage(positive_count, auc, spread, sample_count=3000):
    """Return each method's coverage of `auc` at the 95% level, and as "width" the default interval's mean width over
    Wald's.
    """
    table, coverage, widths = make_samples(positive_count, sample_count, auc, spread), {}, {}
    for method in ("wald", "default"):
        rows = rocaudit.auc(table, score="a", interval=method, **PER_SAMPLE)
        coverage[method] = ((rows["ci_low"] <= auc) & (auc <= rows["ci_high"])).mean()
        widths[method] = (rows["ci_high"] - rows["ci_low"]).mean()
    return coverage | {"width": widths["default"] / widths["wald"]}


def draw_non_normal_scores(rng, size):
    """Return the positives' and the negatives' scores of several non-normal distributions, by name."""
    normal, uniform = rng.standard_normal((2, size)), rng.random(size)

    def bin_into_grades(shift, edges):
        return np.digitize(normal[0] + shift, edges), np.digitize(normal[1], edges)

    return {
        "3% of positives score like negatives": (normal[0] + np.where(uniform < 0.03, -2, 5), normal[1]),
        "10% of positives do": (normal[0] + np.where(uniform < 0.1, -1, 3), normal[1]),
        "0.3% of positives do": (normal[0] + np.where(uniform < 0.003, -3, 6), normal[1]),
        "1% of negatives score like positives": (normal[0], normal[1] + np.where(uniform < 0.01, 2, -5)),
        "Half of the positives stand out": (normal[0] + np.where(uniform < 0.5, 0, 6), normal[1]),
        "Seven grades": bin_into_grades(1.5, [-1, 0, 0.5, 1, 1.5, 2.2]),
        "Two grades": bin_into_grades(1.8, [1.5]),
        "Two grades, one of them rare": bin_into_grades(0.9, [-1.6]),
        "Heavy tails": (rng.standard_cauchy(size) + 4, rng.standard_cauchy(size)),
    }


def measure_coverage_by_shape(positive_count, sample_count=3000):
    """Return the default interval's coverage for each distribution. The true AUC is estimated from a million cases
    per class.
    """
    rng, coverage = np.random.default_rng(positive_count), {}
    labels = np.tile(np.arange(positive_count + NEGATIVE_COUNT) < positive_count, sample_count)
    populations = draw_non_normal_scores(rng, 1_000_000)
    for name, (positive_scores, negative_scores) in draw_non_normal_scores(rng, len(labels)).items():
        population_positives, population_negatives = populations[name]
        sorted_negatives = np.sort(population_negatives)
        true_auc = float(
            np.mean([sorted_negatives.searchsorted(population_positives, side) for side in ("left", "right")])
        ) / len(sorted_negatives)
        table = {
            "sample": np.repeat(np.arange(sample_count), positive_count + NEGATIVE_COUNT),
            "y": labels,
            "a": np.where(labels, positive_scores, negative_scores),
        }
        rows = rocaudit.auc(pl.DataFrame(table), score="a", **PER_SAMPLE)
        coverage[name] = ((rows["ci_low"] <= true_auc) & (true_auc <= rows["ci_high"])).mean()
    return coverage


def repeat_monthly(table):
    """Return three rows per obligor, with scores correlated at 0.8 and the same true AUC."""
    rng = np.random.default_rng(0)
    months = pl.concat([table.with_row_index("unit")] * 3)
    noise = rng.standard_normal((2, months.height)) * np.sqrt(0.2)
    mean = pl.col("shift")
    return months.with_columns(
        (pl.col(name) - mean) * np.sqrt(0.8) + mean + pl.Series(score_noise) for name, score_noise in zip("ab", noise)
    )


def measure_rejection_rate(test_name, positive_count, sample_count=2000, auc=0.75):
    """Return the share of samples in which `NULL_TESTS[test_name]` rejects a true null hypothesis at 5%."""
    options, table = NULL_TESTS[test_name], make_samples(positive_count, sample_count, auc)
    table = repeat_monthly(table) if "cluster" in options else table
    if test_name.startswith("paired"):
        # One call for each sample, so that Holm's method has nothing to adjust.
        comparisons = (
            rocaudit.compare(sample, label="y", score=["a", "b"], **options) for sample in table.partition_by("sample")
        )
        return np.mean([(rows["p_adjusted"][0] or 1) < 0.05 for rows in comparisons])
    rows = rocaudit.auc(table, score="a", **options, **PER_SAMPLE)
    return ((auc < rows["ci_low"]) | (rows["ci_high"] < auc)).mean()

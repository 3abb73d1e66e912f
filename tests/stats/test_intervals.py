"""Confidence intervals and significance tests achieve their nominal levels."""

import pytest
from scipy import stats

from tests.support.interval_coverage import (
    NULL_TESTS,
    measure_coverage,
    measure_coverage_by_shape,
    measure_rejection_rate,
)


@pytest.mark.parametrize(("positives", "auc", "spread"), [(5, 0.97, 1.5), (10, 0.9, 1.5), (50, 0.8, 0.67)])
def test_default_interval_coverage_is_at_least_92_percent(positives, auc, spread):
    assert measure_coverage(positives, auc, spread, sample_count=1000)["default"] >= 0.92


@pytest.mark.parametrize("test", NULL_TESTS)
def test_null_rejection_rate_is_near_five_percent(test):
    assert 0.005 <= measure_rejection_rate(test, positive_count=10, sample_count=300) <= 0.08


def test_interval_coverage_holds_for_non_normal_scores():
    assert min(measure_coverage_by_shape(50, sample_count=400).values()) >= 0.92


def test_significant_binary_score_is_not_reported_as_possibly_random(cli, write_file):
    result = cli("auc --score s --count n --pos-count d", write_file("s,n,d / 0,16,2 / 1,357,179"))
    assert stats.chi2_contingency([[2, 14], [179, 178]], correction=False).pvalue < 0.01
    assert "could be random" not in result.out
    assert "only 0 and 1" in result.err

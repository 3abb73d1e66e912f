"""Resampled counts follow the multinomial distribution with every sampling method."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from rocaudit.stats import resampling
from rocaudit.stats.bootstrap import Bootstrap
from rocaudit.stats.resampling import Resampler

DRAW_COUNT = 40_000


@pytest.mark.parametrize("sizes", [[3, 1, 6], [1] * 17, [1, 2, 40, 7] * 6, [1] * 60 + [20_000]], ids=len)
def test_cell_counts_and_their_partial_sums_are_binomial(sizes):
    total = sum(sizes)
    counts = Resampler(np.array(sizes, float)).draw_counts(DRAW_COUNT, np.random.default_rng(0))
    assert (counts.sum(axis=1) == total).all()
    for cells in (np.s_[:1], np.s_[2:3], np.s_[-1:], np.s_[: len(sizes) // 2]):
        drawn = np.sort(counts[:, cells].sum(axis=1))
        values = np.arange(drawn[0] - 1, drawn[-1] + 1)
        expected = stats.binom.cdf(values, total, sum(sizes[cells]) / total)
        # The Kolmogorov-Smirnov critical value at a significance level of 0.001.
        assert np.abs(drawn.searchsorted(values, "right") / DRAW_COUNT - expected).max() < 1.95 / DRAW_COUNT**0.5


@pytest.mark.parametrize("mean", [0.5, 1, 7.3, 64, 150, 1e6])
def test_poisson_table_matches_scipy_cdf(mean):
    values, cumulative = resampling._compute_poisson_distribution(mean)
    assert cumulative == approx(stats.poisson.cdf(values, mean), abs=1e-10)


@pytest.mark.parametrize("positive_count", [90, 900])
def test_resampled_aucs_match_exact_bootstrap_mean_and_variance(positive_count):
    generator = np.random.default_rng(1)
    pos, neg = generator.integers(20, 150, positive_count), generator.integers(0, 160, 200)
    scores, score_counts = np.unique(pos, return_counts=True)
    below, tied = (neg < scores[:, None]).sum(axis=1), (neg == scores[:, None]).sum(axis=1)
    gap = below - np.append(0, (below + tied)[:-1])
    aucs = Bootstrap(score_counts.astype(float), tied, gap, len(neg)).draw_aucs(DRAW_COUNT, generator)

    wins = (np.sign(pos[:, None] - neg) + 1) / 2
    m, n = wins.shape
    variance = ((n - 1) * wins.mean(axis=1).var() + (m - 1) * wins.mean(axis=0).var() + wins.var()) / (m * n)
    assert aucs.mean() == approx(wins.mean(), abs=4 * (variance / DRAW_COUNT) ** 0.5)
    assert aucs.var() == approx(variance, rel=0.03)

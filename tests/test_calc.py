"""The calculators and the error-rate study."""

from collections import defaultdict
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats
from sklearn import linear_model, metrics

import rocaudit
from rocaudit import calc
from rocaudit.stats import simulation
from tests.support import brute_force
from tests.support.frames import get_row
from tests.support.published_study import compare_with_published


@pytest.mark.parametrize(
    ("arguments", "u", "auc"),
    [
        ("rank-sum --n-pos 20 --n-neg 30 --rank-sum 710", 500, 500 / 600),
        ("rank-sum --n-pos 100 --n-neg 100 --u 7450", 7450, 0.745),
        ("scores --pos 0.6,0.7,0.4 --neg 0.5,0.3,0.55", 7, 7 / 9),
        ("scores --pos -1,2 --neg -3;-0,5 --lower-is-positive", 1, 1 / 4),
    ],
)
def test_u_and_auc_match_worked_examples(cli, arguments, u, auc):
    (actual,) = cli(f"calc {arguments} --format json --chart c.svg").rows
    assert (actual["u"], actual["auc"]) == (u, approx(auc))
    assert ("Illustrative" in Path("c.svg").read_text()) == arguments.startswith("rank-sum")


def test_rank_sum_prints_its_calculation_steps(cli):
    stdout = cli("calc rank-sum --n-pos 20 --n-neg 30 --rank-sum 310").out
    assert "310 - 20*21/2 = 100" in stdout
    assert "swapping the groups gives 0.8333" in stdout


def test_rank_sum_agrees_with_the_paper_and_scipy():
    assert get_row(calc.rank_sum(51, 58, u=2642))["se_hanley_mcneil"] == approx(0.032487, abs=1e-6)
    scipy_result = stats.mannwhitneyu([3, 5, 8, 9], [1, 2, 4, 6, 7])
    assert get_row(calc.rank_sum(4, 5, u=scipy_result.statistic))["p_value"] == approx(scipy_result.pvalue)


@pytest.mark.parametrize(
    "score_list",
    [
        "0.6 0.7\n0.4",
        "[0.6, 0.7, 0.4]",
        "c(0.6,0.7,0.4)",
        "0,6;0,7;0,4",
        "60%\t70%\t40%",
        np.array([0.6, 0.7, 0.4]),
    ],
)
def test_score_lists_parse_in_common_formats(score_list):
    assert get_row(calc.scores(score_list, [0.5, 0.3, 0.55]))["u"] == 7


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("rank-sum --n-pos 20 --n-neg 30 --rank-sum 100", "from 210 to 810"),
        ("rank-sum --n-pos 20 --n-neg 30 --u 10.2", "steps of 0.5"),
        ("rank-sum --n-pos 0 --n-neg 30 --u 0", "--n-pos"),
        ("scores --pos 1,x --neg 2", "--pos, value 2"),
        ("error-rate --n-pos 2 --n-neg 3 --errors 6", "from 0 to 5"),
        ("power --auc 0.7", "exactly two"),
        ("power --n-pos 1 --power 0.99", "No AUC reaches"),
        ("confusion --tp 1 --fp -1 --tn 0 --fn 0", "--fp"),
    ],
)
def test_invalid_values_exit_with_code_2(cli, arguments, message):
    result = cli(f"calc {arguments}")
    assert result.code == 2
    assert message in result.err


def test_ambiguous_commas_require_decimal_option():
    with pytest.raises(rocaudit.InputError, match="decimal="):
        calc.scores("0,6 0,7", "1")
    with pytest.raises(rocaudit.InputError, match="decimal="):
        calc.scores("1,250.5 2,500.5", "980.5")
    assert get_row(calc.scores("1,250.5 2,500.5", "980.5", decimal="."))["u"] == 2


def test_confusion_rates_match_scikit_learn():
    actual = get_row(calc.confusion(tp=4, fp=6, tn=84, fn=3))
    labels, flagged = [1] * 4 + [0] * 90 + [1] * 3, [1] * 10 + [0] * 87
    peers = {
        "tpr": metrics.recall_score,
        "precision": metrics.precision_score,
        "f1": metrics.f1_score,
        "error_rate": metrics.zero_one_loss,
    }
    assert {name: actual[name] for name in peers} == approx(
        {name: peer(labels, flagged) for name, peer in peers.items()}
    )
    assert get_row(calc.confusion(0, 0, 5, 5))["precision"] is None


def test_power_matches_proc_and_inverts():
    # As pROC's power.roc.test gives it.
    power = get_row(calc.power(auc=0.73, n_pos=41, n_neg=72))["power"]
    assert power == approx(0.9897453, abs=1e-7)
    assert get_row(calc.power(auc=0.73, power=power, neg_per_pos=72 / 41))["n_pos"] == approx(41)
    assert get_row(calc.power(n_pos=41, n_neg=72, power=power))["auc"] == approx(0.73)


@pytest.mark.parametrize(("positive_count", "negative_count"), [(1, 1), (2, 3), (4, 4), (6, 2), (3, 7)])
def test_moments_equal_enumeration(positive_count, negative_count):
    aucs = defaultdict(list)
    for positive_ranks in combinations(range(positive_count + negative_count), positive_count):
        negative_ranks = [rank for rank in range(positive_count + negative_count) if rank not in positive_ranks]
        for cut in range(positive_count + negative_count + 1):
            aucs[sum(rank < cut for rank in positive_ranks) + sum(rank >= cut for rank in negative_ranks)].append(
                brute_force.compute_auc(positive_ranks, negative_ranks)
            )
    for errors, values in aucs.items():
        actual = (
            calc.error_rate(positive_count, negative_count, errors)
            .select("expected_auc", "variance", "auc_min", "auc_max")
            .row(0)
        )
        assert actual == approx((np.mean(values), np.var(values), min(values), max(values)), abs=1e-12)


def test_expected_auc_equals_accuracy_for_large_balanced_classes():
    assert get_row(calc.error_rate(5_000_000, 5_000_000, 4_000_000, chart="c.png"))["expected_auc"] == approx(
        0.6, abs=1e-12
    )


def test_study_fits_match_scikit_learn():
    data = simulation.draw_datasets(200, simulation.find_intercept(200), 2, np.random.default_rng(0))
    log_odds, labels, predictors = (
        simulation.fit_log_odds(data, 200, [0, 2, 4]),
        np.arange(1000) < 200,
        data[1, [0, 2, 4]].T,
    )
    peer = linear_model.LogisticRegression(alpha=0, tol=1e-10).fit(predictors, labels)
    assert log_odds[1] == approx(peer.decision_function(predictors), abs=1e-4)
    auc, errors = simulation.compute_auc_and_errors(log_odds, 200, np.array([[0.5], [0.3]]))
    assert (auc[1], errors[1, 0]) == (
        approx(metrics.roc_auc_score(labels, log_odds[1])),
        ((peer.predict_proba(predictors)[:, 1] > 0.3) != labels).sum(),
    )


def test_small_study_matches_published_gaps_and_verifies(cli):
    assert cli("simulate --datasets 100 --no-pdf").code == 0
    run_directory = Path("reports/error-rate-study/latest")
    assert len(list(run_directory.glob("tables/*.parquet"))) == 11
    # Huang (2015), Table 3.6, with the second ratio's erratum corrected.
    gaps = pl.read_parquet(run_directory / "tables" / "mean_gaps.parquet")["mean_gap_lower"]
    assert gaps.to_list() == approx([0.318771, 0.28469, 0.231665, 0.2105, 0.199911], abs=0.012)
    assert cli("verify --recompute", run_directory).code == 0


@pytest.mark.pdf
def test_study_accepts_custom_ratio_and_predictors():
    result = rocaudit.simulate(ratio=0.05, predictors="a2,a3", datasets=30, thresholds=10, seed=1)
    assert result.tables["auc_given_errors_5"]["predictors"][0] == "23"
    assert (result.write() / "report.pdf").exists()


def test_comparison_with_published_values_detects_an_undersized_study(reference):
    tables = rocaudit.simulate(datasets=25, thresholds=5).tables
    misses = compare_with_published(tables, reference / "error_rate_expected.csv").filter(~pl.col("within"))
    assert misses.height > 0
    assert not any(misses["quantity"].str.starts_with("expected_auc"))

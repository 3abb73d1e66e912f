"""The `auc` table on every engine, against pair counts, SciPy, scikit-learn and published values."""

import math
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import optimize, stats
from sklearn import metrics

import rocaudit
from tests.support import brute_force
from tests.support.frames import (
    DEFAULT_COLUMNS,
    assert_frames_close,
    get_row,
    list_segment_frames,
    make_class_frame,
    make_scored_frame,
    split_by_class,
)

INF = math.inf


def assert_matches_peers(row, part, score):
    pos, neg = split_by_class(part, score)
    y, s = part["y"], part[score]
    assert (row["n"], row["n_pos"], row["n_neg"]) == (part.height, len(pos), len(neg))
    assert row["u"] == brute_force.compare_pairs(pos, neg).sum()
    assert row["rank_sum"] == stats.rankdata(s)[y.to_numpy() == 1].sum()
    assert row["auc"] == approx(metrics.roc_auc_score(y, s), abs=1e-12)
    assert row["gini"] == approx(2 * brute_force.compute_auc(pos, neg) - 1, abs=1e-12)
    assert row["se"] == approx(brute_force.compute_delong_error(brute_force.compare_pairs(pos, neg)), abs=1e-12)
    assert row["ks"] == approx(stats.ks_2samp(pos, neg).statistic, abs=1e-12)
    assert row["average_precision"] == approx(metrics.average_precision_score(y, s), abs=1e-12)
    assert row["p_value"] == approx(stats.mannwhitneyu(pos, neg, method="asymptotic").pvalue, rel=1e-9)
    assert row["pauc_mcclish"] == approx(metrics.roc_auc_score(y, s, max_fpr=0.2), abs=1e-12)


@pytest.mark.parametrize("batches", ["default", "small"])
def test_every_column_matches_its_peer(engine_source, batches, request):
    if batches == "small":
        request.getfixturevalue("small_batches")
    frame = make_scored_frame()
    table = rocaudit.auc(**engine_source(frame), label="y", score=["s", "t"], by="g", max_fpr=0.2)
    assert table["segment"].to_list() == [None, "north", "south", "west"] * 2
    for score in "st":
        for row, part in zip(table.filter(score=score).to_dicts(), list_segment_frames(frame), strict=True):
            assert_matches_peers(row, part, score)


def test_edge_cases_match_pair_counts(engine_source):
    cases = {  # positives, negatives, AUC and DeLong's variance, all by counting pairs
        "direction": ([1, 2, 5], [3, 4, 6], 2 / 9, 5 / 81),
        "infinite": ([INF, 2, 0], [INF, 1, -INF], 11 / 18, 13 / 162),
        "ties": ([0.7, 0.4, 0.4], [0.4, 0.4, 0.1], 7 / 9, 2 / 81),
        "near ties": ([2e-12, 4e-12], [1e-12, 3e-12], 3 / 4, 1 / 8),
        "signed zero": ([0.0, -0.0], [-0.0, 0.0], 1 / 2, 0),
        "adjacent floats": ([1 + 2**-52] * 2, [1, 1], 1, 0),
        "perfect": ([3, 4], [1, 2], 1, 0),
        "one positive": ([0.5], [0.1, 0.3, 0.8], 2 / 3, None),
        "one class": ([], [0.2, 0.6], None, None),
    }
    frame = pl.concat(make_class_frame(pos, neg).with_columns(g=pl.lit(name)) for name, (pos, neg, *_) in cases.items())
    table = rocaudit.auc(**engine_source(frame), **DEFAULT_COLUMNS, by="g")
    for name, (*_, auc, variance) in cases.items():
        row = get_row(table, segment=name)
        assert row["auc"] == approx(auc, abs=1e-15), name
        assert row["se"] == approx(variance and math.sqrt(variance), abs=1e-15), name
    assert get_row(table, segment="direction")["interpretation"] == "Ranks backward"
    assert get_row(table, segment="signed zero")["interpretation"] == "No better than random"
    assert get_row(table, segment="one positive")["status"] == "thin"
    assert get_row(table, segment="perfect")["ci_low"] < 0.6
    undefined = get_row(table, segment="one class")
    assert undefined["status"] == "undefined"
    assert {undefined[name] for name in ("u", "ks", "p_value", "ci_low", "interpretation", "average_precision")} == {
        None
    }


def test_products_of_counts_do_not_overflow(engine_source):
    frame = make_class_frame([1] * 52_500 + [0] * 17_500, [0] * 52_500 + [1] * 17_500)
    row = get_row(rocaudit.auc(**engine_source(frame), **DEFAULT_COLUMNS))
    assert (row["auc"], row["se"] ** 2) == (0.75, approx(1 / 746_656, rel=1e-4))
    assert row["se"] ** 2 == approx(2 * (0.25**2 * 0.75) / 69_999, rel=1e-12)


def test_auc_matches_hanley_mcneil_table_two(engine_source):
    grouped = pl.DataFrame({"rating": [1, 2, 3, 4, 5], "good": [33, 6, 6, 11, 2], "bad": [3, 2, 2, 11, 33]})
    row = get_row(rocaudit.auc(**engine_source(grouped), score="rating", pos_count="bad", neg_count="good"))
    assert [row["auc"], row["se_hanley_mcneil"], row["se"]] == approx([0.893171, 0.032487, 0.030724], abs=5e-7)


def test_counts_equal_expanded_rows(engine_source):
    frame = make_scored_frame(150).with_columns(pl.when(pl.col("id") > 5).then("t"))
    options = {"score": "t", "by": "g", "missing": "drop", "max_fpr": 0.3}
    expanded = rocaudit.auc(frame[np.repeat(np.arange(150), frame["k"])], label="y", **options)
    assert_frames_close(rocaudit.auc(**engine_source(frame), label="y", count="k", **options), expanded)
    grouped = frame.group_by("g", "t").agg(bad=(pl.col("y") * pl.col("k")).sum(), all=pl.sum("k"))
    assert_frames_close(rocaudit.auc(**engine_source(grouped), pos_count="bad", count="all", **options), expanded)


def test_huge_counts_give_exact_auc(engine_source):
    grouped = pl.DataFrame({"s": [1, 0], "bad": [3 * 10**14, 10**14], "good": [10**14, 3 * 10**14]})
    row = get_row(rocaudit.auc(**engine_source(grouped), score="s", pos_count="bad", neg_count="good"))
    assert (row["n"], row["auc"]) == (8 * 10**14, approx(0.75, abs=1e-15))


@pytest.mark.parametrize("options", [{"weight": "w"}, {"cluster": "c"}, {"weight": "w", "cluster": "c"}], ids=str)
def test_weighted_and_clustered_errors_match_brute_force(engine_source, options, small_batches):
    frame = make_scored_frame(240)
    table = rocaudit.auc(**engine_source(frame), label="y", score="t", by="g", **options)
    for row, part in zip(table.to_dicts(), list_segment_frames(frame), strict=True):
        weight = part["w"].to_numpy() if "weight" in options else np.ones(part.height)
        units = part[options.get("cluster", "id")].to_numpy()
        expected = brute_force.compute_clustered_error(
            part["y"], brute_force.compare_pairs(*split_by_class(part, "t")), weight, units
        )
        assert (row["auc"], row["se"]) == approx(expected, abs=1e-12)
        assert row["average_precision"] == approx(
            metrics.average_precision_score(part["y"], part["t"], sample_weight=weight)
        )
        assert row["p_value"] is row["se_hanley_mcneil"] is None


def test_equal_weights_of_any_size_give_delong(engine_source):
    frame = make_scored_frame(200).with_columns(tiny=1e-200, huge=3e250)
    plain = rocaudit.auc(frame, **DEFAULT_COLUMNS).select("auc", "se", "ci_low", "ci_high", "ks", "status")
    for weight in ("tiny", "huge"):
        assert_frames_close(
            rocaudit.auc(**engine_source(frame), **DEFAULT_COLUMNS, weight=weight).select(plain.columns), plain
        )


def test_weights_keep_their_precision(engine_source):
    frame = make_class_frame([2], [3, 1], w=pl.Series([1, 16_777_216, 1], dtype=pl.Float32))
    assert get_row(rocaudit.auc(**engine_source(frame), **DEFAULT_COLUMNS, weight="w"))["auc"] == approx(
        1 / 16_777_217, rel=1e-12
    )
    half = get_row(
        rocaudit.auc(
            **engine_source(make_class_frame([0.9, 0.4], [0.6, 0.1], w=[0.1, 0.3, 0.2, 0.1])),
            **DEFAULT_COLUMNS,
            weight="w",
        )
    )
    assert (half["auc"], half["interpretation"]) == (approx(0.5), "No better than random")


def test_thin_status_uses_effective_counts():
    frame = make_scored_frame(400).with_columns(w=pl.when(pl.col("id") < 8).then(1e6).otherwise(1), c=pl.col("id") % 10)
    statuses = [
        get_row(rocaudit.auc(frame, **DEFAULT_COLUMNS, **options))["status"]
        for options in ({}, {"weight": "w"}, {"cluster": "c"})
    ]
    assert statuses == ["ok", "thin", "thin"]


def test_reversed_scores_and_letter_grades_match_brute_force(engine_source):
    frame = make_scored_frame(200).with_columns(
        letter=pl.col("grade").replace_strict({1: "AA", 2: " a", 3: "BB", 4: "B"}), points=-pl.col("grade")
    )
    expected = brute_force.compute_auc(*split_by_class(frame, "grade"))
    assert get_row(rocaudit.auc(**engine_source(frame), label="y", score="letter", grades="AAA,AA,A,BB,B"))[
        "auc"
    ] == approx(expected)
    row = get_row(rocaudit.auc(**engine_source(frame), **DEFAULT_COLUMNS, grade="points", lower_is_positive="points"))
    assert (row["auc_grade"], row["auc"]) == approx((expected, brute_force.compute_auc(*split_by_class(frame))))


def test_segment_names_are_trimmed_and_escaped(engine_source):
    keys = {"a": ["007", "7", "NA", "x|y", None, " 7 "], "b": [True, False, True, None, None, False]}
    table = rocaudit.auc(
        **engine_source(make_class_frame([1] * 3, [0] * 3, **keys)),
        **DEFAULT_COLUMNS,
        by=["a", ("a", "b")],
        overall=False,
    )
    assert table.select("by", "segment", "n").rows() == [
        *[("a", "007", 1), ("a", "7", 2), ("a", "NA", 1), ("a", "x|y", 1), ("a", None, 1)],
        *[
            ("a,b", "007|true", 1),
            ("a,b", "7|false", 2),
            ("a,b", "NA|true", 1),
            ("a,b", "x\\|y|", 1),
            ("a,b", "|", 1),
        ],
    ]


def test_dates_group_in_calendar_order(engine_source):
    days = [date(2026, 10, 1), date(2025, 12, 31), date(2026, 7, 31), None]
    moments = [day and datetime(day.year, day.month, day.day, 23, 59) for day in days]
    frame = make_class_frame(
        [1, 1], [0, 0], day=days, moment=moments, text=["1 Oct 2026", "31 Dec 2025", "31 Jul 2026", ""]
    )
    table = rocaudit.auc(
        **engine_source(frame), **DEFAULT_COLUMNS, by=["day:month", "moment:quarter", "text:year"], overall=False
    )
    assert table["segment"].to_list() == [
        *["2025-12", "2026-07", "2026-10", None],
        *["2025-Q4", "2026-Q3", "2026-Q4", None],
        *["2025", "2026", None],
    ]


def test_exact_column_name_takes_precedence_over_key_syntax(local_engine):
    frame = make_class_frame([1], [0], **{"a,b": ["p", "q"], "x:month": ["r", "r"], 'q"uote': ["^.*$", "*"]})
    table = rocaudit.auc(frame, **DEFAULT_COLUMNS, by=["a,b", "x:month", 'q"uote'], overall=False, **local_engine)
    assert table["segment"].to_list() == ["p", "q", "r", "*", "^.*$"]


def test_every_row_is_accounted_for(engine_source):
    frame = pl.DataFrame(
        {
            "y": ["bad", "BAD ", "good", "good", "open", None, "good", "unheard of"],
            "s": [0.8, 0.4, 0.5, 0.1, None, 0.3, math.nan, 7.0],
            "g": ["a", "a", "a", "b", "b", "b", "b", "O'Brien\\"],
            "age": [12, 12, 12, 12, 12, 12, 12, None],
        }
    )
    options = {
        "positive": "bad",
        "negative": "good",
        "missing": "drop",
        "where": "age >= 12 -- mature",
        "by": "g",
    }
    table = rocaudit.auc(**engine_source(frame), **DEFAULT_COLUMNS, **options)
    assert table.select("segment", "n", "n_excluded", "n_filtered", "n_other_label", "n_missing").rows() == [
        (None, 4, 4, 1, 1, 2),
        ("a", 3, 0, 0, 0, 0),
        ("b", 1, 3, 0, 1, 2),
        ("O'Brien\\", 0, 1, 1, 0, 0),
    ]
    assert table["auc"][0] == 3 / 4


@pytest.mark.parametrize(("positive_count", "negative_count"), [(1, 1), (3, 7), (20, 30), (49, 49)])
def test_p_value_is_exact_for_small_classes_without_ties(positive_count, negative_count):
    pos, neg = (
        np.random.default_rng(positive_count).normal(0.5, 1, positive_count),
        np.random.default_rng(negative_count + 100).normal(0, 1, negative_count),
    )
    expected = stats.mannwhitneyu(pos, neg, method="exact").pvalue
    assert get_row(rocaudit.auc(make_class_frame(pos, neg), **DEFAULT_COLUMNS))["p_value"] == approx(
        expected, rel=1e-10
    )


@pytest.mark.parametrize(
    ("concordant_count", "expected"),
    [
        (49, "Ranks backward"),
        (50, "No better than random"),
        (69, "Poor"),
        (70, "Acceptable"),
        (80, "Excellent"),
        (90, "Outstanding"),
    ],
)
def test_interpretation_changes_at_its_boundaries(concordant_count, expected):
    assert (
        get_row(rocaudit.auc(make_class_frame([concordant_count - 0.5], range(100)), **DEFAULT_COLUMNS))[
            "interpretation"
        ]
        == expected
    )


def test_wald_and_default_intervals_match_their_formulas():
    wald, default = (
        get_row(rocaudit.auc(make_scored_frame(60), **DEFAULT_COLUMNS, level=0.9, interval=kind))
        for kind in ("wald", "default")
    )
    a, se, m, n, z = wald["auc"], wald["se"], wald["n_pos"], wald["n_neg"], stats.norm.ppf(0.95)
    assert (wald["ci_low"], wald["ci_high"]) == approx((a - z * se, a + z * se))

    def compute_excess(t):
        return (a - t) ** 2 - z**2 * t * (1 - t) * (1 + ((m + n) / 2 - 1) * ((1 - t) / (2 - t) + t / (1 + t))) / (m * n)

    logit = stats.logistic.cdf(stats.logistic.ppf(a) + np.array([-z, z]) * se / (a * (1 - a)))
    expected = (
        min(logit[0], optimize.brentq(compute_excess, 0, a)),
        max(logit[1], optimize.brentq(compute_excess, a, 1)),
    )
    assert default["ci_high"] == approx(expected[1], abs=1e-10)

    pairs = brute_force.compare_pairs(*split_by_class(make_scored_frame(60)))
    placements_with_outlier = np.append(pairs.mean(axis=1), 0)
    mean, variance = (
        placements_with_outlier.mean(),
        placements_with_outlier.var() / (m + 2) + pairs.mean(axis=0).var(ddof=1) / n,
    )
    shape = mean * (1 - mean) / variance - 1
    outlier_bound = stats.beta.ppf(0.05, mean * shape, (1 - mean) * shape)
    assert default["ci_low"] == approx(min(expected[0], outlier_bound), abs=5e-4)


def test_bootstrap_matches_resampling_the_rows(engine_source):
    frame = make_scored_frame(300)
    row = get_row(
        rocaudit.auc(**engine_source(frame), label="y", score="t", interval="bootstrap", resamples=6000, seed=3)
    )
    pos, neg = split_by_class(frame, "t")
    random = np.random.default_rng(1)
    resampled_aucs = [
        brute_force.compute_auc(random.choice(pos, len(pos)), random.choice(neg, len(neg))) for _ in range(4000)
    ]
    assert [row["ci_low"], row["ci_high"]] == approx(np.quantile(resampled_aucs, [0.025, 0.975]), abs=0.005)
    same_seed, other_seed = (
        get_row(rocaudit.auc(frame, label="y", score="t", interval="bootstrap", resamples=6000, seed=seed))
        for seed in (3, 4)
    )
    assert row["ci_low"] == same_seed["ci_low"] != other_seed["ci_low"]


def test_many_segments_and_many_rows_agree_across_engines():
    frame = make_scored_frame(600_000, rate=0.5).with_columns(g=pl.col("id") * 7919 % 30_011, s=pl.col("s").round(6))
    polars_table, duckdb_table = (
        rocaudit.auc(frame, **DEFAULT_COLUMNS, by=["g", "g,h", "h"], engine=name) for name in ("polars", "duckdb")
    )
    assert_frames_close(polars_table, duckdb_table)
    assert polars_table["auc"][0] == approx(metrics.roc_auc_score(frame["y"], frame["s"]), abs=1e-12)


def test_repeated_runs_are_bit_identical(local_engine):
    frame = make_scored_frame(40_000)
    runs = {
        rocaudit.auc(frame, **DEFAULT_COLUMNS, by="g", weight="w", cluster="c", **local_engine).write_csv()
        for _ in range(5)
    }
    assert len(runs) == 1


def test_grade_auc_excludes_rows_with_missing_score(engine_source):
    frame = make_class_frame([0.9, None], [0.1, None], grade=[2, 1, 1, 2])
    assert (
        get_row(rocaudit.auc(**engine_source(frame), **DEFAULT_COLUMNS, grade="grade", missing="drop"))["auc_grade"]
        == 1
    )


def test_bootstrap_interval_has_width_under_perfect_separation():
    assert (
        get_row(rocaudit.auc(make_class_frame([3, 4], [1, 2]), **DEFAULT_COLUMNS, interval="bootstrap", level=".95"))[
            "ci_low"
        ]
        < 0.6
    )


@pytest.mark.parametrize("weight", [None, "w"])
def test_large_lazy_frame_matches_scikit_learn(weight):
    frame = make_scored_frame(1_200_000).with_columns(pl.col("s").log() + 2)
    table = rocaudit.auc(frame.lazy(), **DEFAULT_COLUMNS, by="g", weight=weight)
    expected = [
        metrics.roc_auc_score(part["y"], part["s"], sample_weight=weight and part[weight])
        for part in list_segment_frames(frame)
    ]
    assert table["auc"].to_list() == approx(expected, abs=1e-12)

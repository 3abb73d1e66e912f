"""The slice search, on generated data with known weak slices."""

import datetime
from types import SimpleNamespace

import duckdb
import numpy as np
import polars as pl
import pytest
from scipy.stats import binom, mannwhitneyu

import rocaudit
from rocaudit import limits
from rocaudit.sources.databases import quoting
from rocaudit.stats import holdout_split
from tests.support.frames import assert_frames_close
from tests.support.insurance_frames import YOUNG_AT_DEALERS, SliceScenario, compute_jaccard_index, make_insurance_frame

SCORE_OPTIONS = {"label": "claimed", "score": "score"}
FEATURE_OPTIONS = {**SCORE_OPTIONS, "feature": ["seller", "driver_age", "claims_score"]}
WEAK_SCENARIO = SliceScenario(YOUNG_AT_DEALERS, correlation=0)


def test_injected_slice_is_only_result_and_has_exact_metrics():
    frame = make_insurance_frame(40_000, WEAK_SCENARIO, 0)
    (row,) = rocaudit.slices(frame, **WEAK_SCENARIO.options).to_dicts()
    assert compute_jaccard_index(frame, row["rule"], WEAK_SCENARIO.where) > 0.75
    inside = frame.filter(pl.sql_expr(row["rule"]))
    pos, neg = (inside.filter(claimed=outcome)["score"] for outcome in (True, False))
    assert (row["measure"], row["n"], row["n_pos"]) == ("auc", inside.height, len(pos))
    assert row["value"] == pytest.approx(mannwhitneyu(pos, neg).statistic / len(pos) / len(neg))
    assert row["ci_low"] < row["value"] < row["ci_high"] < row["expected"]
    # The same data without the weak slice gives the expected gain.
    current_auc, corrected_auc = (
        rocaudit.auc(sample, **SCORE_OPTIONS)["auc"].item()
        for sample in (frame, make_insurance_frame(40_000, SliceScenario(), 0))
    )
    assert row["gain"] == pytest.approx(corrected_auc - current_auc, rel=0.3)


def test_rate_deviation_is_reported_once_with_simplest_rule():
    scenario = SliceScenario(pl.col("seller") == "Dealer", odds_ratio=2.5)
    frame = make_insurance_frame(30_000, scenario, 0)
    (row,) = rocaudit.slices(frame, **scenario.options).to_dicts()
    assert (row["rule"], row["measure"]) == ("seller = 'Dealer'", "rate")
    assert row["value"] == pytest.approx(frame.filter(scenario.where)["claimed"].mean())
    assert row["expected"] < row["ci_low"]


@pytest.mark.parametrize("odds", [3, 1 / 3])
def test_smaller_of_slice_and_complement_is_reported(odds):
    frame = make_insurance_frame(20_000, SliceScenario(pl.col("seller") == "Web", odds_ratio=odds), 0).with_columns(
        web=pl.col("seller") == "Web"
    )
    assert rocaudit.slices(frame, **SCORE_OPTIONS, feature="web")["rule"].to_list() == ["web = 'true'"]


def test_slices_are_sorted_by_descending_gain():
    wide, narrow = pl.col("fuel") == "fuel 1", pl.col("county") == "county 2"
    frame = pl.concat(
        [
            make_insurance_frame(60_000, SliceScenario(wide, 0), 0).filter(~narrow),
            make_insurance_frame(60_000, SliceScenario(narrow, 0), 0).filter(narrow),
        ]
    )
    assert rocaudit.slices(frame, **SliceScenario().options)["rule"].to_list() == [
        "fuel = 'fuel 1'",
        "county = 'county 2'",
    ]


@pytest.mark.parametrize(
    "scenario",
    [
        SliceScenario(),
        SliceScenario(narrowed=True),
        SliceScenario(grade_count=7),
        SliceScenario(cluster_size=20),
        SliceScenario(weighted=True),
    ],
)
def test_correct_score_has_no_slices(scenario):
    assert rocaudit.slices(make_insurance_frame(30_000, scenario, 0), **scenario.options).is_empty()


@pytest.mark.parametrize("schema_options", [{}, {"cluster": "fleet", "weight": "premium"}], ids=["rows", "clusters"])
def test_slices_do_not_depend_on_engine_or_row_order(engine_source, schema_options):
    scenario = SliceScenario(pl.col("seller") == "Dealer", -0.8, cluster_size=2, weighted=True)
    frame = make_insurance_frame(8000, scenario, 0).with_columns(fleet=pl.format("F{}", "fleet"))
    expected = rocaudit.slices(frame, **FEATURE_OPTIONS, **schema_options)
    assert expected["rule"][0] == "seller = 'Dealer'"
    assert_frames_close(
        rocaudit.slices(
            **engine_source(frame.sample(fraction=1, shuffle=True, seed=1)), **FEATURE_OPTIONS, **schema_options
        ),
        expected,
        1e-8,
    )


def test_aggregated_rows_give_same_slices_as_individual_rows():
    frame = make_insurance_frame(20_000, SliceScenario(pl.col("seller") == "Dealer", 0, grade_count=7), 0)
    options = {"score": "score", "feature": ["seller", "fuel"]}
    expected = rocaudit.slices(frame, label="claimed", **options)
    assert expected.height == 1
    counted = frame.group_by("claimed", "score", "seller", "fuel").len()
    assert_frames_close(rocaudit.slices(counted, label="claimed", count="len", **options), expected, 1e-9)
    grouped = frame.group_by("score", "seller", "fuel").agg(pl.len(), pl.sum("claimed"))
    assert_frames_close(rocaudit.slices(grouped, pos_count="claimed", count="len", **options), expected, 1e-9)


@pytest.mark.parametrize("case_count", [1, 2, 5, 400])
def test_identical_cases_are_split_binomially(case_count):
    first_half_counts = holdout_split.draw_binomial_half(
        np.full(20_000, case_count), holdout_split.hash_columns([np.arange(20_000)])
    )
    assert first_half_counts.mean() == pytest.approx(binom.mean(case_count, 0.5), rel=0.02)
    assert first_half_counts.var() == pytest.approx(binom.var(case_count, 0.5), rel=0.07)


def make_edge_case_frame(kind):
    """Return a frame whose weak slice is defined by one column that is hard to quote, and the slice's size."""
    is_weak = pl.col("seller") == "Dealer"
    later = pl.lit(datetime.datetime(2025, 1, 1, 9)) + pl.duration(days=pl.when(is_weak).then(40).otherwise(0))
    name, values = {
        "quotes": (
            'the "o\'dd" `name`',
            pl.when(is_weak).then(pl.lit('O\'Neil \\ "x"; -- :as_of %s')).otherwise("seller"),
        ),
        "keyword": ("order", pl.when(is_weak).then(pl.lit(" padded ")).otherwise("seller")),
        "missing": ("Größe", pl.when(~is_weak).then("mileage")),
        "blank": ("user", pl.when(~is_weak).then("seller").when("has_garage").then(pl.lit(""))),
        "nan": ("x", pl.when(is_weak).then(2.0).when("has_garage").then(1.0).otherwise(np.nan)),
        "flag": ("is dealer", is_weak),
        "single": ("f", pl.when(is_weak).then(0.124).otherwise(0.123).cast(pl.Float32)),
        "date": ("date", later),
    }[kind]
    frame = make_insurance_frame(6000, SliceScenario(is_weak, -0.8), 0)
    return frame.select("claimed", "score", values.alias(name)), frame.filter(is_weak).height


KINDS = ("quotes", "keyword", "missing", "blank", "nan", "flag", "single", "date")


@pytest.mark.parametrize(
    ("engine", "kind"),
    [
        *((engine, kind) for engine in ("polars", "duckdb") for kind in KINDS),
        *(pytest.param("database", kind, marks=pytest.mark.services) for kind in KINDS),
        pytest.param("spark", "quotes", marks=pytest.mark.services),  # only Spark's quoting differs
    ],
)
def test_rule_used_as_where_selects_the_slice(engine_source, engine, kind):
    frame, slice_size = make_edge_case_frame(kind)
    source = engine_source(frame)
    row = rocaudit.slices(**source, **SCORE_OPTIONS, feature="*").row(0, named=True)
    filtered = rocaudit.auc(**source, **SCORE_OPTIONS, where=row["rule"]).row(0, named=True)
    assert (filtered["n"], filtered["auc"]) == (slice_size, pytest.approx(row["auc"]))


@pytest.mark.parametrize("kind", KINDS)
def test_rule_used_as_where_selects_the_slice_in_csv(kind):
    frame, slice_size = make_edge_case_frame(kind)
    frame.write_csv("scores.csv", datetime_format="%d %b %Y %H:%M")
    rule = rocaudit.slices("scores.csv", **SCORE_OPTIONS, feature="*")["rule"][0]
    assert rocaudit.auc("scores.csv", **SCORE_OPTIONS, where=rule)["n"].item() == slice_size


def test_duckdb_keywords_are_quoted_as_column_names():
    source = SimpleNamespace(where_dialect="duckdb", database_names={})
    for (word,) in duckdb.sql("SELECT keyword_name FROM duckdb_keywords()").fetchall():
        name = quoting.quote_column(word, source)
        assert duckdb.sql(f'SELECT count(*) FROM (SELECT 2 AS "{word}") WHERE {name} >= 2').fetchall() == [(1,)], word


def test_slice_is_found_beyond_paired_feature_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_PAIRED_FEATURES", 1)
    frame = make_insurance_frame(40_000, WEAK_SCENARIO, 0)
    assert (
        compute_jaccard_index(frame, rocaudit.slices(frame, **WEAK_SCENARIO.options)["rule"][0], WEAK_SCENARIO.where)
        > 0.75
    )


@pytest.mark.parametrize(
    ("baseline", "expected_status"),
    [
        (make_insurance_frame(30_000, WEAK_SCENARIO, 1), "already weak"),
        (make_insurance_frame(30_000, SliceScenario(), 1), "new"),
        (make_insurance_frame(500, WEAK_SCENARIO, 1), "unclear"),
    ],
    ids=["weak", "sound", "thin"],
)
def test_at_baseline_classifies_slice_as_new_weak_or_unclear(baseline, expected_status):
    assert rocaudit.slices(make_insurance_frame(30_000, WEAK_SCENARIO, 0), baseline=baseline, **FEATURE_OPTIONS)[
        "at_baseline"
    ].to_list() == [expected_status]


def test_at_baseline_is_null_if_baseline_lacks_feature():
    baseline = make_insurance_frame(3000, WEAK_SCENARIO, 1).drop("seller")
    assert rocaudit.slices(make_insurance_frame(30_000, WEAK_SCENARIO, 0), baseline=baseline, **FEATURE_OPTIONS)[
        "at_baseline"
    ].to_list() == [None]

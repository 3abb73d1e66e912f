"""Drift checks, with and without outcomes."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

import rocaudit
from tests.support import brute_force
from tests.support.frames import DEFAULT_COLUMNS, get_row, make_class_frame, make_scored_frame


def test_drift_uses_every_scored_row(engine_source):
    baseline_frame = make_scored_frame(1000)
    current_frame = baseline_frame.with_columns(y=pl.when(pl.col("s") < 0.3).then("y"))
    table = rocaudit.stability(
        **engine_source(current_frame, baseline=baseline_frame),
        **DEFAULT_COLUMNS,
        by="g",
        grade="grade",
        missing="drop",
    )
    assert table.select("psi", "psi_score", "psi_tails").to_numpy() == approx(0)
    assert table.select("n", "n_scored").row(0) == (current_frame["y"].count(), 1000)


def test_drift_is_equal_with_and_without_label(engine_source):
    baseline_frame, current_frame = make_scored_frame(900, seed=1), make_scored_frame(600, shift=0.7)
    labelled = rocaudit.stability(current_frame, baseline=baseline_frame, **DEFAULT_COLUMNS, by="g")
    unlabelled = rocaudit.stability(
        **engine_source(current_frame.drop("y"), baseline=baseline_frame), score="s", by="g", baseline_label="y"
    )
    for column in ("n", "psi", "psi_tails", "auc_baseline", "auc_expected"):
        assert unlabelled[column].to_list() == approx(labelled[column].to_list())
    assert unlabelled["auc"].is_null().all()


def test_run_without_outcomes_is_grey_and_usable_as_baseline():
    options = {"score": "s", "probability": "s", "grade": "grade", "by": "g", "name": "m", "pdf": False}
    first = rocaudit.validate(make_scored_frame(3000), **options, as_of="2026-01-01")
    assert (first.light, first.breached) == ("grey", False)
    assert dict(first.unasked)["Ranking"] == "The outcomes are not yet known."
    run_directory = first.write()
    second = rocaudit.validate(make_scored_frame(3000, seed=1), **options, as_of="2026-01-02", baseline=run_directory)
    assert (second.light, len(second.past.trend)) == ("green", 1)
    assert "not yet known" in second.write().joinpath("report.html").read_text()
    assert rocaudit.history("reports/m")["n"].to_list() == [3000, 3000]
    assert rocaudit.verify("reports/m/latest", recompute=True, source=make_scored_frame(3000, seed=1)).is_empty()
    assert rocaudit.validate(make_scored_frame(3000, shift=0.4), **options, baseline=run_directory).light == "red"


def test_expected_auc_splits_drop_into_mix_and_decay(engine_source):
    baseline_frame = pl.DataFrame({"s": [1, 2, 3], "n": [5000, 3000, 2000], "d": [50, 120, 300]})
    current_frame = pl.DataFrame({"s": [1, 2, 3], "n": [2000, 6000, 2000], "d": [30, 260, 250]})
    row = get_row(
        rocaudit.stability(**engine_source(current_frame, baseline=baseline_frame), score="s", count="n", pos_count="d")
    )
    expected_positives = np.array([20, 240, 300])
    expected = (
        expected_positives
        @ brute_force.compare_pairs([1, 2, 3], [1, 2, 3])
        @ (current_frame["n"].to_numpy() - expected_positives)
    )
    assert row["auc_expected"] == approx(expected / (560 * 9440))
    assert row["auc_mix"] + row["auc_decay"] == approx(row["auc"] - row["auc_baseline"])


def test_narrowed_scores_are_not_reported_as_decay():
    baseline_frame, current_frame = (
        make_scored_frame(40_000, seed=1),
        make_scored_frame(60_000).filter(pl.col("s").is_between(0.06, 0.6)),
    )
    finding = get_row(
        rocaudit.validate(current_frame, **DEFAULT_COLUMNS, baseline=baseline_frame).findings, measure="gini_drop"
    )
    assert "narrowed but mean what they did" in finding["finding"]
    unlabelled = rocaudit.validate(current_frame, score="s", baseline=baseline_frame, baseline_label="y")
    assert get_row(unlabelled.findings, measure="expected_auc")["light"] == "amber"
    assert get_row(rocaudit.stability(baseline_frame.clone(), **DEFAULT_COLUMNS, baseline=baseline_frame))[
        "auc_mix"
    ] == approx(0, abs=1e-12)


def test_tail_psi_detects_shift_within_top_decile():
    baseline_frame = make_scored_frame(20_000, seed=1)
    current_frame = make_scored_frame(20_000).with_columns(
        s=pl.when(pl.col("s") > pl.col("s").quantile(0.9)).then(2).otherwise("s")
    )
    row = get_row(rocaudit.stability(current_frame, **DEFAULT_COLUMNS, baseline=baseline_frame))
    assert row["psi"] < 0.01 and row["psi_tails"] > 1


@pytest.mark.parametrize(
    "rounded_score", [pl.col("s").cast(pl.Float32), pl.col("s") * (1 - 1e-15), pl.col("s") * (1 + 1e-15)]
)
def test_rounding_moves_no_tied_score_to_another_band(rounded_score, local_engine):
    exact = make_scored_frame(3000).with_columns(s=pl.Series([0.003, 0.007, 0.013, 0.027, 0.06, 0.17] * 500))
    for current_frame, baseline_frame in (
        (exact.with_columns(rounded_score), exact),
        (exact, exact.with_columns(rounded_score)),
    ):
        assert rocaudit.stability(current_frame, **DEFAULT_COLUMNS, baseline=baseline_frame, **local_engine).select(
            "psi", "psi_tails"
        ).row(0) == (0, 0)


def test_cutoff_includes_equal_float32_score(engine_source):
    frame = make_class_frame([0.7, 0.9], [0.1, 0.6999999]).cast({"s": pl.Float32})
    assert rocaudit.roc(**engine_source(frame), **DEFAULT_COLUMNS, threshold=0.7).select("tp", "fp").row(0) == (2, 0)
    assert rocaudit.roc(
        **engine_source(make_class_frame([0.69999999, 0.5], [0.1])), **DEFAULT_COLUMNS, threshold=[0.7, 0.5000000001]
    )["tp"].to_list() == [0, 1]


@pytest.mark.parametrize(
    ("baseline_key", "current_key", "status"),
    [("1", "1.0", "ok"), ("TRUE", "true", "ok"), ("007", "7", "new"), ("1.1", "1.10", "new")],
)
@pytest.mark.parametrize("by", ["g", "g,h"])
def test_segment_keys_match_across_number_and_boolean_formats(baseline_key, current_key, status, by):
    baseline_frame, current_frame = (
        make_scored_frame().with_columns(g=pl.lit(key), h=pl.lit(key)) for key in (baseline_key, current_key)
    )
    assert rocaudit.stability(current_frame, **DEFAULT_COLUMNS, by=by, baseline=baseline_frame)["status"][1] == status
    assert rocaudit.auc(pl.concat([baseline_frame, current_frame]), **DEFAULT_COLUMNS, by=by).height == (
        2 if status == "ok" else 3
    )


@pytest.mark.parametrize("by", ["day:month", "month", "g,day:month"])
def test_each_month_is_compared_with_the_whole_baseline(by):
    def add_dates(frame, year):
        frame = frame.with_columns(day=pl.date(year, pl.col("h"), 5))
        return frame.with_columns(month=pl.col("day").dt.to_string("%Y-%m"))

    baseline_frame, current_frame = (
        add_dates(make_scored_frame(3000, seed=1), 2025),
        add_dates(make_scored_frame(3000), 2026),
    )
    result = rocaudit.validate(current_frame, **DEFAULT_COLUMNS, by=by, baseline=baseline_frame)
    if by.startswith("g,"):
        baseline_frame, current_frame = baseline_frame.filter(g="north"), current_frame.filter(g="north")
    single_month = get_row(rocaudit.stability(current_frame.filter(h=1), **DEFAULT_COLUMNS, baseline=baseline_frame))
    january = result.stability.row(1, named=True)
    assert (january["psi"], january["auc_baseline"]) == approx((single_month["psi"], single_month["auc_baseline"]))
    assert set(result.stability["status"]) == {"ok"} and "mix" not in result.tables


def test_stated_auc_applies_only_to_overall_row_and_overrides():
    policy = {"override": [{"by": "g", "segment": "west", "baseline_auc": 0.7}]}
    result = rocaudit.validate(make_scored_frame(), **DEFAULT_COLUMNS, by="g", baseline_auc=0.8, policy=policy)
    assert result.stability["auc_baseline"].to_list() == [0.8, None, None, 0.7]


def test_sample_as_its_own_baseline_is_rejected(cli):
    make_scored_frame().with_columns(dt=pl.date(2026, 1, pl.col("h"))).write_parquet("log.parquet")
    command = "validate log.parquet --label y --score s --no-pdf --fail-on never --as-of 2026-01-02"
    completed = cli(command, "--where", "dt = :as_of", "--baseline", "./log.parquet")
    assert completed.code == 2 and "--baseline-where" in completed.err
    assert cli(command, "--where", "dt = :as_of", "--baseline-where", "dt < :as_of").code == 0
    completed = cli(command, "--where", "dt = :as_of", "--baseline", "reports/log/latest")
    assert completed.code == 2 and "same data" in completed.err
    completed = cli(command.replace("01-02", "01-01"), "--baseline", "reports/log/latest")
    assert completed.code == 2 and "as of 2026-01-02" in completed.err


@pytest.mark.parametrize(("kept_share", "expected_checks"), [(0.2, ["rate_drop"]), (0.7, [])])
def test_rate_drop_detects_lost_positives_without_probability(kept_share, expected_checks):
    current_frame = make_scored_frame(6000).with_columns(y=pl.col("y") * (pl.col("id") % 10 < 10 * kept_share))
    result = rocaudit.validate(
        current_frame, **DEFAULT_COLUMNS, baseline=make_scored_frame(6000, seed=1), policy={"gini_drop": False}
    )
    assert result.findings["measure"].to_list() == expected_checks
    assert get_row(result.stability)["rate_expected"] == approx(0.25, abs=0.02)


def test_psi_ignores_small_shift_in_grade_means():
    def make_counts(offset):
        rows = [(grade, shop, 0.01 * 3**grade + shop * offset, 4000) for grade in range(4) for shop in range(3)]
        table = pl.DataFrame(rows, ["grade", "shop", "s", "n"], orient="row")
        return table.with_columns(d=(pl.col("s") * pl.col("n")).round())

    options = {"score": "s", "grade": "grade", "count": "n", "pos_count": "d"}
    assert rocaudit.validate(make_counts(-1e-4), baseline=make_counts(1e-4), **options).light == "green"


def test_run_with_only_missing_check_is_grey():
    result = rocaudit.validate(make_scored_frame(), score="s", missing="drop")
    assert (result.light, result.breached) == ("grey", False)

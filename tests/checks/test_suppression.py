"""Small cells are suppressed, and suppression changes no light."""

import datetime
import math

import polars as pl
import pytest
from pytest import approx

import rocaudit
from rocaudit.analyses.registry import get_table_schemas
from rocaudit.checks.suppression import suppress_small_cells
from tests.support import brute_force
from tests.support.frames import DEFAULT_COLUMNS, get_row, make_scored_frame, split_by_class


def test_small_segment_keeps_only_its_size():
    single_case = make_scored_frame().head(1).with_columns(g=pl.lit("alone"), s=0.123456, y=pl.lit(1, pl.Int64))
    frame = pl.concat([make_scored_frame(), single_case])
    options = {"label": "y", "score": ["s", "t"], "probability": "s", "by": "g", "grade": "grade", "pdf": False}
    run_directory = rocaudit.validate(frame, **options, baseline=frame.clone()).write()
    for file in (run_directory / "tables").glob("*.parquet"):
        rows = pl.read_parquet(file).filter(segment="alone")
        filled = {column.name for column in rows if column.dtype.is_numeric() and column.count()}
        assert not filled & {"n_pos", "mean_pd", "rate", "score_min", "auc", "default_rate", "value"}, file
    assert get_row(pl.read_parquet(run_directory / "tables/auc.parquet"), segment="alone", score="s")["n"] == 1
    assert get_row(rocaudit.validate(frame, **options, min_cell=1).auc, segment="alone", score="s")["n_pos"] == 1


def test_segment_with_suppressed_baseline_has_no_psi():
    """The baseline's nine cases have the same grade shares as the current ones."""

    def make_frame(young_count):
        frame = make_scored_frame(2000).with_columns(g=pl.lit("old"), grade=pl.col("id") % 3 // 2 + 1)
        return frame.with_columns(g=pl.when(pl.col("id") < young_count).then(pl.lit("young")).otherwise("g"))

    result = rocaudit.validate(make_frame(900), score="s", grade="grade", by="g", baseline=make_frame(9))
    assert get_row(result.stability, segment="young")["psi"] is None
    assert result.findings.filter(segment="young").is_empty()


def test_comparison_with_few_shared_cases_is_suppressed():
    frame = make_scored_frame(2000).with_columns(t=pl.when((pl.col("g") != "west") | (pl.col("id") < 24)).then("t"))
    result = rocaudit.validate(frame, label="y", score=["s", "t"], by="g", missing="drop")
    compared = get_row(result.compare, segment="west")
    assert 0 < compared["n"] < 10
    assert (compared["n_pos"], compared["auc"], compared["auc_versus"]) == (None, None, None)
    assert get_row(result.compare, segment="north")["auc_versus"] > 0.5


def test_segment_with_few_matched_outcomes_keeps_its_finding():
    frame = make_scored_frame(2000).with_columns(g=pl.when(pl.col("id") < 60).then(pl.lit("lost")).otherwise("g"))
    outcomes = frame.filter(pl.col("id") >= 55).select("id", "y")
    result = rocaudit.validate(frame.drop("y"), **DEFAULT_COLUMNS, outcomes=outcomes, on="id", by="g")
    finding = get_row(result.findings, measure="missing", segment="lost")
    assert (finding["light"], finding["value"]) == ("red", approx(55 / 60))
    assert get_row(result.auc, segment="lost")["n_pos"] is None


def test_small_segment_has_no_missing_counts_by_class():
    frame = make_scored_frame(2000).with_columns(g=pl.when(pl.col("id") < 5).then(pl.lit("tiny")).otherwise("g"))
    frame = frame.with_columns(s=pl.when(pl.col("id") > 0).then("s"))
    missing = rocaudit.validate(frame, **DEFAULT_COLUMNS, by="g", missing="drop").missing
    assert missing.filter(segment="tiny").select("subject", "n_due", "n_missing").rows() == [(None, 5, 1)]


def assign_first_rows(frame, row_count, **values):
    is_selected = pl.col("id") < row_count
    return frame.with_columns(
        pl.when(is_selected).then(pl.lit(value)).otherwise(name).alias(name) for name, value in values.items()
    )


def test_a_segment_of_ten_cases_has_one_gains_row(engine_source):
    frame = assign_first_rows(make_scored_frame(), 10, g="ten")
    gains = rocaudit.validate(**engine_source(frame), **DEFAULT_COLUMNS, by="g").gains.filter(segment="ten")
    assert gains.select("n", "n_pos").rows() == [(10, frame["y"].head(10).sum())]
    assert gains["score_min"].item() < frame["s"].head(10).min()
    assert gains["score_max"].item() > frame["s"].head(10).max()


def test_a_single_small_segment_gets_a_complement_that_keeps_its_auc():
    frame = assign_first_rows(assign_first_rows(make_scored_frame(2000), 200, g="smallest"), 1, g="alone")
    table = rocaudit.validate(frame, **DEFAULT_COLUMNS, by="g").auc
    assert table.filter(pl.col("n_pos").is_null())["segment"].to_list() == ["alone", "smallest"]
    assert get_row(table, segment="smallest")["auc"] == approx(
        brute_force.compute_auc(*split_by_class(frame.filter(g="smallest")))
    )


def test_a_breach_in_a_small_cell_stays_red_and_does_not_name_the_cell():
    frame = assign_first_rows(make_scored_frame(2000), 6, g="tiny", y=1, s=0.0001, grade=0)
    result = rocaudit.validate(frame, **DEFAULT_COLUMNS, probability="s", by="g", grade="grade", pdf=False)
    findings = result.findings.filter(measure="calibration", light="red")
    assert result.light == "red"
    assert set(findings.select("by", "segment", "grade", "value").rows()) == {
        (None, None, "(small cells)", None),
        ("g", None, None, None),
    }
    assert get_row(result.calibration, by=None, grade=None)["n_pos"] == frame["y"].sum()
    assert "too small to name" in (result.write() / "report.html").read_text()


def test_pool_of_one_has_null_metrics_and_matrix_counts():
    frame = assign_first_rows(make_scored_frame().with_columns(realised=pl.col("s").reverse()), 1, g="alone", s=0.999)
    result = rocaudit.validate(frame, estimate="s", realised="realised", pool="g", pdf=False)
    assert result.backtest["mean_realised"].null_count() == 2
    assert get_row(result.backtest, pool="alone")["mean_realised"] is None
    assert get_row(result.backtest, pool=None)["mean_realised"] == approx(frame["realised"].mean())
    assert result.backtest_matrix.filter(estimated="alone")["n"].is_null().all()
    result.write()


def test_a_grade_of_one_shows_no_migration():
    frame = assign_first_rows(make_scored_frame().with_columns(end="grade"), 1, grade=5)
    result = rocaudit.validate(
        frame, **DEFAULT_COLUMNS, grade="grade", grade_end="end", policy={"preset": "irb"}, pdf=False
    )
    assert result.migration.filter(grade="5")["n"].is_null().all()
    assert get_row(result.migration, grade=None)["n"] == frame.height
    result.write()


def test_a_run_with_suppressed_bins_serves_as_a_baseline_and_verifies():
    def build_sample(seed):
        frame = make_scored_frame(2000, seed).with_columns(
            x=pl.when(pl.col("s") > 0.25).then(pl.lit("high")).otherwise(pl.lit("low"))
        )
        return assign_first_rows(frame, 1, x="rare")

    baseline_frame, current = build_sample(0), build_sample(1).with_columns(pl.col("x").shuffle(0))
    run_directory = rocaudit.validate(baseline_frame, **DEFAULT_COLUMNS, feature="x", pdf=False).write()
    assert rocaudit.verify(run_directory, recompute=True, source=baseline_frame).is_empty()
    result = rocaudit.validate(current, **DEFAULT_COLUMNS, feature="x", baseline=run_directory)
    assert result.stability["psi"].item() == approx(
        rocaudit.stability(current, **DEFAULT_COLUMNS, baseline=baseline_frame)["psi"].item()
    )
    assert get_row(result.findings, measure="feature_power")["light"] == "red"


def test_complementary_segment_has_no_curve_in_a_report_or_as_a_baseline():
    frame = assign_first_rows(assign_first_rows(make_scored_frame(2000), 300, g="smallest"), 1, g="alone")
    frame = frame.with_columns(s=pl.when(g="smallest").then(1 - pl.col("s")).otherwise("s"))
    options = {**DEFAULT_COLUMNS, "by": "g", "pdf": False}
    result = rocaudit.validate(frame, **options)
    for name in ("curves", "gains"):
        assert set(result.tables[name]["segment"]) == {None, "north", "south", "west"}, name
    for name in ("cutoffs", "distribution"):
        assert set(result.tables[name]["segment"]) == {None}, name
    assert get_row(result.findings, measure="auc", segment="smallest")["light"] == "red"
    run_directory = result.write()
    assert "smallest" in (run_directory / "report.html").read_text()

    later_result = rocaudit.validate(frame.filter(pl.col("g") != "alone"), **options, baseline=run_directory)
    assert later_result.curves.filter(segment="smallest").height
    assert "smallest" in (later_result.write() / "report.html").read_text()


def get_stored_edges(result, role):
    return result.tables["bins"].filter(role=role)["edge"].drop_nulls().to_list()


def test_bins_do_not_depend_on_rare_values_or_row_order(engine_source):
    def validate_limits(rare_limits, seed):
        limits = [*rare_limits, *[1000.0, 5000.0, 10000.0] * 133]
        frame = make_scored_frame(len(limits)).with_columns(limit=pl.Series(limits))
        shuffled = frame.sample(fraction=1, shuffle=True, seed=seed)
        return rocaudit.validate(**engine_source(shuffled), **DEFAULT_COLUMNS, feature="limit")

    for result in (validate_limits([12.34, 1234567.89], 0), validate_limits([-700.0, 20000.0], 1)):
        assert get_stored_edges(result, "feature") == [999.5, 3000, 7500, 10000.5]
        expected_bounds = [-2e300, 1000.001, 4999.995, 5000.005, 9999.99, 2e300]
        assert get_stored_edges(result, "range") == approx(expected_bounds, rel=1e-9)


def test_rare_values_are_not_unseen_in_a_later_sample_but_recoded_values_are(engine_source):
    """The rare values are 18% of one segment."""
    limits = [*[7777.0, 1234567.89] * 9, *[1000.0, 5000.0, 10000.0] * 994]
    frame = assign_first_rows(make_scored_frame(3000).with_columns(limit=pl.Series(limits)), 100, g="private")
    options = {"feature": "limit", "by": "g"}
    baseline = rocaudit.validate(frame, **DEFAULT_COLUMNS, **options, pdf=False).write()
    healthy = rocaudit.features(**engine_source(frame), **options, baseline=baseline)
    assert healthy["drift"].max() == approx(0)
    recoded_frame = frame.with_columns(pl.col("limit").replace(1000.0, -1.0))
    recoded = rocaudit.features(**engine_source(recoded_frame), **options, baseline=baseline)
    assert get_row(recoded, by=None)["moved"] == "(unseen)"


@pytest.mark.parametrize("value", [1234567.89, datetime.date(1961, 8, 4)])
def test_feature_with_one_non_missing_case_has_no_edges(value):
    frame = make_scored_frame().with_columns(x=pl.when(id=0).then(value))
    result = rocaudit.validate(frame, **DEFAULT_COLUMNS, feature="x")
    assert get_stored_edges(result, "feature") == []
    assert set(result.tables["feature_bands"]["band"]) == {"any value", "(missing)"}


def test_edges_next_to_infinities_are_not_the_finite_extremes(engine_source):
    ratios = [*[-math.inf, math.inf] * 80, *(index + 0.123 for index in range(240))]
    frame = make_scored_frame().with_columns(ratio=pl.Series(ratios))
    edges = get_stored_edges(rocaudit.validate(**engine_source(frame), **DEFAULT_COLUMNS, feature="ratio"), "feature")
    assert (edges[0], edges[-1]) == (-1e300, 1e300)


def test_table_with_values_but_no_segment_keys_is_rejected():
    tables = {"rates": pl.DataFrame({"segment": ["small"], "rate": [0.5]})}
    with pytest.raises(ValueError, match=r"'rates' needs the columns .*'rate'"):
        suppress_small_cells(tables, get_table_schemas(), 10)


def test_an_undeclared_column_is_suppressed_in_small_cells():
    tables = dict(
        rocaudit.validate(
            assign_first_rows(make_scored_frame(), 1, grade=9), **DEFAULT_COLUMNS, grade="grade", min_cell=1
        ).tables
    )
    tables["grades"] = tables["grades"].with_columns(undeclared=1.0)
    grades = suppress_small_cells(tables, get_table_schemas(), 10)["grades"]
    assert get_row(grades, grade="9")["undeclared"] is None
    assert grades["undeclared"].null_count() == 2

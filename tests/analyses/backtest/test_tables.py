"""The back-test of an LGD or CCF model, against values worked by hand and SciPy."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

import rocaudit
from rocaudit import InputError
from tests.support.frames import assert_frames_close, get_row
from tests.support.loss_frames import LOSS_COLUMNS, make_loss_frame

EDGES = [0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0]


def assert_t_test(actual, frame):
    assert (actual["n"], actual["mean_estimate"], actual["mean_realised"]) == approx(
        (frame.height, frame["x"].mean(), frame["y"].mean())
    )
    if (frame["y"] - frame["x"]).round(9).n_unique() > 1:
        test = stats.ttest_rel(frame["y"], frame["x"], alternative="greater")
        assert (actual["t"], actual["p_value"]) == approx((test.statistic, test.pvalue), abs=1e-9)


def assert_gauc(actual, estimated, realised):
    if len(set(estimated)) < 2:
        assert actual["gauc"] is None
    elif len(set(realised)) > 1:
        assert 2 * actual["gauc"] - 1 == approx(stats.somersd(estimated, realised).statistic)


def test_t_test_matches_worked_example():
    actual = rocaudit.backtest(estimate=[0.4, 0.3, 0.6, 0.4, 0.5], realised=[0.5, 0.2, 0.9, 0.4, 0.7])
    assert (actual["t"][0], actual["p_value"][0]) == approx((1.414214, 0.115100), abs=1e-6)


def test_generalised_auc_matches_worked_example(engine_source):
    counts = [30, 10, 5, 2, 10, 25, 10, 5, 3, 8, 20, 12]
    frame = pl.DataFrame(
        {
            "pool": np.repeat(["secured", "partly", "bare"], 4),
            "x": np.repeat([0.1, 0.3, 0.7], 4),
            "y": [-0.1, 0.3, 0.7, 1.2, 0.1, 0.2, 0.31, 0.71, 0.1, 0.3, 0.7, 1.0],
            "n": counts,
        }
    )
    options = engine_source(frame) | LOSS_COLUMNS | {"pool": "pool", "count": "n"}
    total = get_row(rocaudit.backtest(**options, baseline_auc=0.8), pool=None)
    assert (total["gauc"], total["se"]) == approx((0.762460, 0.031912), abs=1e-6)
    assert total["drop_p"] == approx(stats.norm.sf((0.8 - 0.762460) / 0.031912), abs=1e-4)
    matrix = rocaudit.backtest(**options, matrix=True)
    assert matrix["n"].to_list() == counts
    assert matrix["realised"].head(4).to_list() == ["up to 10%", "up to 30%", "up to 70%", "above 70%"]


@given(st.integers(1, 200), st.integers(0, 1000), st.sampled_from([1, 3, 20, 30]), st.booleans())
def test_random_tables_equal_scipy(row_count, seed, pool_count, is_pooled):
    frame = make_loss_frame(row_count, seed, pool_count)
    table = rocaudit.backtest(frame, **LOSS_COLUMNS, pool="pool" if is_pooled else None)
    x, y = frame["x"].to_numpy(), frame["y"].to_numpy()
    assert_t_test(get_row(table, pool=None), frame)
    if is_pooled and frame["pool"].n_unique() <= 20:
        assert_gauc(get_row(table, pool=None), x, np.digitize(y, np.unique(x), right=True))
    else:
        assert_gauc(get_row(table, pool=None), np.digitize(x, EDGES), np.digitize(y, EDGES))

    parts = frame.with_columns(part=pl.col("pool") if is_pooled else np.digitize(x, EDGES)).sort("x")
    for actual, part in zip(table[1:].to_dicts(), parts.partition_by("part"), strict=True):
        assert_t_test(actual, part)


def test_segment_tests_equal_scipy_on_every_engine(engine_source, small_batches):
    frame = make_loss_frame()
    table = rocaudit.backtest(**engine_source(frame), **LOSS_COLUMNS, pool="pool", by="g", exposure="e")
    for name in ("north", "south"):
        part, total = frame.filter(g=name), get_row(table, segment=name, pool=None)
        assert_t_test(total, part)
        assert_t_test(get_row(table, segment=name, pool="p2"), part.filter(pool="p2"))
        assert_gauc(total, part["x"].to_numpy(), np.digitize(part["y"], np.unique(frame["x"]), right=True))
        assert total["exposure"] == part["e"].sum()
        assert total["weighted_realised"] == approx(np.average(part["y"], weights=part["e"]))


def test_aggregated_counts_equal_individual_rows(engine_source):
    frame = make_loss_frame().with_columns(pl.col("y").round(1))
    counted = frame.group_by("x", "y", "pool", "g").agg(pl.sum("e"), n=pl.len().cast(pl.Int64))
    options = LOSS_COLUMNS | {"pool": "pool", "by": "g", "exposure": "e"}
    assert_frames_close(
        rocaudit.backtest(**engine_source(counted), **options, count="n"), rocaudit.backtest(frame, **options), 1e-9
    )


def test_baseline_sample_gives_each_segment_its_baseline_gauc(engine_source):
    current, baseline = make_loss_frame(seed=1), make_loss_frame(seed=2, noise=0.1)
    options = LOSS_COLUMNS | {"pool": "pool", "by": "g"}
    table = rocaudit.backtest(**engine_source(current, baseline.drop("e")), **options, exposure="e").filter(
        pl.col("pool").is_null()
    )
    baseline_gauc = rocaudit.backtest(baseline, **options).filter(pl.col("pool").is_null())["gauc"]
    assert table["gauc_baseline"].to_list() == approx(baseline_gauc.to_list())
    assert table["drop_p"].to_list() == approx(stats.norm.sf((baseline_gauc - table["gauc"]) / table["se"]))


def test_float32_values_fall_in_same_classes_as_float64():
    frame = make_loss_frame().select(pl.col("x", "y").round(1))
    narrow = rocaudit.backtest(frame.cast(pl.Float32), **LOSS_COLUMNS, matrix=True)
    assert_frames_close(narrow, rocaudit.backtest(frame, **LOSS_COLUMNS, matrix=True))


def test_constant_error_has_p_value_zero_or_null_if_error_is_zero():
    assert rocaudit.backtest(estimate=[0.4] * 3, realised=[1.0] * 3)["p_value"][0] == 0
    assert rocaudit.backtest(estimate=[0.4] * 3, realised=[0.4] * 3)["p_value"][0] is None


def test_missing_realised_value_raises_or_is_counted_as_excluded(engine_source):
    frame = make_loss_frame(40).with_columns(y=pl.when(pl.int_range(40) >= 3).then("y"))
    with pytest.raises(InputError, match='"y" has no value in 3 rows'):
        rocaudit.backtest(**engine_source(frame), **LOSS_COLUMNS)
    total = get_row(rocaudit.backtest(**engine_source(frame), **LOSS_COLUMNS, missing="drop"), pool=None)
    assert total["n_missing"] == 3
    assert_t_test(total, frame.drop_nulls())


@pytest.mark.parametrize(
    ("lines", "extra_arguments", "expected_message"),
    [
        ("1,45,50,a / 2,30,10,b", "", "divide them by 100"),
        ("1,.45,50,a / 2,.3,10,b / 3,.3,0,b / 4,.3,0,b / 5,.3,0,b", "", "is above 3 in 2 of 5 rows"),
        ("1,0.4,0.5,a / 2,0.3,inf,b", "", "line 3"),
        ("1,0.4,0.5,a / 2,0.3,0.1,", "--pool pool", "line 3"),
        ("1,0.4,0.5,a / 1,0.3,0.1,b", "--id id", "must be unique"),
    ],
)
def test_invalid_rows_exit_with_code_2(cli, write_file, lines, extra_arguments, expected_message):
    result = cli(f"backtest {write_file(f'id,x,y,pool / {lines}')} --estimate x --realised y {extra_arguments}")
    assert (result.code, expected_message in result.err) == (2, True), result.err


def test_few_values_above_3_warn_and_many_raise_input_error(engine_source, caplog):
    def run_backtest(realised):
        return rocaudit.backtest(**engine_source(pl.DataFrame({"e": 0.3, "r": realised})), estimate="e", realised="r")

    assert run_backtest([0.0] * 35 + [0.4, 0.9, 3.5, 6, 12])["mean_realised"][0] == pytest.approx(22.8 / 40)
    assert "is above 3 in 3 of 40 rows" in caplog.text
    with pytest.raises(rocaudit.InputError, match="is above 3 in 40 of 100 rows"):
        run_backtest([1.5] * 60 + [55.0] * 40)

"""Calibration, on every engine."""

import numpy as np
import polars as pl
from pytest import approx
from scipy import stats

import rocaudit
from tests.support import brute_force
from tests.support.frames import DEFAULT_COLUMNS, get_row, list_segment_frames, make_scored_frame
from tests.support.worked_example import WORKED_FRAME, WORKED_OPTIONS


def test_calibration_matches_worked_example(engine_source):
    table = rocaudit.calibration(**engine_source(WORKED_FRAME), **WORKED_OPTIONS)
    grades, total = table.drop_nulls("grade"), get_row(table, grade=None)
    assert grades["jeffreys_p"].to_list() == approx([0.450728, 0.230011, 0.487998, 0.079623, 0.004340], abs=1e-6)
    assert grades["binomial_p"].to_list() == approx([0.594265, 0.283127, 0.524648, 0.090077, 0.005085], abs=1e-6)
    metrics = [total[name] for name in ("hl_chi2", "hl_p", "brier", "spiegelhalter_z")]
    assert metrics == approx([9.967386, 0.076165, 0.0192198, 2.716724], abs=1e-6)
    assert (grades["ci_low"][4], grades["ci_high"][4]) == approx(stats.beta.interval(0.95, 98.5, 1402.5))


def test_decile_calibration_matches_brute_force(engine_source, small_batches):
    frame = make_scored_frame(300)
    table = rocaudit.calibration(**engine_source(frame), **DEFAULT_COLUMNS, by="g")
    for rows, part in zip(table.partition_by("segment"), list_segment_frames(frame), strict=True):
        y, p = part["y"].to_numpy(), part["s"].to_numpy()
        decile_masks = [brute_force.assign_deciles(p) == decile for decile in range(10)]
        assert rows["mean_pd"].to_list() == approx(
            [p.mean(), *(p[decile].mean() for decile in decile_masks)], abs=1e-12
        )
        assert rows["brier"][0] == approx(((y - p) ** 2).mean(), abs=1e-12)
        z = ((y - p) * (1 - 2 * p)).sum() / np.sqrt(((1 - 2 * p) ** 2 * p * (1 - p)).sum())
        assert rows["spiegelhalter_z"][0] == approx(z, abs=1e-11)
        assert rows["rises"].to_list()[2:] == list(np.diff([y[decile].mean() for decile in decile_masks]) > 0)


def test_weighted_calibration_gives_weighted_rates(engine_source):
    frame = make_scored_frame()
    row = get_row(
        rocaudit.calibration(**engine_source(frame), **DEFAULT_COLUMNS, grade="grade", weight="w"), grade=None
    )
    assert (row["mean_pd"], row["default_rate"]) == approx(
        [np.average(frame[name], weights=frame["w"]) for name in "sy"]
    )
    assert row["ci_low"] < row["default_rate"] < row["ci_high"] and row["hl_p"] is None


def test_extreme_probabilities_give_limiting_or_null_p_values(engine_source):
    frame = pl.DataFrame({"grade": [1, 2, 3, 4], "n": [50] * 4, "d": [1, 0, 0, 50], "pd": [0.0, 1e-200, 0, 1.0]})
    table = rocaudit.calibration(**engine_source(frame), **WORKED_OPTIONS)
    assert table["binomial_p"].to_list()[1:] == [0, 1, None, None]
    assert (table["hl_chi2"][0], table["hl_p"][0]) == (np.inf, 0)

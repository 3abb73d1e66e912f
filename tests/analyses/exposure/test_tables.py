"""Exposure sums in the `auc`, `calibration` and `stability` tables."""

import numpy as np
import polars as pl
import pytest
from pytest import approx

import rocaudit
from rocaudit import InputError
from tests.support.frames import DEFAULT_COLUMNS, assert_frames_close, get_row, list_segment_frames, make_scored_frame


@pytest.mark.parametrize("layout", [{}, {"count": "k"}, {"weight": "w", "cluster": "c"}], ids=str)
@pytest.mark.parametrize("grade", ["grade", None])
def test_exposure_is_summed_and_changes_no_test(engine_source, layout, grade):
    frame = make_scored_frame(200).with_columns(pl.col("k") + 1, e=pl.col("w") * 1e7)
    options = DEFAULT_COLUMNS | layout | {"by": "g", "grade": grade}
    table, without_exposure = (
        rocaudit.calibration(**engine_source(frame), **options, exposure="e"),
        rocaudit.calibration(frame, **options),
    )
    assert_frames_close(table.select(without_exposure.columns), without_exposure, 1e-9)
    for segment, part in zip([None, "north", "south", "west"], list_segment_frames(frame)):
        total, *bands = table.filter(pl.col("segment").eq_missing(segment)).to_dicts()
        assert total["exposure"] == approx(part["e"].sum())
        cases = part.sort("s").with_columns(
            reached=(pl.col("k") if "count" in layout else pl.repeat(1, pl.len())).cum_sum()
        )
        band = np.searchsorted(np.cumsum([band_row["n"] for band_row in bands]), cases["reached"])
        amounts = np.bincount(band, cases["e"])
        assert [band_row["exposure"] for band_row in bands] == approx(amounts)
        if grade:
            variation = np.sqrt(4 * ((amounts / amounts.sum() - 1 / 4) ** 2).sum())
            assert total["concentration_exposure"] == approx(1 + np.log((variation**2 + 1) / 4) / np.log(4))


def test_auc_and_stability_report_exposure_when_baseline_has_none():
    frame, options = make_scored_frame(), DEFAULT_COLUMNS | {"grade": "grade", "by": "g", "exposure": "w"}
    amounts = [part["w"].sum() for part in list_segment_frames(frame)]
    assert rocaudit.auc(frame, **options)["exposure"].to_list() == approx(amounts)
    stability = rocaudit.stability(frame, **options, baseline=make_scored_frame(seed=1).drop("w"))
    weighted = rocaudit.stability(frame, **options | {"exposure": None}, weight="w", baseline=make_scored_frame(seed=1))
    assert stability["concentration_exposure"].to_list() == approx(weighted["concentration"].to_list())


def test_invalid_exposure_raises_and_missing_exposure_keeps_its_row(caplog):
    options = {"label": [1, 0, 0], "score": [0.3, 0.2, 0.1]}
    with pytest.raises(InputError, match=r"from 0 up.*row 2"):
        rocaudit.auc(**options, exposure=[1, -1, 1])
    with pytest.raises(InputError, match=r"no amount.*row 2"):
        rocaudit.auc(**options, exposure=[1, None, 2])
    total = get_row(rocaudit.calibration(**options, exposure=[1, None, 2], missing="drop"), grade=None)
    assert (total["n"], total["exposure"], "no amount in 1 row" in caplog.text) == (3, 3, True)

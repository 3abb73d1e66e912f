"""The stored run of format 2, which every later release must open."""

import shutil
from pathlib import Path

import polars as pl
import pytest

import rocaudit
from tests.support import brute_force
from tests.support.frames import DEFAULT_COLUMNS, ROOT, split_by_class

FORMAT_2_DIRECTORY = ROOT / "tests" / "stored" / "format-2"
SCORES = ROOT / "tests" / "stored" / "format-1" / "scores.csv"


def test_format_2_run_verifies_and_serves_as_history_and_baseline():
    shutil.copytree(FORMAT_2_DIRECTORY / "m", "reports/m")
    (run_directory,) = Path("reports/m").iterdir()
    sample = pl.read_csv(SCORES)
    assert rocaudit.verify(run_directory, recompute=True, source=SCORES).is_empty()
    assert rocaudit.history("reports/m")["auc"].item() == pytest.approx(
        brute_force.compute_auc(*split_by_class(sample))
    )
    assert (
        rocaudit.stability(sample, **DEFAULT_COLUMNS, by="g", grade="grade", baseline=run_directory)["psi"].to_list()
        == [0] * 4
    )
    assert len(rocaudit.validate(sample, **DEFAULT_COLUMNS, name="m", as_of="2027-01-01").past.trend) == 1

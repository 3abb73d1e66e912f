"""A job stays within its memory limit, or is rejected before its results are computed."""

import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import rocaudit
from rocaudit.dataset import memory_estimate
from rocaudit.engines.memory.engine import MemoryEngine
from tests.support.frames import DEFAULT_COLUMNS, make_scored_frame


@pytest.mark.parametrize(
    ("command", "options"), [("validate", {}), ("calibration", {}), ("roc", {"gains": True})], ids=str
)
def test_segments_that_exceed_the_memory_limit_are_rejected(monkeypatch, command, options):
    monkeypatch.delattr(MemoryEngine, "map_roc_vertices")
    monkeypatch.delattr(MemoryEngine, "sum_by_band")
    index = np.arange(400_000)
    frame = pl.DataFrame({"y": index % 2, "s": index / len(index), "g": index // 8})
    with pytest.raises(
        rocaudit.InputError, match=r'by="g" has 50,000 segments, and the results would not fit in 0\.5 GB'
    ):
        getattr(rocaudit, command)(frame, **DEFAULT_COLUMNS, by="g", memory_limit="512MB", **options)


def test_bins_or_cells_that_exceed_the_memory_limit_are_rejected(monkeypatch):
    monkeypatch.delattr(MemoryEngine, "compute_crosstabs")
    index = np.arange(200_000)
    frame = pl.DataFrame(
        {
            "g": index // 40,
            "grade": index % 20,
            "end": index % 19,
            **{f"x{modulus}": index / 7 % modulus for modulus in range(2, 9)},
        }
    )
    expected_message = r'by="g" has 5,000 segments, and the results would not fit in 0\.5 GB'
    with pytest.raises(rocaudit.InputError, match=expected_message):
        rocaudit.features(frame, feature="x*", by="g", memory_limit="512MB")
    with pytest.raises(rocaudit.InputError, match=expected_message):
        rocaudit.migration(frame, grade="grade", grade_end="end", by="g", memory_limit="512MB")


def test_columns_that_exceed_the_memory_limit_are_rejected():
    frame = pl.DataFrame({f"x{modulus}": [0.5, 1.5] for modulus in range(200)})
    with pytest.raises(rocaudit.InputError, match=r"200 columns cannot be read in 0\.5 GB"):
        rocaudit.features(frame, feature="*", memory_limit="512MB")
    assert rocaudit.features(frame, feature="*", memory_limit="1GB").height == 200


def test_suggested_memory_limit_is_sufficient(monkeypatch, local_engine):
    monkeypatch.setattr(memory_estimate, "_SEGMENT_BYTES", 10**8)
    with pytest.raises(rocaudit.InputError) as error:
        rocaudit.auc(make_scored_frame(), **DEFAULT_COLUMNS, by="g", memory_limit="512MB", **local_engine)
    (suggested_limit,) = re.findall(r"[\d.]+GB", str(error.value))
    assert (
        rocaudit.auc(
            make_scored_frame(), **DEFAULT_COLUMNS, by="g", memory_limit=suggested_limit, **local_engine
        ).height
        == 4
    )


def test_estimate_counts_only_key_combinations_that_occur():
    index = np.arange(100_000)
    frame = pl.DataFrame({"y": index % 2, "s": index / len(index), "g": index // 200, "h": index // 200})
    assert rocaudit.calibration(frame, **DEFAULT_COLUMNS, by="g,h", memory_limit="512MB")["segment"].n_unique() == 501


PEAK_MEMORY_SCRIPT = """
import rocaudit
table = rocaudit.auc("ids.parquet", label="y", score="s", id="id", memory_limit="512MB")
print(table["n"].item(), open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_peak_memory_with_long_ids_is_under_150_percent_of_the_limit():
    index = pl.col("index")
    rows = pl.LazyFrame({"index": np.arange(500_000)})
    rows.select(y=index % 2, s=index / 7, id=index.cast(pl.String).str.pad_start(800, "x")).sink_parquet("ids.parquet")
    row_count, kibibytes = map(int, subprocess.check_output([sys.executable, "-c", PEAK_MEMORY_SCRIPT]).split())
    assert row_count == 500_000
    assert kibibytes * 1024 < 1.5 * 512e6

"""A call in a worker process returns a result or an error that recommends spawn. It never deadlocks."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.frames import make_class_frame

PROGRAM = """
import multiprocessing, sys

def compute_auc():
    import rocaudit
    from rocaudit.runtime import forks

    forks._PROBE_TIMEOUT_SECONDS = {timeout_seconds}
    return rocaudit.auc("a.parquet", label="y", score="s")["auc"].item()

if __name__ == "__main__":
    {setup_code}
    with multiprocessing.get_context("{start_method}").Pool(1) as pool:
        try:
            print(pool.apply_async(compute_auc).get(60))
        except Exception as error:
            print(repr(error))
"""
USE_POLARS = "import polars; polars.read_parquet('a.parquet').filter(y=1)"


@pytest.mark.parametrize(
    ("setup_code", "start_method", "expected_output"),
    [
        ("compute_auc()", "fork", "spawn"),
        (USE_POLARS, "fork", "spawn"),
        ("import polars, rocaudit", "fork", "0.75"),
        ("compute_auc()", "spawn", "0.75"),
    ],
)
def test_call_in_a_worker_returns_or_recommends_spawn(setup_code, start_method, expected_output):
    make_class_frame([3, 1], [2, 0]).write_parquet("a.parquet")
    timeout_seconds = 0.2 if expected_output == "spawn" else 30
    Path("program.py").write_text(
        PROGRAM.format(setup_code=setup_code, start_method=start_method, timeout_seconds=timeout_seconds)
    )
    assert expected_output in subprocess.check_output([sys.executable, "program.py"], text=True, timeout=90)

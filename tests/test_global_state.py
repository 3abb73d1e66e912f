"""rocaudit does not modify the global state of the calling program, even when called from several threads."""

import logging
import os
import re
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import matplotlib.style

import rocaudit
from tests.support.frames import DEFAULT_COLUMNS, make_scored_frame


def get_global_state():
    loggers = [logging.getLogger(name) for name in (None, "rocaudit", "weasyprint", "matplotlib")]
    return {
        "matplotlib": dict(dict.items(matplotlib.rcParams)),
        "warnings": (list(warnings.filters), warnings.showwarning),
        "environment": dict(os.environ),
        "logging": [(logger.level, list(logger.handlers), logger.propagate) for logger in loggers],
        "streams": (sys.stdout, sys.stderr),
    }


def write_report(seed, output_directory):
    frame = make_scored_frame(seed=seed).with_columns(make_scored_frame(seed=seed)["g"].replace("west", "西"))
    result = rocaudit.validate(frame, **DEFAULT_COLUMNS, by="g", name=f"m{seed}", out=output_directory, pdf=False)
    run_directory = result.write()
    page = (run_directory / "report.html").read_text()
    rocaudit.roc(frame, **DEFAULT_COLUMNS, by="g", best=True, chart=run_directory.parent / "roc.svg")
    charts = [*re.findall(r"<svg.*?</svg>", page, re.DOTALL), (run_directory.parent / "roc.svg").read_text()]
    return charts, (run_directory / "tables" / "auc.csv").read_text()


def test_threads_reproduce_serial_reports_and_keep_global_state():
    serial = [write_report(seed, "serial") for seed in range(4)]
    with matplotlib.style.context("dark_background"):
        initial_state = get_global_state()
        with ThreadPoolExecutor(4) as pool:
            parallel = list(pool.map(write_report, range(4), ["parallel"] * 4))
        assert get_global_state() == initial_state
    assert all(len(charts) > 1 for charts, _ in serial)
    assert parallel == serial


def test_import_loads_no_numeric_library_and_keeps_global_state():
    script = (
        "import logging, os, sys, warnings\n"
        "state = lambda: (dict(os.environ), list(warnings.filters), logging.root.level, list(logging.root.handlers))\n"
        "before = state()\n"
        "import rocaudit\n"
        "assert state() == before\n"
        "assert not {'numpy', 'polars', 'matplotlib'} & sys.modules.keys()\n"
    )
    subprocess.run([sys.executable, "-c", script], check=True)

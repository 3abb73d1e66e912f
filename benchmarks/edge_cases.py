"""Time unusual workloads, each against a reference in the same run. This takes a few minutes.

    python -m benchmarks.edge_cases DIRECTORY [--only NAME ...] [--shrink N] [--cpu]

DIRECTORY caches the generated data. The Spark engine's comparison is in `benchmarks.cluster`.
"""

import argparse
import math
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

import rocaudit
from benchmarks.loan_datasets import LoanDataset
from rocaudit.stats import resampling

PD_OPTIONS = {"label": "bad", "score": "pd"}
CALIBRATION_OPTIONS = {"label": "bad", "probability": "pd", "by": "segment"}


def compare_timings(args, case_name, target, measured, reference, repeats=3):
    """Print the fastest times of `measured` and `reference`. They alternate, so that load on the machine affects
    them equally.
    """
    clock = time.process_time if args.cpu else time.perf_counter
    best_seconds = [math.inf, math.inf]
    for _ in range(repeats):
        for index, function in enumerate((measured, reference)):
            start = clock()
            function()
            best_seconds[index] = min(best_seconds[index], clock() - start)
    seconds, reference_seconds = best_seconds
    ratio = seconds / reference_seconds
    print(f"| {case_name} | {seconds:.3g} s | {reference_seconds:.3g} s | {ratio:.2f}x | {target} |", flush=True)


def time_writing(args):
    path = LoanDataset(2_000_000 // args.shrink, segment_count=15_000 // args.shrink, narrow=True).ensure_file(
        args.directory
    )
    with tempfile.TemporaryDirectory() as output_directory:
        rocaudit.validate(
            LoanDataset(3000, 2, narrow=True).ensure_file(args.directory), **CALIBRATION_OPTIONS, name="warm"
        ).write(output_directory)
        compare_timings(
            args,
            "`validate` with 15,000 segments: counting and writing, over counting alone",
            "4x",
            lambda: rocaudit.validate(path, **CALIBRATION_OPTIONS, name="many").write(output_directory),
            lambda: rocaudit.validate(path, **CALIBRATION_OPTIONS),
            repeats=2,
        )
        megabytes = Path(output_directory, "many", "latest", "report.pdf").stat().st_size / 1e6
    print(f"| Its PDF | {megabytes:.1f} MB | | | 5 MB |")


def time_duckdb(args):
    path = LoanDataset(12_000_000 // args.shrink, narrow=True).ensure_file(args.directory)
    compare_timings(
        args,
        "`validate` on DuckDB over polars, 12 million rows",
        "4x",
        lambda: rocaudit.validate(path, **CALIBRATION_OPTIONS, engine="duckdb"),
        lambda: rocaudit.validate(path, **CALIBRATION_OPTIONS, engine="polars"),
    )


def time_many_scores(args):
    rng = np.random.default_rng(0)
    frame = next(LoanDataset(500_000 // args.shrink, narrow=True).iter_chunks())
    scores = {f"score_{index}": frame["pd"] * rng.lognormal(size=frame.height) for index in range(120)}
    frame = frame.with_columns(**scores)
    compare_timings(
        args,
        "120 scores over 12",
        "12x",
        lambda: rocaudit.auc(frame, label="bad", score=list(scores), by="segment"),
        lambda: rocaudit.auc(frame, label="bad", score=list(scores)[:12], by="segment"),
    )


def time_small_files(args):
    frame = next(LoanDataset(300_000 // args.shrink, narrow=True).iter_chunks())
    with tempfile.TemporaryDirectory() as directory:
        for index, part in enumerate(frame.iter_slices(200)):
            part.write_csv(Path(directory, f"{index:04}.csv"))
        for case_name, where in (
            ("1,500 small CSV files, over polars reading them", None),
            ("With `--where`", "pd > 0.01"),
        ):
            compare_timings(
                args,
                case_name,
                "4x",
                lambda where=where: rocaudit.auc(directory, **PD_OPTIONS, by="segment", where=where),
                lambda: pl.scan_csv(f"{directory}/*.csv").collect(),
            )


def time_small_frame(args):
    frame = next(LoanDataset(1000, default_rate=0.2, narrow=True).iter_chunks()).to_pandas()
    compare_timings(
        args,
        "`auc` on a frame of 1,000 rows, over scikit-learn's bare AUC",
        "1x",
        lambda: rocaudit.auc(frame, **PD_OPTIONS),
        lambda: roc_auc_score(frame["bad"], frame["pd"]),
        repeats=300,
    )


def time_bootstrap(args):
    path = LoanDataset(1_000_000 // args.shrink, narrow=True).ensure_file(args.directory)

    def run_bootstrap():
        rocaudit.auc(path, **PD_OPTIONS, by="segment", interval="bootstrap")

    def run_with_numpy_multinomial():
        with mock.patch.multiple(resampling, _MAX_CELLS_FOR_NUMPY=math.inf, _MAX_MEAN_SIZE_FOR_DIRECT_DRAW=0):
            run_bootstrap()

    case_name = "`--interval bootstrap`, a million rows in 200 segments, over the same by NumPy's multinomial"
    compare_timings(args, case_name, "0.33x", run_bootstrap, run_with_numpy_multinomial, repeats=2)


CASES = {
    "writing": time_writing,
    "duckdb": time_duckdb,
    "scores": time_many_scores,
    "files": time_small_files,
    "small": time_small_frame,
    "bootstrap": time_bootstrap,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory")
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--shrink", type=int, default=1, help="divide the sizes by this")
    parser.add_argument("--cpu", action="store_true", help="measure CPU time instead of wall time")
    arguments = parser.parse_args()
    print("| Work | Time | Reference | Ratio | Target |\n|---|--:|--:|--:|--:|")
    for name in arguments.only:
        CASES[name](arguments)

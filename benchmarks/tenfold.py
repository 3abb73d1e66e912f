"""Time each command at the default size, on a small table, and at ten times each size that it depends on.

    python -m benchmarks.tenfold DIRECTORY [--seed N] [--only WORDS ...] [--size segments=2000 ...]

Each cell is the seconds of the Python call, and then those of the whole command. DIRECTORY caches the generated data.
"""

import argparse
import logging
import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import rocaudit
from benchmarks.timing import ROCAUDIT_COMMAND, format_flags, time_process
from benchmarks.workloads import Workload
from tests.support.credit_frames import AS_OF

SMALL_ROWS = 5_000
# The attribute of `Workload` for each size.
SIZES = {name: f"{name[:-1]}_count" for name in ("rows", "segments", "features", "files", "models", "runs")}
SCORED = {"label": "bad", "score": "pd", "by": "branch"}
GRADED = {"grade": "grade", "exposure": "exposure"}
BACKTESTED = {"estimate": "lgd", "realised": "realised", "pool": "pool", "by": "branch"}
WINDOW = {"on": "loan", "scored_on": "opened", "horizon": "12m", "event_date": "defaulted_on", "as_of": AS_OF}


def build_feature_options(workload, **extra_options):
    return {
        "source": workload.ensure_loans_with_features(),
        "baseline": workload.ensure_loans_with_features(1),
        **SCORED,
        "feature": "x*",
        **extra_options,
    }


def build_outcome_join_options(workload):
    scores = "SELECT loan, branch, pd, opened FROM source"
    return {
        "source": workload.ensure_loans(),
        "query": scores,
        "outcomes": workload.ensure_events(),
        "score": "pd",
        "by": "branch",
        **WINDOW,
    }


def build_review_options(workload):
    credit = {"probability": "pd", "grade_end": "grade_end", "pool_over": "opened:year", "threshold": [0.02, 0.1]}
    return {
        "source": workload.ensure_loans(),
        "baseline": workload.ensure_loans(1),
        **SCORED,
        **GRADED,
        **credit,
        "score": ["pd", "challenger"],
    }


def bind_loans(**options):
    return lambda workload: {"source": workload.ensure_loans(), **options}


def bind_loans_and_baseline(**options):
    return lambda workload: {"source": workload.ensure_loans(), "baseline": workload.ensure_loans(1), **options}


def bind_file_format(suffix):
    return lambda workload: {"source": workload.ensure_loans_in_format(suffix), **SCORED}


def build_history_options(workload):
    return {
        "source": workload.ensure_loans(),
        **SCORED,
        "name": "model-0",
        "as_of": AS_OF,
        "out": workload.ensure_stored_runs(),
    }


TABLE_SIZES = ("rows", "segments")
FEATURE_SIZES = (*TABLE_SIZES, "features")
# Each job's command, its description, the sizes that it depends on, and a function from a `Workload` to its options.
JOBS = (
    ("auc", "", TABLE_SIZES, bind_loans(**SCORED)),
    ("auc", "with exposure", TABLE_SIZES, bind_loans(**SCORED, exposure="exposure")),
    ("auc", "of a PD, pooled", TABLE_SIZES, bind_loans(**SCORED, pool_over="opened:year")),
    ("auc", "by a number's deciles", ("rows",), bind_loans(**SCORED | {"by": "exposure:decile"})),
    ("auc", "with late outcomes", TABLE_SIZES, build_outcome_join_options),
    (
        "auc",
        "on hive partitions",
        ("rows", "files"),
        lambda workload: {"source": workload.ensure_hive_partitions(), **SCORED},
    ),
    (
        "auc",
        "on one of them",
        ("files",),
        lambda workload: {"source": workload.ensure_hive_partitions(), **SCORED, "where": "day = 7"},
    ),
    ("auc", "on Delta", ("rows", "files"), lambda workload: {"source": workload.ensure_delta_table(), **SCORED}),
    ("auc", "on Feather", ("rows",), bind_file_format("ipc")),
    ("auc", "on JSON Lines", ("rows",), bind_file_format("ndjson")),
    ("auc", "on Stata", ("rows",), bind_file_format("dta")),
    ("calibration", "with exposure", TABLE_SIZES, bind_loans(**SCORED, **GRADED)),
    ("stability", "with no outcomes", TABLE_SIZES, bind_loans_and_baseline(score="pd", by="branch")),
    ("migration", "", TABLE_SIZES, bind_loans(label="bad", by="branch", grade_end="grade_end", **GRADED)),
    ("backtest", "", TABLE_SIZES, bind_loans(**BACKTESTED)),
    ("features", "", FEATURE_SIZES, build_feature_options),
    ("features", "on DuckDB", FEATURE_SIZES, lambda workload: build_feature_options(workload, engine="duckdb")),
    ("slices", "", ("rows", "features"), build_feature_options),
    ("validate", "with a baseline", TABLE_SIZES, bind_loans_and_baseline(**SCORED, probability="pd")),
    (
        "validate",
        "with features too",
        FEATURE_SIZES,
        lambda workload: build_feature_options(workload, probability="pd"),
    ),
    ("validate", "with late outcomes", TABLE_SIZES, build_outcome_join_options),
    ("validate", "of a PD, in full", TABLE_SIZES, build_review_options),
    ("validate", "of an LGD", TABLE_SIZES, bind_loans_and_baseline(**BACKTESTED)),
    ("validate", "of many models", ("models",), lambda workload: {"config": workload.ensure_configs()}),
    ("validate", "after stored runs", ("runs",), build_history_options),
    (
        "history",
        "by segment",
        ("segments", "runs"),
        lambda workload: {"folder": f"{workload.ensure_stored_runs()}/model-0", "by": "branch"},
    ),
    ("portfolio", "", ("models", "runs"), lambda workload: {"folder": workload.ensure_stored_runs(), "as_of": AS_OF}),
)


def time_call(command, options):
    function = rocaudit.validate_all if command == "validate" else getattr(rocaudit, command)
    start = time.perf_counter()
    result = function(**options)
    seconds = time.perf_counter() - start
    if command == "validate":
        for outcome in result:
            assert not outcome.error, outcome.error
            shutil.rmtree(outcome.run)
    return seconds


def time_command(command, options):
    options = dict(options)
    positional_arguments = [options.pop(name) for name in ("source", "folder") if name in options]
    seconds = time_process(
        [*ROCAUDIT_COMMAND, command, *positional_arguments, *format_flags(options), "--quiet"]
    ).seconds
    if command == "validate":
        for run in Path(options["out"]).glob(f"*/{AS_OF}_*"):
            shutil.rmtree(run)
    return seconds


def time_job(command, options):
    """Return the seconds of the call and of the command. `validate` and `portfolio` write their outputs, without a
    PDF.
    """
    with tempfile.TemporaryDirectory() as output_directory:
        if command == "validate":
            options = {"out": output_directory, "pdf": False, "fail_on": "never"} | options
        if command == "portfolio":
            options = {"report": output_directory, "pdf": False} | options
        return f"{time_call(command, options):.2f} / {time_command(command, options):.1f}"


def measure_table_row(workload, command, detail, sizes, build_options):
    small_options = build_options(replace(workload, row_count=SMALL_ROWS))
    time_job(command, small_options)  # loads the libraries
    cells = [time_job(command, small_options), time_job(command, build_options(workload))]
    scaled_cells = {}
    for size in sizes:
        scaled = replace(workload, **{SIZES[size]: 10 * getattr(workload, SIZES[size])})
        scaled_cells[size] = time_job(command, build_options(scaled))
    cells += [scaled_cells.pop(size, "") for size in TABLE_SIZES]
    cells.append("; ".join(f"{size} {seconds}" for size, seconds in scaled_cells.items()))
    return f"| `{command}` {detail}".rstrip() + f" | {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", default=[""], help="run only the jobs whose names contain one of these")
    parser.add_argument(
        "--size", nargs="+", default=[], help=f"NAME=N overrides a default size, for NAME in: {', '.join(SIZES)}"
    )
    arguments = parser.parse_args()
    size_overrides = {SIZES[name]: int(number) for name, number in (size.split("=") for size in arguments.size)}
    workload = Workload(arguments.directory.absolute(), arguments.seed, **size_overrides)
    logging.getLogger("rocaudit").setLevel(logging.ERROR)
    print(f"| Python / command | {SMALL_ROWS:,} rows | Usual | 10x rows | 10x segments | 10x other |")
    print("|---|--:|--:|--:|--:|--:|")
    for command, detail, sizes, options in JOBS:
        if any(words in f"{command} {detail}" for words in arguments.only):
            print(measure_table_row(workload, command, detail, sizes, options), flush=True)


if __name__ == "__main__":
    main()

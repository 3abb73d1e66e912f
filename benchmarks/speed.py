"""Time rocaudit against its peers, in one run.

    pip install scors rapidstats riskvalidation pandas scikit-learn
    python -m benchmarks.speed DIRECTORY [--rows N] [--seed S] [--evidently PYTHON]

DIRECTORY caches the generated data.
PYTHON is the interpreter of an environment that has evidently, pandas<3 and pyarrow.
"""

import argparse
import json
import sys
import tempfile
from dataclasses import replace

import numpy as np

from benchmarks.loan_datasets import LoanDataset
from benchmarks.timing import ROCAUDIT_COMMAND, time_alternately, time_process

SCIKIT_LEARN_SCRIPT = """
import sys, pandas, sklearn.metrics
loans = pandas.read_csv(sys.argv[1])
print(sklearn.metrics.roc_auc_score(loans.bad, loans.pd))
"""
EVIDENTLY_SCRIPT = """
import os, sys
os.environ["DO_NOT_TRACK"] = "1"
import evidently, evidently.metrics.group_by, pandas
kind = evidently.BinaryClassification(target="bad", prediction_probas="pd")
definition = evidently.DataDefinition(classification=[kind], categorical_columns=["segment"])
data = evidently.Dataset.from_pandas(pandas.read_parquet(sys.argv[1], columns=["segment", "bad", "pd"]), definition)
auc = evidently.metrics.RocAuc
evidently.Report([auc(), evidently.metrics.group_by.GroupBy(auc(), "segment")]).run(data).save_html(sys.argv[2])
"""


def print_comparison(case_name, rocaudit_timing, peer_name, peer_timing):
    cells = [f"{timing.seconds:.2f} s, {timing.peak_gb:.2f} GB" for timing in (rocaudit_timing, peer_timing)]
    speedup = peer_timing.seconds / rocaudit_timing.seconds
    print(f"| {case_name} | {cells[0]} | {peer_name} | {cells[1]} | {speedup:.1f}x |", flush=True)


def time_without_imports(command):
    """Return the timing of `command`, with the seconds that it prints in place of the whole process's."""
    timing = time_process(command)
    return timing._replace(seconds=json.loads(timing.stdout)[0])


def compare_calls(args):
    dataset, implementations = LoanDataset(args.rows, seed=args.seed), ("rocaudit", "scors", "rapidstats")
    cases = {
        "200 segments": (dataset, "parquet", "pd segment", implementations),
        "The whole table": (dataset, "parquet", "pd", implementations),
        "20,000 segments": (replace(dataset, segment_count=20_000), "parquet", "pd segment", implementations[:2]),
        "Integer points": (dataset, "parquet", "points segment", implementations),
        "Balanced classes": (replace(dataset, default_rate=0.5), "parquet", "pd segment", implementations),
        "CSV, a quarter of the rows": (
            replace(dataset, row_count=args.rows // 4),
            "csv",
            "pd segment",
            implementations,
        ),
        "200 segments on DuckDB": (dataset, "parquet", "pd segment", ("rocaudit_on_duckdb", "plain_rank_query")),
        "Paired test, 1 million rows": (
            replace(dataset, row_count=10**6),
            "parquet",
            "pd",
            ("rocaudit_paired", "riskvalidation"),
        ),
    }
    for case_name, (case_dataset, suffix, columns, names) in cases.items():
        files = [item.ensure_file(args.directory, suffix) for item in (LoanDataset(3000, 2, 0.2), case_dataset)]
        commands = {
            name: [sys.executable, "-m", "benchmarks.implementations", name, *files, *columns.split()] for name in names
        }
        best = time_alternately(commands, args.repeats, time_without_imports)
        fastest = min(names[1:], key=best.get)
        np.testing.assert_allclose(*(json.loads(best[name].stdout)[1] for name in (names[0], fastest)), 1e-9, 1e-9)
        print_comparison(case_name, best[names[0]], fastest, best[fastest])


def compare_processes(args, output_directory):
    small_path, large_path = (
        LoanDataset(10_000, seed=args.seed).ensure_file(args.directory, "csv"),
        LoanDataset(10**6, 20, seed=args.seed).ensure_file(args.directory),
    )
    column_flags = ["--label", "bad", "--score", "pd"]
    best = time_alternately(
        {
            "rocaudit": [*ROCAUDIT_COMMAND, "auc", small_path, *column_flags],
            "peer": [sys.executable, "-c", SCIKIT_LEARN_SCRIPT, small_path],
        },
        args.repeats,
    )
    print_comparison("`auc`, a CSV of 10,000 rows", best["rocaudit"], "pandas and scikit-learn", best["peer"])

    run_flags = ["--quiet", "--out", output_directory, "--fail-on", "never", "--by", "segment"]
    validate = [*ROCAUDIT_COMMAND, "validate", large_path, *column_flags, *run_flags]
    if args.evidently:
        peer = [args.evidently, "-c", EVIDENTLY_SCRIPT, large_path, f"{output_directory}/peer.html"]
        best = time_alternately({"html": [*validate, "--no-pdf"], "pdf": validate, "peer": peer}, args.repeats)
        print_comparison("`validate --no-pdf`, 1 million rows", best["html"], "Evidently", best["peer"])
        print_comparison("The same with the PDF", best["pdf"], "Evidently, no PDF", best["peer"])

    extra_flags = ["--score", "challenger", "--by", "product", "--by", "opened:quarter"]
    separate = {
        " ".join(words): [*ROCAUDIT_COMMAND, *words, large_path, *column_flags, "--by", "segment", *extra_flags]
        for words in (["auc"], ["compare"], ["roc", "--gains"], ["calibration", "--probability", "pd"])
    }
    best = time_alternately(
        {"together": [*validate, *extra_flags, "--probability", "pd", "--no-pdf"], **separate}, args.repeats
    )
    total = max((best[name] for name in separate), key=lambda timing: timing.peak_gb)
    total = total._replace(seconds=sum(best[name].seconds for name in separate))
    print_comparison("`validate --no-pdf`, two scores, three breakdowns", best["together"], ", ".join(separate), total)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory")
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--evidently")
    arguments = parser.parse_args()
    print("| Work | rocaudit | Fastest peer | Its time | Ratio |\n|---|--:|---|--:|--:|")
    compare_calls(arguments)
    with tempfile.TemporaryDirectory() as output_directory:
        compare_processes(arguments, output_directory)

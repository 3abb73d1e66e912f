"""Time `validate` on DuckDB under a memory limit, at increasing row counts.

python -m benchmarks.scale DIRECTORY [--millions 5 50 500] [--rate 0.03] [--limit 4GB]
"""

import argparse
import tempfile

from benchmarks.loan_datasets import LoanDataset
from benchmarks.timing import ROCAUDIT_COMMAND, time_process

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory")
    parser.add_argument("--millions", type=int, nargs="+", default=[5, 50, 500])
    parser.add_argument("--rate", type=float, default=0.03)
    parser.add_argument("--limit", default="4GB")
    parser.add_argument("--engine", default="duckdb")
    args = parser.parse_args()
    for millions in args.millions:
        path = LoanDataset(millions * 10**6, default_rate=args.rate, narrow=True).ensure_file(args.directory)
        with tempfile.TemporaryDirectory() as out:
            options = (
                f"--label bad --probability pd --by segment --baseline-auc 0.8 --fail-on never --engine {args.engine}"
            )
            run = time_process(
                [*ROCAUDIT_COMMAND, "validate", path, *options.split(), "--memory-limit", args.limit, "--out", out]
            )
        print(f"| {millions} million | {args.rate:.0%} | {run.seconds:.0f} s | {run.peak_gb:.1f} GB |", flush=True)

"""Time each command on unusual table shapes, and `auc` on each kind of source.

python -m benchmarks.sweep DIRECTORY [ROWS ...]

It needs the `dev` extra and PostgreSQL's server programs, and starts its own server.
"""

import sqlite3
import sys
import timeit
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import duckdb
import polars as pl

import rocaudit
from benchmarks.loan_datasets import LoanDataset
from benchmarks.timing import ROCAUDIT_COMMAND, format_flags, time_process
from tests.support.servers import load_postgres, start_postgres

MAX_SHEET_ROWS = 1_048_575
REQUIRED_COLUMNS = ["segment", "bad", "pd"]


def ensure_derived_file(dataset, directory, name, write):
    path = Path(directory, f"{dataset.row_count}-{name}")
    if not path.exists():
        write(pl.read_parquet(dataset.ensure_file(directory)), path)
    return path


def write_duckdb(frame, path):
    with duckdb.connect(path) as connection:
        connection.from_arrow(frame.to_arrow()).to_table("loans")


def write_sqlite(frame, path):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("CREATE TABLE loans (segment, bad, pd)")
        connection.executemany("INSERT INTO loans VALUES (?, ?, ?)", frame.select(REQUIRED_COLUMNS).iter_rows())


def write_postgres(dataset, directory, url):
    load_postgres(
        url, f"loans_{dataset.row_count}", pl.read_parquet(dataset.ensure_file(directory), columns=REQUIRED_COLUMNS)
    )
    return f"loans_{dataset.row_count}"


def iter_jobs(dataset, directory, postgres_url):
    """Yield the name, command, source and options of each job."""

    def ensure_file(name, write):
        return ensure_derived_file(dataset, directory, name, write)

    def ensure_variant(name, transform):
        return ensure_file(f"{name}.parquet", lambda frame, path: transform(frame).write_parquet(path))

    path, both_scores = dataset.ensure_file(directory), ["pd", "challenger"]
    extra_columns = [pl.col("product").alias(f"x{index}") for index in range(200)]
    yield "auc", "auc", path, {}
    yield "auc, sorted scores", "auc", ensure_variant("sorted", lambda frame: frame.sort("pd")), {}
    yield "auc, all tied", "auc", ensure_variant("tied", lambda frame: frame.with_columns(pd=0.5)), {}
    yield "auc, 0.1% defaults", "auc", replace(dataset, default_rate=0.001).ensure_file(directory), {}
    yield "auc, 200 more columns", "auc", ensure_variant("wide", lambda frame: frame.with_columns(extra_columns)), {}
    yield "auc, 2,000 segments", "auc", replace(dataset, segment_count=2000).ensure_file(directory), {}
    yield "auc, 20,000 segments", "auc", replace(dataset, segment_count=20_000).ensure_file(directory), {}
    yield (
        "auc, two scores, three breakdowns",
        "auc",
        path,
        {"score": both_scores, "by": ["segment", "product", "opened:month"]},
    )
    yield "auc, crossed keys", "auc", path, {"by": ["segment,product,opened:quarter"]}
    yield "auc, weights", "auc", path, {"weight": "exposure"}
    yield "auc, clusters", "auc", path, {"cluster": "obligor"}
    yield "auc, --where", "auc", path, {"where": "product < 4"}
    yield "roc --best", "roc", path, {"best": True}
    yield "roc --gains", "roc", path, {"gains": True}
    yield "compare", "compare", path, {"score": both_scores}
    classes = ensure_variant("classes", lambda frame: frame.with_columns(bad=pl.col("product") % 3))
    yield "multiclass, three classes", "multiclass", classes, {"class_score": ["0=pd", "1=challenger", "2=points"]}
    yield "calibration", "calibration", path, {}
    yield "stability", "stability", path, {"baseline": path}
    yield "validate", "validate", path, {"score": both_scores, "probability": "pd"}
    yield "auc on CSV", "auc", dataset.ensure_file(directory, "csv"), {}
    semicolons = ensure_file("commas.csv", lambda frame, path: frame.write_csv(path, separator=";", decimal_comma=True))
    yield "auc on CSV with decimal commas", "auc", semicolons, {}
    sheet = dataset.row_count <= MAX_SHEET_ROWS and ensure_file(
        "loans.xlsx", lambda frame, path: frame.select(REQUIRED_COLUMNS).write_excel(path)
    )
    yield "auc on Excel", "auc", sheet, {}
    yield "auc on DuckDB", "auc", ensure_file("loans.duckdb", write_duckdb), {"table": "loans"}
    yield "auc on SQLite", "auc", ensure_file("loans.sqlite", write_sqlite), {"table": "loans"}
    yield "auc on PostgreSQL", "auc", postgres_url, {"table": write_postgres(dataset, directory, postgres_url)}


def time_job(command, source, options, directory):
    """Return the seconds of the Python call and of the command, each the faster of two runs."""
    if not source:
        return ""
    options = {"label": "bad", "by": "segment"} | ({} if command == "multiclass" else {"score": "pd"}) | options
    flags = ["--no-pdf", "--quiet", "--fail-on=never", f"--out={directory}/reports"] if command == "validate" else []
    flags += format_flags(options)
    call_seconds = min(timeit.repeat(lambda: getattr(rocaudit, command)(source, **options), number=1, repeat=2))
    command_seconds = min(time_process([*ROCAUDIT_COMMAND, command, source, *flags]).seconds for _ in range(2))
    return f"{call_seconds:.2f} / {command_seconds:.2f}"


if __name__ == "__main__":
    directory, sizes = sys.argv[1], list(map(int, sys.argv[2:])) or [10_000, 1_000_000, 2_000_000, 20_000_000]
    print(f"| Python / command line | {' | '.join(f'{size:,} rows' for size in sizes)} |\n|---{'|--:' * len(sizes)}|")
    with start_postgres() as url:
        for jobs in zip(*(iter_jobs(LoanDataset(size), directory, url) for size in sizes)):
            print(f"| {jobs[0][0]} | {' | '.join(time_job(*job[1:], directory) for job in jobs)} |", flush=True)

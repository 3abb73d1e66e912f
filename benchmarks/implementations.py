"""rocaudit and its peers, each as a function `run_NAME`. Their results must agree.

python -m benchmarks.implementations NAME WARM_UP_FILE FILE SCORE [BY] prints the seconds for FILE, and the results.
"""

import json
import sys
import time

import polars as pl

# Each process loads only the library that it times.
lazy import duckdb
lazy import scors
lazy from rapidstats.metrics import roc_auc
lazy from riskvalidation.validation.discrimination import disc_delong

lazy import rocaudit


def _read_segments(path, score, by):
    table = (pl.scan_csv if path.endswith(".csv") else pl.scan_parquet)(path).select("bad", score, *by).collect()
    segments = table.partition_by(by, include_key=False) if by else [table]
    return [(segment["bad"], segment[score]) for segment in segments if segment["bad"].min() != segment["bad"].max()]


def run_rocaudit(path, score, by, engine="auto"):
    return rocaudit.auc(path, label="bad", score=score, by=by, overall=not by, engine=engine)["auc"].drop_nulls()


def run_rocaudit_on_duckdb(path, score, by):
    return run_rocaudit(path, score, by, "duckdb")


def run_scors(path, score, by):
    return [
        scors.roc_auc(labels.cast(pl.UInt8).to_numpy(), scores.cast(pl.Float64).to_numpy())
        for labels, scores in _read_segments(path, score, by)
    ]


def run_rapidstats(path, score, by):
    return [roc_auc(labels, scores) for labels, scores in _read_segments(path, score, by)]


def run_plain_rank_query(path, score, by):
    order = f"(PARTITION BY segment ORDER BY {score})"
    query = f"""
        SELECT (avg(ranks) FILTER (bad = 1) / 2 - (sum(bad) + 1) / 2) / sum(1 - bad)
        FROM (SELECT segment, bad, rank() OVER {order} + count(*) OVER {order} AS ranks FROM read_parquet(?))
        GROUP BY segment HAVING min(bad) < max(bad)"""
    return [auc for (auc,) in duckdb.execute(query, [path]).fetchall()]


def run_rocaudit_paired(path, score, by):
    return rocaudit.compare(path, label="bad", score=[score, "challenger"])["z"].abs()


def run_riskvalidation(path, score, by):
    columns = pl.read_parquet(path, columns=[score, "challenger", "bad"])
    return [abs(disc_delong(*(column.to_numpy() for column in columns)).statistic)]


if __name__ == "__main__":
    name, warm_up_path, timed_path, score, *by = sys.argv[1:]
    implementation = globals()[f"run_{name}"]
    implementation(warm_up_path, score, by)
    start = time.perf_counter()
    results = sorted(implementation(timed_path, score, by))
    print(json.dumps([time.perf_counter() - start, results]))

"""Run the full protocol of the error-rate study, and compare it with expected values.

    python -m benchmarks.study EXPECTED.csv

The file has the columns table, case, quantity, value and tolerance, for Tables 3.1 to 3.11 of Huang (2015).
"""

import sys

import polars as pl

import rocaudit
from tests.support.published_study import compare_with_published

if __name__ == "__main__":
    table = compare_with_published(rocaudit.simulate(datasets=10_000).tables, sys.argv[1])
    with pl.Config(tbl_rows=-1, fmt_str_lengths=60):
        print(table.group_by("quantity", maintain_order=True).agg(pl.len(), pl.sum("within"), largest=pl.max("gap")))
        print(table.filter(~pl.col("within")))
    sys.exit(not table["within"].all())

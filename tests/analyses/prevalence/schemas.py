"""Schema of the `prevalence` table."""

import polars as pl

from rocaudit.results.schema import SEGMENT_KEY_COLUMNS, Disclosure, TableSchema, declare_columns

PREVALENCE = TableSchema(
    name="prevalence", columns=(*SEGMENT_KEY_COLUMNS, *declare_columns(Disclosure.OUTCOME, pl.Float64, "rate"))
)

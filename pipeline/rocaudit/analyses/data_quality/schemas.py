"""Schemas of the `missing` and `feed` tables."""

import polars as pl

from rocaudit.results.schema import SEGMENT_KEY_COLUMNS, Disclosure, TableSchema, declare_columns

MISSING = TableSchema(
    name="missing",
    columns=(
        *SEGMENT_KEY_COLUMNS,
        *declare_columns(Disclosure.KEY, pl.String, "subject"),
        *declare_columns(Disclosure.SIZE, pl.Int64, "n_due n_missing"),
    ),
    is_detail=~pl.col("subject").is_in(["scores", "outcomes", "grades"]),
)


FEED = TableSchema(
    name="feed",
    columns=(
        *SEGMENT_KEY_COLUMNS,
        *declare_columns(Disclosure.SIZE, pl.Int64, "rows unchanged_days"),
        *declare_columns(Disclosure.SIZE, pl.Float64, "rows_usual"),
        *declare_columns(Disclosure.KEY, pl.Boolean, "first_weekend"),
        *declare_columns(Disclosure.KEY, pl.Date, "unchanged_since"),
    ),
)

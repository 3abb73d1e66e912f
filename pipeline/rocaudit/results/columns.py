"""The key columns that result tables start with, and predicates that select kinds of row."""

import polars as pl

from rocaudit.formatting import EVERY_SEGMENT

KEY_COLUMNS = ["score", "by", "segment"]

IS_OVERALL = pl.col("by").is_null()
IS_TOTAL = pl.col("grade").is_null()  # a segment's row for all its grades
# Selects the lights or findings of a single segment, not those that evaluate a breakdown as a whole.
IS_SEGMENT_LEVEL = ~IS_OVERALL & pl.col("subject").ne_missing(EVERY_SEGMENT)


def repeat_text(text: str | None, row_count: int) -> pl.Series:
    """Return a String series of `row_count` copies of `text`. This is faster than `pl.repeat`, which runs a query."""
    return pl.Series([text], dtype=pl.String).new_from_index(0, row_count)

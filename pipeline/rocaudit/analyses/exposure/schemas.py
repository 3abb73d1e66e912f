"""Schema of the `exposure` table."""

import polars as pl

from rocaudit.results.columns import IS_TOTAL
from rocaudit.results.schema import (
    EXCLUSION_COLUMNS,
    SEGMENT_KEY_COLUMNS,
    CellRule,
    Disclosure,
    Display,
    TableSchema,
    declare_columns,
)

EXPOSURE = TableSchema(
    name="exposure",
    columns=(
        *SEGMENT_KEY_COLUMNS,
        *EXCLUSION_COLUMNS,
        *declare_columns(Disclosure.KEY, pl.String, "grade"),
        *declare_columns(Disclosure.SIZE, pl.Int64, "n"),
        *declare_columns(Disclosure.SCORE, pl.Float64, "exposure", Display.AMOUNT),
        *declare_columns(Disclosure.SCORE, pl.Float64, "exposure_share", Display.SHARE),
        *declare_columns(Disclosure.SCORE, pl.Float64, "concentration_exposure", is_additive=False),
    ),
    is_detail=~IS_TOTAL,
    detail_disclosure=Disclosure.SCORE,
    cell_rules=(CellRule(case_count=pl.col("n"), cell_keys=("grade",)),),
)

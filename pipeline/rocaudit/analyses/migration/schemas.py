"""Schema of the `migration` table."""

import polars as pl

from rocaudit.results.columns import IS_TOTAL, KEY_COLUMNS
from rocaudit.results.schema import (
    EXCLUSION_COLUMNS,
    SEGMENT_KEY_COLUMNS,
    CellRule,
    Disclosure,
    Display,
    TableSchema,
    declare_columns,
)

MIGRATION = TableSchema(
    name="migration",
    columns=(
        *SEGMENT_KEY_COLUMNS,
        *EXCLUSION_COLUMNS,
        *declare_columns(Disclosure.KEY, pl.String, "grade grade_end"),
        *declare_columns(Disclosure.OUTCOME, pl.Int64, "n n_upgraded n_downgraded"),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "share", Display.SHARE),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "z mwb_upper mwb_lower"),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "p_value", Display.P_VALUE),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "exposure", Display.AMOUNT),
    ),
    is_detail=~IS_TOTAL,
    cell_rules=(
        CellRule(case_count=pl.col("n").sum().over(*KEY_COLUMNS, "grade"), cell_keys=("grade",)),
        CellRule(case_count=pl.col("n"), cell_keys=("grade_end",), group_keys=("grade",), columns=("exposure",)),
        CellRule(case_count=pl.col("n").sum().over(*KEY_COLUMNS, "grade"), cell_keys=("grade",), columns=("exposure",)),
    ),
)

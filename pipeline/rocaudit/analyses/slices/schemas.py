"""Schema of the `slices` table."""

import polars as pl

from rocaudit.results.schema import (
    SEGMENT_KEY_COLUMNS,
    CellRule,
    Disclosure,
    Display,
    TableSchema,
    declare_columns,
)

SLICES = TableSchema(
    name="slices",
    columns=(
        *SEGMENT_KEY_COLUMNS,
        *declare_columns(Disclosure.KEY, pl.String, "rule measure"),
        *declare_columns(Disclosure.SIZE, pl.Int64, "n"),
        *declare_columns(Disclosure.SIZE, pl.Float64, "share", Display.SHARE),
        *declare_columns(Disclosure.OUTCOME, pl.Int64, "n_pos"),
        *declare_columns(Disclosure.OUTCOME, pl.String, "at_baseline challenger"),
        *declare_columns(
            Disclosure.OUTCOME,
            pl.Float64,
            "value expected ci_low ci_high auc gain value_baseline expected_baseline auc_challenger",
        ),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "p_adjusted", Display.P_VALUE),
    ),
    cell_rules=(CellRule(case_count=pl.col("n"), group_keys=("rule", "measure")),),
)

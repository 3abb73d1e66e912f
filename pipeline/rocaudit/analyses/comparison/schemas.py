"""Schema of the `compare` table."""

import polars as pl

from rocaudit.results.schema import (
    EXCLUSION_COLUMNS,
    SEGMENT_KEY_COLUMNS,
    CellRule,
    Disclosure,
    Display,
    TableSchema,
    declare_columns,
)

COMPARE = TableSchema(
    name="compare",
    columns=(
        *SEGMENT_KEY_COLUMNS,
        *EXCLUSION_COLUMNS,
        *declare_columns(Disclosure.KEY, pl.String, "versus"),
        *declare_columns(Disclosure.SIZE, pl.Int64, "n_missing_versus"),
        *declare_columns(Disclosure.SIZE, pl.Float64, "coverage"),
        *declare_columns(Disclosure.SIZE, pl.Int64, "n"),
        *declare_columns(Disclosure.SIZE, pl.String, "status"),
        *declare_columns(Disclosure.OUTCOME, pl.Int64, "n_pos n_neg n_overridden n_upgraded n_downgraded"),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "override_rate", Display.SHARE),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "coverage_pos coverage_neg"),
        *declare_columns(
            Disclosure.OUTCOME, pl.Float64, "auc auc_versus difference se ci_low ci_high z", is_additive=False
        ),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "p_value p_adjusted", Display.P_VALUE, is_additive=False),
        *declare_columns(Disclosure.OUTCOME, pl.String, "verdict", is_additive=False),
    ),
    cell_rules=(CellRule(case_count=pl.col("n"), group_keys=("versus",)),),
)

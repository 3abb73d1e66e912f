"""Schemas of the `backtest` and `backtest_matrix` tables."""

import polars as pl

from rocaudit.results.columns import KEY_COLUMNS
from rocaudit.results.schema import (
    EXCLUSION_COLUMNS,
    SEGMENT_KEY_COLUMNS,
    CellRule,
    Disclosure,
    Display,
    TableSchema,
    declare_columns,
)

BACKTEST = TableSchema(
    name="backtest",
    columns=(
        *SEGMENT_KEY_COLUMNS,
        *EXCLUSION_COLUMNS,
        *declare_columns(Disclosure.KEY, pl.String, "pool"),
        *declare_columns(Disclosure.SIZE, pl.Int64, "n n_baseline"),
        *declare_columns(Disclosure.SIZE, pl.String, "status"),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "mean_estimate mean_realised", Display.SHARE),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "mean_error sd_error t weighted_estimate weighted_realised"),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "p_value", Display.P_VALUE),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "exposure", Display.AMOUNT),
        *declare_columns(
            Disclosure.OUTCOME, pl.Float64, "gauc se ci_low ci_high gauc_baseline se_baseline drop_z", is_additive=False
        ),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "gauc_drop", Display.SHARE, is_additive=False),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "drop_p", Display.P_VALUE, is_additive=False),
    ),
    segment_size=(Disclosure.OUTCOME, "n"),
    is_detail=pl.col("pool").is_not_null(),
    cell_rules=(CellRule(case_count=pl.col("n"), cell_keys=("pool",)),),
)


BACKTEST_MATRIX = TableSchema(
    name="backtest_matrix",
    columns=(
        *SEGMENT_KEY_COLUMNS,
        *EXCLUSION_COLUMNS,
        *declare_columns(Disclosure.KEY, pl.String, "estimated realised"),
        *declare_columns(Disclosure.OUTCOME, pl.Int64, "n"),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "share", Display.SHARE),
    ),
    is_detail=pl.lit(True),
    cell_rules=(CellRule(case_count=pl.col("n").sum().over(*KEY_COLUMNS, "estimated"), cell_keys=("estimated",)),),
)

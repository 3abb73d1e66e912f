"""Schemas of the `calibration` and `grades` tables."""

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

_GRADE_RULE = CellRule(
    case_count=pl.col("n"),
    cell_keys=("grade",),
    is_quantile_band=pl.col("grade").str.starts_with("decile "),
    dependent_columns={
        # Compares a grade's rate with that of the row before.
        "rises": lambda is_masked: is_masked.shift(fill_value=False),
        # Pools a grade with all riskier ones, and so would separate the masked grades on either side.
        "pd_upper": lambda is_masked: (is_masked.cum_sum() > 0) & (is_masked.cum_sum(reverse=True) > 0),
    },
)


CALIBRATION = TableSchema(
    name="calibration",
    columns=(
        *SEGMENT_KEY_COLUMNS,
        *EXCLUSION_COLUMNS,
        *declare_columns(Disclosure.KEY, pl.String, "grade"),
        *declare_columns(Disclosure.SIZE, pl.Int64, "n"),
        *declare_columns(Disclosure.OUTCOME, pl.Int64, "n_pos n_neg n_certain hl_groups"),
        *declare_columns(Disclosure.OUTCOME, pl.Boolean, "rises"),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "mean_pd default_rate pd_upper exposure_share", Display.SHARE),
        *declare_columns(
            Disclosure.OUTCOME, pl.Float64, "ci_low ci_high brier spiegelhalter_z hl_chi2 concentration_exposure"
        ),
        *declare_columns(
            Disclosure.OUTCOME, pl.Float64, "jeffreys_p binomial_p p_adjusted spiegelhalter_p hl_p", Display.P_VALUE
        ),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "exposure n_effective n_pos_effective", Display.AMOUNT),
    ),
    is_detail=~IS_TOTAL,
    cell_rules=(_GRADE_RULE,),
)

GRADES = TableSchema(
    name="grades",
    columns=(
        *SEGMENT_KEY_COLUMNS,
        *EXCLUSION_COLUMNS,
        *declare_columns(Disclosure.KEY, pl.String, "grade"),
        *declare_columns(Disclosure.SIZE, pl.Int64, "n"),
        *declare_columns(Disclosure.SIZE, pl.Float64, "share", Display.SHARE),
        *declare_columns(Disclosure.OUTCOME, pl.Int64, "n_pos"),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "rate pd_upper", Display.SHARE),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "n_effective n_pos_effective", Display.AMOUNT),
    ),
    is_detail=~IS_TOTAL,
    cell_rules=(_GRADE_RULE,),
)

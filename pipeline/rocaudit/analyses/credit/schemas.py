"""Schemas of the `overrides`, `approvals` and `swaps` tables."""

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


def get_smallest_count(*counts: pl.Expr) -> pl.Expr:
    """Return the smallest of `counts` that is not zero."""
    return pl.min_horizontal(pl.when(count > 0).then(count) for count in counts)


_APPROVED_COUNT = pl.col("n_known_approved")
# The cases between a cut-off and the next stricter one.
_INCREMENT_COUNT = _APPROVED_COUNT.diff().replace(0, None).forward_fill().over(KEY_COLUMNS, order_by="n_known_approved")
_APPROVAL_RULE = CellRule(
    case_count=get_smallest_count(_APPROVED_COUNT, pl.col("n_known") - _APPROVED_COUNT, _INCREMENT_COUNT),
    group_keys=("threshold",),
    columns=("n_pos_approved", "default_rate_approved", "default_rate_declined"),
)
_SWAP_RULE = CellRule(
    case_count=get_smallest_count(pl.col("n_swap_in"), pl.col("n_swap_out"), _APPROVED_COUNT),
    group_keys=("versus", "threshold"),
    columns=(
        "n_pos_swap_in",
        "n_pos_swap_out",
        "default_rate_swap_in",
        "default_rate_swap_out",
        "default_rate_approved",
        "default_rate_approved_versus",
    ),
)
_OVERRIDE_RULE = CellRule(
    case_count=get_smallest_count(pl.col("n_upgraded"), pl.col("n_downgraded"), pl.col("n") - pl.col("n_overridden")),
    group_keys=("final_grade",),
    columns=("default_rate_upgraded", "default_rate_kept", "default_rate_downgraded"),
)


OVERRIDES = TableSchema(
    name="overrides",
    columns=(
        *SEGMENT_KEY_COLUMNS,
        *EXCLUSION_COLUMNS,
        *declare_columns(Disclosure.KEY, pl.String, "model_grade final_grade"),
        *declare_columns(Disclosure.SIZE, pl.Int64, "n"),
        *declare_columns(Disclosure.SIZE, pl.String, "status"),
        *declare_columns(Disclosure.OUTCOME, pl.Int64, "n_overridden n_upgraded n_downgraded"),
        *declare_columns(
            Disclosure.OUTCOME,
            pl.Float64,
            "override_rate default_rate_upgraded default_rate_kept default_rate_downgraded",
            Display.SHARE,
        ),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "auc auc_versus difference ci_low ci_high", is_additive=False),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "p_adjusted", Display.P_VALUE, is_additive=False),
        *declare_columns(Disclosure.OUTCOME, pl.String, "verdict", is_additive=False),
    ),
    cell_rules=(CellRule(case_count=pl.col("n"), group_keys=("final_grade",)), _OVERRIDE_RULE),
)

APPROVALS = TableSchema(
    name="approvals",
    columns=(
        *SEGMENT_KEY_COLUMNS,
        *EXCLUSION_COLUMNS,
        *declare_columns(Disclosure.KEY, pl.Float64, "threshold", Display.EXACT),
        *declare_columns(Disclosure.KEY, pl.String, "threshold_grade"),
        *declare_columns(Disclosure.SIZE, pl.Int64, "n n_known"),
        *declare_columns(Disclosure.SCORE, pl.Int64, "n_approved"),
        *declare_columns(Disclosure.SCORE, pl.Float64, "approval_rate", Display.SHARE),
        *declare_columns(Disclosure.OUTCOME, pl.Int64, "n_known_approved n_pos_approved"),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "default_rate_approved default_rate_declined", Display.SHARE),
    ),
    cell_rules=(_APPROVAL_RULE,),
)

SWAPS = TableSchema(
    name="swaps",
    columns=(
        *SEGMENT_KEY_COLUMNS,
        *EXCLUSION_COLUMNS,
        *declare_columns(Disclosure.KEY, pl.String, "versus threshold_grade threshold_grade_versus"),
        *declare_columns(Disclosure.KEY, pl.Float64, "threshold threshold_versus", Display.EXACT),
        *declare_columns(Disclosure.SIZE, pl.Int64, "n"),
        *declare_columns(Disclosure.SCORE, pl.Int64, "n_swap_in n_swap_out"),
        *declare_columns(Disclosure.SCORE, pl.Float64, "approval_rate approval_rate_versus", Display.SHARE),
        *declare_columns(Disclosure.OUTCOME, pl.Int64, "n_known_approved n_pos_swap_in n_pos_swap_out"),
        *declare_columns(
            Disclosure.OUTCOME,
            pl.Float64,
            "default_rate_swap_in default_rate_swap_out default_rate_approved default_rate_approved_versus",
            Display.SHARE,
        ),
    ),
    cell_rules=(CellRule(case_count=pl.col("n"), group_keys=("versus", "threshold")), _SWAP_RULE),
)

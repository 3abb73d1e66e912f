"""Schemas of the `stability`, `psi`, `psi_tails` and `mix` tables."""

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

PSI = TableSchema(
    name="psi",
    columns=(
        *SEGMENT_KEY_COLUMNS,
        *EXCLUSION_COLUMNS,
        *declare_columns(Disclosure.KEY, pl.String, "band"),
        *declare_columns(Disclosure.SIZE, pl.Int64, "n n_baseline"),
        *declare_columns(Disclosure.SIZE, pl.Float64, "share share_baseline share_of_psi", Display.SHARE),
        *declare_columns(Disclosure.SIZE, pl.Float64, "psi"),
    ),
    is_detail=pl.lit(True),
    detail_disclosure=Disclosure.SCORE,
)

PSI_TAILS = TableSchema(
    name="psi_tails",
    columns=(
        *SEGMENT_KEY_COLUMNS,
        *EXCLUSION_COLUMNS,
        *declare_columns(Disclosure.KEY, pl.String, "band"),
        *declare_columns(Disclosure.SIZE, pl.Int64, "n n_baseline"),
        *declare_columns(Disclosure.SIZE, pl.Float64, "share share_baseline share_of_psi", Display.SHARE),
        *declare_columns(Disclosure.SIZE, pl.Float64, "psi"),
    ),
    is_detail=pl.lit(True),
    detail_disclosure=Disclosure.SCORE,
    is_detail_additive=False,
)

STABILITY = TableSchema(
    name="stability",
    columns=(
        *SEGMENT_KEY_COLUMNS,
        *EXCLUSION_COLUMNS,
        *declare_columns(Disclosure.SIZE, pl.Int64, "n n_baseline n_scored n_scored_baseline"),
        *declare_columns(Disclosure.SIZE, pl.Float64, "n_effective", Display.AMOUNT),
        *declare_columns(Disclosure.SIZE, pl.String, "status"),
        *declare_columns(Disclosure.SCORE, pl.Int64, "n_grades", is_additive=False),
        *declare_columns(Disclosure.SCORE, pl.String, "inputs_moved", is_additive=False),
        *declare_columns(Disclosure.SCORE, pl.Float64, "exposure", Display.AMOUNT),
        *declare_columns(
            Disclosure.SCORE,
            pl.Float64,
            "psi psi_p_cautious psi_score psi_tails concentration concentration_baseline concentration_exposure",
            is_additive=False,
        ),
        *declare_columns(
            Disclosure.SCORE, pl.Float64, "psi_p psi_tails_p concentration_p", Display.P_VALUE, is_additive=False
        ),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "rate rate_expected", Display.SHARE),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "n_pos_effective_baseline", Display.AMOUNT),
        *declare_columns(
            Disclosure.OUTCOME,
            pl.Float64,
            "auc se auc_baseline se_baseline auc_expected auc_mix auc_decay drop_z drop_z_cautious auc_grade "
            "auc_grade_baseline",
            is_additive=False,
        ),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "gini_drop", Display.SHARE, is_additive=False),
        *declare_columns(
            Disclosure.OUTCOME, pl.Float64, "drop_p drop_p_unpaired drop_p_grade", Display.P_VALUE, is_additive=False
        ),
    ),
    cell_rules=(CellRule(case_count=pl.col("n_baseline"), columns=("n_pos_effective_baseline", "rate_expected")),),
)

MIX = TableSchema(
    name="mix",
    columns=(
        *SEGMENT_KEY_COLUMNS,
        *declare_columns(Disclosure.SIZE, pl.Int64, "n n_baseline"),
        *declare_columns(Disclosure.SIZE, pl.Float64, "share share_baseline", Display.SHARE),
        *declare_columns(Disclosure.SIZE, pl.Float64, "psi psi_breakdown"),
        *declare_columns(Disclosure.SIZE, pl.Float64, "psi_breakdown_p gone_p", Display.P_VALUE),
    ),
)

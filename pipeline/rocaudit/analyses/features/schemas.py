"""Schemas of the feature tables."""

import polars as pl

from rocaudit.analyses.features.pooling import add_pooled_outcomes
from rocaudit.results.schema import (
    EXCLUSION_COLUMNS,
    SEGMENT_KEY_COLUMNS,
    CellRule,
    Disclosure,
    Display,
    TableSchema,
    declare_columns,
)

BINS = TableSchema(
    name="bins",
    columns=(
        *declare_columns(Disclosure.KEY, pl.String, "role name kind"),
        *declare_columns(Disclosure.KEY, pl.Float64, "edge"),
    ),
)

FEATURES_SKIPPED = TableSchema(
    name="features_skipped",
    columns=(*declare_columns(Disclosure.KEY, pl.String, "feature reason"),),
)

FEATURES = TableSchema(
    name="features",
    columns=(
        *SEGMENT_KEY_COLUMNS,
        *EXCLUSION_COLUMNS,
        *declare_columns(Disclosure.KEY, pl.String, "feature kind"),
        *declare_columns(Disclosure.SIZE, pl.Int64, "n n_baseline"),
        *declare_columns(Disclosure.SIZE, pl.String, "status"),
        *declare_columns(Disclosure.SCORE, pl.String, "moved unseen", is_additive=False),
        *declare_columns(
            Disclosure.SCORE,
            pl.Float64,
            "missing_share missing_share_baseline moved_share moved_share_baseline",
            Display.SHARE,
            is_additive=False,
        ),
        *declare_columns(Disclosure.SCORE, pl.Float64, "psi drift", is_additive=False),
        *declare_columns(Disclosure.SCORE, pl.Float64, "psi_p drift_p", Display.P_VALUE, is_additive=False),
        *declare_columns(Disclosure.OUTCOME, pl.Int64, "n_pos"),
        *declare_columns(
            Disclosure.OUTCOME,
            pl.Float64,
            "iv iv_baseline auc auc_baseline auc_rising auc_as_before",
            is_additive=False,
        ),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "gini_drop", Display.SHARE, is_additive=False),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "gini_drop_p", Display.P_VALUE, is_additive=False),
    ),
    is_detail=pl.lit(True),
    detail_disclosure=Disclosure.SCORE,
    is_detail_additive=False,
)

FEATURE_BANDS = TableSchema(
    name="feature_bands",
    columns=(
        *SEGMENT_KEY_COLUMNS,
        *declare_columns(Disclosure.KEY, pl.String, "feature band"),
        *declare_columns(Disclosure.SIZE, pl.Int64, "n n_known n_baseline n_known_baseline"),
        *declare_columns(Disclosure.SIZE, pl.Float64, "share share_baseline", Display.SHARE),
        *declare_columns(Disclosure.SIZE, pl.Float64, "psi"),
        *declare_columns(Disclosure.OUTCOME, pl.Int64, "n_pos"),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "rate rate_baseline", Display.SHARE),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "woe iv woe_baseline"),
    ),
    is_detail=pl.lit(True),
    detail_disclosure=Disclosure.SCORE,
    is_detail_additive=False,
    cell_rules=(
        CellRule(case_count=pl.col("n_known"), cell_keys=("band",), group_keys=("feature",)),
        CellRule(
            case_count=pl.col("n_known_baseline"),
            cell_keys=("band",),
            group_keys=("feature",),
            columns=("rate_baseline", "woe_baseline"),
        ),
    ),
)

FEATURE_COUNTS = TableSchema(
    name="feature_counts",
    columns=(
        *SEGMENT_KEY_COLUMNS,
        *declare_columns(Disclosure.KEY, pl.String, "feature category"),
        *declare_columns(Disclosure.KEY, pl.Int64, "bin"),
        *declare_columns(Disclosure.SIZE, pl.Int64, "n"),
        *declare_columns(Disclosure.SIZE, pl.Float64, "share", Display.SHARE),
        *declare_columns(Disclosure.SIZE, pl.Float64, "n_effective", Display.AMOUNT),
        *declare_columns(Disclosure.OUTCOME, pl.Int64, "n_pos n_neg"),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "pos neg"),
    ),
    is_detail=pl.lit(True),
    detail_disclosure=Disclosure.SCORE,
    is_detail_additive=False,
    cell_rules=(
        CellRule(case_count=pl.col("n_pos") + pl.col("n_neg"), cell_keys=("bin", "category"), group_keys=("feature",)),
    ),
    add_pooled_rows=add_pooled_outcomes,
)

"""Schemas of the `auc`, `gains`, `curves`, `cutoffs` and `distribution` tables."""

import numpy as np
import polars as pl

from rocaudit.checks import band_merging
from rocaudit.results.schema import (
    EXCLUSION_COLUMNS,
    SEGMENT_KEY_COLUMNS,
    Disclosure,
    Display,
    TableSchema,
    declare_columns,
)


def merge_gains_bands(gains: pl.DataFrame, segment_sizes: pl.Series, min_cell: int) -> pl.DataFrame:
    """Merge from the safest decile, as the other tables of deciles do. A merged row takes its riskiest number."""
    gains = gains.reverse()
    group_ids = band_merging.assign_merge_groups(band_merging.get_segment_ids(gains), gains["n"].to_numpy(), min_cell)
    merged = band_merging.merge_rows(
        gains,
        group_ids,
        pl.col("decile", "score_min").min(),
        pl.col("score_max", "flagged", "captured").max(),
        pl.col("n", "n_pos", "share").sum(),
        band_merging.compute_weighted_mean("rate", "share"),
        band_merging.compute_weighted_mean("lift", "share"),
        *(pl.col(column.name).first() for column in EXCLUSION_COLUMNS if column.name in gains),
    )
    return band_merging.replace_band_limits(merged.reverse())


def merge_curve_steps(curves: pl.DataFrame, segment_sizes: pl.Series, min_cell: int) -> pl.DataFrame:
    """Keep each curve's origin, and vertices that are at least `min_cell` cases apart."""
    segment_ids = band_merging.get_segment_ids(curves)
    is_origin = np.diff(segment_ids.astype(np.int64), prepend=-1) != 0
    flagged_counts = (curves["flagged"] * segment_sizes).fill_null(0).to_numpy()
    step_counts = np.where(is_origin, 0, np.diff(flagged_counts, prepend=0).clip(0))
    group_ids = band_merging.assign_merge_groups(segment_ids, step_counts, min_cell)
    return curves.filter(is_origin | (np.diff(group_ids, append=-1) != 0))


def merge_histogram_bars(bars: pl.DataFrame, segment_sizes: pl.Series, min_cell: int) -> pl.DataFrame:
    group_ids = band_merging.assign_merge_groups(band_merging.get_segment_ids(bars), bars["n"].to_numpy(), min_cell)
    shares = pl.col("share_pos", "share_neg")
    return band_merging.merge_rows(
        bars,
        group_ids,
        pl.col("score_from").min(),
        pl.col("score_to").max(),
        pl.col("n").sum(),
        pl.when(shares.count() > 0).then(shares.sum()).name.keep(),
    )


AUC = TableSchema(
    name="auc",
    columns=(
        *SEGMENT_KEY_COLUMNS,
        *EXCLUSION_COLUMNS,
        *declare_columns(Disclosure.SIZE, pl.Int64, "n"),
        *declare_columns(Disclosure.SIZE, pl.String, "status"),
        *declare_columns(Disclosure.OUTCOME, pl.Int64, "n_pos n_neg"),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "rank_sum u", Display.RANK),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "se_hanley_mcneil"),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "p_value", Display.P_VALUE),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "exposure n_pos_effective n_neg_effective", Display.AMOUNT),
        *declare_columns(
            Disclosure.OUTCOME,
            pl.Float64,
            "auc se ci_low ci_high gini ks average_precision auc_grade se_grade auc_pooled se_pooled pauc pauc_mcclish",
            is_additive=False,
        ),
        *declare_columns(Disclosure.OUTCOME, pl.String, "interpretation", is_additive=False),
    ),
    segment_size=(Disclosure.OUTCOME, "n"),
)

GAINS = TableSchema(
    name="gains",
    columns=(
        *SEGMENT_KEY_COLUMNS,
        *EXCLUSION_COLUMNS,
        *declare_columns(Disclosure.KEY, pl.Int64, "decile"),
        *declare_columns(Disclosure.SIZE, pl.Int64, "n"),
        *declare_columns(Disclosure.SIZE, pl.Float64, "share flagged", Display.SHARE),
        *declare_columns(Disclosure.OUTCOME, pl.Int64, "n_pos"),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "score_min score_max", Display.EXACT),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "rate captured", Display.SHARE),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "lift"),
    ),
    is_detail=pl.lit(True),
    merge_bands=merge_gains_bands,
)

CURVES = TableSchema(
    name="curves",
    columns=(
        *SEGMENT_KEY_COLUMNS,
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "fpr tpr"),  # their denominators are the class sizes
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "flagged", Display.SHARE),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "precision"),
    ),
    is_detail=pl.lit(True),
    merge_bands=merge_curve_steps,
)

CUTOFFS = TableSchema(
    name="cutoffs",
    columns=(
        *SEGMENT_KEY_COLUMNS,
        *EXCLUSION_COLUMNS,
        *declare_columns(Disclosure.OUTCOME, pl.String, "grade"),
        *declare_columns(Disclosure.OUTCOME, (pl.Int64, pl.Float64), "tp fp tn fn", Display.AMOUNT),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "threshold", Display.EXACT),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "tpr fpr specificity precision npv f1 accuracy lift"),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "error_rate flagged", Display.SHARE),
    ),
)

DISTRIBUTION = TableSchema(
    name="distribution",
    columns=(
        *SEGMENT_KEY_COLUMNS,
        *declare_columns(Disclosure.SIZE, pl.Int64, "n"),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "score_from score_to", Display.EXACT),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "share_pos share_neg", Display.SHARE),
    ),
    is_detail=pl.lit(True),
    merge_bands=merge_histogram_bars,
)

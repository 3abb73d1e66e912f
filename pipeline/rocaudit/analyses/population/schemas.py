"""Schemas of the `population`, `profile`, `grade_mix` and `rows` tables."""

import numpy as np
import polars as pl

from rocaudit.checks import band_merging
from rocaudit.engines.aggregates import find_run_starts
from rocaudit.results.schema import (
    EXCLUSION_COLUMNS,
    SEGMENT_KEY_COLUMNS,
    Disclosure,
    Display,
    TableSchema,
    declare_columns,
)


def merge_profile_bands(profile: pl.DataFrame, segment_sizes: pl.Series, min_cell: int) -> pl.DataFrame:
    """Merge small deciles, and then small bands within each, so that a decile of `min_cell` cases keeps its edges."""
    case_counts = profile["n"].to_numpy()
    segment_ids = band_merging.get_segment_ids(profile)
    decile_starts = find_run_starts(segment_ids, (profile["percentile"] // 10).to_numpy())
    decile_groups = band_merging.assign_merge_groups(
        segment_ids[decile_starts], np.add.reduceat(case_counts, decile_starts), min_cell
    )
    parent_ids = np.repeat(decile_groups, np.diff(decile_starts, append=profile.height))
    aggregations = [
        pl.col("percentile", "score_min").min(),
        pl.col("score_max").max(),
        pl.col("n", "share", "^n_known$").sum(),
    ]
    if "rate" in profile:
        known_share = pl.when(pl.col("share_known").count() > 0).then(pl.col("share_known").sum())
        aggregations += [known_share, band_merging.compute_weighted_mean("rate", "share_known")]
    group_ids = band_merging.assign_merge_groups(parent_ids, case_counts, min_cell)
    merged = band_merging.replace_band_limits(band_merging.merge_rows(profile, group_ids, *aggregations))
    if not {"rate", "n_known"} <= set(merged.columns):
        return merged
    # Bands with few known outcomes keep their edges, and share one rate with adjacent bands.
    rate_groups = band_merging.assign_merge_groups(
        band_merging.get_segment_ids(merged), merged["n_known"].to_numpy(), min_cell
    )
    pooled_rate = band_merging.compute_weighted_mean("rate", "share_known").over(pl.Series(rate_groups))
    return merged.with_columns(rate=pl.when(pl.col("rate").is_not_null()).then(pooled_rate))


POPULATION = TableSchema(
    name="population",
    columns=(
        *SEGMENT_KEY_COLUMNS,
        *EXCLUSION_COLUMNS,
        *declare_columns(Disclosure.SIZE, pl.Int64, "n"),
        *declare_columns(Disclosure.SIZE, pl.Float64, "share", Display.SHARE),
        *declare_columns(Disclosure.SIZE, pl.Float64, "n_effective", Display.AMOUNT),
        *declare_columns(Disclosure.SCORE, pl.Float64, "concentration", is_additive=False),
    ),
    segment_size=(Disclosure.SCORE, "n"),
)


PROFILE = TableSchema(
    name="profile",
    columns=(
        *SEGMENT_KEY_COLUMNS,
        *declare_columns(Disclosure.KEY, pl.Float64, "percentile"),
        *declare_columns(Disclosure.SIZE, pl.Int64, "n n_known"),
        *declare_columns(Disclosure.SIZE, pl.Float64, "share", Display.SHARE),
        *declare_columns(Disclosure.SCORE, pl.Float64, "score_min score_max", Display.EXACT, is_additive=False),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "share_known rate", Display.SHARE),
    ),
    is_detail=pl.lit(True),
    detail_disclosure=Disclosure.SCORE,
    is_detail_additive=False,
    merge_bands=merge_profile_bands,
)


GRADE_MIX = TableSchema(
    name="grade_mix",
    columns=(
        *SEGMENT_KEY_COLUMNS,
        *declare_columns(Disclosure.KEY, pl.String, "grade"),
        *declare_columns(Disclosure.SIZE, pl.Int64, "n"),
        *declare_columns(Disclosure.SIZE, pl.Float64, "share", Display.SHARE),
    ),
    is_detail=pl.lit(True),
    detail_disclosure=Disclosure.SCORE,
)


ROWS = TableSchema(
    name="rows",
    columns=(
        *SEGMENT_KEY_COLUMNS,
        *declare_columns(Disclosure.KEY, pl.String, "step"),
        *declare_columns(Disclosure.SIZE, pl.Int64, "rows cases"),
    ),
)

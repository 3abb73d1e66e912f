"""The pooled outcomes of a feature's suppressed bins, which let a stored run serve as a baseline."""

import polars as pl

from rocaudit.results.columns import KEY_COLUMNS

POOLED_BIN = -9

_FEATURE_KEYS = [*KEY_COLUMNS, "feature"]
_OUTCOME_COLUMNS = ("n_pos", "n_neg", "pos", "neg")


def add_pooled_outcomes(exact_counts: pl.DataFrame, visible_counts: pl.DataFrame) -> pl.DataFrame:
    """Append to `feature_counts` a row for each segment and feature, with the outcomes of its suppressed bins."""
    suppressed = exact_counts.filter(visible_counts["n_pos"].is_null(), pl.col("n_pos").is_not_null())
    pooled = suppressed.group_by(_FEATURE_KEYS, maintain_order=True).agg(pl.col(_OUTCOME_COLUMNS).sum())
    pooled = pooled.with_columns(bin=pl.lit(POOLED_BIN, pl.Int64), n=pl.lit(0, pl.Int64), share=0.0)
    return pl.concat([visible_counts, pooled], how="diagonal")


def distribute_pooled_outcomes(counts: pl.DataFrame) -> pl.DataFrame:
    """Return stored `feature_counts` with each pooled row divided among its bins, in proportion to their sizes."""
    is_pooled = pl.col("bin") == POOLED_BIN
    if not counts.select(is_pooled.any()).item():
        return counts

    def distribute_total(name: str) -> pl.Expr:
        is_count = counts.schema[name].is_integer()
        size = pl.col("n" if is_count else "share") * pl.col(name).is_null()
        cumulative = (pl.col(name).filter(is_pooled).first() * size.cum_sum() / size.sum()).fill_nan(0)
        if is_count:
            cumulative = cumulative.round().cast(pl.Int64)
        return pl.col(name).fill_null((cumulative - cumulative.shift(fill_value=0)).over(_FEATURE_KEYS))

    return counts.with_columns(map(distribute_total, _OUTCOME_COLUMNS)).filter(~is_pooled)

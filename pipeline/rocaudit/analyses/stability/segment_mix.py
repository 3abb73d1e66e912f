"""The `mix` table: each segment's share of a breakdown's cases, in the current sample and the baseline."""

import numpy as np
import polars as pl

from rocaudit.analyses.stability.score_drift import Psi, SampleSizes
from rocaudit.dataset.grouped_scores import GroupedScores
from rocaudit.results.arrays import get_float_array
from rocaudit.stats import significance, stability

_MIN_EXPECTED_CASES = 5  # cases in the smaller sample, for a segment's share to be compared on its own


def build_mix_rows(
    grouped: GroupedScores, current: pl.DataFrame, baseline: pl.DataFrame, gone: pl.DataFrame
) -> pl.DataFrame:
    """Return the `mix` rows from three sets of `population` rows.

    `baseline` is aligned with `current`, and `gone` has the segments that only the baseline has.
    """
    size_columns = pl.col("n", "share", "n_effective").fill_null(0)
    rows = pl.concat(
        [
            current.select("segment", size_columns).hstack(baseline.select(size_columns.name.suffix("_baseline"))),
            gone.select("segment", size_columns.name.suffix("_baseline")),
        ],
        how="diagonal",
    ).with_columns(pl.exclude("segment").fill_null(0))
    totals = ("n", "n_baseline", "n_effective", "n_effective_baseline")
    sizes = SampleSizes(*(np.array([rows[name].sum()], float) for name in totals))

    # The shares of small segments are dominated by sampling error, so they are pooled into one band.
    combined_size = pl.col("n_effective") + pl.col("n_effective_baseline")
    is_small = (
        combined_size / combined_size.sum() * min(sizes.effective[0], sizes.baseline_effective[0]) < _MIN_EXPECTED_CASES
    )
    rows = rows.with_columns(band=pl.when(is_small).then(-1).otherwise(pl.int_range(pl.len())))
    # The `gone` check covers the absent segments, so the shares are normalized over the remaining ones.
    present = rows.filter((pl.col("n") > 0) | is_small)
    bands = present.group_by("band", maintain_order=True).agg(pl.sum("n", "n_baseline", "share", "share_baseline"))
    bands = bands.with_columns(pl.col("share_baseline") / pl.sum("share_baseline"))
    psi = Psi(bands.with_columns(segment_index=pl.lit(0, pl.Int64)), sizes, min_bands=1)
    rows = rows.join(psi.bands.filter(pl.col("band") >= 0).select("band", "psi"), "band", "left", maintain_order="left")

    absence_p = stability.compute_absence_p(
        get_float_array(rows, "n_effective_baseline"), sizes.effective, sizes.baseline_effective
    )
    is_gone = ((rows["n"] == 0) & (rows["n_baseline"] > 0)).to_numpy()
    return rows.select(
        pl.lit(grouped.score).alias("score"),
        pl.lit(grouped.breakdown.name, pl.String).alias("by"),
        *("segment", "n", "n_baseline", "share", "share_baseline", "psi"),
        psi_breakdown=psi.total[0],
        psi_breakdown_p=psi.cautious_p[0],
        gone_p=pl.Series(significance.adjust_holm(np.where(is_gone, absence_p, np.nan))),
    ).fill_nan(None)

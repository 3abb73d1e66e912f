"""Move the numbers and dates that lie outside the baseline's value ranges into the bin of unseen values."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from rocaudit.analyses.features.counts import AMOUNT_COLUMNS, BIN_KEY, MISSING_BIN, UNSEEN_BIN, build_count_rows
from rocaudit.dataset.features import Feature
from rocaudit.dataset.grouped_scores import GroupedScores
from rocaudit.dataset.value_ranges import is_within
from rocaudit.engines.aggregates import Array
from rocaudit.results.columns import KEY_COLUMNS

_MIN_CASES = 5
_GROUP = ["segment_index", "feature"]


def separate_unseen_values(
    cells: pl.DataFrame, grouped: GroupedScores, features: Sequence[Feature], dependence: Array
) -> pl.DataFrame:
    """Return `cells` with out-of-range values moved to UNSEEN_BIN, in the groups where their share is material.

    `cells` comes from `build_count_rows`, without KEY_COLUMNS. `dependence` has an entry for each feature.
    """
    indexes = [index for index, feature in enumerate(features) if _may_have_unseen_values(feature)]
    if not indexes:
        return cells
    refined, bin_maps = zip(*(_refine_bins(features[index]) for index in indexes))
    fine_cells = build_count_rows(grouped, refined, dependence[indexes], None).drop(KEY_COLUMNS)
    fine_cells = fine_cells.join(pl.concat(bin_maps), ["feature", "bin"], maintain_order="left")
    recounted = fine_cells.with_columns(bin="coarse_bin").group_by("segment_index", *BIN_KEY, maintain_order=True)
    recounted_cells = recounted.agg(pl.sum(*AMOUNT_COLUMNS), pl.first("n_effective")).select(cells.columns)
    min_share = pl.col("feature").replace_strict({feature.name: feature.min_unseen_share for feature in refined})
    is_material = (pl.col("share").round(9) >= min_share) & (pl.col("n") >= _MIN_CASES)
    affected = recounted_cells.filter(is_material, bin=UNSEEN_BIN)
    return pl.concat([cells.join(affected, _GROUP, "anti"), recounted_cells.join(affected, _GROUP, "semi")])


def _may_have_unseen_values(feature: Feature) -> bool:
    if feature.baseline_ranges is None:
        return False
    encoding = feature.expression.encoding
    values = encoding.codes[encoding.codes > 0] if encoding else np.array(feature.profile.distinct_numbers)
    return not (len(values) and is_within(values, feature.baseline_ranges).all())


def _refine_bins(feature: Feature) -> tuple[Feature, pl.DataFrame]:
    """Return `feature` with the range bounds as extra edges, and the `coarse_bin` of each resulting `bin`."""
    assert feature.edges is not None and feature.baseline_ranges is not None
    edges = np.union1d(feature.edges, feature.baseline_ranges)
    lower_bounds = np.append(-np.inf, edges)
    ordinary_bins = feature.edges.searchsorted(lower_bounds, "right")
    coarse_bins = np.where(is_within(lower_bounds, feature.baseline_ranges), ordinary_bins, UNSEEN_BIN)
    bin_map = {"bin": [MISSING_BIN, *range(len(lower_bounds))], "coarse_bin": [MISSING_BIN, *coarse_bins.tolist()]}
    return replace(feature, edges=edges), pl.DataFrame(bin_map).with_columns(feature=pl.lit(feature.name))

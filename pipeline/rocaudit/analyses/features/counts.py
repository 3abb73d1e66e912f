"""The `feature_counts` table: each feature's cases by bin, which is all that a later run needs from a baseline."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from rocaudit import limits
from rocaudit.analyses.slices.holdout_split import hash_clusters
from rocaudit.dataset.features import Feature
from rocaudit.dataset.grouped_scores import GroupedScores
from rocaudit.engines.aggregates import Array, divide_or_nan, sum_by_index
from rocaudit.errors import InputError
from rocaudit.messages import OptionName
from rocaudit.results.columns import KEY_COLUMNS, repeat_text
from rocaudit.sources.parsing.normalization import name_categories
from rocaudit.stats import effective_size, holdout_split

# A numeric feature's bins are numbered from 0. A category has bin 0 and is identified by its name.
MISSING_BIN, UNSEEN_BIN = -1, -2
BIN_KEY = ["feature", "bin", "category"]
AMOUNT_COLUMNS = ["n", "share", "n_pos", "n_neg", "pos", "neg"]

_CLUSTER_GROUPS = 256
_CLUSTER_BINS = 64


def build_count_rows(
    grouped: GroupedScores, features: Sequence[Feature], dependence: Array, baseline_categories: pl.DataFrame | None
) -> pl.DataFrame:
    """Return the `feature_counts` rows, with the extra column `segment_index`, which is not stored.

    `n` and `share` cover every row; the other AMOUNT_COLUMNS cover the rows with a known outcome.
    """
    population = grouped.population
    _validate_bin_count(grouped, features)
    tables = [[feature.binning] for feature in features]
    cells = _stack_crosstabs(features, grouped.engine.compute_crosstabs(population.query, tables))
    known = (
        cells
        if population is grouped
        else _stack_crosstabs(features, grouped.engine.compute_crosstabs(grouped.query, tables))
    )
    if not grouped.settings.has_outcome:
        known = known.clear()

    weight = pl.Series(population.segment_counts.weight)
    weight_scale = grouped.query.row_schema.weight.scale if grouped.query.row_schema.weight else 1
    key = ["segment_index", "feature", "code"]
    cells = cells.select(
        *key,
        "bin",
        "category",
        n=pl.col("n_pos") + pl.col("n_neg"),
        share=((pl.col("pos") + pl.col("neg")) / weight.gather(cells["segment_index"])).fill_nan(0),
    )
    known = known.select(*key, "n_pos", "n_neg", pl.col("pos", "neg") / weight_scale)
    cells = cells.join(known, key, "left", maintain_order="left").with_columns(pl.col(AMOUNT_COLUMNS).fill_null(0))
    if private_features := [feature.name for feature in features if feature.is_private]:
        cells = pool_unseen_categories(cells, baseline_categories, private_features)

    cells = cells.cast(dict.fromkeys(("n", "n_pos", "n_neg"), pl.Int64))
    segment_index = cells["segment_index"].to_numpy()
    feature_index = cells["feature"].cast(pl.Enum([feature.name for feature in features])).to_physical().to_numpy()
    columns = cells.select("segment_index", *BIN_KEY, *AMOUNT_COLUMNS).to_dict()
    columns["n_effective"] = pl.Series(_compute_effective_sizes(population, segment_index, dependence[feature_index]))
    return grouped.build_frame(columns, segment_index).select(*KEY_COLUMNS, *columns)


def _validate_bin_count(grouped: GroupedScores, features: Sequence[Feature]) -> None:
    segment_count = len(grouped.segment_counts)
    if (
        sum(min(segment_count * feature.binning.size, grouped.engine.row_count) for feature in features)
        > limits.MAX_BANDS
    ):
        raise InputError(
            t"{OptionName('by', grouped.breakdown.name)} has {segment_count:,} segments, and with {len(features):,} "
            t"features they exceed the limit of {limits.MAX_BANDS:,} bins. Use fewer segments or features."
        )


def _stack_crosstabs(features: Sequence[Feature], crosstabs: Sequence[pl.DataFrame]) -> pl.DataFrame:
    parts = []
    for feature, table in zip(features, crosstabs):
        code = table["bin_0"].to_numpy()
        is_missing = code == feature.binning.size - 1
        if feature.categories is None:
            bin_number, category = code, repeat_text(None, len(code))
        else:
            bin_number, category = np.zeros_like(code), feature.categories.clone().extend_constant(None, 1).gather(code)
        parts.append(
            table.select("n_pos", "n_neg", "pos", "neg", segment_index="segment", code="bin_0").with_columns(
                feature=pl.lit(feature.name), bin=np.where(is_missing, MISSING_BIN, bin_number), category=category
            )
        )
    return pl.concat(parts, rechunk=True)


def normalize_counts(counts: pl.DataFrame) -> pl.DataFrame:
    """Normalize the categories of a stored `feature_counts` table, and merge the bins that then have one name."""
    renamed = counts.select("feature", "category").drop_nulls().unique()
    if renamed.is_empty():
        return counts
    renamed = renamed.group_by("feature").map_groups(
        lambda group: group.with_columns(name=name_categories(group["category"]))
    )
    if renamed["name"].equals(renamed["category"]):
        return counts
    is_missing = pl.col("category").is_not_null() & pl.col("name").is_null()
    cells = counts.join(renamed, ["feature", "category"], "left", maintain_order="left")
    cells = cells.with_columns(bin=pl.when(is_missing).then(MISSING_BIN).otherwise("bin"), category="name")
    sums = [pl.when(pl.col(name).count() > 0).then(pl.sum(name)) for name in AMOUNT_COLUMNS]
    merged = cells.group_by(*KEY_COLUMNS, *BIN_KEY, maintain_order=True).agg(*sums, pl.exclude(AMOUNT_COLUMNS).first())
    return merged.select(counts.columns)


def pool_unseen_categories(
    cells: pl.DataFrame, baseline_categories: pl.DataFrame | None, features: Sequence[str]
) -> pl.DataFrame:
    """Merge the categories of `features` that are not in `baseline_categories` into one unnamed UNSEEN_BIN."""
    if baseline_categories is None:
        baseline_categories = cells.select("feature", "category").clear()
    cells = cells.join(
        baseline_categories.with_columns(is_seen=True), ["feature", "category"], "left", maintain_order="left"
    )
    is_unseen = pl.col("feature").is_in(features) & pl.col("category").is_not_null() & pl.col("is_seen").is_null()
    cells = cells.with_columns(
        bin=pl.when(is_unseen).then(UNSEEN_BIN).otherwise("bin"), category=pl.when(~is_unseen).then("category")
    )
    return cells.group_by("segment_index", *BIN_KEY, maintain_order=True).agg(
        pl.sum(*AMOUNT_COLUMNS), pl.col("^n_effective$").first()
    )


def _compute_inverse_sizes(population: GroupedScores) -> tuple[Array, Array]:
    """Return the reciprocal of each segment's Kish effective size, over cases and over clusters."""
    segment_counts, engine, query = population.segment_counts, population.engine, population.query
    weight = squares = segment_counts.weight
    if query.row_schema.weight:
        (totals,) = engine.compute_crosstabs(query, [[]])
        squares = sum_by_index(totals["segment"].to_numpy(), totals["w2"].to_numpy(), len(segment_counts))
    cluster_squares = squares
    if query.row_schema.cluster:
        totals = engine.sum_by_cluster(query, np.full((len(segment_counts), 1), np.nan))
        cluster_squares = sum_by_index(totals["segment"].to_numpy(), totals["ww"].to_numpy(), len(segment_counts))
    return divide_or_nan(squares, weight**2), divide_or_nan(cluster_squares, weight**2)


def _compute_effective_sizes(population: GroupedScores, segment_index: Array, dependence: Array) -> Array:
    """Return the number of independent, equally weighted cases that would estimate the bin shares as precisely."""
    case_inverse, cluster_inverse = _compute_inverse_sizes(population)
    return divide_or_nan(
        1, case_inverse[segment_index] + dependence * (cluster_inverse - case_inverse)[segment_index]
    ).round(6)


def estimate_cluster_dependence(population: GroupedScores, features: Sequence[Feature]) -> Array:
    """Return each feature's within-cluster dependence, from 0 (independent) to 1 (constant within clusters).

    Clusters are hashed into a fixed number of groups, so that memory does not grow with the number of clusters.
    """
    if not population.query.row_schema.cluster:
        return np.zeros(len(features))
    weights = np.zeros((len(features), _CLUSTER_GROUPS * _CLUSTER_BINS))
    for joint_counts in population.engine.count_joint_bins(population.query, [feature.binning for feature in features]):
        assert joint_counts.cluster is not None
        group = (holdout_split.hash_columns([hash_clusters(joint_counts.cluster)]) % np.uint64(_CLUSTER_GROUPS)).astype(
            np.intp
        )
        weight = (joint_counts.n_pos + joint_counts.n_neg) * (
            1.0 if joint_counts.weight is None else joint_counts.weight
        )
        for index, total in enumerate(weights):
            total += sum_by_index(
                group * _CLUSTER_BINS + joint_counts.get_bins(index) % _CLUSTER_BINS, weight, len(total)
            )

    by_group = weights.reshape(len(features), _CLUSTER_GROUPS, _CLUSTER_BINS)
    by_bin, total_weight = by_group.sum(axis=1), by_group.sum(axis=(1, 2))
    over_shares = np.nansum(divide_or_nan((by_group**2).sum(axis=1) * total_weight[:, None], by_bin), axis=1)
    squares = (by_group.sum(axis=2) ** 2).sum(axis=1)
    size = effective_size.compute_rao_scott_size(total_weight, squares, over_shares, (by_bin > 0).sum(axis=1))
    case_inverse, cluster_inverse = _compute_inverse_sizes(population)
    dependence = np.nan_to_num(divide_or_nan(divide_or_nan(1, size) - case_inverse, cluster_inverse - case_inverse))
    return np.asarray(np.clip(dependence, 0, 1).round(9))

"""The `features` table: each feature's drift and predictive power."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from rocaudit.analyses.features.binning import MISSING_BAND, UNSEEN_BAND, FeatureBins
from rocaudit.analyses.features.counts import (
    MISSING_BIN,
    UNSEEN_BIN,
    build_count_rows,
    estimate_cluster_dependence,
    normalize_counts,
    pool_unseen_categories,
)
from rocaudit.analyses.features.pooling import distribute_pooled_outcomes
from rocaudit.analyses.features.unseen_values import separate_unseen_values
from rocaudit.config.names import normalize_name
from rocaudit.dataset.baseline import Baseline, BaselineAlignment, is_dated
from rocaudit.dataset.bin_edges import format_edge
from rocaudit.dataset.loader import Dataset
from rocaudit.dataset.segments import Breakdown
from rocaudit.dataset.value_ranges import FIRST_SENTINEL_DAY
from rocaudit.engines.aggregates import Array, sum_by_index
from rocaudit.results.arrays import convert_to_integer_series
from rocaudit.results.columns import IS_OVERALL, KEY_COLUMNS
from rocaudit.stats import features as stats_features
from rocaudit.stats import stability

_MIN_BASELINE_IV = 0.1  # a feature with a lower information value is not checked for loss of power
_MAX_NAMED_UNSEEN = 3
_MIN_CASES_TO_NAME = 10  # for an unseen category to be listed by name
_EARLY, _LATE, _SENTINEL = range(3)  # the merged bins of a date


class FeatureTableBuilder:
    """Builds the feature tables of a dataset, one breakdown at a time."""

    def __init__(self, dataset: Dataset, baseline: Baseline | None) -> None:
        self._dataset, self._features = dataset, dataset.features
        self._score_name = dataset.group_rows(Breakdown()).score
        self._baseline = baseline and self._align_baseline_names(baseline)
        self._dependence = estimate_cluster_dependence(dataset.group_rows(Breakdown()).population, dataset.features)

    def _align_baseline_names(self, baseline: Baseline) -> Baseline | None:
        """Return `baseline` with only its counts of the current features, under the current feature and score names."""
        counts = baseline.tables.get("feature_counts")
        if counts is None:
            return None
        counts = distribute_pooled_outcomes(counts)
        current_names = {normalize_name(feature.name): feature.name for feature in self._features}
        names = {name: current_names.get(normalize_name(name)) for name in counts["feature"].unique()}
        counts = counts.with_columns(
            pl.col("feature").replace_strict(names, return_dtype=pl.String), score=pl.lit(self._score_name)
        )
        return replace(baseline, tables={"feature_counts": normalize_counts(counts.drop_nulls("feature"))})

    @cached_property
    def _baseline_categories(self) -> pl.DataFrame | None:
        """The baseline's distinct (feature, category) pairs. A feature without categories has a null category."""
        if not self._baseline:
            return None
        return self._baseline.tables["feature_counts"].filter(IS_OVERALL).select("feature", "category").unique()

    def build_counts(self, breakdown: Breakdown) -> pl.DataFrame:
        return build_count_rows(
            self._dataset.group_rows(breakdown), self._features, self._dependence, self._baseline_categories
        ).drop("segment_index")

    def build_tables(self, breakdown: Breakdown) -> dict[str, pl.DataFrame]:
        grouped = self._dataset.group_rows(breakdown)
        counts = build_count_rows(grouped, self._features, self._dependence, self._baseline_categories)
        current, baseline = counts.drop(KEY_COLUMNS), counts.drop(KEY_COLUMNS).clear()
        if self._baseline and self._baseline_categories is not None:
            current = pool_unseen_categories(
                current, self._baseline_categories, self._baseline_categories["feature"].unique().to_list()
            )
            current = separate_unseen_values(current, grouped, self._features, self._dependence)
            if (alignment := BaselineAlignment(self._baseline, grouped)).has_table("feature_counts"):
                baseline = (
                    alignment.add_segment_index("feature_counts").drop_nulls("segment_index").select(current.columns)
                )
        bins = FeatureBins(grouped, self._features, current, baseline)
        features = _build_feature_rows(bins, _list_unseen_names(bins, counts, self._baseline_categories))
        return {
            "features": features,
            "feature_bands": bins.build_rows(),
            "feature_counts": counts.drop("segment_index"),
        }


def _build_feature_rows(bins: FeatureBins, unseen: pl.Series) -> pl.DataFrame:
    current, baseline, grouped = bins.current, bins.baseline, bins.grouped
    segment_count = len(grouped.segment_counts)
    kind = np.tile([feature.kind for feature in bins.features], segment_count)
    psi_p, _ = stats_features.compute_drift_p_values(
        bins.group, current.share, baseline.share, current.effective, baseline.effective
    )
    is_ordered = (kind[bins.group] != "category") & (bins.bin >= 0)
    columns = {
        "feature": pl.Series([feature.name for feature in bins.features] * segment_count),
        "kind": pl.Series(kind),
        "n": current.cases.astype(np.int64),
        "n_pos": convert_to_integer_series(current.positives, grouped.settings.has_outcome),
        "n_baseline": convert_to_integer_series(baseline.cases, baseline.cases > 0),
        "missing_share": current.compute_share(bins.bin == MISSING_BIN),
        "missing_share_baseline": baseline.compute_share(bins.bin == MISSING_BIN),
        "psi": np.where(bins.is_compared, current.sum_by_group(bins.psi_terms), np.nan),
        "psi_p": np.where(bins.is_compared, psi_p, np.nan),
        "iv": current.iv,
        "iv_baseline": baseline.iv,
        "auc": current.auc,
        "auc_baseline": baseline.auc,
        "auc_rising": current.compute_auc_by_rank(np.where(is_ordered, bins.bin, np.nan)),
        **_compute_drift_columns(bins, kind == "date"),
        "unseen": unseen,
        **_compute_power_loss(bins, kind == "date"),
        "status": _compute_status(bins),
    }
    return grouped.build_frame(columns, np.repeat(np.arange(segment_count), len(bins.features)))


def _compute_drift_columns(bins: FeatureBins, is_date: Array) -> dict[str, Array | pl.Series]:
    """Return the PSI that the check evaluates, its conservative p-value, and the bin with the largest term."""
    shares = bins.table.select(
        "group", "feature", "bin", band=bins.names, share=bins.current.share, share_baseline=bins.baseline.share
    )
    is_date_bin = pl.Series(is_date[bins.group])
    shares = pl.concat([shares.filter(~is_date_bin), _merge_date_bins(shares.filter(is_date_bin), bins)])
    group, share, baseline_share = (shares[name].to_numpy() for name in ("group", "share", "share_baseline"))
    terms = bins.compute_psi_terms(group, share, baseline_share)
    _, p_values = stats_features.compute_drift_p_values(
        group, share, baseline_share, bins.current.effective, bins.baseline.effective
    )

    # Round the terms, so that the summation order can neither create a non-zero term nor break a tie.
    top_bins = shares.with_columns(term=np.nan_to_num(terms).round(9)).filter(pl.col("term") > 0)
    # A recoded value empties one bin by as much as it fills the unseen bin, which is the one that explains the change.
    is_recoded = (pl.col("bin") == UNSEEN_BIN) & pl.col("feature").is_in(list(_get_edges(bins)))
    priority = pl.col("term") * pl.when(is_recoded).then(2).otherwise(1)
    top_bins = top_bins.sort(priority, descending=True, maintain_order=True).unique("group", keep="first")
    moved = bins.align_to_groups(top_bins)
    return {
        "drift": np.where(bins.is_compared, sum_by_index(group, terms, len(is_date)), np.nan),
        "drift_p": np.where(bins.is_compared, p_values, np.nan),
        "moved": moved["band"],
        "moved_share": moved["share"],
        "moved_share_baseline": moved["share_baseline"],
    }


def _get_edges(bins: FeatureBins) -> dict[str, Array]:
    return {feature.name: feature.edges for feature in bins.features if feature.edges is not None}


def _merge_date_bins(shares: pl.DataFrame, bins: FeatureBins) -> pl.DataFrame:
    """Merge date bins so that only a shift to earlier, missing, unseen or sentinel dates counts as drift.

    The dates are split at the edge below which the share has grown most. They form one bin if it has grown at no
    edge, or if the breakdown is by date, since such a segment cannot have the whole baseline's distribution.
    """
    edges = _get_edges(bins)
    last_bins = {
        feature: int(feature_edges.searchsorted(FIRST_SENTINEL_DAY)) for feature, feature_edges in edges.items()
    }
    has_date = pl.col("bin").is_between(
        0, pl.col("feature").replace_strict(last_bins, default=None, return_dtype=pl.Int64)
    )
    share_gain = pl.when(has_date).then(pl.col("share") - pl.col("share_baseline")).cum_sum().round(9)
    is_inner = (
        has_date & (pl.col("bin") < pl.col("bin").filter(has_date).max()) & (not is_dated(bins.grouped.breakdown))
    )
    share_gain = pl.when(is_inner).then(share_gain).otherwise(0)
    last_early = pl.when(share_gain.max() > 0).then(pl.col("bin").get(share_gain.arg_max())).over("group")
    shares = shares.with_columns(last_early=last_early)
    side = pl.when(pl.col("bin") <= pl.col("last_early")).then(_EARLY).otherwise(_LATE)
    side = pl.when(pl.col("bin") < 0).then("bin").when(has_date).then(side).otherwise(_SENTINEL)
    merged = shares.group_by("group", "feature", "last_early", bin=side.cast(pl.Int64), maintain_order=True).agg(
        pl.sum("share", "share_baseline")
    )

    def format_bin_name(feature: str, side: int, last_early: int | None) -> str:
        if side < 0:
            return MISSING_BAND if side == MISSING_BIN else UNSEEN_BAND
        if side == _SENTINEL:
            return f">= {format_edge(FIRST_SENTINEL_DAY, 'date')}"
        if last_early is None:
            return "any date"
        return f"{'>=' if side else '<'} {format_edge(edges[feature][last_early], 'date')}"

    names = [format_bin_name(*row) for row in merged.select("feature", "bin", "last_early").rows()]
    return merged.with_columns(band=pl.Series(names, dtype=pl.String)).select(shares.drop("last_early").columns)


def _compute_power_loss(bins: FeatureBins, is_date: Array) -> dict[str, Array]:
    """Compare the current AUC, with bins in the baseline's risk order, with that order's expected AUC."""
    current, baseline = bins.current, bins.baseline
    # Round, so that equal rates tie regardless of the summation order.
    current_auc = current.compute_auc_by_rank(baseline.rate.round(12))
    expected_auc = stats_features.estimate_out_of_sample_auc(
        baseline.auc, baseline.iv, baseline.sum_by_group(~np.isnan(baseline.rate)), *baseline.effective_classes
    )
    expected_auc[is_date | (baseline.iv < _MIN_BASELINE_IV)] = np.nan
    return {
        "auc_as_before": current_auc,
        "gini_drop": stability.compute_gini_drop(current_auc, expected_auc),
        "gini_drop_p": stats_features.compute_auc_drop_p(
            current_auc, expected_auc, current.effective_classes, baseline.effective_classes
        ),
    }


def _compute_status(bins: FeatureBins) -> pl.Series:
    current, baseline = bins.current, bins.baseline
    has_baseline = bins.grouped.settings.has_baseline
    min_size = np.minimum(current.effective, baseline.effective) if has_baseline else current.effective
    conditions = [current.cases == 0, has_baseline & (baseline.cases == 0), min_size < stability.MIN_CASES_FOR_PSI]
    return pl.Series(np.select(conditions, ["undefined", "new", "thin"], "ok"))


def _list_unseen_names(bins: FeatureBins, counts: pl.DataFrame, baseline_categories: pl.DataFrame | None) -> pl.Series:
    """Return, for each group, the most frequent categories that the baseline does not have."""
    if baseline_categories is None:
        baseline_categories = counts.select("feature", "category").clear()
    unseen = counts.join(baseline_categories, ["feature", "category"], "anti").join(
        baseline_categories, "feature", "semi"
    )
    unseen = unseen.filter(pl.col("category").is_not_null(), pl.col("n") >= _MIN_CASES_TO_NAME)
    most_frequent = pl.col("category").sort_by(-pl.col("n"), "category").head(_MAX_NAMED_UNSEEN).str.join(", ")
    return bins.align_to_groups(unseen.group_by(group=bins.group_number).agg(unseen=most_frequent))["unseen"]

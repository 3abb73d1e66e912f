"""The `feature_bands` table: each feature's bins in the current and baseline samples."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from rocaudit.analyses.features.counts import AMOUNT_COLUMNS, BIN_KEY, MISSING_BIN, UNSEEN_BIN
from rocaudit.dataset.bin_edges import format_band_names
from rocaudit.dataset.features import Feature
from rocaudit.dataset.grouped_scores import GroupedScores
from rocaudit.dataset.segments import sort_naturally
from rocaudit.engines.aggregates import Array, divide_or_nan, sum_by_index
from rocaudit.results.arrays import convert_to_integer_series
from rocaudit.results.columns import KEY_COLUMNS
from rocaudit.stats import features as stats_features
from rocaudit.stats import stability

MISSING_BAND, UNSEEN_BAND = "(missing)", "(unseen)"


class SampleBinStatistics:
    """One sample's statistics by bin and by group. A group is one feature in one segment."""

    def __init__(self, bins: pl.DataFrame, suffix: str, group_count: int) -> None:
        self._group_count, self._group = group_count, bins["group"].to_numpy()
        self.n, self.share, self.n_pos, self.n_neg, self.pos, self.neg = (
            bins[name + suffix].fill_null(0).to_numpy() for name in AMOUNT_COLUMNS
        )
        self.cases, self.positives, self.negatives = map(self.sum_by_group, (self.n, self.n_pos, self.n_neg))
        self.effective = np.zeros(group_count)
        np.fmax.at(self.effective, self._group, bins["n_effective" + suffix].to_numpy())

        self.rate = divide_or_nan(self.pos, self.pos + self.neg)
        pos_share, neg_share = (
            divide_or_nan(weights, self.sum_by_group(weights)[self._group]) for weights in (self.pos, self.neg)
        )
        sizes = self.negatives[self._group], self.positives[self._group]
        self.woe = stats_features.compute_weight_of_evidence(neg_share, pos_share, *sizes)
        self.iv_terms = np.nan_to_num((neg_share - pos_share) * self.woe)
        has_both_classes = self.sum_by_group(self.pos) * self.sum_by_group(self.neg) > 0
        self.iv = np.where(has_both_classes, self.sum_by_group(self.iv_terms), np.nan)
        self.auc = self.compute_auc_by_rank(self.rate)

    def sum_by_group(self, per_bin: Array) -> Array:
        return sum_by_index(self._group, per_bin, self._group_count)

    def compute_auc_by_rank(self, rank: Array) -> Array:
        return stats_features.compute_ranked_auc(self._group, rank, self.pos, self.neg, self._group_count)

    def compute_share(self, mask: Array) -> Array:
        return np.where(self.cases > 0, self.sum_by_group(np.where(mask, self.share, 0)), np.nan)

    @property
    def effective_classes(self) -> tuple[Array, Array]:
        efficiency = divide_or_nan(self.effective, self.cases)
        return self.positives * efficiency, self.negatives * efficiency


class FeatureBins:
    """The bins of the current and baseline samples, joined and sorted by segment, feature and bin."""

    def __init__(
        self, grouped: GroupedScores, features: Sequence[Feature], current: pl.DataFrame, baseline: pl.DataFrame
    ) -> None:
        self.grouped, self.features = grouped, features
        joined = current.join(
            baseline, ["segment_index", *BIN_KEY], "full", suffix="_baseline", nulls_equal=True, coalesce=True
        )
        feature_index = (
            pl.col("feature").cast(pl.Enum([feature.name for feature in features])).to_physical().cast(pl.Int64)
        )
        self.group_number = pl.col("segment_index") * len(features) + feature_index
        joined = joined.with_columns(group=self.group_number)
        category = pl.col("category").cast(pl.Enum(sort_naturally(joined["category"].drop_nulls().unique())))
        self.table = joined.sort("group", pl.col("bin") < 0, pl.col("bin").abs(), category)
        self.group, self.bin = self.table["group"].to_numpy(), self.table["bin"].to_numpy()
        group_count = len(grouped.segment_counts) * len(features)
        self.current, self.baseline = (
            SampleBinStatistics(self.table, "", group_count),
            SampleBinStatistics(self.table, "_baseline", group_count),
        )
        self.is_compared = (self.current.effective > 0) & (self.baseline.effective > 0)
        self.psi_terms = self.compute_psi_terms(self.group, self.current.share, self.baseline.share)

    def align_to_groups(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Return one row for each group, in order, with nulls for the groups that `rows` lacks."""
        all_groups = pl.DataFrame({"group": np.arange(len(self.is_compared))})
        return all_groups.join(rows, "group", "left", maintain_order="left")

    def compute_psi_terms(self, group: Array, share: Array, baseline_share: Array) -> Array:
        terms = stability.compute_psi_terms(
            share, baseline_share, self.current.cases[group], self.baseline.cases[group]
        )
        return np.where(self.is_compared[group], terms, np.nan)

    @cached_property
    def names(self) -> pl.Series:
        ranges = [
            (feature.name, number, name)
            for feature in self.features
            if feature.edges is not None
            for number, name in enumerate(format_band_names(feature.edges, feature.kind))
        ]
        range_names = pl.DataFrame(ranges, {"feature": pl.String, "bin": pl.Int64, "range": pl.String}, orient="row")
        special_name = pl.col("bin").replace_strict({MISSING_BIN: MISSING_BAND, UNSEEN_BIN: UNSEEN_BAND}, default=None)
        joined = self.table.join(range_names, ["feature", "bin"], "left", maintain_order="left")
        return joined.select(pl.coalesce(special_name, "category", "range")).to_series()

    def build_rows(self) -> pl.DataFrame:
        current, baseline, has_outcome = self.current, self.baseline, self.grouped.settings.has_outcome
        in_baseline = baseline.cases[self.group] > 0
        columns = {
            "feature": self.table["feature"],
            "band": self.names,
            "n": current.n,
            "n_pos": convert_to_integer_series(current.n_pos, has_outcome),
            "n_baseline": convert_to_integer_series(baseline.n, in_baseline),
            "n_known": current.n_pos + current.n_neg,
            "n_known_baseline": convert_to_integer_series(baseline.n_pos + baseline.n_neg, in_baseline),
            "share": current.share,
            "share_baseline": np.where(in_baseline, baseline.share, np.nan),
            "rate": current.rate,
            "rate_baseline": baseline.rate,
            "woe": current.woe,
            "woe_baseline": baseline.woe,
            "iv": np.where(np.isnan(current.woe), np.nan, current.iv_terms),
            "psi": self.psi_terms,
        }
        return self.grouped.build_frame(columns, self.table["segment_index"].to_numpy()).select(*KEY_COLUMNS, *columns)

"""Read the model's features and assign their bins."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from rocaudit.config.groups.features import convert_edge_to_number
from rocaudit.config.names import normalize_name
from rocaudit.config.settings import SampleOptions, Settings
from rocaudit.dataset import value_ranges
from rocaudit.dataset.baseline_categories import BaselineCategories
from rocaudit.dataset.bin_edges import BinDefinitions
from rocaudit.dataset.column_profile import ColumnProfile, FeatureKind
from rocaudit.dataset.segments import read_days, sort_naturally
from rocaudit.dataset.validator import DataValidator
from rocaudit.dataset.value_ranges import FIRST_SENTINEL_DAY, MAX_MAGNITUDE
from rocaudit.engines.aggregates import Array
from rocaudit.engines.base import NO_VALUE, Binning, CategoryEncoding, Engine, ScoreQuery, ValueExpression
from rocaudit.engines.edges import choose_round_midpoint, find_quantile_gaps
from rocaudit.engines.histograms import QuantileHistogram
from rocaudit.errors import InputError, quote_value
from rocaudit.messages import OptionName
from rocaudit.sources.fields import Field
from rocaudit.sources.parsing.normalization import name_categories

_DECILES = 10


@dataclass(frozen=True, eq=False)
class Feature:
    name: str
    profile: ColumnProfile
    expression: ValueExpression  # the number, the ordinal day or the category's code
    edges: Array | None = None  # of a number or a date
    categories: pl.Series | None = None  # by code
    has_custom_edges: bool = False  # whether `edges` come from the `bins` option
    is_empty: bool = False  # if so, `kind` is a guess and is not stored for later samples
    ranges: Array | None = None  # the value ranges of a discrete number or a date
    baseline_ranges: Array | None = None
    min_unseen_share: float = 0.01  # fewer values outside `baseline_ranges` stay in their ordinary bins

    @property
    def kind(self) -> FeatureKind:
        return self.profile.kind

    @property
    def binning(self) -> Binning:
        return Binning(self.expression, self.edges)

    @property
    def is_private(self) -> bool:
        """Whether the column now looks like ids or free text, so that no new value may be shown or stored."""
        return self.kind == "category" and bool(self.profile.unusable_reason or self.profile.pattern_skip_reason)


def read_features(
    validator: DataValidator,
    fields: Mapping[Field, ColumnProfile],
    population_query: ScoreQuery,
    settings: Settings,
    as_of: datetime.date,
    baseline_bins: BinDefinitions,
    baseline: BaselineCategories,
) -> list[Feature]:
    """Return a Feature for each of `fields`. Edges come from the `bins` option, else `baseline_bins`, else this
    sample's deciles.
    """
    features = [
        _assign_edges(_read_feature(validator, field, profile, settings, baseline), settings, baseline_bins)
        for field, profile in fields.items()
    ]
    unbinned = [feature for feature in features if feature.kind != "category" and feature.edges is None]
    expressions = [feature.expression for feature in unbinned]
    histograms = (
        dict(zip(unbinned, validator.engine.compute_quantile_histograms(population_query, expressions, _DECILES)))
        if unbinned
        else {}
    )
    range_counts = _count_candidate_ranges(features, validator.engine, population_query)
    binned_features = []
    for feature in features:
        counts = range_counts.get(feature)
        if feature in histograms:
            feature = _assign_decile_edges(feature, histograms[feature])
            if counts:
                feature = _mask_edges(feature, *counts, settings.min_cell)
        ranges = _select_ranges(feature, *counts, settings.min_cell) if counts else None
        binned_features.append(_add_ranges(feature, ranges, baseline_bins, as_of))
    return binned_features


def _count_candidate_ranges(
    features: list[Feature], engine: Engine, population_query: ScoreQuery
) -> dict[Feature, tuple[Array, pl.DataFrame]]:
    """Return the candidate range bounds of each date and discrete number, and the crosstab with them as edges.

    The engine counts the cases at each candidate value, since a row may be excluded or represent many cases.
    """
    candidates = {}
    for feature in features:
        if feature.kind == "date" and feature.expression.encoding:
            candidates[feature] = value_ranges.compute_year_edges(feature.expression.encoding.codes)
        elif feature.kind == "number" and feature.profile.distinct_numbers:
            candidates[feature] = value_ranges.compute_number_ranges(feature.profile.distinct_numbers)
    if not candidates:
        return {}
    crosstabs = engine.compute_crosstabs(
        population_query, [[Binning(feature.expression, edges)] for feature, edges in candidates.items()]
    )
    return {feature: (edges, crosstab) for (feature, edges), crosstab in zip(candidates.items(), crosstabs)}


def _select_ranges(feature: Feature, candidates: Array, crosstab: pl.DataFrame, min_cell: int) -> Array | None:
    if feature.kind == "date":
        return value_ranges.select_date_ranges(candidates, crosstab)
    return value_ranges.select_discrete_ranges(candidates, crosstab, min_cell)


def _mask_edges(feature: Feature, candidates: Array, crosstab: pl.DataFrame, min_cell: int) -> Feature:
    """Return `feature` without the decile edges that disclose a value of fewer than `min_cell` cases."""
    assert feature.edges is not None
    case_counts = value_ranges.count_cases_by_bin(candidates, crosstab)
    if case_counts.sum() < min_cell:
        return replace(feature, edges=np.empty(0))
    if feature.kind == "date":
        return feature
    values = np.array(feature.profile.distinct_numbers, np.float64)
    edges = value_ranges.mask_discrete_edges(feature.edges, values, candidates, case_counts, min_cell)
    return replace(feature, edges=edges)


def _add_ranges(feature: Feature, ranges: Array | None, baseline_bins: BinDefinitions, as_of: datetime.date) -> Feature:
    name, edges = normalize_name(feature.name), feature.edges
    baseline_ranges = baseline_bins.ranges.get(name)
    if feature.kind == "date" and baseline_ranges is not None:
        baseline_ranges = value_ranges.extend_date_ranges(baseline_ranges, as_of)
    elif (
        feature.kind == "date"
        and name in baseline_bins.edges
        and (baseline_bins.edges[name] < FIRST_SENTINEL_DAY).all()
    ):
        # The baseline run stored no ranges. Sentinel dates can have filled no more than its last decile.
        baseline_ranges = np.array([0, FIRST_SENTINEL_DAY])
        feature = replace(feature, min_unseen_share=2 / _DECILES)
    if (
        feature.kind == "date"
        and name not in baseline_bins.edges
        and ranges is not None
        and FIRST_SENTINEL_DAY in ranges
    ):
        # Sentinel dates get the last bin to themselves, so that a change in their share can be seen.
        assert edges is not None
        edges = np.append(edges[edges < FIRST_SENTINEL_DAY], FIRST_SENTINEL_DAY)
    return replace(feature, edges=edges, ranges=ranges, baseline_ranges=baseline_ranges)


def _read_feature(
    validator: DataValidator,
    field: Field,
    profile: ColumnProfile,
    settings: SampleOptions,
    baseline: BaselineCategories,
) -> Feature:
    name = validator.source.resolve_column(field.column)
    if profile.kind == "number":
        return Feature(name, profile, ValueExpression(field))
    distinct_values = validator.get_distinct_values(field)
    if profile.kind == "date":
        days = read_days(validator, field, distinct_values, settings.date_format)
        codes = np.array([days[text].toordinal() if text in days else NO_VALUE for text in distinct_values], np.int64)
        return Feature(
            name,
            profile,
            ValueExpression(field, encoding=CategoryEncoding(field, distinct_values, codes, int(codes.max()) + 1)),
        )
    value_categories = name_categories(distinct_values, baseline.get_feature_categories(name))
    categories = sort_naturally(value_categories.drop_nulls().unique())
    codes = value_categories.cast(pl.Enum(categories)).to_physical().cast(pl.Int64).fill_null(NO_VALUE).to_numpy()
    expression = ValueExpression(field, encoding=CategoryEncoding(field, distinct_values, codes, len(categories)))
    return Feature(name, profile, expression, categories=categories, is_empty=profile.is_empty or not len(categories))


def _assign_edges(feature: Feature, settings: SampleOptions, baseline_bins: BinDefinitions) -> Feature:
    custom_edges = {normalize_name(name): edges for name, edges in settings.bins}.get(normalize_name(feature.name))
    if custom_edges and feature.kind != ("date" if isinstance(custom_edges[0], str) else "number"):
        raise InputError(
            f"The bins of {quote_value(feature.name)} do not match its kind, which is {feature.kind}. "
            "Correct or remove them."
        )
    if feature.kind == "category":
        return feature
    baseline_edges = baseline_bins.edges.get(normalize_name(feature.name))
    if not custom_edges:
        return replace(feature, edges=baseline_edges)
    edges = np.array([convert_edge_to_number(edge) for edge in custom_edges], np.float64)
    if feature.kind == "date" and baseline_edges is not None and FIRST_SENTINEL_DAY in baseline_edges:
        edges = np.append(edges[edges < FIRST_SENTINEL_DAY], FIRST_SENTINEL_DAY)
    if baseline_edges is not None and not np.array_equal(edges, baseline_edges):
        raise InputError(
            t"The baseline run counted {quote_value(feature.name)} in other bins than those given now. "
            t"Leave its bins out, or give the run's sample as {OptionName('baseline')}."
        )
    return replace(feature, edges=edges, has_custom_edges=True)


def _choose_edge(below: float, above: float) -> float:
    """Return an edge between two adjacent values. Next to an infinity, it does not depend on the finite value."""
    if below < -MAX_MAGNITUDE <= above:
        return -MAX_MAGNITUDE
    return MAX_MAGNITUDE if below < MAX_MAGNITUDE <= above else choose_round_midpoint(below, above)


def _assign_decile_edges(feature: Feature, histogram: QuantileHistogram) -> Feature:
    edges = np.array([_choose_edge(*gap) for gap in find_quantile_gaps(histogram, _DECILES)], np.float64)
    if len(histogram.low) and not len(edges) and np.isfinite(constant := histogram.low[0]):
        # Give a constant its own bin, or a change in its value could not be detected.
        margin = 0.5 if constant == round(constant) and abs(constant) < 1e12 else abs(constant) * 1e-6
        edges = np.array([constant - margin, constant + margin])
    if feature.kind == "date":
        edges = np.ceil(edges)
    return replace(feature, edges=edges, is_empty=not len(histogram.low))


def collect_bin_definitions(features: list[Feature], keys: Mapping[str, Array | None]) -> BinDefinitions:
    non_empty = {normalize_name(feature.name): feature for feature in features if not feature.is_empty}
    edges = {name: feature.edges for name, feature in non_empty.items() if feature.edges is not None}
    key_edges = {name: quantile_edges for name, quantile_edges in keys.items() if quantile_edges is not None}
    ranges = {name: feature.ranges for name, feature in non_empty.items() if feature.ranges is not None}
    return BinDefinitions({name: feature.kind for name, feature in non_empty.items()}, edges, key_edges, ranges)

"""The conditions that form a slice's rule, and their SQL."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from rocaudit.config.names import normalize_name
from rocaudit.dataset.bin_edges import format_edge
from rocaudit.dataset.features import Feature
from rocaudit.engines.aggregates import Array
from rocaudit.engines.base import NO_VALUE, Binning, CategoryEncoding, Engine, ScoreQuery
from rocaudit.engines.edges import choose_round_midpoint, find_quantile_gaps
from rocaudit.engines.histograms import QuantileHistogram
from rocaudit.sources.base import Source
from rocaudit.sources.databases import quoting

QUANTILE_COUNT = 20  # a numeric feature has a candidate edge at every 5%
MAX_CATEGORIES = 30  # only the most frequent categories of a feature are candidates
_NAN = "CAST('NaN' AS FLOAT)"


@dataclass(frozen=True)
class Condition:
    """A test of one feature: < `below`, >= `at_least`, equal to `category` or, if none is set, missing."""

    feature: str
    below: float | None = None
    at_least: float | None = None
    category: str | None = None

    @property
    def edge(self) -> float | None:
        return self.at_least if self.below is None else self.below

    def match_values(self, values: Array) -> Array:
        """Return where the condition is true for `values`, which are numbers or day numbers with NaN for missing."""
        if self.below is not None:
            return values < self.below
        if self.at_least is not None:
            return values >= self.at_least
        return np.asarray(np.isnan(values))

    def build_encoding(self, feature: Feature) -> CategoryEncoding:
        """Return an encoding of `feature` with code 1 where the condition is true, and 0 elsewhere."""
        source_encoding = feature.expression.encoding
        if source_encoding is None:
            edges = np.array([] if self.edge is None else [self.edge])
            codes = self.match_values(_pick_bin_values(edges)).astype(np.int64)
            return CategoryEncoding(feature.expression.field, pl.Series(dtype=pl.String), codes, 2, edges)
        if self.category is None:
            matches = self.match_values(np.where(source_encoding.codes == NO_VALUE, np.nan, source_encoding.codes))
        else:
            assert feature.categories is not None
            matches = np.isin(source_encoding.codes, (feature.categories == self.category).arg_true())
        return CategoryEncoding(source_encoding.field, source_encoding.distinct_values, matches.astype(np.int64), 2)

    def render_sql(self, feature: Feature, source: Source) -> str:
        name = quoting.quote_column(feature.name, source)
        if self.edge is not None:
            edge = format_edge(self.edge, feature.kind)
            if feature.kind == "date":
                edge = quoting.format_date_literal(edge, feature.name, source)
            if self.below is not None:
                return f"{name} < {edge}"
            return f"{name} >= {edge} AND {name} <> {_NAN}" if feature.profile.has_nans else f"{name} >= {edge}"
        if self.category is None:
            return _render_missing_test(name, feature, source)
        encoding = self.build_encoding(feature)
        stored = encoding.distinct_values.filter(encoding.codes == 1)
        strings = [quoting.quote_literal(text, source) for text in sorted({*stored, *stored.str.strip_chars()})]
        return f"{name} = {strings[0]}" if len(strings) == 1 else f"{name} IN ({', '.join(strings)})"


def _render_missing_test(name: str, feature: Feature, source: Source) -> str:
    encoding = feature.expression.encoding
    if encoding and feature.kind == "category":
        strings = encoding.distinct_values.filter(encoding.codes == NO_VALUE).drop_nulls()
        if tokens := sorted(text for text in {*strings, *strings.str.strip_chars()} if text.strip()):
            # DuckDB infers a numeric type for a text file's column if its other cells are numbers.
            text = f"CAST({name} AS VARCHAR)" if source.where_dialect == "duckdb" else name
            literals = ", ".join(quoting.quote_literal(token, source) for token in tokens)
            is_null = quoting.format_blank_test(name, source) if feature.profile.has_blanks else f"{name} IS NULL"
            return f"({is_null} OR {text} IN ({literals}))"
    if feature.profile.has_blanks:
        return quoting.format_blank_test(name, source)
    if feature.profile.has_nans:
        return f"({name} IS NULL OR {name} = {_NAN})"
    return f"{name} IS NULL"


def _pick_bin_values(edges: Array) -> Array:
    """Return one representative value for each bin of `edges`, including the missing bin."""
    return np.array([-np.inf, *edges, np.nan])


@dataclass(frozen=True, eq=False)
class Axis:
    """One feature's binning, and the conditions that can be evaluated from its bins."""

    binning: Binning
    conditions: list[Condition]
    members: Array  # whether each condition (row) is true in each bin (column)


def build_axes(features: Sequence[Feature], engine: Engine, query: ScoreQuery) -> list[Axis]:
    """Return an axis for each searchable feature, sorted by name so that the order of `features` has no effect."""
    searchable = [feature for feature in features if feature.profile.in_sql and not feature.is_private]
    ordered = [feature for feature in searchable if feature.kind != "category"]
    categorical = [feature for feature in searchable if feature.kind == "category"]
    histograms = engine.compute_quantile_histograms(query, [feature.expression for feature in ordered], QUANTILE_COUNT)
    sizes = engine.compute_crosstabs(query, [[feature.binning] for feature in categorical])
    axes = [
        *map(_build_ordered_axis, ordered, histograms, strict=True),
        *map(_build_category_axis, categorical, sizes, strict=True),
    ]
    return sorted(axes, key=lambda axis: normalize_name(axis.conditions[0].feature))


def _build_ordered_axis(feature: Feature, histogram: QuantileHistogram) -> Axis:
    edges = np.array([_choose_edge(feature, *gap) for gap in find_quantile_gaps(histogram, QUANTILE_COUNT)], np.float64)
    if feature.has_custom_edges and feature.edges is not None and len(feature.edges) <= QUANTILE_COUNT:
        edges = np.union1d(edges, feature.edges)
    edges = edges[np.isfinite(edges)]
    conditions = [Condition(feature.name)]
    conditions += [Condition(feature.name, below=edge) for edge in edges.tolist()]
    conditions += [Condition(feature.name, at_least=edge) for edge in edges.tolist()]
    members = np.array([condition.match_values(_pick_bin_values(edges)) for condition in conditions])
    return Axis(Binning(feature.expression, edges), conditions, members)


def _choose_edge(feature: Feature, below: float, above: float) -> float:
    if feature.kind == "date":
        # Use the next day, so that a month written as 2026-07 also compares correctly as a string.
        return below + 1
    if math.isfinite(above - below) and below == round(below) and above == round(above):
        return above
    return choose_round_midpoint(below, above)


def _build_category_axis(feature: Feature, sizes: pl.DataFrame) -> Axis:
    source_encoding, names = feature.expression.encoding, feature.categories
    assert source_encoding and names is not None
    present = sizes.filter(pl.col("bin_0") < source_encoding.size).sort(-(pl.col("n_pos") + pl.col("n_neg")), "bin_0")
    frequent_codes = np.sort(present["bin_0"].to_numpy()[:MAX_CATEGORIES])
    # The less frequent categories share one extra bin, which has no condition.
    codes = np.where(
        np.isin(source_encoding.codes, frequent_codes),
        frequent_codes.searchsorted(source_encoding.codes),
        len(frequent_codes),
    )
    encoding = CategoryEncoding(
        source_encoding.field,
        source_encoding.distinct_values,
        np.where(source_encoding.codes == NO_VALUE, NO_VALUE, codes),
        len(frequent_codes) + 1,
    )
    conditions = [Condition(feature.name, category=name) for name in names.gather(frequent_codes)]
    members = np.delete(np.eye(len(frequent_codes) + 2, dtype=bool), len(frequent_codes), axis=0)
    return Axis(
        Binning(replace(feature.expression, encoding=encoding)), [*conditions, Condition(feature.name)], members
    )


def build_condition_axis(condition: Condition, feature: Feature) -> Axis:
    """Return an axis with the fewest bins that can evaluate `condition`."""
    encoding = condition.build_encoding(feature)
    if encoding.edges is not None:
        return Axis(Binning(feature.expression, encoding.edges), [condition], encoding.codes[None] == 1)
    return Axis(Binning(replace(feature.expression, encoding=encoding)), [condition], np.array([[False, True, False]]))

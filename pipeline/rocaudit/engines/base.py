"""The engine interface, and the types that describe a query to it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from rocaudit.engines.aggregates import (
    CROSS_PRODUCTS,
    WITHIN_CLASS_PRODUCTS,
    Array,
    Placements,
    QuantileLevels,
    QuantileRanks,
    RocVertexBatch,
    ScoreLevels,
    SegmentCounts,
)
from rocaudit.engines.categories import encode_distinct_values
from rocaudit.engines.histograms import JointBinCounts, QuantileHistogram
from rocaudit.sources.fields import Field

NO_VALUE = -1  # the code of a missing label or grade
OTHER_LABEL = -2
_MAX_CACHED_QUERIES = 4  # quantile levels are requested soon after the ROC vertices, if at all


@dataclass(frozen=True, eq=False)
class CategoryEncoding:
    """An integer code for each distinct value of a field or, if `edges` is set, for each numeric bin."""

    field: Field
    distinct_values: pl.Series
    codes: Array
    size: int
    edges: Array | None = None  # if set, `distinct_values` is unused and the last code is for missing values

    @cached_property
    def tokens(self) -> Array:
        """The token of each distinct value, as stored in a table's column (see `categories`)."""
        return encode_distinct_values(self.distinct_values, self.field).astype(np.intp)

    @property
    def null_code(self) -> int:
        if not self.distinct_values.has_nulls():
            return NO_VALUE
        return int(self.codes[self.distinct_values.is_null().arg_true()[0]])


@dataclass(frozen=True)
class ValueExpression:
    """A number for each row: (the value of `field`, or its code in `encoding`, minus `minus`) * `scale`."""

    field: Field
    scale: float = 1.0
    encoding: CategoryEncoding | None = None
    minus: Field | None = None

    @property
    def is_zero(self) -> bool:
        """Whether the value is 0, and never missing, in every row. A query that needs no score uses this."""
        return self.scale == 0


@dataclass(frozen=True, eq=False)
class Binning:
    """A bin for each row: the number of `edges` at or below its value or, without edges, its code.

    Missing values go to the last bin.
    """

    expression: ValueExpression
    edges: Array | None = None  # ascending

    @property
    def size(self) -> int:
        if self.edges is not None:
            return len(self.edges) + 2
        assert self.expression.encoding
        return self.expression.encoding.size + 1


# Additional unweighted sums over the cases, by name. Each sums a product of expressions; a missing factor adds 0.
type Products = Mapping[str, Sequence[ValueExpression]]


@dataclass(frozen=True)
class RowSchema:
    """What each row represents: one case, a count of cases, or a count for each class.

    Without `outcome` or per-class counts, every case is a negative.
    """

    outcome: CategoryEncoding | None = None
    count: ValueExpression | None = None
    pos_count: ValueExpression | None = None
    neg_count: ValueExpression | None = None
    weight: ValueExpression | None = None  # at most 1
    cluster: Field | None = None
    outcome_status: CategoryEncoding | None = None  # each row's RowStatus, as reported by the source
    # Distinguishes RowStatus.FUTURE from RowStatus.FILTERED. None if no row is scored after --as-of.
    future: CategoryEncoding | None = None
    case_count: float = 0  # the total of the counts, if there are any

    @property
    def is_plain(self) -> bool:
        return not (self.count or self.pos_count or self.weight)


@dataclass(frozen=True)
class ScoreQuery:
    """One score, oriented so that higher is positive, over one breakdown."""

    row_schema: RowSchema
    score: ValueExpression
    keys: tuple[CategoryEncoding, ...] = ()
    positive: int = 1
    negative: int | None = 0  # None: every other class
    required_values: tuple[ValueExpression, ...] = ()  # other scores that a row must have

    @property
    def strides(self) -> list[int]:
        """The multiplier of each key's code. A segment's number is the sum of the codes times the strides."""
        return [math.prod(key.size for key in self.keys[index + 1 :]) for index in range(len(self.keys))]

    @property
    def expressions(self) -> list[ValueExpression]:
        """Every numeric expression that the query evaluates."""
        row_schema = self.row_schema
        multipliers = (row_schema.count, row_schema.pos_count, row_schema.neg_count, row_schema.weight)
        return [self.score, *self.required_values, *filter(None, multipliers)]

    @property
    def encodings(self) -> list[CategoryEncoding]:
        """Every category encoding that the query uses."""
        grade_encodings = [expression.encoding for expression in self.expressions]
        status = self.row_schema.outcome_status or self.row_schema.future
        return list(filter(None, (self.row_schema.outcome, status, *self.keys, *grade_encodings)))

    def collect_fields(self, extra_expressions: Iterable[ValueExpression] = ()) -> set[Field]:
        """Return every field that the query or `extra_expressions` read."""
        fields = {self.row_schema.cluster, *(encoding.field for encoding in self.encodings)}
        for expression in (*self.expressions, *extra_expressions):
            fields |= {expression.field, expression.minus}
        return set(filter(None, fields))


@dataclass(frozen=True)
class Constraint:
    """A requirement on an expression: not missing or, if `bounds` is set, within them wherever it is present."""

    expression: ValueExpression
    bounds: tuple[float, float] | None = None
    is_integer: bool = False
    outcome: CategoryEncoding | None = None  # if set, rows with a negative code in it are exempt

    @property
    def covers_filtered_rows(self) -> bool:
        """Whether rows that --where drops are checked too. They are still counted, so their counts must be valid."""
        return bool(self.bounds) and self.expression.field.kind == "count"


@dataclass(frozen=True)
class ConstraintResult:
    violation_count: int
    max_value: float = 0.0  # `max_value` and `total` are set only for constraints with bounds
    total: float = 0.0


class Engine(ABC):
    """The aggregations that every engine computes over a table's rows."""

    name: str
    row_count: int

    def __init__(self) -> None:
        self.prefetched_ranks: QuantileRanks = ()
        self._quantile_level_cache: dict[ScoreQuery, QuantileLevels] = {}

    def prefetch_quantile_levels(self, ranks: QuantileRanks) -> None:
        """Make `map_roc_vertices` also collect the quantile levels at the integer `ranks`, in the same sort."""
        self.prefetched_ranks = ranks
        self._quantile_level_cache.clear()

    def cache_quantile_levels(self, query: ScoreQuery, quantile_levels: QuantileLevels) -> None:
        """Store the quantile levels of `query` at `prefetched_ranks`, evicting the oldest entry if needed."""
        self._quantile_level_cache[query] = quantile_levels
        if len(self._quantile_level_cache) > _MAX_CACHED_QUERIES:
            oldest = next(iter(self._quantile_level_cache))
            del self._quantile_level_cache[oldest]

    def get_quantile_levels(self, query: ScoreQuery, ranks: QuantileRanks) -> QuantileLevels:
        """Return the levels that span `ranks`, from the cache if possible. The result may include other levels."""
        if query in self._quantile_level_cache and set(ranks) <= set(self.prefetched_ranks):
            return self._quantile_level_cache[query]
        return self.compute_quantile_levels(query, ranks)

    @abstractmethod
    def get_distinct_values(self, field: Field) -> pl.Series:
        """Return a categorical field's distinct strings, including null. It may stop once past the limit."""

    @abstractmethod
    def check_constraints(self, constraints: Sequence[Constraint]) -> list[ConstraintResult]:
        """Return the result of each constraint over the rows that --where keeps."""

    @abstractmethod
    def count_duplicates(self, fields: Sequence[Field]) -> tuple[int, tuple[object, ...]]:
        """Return the number of kept rows that repeat an earlier row's `fields`, and the smallest repeated key."""

    @abstractmethod
    def aggregate_counts(self, keys: Sequence[Field], counts: Sequence[Field]) -> Iterator[pl.DataFrame]:
        """Group the kept rows that have valid counts, not all zero, by `keys`. Yield at least one batch of groups.

        The columns are the keys' aliases, `row_count`, `min_row_size` and `max_row_size` (of a row's sum of `counts`),
        and each count's alias with `_sum`, `_max`, `_min` (of its positive values) and `_squares` (their sum).
        It must be called before any method that takes a query, since those may reorder the rows.
        """

    @abstractmethod
    def count_segments(self, query: ScoreQuery) -> SegmentCounts:
        """Return each segment's class sizes and exclusion counts."""

    @abstractmethod
    def map_roc_vertices[T](
        self, query: ScoreQuery, process_batch: Callable[[RocVertexBatch], T]
    ) -> tuple[list[T], Array]:
        """Return `process_batch` of each vertex batch, in order, and each segment's Σ(g³ - g) over tied negatives."""

    @abstractmethod
    def get_score_levels(self, query: ScoreQuery) -> ScoreLevels:
        """Return every distinct score of each segment, with each class's weight at it."""

    @abstractmethod
    def compute_quantile_levels(self, query: ScoreQuery, ranks: QuantileRanks) -> QuantileLevels:
        """Compute the levels that span `ranks` in a separate pass, without the cache."""

    @abstractmethod
    def sum_by_band(self, query: ScoreQuery, banding: Array | ValueExpression, include_powers: bool) -> pl.DataFrame:
        """Return a row for each non-empty band: `segment`, `band`, `low`, `high`, BAND_SUMS and other applicable
        sums.

        `banding` is either an encoded grade, whose missing values form the last band, or a NaN-padded row of
        edges for each segment. With edges, a case's band is the number of edges at or below its score.
        """

    @abstractmethod
    def sum_by_cluster(self, query: ScoreQuery, banding: Array | ValueExpression) -> pl.DataFrame:
        """Return a row for each non-empty band: `segment`, `band` and CLUSTER_SUMS, with the score as p.

        A cluster that spans several bands counts as a separate cluster in each.
        """

    @abstractmethod
    def sum_placements(self, query: ScoreQuery, versus: ValueExpression | None = None) -> Placements:
        """Return the placement sums of the query's score or, if `versus` is given, of the two scores' difference."""

    @abstractmethod
    def compute_crosstabs(
        self, query: ScoreQuery, tables: Sequence[Sequence[Binning]], products: Products | None = None
    ) -> list[pl.DataFrame]:
        """Return a frame for each of `tables`, with a row for each non-empty cell, in order.

        The columns are `segment`, `bin_0`, `bin_1` and so on, BAND_SUMS, `w2` if there are weights, and
        `products`.
        """

    @abstractmethod
    def compute_quantile_histograms(
        self, query: ScoreQuery, expressions: Sequence[ValueExpression], bin_count: int
    ) -> list[QuantileHistogram]:
        """Return each expression's histogram over all segments, exact at the cuts into `bin_count` equal weights."""

    @abstractmethod
    def count_joint_bins(self, query: ScoreQuery, binnings: Sequence[Binning]) -> Iterator[JointBinCounts]:
        """Yield each combination of bins that occurs, over all segments, exactly once and in no defined order."""


def compute_weight_scale(max_weight: float) -> float:
    """Return the power of two that scales `max_weight` to at most 1. It prevents overflow without rounding."""
    _, exponent = math.frexp(max_weight)
    return math.ldexp(1, -max(exponent, -1000))


def get_band_count(banding: Array | ValueExpression) -> int:
    """Return the number of bands in `Engine.sum_by_band`: the number of grades or edges, plus one."""
    if isinstance(banding, ValueExpression):
        assert banding.encoding
        return banding.encoding.size + 1
    return int(banding.shape[1]) + 1


def build_placements(segments: Array, sums: Mapping[str, Array], segment_count: int) -> Placements:
    """Scatter the `sums` of `segments` into arrays of length `segment_count`. Absent sums are zero."""

    def scatter_sums(name: str) -> Array:
        values = np.zeros(segment_count)
        values[segments] = sums.get(name, 0)
        return values

    products = {name: scatter_sums(name) for name in WITHIN_CLASS_PRODUCTS + CROSS_PRODUCTS}
    totals = {name: scatter_sums(name) for name in ("auc", "auc_versus", "units", "units_pos", "units_neg")}
    return Placements(products=products, **totals)

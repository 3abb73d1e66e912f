"""The SQL engine: the window queries in `sql/`, run by DuckDB, PostgreSQL or Spark."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from rocaudit import limits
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
    compute_exclusive_cumsum,
    compute_tie_terms,
    find_run_starts,
)
from rocaudit.engines.base import (
    Binning,
    Constraint,
    ConstraintResult,
    Engine,
    Products,
    ScoreQuery,
    ValueExpression,
    build_placements,
    get_band_count,
)
from rocaudit.engines.batching import (
    Columns,
    concatenate_columns,
    create_empty_quantile_levels,
    filter_columns,
    map_vertex_batches,
    rebatch_columns,
)
from rocaudit.engines.errors import get_distinct_limit, make_segment_limit_error
from rocaudit.engines.exclusions import RowStatus
from rocaudit.engines.histograms import JointBinCounts, QuantileHistogram
from rocaudit.engines.sql import binning
from rocaudit.engines.sql.buckets import BucketInterval, compute_bucket_intervals
from rocaudit.engines.sql.statements import StatementRenderer
from rocaudit.errors import InputError, RunError
from rocaudit.messages import OptionName
from rocaudit.sources.databases.base import SqlSource
from rocaudit.sources.fields import Field

BUCKET_ROWS = 100_000  # the target maximum rows per window, unless `window_rows` allows more
_MIN_BUCKET_ROWS = 100  # per bucket of an average segment; smaller buckets cost more to merge than they save
_LEVEL_BYTES = 400  # for each row of the full threshold table
# Ranking rows puts all tied rows in one partition, so it is used only if nearly all scores are distinct.
_MIN_DISTINCT_SHARE = 0.95
_SAMPLE_SIZE = 20_000


class _ScoreSample(NamedTuple):
    scores: Array  # distinct
    has_few_ties: bool


class SqlEngine(Engine):
    def __init__(
        self, name: str, database: SqlSource, fields: Sequence[Field], memory_bytes: int, window_rows: int | None = None
    ) -> None:
        """`window_rows` is the maximum number of rows of a segment that is ranked in a single window."""
        super().__init__()
        database.configure_session()
        self.name = name
        self._database = database
        self._window_rows = window_rows or BUCKET_ROWS
        self._max_levels = memory_bytes // _LEVEL_BYTES
        self._sql = StatementRenderer(database, fields)
        self._segment_count_cache: dict[ScoreQuery, SegmentCounts] = {}
        self._samples: dict[ScoreQuery, _ScoreSample] = {}
        self.row_count = int(pl.concat(database.fetch_batches(self._sql.render_step("row_count", 0), 1)).item())

    def get_distinct_values(self, field: Field) -> pl.Series:
        distinct = self._database.get_known_distinct_values(field)
        if distinct is None:
            max_rows = get_distinct_limit(field) + 1
            distinct = self._fetch_frame("distinct_values", max_rows, column=field.alias, limit=max_rows)
        return self._sql.lookups.register_values(field, distinct)

    def check_constraints(self, constraints: Sequence[Constraint]) -> list[ConstraintResult]:
        results = dict.fromkeys(constraints, ConstraintResult(0))
        if unverified := list(filter(self._may_be_violated, results)):
            row = self._fetch_frame("constraint_violations", 1, constraints=unverified).row(0, named=True)
            for index, constraint in enumerate(unverified, 1):
                results[constraint] = ConstraintResult(
                    *(row[f"{name}_{index}"] or 0 for name in ("violation_count", "max_value", "total"))
                )
        return [results[constraint] for constraint in constraints]

    def _may_be_violated(self, constraint: Constraint) -> bool:
        return (
            bool(constraint.bounds or constraint.expression.encoding)
            or constraint.expression.field not in self._database.non_null_fields
        )

    def count_duplicates(self, fields: Sequence[Field]) -> tuple[int, tuple[object, ...]]:
        duplicates = self._fetch_frame("duplicate_ids", 1, columns=[field.alias for field in fields])
        if not duplicates.height:
            return 0, ()
        count, *min_key = duplicates.row(0)
        return int(count), tuple(min_key)

    def aggregate_counts(self, keys: Sequence[Field], counts: Sequence[Field]) -> Iterator[pl.DataFrame]:
        return self._fetch_batches(
            "count_groups",
            self.row_count if any(field.kind != "label" for field in keys) else 1,
            key_columns=[field.alias for field in keys],
            count_columns=[field.alias for field in counts],
            max_count=limits.MAX_EXACT_INTEGER,
        )

    def count_segments(self, query: ScoreQuery) -> SegmentCounts:
        if query not in self._segment_count_cache:
            self._segment_count_cache[query] = self._query_segment_counts(query)
        return self._segment_count_cache[query]

    def _query_segment_counts(self, query: ScoreQuery) -> SegmentCounts:
        max_rows = len(RowStatus) * limits.MAX_SEGMENTS + 1
        counts = self._fetch_frame(
            "segment_counts", min(max_rows, self.row_count), query=query, limit=max_rows
        ).fill_null(0)
        numbers, segment = np.unique(counts["segment"].to_numpy(), return_inverse=True)
        if len(numbers) > limits.MAX_SEGMENTS:
            raise make_segment_limit_error([key.field.column for key in query.keys])
        if counts["n_rows"].sum() != self.row_count:
            raise _make_nondeterministic_source_error()

        def sum_by_segment_and_status(name: str) -> Array:
            sums = np.zeros((len(numbers), len(RowStatus)))
            sums[segment, counts["row_status"].to_numpy()] = counts[name].to_numpy()
            return sums

        n_pos, n_neg = pos, neg = sum_by_segment_and_status("n_pos"), sum_by_segment_and_status("n_neg")
        if query.row_schema.weight:
            pos, neg = sum_by_segment_and_status("pos"), sum_by_segment_and_status("neg")
        return SegmentCounts(
            numbers=numbers,
            n_pos=n_pos[:, RowStatus.USED],
            n_neg=n_neg[:, RowStatus.USED],
            pos=pos[:, RowStatus.USED],
            neg=neg[:, RowStatus.USED],
            excluded=(n_pos + n_neg)[:, : RowStatus.USED],
            rows=sum_by_segment_and_status("n_rows").sum(axis=0).astype(np.int64),
        )

    def map_roc_vertices[T](
        self, query: ScoreQuery, process_batch: Callable[[RocVertexBatch], T]
    ) -> tuple[list[T], Array]:
        segment_counts = self.count_segments(query)
        tie_totals = np.zeros(len(segment_counts))
        cumulative_pos = np.zeros(len(segment_counts))
        quantile_levels = [create_empty_quantile_levels()]

        def iterate_parts() -> Iterator[Columns]:
            for levels in self._fetch_relevant_levels(query):
                if self.prefetched_ranks:
                    quantile_levels.append(_select_quantile_levels(levels))
                np.add.at(tie_totals, levels["segment"], compute_tie_terms(levels["neg"]))
                yield filter_columns(levels, levels["pos"] > 0)

        def add_positives_below() -> Iterator[Columns]:
            for vertices in rebatch_columns(iterate_parts()):
                vertices.pop("quantile_below", None)
                segment, pos = vertices["segment"], vertices["pos"]
                vertices["pos_below"] = (
                    compute_exclusive_cumsum(pos, find_run_starts(segment)) + cumulative_pos[segment]
                )
                np.maximum.at(cumulative_pos, segment, vertices["pos_below"] + pos)
                yield vertices

        results = map_vertex_batches(add_positives_below(), process_batch)
        tolerance = 1e-9 if query.row_schema.weight else 0
        if not np.allclose(cumulative_pos, segment_counts.pos, rtol=tolerance, atol=0):
            raise _make_nondeterministic_source_error()
        if self.prefetched_ranks:
            self.cache_quantile_levels(query, QuantileLevels(**concatenate_columns(quantile_levels)))
        return results, tie_totals

    def _fetch_relevant_levels(self, query: ScoreQuery) -> Iterator[Columns]:
        """Yield the levels that have a positive, tied negatives or one of `prefetched_ranks`."""
        segment_counts, ranks = self.count_segments(query), self.prefetched_ranks
        context: dict[str, Any] = {
            "ranks": ranks,
            "intervals": self._get_intervals_if_large(query, query.score),
            "should_rank_rows": query.row_schema.is_plain and self._get_score_sample(query, query.score).has_few_ties,
        }
        if ranks and not context["intervals"]:
            context["totals"] = self._create_segment_table(query, {"total": segment_counts.pos + segment_counts.neg})
        max_rows = 2 * segment_counts.n_pos.sum() + _get_max_quantile_levels(segment_counts, ranks)
        return self._fetch_segment_batches("roc_vertices", query, max_rows, **context)

    def compute_quantile_levels(self, query: ScoreQuery, ranks: QuantileRanks) -> QuantileLevels:
        intervals = []
        if self.row_count > BUCKET_ROWS:
            intervals = self._get_bucket_intervals(query, query.score)
        max_rows = _get_max_quantile_levels(self.count_segments(query), ranks)
        return QuantileLevels(
            **self._fetch_columns("quantile_levels", query, max_rows, intervals=intervals, ranks=ranks)
        )

    def get_score_levels(self, query: ScoreQuery) -> ScoreLevels:
        max_rows = self._max_levels
        levels = ScoreLevels(**self._fetch_columns("score_levels", query, max_rows + 1, limit=max_rows + 1))
        if len(levels.score) > max_rows:
            raise InputError(
                t"The full threshold table has more than {max_rows:,} rows, which would not fit in memory. Ask for "
                t"{OptionName('threshold')}, {OptionName('best', True)} or {OptionName('gains', True)}, or round the "
                t"score in a {OptionName('query')}."
            )
        return levels

    def sum_by_band(self, query: ScoreQuery, banding: Array | ValueExpression, include_powers: bool) -> pl.DataFrame:
        return self._fetch_band_sums("band_sums", query, banding, include_powers=include_powers)

    def sum_by_cluster(self, query: ScoreQuery, banding: Array | ValueExpression) -> pl.DataFrame:
        return self._fetch_band_sums("cluster_sums", query, banding)

    def _fetch_band_sums(
        self, step: str, query: ScoreQuery, banding: Array | ValueExpression, **context: Any
    ) -> pl.DataFrame:
        if isinstance(banding, ValueExpression):
            context["grade"] = banding
        else:
            context |= self._render_edges(query, np.sort(banding, axis=1))
        max_rows = len(self.count_segments(query)) * get_band_count(banding)
        return pl.DataFrame(self._fetch_columns(step, query, max_rows, **context))

    def _render_edges(self, query: ScoreQuery, edges: Array) -> dict[str, Any]:
        """Return the template context for ascending `edges`: literals if all segments share them, else a table."""
        first_edges = edges[0]
        if np.array_equal(edges, np.broadcast_to(first_edges, edges.shape), equal_nan=True):
            return {"edges": self._sql.render_numbers(first_edges[~np.isnan(first_edges)])}
        columns = {f"edge_{index}": column for index, column in enumerate(edges.T)}
        return {"edges": list(columns), "edge_table": self._create_segment_table(query, columns)}

    def compute_crosstabs(
        self, query: ScoreQuery, tables: Sequence[Sequence[Binning]], products: Products | None = None
    ) -> list[pl.DataFrame]:
        return binning.compute_crosstabs(
            self._fetch_batches, query, self.count_segments(query).numbers, tables, products or {}
        )

    def compute_quantile_histograms(
        self, query: ScoreQuery, expressions: Sequence[ValueExpression], bin_count: int
    ) -> list[QuantileHistogram]:
        return binning.compute_quantile_histograms(self._fetch_batches, query, self.row_count, expressions, bin_count)

    def count_joint_bins(self, query: ScoreQuery, binnings: Sequence[Binning]) -> Iterator[JointBinCounts]:
        return binning.count_joint_bins(self._fetch_batches, query, self.row_count, binnings)

    def sum_placements(self, query: ScoreQuery, versus: ValueExpression | None = None) -> Placements:
        segment_count = len(self.count_segments(query))
        context: dict[str, Any] = {
            "intervals": self._get_intervals_if_large(query, query.score),
            "products": WITHIN_CLASS_PRODUCTS,
        }
        if versus:
            context |= {"versus": versus, "versus_intervals": self._get_intervals_if_large(query, versus)}
        if query.row_schema.cluster:
            context["products"] += CROSS_PRODUCTS
        sums = self._fetch_columns("placement_sums", query, segment_count, **context)
        return build_placements(sums["segment"], sums, segment_count)

    def _get_score_sample(self, query: ScoreQuery, score: ValueExpression) -> _ScoreSample:
        """Return a cached sample of the distinct values of `score`, shared by all its breakdowns."""
        unsegmented = replace(query, score=score, keys=())
        if unsegmented not in self._samples:
            sampling_step = max(self.row_count // _SAMPLE_SIZE, 1)
            scores = self._fetch_frame(
                "score_sample", 4 * _SAMPLE_SIZE, query=unsegmented, sampling_step=sampling_step
            )["score"].to_numpy()
            self._samples[unsegmented] = _ScoreSample(
                scores, has_few_ties=len(scores) * sampling_step > _MIN_DISTINCT_SHARE * self.row_count
            )
        return self._samples[unsegmented]

    def _get_bucket_intervals(self, query: ScoreQuery, score: ValueExpression) -> list[BucketInterval]:
        """Return intervals whose buckets each fit a window. Few segments get more buckets, which sort faster."""
        min_buckets = math.ceil(self.row_count / BUCKET_ROWS)
        preferred_buckets = self.row_count // (_MIN_BUCKET_ROWS * len(self.count_segments(query)))
        return compute_bucket_intervals(
            self._get_score_sample(query, score).scores, max(min_buckets, preferred_buckets)
        )

    def _get_intervals_if_large(self, query: ScoreQuery, score: ValueExpression) -> list[BucketInterval]:
        """Return bucket intervals if a segment is too large for one window, and otherwise an empty list."""
        segment_counts = self.count_segments(query)
        if min(self.row_count, (segment_counts.n_pos + segment_counts.n_neg).max()) <= self._window_rows:
            return []
        return self._get_bucket_intervals(query, score)

    def _create_segment_table(self, query: ScoreQuery, columns: Columns) -> str:
        """Register a table with `columns` and a row for each segment, and return its SQL. NaN becomes null."""
        table = pl.DataFrame({"segment": self.count_segments(query).numbers} | columns, nan_to_null=True)
        return self._database.register_frame(table)

    def _fetch_batches(self, step: str, max_rows: float, **context: Any) -> Iterator[pl.DataFrame]:
        """Run the template `step` and yield its result, which is expected to have at most `max_rows` rows."""
        if context.get("query") in self._segment_count_cache:
            context["every_row_is_used"] = (
                self._segment_count_cache[context["query"]].rows[RowStatus.USED] == self.row_count
            )
        return self._database.fetch_batches(self._sql.render_step(step, self.row_count, **context), max_rows)

    def _fetch_frame(self, step: str, max_rows: float, **context: Any) -> pl.DataFrame:
        return pl.concat(self._fetch_batches(step, max_rows, **context))

    def _fetch_segment_batches(
        self, step: str, query: ScoreQuery, max_rows: float, **context: Any
    ) -> Iterator[Columns]:
        """Yield the result of `step` in batches, with segment numbers converted to indices in `SegmentCounts`."""
        numbers = self.count_segments(query).numbers
        for batch in self._fetch_batches(step, min(max_rows, self.row_count), query=query, **context):
            columns = {column.name: column.to_numpy() for column in batch}
            yield columns | {"segment": numbers.searchsorted(columns["segment"])}

    def _fetch_columns(self, step: str, query: ScoreQuery, max_rows: float, **context: Any) -> Columns:
        return concatenate_columns(list(self._fetch_segment_batches(step, query, max_rows, **context)))


def _get_max_quantile_levels(segment_counts: SegmentCounts, ranks: QuantileRanks) -> int:
    """Return an upper bound on the number of levels: a rank between two levels selects both."""
    return 2 * len(ranks) * len(segment_counts)


def _select_quantile_levels(levels: Columns) -> Columns:
    """Return the fields of `QuantileLevels` for the `levels` that span a requested rank."""
    selected = filter_columns(levels, ~np.isnan(levels["quantile_below"]))
    return {
        "segment": selected["segment"],
        "score": selected["score"],
        "below": selected["quantile_below"],
        "size": selected["pos"] + selected["neg"],
    }


def _make_nondeterministic_source_error() -> RunError:
    return RunError(
        t"The source returned different rows on two reads, as with random() or LIMIT without ORDER BY. Make the "
        t"query deterministic, or read it once with {OptionName('engine', 'duckdb')}."
    )

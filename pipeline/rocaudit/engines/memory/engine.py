"""The polars engine: polars reads and types the columns, and NumPy sorts and counts them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, replace

import numpy as np
import polars as pl

from rocaudit.engines.aggregates import (
    CLUSTER_SUMS,
    Array,
    Placements,
    QuantileLevels,
    QuantileRanks,
    RocVertexBatch,
    ScoreLevels,
    SegmentCounts,
    compute_tie_terms,
)
from rocaudit.engines.base import (
    Binning,
    CategoryEncoding,
    Constraint,
    ConstraintResult,
    Engine,
    Products,
    ScoreQuery,
    ValueExpression,
    build_placements,
)
from rocaudit.engines.batching import Columns, concatenate_columns, create_empty_quantile_levels, map_vertex_batches
from rocaudit.engines.categories import CategoryRegistry
from rocaudit.engines.histograms import JointBinCounts, QuantileHistogram
from rocaudit.engines.memory import binning, placements, row_evaluation, sorting
from rocaudit.engines.memory.band_sums import build_band_table, compute_band_sums, compute_cluster_sums, list_sum_names
from rocaudit.engines.memory.count_groups import aggregate_counts
from rocaudit.engines.memory.gathering import GatheredRows, WorkColumns
from rocaudit.engines.memory.partitioning import PartitionIndex
from rocaudit.engines.memory.ranking import RankedRows
from rocaudit.engines.memory.segments import Segments, find_segments
from rocaudit.engines.memory.table import Block, ColumnTable
from rocaudit.runtime.concurrency import map_threaded, map_threaded_lazy
from rocaudit.sources.fields import FILTER_COLUMN, Field


class MemoryEngine(Engine):
    name = "polars"

    def __init__(self, table: ColumnTable, categories: CategoryRegistry) -> None:
        super().__init__()
        table.finish_loading()
        self.row_count = table.row_count
        self._table = table
        self._categories = categories
        self._segments: dict[tuple[CategoryEncoding, ...], Segments] = {}
        self._last_index: PartitionIndex | None = None

    def get_distinct_values(self, field: Field) -> pl.Series:
        return self._categories.get_distinct_values(field)

    def check_constraints(self, constraints: Sequence[Constraint]) -> list[ConstraintResult]:
        return [self._check_constraint(constraint) for constraint in constraints]

    def _check_constraint(self, constraint: Constraint) -> ConstraintResult:
        if not constraint.bounds and not row_evaluation.may_be_missing(constraint.expression, self._table):
            return ConstraintResult(0)

        def check_block(block: Block) -> ConstraintResult:
            values = row_evaluation.get_constrained_values(constraint, block)
            with np.errstate(all="ignore"):
                violation_count = int(np.count_nonzero(row_evaluation.find_violations(constraint, values)))
                return ConstraintResult(violation_count, float(values.max()), float(values.sum()))

        parts = map_threaded(check_block, self._table.list_blocks())
        return ConstraintResult(
            violation_count=sum(part.violation_count for part in parts),
            max_value=max(part.max_value for part in parts),
            total=sum(part.total for part in parts),
        )

    def count_duplicates(self, fields: Sequence[Field]) -> tuple[int, tuple[object, ...]]:
        aliases = [field.alias for field in fields]
        identities = self._table.get_identities()
        kept = identities.lazy()
        if FILTER_COLUMN in identities:
            kept = kept.filter(FILTER_COLUMN)
        duplicates = kept.group_by(aliases).len().filter(pl.col("len") > 1).collect()
        if not duplicates.height:
            return 0, ()
        min_key = duplicates.select(aliases).sort(aliases, nulls_last=True).row(0)
        return int(duplicates["len"].sum()) - duplicates.height, min_key

    def aggregate_counts(self, keys: Sequence[Field], counts: Sequence[Field]) -> Iterator[pl.DataFrame]:
        return aggregate_counts(self._table, keys, counts)

    def count_segments(self, query: ScoreQuery) -> SegmentCounts:
        return self._get_partition_index(query).segment_counts

    def map_roc_vertices[T](
        self, query: ScoreQuery, process_batch: Callable[[RocVertexBatch], T]
    ) -> tuple[list[T], Array]:
        partition_index = self._get_partition_index(query)
        totals = partition_index.segment_counts.pos + partition_index.segment_counts.neg
        tie_totals = np.zeros(len(totals))
        ranks = self.prefetched_ranks
        quantile_levels = [create_empty_quantile_levels()]

        def count_range(rows: GatheredRows) -> tuple[Columns, Columns, Columns | None]:
            ordered = sorting.sort_rows(rows)
            range_levels = ordered.compute_quantile_levels(totals[rows.segments], ranks) if ranks else None
            return *ordered.compute_roc_vertices(), range_levels

        def iterate_parts() -> Iterator[Columns]:
            for vertices, ties, range_levels in _map_ranges(partition_index, count_range):
                np.add.at(tie_totals, ties["segment"], compute_tie_terms(ties["size"]))
                if range_levels:
                    quantile_levels.append(range_levels)
                yield vertices

        results = map_vertex_batches(iterate_parts(), process_batch)
        if ranks:
            self.cache_quantile_levels(query, QuantileLevels(**concatenate_columns(quantile_levels)))
        return results, tie_totals

    def compute_quantile_levels(self, query: ScoreQuery, ranks: QuantileRanks) -> QuantileLevels:
        partition_index = self._get_partition_index(query)
        totals = partition_index.segment_counts.pos + partition_index.segment_counts.neg

        def find_levels(rows: GatheredRows) -> Columns:
            segment_totals = totals[rows.segments]
            # Most ranges of a large segment contain no requested rank, and need no sorting.
            if query.row_schema.is_plain and not len(sorting.find_quantile_rows(rows, segment_totals, ranks)[0]):
                return create_empty_quantile_levels()
            return sorting.sort_rows(rows).compute_quantile_levels(segment_totals, ranks)

        return QuantileLevels(
            **_concatenate_ranges(partition_index, find_levels, [field.name for field in fields(QuantileLevels)])
        )

    def get_score_levels(self, query: ScoreQuery) -> ScoreLevels:
        names = [field.name for field in fields(ScoreLevels)]
        return ScoreLevels(
            **_concatenate_ranges(
                self._get_partition_index(query), lambda rows: RankedRows(rows).get_score_levels(), names
            )
        )

    def sum_by_band(self, query: ScoreQuery, banding: Array | ValueExpression, include_powers: bool) -> pl.DataFrame:
        names = ["segment_band", "low", "high", *list_sum_names(query.row_schema, include_powers)]
        parts = _concatenate_ranges(
            self._get_partition_index(query, banding),
            lambda rows: compute_band_sums(rows, banding, include_powers),
            names,
        )
        return build_band_table(parts, banding)

    def sum_by_cluster(self, query: ScoreQuery, banding: Array | ValueExpression) -> pl.DataFrame:
        assert query.row_schema.cluster
        partition_index = self._get_partition_index(
            _replace_score(query, ValueExpression(query.row_schema.cluster)), banding
        )
        parts = _concatenate_ranges(
            partition_index,
            lambda rows: compute_cluster_sums(rows, query.score, banding),
            ["segment_band", *CLUSTER_SUMS],
        )
        return build_band_table(parts, banding)

    def compute_crosstabs(
        self, query: ScoreQuery, tables: Sequence[Sequence[Binning]], products: Products | None = None
    ) -> list[pl.DataFrame]:
        return binning.compute_crosstabs(self._table, query, self._get_segments(query), tables, products or {})

    def compute_quantile_histograms(
        self, query: ScoreQuery, expressions: Sequence[ValueExpression], bin_count: int
    ) -> list[QuantileHistogram]:
        return binning.compute_quantile_histograms(self._table, query, expressions, bin_count)

    def count_joint_bins(self, query: ScoreQuery, binnings: Sequence[Binning]) -> Iterator[JointBinCounts]:
        return binning.count_joint_bins(self._table, query, binnings)

    def sum_placements(self, query: ScoreQuery, versus: ValueExpression | None = None) -> Placements:
        """Each pass partitions the rows by one column. Work columns pass the placements to the next pass."""
        cluster = query.row_schema.cluster
        first_index = self._get_partition_index(_replace_score(query, versus) if versus else query)
        table, segment_count = first_index.table, len(first_index.segment_counts)
        work_columns = WorkColumns("placement", "placement_pos" if query.row_schema.pos_count else "placement")
        sums: dict[str, Array] = defaultdict(lambda: np.zeros(segment_count))

        def accumulate_sums(
            partition_index: PartitionIndex, process_range: Callable[[GatheredRows, SegmentCounts], Columns]
        ) -> None:
            for segments, part in _map_ranges(
                partition_index, lambda rows: (rows.segments, process_range(rows, partition_index.segment_counts))
            ):
                for name, values in part.items():
                    sums[name][segments] += values

        def compute_challenger_placements(rows: GatheredRows, segment_counts: SegmentCounts) -> Columns:
            row_placements = placements.compute_placements(rows, segment_counts)
            rows.write_work_columns(work_columns, row_placements)
            return {
                "auc_versus": placements.compute_auc_terms(
                    rows, placements.compute_shares(rows, segment_counts), row_placements
                )
            }

        def compute_champion_placements(rows: GatheredRows, segment_counts: SegmentCounts) -> Columns:
            row_placements = placements.compute_placements(rows, segment_counts)
            shares = placements.compute_shares(rows, segment_counts)
            range_sums = {"auc": placements.compute_auc_terms(rows, shares, row_placements)}
            if versus:
                row_placements -= rows.read_work_columns(work_columns)
            if not cluster:
                return range_sums | placements.sum_by_case(rows, shares, row_placements)
            rows.write_work_columns(work_columns, row_placements)
            return range_sums

        def sum_clusters(rows: GatheredRows, segment_counts: SegmentCounts) -> Columns:
            return placements.sum_by_cluster(rows, segment_counts, rows.read_work_columns(work_columns))

        with table.add_work_columns(set(work_columns) if versus or cluster else ()):
            if versus:
                accumulate_sums(first_index, compute_challenger_placements)
                accumulate_sums(self._build_partition_index(table, query), compute_champion_placements)
            else:
                accumulate_sums(first_index, compute_champion_placements)
            if cluster:
                accumulate_sums(
                    self._build_partition_index(table, _replace_score(query, ValueExpression(cluster))), sum_clusters
                )
        return build_placements(np.arange(segment_count), sums, segment_count)

    def _get_segments(self, query: ScoreQuery) -> Segments:
        if query.keys not in self._segments:
            self._segments[query.keys] = find_segments(query, self._table)
        return self._segments[query.keys]

    def _get_partition_index(self, query: ScoreQuery, banding: Array | ValueExpression | None = None) -> PartitionIndex:
        """Return the index for `query`, reusing the last one if possible: consecutive calls often share a query."""
        required_fields = query.collect_fields([banding] if isinstance(banding, ValueExpression) else [])
        last_index = self._last_index
        if (
            last_index
            and last_index.query == query
            and all(field.alias in last_index.table.columns for field in required_fields)
        ):
            return last_index
        del last_index
        self._last_index = None  # release its column copies before allocating new ones

        # Always include the grade columns, since their band sums are usually requested next.
        aliases = {field.alias for field in self._table.fields if field in required_fields or field.kind == "grade"}
        if FILTER_COLUMN in self._table.columns:
            aliases.add(FILTER_COLUMN)
        return self._build_partition_index(self._table.get_reorderable_table(aliases), query)

    def _build_partition_index(self, table: ColumnTable, query: ScoreQuery) -> PartitionIndex:
        self._last_index = PartitionIndex(table, query, self._get_segments(query))
        return self._last_index


def _replace_score(query: ScoreQuery, column: ValueExpression) -> ScoreQuery:
    """Return a query that selects the same rows and has `column` as its score."""
    return replace(query, score=column, required_values=(query.score, *query.required_values))


def _map_ranges[T](partition_index: PartitionIndex, process_range: Callable[[GatheredRows], T]) -> Iterator[T]:
    return map_threaded_lazy(
        lambda bucket_range: process_range(GatheredRows(bucket_range)), partition_index.list_ranges()
    )


def _concatenate_ranges(
    partition_index: PartitionIndex, process_range: Callable[[GatheredRows], Columns], names: Sequence[str]
) -> Columns:
    """Concatenate `process_range` of every range. If no row is used, return empty columns called `names`."""
    parts = list(_map_ranges(partition_index, process_range))
    if not parts:
        return dict.fromkeys(names, np.empty(0, np.intp))
    return concatenate_columns(parts)

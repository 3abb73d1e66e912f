"""Crosstabs, histograms and joint bin counts for the memory engine. They do not reorder the table."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product

import numpy as np
import polars as pl

from rocaudit.engines.aggregates import Array, QuantileLevels, sum_by_index
from rocaudit.engines.base import Binning, Products, ScoreQuery, ValueExpression
from rocaudit.engines.batching import Columns, concatenate_columns
from rocaudit.engines.crosstabs import build_crosstab_frame, count_cells, list_sum_names
from rocaudit.engines.histograms import BitField, JointBinCounts, QuantileHistogram, allocate_bit_fields, assign_bins
from rocaudit.engines.memory import row_evaluation
from rocaudit.engines.memory.segments import Segments
from rocaudit.engines.memory.table import Block, ColumnTable
from rocaudit.runtime.concurrency import map_threaded, map_threaded_lazy

_MAX_DENSE_CELLS = 1 << 18  # up to this many, every cell gets a counter; above it, only occupied cells do
_TABLES_PER_PASS = 16  # crosstabs that share one evaluation of each row's class and segment
_JOINT_BIN_BATCH_ROWS = 1 << 17


class UsedRows:
    """The rows of one block that a query does not exclude."""

    def __init__(self, query: ScoreQuery, compute_states: row_evaluation.RowFunction, block: Block) -> None:
        self._row_schema, self._block = query.row_schema, block
        states = compute_states(block)
        used = states < row_evaluation.USED_STATES
        self._used = None if used.all() else np.flatnonzero(used)
        self.positive = self.select_used(states) == 1
        self._bins: dict[Binning, Array] = {}

    def __len__(self) -> int:
        return len(self.positive)

    def select_used(self, per_row: Array) -> Array:
        return per_row if self._used is None else per_row.take(self._used)

    def get_values(self, expression: ValueExpression) -> Array:
        return self.select_used(row_evaluation.evaluate_expression(expression, self._block))

    def get_bins(self, binning: Binning) -> Array:
        if binning not in self._bins:
            self._bins[binning] = self._compute_bins(binning)
        return self._bins[binning]

    def _compute_bins(self, binning: Binning) -> Array:
        if binning.edges is not None:
            return assign_bins(self.get_values(binning.expression), binning.edges)
        encoding = binning.expression.encoding
        assert encoding
        entries = np.where(encoding.codes < 0, binning.size - 1, encoding.codes).astype(
            np.min_scalar_type(binning.size)
        )
        return self.select_used(row_evaluation.make_code_lookup(encoding, entries)(self._block))

    @cached_property
    def cases(self) -> tuple[Array, Array]:
        """The number of positives and of negatives that each row represents."""
        row_schema = self._row_schema
        if row_schema.pos_count and row_schema.neg_count:
            return self.get_values(row_schema.pos_count), self.get_values(row_schema.neg_count)
        count = self.get_values(row_schema.count) if row_schema.count else 1.0
        return np.where(self.positive, count, 0), np.where(self.positive, 0, count)

    @cached_property
    def weight(self) -> Array | None:
        return self.get_values(self._row_schema.weight) if self._row_schema.weight else None

    def compute_terms(self, products: Products) -> Columns:
        """Return each row's contribution to each sum of a crosstab."""
        n_pos, n_neg = self.cases
        terms = {"n_pos": n_pos, "n_neg": n_neg}
        if (weight := self.weight) is not None:
            terms |= {"pos": n_pos * weight, "neg": n_neg * weight, "w2": (n_pos + n_neg) * weight**2}
        for name, factors in products.items():
            term = n_pos + n_neg
            for factor in factors:
                term = term * self.get_values(factor)
            terms[name] = np.where(np.isnan(term), 0, term)
        return terms


class _CrosstabAccumulator:
    """Accumulates one crosstab's sums by `key` (segment and cell). Periodic merging bounds the memory use."""

    def __init__(self) -> None:
        self._parts: list[Columns] = []

    def add_part(self, part: Columns) -> None:
        self._parts.append(part)
        pending_count = sum(len(pending_part["key"]) for pending_part in self._parts[1:])
        if pending_count > max(len(self._parts[0]["key"]), _MAX_DENSE_CELLS):
            self._parts = [self.merge_parts()]

    def merge_parts(self) -> Columns:
        parts = dict(concatenate_columns(self._parts))
        keys, index = np.unique(parts.pop("key"), return_inverse=True)
        return {"key": keys} | {name: sum_by_index(index, values, len(keys)) for name, values in parts.items()}


def _sum_by_key(key: Array, size: int, positive: Array, terms: Columns | None) -> Columns:
    """Return the sums for each `key` that has a case. If `terms` is None, each row counts as one case."""
    if size > _MAX_DENSE_CELLS:
        keys, key = np.unique(key, return_inverse=True)
    else:
        keys = np.arange(size)
    if terms is None:
        n_pos = np.bincount(key[positive], minlength=len(keys))
        sums = {"n_pos": n_pos, "n_neg": np.bincount(key, minlength=len(keys)) - n_pos}
    else:
        sums = {name: sum_by_index(key, values, len(keys)) for name, values in terms.items()}
    occupied = np.flatnonzero(sums["n_pos"] + sums["n_neg"])
    return {"key": keys[occupied]} | {name: values[occupied] for name, values in sums.items()}


def compute_crosstabs(
    table: ColumnTable,
    query: ScoreQuery,
    segments: Segments,
    crosstabs: Sequence[Sequence[Binning]],
    products: Products,
) -> list[pl.DataFrame]:
    """Implement `Engine.compute_crosstabs`."""
    compute_states = row_evaluation.make_state_function(query, table, 1)
    get_segment_indices = segments.lookup(np.arange(len(segments.numbers)))

    def count_block(job: tuple[int, Block]) -> tuple[int, list[Columns]]:
        first_crosstab, block = job
        rows = UsedRows(query, compute_states, block)
        segment = rows.select_used(get_segment_indices(block)) if query.keys else np.zeros(len(rows), np.int64)
        positive = np.flatnonzero(rows.positive)
        terms = None if query.row_schema.is_plain and not products else rows.compute_terms(products)
        parts = []
        for crosstab in crosstabs[first_crosstab : first_crosstab + _TABLES_PER_PASS]:
            key = segment
            for binning in crosstab:
                key = key * binning.size
                key += rows.get_bins(binning)
            parts.append(_sum_by_key(key, len(segments.numbers) * count_cells(crosstab), positive, terms))
        return first_crosstab, parts

    accumulators = [_CrosstabAccumulator() for _ in crosstabs]
    for first_crosstab, parts in map_threaded_lazy(
        count_block, product(range(0, len(crosstabs), _TABLES_PER_PASS), table.list_blocks())
    ):
        for index, part in enumerate(parts, first_crosstab):
            accumulators[index].add_part(part)

    frames = []
    for crosstab, accumulator in zip(crosstabs, accumulators):
        sums = accumulator.merge_parts()
        sums = {"pos": sums["n_pos"], "neg": sums["n_neg"]} | sums
        segment, cell = np.divmod(sums["key"], count_cells(crosstab))
        named_sums = {name: sums[name] for name in list_sum_names(query.row_schema, products)}
        frames.append(build_crosstab_frame(crosstab, segment, cell, named_sums))
    return frames


def compute_quantile_histograms(
    table: ColumnTable, query: ScoreQuery, expressions: Sequence[ValueExpression], bin_count: int
) -> list[QuantileHistogram]:
    """Implement `Engine.compute_quantile_histograms` by sorting each column separately."""
    rows = UsedRows(query, row_evaluation.make_state_function(query, table, 1), table.columns)
    row_weight = None
    if not query.row_schema.is_plain:
        row_weight = np.add(*rows.cases)
        if rows.weight is not None:
            row_weight *= rows.weight
    return map_threaded(
        lambda expression: _compute_histogram(rows.get_values(expression), row_weight, bin_count), expressions
    )


def _compute_histogram(values: Array, row_weight: Array | None, bin_count: int) -> QuantileHistogram:
    if row_weight is None:
        ordered = np.sort(values)
        ordered = ordered[: ordered.searchsorted(np.nan)]
        cumulative_weight = None
    else:
        present = np.flatnonzero(~np.isnan(values) & (row_weight > 0))
        order = present[values[present].argsort()]
        ordered, cumulative_weight = values[order], row_weight[order].cumsum()
    if not len(ordered):
        return QuantileHistogram(*np.empty((3, 0)))

    # Find the rows on either side of each quantile. Each of their values becomes a separate interval.
    ranks = np.arange(1, bin_count) / bin_count
    ranks = np.concatenate([ranks - QuantileLevels.RANK_TOLERANCE, ranks, ranks + QuantileLevels.RANK_TOLERANCE])
    row_indices = (
        (ranks * len(ordered)).astype(np.intp)
        if cumulative_weight is None
        else cumulative_weight.searchsorted(ranks * cumulative_weight[-1])
    )
    quantile_values = ordered[np.minimum(row_indices, len(ordered) - 1)]
    ends = [
        np.array([0, len(ordered)]),
        ordered.searchsorted(quantile_values, "left"),
        ordered.searchsorted(quantile_values, "right"),
    ]
    bounds = np.unique(np.concatenate(ends))
    below = bounds if cumulative_weight is None else np.append(0, cumulative_weight)[bounds]
    return QuantileHistogram(ordered[bounds[:-1]], ordered[bounds[1:] - 1], np.diff(below).astype(np.float64))


def count_joint_bins(table: ColumnTable, query: ScoreQuery, binnings: Sequence[Binning]) -> Iterator[JointBinCounts]:
    """Implement `Engine.count_joint_bins`."""
    compute_states = row_evaluation.make_state_function(query, table, 1)
    bit_fields = allocate_bit_fields([binning.size for binning in binnings])
    blocks = map_threaded(
        lambda block: _pack_joint_bins(UsedRows(query, compute_states, block), query, binnings, bit_fields),
        table.list_blocks(),
    )
    rows = pl.concat(blocks)
    key_columns = [name for name in rows.columns if name not in ("n_pos", "n_neg")]
    distinct = rows.group_by(key_columns).sum()
    if cluster := query.row_schema.cluster:
        distinct = distinct.with_columns(unit=table.decode_clusters(cluster, distinct["unit"]))
    for batch in distinct.iter_slices(_JOINT_BIN_BATCH_ROWS):
        yield JointBinCounts.from_frame(bit_fields, batch)


def _pack_joint_bins(
    rows: UsedRows, query: ScoreQuery, binnings: Sequence[Binning], bit_fields: list[BitField]
) -> pl.DataFrame:
    """Return each row's packed bins and case counts, omitting rows with no cases."""
    words = np.zeros((bit_fields[-1].word + 1, len(rows)), np.int64)
    for binning, bit_field in zip(binnings, bit_fields):
        words[bit_field.word] |= np.left_shift(rows.get_bins(binning), bit_field.shift, dtype=np.int64)
    packed = {f"word_{index}": word for index, word in enumerate(words)}
    packed["n_pos"], packed["n_neg"] = rows.cases
    if rows.weight is not None:
        packed["weight"] = rows.weight
    if query.row_schema.cluster:
        packed["unit"] = rows.get_values(ValueExpression(query.row_schema.cluster))
    return pl.DataFrame(packed).filter(pl.col("n_pos") + pl.col("n_neg") > 0)

"""Crosstabs, histograms and joint bin counts in SQL. Each query is a GROUP BY over several columns in one scan."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from rocaudit.engines.aggregates import Array
from rocaudit.engines.base import Binning, Products, ScoreQuery, ValueExpression
from rocaudit.engines.crosstabs import build_crosstab_frame, compute_strides, count_cells, list_factors, list_sum_names
from rocaudit.engines.histograms import JointBinCounts, QuantileHistogram, allocate_bit_fields
from rocaudit.engines.sql.buckets import BucketInterval, compute_bucket_intervals
from rocaudit.runtime.concurrency import split_into_slices

# Runs a template in `sql/`. The arguments are its name, the maximum result rows, and its context as keywords.
type Fetch = Callable[..., Iterator[pl.DataFrame]]

COLUMNS_PER_QUERY = 16  # crosstabs or columns in one query
MAX_FETCHED_VALUES = 100_000  # per column; larger ranges around the quantiles are narrowed first
_SAMPLE_SIZE = 4_000
_BUCKET_COUNT = 1024
_RANGE_SCHEMA = {"low": pl.Float64, "high": pl.Float64, "total_weight": pl.Float64, "n_rows": pl.Int64}


def compute_crosstabs(
    fetch: Fetch, query: ScoreQuery, segment_numbers: Array, crosstabs: Sequence[Sequence[Binning]], products: Products
) -> list[pl.DataFrame]:
    """Implement `Engine.compute_crosstabs`. `segment_numbers` is `SegmentCounts.numbers` for `query`."""
    frames = []
    for span in split_into_slices(len(crosstabs), COLUMNS_PER_QUERY):
        tables = crosstabs[span]
        binnings = list(dict.fromkeys(binning for table in tables for binning in table))
        factors = list_factors(products)
        context: dict[str, Any] = {
            "extra_expressions": [*(binning.expression for binning in binnings), *factors],
            "binnings": binnings,
            "tables": [list(zip(map(binnings.index, table), compute_strides(table))) for table in tables],
            "products": [
                [len(binnings) + factors.index(factor) for factor in product] for product in products.values()
            ],
        }
        max_rows = len(segment_numbers) * sum(map(count_cells, tables))
        cells = pl.concat(fetch("crosstabs", max_rows, query=query, **context))
        names = list_sum_names(query.row_schema, products)
        for index, table in enumerate(tables):
            selected = cells.filter(request_index=index).sort("segment", "cell")
            sums = {
                name: column.to_numpy()
                for name, column in zip(names, selected.drop("request_index", "segment", "cell"))
            }
            segment = segment_numbers.searchsorted(selected["segment"].to_numpy())
            frames.append(build_crosstab_frame(table, segment, selected["cell"].to_numpy(), sums))
    return frames


class _QuantileSearch:
    """An iterative search for one column's quantiles. `edges` defines ranges; `active_ranges` contain them."""

    def __init__(self, row_count: int) -> None:
        self.edges = np.empty(0)
        self.active_ranges = [0]
        self.row_count = row_count  # in the active ranges
        # The next query groups the active ranges into these buckets or, if there are none, by value.
        self.buckets: list[BucketInterval] = []
        self.resolved_ranges = pl.DataFrame(schema=_RANGE_SCHEMA)  # final intervals of the histogram
        self._may_narrow = True

    @property
    def needs_buckets(self) -> bool:
        return self.row_count > MAX_FETCHED_VALUES and self._may_narrow

    @property
    def sampling_step(self) -> int:
        """The sample takes about one in this many distinct values."""
        return max(self.row_count // _SAMPLE_SIZE, 1)

    def narrow_ranges(self, intervals: pl.DataFrame, bin_count: int) -> None:
        """Keep active only the `intervals` that contain a quantile and more than one value.

        If only the third of five does, the minima of the third and fourth become the edges, and range 1 is
        active.
        """
        all_intervals = pl.concat([self.resolved_ranges, intervals.select(*_RANGE_SCHEMA)]).sort("low")
        histogram = _build_histogram(all_intervals)
        is_unresolved = histogram.contains_quantile(bin_count) & (histogram.low < histogram.high)
        starts_range = is_unresolved | np.append(False, is_unresolved[:-1])
        starts_range[:1] = False
        row_count = int(all_intervals["n_rows"].to_numpy()[is_unresolved].sum())
        self._may_narrow = row_count < self.row_count
        self.edges = histogram.low[starts_range]
        self.active_ranges = starts_range.cumsum()[is_unresolved].tolist()
        self.row_count = row_count
        self.buckets = []
        self.resolved_ranges = all_intervals.filter(~is_unresolved)


def compute_quantile_histograms(
    fetch: Fetch, query: ScoreQuery, row_count: int, expressions: Sequence[ValueExpression], bin_count: int
) -> list[QuantileHistogram]:
    """Implement `Engine.compute_quantile_histograms` without sorting. Sampling affects only the speed."""
    histograms = []
    for span in split_into_slices(len(expressions), COLUMNS_PER_QUERY):
        histograms += _search_quantiles(fetch, replace(query, keys=()), row_count, expressions[span], bin_count)
    return histograms


def _search_quantiles(
    fetch: Fetch, query: ScoreQuery, row_count: int, expressions: Sequence[ValueExpression], bin_count: int
) -> list[QuantileHistogram]:
    columns = {_QuantileSearch(row_count): expression for expression in expressions}

    def run_step(
        step: str, max_rows: int, searches: list[_QuantileSearch]
    ) -> Iterator[tuple[_QuantileSearch, pl.DataFrame]]:
        if not searches:
            return
        extra_expressions = [columns[search] for search in searches]
        intervals = pl.concat(
            fetch(step, max_rows * len(searches), query=query, extra_expressions=extra_expressions, searches=searches)
        )
        for index, search in enumerate(searches):
            yield search, intervals.filter(request_index=index)

    while unfinished := [search for search in columns if search.active_ranges]:
        wide = [search for search in unfinished if search.needs_buckets]
        for search, sample in run_step("value_sample", 4 * _SAMPLE_SIZE, wide):
            # A sample too small for buckets means that the distinct values are few enough to fetch.
            search.buckets = compute_bucket_intervals(sample["x"].to_numpy(), _BUCKET_COUNT)
        for search, intervals in run_step("histogram_intervals", min(row_count, MAX_FETCHED_VALUES), unfinished):
            search.narrow_ranges(intervals, bin_count)
    return [_build_histogram(search.resolved_ranges) for search in columns]


def _build_histogram(intervals: pl.DataFrame) -> QuantileHistogram:
    return QuantileHistogram(*(intervals[name].to_numpy() for name in ("low", "high", "total_weight")))


def count_joint_bins(
    fetch: Fetch, query: ScoreQuery, row_count: int, binnings: Sequence[Binning]
) -> Iterator[JointBinCounts]:
    """Implement `Engine.count_joint_bins`."""
    bit_fields = allocate_bit_fields([binning.size for binning in binnings])
    words: list[list[tuple[int, int]]] = [[] for _ in range(bit_fields[-1].word + 1)]
    for index, bit_field in enumerate(bit_fields):
        words[bit_field.word].append((index, 1 << bit_field.shift))
    extra_expressions = [binning.expression for binning in binnings]
    batches = fetch(
        "joint_bin_counts",
        row_count,
        query=replace(query, keys=()),
        extra_expressions=extra_expressions,
        binnings=binnings,
        words=words,
    )
    for batch in filter(len, batches):
        yield JointBinCounts.from_frame(bit_fields, batch)

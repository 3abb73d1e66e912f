"""The engine for a table that spilled automatically: SQL, except that NumPy bins the columns that fit in memory."""

from collections.abc import Iterable, Sequence

import polars as pl

from rocaudit.engines.base import Binning, Engine, Products, ScoreQuery, ValueExpression
from rocaudit.engines.categories import CategoryRegistry
from rocaudit.engines.crosstabs import list_factors
from rocaudit.engines.histograms import QuantileHistogram
from rocaudit.engines.memory.engine import MemoryEngine
from rocaudit.engines.memory.table import ColumnTable
from rocaudit.engines.sql.engine import SqlEngine
from rocaudit.engines.sql.spill import SpilledSource
from rocaudit.runtime.concurrency import split_into_slices
from rocaudit.sources.fields import Field

_COLUMNS_PER_PASS = 16  # columns or crosstabs
_WORKING_BYTES = 64  # per row, in addition to the columns


class HybridEngine(SqlEngine):
    def __init__(
        self,
        table: SpilledSource,
        fields: Sequence[Field],
        categories: CategoryRegistry,
        memory_bytes: int,
        window_rows: int,
    ) -> None:
        super().__init__("duckdb", table, fields, memory_bytes, window_rows)
        self._table = table
        self._categories = categories
        self._available_bytes = memory_bytes - table.memory

    def compute_quantile_histograms(
        self, query: ScoreQuery, expressions: Sequence[ValueExpression], bin_count: int
    ) -> list[QuantileHistogram]:
        histograms: list[QuantileHistogram] = []
        for span in split_into_slices(len(expressions), _COLUMNS_PER_PASS):
            if memory_engine := self._load_memory_engine(query, expressions[span]):
                histograms += memory_engine.compute_quantile_histograms(query, expressions[span], bin_count)
            else:
                histograms += super().compute_quantile_histograms(query, expressions[span], bin_count)
        return histograms

    def compute_crosstabs(
        self, query: ScoreQuery, tables: Sequence[Sequence[Binning]], products: Products | None = None
    ) -> list[pl.DataFrame]:
        factors = list_factors(products or {})
        frames: list[pl.DataFrame] = []
        for span in split_into_slices(len(tables), _COLUMNS_PER_PASS):
            binned = [binning.expression for table in tables[span] for binning in table]
            if memory_engine := self._load_memory_engine(query, binned + factors):
                frames += memory_engine.compute_crosstabs(query, tables[span], products)
            else:
                frames += super().compute_crosstabs(query, tables[span], products)
        return frames

    def _load_memory_engine(self, query: ScoreQuery, expressions: Iterable[ValueExpression]) -> Engine | None:
        """Return an engine over the columns of `query` and `expressions`, or None if they do not fit in memory."""
        fields = list(query.collect_fields(expressions))
        if self.row_count * (_WORKING_BYTES + 8 * len(fields)) > self._available_bytes:
            return None
        table = ColumnTable(fields, expected_rows=self.row_count)
        for batch in self._table.read_spilled_columns(fields):
            table.append_batch(batch)
        return MemoryEngine(table, self._categories)

"""One score over one breakdown: the unit from which every result table is built."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from rocaudit import limits
from rocaudit.config.settings import Settings
from rocaudit.dataset.credit_columns import CreditColumns
from rocaudit.dataset.grades import RatingScale
from rocaudit.dataset.segments import Breakdown
from rocaudit.engines.aggregates import Array, Placements, RocVertexBatch, SegmentCounts
from rocaudit.engines.base import Engine, ScoreQuery, ValueExpression, get_band_count
from rocaudit.engines.batching import concatenate_columns
from rocaudit.engines.exclusions import Exclusion, RowStatus, list_exclusions
from rocaudit.errors import InputError
from rocaudit.messages import OptionName
from rocaudit.results.columns import repeat_text

type Sums = dict[str, Array]
# Reduces one batch of ROC vertices. The statistic then merges the results of all batches.
type VertexReducer = Callable[[RocVertexBatch, SegmentCounts], Sums]

_EMPTY_VERTEX_BATCH = RocVertexBatch(*np.empty((2, 0), np.intp), *np.empty((5, 0)))


@dataclass(frozen=True)
class GroupedScores:
    settings: Settings
    engine: Engine
    score: str
    breakdown: Breakdown
    query: ScoreQuery
    scale: RatingScale | None
    skipped_rows: int = 0  # rows in partitions that --where prunes, which the engine never reads
    credit: CreditColumns = field(default_factory=CreditColumns)
    _reducer_cache: dict[VertexReducer, Sums] = field(default_factory=dict, init=False)

    @cached_property
    def segment_counts(self) -> SegmentCounts:
        segment_counts = self.engine.count_segments(self.query)
        if not self.skipped_rows:
            return segment_counts
        rows, excluded = segment_counts.rows.copy(), segment_counts.excluded.copy()
        rows[RowStatus.FILTERED] += self.skipped_rows
        if not self.breakdown.keys:  # the segments of pruned rows are unknown
            excluded[0, RowStatus.FILTERED] += self.skipped_rows
        return replace(segment_counts, rows=rows, excluded=excluded)

    @cached_property
    def segments(self) -> pl.Series:
        return self.breakdown.get_segment_names(self.segment_counts.numbers)

    @cached_property
    def placements(self) -> Placements:
        return self.engine.sum_placements(self.query)

    @property
    def is_champion(self) -> bool:
        return self.settings.score[:1] == (self.score,)

    @property
    def exclusions(self) -> dict[str, Exclusion]:
        row_schema = self.query.row_schema
        return list_exclusions(
            has_outcome_status=bool(row_schema.outcome_status), has_future_rows=bool(row_schema.future)
        )

    @cached_property
    def population(self) -> GroupedScores:
        """The same grouping over every scored row, whether or not its outcome is known. Its class counts are
        meaningless.
        """
        row_schema = self.query.row_schema
        excluded_count = self.segment_counts.rows[RowStatus.FUTURE + 1 : RowStatus.USED].sum()
        if not excluded_count or not (row_schema.outcome or row_schema.outcome_status or self.credit.realised):
            return self
        return replace(self, query=self.population_query)

    @property
    def population_query(self) -> ScoreQuery:
        """The query that selects the rows of `population`."""
        row_schema = self.query.row_schema
        # A row without an outcome may lack a weight or a cluster, and cannot be counted if it does.
        required_values = [
            expression for expression in self.query.required_values if expression != self.credit.realised
        ]
        if row_schema.weight:
            required_values.append(row_schema.weight)
        if row_schema.cluster:
            required_values.append(ValueExpression(row_schema.cluster))
        return replace(
            self.query,
            row_schema=replace(row_schema, outcome=None, outcome_status=None),
            required_values=tuple(required_values),
        )

    def replace_query(self, **changes: Any) -> GroupedScores:
        return replace(self, query=replace(self.query, **changes))

    def reduce_vertices(self, *reducers: VertexReducer) -> list[Sums]:
        """Return each reducer's results, concatenated over all batches of ROC vertices. Uncached reducers share one
        pass.

        Each result also has `negative_ties`, per segment.
        """
        if uncached := [reducer for reducer in reducers if reducer not in self._reducer_cache]:
            segment_counts = self.segment_counts
            batches, ties = self.engine.map_roc_vertices(
                self.query, lambda vertices: [reducer(vertices, segment_counts) for reducer in uncached]
            )
            for index, reducer in enumerate(uncached):
                parts = [batch[index] for batch in batches] or [reducer(_EMPTY_VERTEX_BATCH, segment_counts)]
                self._reducer_cache[reducer] = concatenate_columns(parts) | {"negative_ties": ties}
        return [self._reducer_cache[reducer] for reducer in reducers]

    def sum_by_band(self, banding: Array | ValueExpression, powers: bool = False) -> pl.DataFrame:
        band_count = get_band_count(banding) - 1
        if len(self.segment_counts) * band_count > limits.MAX_BANDS:
            raise InputError(
                t"{OptionName('by', self.breakdown.name)} has {len(self.segment_counts):,} segments of {band_count:,} "
                t"grades or cut-offs each, and the limit is {limits.MAX_BANDS:,} in all. Use a coarser breakdown."
            )
        return self.engine.sum_by_band(self.query, banding, powers)

    def convert_to_score_units(self, oriented: Array) -> Array:
        """Convert `oriented` scores to the user's units. Grades count from 1, and -0.0 becomes 0.0."""
        return np.asarray(oriented * self.query.score.scale + (1.0 if self.query.score.encoding else 0.0))

    def orient_scores(self, scores: Array) -> Array:
        """Convert `scores` from the user's units, so that higher means more likely positive."""
        return np.asarray((scores - (1.0 if self.query.score.encoding else 0.0)) * self.query.score.scale)

    def convert_to_weight_units(self, weights: Array) -> Array:
        """Return `weights` in the user's units, or as integer counts if there is no weight column."""
        weight = self.query.row_schema.weight
        return weights / weight.scale if weight else np.rint(weights).astype(np.int64)

    def build_frame(self, columns: Mapping[str, Any], segment: Array | None = None) -> pl.DataFrame:
        """Return `columns` with the key and exclusion columns added, and with NaN as null.

        There is one row per segment or, if `segment` is given, one per segment index in it.
        """
        names, excluded = self.segments, self.segment_counts.excluded.astype(np.int64)
        if segment is not None:
            names, excluded = names.gather(segment), excluded[segment]
        table = {
            "score": repeat_text(self.score, len(names)),
            "by": repeat_text(self.breakdown.name, len(names)),
            "segment": names,
            **columns,
            "n_excluded": excluded.sum(axis=1),
            **{name: excluded[:, exclusion.row_status] for name, exclusion in self.exclusions.items()},
        }
        return pl.DataFrame(table, nan_to_null=True)

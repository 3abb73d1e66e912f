"""The join for engines that aggregate in the source: PostgreSQL and Spark."""

import datetime
from collections.abc import Iterator, Sequence
from functools import cached_property

import polars as pl

from rocaudit import limits
from rocaudit.config.settings import SampleOptions
from rocaudit.errors import InputError
from rocaudit.messages import OptionName
from rocaudit.sources.databases.base import SqlSource
from rocaudit.sources.fields import FILTER_COLUMN, OUTCOME_STATUS_COLUMN, Field
from rocaudit.sources.outcome_join.base import JoinSource, create_empty_frame
from rocaudit.sources.outcome_join.columns import COHORT, JoinColumns
from rocaudit.sources.outcome_join.query_builder import JoinQueryBuilder, JoinTable

_UPLOAD_EXPANSION_FACTOR = 12  # memory used per byte of outcomes while they are rendered into a query


class PushdownJoinSource(JoinSource, SqlSource):
    """Outcomes that the scores' database cannot read are uploaded with each query."""

    def __init__(
        self, join_columns: JoinColumns, settings: SampleOptions, as_of: datetime.date, fingerprinted: bool, memory: int
    ) -> None:
        super().__init__(join_columns, settings, as_of, fingerprinted)
        assert isinstance(join_columns.scores, SqlSource)
        self._scores, self._memory = join_columns.scores, memory
        self._colocated_outcomes = None
        if isinstance(join_columns.outcomes, SqlSource) and join_columns.outcomes.has_same_session(self._scores):
            self._colocated_outcomes = join_columns.outcomes
        self.dialect, self.engine = self._scores.dialect, self._scores.engine
        self._uploaded_outcomes: JoinTable | None = None
        self._uploaded_fields: list[Field] = []

    @cached_property
    def where(self) -> str | None:  # type: ignore[override]
        """Truthy if `render_projection` returns the filter column, which also drops the rows scored after --as-of."""
        return FILTER_COLUMN if self._has_future_rows else self._scores.where

    @property
    def _has_future_rows(self) -> bool:
        return self.join_columns.scored_on is not None and self._query_builder.has_future_rows

    def fetch_batches(self, sql: str, expected_rows: float | None = None) -> Iterator[pl.DataFrame]:
        return self._scores.fetch_batches(sql, expected_rows)

    def register_frame(self, frame: pl.DataFrame) -> str:
        return self._scores.register_frame(frame)

    def configure_session(self) -> None:
        self._scores.configure_session()

    def validate_integer_range(self, fields: Sequence[Field]) -> None:
        self._scores.validate_integer_range(self.join_columns.select_score_fields(fields))
        if self._colocated_outcomes:
            self._colocated_outcomes.validate_integer_range(self.join_columns.select_outcome_fields(fields))
        else:
            self._get_outcome_table(fields)  # reads the outcomes once for all fields

    def get_dtype(self, field: Field) -> pl.DataType:
        if self.join_columns.get_derived_name(field):
            return pl.String() if field.column in (OUTCOME_STATUS_COLUMN, COHORT) else pl.Int32()
        outcomes = self._get_outcome_table([field]) if self.join_columns.is_outcome_column(field.column) else None
        return outcomes.types[field.alias] if outcomes else self._scores.get_dtype(field)

    def render_projection(self, fields: Sequence[Field]) -> str:
        if self.join_columns.select_score_fields(fields) == list(fields) and not self._has_future_rows:
            return self._scores.render_projection(fields)
        scores = _build_join_table(
            self._scores,
            [*self.join_columns.list_required_score_fields(), *self.join_columns.select_score_fields(fields)],
        )
        outcomes = self._get_outcome_table(fields)
        return self._query_builder.render_join(
            scores, outcomes, fields, extra_columns=[FILTER_COLUMN] if self.where else []
        )

    @cached_property
    def _query_builder(self) -> JoinQueryBuilder:
        self.configure_session()
        self._scores.validate_integer_range(self.join_columns.score_keys)
        if self._colocated_outcomes:
            self._colocated_outcomes.validate_integer_range(self.join_columns.outcome_keys)
        scores = _build_join_table(self._scores, self.join_columns.list_required_score_fields())
        query_builder = JoinQueryBuilder(
            self._scores, scores, self._get_outcome_table([]), self.join_columns, self.settings, self.as_of
        )
        self.join_statistics = query_builder.join_statistics
        return query_builder

    def _get_outcome_table(self, fields: Sequence[Field]) -> JoinTable | None:
        if not self.join_columns.outcomes:
            return None
        required_fields = [
            *self.join_columns.list_required_outcome_fields(),
            *self.join_columns.select_outcome_fields(fields),
        ]
        if self._colocated_outcomes:
            return _build_join_table(self._colocated_outcomes, required_fields)
        if missing_fields := [field for field in required_fields if field not in self._uploaded_fields]:
            aliases = {field.alias for field in missing_fields}
            self._uploaded_fields = [
                field for field in self._uploaded_fields if field.alias not in aliases
            ] + missing_fields
            rows = self._read_outcomes_within_limit(self._uploaded_fields)
            self._uploaded_outcomes = JoinTable(
                self.join_columns.outcomes.name, f"SELECT * FROM {self.register_frame(rows)} uploaded", rows.schema
            )
        return self._uploaded_outcomes

    def _read_outcomes_within_limit(self, fields: Sequence[Field]) -> pl.DataFrame:
        assert self.join_columns.outcomes
        batches = []
        row_count = byte_count = 0.0
        for batch in self.read_outcome_rows(fields):
            batches.append(batch)
            row_count += batch.height
            byte_count += batch.estimated_size()
            if row_count > limits.MAX_UPLOADED_OUTCOMES or byte_count * _UPLOAD_EXPANSION_FACTOR > self._memory:
                raise InputError(
                    t"{self.join_columns.outcomes.name}: the outcomes are too large to upload to "
                    t"{OptionName('engine', self.engine)}, which accepts {limits.MAX_UPLOADED_OUTCOMES:,} rows, if "
                    t"they fit in memory. Store them with the scores, filter them with {OptionName('outcomes_query')}, "
                    t"or use {OptionName('engine', 'duckdb')}."
                )
        return pl.concat(batches or [create_empty_frame(fields)], how="vertical_relaxed")


def _build_join_table(source: SqlSource, fields: Sequence[Field]) -> JoinTable:
    types = {field.alias: source.get_dtype(field) for field in fields}
    return JoinTable(source.name, source.render_projection(fields), types, is_filtered=bool(source.where))

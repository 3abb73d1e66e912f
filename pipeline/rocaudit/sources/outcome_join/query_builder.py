"""Build the outcome join and window as SQL that runs on DuckDB, PostgreSQL and Spark."""

import datetime
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import polars as pl

from rocaudit.config.settings import SampleOptions
from rocaudit.errors import InputError, format_quantity, quote_value
from rocaudit.messages import Message, OptionName
from rocaudit.sources.databases.base import Dialect
from rocaudit.sources.fields import FILTER_COLUMN, Field, validate_type
from rocaudit.sources.outcome_join import calendars
from rocaudit.sources.outcome_join.columns import JoinColumns
from rocaudit.sources.outcome_join.key_validation import JoinStatistics, validate_keys
from rocaudit.sources.outcome_join.losses import count_events
from rocaudit.sources.parsing.numeric_dates import suggest_numeric_date_formats
from rocaudit.sql_support.templates import get_template_environment

_MAX_DATES = 200_000
_MAX_LABELS = 1000


class JoinExecutor(Protocol):
    """The database that runs the join."""

    dialect: Dialect

    def fetch_batches(self, sql: str, expected_rows: float | None = None) -> Iterator[pl.DataFrame]: ...

    def register_frame(self, frame: pl.DataFrame) -> str: ...


@dataclass(frozen=True)
class JoinTable:
    """One side of the join: a query that returns fields under their aliases."""

    name: str
    sql: str
    types: Mapping[str, pl.DataType]
    is_filtered: bool = False

    @property
    def filter_sql(self) -> str:
        return f"t.{FILTER_COLUMN}" if self.is_filtered else "1"


class _DateColumn(NamedTuple):
    role: str  # "scored" or "event"
    token: str  # SQL for the date as a string
    calendar: str  # a relation from that string to its DateParts


class _JoinSide(NamedTuple):
    """One table's context for `outcome_sides.sql`."""

    name: str
    sql: str
    filter_sql: str
    keys: list[tuple[str, str]]
    dates: list[_DateColumn]
    columns: list[str]


class JoinQueryBuilder:
    """Validate the dates and keys once, and then render the join for any set of fields."""

    def __init__(
        self,
        database: JoinExecutor,
        scores: JoinTable,
        outcomes: JoinTable | None,
        columns: JoinColumns,
        settings: SampleOptions,
        as_of: datetime.date,
    ) -> None:
        self._database, self._columns, self._settings = database, columns, settings
        self._as_of = as_of
        self.has_future_rows = False  # whether a row that --where keeps is scored after --as-of
        self._score_dates: list[_DateColumn] = []
        self._outcome_dates: list[_DateColumn] = []
        if columns.scored_on:
            self._score_dates.append(self._prepare_date_column("scored", columns.scored_on, scores))
        if columns.event_date and outcomes and columns.is_outcome_column(columns.event_date.column):
            self._outcome_dates.append(self._prepare_date_column("event", columns.event_date, outcomes))
        elif columns.event_date:
            self._score_dates.append(self._prepare_date_column("event", columns.event_date, scores))
        self.join_statistics = self._compute_join_statistics(scores, outcomes) if outcomes else None

    def _prepare_date_column(self, role: str, field: Field, table: JoinTable) -> _DateColumn:
        validate_type(field, table.types[field.alias], table.name)
        token = f"CAST(t.{field.alias} AS {self._database.dialect.token})"
        if table.types[field.alias] == pl.String:
            token = f"regexp_replace({token}, '[T ,:]+[0-9]{{1,2}}:[0-9][0-9].*$', '')"
        distinct_sql = (
            f"SELECT {token} AS token, count(*) AS n FROM ({table.sql}) t WHERE {table.filter_sql} = 1 GROUP BY 1"
        )
        date_counts = pl.concat(
            self._database.fetch_batches(f"{distinct_sql} LIMIT {_MAX_DATES + 1}", _MAX_DATES + 1)
        ).sort("token")
        column_description = f"{table.name}: column {quote_value(field.column)}"
        if date_counts.height > _MAX_DATES:
            suggestion = suggest_numeric_date_formats(date_counts["token"].drop_nulls().to_list())
            problem = f"must contain dates, but has over {_MAX_DATES:,} distinct values."
            raise InputError(Message(f"{column_description} {problem}", suggestion and t" {suggestion}"))

        def describe_invalid_date(text: str) -> str:
            return f"{column_description} must contain dates, but contains {quote_value(text)}"

        calendar = calendars.build_calendar(
            date_counts["token"].drop_nulls().to_list(), self._settings.date_format, describe_invalid_date
        )
        if role == "scored":
            self._validate_scoring_dates(date_counts.join(calendar, "token", how="left"), column_description)
        return _DateColumn(role, token, self._database.register_frame(calendar))

    def _validate_scoring_dates(self, dates: pl.DataFrame, column_description: str) -> None:
        undated_count = int(dates.filter(pl.col("days").is_null())["n"].sum())
        if undated_count:
            raise InputError(
                t"{column_description} has no date in {format_quantity(undated_count, 'row')}, so their outcome "
                t"windows are unknown. Fill in the dates, or exclude the rows with {OptionName('where')}."
            )
        as_of = self._as_of
        is_future = dates["days"] > calendars.split_date(as_of).days
        self.has_future_rows = is_future.any()
        if self.has_future_rows and is_future.all():
            raise InputError(
                t"{column_description} is after {OptionName('as_of', str(as_of))} in every row, so the sample is "
                t"empty. Pass a later {OptionName('as_of')}."
            )

    def _compute_join_statistics(self, scores: JoinTable, outcomes: JoinTable) -> JoinStatistics:
        def fetch_statistics(**context: Any) -> pl.DataFrame:
            return pl.concat(
                self._database.fetch_batches(self._render_step("outcome_keys", scores, outcomes, **context), 1)
            )

        statistics = JoinStatistics(**fetch_statistics().row(0, named=True))
        if statistics.score_duplicate_count and self._settings.window:
            # A case may be scored on many dates. Grouping by date takes twice as long, so it is done only on demand.
            statistics = JoinStatistics(**fetch_statistics(by_date=True).row(0, named=True))
        validate_keys(
            statistics,
            lambda: next(fetch_statistics(near_misses=True).iter_rows(), None),
            self._columns,
            self._settings,
        )
        return self._add_losses(statistics, scores, outcomes)

    def _add_losses(self, statistics: JoinStatistics, scores: JoinTable, outcomes: JoinTable) -> JoinStatistics:
        """Return `statistics` with the counts of the events, or of the labels, that no scored row uses."""

        def fetch_losses(**context: Any) -> pl.DataFrame:
            sql = self._render_step("outcome_losses", scores, outcomes, **context)
            return pl.concat(self._database.fetch_batches(sql, _MAX_DATES))

        window, label = self._settings.window, self._columns.outcome_label
        if window and self._outcome_dates:
            horizon = f"{window.length}{'mo' if window.in_months else 'd'}"
            return replace(statistics, events=count_events(fetch_losses(label=None), horizon))
        if label and statistics.n_outcomes_unmatched and statistics.n_scores_matched < statistics.n_scores:
            labels = fetch_losses(label=label.alias, outcome_columns=[label.alias], max_rows=_MAX_LABELS)
            return replace(statistics, unmatched_labels=tuple(labels.rows()))
        return statistics

    def render_join(
        self, scores: JoinTable, outcomes: JoinTable | None, fields: Sequence[Field], extra_columns: Sequence[str] = ()
    ) -> str:
        """Return a query for `fields` of every scored row, plus the score table's `extra_columns`."""
        columns = self._columns
        select_list = {field.alias: columns.get_derived_name(field) or field.alias for field in fields}
        select_list |= {name: name for name in extra_columns}
        return self._render_step(
            "outcomes",
            scores,
            outcomes,
            score_columns=[
                *(field.alias for field in columns.select_score_fields(fields)),
                *(set(extra_columns) - {FILTER_COLUMN}),
            ],
            outcome_columns=[field.alias for field in columns.select_outcome_fields(fields)],
            select_list=select_list,
        )

    def _render_step(
        self,
        step: str,
        scores: JoinTable,
        outcomes: JoinTable | None,
        score_columns: Sequence[str] = (),
        outcome_columns: Sequence[str] = (),
        **context: Any,
    ) -> str:
        score_keys, outcome_keys = self._describe_keys(scores, outcomes) if outcomes else ([], [])
        sides = [_JoinSide("scores", scores.sql, scores.filter_sql, score_keys, self._score_dates, list(score_columns))]
        if outcomes:
            sides.append(
                _JoinSide("outcomes", outcomes.sql, "1", outcome_keys, self._outcome_dates, list(outcome_columns))
            )
        event_side = None
        if self._columns.event_date:
            event_side = "o" if self._outcome_dates else "s"
        return (
            get_template_environment()
            .get_template(f"{step}.sql")
            .render(
                context,
                **vars(self._database.dialect),
                sides=sides,
                outcomes=sides[1] if outcomes else None,
                keys=[f"key_{index}" for index in range(len(score_keys))],
                horizon=self._settings.window,
                as_of=calendars.split_as_of(self._as_of),
                event_side=event_side,
                has_future_rows=self.has_future_rows,
                absence_is_an_outcome=self._columns.is_absence_an_outcome,
            )
        )

    def _describe_keys(
        self, scores: JoinTable, outcomes: JoinTable
    ) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
        """Return, for each side, each key's alias and the kind that selects its SQL normalization."""
        score_keys, outcome_keys = [], []
        for field in self._columns.score_keys:
            score_type, outcome_type = scores.types[field.alias], outcomes.types[field.alias]
            validate_type(field, score_type, scores.name)
            validate_type(field, outcome_type, outcomes.name)
            are_integers = score_type.is_integer() and outcome_type.is_integer()
            score_keys.append((field.alias, _get_key_kind(score_type, are_integers)))
            outcome_keys.append((field.alias, _get_key_kind(outcome_type, are_integers)))
        return score_keys, outcome_keys


def _get_key_kind(dtype: pl.DataType, are_integers: bool) -> str:
    if are_integers:
        return "integer"
    return "float" if dtype.is_float() else "text"

"""The parameters for opening one source: its options, and the columns that the run requests."""

import datetime
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from rocaudit.config.groups.source import SourceOptions
from rocaudit.config.names import list_possible_columns, normalize_name
from rocaudit.config.settings import RoleOptions
from rocaudit.messages import OptionName
from rocaudit.sources.base import ReadOptions, SkippedInput
from rocaudit.sources.parsing.numbers import MISSING_TOKENS
from rocaudit.sources.uris import expand_source_uris
from rocaudit.sql_support.parsing import bind_as_of, list_identifiers, validate_single_statement


@dataclass(frozen=True)
class RequestedColumns:
    """The normalized column names that a run may request. They locate the header and guide type inference."""

    values: frozenset[str] = frozenset()  # scores, weights, features and other numeric roles
    codes: frozenset[str] = frozenset()  # columns that stay strings even if their values look numeric
    counts: frozenset[str] = frozenset()  # count columns, which a totals row would sum
    labels: frozenset[str] = frozenset()  # label columns, in which a token such as NA means missing
    needs_filtered_keys: bool = False  # whether rows that --where drops must be read for their join keys


def collect_requested_columns(roles: RoleOptions) -> RequestedColumns:
    class_scores = [column for _, column in roles.class_score]
    credit_codes = (roles.model_grade, roles.grade_end, roles.pool, roles.pool_over)
    has_missing_token_label = any(
        normalize_name(label) in MISSING_TOKENS for label in (*roles.positive, *roles.negative)
    )
    return RequestedColumns(
        values=list_possible_columns(
            roles.score, roles.weight, roles.exposure, roles.realised, *class_scores, *roles.feature
        ),
        codes=list_possible_columns(*roles.by, roles.id, roles.cluster, roles.grade, roles.label, *credit_codes),
        counts=list_possible_columns(roles.count, roles.pos_count, roles.neg_count),
        labels=frozenset() if has_missing_token_label or class_scores else list_possible_columns(roles.label),
        needs_filtered_keys=bool(roles.event_date and roles.joins_outcomes),
    )


@dataclass(frozen=True)
class SourceRequest:
    options: SourceOptions
    base_directory: str  # of a relative URI in `options`
    columns: RequestedColumns
    date: datetime.date  # the value of {as_of} and :as_of
    engine: str
    spark_master: str | None
    memory: int  # bytes
    stack: ExitStack  # closes the source's connections and files
    get_temporary_directory: Callable[[], Path]  # creates a private directory on the first call
    table_versions: Mapping[str, int] = field(default_factory=dict)  # by table id; overrides the latest
    skipped_inputs: list[SkippedInput] = field(default_factory=list)  # filled while the source is opened

    @cached_property
    def uris(self) -> list[str]:
        """The expanded URIs of the source. A frame has none."""
        return expand_source_uris(self.options.source, self.base_directory, self.date)

    @cached_property
    def read_options(self) -> ReadOptions:
        options, columns = self.options, self.columns
        identifiers = list_identifiers(f"{options.query or ''}\n{options.where or ''}")
        return ReadOptions(
            requested_columns=(columns.values | columns.codes | columns.counts).union(map(normalize_name, identifiers)),
            code_columns=columns.codes - columns.values,
            count_columns=columns.counts,
            label_columns=columns.labels,
            encoding=options.encoding,
            decimal=options.decimal,
            date_format=options.date_format,
            sheet=options.sheet,
            separator=options.separator,
        )

    @cached_property
    def where(self) -> str | None:
        """The validated --where expression, with `:as_of` unbound."""
        if self.options.where is None:
            return None
        return validate_single_statement(self.options.where, OptionName("where"))

    @property
    def dated_where(self) -> str | None:
        return self.bind_as_of(self.where) if self.where else None

    def bind_as_of(self, sql: str) -> str:
        """Return `sql` with `:as_of` replaced by a date literal."""
        return bind_as_of(sql, f"DATE '{self.date}'")

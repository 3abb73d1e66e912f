"""Resolve the column names in the settings to the fields to read."""

import re
from dataclasses import dataclass

from rocaudit.config.groups.features import is_ascending
from rocaudit.config.names import KeyNames, format_key_name, normalize_name
from rocaudit.config.run_context import RunContext
from rocaudit.config.settings import SampleOptions
from rocaudit.dataset.bin_edges import BinDefinitions
from rocaudit.dataset.column_profile import FIELD_KINDS
from rocaudit.dataset.feature_selection import select_features
from rocaudit.errors import InputError, quote_value
from rocaudit.messages import OptionName
from rocaudit.sources.base import Source
from rocaudit.sources.fields import OUTCOME_STATUS_COLUMN, Field, FieldKind
from rocaudit.sources.outcome_join.columns import build_vintage_fields
from rocaudit.sql_support.parsing import list_identifiers

PERIODS = ("day", "week", "month", "quarter", "year")
QUANTILES = {"quartile": 4, "quintile": 5, "decile": 10}


@dataclass(frozen=True)
class GroupKey:
    """One column of a breakdown."""

    field: Field
    period: str | None = None
    quantile_count: int = 0  # for a number that is binned at its quantiles
    edges: tuple[float, ...] = ()  # for a number that is binned at explicit edges


class ReadPlan:
    def __init__(
        self,
        settings: SampleOptions,
        run_context: RunContext,
        source: Source,
        baseline_bins: BinDefinitions,
        is_rank_only: bool = False,
    ) -> None:
        self._source = source
        self._is_rank_only = is_rank_only
        self._fields: dict[tuple[int, FieldKind], Field] = {}
        self.label = self._add_optional_field(settings.label, "label")
        # A key field is also read in the rows that --where drops, which gives the dropped count of each class.
        self.filtered_label = (
            self._add_optional_field(settings.label, "key") if is_filtered_by_label(settings) else None
        )
        score_names = settings.score or tuple(column for _, column in settings.class_score)
        self.scores = {
            name: self._add_field(name, "grade" if settings.is_on_scale(name) else "number") for name in score_names
        }
        self.grade = self._add_optional_field(settings.rating, "grade")
        self.count, self.pos_count, self.neg_count = (
            self._add_optional_field(name, "count") for name in (settings.count, settings.pos_count, settings.neg_count)
        )
        self.outcome_status = (
            self._add_field(OUTCOME_STATUS_COLUMN, "key") if source.has_column(OUTCOME_STATUS_COLUMN) else None
        )
        self.vintage = build_vintage_fields(source, self._add_field)
        self.weight = self._add_optional_field(settings.weight, "number")
        self.cluster = self._add_optional_field(settings.cluster, "cluster")
        self.id = [self._add_field(name, "id") for name in self._split_key(settings.id)] if settings.id else []
        self.exposure = self._add_optional_field(settings.exposure, "number")
        self.realised = self._add_optional_field(settings.realised, "number")
        self.pool = self._add_optional_field(settings.pool, "grade")
        self.model_grade = self._add_optional_field(settings.model_grade, "grade")
        self.grade_end = self._add_optional_field(settings.grade_end, "grade")
        self.period = self._parse_group_key(settings.pool_over) if settings.pool_over else None
        if self.id and self.period:
            # An id may recur across periods, so it must be unique only within one.
            self.id = list(dict.fromkeys([*self.id, self._add_field(self.period.field.column, "id")]))
        self.breakdowns = {
            format_key_name(key): [self._parse_group_key(name) for name in self._split_key(key)] for key in settings.by
        }
        self.bin_definitions = baseline_bins
        self.selection = select_features(settings, run_context, source, baseline_bins)
        self.features = {
            self._add_field(name, FIELD_KINDS[profile.kind], profile.parses_booleans): profile
            for name, profile in self.selection.profiles.items()
        }
        for name in score_names:
            if settings.label and source.get_column_index(name) == source.get_column_index(settings.label):
                raise InputError(t"{quote_value(name)} is the label, so it cannot be a {OptionName('score')} too.")

    @property
    def fields(self) -> list[Field]:
        return list(self._fields.values())

    def _add_field(self, name: str, kind: FieldKind, parses_booleans: bool = False) -> Field:
        field = Field(
            name, kind, f"{kind}_{len(self._fields)}", self._is_rank_only and kind == "number", parses_booleans
        )
        return self._fields.setdefault((self._source.get_column_index(name), kind), field)

    def _add_optional_field(self, name: str | None, kind: FieldKind) -> Field | None:
        return None if name is None else self._add_field(name, kind)

    def _split_key(self, key: KeyNames) -> list[str]:
        if isinstance(key, tuple):
            return list(key)
        return [key] if self._source.has_column(key) else [name.strip() for name in key.split(",")]

    def _parse_group_key(self, name: str) -> GroupKey:
        column, _, suffix = name.rpartition(":")
        suffix = suffix.strip().lower()
        is_grouped = column and (
            self._source.has_column(column) or suffix in (*PERIODS, *QUANTILES) or _parse_edges(suffix)
        )
        if self._source.has_column(name) or not is_grouped:
            return GroupKey(self._add_field(name, "key"))
        if suffix in PERIODS:
            return GroupKey(self._add_field(column, "date"), period=suffix)
        if suffix in QUANTILES:
            return GroupKey(self._add_field(column, "band"), quantile_count=QUANTILES[suffix])
        if not is_ascending(_parse_edges(suffix)):
            raise InputError(
                t"{OptionName('by', quote_value(name))}: dates group by :day, :week, :month, :quarter or :year, and "
                t"numbers by :decile, :quintile, :quartile or strictly increasing edges, such as :25/40/60."
            )
        return GroupKey(self._add_field(column, "band"), edges=tuple(_parse_edges(suffix)))


def is_filtered_by_label(settings: SampleOptions) -> bool:
    """Return whether `where` can drop part of a class by its label. A conjunction keeps or drops a whole label."""
    if not (settings.where and settings.label) or settings.event_date or settings.joins_outcomes:
        return False
    names_label = normalize_name(settings.label) in map(normalize_name, list_identifiers(settings.where))
    return names_label and bool(re.search(r"\b(or|case)\b|\bnot\s*\(", settings.where, re.IGNORECASE))


def _parse_edges(suffix: str) -> list[float]:
    try:
        return [float(edge) for edge in suffix.split("/")]
    except ValueError:
        return []

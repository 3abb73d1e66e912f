"""Resolve each column of a joined source to the scores, the outcomes or a derived expression."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from rocaudit.config.groups.credit import OUTCOME_COLUMN_SUFFIX
from rocaudit.config.names import KeyNames, normalize_name
from rocaudit.config.settings import RoleOptions
from rocaudit.errors import InputError, NoSuchColumnError, quote_value
from rocaudit.messages import OptionName
from rocaudit.sources.base import Source
from rocaudit.sources.fields import OUTCOME_STATUS_COLUMN, Field, FieldKind
from rocaudit.sources.request import collect_requested_columns

# For vintage curves: the scoring month, the row's age on --as-of, and its age at the event.
COHORT, AGE, EVENT_AGE = "rocaudit_cohort", "rocaudit_age", "rocaudit_event_age"
# The name of each derived column in `outcomes.sql`.
_SQL_NAMES = {
    OUTCOME_STATUS_COLUMN: "outcome_status",
    COHORT: "scored_cohort",
    AGE: "age",
    EVENT_AGE: "vintage_event_age",
}
# The options that name an observed outcome. If both tables have that column, the outcomes' is used.
OUTCOME_OPTIONS = ("label", "pos_count", "grade_end", "realised")


class JoinKey(NamedTuple):
    in_scores: str
    in_outcomes: str


class _JoinKeyField(Field):
    """A score's key. It is read in rows that --where drops too, so that their outcomes are not taken as unmatched."""

    @property
    def is_read_when_filtered(self) -> bool:
        return True


class VintageFields(NamedTuple):
    cohort: Field
    age: Field
    event_age: Field


def build_vintage_fields(source: Source, add_field: Callable[[str, FieldKind], Field]) -> VintageFields | None:
    """Add the vintage columns to the read plan through `add_field`, if `source` has them."""
    if not source.has_column(COHORT):
        return None
    return VintageFields(add_field(COHORT, "key"), add_field(AGE, "number"), add_field(EVENT_AGE, "number"))


def parse_join_keys(on: KeyNames | None) -> list[JoinKey]:
    names = on.split(",") if isinstance(on, str) else list(on or ())
    keys = []
    for name in names:
        score_name, _, outcome_name = name.partition("=")
        keys.append(JoinKey(score_name.strip(), outcome_name.strip() or score_name.strip()))
    return keys


def list_outcome_columns(settings: RoleOptions) -> list[str]:
    return [name for option in OUTCOME_OPTIONS if (name := getattr(settings, option, None))]


class JoinColumns:
    def __init__(self, scores: Source, outcomes: Source | None, settings: RoleOptions) -> None:
        self.scores, self.outcomes, self._settings = scores, outcomes, settings
        self._outcome_columns = set(map(normalize_name, list_outcome_columns(settings)))
        self._derived_columns = list(_SQL_NAMES) if settings.event_date else [OUTCOME_STATUS_COLUMN]
        self.keys = parse_join_keys(settings.on) if outcomes else []
        self.score_keys: list[Field] = [
            _JoinKeyField(key.in_scores, "id", f"joined_on_{index}") for index, key in enumerate(self.keys)
        ]
        self.outcome_keys = [Field(key.in_outcomes, "id", f"joined_on_{index}") for index, key in enumerate(self.keys)]
        self.scored_on = Field(settings.scored_on, "date", "scored_on") if settings.scored_on else None
        self.event_date = Field(settings.event_date, "date", "event_date") if settings.event_date else None
        if settings.event_date:
            self.get_column_index(settings.event_date)
        has_label = settings.label and not settings.event_date and self.is_outcome_column(settings.label)
        self.outcome_label = Field(settings.label, "label", "outcome_label") if settings.label and has_label else None
        for field in self.list_required_score_fields():
            scores.get_column_index(field.column)
        if outcomes:
            for field in self.outcome_keys:
                outcomes.get_column_index(field.column)
            self._reject_unused_outcomes(outcomes)

    def _reject_unused_outcomes(self, outcomes: Source) -> None:
        requested = collect_requested_columns(self._settings)
        if any(map(self.is_outcome_column, requested.values | requested.codes | requested.counts)):
            return
        for name in list_outcome_columns(self._settings):
            raise NoSuchColumnError(outcomes.name, self._get_stored_name(name), outcomes.columns)
        raise InputError(
            t"{OptionName('outcomes')} needs the name of a column in it, such as {OptionName('label')} or "
            t"{OptionName('event_date')}."
        )

    def _get_stored_name(self, name: str) -> str:
        """Return the name of the column `name` in the outcomes table."""
        return name.removesuffix(OUTCOME_COLUMN_SUFFIX) if name == self._settings.grade_end else name

    def is_outcome_column(self, name: str) -> bool:
        if not (name and self.outcomes and self.outcomes.has_column(self._get_stored_name(name))):
            return False
        return normalize_name(name) in self._outcome_columns or not self.scores.has_column(name)

    @property
    def is_absence_an_outcome(self) -> bool:
        """Whether the outcomes intentionally list only some cases: those with an event, or those that have not
        ended.
        """
        settings = self._settings
        outcome_options = {
            option for option in OUTCOME_OPTIONS if self.is_outcome_column(getattr(settings, option, None) or "")
        }
        optional_options = {"label", "grade_end"} if settings.event_date else {"grade_end"}
        return bool(outcome_options) and outcome_options <= optional_options

    def get_derived_name(self, field: Field) -> str | None:
        """Return the name of `field` in `outcomes.sql`, or None if it is a stored column."""
        if field.column in self._derived_columns:
            return _SQL_NAMES[field.column]
        if field.kind == "label" and self.event_date:
            return "derived_label"
        return None

    def select_score_fields(self, fields: Sequence[Field]) -> list[Field]:
        return [
            field for field in fields if not self.get_derived_name(field) and not self.is_outcome_column(field.column)
        ]

    def select_outcome_fields(self, fields: Sequence[Field]) -> list[Field]:
        outcome_fields = [
            field for field in fields if not self.get_derived_name(field) and self.is_outcome_column(field.column)
        ]
        return [replace(field, column=self._get_stored_name(field.column)) for field in outcome_fields]

    def list_required_score_fields(self) -> list[Field]:
        """Return the fields of the score table that the join itself reads."""
        dates = [self.scored_on] if self.scored_on else []
        return [*self.score_keys, *dates, *self.select_score_fields(self._list_event_date_fields())]

    def list_required_outcome_fields(self) -> list[Field]:
        return [
            *self.outcome_keys,
            *self.select_outcome_fields(self._list_event_date_fields()),
            *filter(None, [self.outcome_label]),
        ]

    def _list_event_date_fields(self) -> list[Field]:
        return [self.event_date] if self.event_date else []

    def has_column(self, name: str) -> bool:
        return name in self._derived_columns or self.is_outcome_column(name) or self.scores.has_column(name)

    def list_columns(self) -> list[str]:
        return [*self.scores.columns, *(self.outcomes.columns if self.outcomes else ())]

    def get_column_index(self, name: str) -> int:
        """Return the index of `name` among the score, outcome and derived columns, in that order."""
        if name in self._derived_columns:
            return len(self.list_columns()) + self._derived_columns.index(name)
        if self.outcomes and self.is_outcome_column(name):
            return len(self.scores.columns) + self.outcomes.get_column_index(self._get_stored_name(name))
        if not self.scores.has_column(name):
            if self.outcomes and (normalize_name(name) in self._outcome_columns or name == self._settings.event_date):
                raise NoSuchColumnError(self.outcomes.name, self._get_stored_name(name), self.outcomes.columns)
            raise NoSuchColumnError(self.name, name, list(dict.fromkeys(self.list_columns())))
        return self.scores.get_column_index(name)

    def resolve_column(self, name: str) -> str:
        return [*self.list_columns(), *self._derived_columns][self.get_column_index(name)]

    @property
    def name(self) -> str:
        if not self.outcomes or self.outcomes.name == self.scores.name:
            return self.scores.name
        return f"{self.scores.name} joined to {self.outcomes.name}"

    def format_key_name(self, in_outcomes: bool) -> str:
        return quote_value(",".join(key.in_outcomes if in_outcomes else key.in_scores for key in self.keys))

"""Validate a join's keys, and count the matched and unmatched rows on each side."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from rocaudit.config.settings import RoleOptions
from rocaudit.errors import InputError, format_quantity, quote_value
from rocaudit.messages import OptionName
from rocaudit.runtime.logging import log
from rocaudit.sources.outcome_join.columns import JoinColumns
from rocaudit.sources.outcome_join.losses import EventCounts

_KEY_FORMAT_HINT = (
    t"Convert the keys to one format with {OptionName('query')} or {OptionName('outcomes_query')}, as in "
    t"CAST(id AS BIGINT) or upper(id)."
)


@dataclass(frozen=True)
class JoinStatistics:
    """The result row of `outcome_keys.sql`. Scores that --where drops are not counted."""

    n_scores: int
    n_scores_matched: int
    n_outcomes: int
    n_outcomes_matched: int
    n_keys_due: int
    score_duplicate_count: int
    outcome_duplicate_count: int
    duplicate_score_key: str | None
    duplicate_outcome_key: str | None
    min_score_key: str | None
    min_outcome_key: str | None
    max_score_key: str | None
    max_outcome_key: str | None
    # From `outcome_losses.sql`.
    events: EventCounts | None = None
    unmatched_labels: tuple[tuple[str | None, int], ...] = ()  # each label, and its rows whose key no score has

    @property
    def n_outcomes_unmatched(self) -> int:
        return self.n_outcomes - self.n_outcomes_matched


def validate_keys(
    statistics: JoinStatistics,
    find_near_miss: Callable[[], tuple[str, str] | None],
    columns: JoinColumns,
    settings: RoleOptions,
) -> None:
    """Raise InputError for duplicate or mismatched keys. `find_near_miss` finds two keys that differ only in format."""
    assert columns.outcomes
    _reject_duplicate_keys(statistics, columns, settings)
    has_unmatched_on_both_sides = statistics.n_outcomes_unmatched and statistics.n_scores_matched < statistics.n_scores
    if has_unmatched_on_both_sides and (pair := find_near_miss()):
        raise InputError(
            t"{columns.name}: the key {quote_value(pair[0])} of the scores is {quote_value(pair[1])} in the outcomes, "
            t"so they do not match. {_KEY_FORMAT_HINT}",
            storable_message=(
                t"{columns.name}: the {OptionName('on')} keys have another format in the outcomes. {_KEY_FORMAT_HINT}"
            ),
        )
    if statistics.n_scores and not statistics.n_scores_matched:
        _validate_empty_join(statistics, columns, settings)
    if statistics.n_outcomes_unmatched:
        log.warning(
            "%s: %s of its %s match no score",
            columns.outcomes.name,
            f"{statistics.n_outcomes_unmatched:,}",
            format_quantity(statistics.n_outcomes, "outcome row"),
        )


def _reject_duplicate_keys(statistics: JoinStatistics, columns: JoinColumns, settings: RoleOptions) -> None:
    assert columns.outcomes
    if statistics.outcome_duplicate_count:
        raise InputError(
            t"{columns.outcomes.name}: the outcomes' key {columns.format_key_name(in_outcomes=True)} must be unique, "
            t"but it is duplicated in {format_quantity(statistics.outcome_duplicate_count, 'row')}, such as "
            t"{quote_value(statistics.duplicate_outcome_key)}. Add a column to {OptionName('on')}, or keep one row "
            t"for each key with {OptionName('outcomes_query')}.",
            storable_message=(
                t"{columns.outcomes.name}: {OptionName('on')} key {columns.format_key_name(in_outcomes=True)} must be "
                t"unique; found {format_quantity(statistics.outcome_duplicate_count, 'duplicate row')}."
            ),
        )
    if statistics.score_duplicate_count and not (settings.cluster or settings.id):
        date_qualifier = " on one date" if settings.scored_on else ""
        raise InputError(
            t"{columns.scores.name}: the scores' key {columns.format_key_name(in_outcomes=False)} must be unique, but "
            t"it is duplicated{date_qualifier} in {format_quantity(statistics.score_duplicate_count, 'row')}, such as "
            t"{quote_value(statistics.duplicate_score_key)}. Add a column to {OptionName('on')}. If several scores "
            t"share one outcome, pass that key as {OptionName('cluster')}.",
            storable_message=(
                t"{columns.scores.name}: {OptionName('on')} key {columns.format_key_name(in_outcomes=False)} must be "
                t"unique; found {format_quantity(statistics.score_duplicate_count, 'duplicate row')}."
            ),
        )


def _validate_empty_join(statistics: JoinStatistics, columns: JoinColumns, settings: RoleOptions) -> None:
    """Raise InputError for a join with no match, unless every window is open or an event list has no event yet."""
    assert columns.outcomes
    if not statistics.n_outcomes:
        if statistics.n_keys_due:
            message = f"{columns.outcomes.name}: the outcomes have no rows. Check that they were loaded."
            raise InputError(message, storable_message=message)
        return
    score_patterns = {_get_key_pattern(statistics.min_score_key), _get_key_pattern(statistics.max_score_key)}
    outcome_patterns = {_get_key_pattern(statistics.min_outcome_key), _get_key_pattern(statistics.max_outcome_key)}
    has_similar_keys = bool(score_patterns & outcome_patterns)
    if not has_similar_keys or (statistics.n_keys_due and not settings.event_date):
        raise InputError(
            t"{columns.name}: no key matches. The scores' {columns.format_key_name(in_outcomes=False)} is like "
            t"{quote_value(statistics.min_score_key or '')}, and the outcomes' like "
            t"{quote_value(statistics.min_outcome_key or '')}. Is {OptionName('on')} right? {_KEY_FORMAT_HINT}",
            storable_message=t"{columns.name}: no key matches. Is {OptionName('on')} right?",
        )
    if statistics.n_keys_due:
        log.warning(t"{columns.name}: no key matches, so no case has had an event. Is {OptionName('on')} right?")


def _get_key_pattern(key: str | None) -> str:
    """Return the format of `key`: L-0042 and L-0107 both give L-09. A probable hash is described by its length."""
    if key is None:
        return ""
    if re.fullmatch(r"(?=.*[a-f])[0-9a-f-]{16,}", key, re.IGNORECASE):
        return f"hash of {len(key)}"
    return re.sub(r"(0?)\d+", r"\g<1>9", key)

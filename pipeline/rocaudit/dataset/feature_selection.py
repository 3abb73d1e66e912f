"""Select the feature columns: those that --feature names or matches with a pattern."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from rocaudit import limits
from rocaudit.config.names import list_possible_columns, normalize_name
from rocaudit.config.run_context import RunContext, list_role_options
from rocaudit.config.settings import RoleOptions
from rocaudit.dataset.bin_edges import BinDefinitions
from rocaudit.dataset.column_profile import ColumnProfile, profile_columns
from rocaudit.errors import InputError, NoSuchColumnError, format_list, quote_value, suggest_name
from rocaudit.messages import OptionName
from rocaudit.sources.base import Source
from rocaudit.sources.fields import OUTCOME_STATUS_COLUMN
from rocaudit.sources.outcome_join.base import find_owning_tables
from rocaudit.sources.outcome_join.columns import parse_join_keys


@dataclass(frozen=True)
class FeatureSelection:
    profiles: dict[str, ColumnProfile]  # by column
    skipped: dict[str, str]  # the reason, by column


def select_features(
    settings: RoleOptions, run_context: RunContext, source: Source, baseline_bins: BinDefinitions
) -> FeatureSelection:
    if not settings.feature:
        return FeatureSelection({}, {})
    named_columns = {source.resolve_column(name) for name in settings.feature if not _is_pattern(name, source)}
    columns = list(dict.fromkeys(_expand_feature_patterns(settings, run_context, source)))
    if len(columns) > limits.MAX_FEATURES:
        raise InputError(
            t"{OptionName('feature')} names {len(columns):,} columns, and the limit is {limits.MAX_FEATURES:,}."
        )

    profiles, skipped = {}, {}
    for column, profile in _profile_candidates(source, columns, settings).items():
        baseline_kind = baseline_bins.get_kind(column)
        profile = replace(profile, is_named=column in named_columns)
        if normalize_name(column) in list_possible_columns(settings.id, settings.cluster):
            skipped[column] = "it is an id"
        elif baseline_kind:
            # A feature of the baseline remains a feature of the same kind, whatever its current values.
            profiles[column] = replace(
                profile,
                kind=baseline_kind,
                in_sql=profile.in_sql and profile.kind == baseline_kind,
                parses_booleans=(profile.kind, baseline_kind) == ("category", "number"),
            )
        elif profile.unusable_reason:
            skipped[column] = profile.unusable_reason
        elif profile.pattern_skip_reason and not profile.is_named:
            skipped[column] = profile.pattern_skip_reason
        else:
            profiles[column] = replace(profile, pattern_skip_reason=None)
    selection = FeatureSelection(profiles, skipped)
    if not (run_context.is_baseline and settings.score):
        _reject_empty_selection(selection, source.name)
    if not run_context.is_baseline:
        _validate_bin_names(settings, columns)
    return selection


def _profile_candidates(source: Source, columns: list[str], settings: RoleOptions) -> dict[str, ColumnProfile]:
    """Profile each of `columns` in the table that it comes from, since a join may change its type."""
    profiles: dict[str, ColumnProfile] = {}
    for table, table_columns in find_owning_tables(source, columns):
        profiles |= profile_columns(table, table_columns, rows_are_cases=not (settings.count or settings.pos_count))
    return {column: profiles[column] for column in columns}


def _is_pattern(name: str, source: Source) -> bool:
    return any(character in name for character in "*?[") and not source.has_column(name)


def _expand_feature_patterns(settings: RoleOptions, run_context: RunContext, source: Source) -> Iterator[str]:
    role_columns, struct_columns = _list_role_columns(settings, run_context), set(source.get_struct_columns())
    for name in settings.feature:
        if not _is_pattern(name, source):
            if normalize_name(name) in list_possible_columns(settings.label, settings.pos_count, settings.neg_count):
                raise InputError(t"{quote_value(name)} is the outcome, so it cannot be a {OptionName('feature')} too.")
            yield source.resolve_column(name)
            continue
        matches = [
            column
            for column in source.columns
            if column.strip() and fnmatchcase(normalize_name(column), normalize_name(name))
        ]
        if not matches:
            raise NoSuchColumnError(source.name, name, source.columns)
        yield from (
            column for column in matches if normalize_name(column) not in role_columns and column not in struct_columns
        )


def is_requested_feature(column: str, settings: RoleOptions, run_context: RunContext) -> bool:
    """Return whether a --feature pattern would select a column named `column`."""
    return normalize_name(column) not in _list_role_columns(settings, run_context) and any(
        fnmatchcase(normalize_name(column), normalize_name(name)) for name in settings.feature
    )


def _list_role_columns(settings: RoleOptions, run_context: RunContext) -> frozenset[str]:
    """Return the normalized names of the columns that have another role, and so match no pattern."""
    role_values = [getattr(settings, name) for name in list_role_options()]
    join_keys = [key.in_scores for key in parse_join_keys(settings.on)]
    return list_possible_columns(OUTCOME_STATUS_COLUMN, *run_context.reserved_columns, *join_keys, *role_values)


def _validate_bin_names(settings: RoleOptions, columns: list[str]) -> None:
    for name, _ in settings.bins:
        if normalize_name(name) not in map(normalize_name, columns):
            raise InputError(
                t"There are bins for {quote_value(name)}, which is not a "
                t"{OptionName('feature')}.{suggest_name(name, columns)}"
            )


def _reject_empty_selection(selection: FeatureSelection, source_name: str) -> None:
    if selection.profiles:
        return
    if not selection.skipped:
        raise InputError(t"{source_name}: every column that {OptionName('feature')} matches has another role.")
    column, reason = next(iter(selection.skipped.items()))
    raise InputError(
        t"{source_name}: no feature is left, since ids and free text are skipped: "
        t"{format_list(selection.skipped)}. Of "
        t"{quote_value(column)}, {reason}. Group its values in a {OptionName('query')}, or name other columns."
    )

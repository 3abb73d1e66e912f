"""Build a command's settings from its arguments and a TOML config file."""

import datetime
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from rocaudit.config.conversion import reject_unknown_keys
from rocaudit.config.dates import get_max_current_date
from rocaudit.config.groups.credit import OUTCOME_COLUMN_SUFFIX
from rocaudit.config.names import normalize_name, resolve_name
from rocaudit.config.options import Option, get_declared_options
from rocaudit.config.run_context import SOURCE_OPTIONS
from rocaudit.config.settings import Settings
from rocaudit.config.toml_file import read_config, read_text
from rocaudit.config.validation import validate_settings
from rocaudit.errors import InputError
from rocaudit.messages import OptionName

# An argument overrides the config file's value of every option in its set.
_MUTUALLY_EXCLUSIVE_OPTIONS = (
    {"query", "query_file", "table"},
    {"baseline", "baseline_auc"},
    {"outcomes_query", "outcomes_table"},
    {"label", "event_date"},
)
_BATCH_ONLY_HINT = "only the validate command takes, and validate_all in Python."


@cache
def get_command_options(command: str) -> dict[str, Option]:
    return {
        name: option
        for name, option in get_declared_options(Settings).items()
        if not option.flag.commands or command in option.flag.commands
    }


def load_settings(command: str, arguments: Mapping[str, Any]) -> Settings:
    """Return the validated settings of `command`. `arguments` override the config file; None means not given."""
    raw_options = {name: value for name, value in arguments.items() if value is not None}
    reject_unknown_keys(raw_options, get_declared_options(Settings))
    for name in raw_options.keys() - get_command_options(command).keys():
        raise InputError(t"{get_declared_options(Settings)[name].reference} does not apply to {command}.")
    options = convert_options(raw_options)
    argument_names = frozenset(options)
    if "config" in options:
        options = _merge_config_file(command, options)
    if isinstance(options.get("as_of"), tuple):
        raise InputError(t"{OptionName('as_of')} is a range, which {_BATCH_ONLY_HINT}")
    options["as_of"] = options.get("as_of") or datetime.date.today()
    if options["as_of"] > get_max_current_date():
        raise InputError(
            t"{OptionName('as_of', str(options['as_of']))} is in the future. "
            t"Give {datetime.date.today()} or an earlier date."
        )
    # A label that is derived from --event-date takes that column's name.
    options["label"] = options.get("label") or options.get("event_date")
    settings = Settings(**options, argument_names=argument_names)
    settings = _read_query_file(settings)
    settings = _add_implied_score(command, settings)
    settings = _add_probability_scores(settings)
    settings = _disambiguate_end_grade(settings)
    validate_settings(command, settings)
    return settings


def convert_options(raw_options: Mapping[str, Any]) -> dict[str, Any]:
    options = get_declared_options(Settings)
    return {name: options[name].convert_value(value) for name, value in raw_options.items()}


def _merge_config_file(command: str, options: dict[str, Any]) -> dict[str, Any]:
    if Path(options["config"]).is_dir():
        raise InputError(t"{OptionName('config')} is a directory, which {_BATCH_ONLY_HINT}")
    file_options = read_config(Path(options["config"]))
    if command == "validate" and "name" not in file_options | options:
        raise InputError(f'{options["config"]}: give the model a name, such as: name = "retail-pd"')
    original_options = dict(file_options)
    if "score" in options or command == "migration":
        _drop_overridden_score_options(file_options, options.get("score", ()))
    ignored = _list_overridden_options(options) | _list_inapplicable_options(command)
    merged = options | {name: value for name, value in file_options.items() if name not in ignored}
    # Omit the sources: a data frame has no scalar equality, and a URI may contain a secret.
    unused = frozendict(
        {
            name: value
            for name, value in original_options.items()
            if name not in SOURCE_OPTIONS and value != merged.get(name)
        }
    )
    return merged | {"unused_config": unused}


def _drop_overridden_score_options(file_options: dict[str, Any], scores: tuple[str, ...]) -> None:
    """Remove from `file_options` the probability and direction of each column that is no longer a score."""
    used_columns = {normalize_name(name) for name in (*scores, file_options.get("grade") or "")}
    for key in {"probability", "lower_is_positive"} & file_options.keys():
        file_options[key] = tuple(name for name in file_options[key] if normalize_name(name) in used_columns)


def _list_overridden_options(options: dict[str, Any]) -> set[str]:
    names = set(options)
    for group in _MUTUALLY_EXCLUSIVE_OPTIONS:
        if group & options.keys():
            names |= group
    return names


def _list_inapplicable_options(command: str) -> set[str]:
    """Return the options that `command` does not take, since one config file serves every command.

    TOML tables are never included, since [report] styles every command's chart.
    """
    command_options = get_command_options(command)
    return {
        name
        for name, option in get_declared_options(Settings).items()
        if name not in command_options and not option.flag.table
    }


def _read_query_file(settings: Settings) -> Settings:
    if not settings.query_file:
        return settings
    if settings.query:
        raise InputError(t"Give {OptionName('query')} or {OptionName('query_file')}, not both.")
    return replace(settings, query=read_text(Path(settings.query_file)), query_file=None)


def _add_implied_score(command: str, settings: Settings) -> Settings:
    """Default `score` to the --estimate column or, for a migration, to the --grade column."""
    if settings.score:
        return settings
    if settings.estimate:
        return replace(settings, score=(settings.estimate,))
    if settings.grade and (settings.grade_end or command == "migration"):
        return replace(settings, score=(settings.grade,))
    return settings


def _disambiguate_end_grade(settings: Settings) -> Settings:
    """Add a suffix to `grade_end` if it is in the joined outcomes and has the same name as the start grade."""
    end_column, start_columns = settings.grade_end, (settings.grade or "", *settings.score)
    if end_column and settings.joins_outcomes and normalize_name(end_column) in map(normalize_name, start_columns):
        return replace(settings, grade_end=end_column + OUTCOME_COLUMN_SUFFIX)
    return settings


def _add_probability_scores(settings: Settings) -> Settings:
    """Append each --probability that is not a --score to `score`. The first of these is the champion's PD."""
    probability = tuple(dict.fromkeys(resolve_name(name, settings.score) for name in settings.probability))
    implied_scores = tuple(name for name in probability if name not in settings.score)
    return replace(
        settings,
        score=settings.score + implied_scores,
        probability=probability,
        explicit_scores=settings.score,
    )

"""Expand one `validate` command into runs: each model of a config directory, on each date of a range."""

import datetime
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rocaudit.config.dates import Dates, get_max_current_date
from rocaudit.config.loader import convert_options
from rocaudit.config.settings import Settings
from rocaudit.config.toml_file import convert_valid_options, read_config, read_valid_options
from rocaudit.errors import InputError
from rocaudit.messages import OptionName

# The options that are needed to report a run's outcome, even if its other settings are invalid.
_ROUTING_OPTIONS = ("name", "as_of", "out", "junit", "prometheus")


@dataclass(frozen=True)
class BatchModel:
    """One model of a command, before its settings are validated."""

    arguments: Mapping[str, Any]
    name: str | None
    dates: Dates
    is_backfill: bool  # whether `dates` is a range, in which stored dates are skipped
    out: str
    junit: str | None
    prometheus: str | None
    has_invalid_config: bool  # if so, the fields above have only what could be parsed from the file
    has_explicit_out: bool
    has_known_date: bool  # False if --as-of is in the future, or may be in the unreadable part of the input

    @property
    def config_file(self) -> str | None:
        """The absolute path of the model's config file."""
        config = self.arguments["config"]
        return os.path.abspath(config) if config else None  # noqa: PTH100


def is_config_directory(arguments: Mapping[str, Any]) -> bool:
    config = convert_valid_options(arguments, ["config"]).get("config")
    return config is not None and os.path.isdir(config)  # noqa: PTH112


def check_command(arguments: Mapping[str, Any]) -> None:
    """Raise InputError for the invalid `arguments` that `list_models` ignores."""
    flags = convert_options(
        {name: arguments[name] for name in (*_ROUTING_OPTIONS, "config") if arguments.get(name) is not None}
    )
    if not is_config_directory(flags):
        return
    if "name" in flags:
        raise InputError(
            t"{OptionName('name')} cannot go with a directory of config files, since each names its own model."
        )
    if not _list_config_files(flags["config"]):
        raise InputError(f"{flags['config']}: no readable .toml file is in this directory. Add one for each model.")


def list_models(arguments: Mapping[str, Any]) -> list[BatchModel]:
    """Return at least one model, even for invalid `arguments`, so that their error can reach every output."""
    # Parse once, so that `yesterday` is the same date for all models, however long they take.
    flags = convert_valid_options(arguments, (*_ROUTING_OPTIONS, "config"))
    today = datetime.date.today()
    if not is_config_directory(flags):
        return [_build_model(arguments, flags, flags.get("config"), today)]
    flags.pop("name", None)
    files = _list_config_files(flags["config"])
    return [_build_model(arguments, flags, file, today) for file in files] or [
        _build_model(arguments, flags, None, today)
    ]


def _list_config_files(directory: str) -> list[str]:
    files = Path(directory).glob("[!.]*.toml", case_sensitive=False)
    return [str(file) for file in sorted(files)]


def _build_model(
    arguments: Mapping[str, Any], flags: Mapping[str, Any], config: str | None, today: datetime.date
) -> BatchModel:
    options = dict(flags)
    has_invalid_config = bool(config)
    if config:
        options = read_valid_options(Path(config), _ROUTING_OPTIONS) | options
        with suppress(InputError):
            read_config(Path(config))
            has_invalid_config = "name" not in options
    as_of = options.get("as_of", today)
    is_backfill = isinstance(as_of, tuple)
    dates = as_of if is_backfill else (as_of,)
    is_future = dates[-1] > get_max_current_date()
    may_have_lost_date = "as_of" not in options and (has_invalid_config or arguments.get("as_of") is not None)
    return BatchModel(
        arguments={**arguments, "config": config},
        name=options.get("name"),
        # Report one failure, not one per date, if the whole range is invalid.
        dates=dates[-1:] if is_future or has_invalid_config else dates,
        is_backfill=is_backfill,
        out=options.get("out", str(Path(config or "").parent / Settings.out)),
        junit=options.get("junit"),
        prometheus=options.get("prometheus"),
        has_invalid_config=has_invalid_config,
        has_explicit_out="out" in options,
        has_known_date=not (is_future or may_have_lost_date),
    )

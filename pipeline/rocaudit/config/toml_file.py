"""Read a TOML file of options."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from rocaudit.config.conversion import reject_unknown_keys
from rocaudit.config.groups.report import ReportOptions
from rocaudit.config.options import get_declared_options, is_uri, reject_uri
from rocaudit.config.settings import Settings
from rocaudit.errors import InputError
from rocaudit.messages import OptionStyle


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None
    except UnicodeError:
        raise InputError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from None


def read_config(path: Path) -> dict[str, Any]:
    """Return the converted options of the TOML file `path`, with relative paths resolved against its directory."""
    text = read_text(path)
    try:
        raw_options = tomllib.loads(text)
        reject_unknown_keys(raw_options, get_declared_options(Settings).keys() - {"config"})
        options = {name: _convert_option(name, value) for name, value in raw_options.items()}
        return _resolve_relative_paths(path.parent, {"out": Settings.out, **options})
    except (tomllib.TOMLDecodeError, InputError) as error:
        raise InputError(t"{path}: {error}") from None


def convert_valid_options(raw_options: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Convert the options `names` in `raw_options`, and omit those that are invalid."""
    options = {}
    for name in names:
        with suppress(InputError):
            if raw_options.get(name) is not None:
                options[name] = _convert_option(name, raw_options[name])
    return options


def read_valid_options(path: Path, names: Iterable[str]) -> dict[str, Any]:
    """Return those of the options `names` that can be read from the file `path`, whatever else is wrong with it."""
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return {}
    options: dict[str, Any] = {}
    for name, value in convert_valid_options(_parse_valid_statements(text), names).items():
        with suppress(InputError):
            options |= _resolve_relative_paths(path.parent, {name: value})
    return options


def _parse_valid_statements(text: str) -> dict[str, Any]:
    """Parse TOML `text`. If it has a syntax error, return those of its top-level statements that parse alone."""
    with suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(text)
    raw_options: dict[str, Any] = {}
    lines, start = text.split("\n"), 0
    while start < len(lines) and not lines[start].lstrip().startswith("["):
        # A string or an array may span several lines.
        for stop in range(start + 1, len(lines) + 1) if "=" in lines[start] else ():
            with suppress(tomllib.TOMLDecodeError):
                raw_options = tomllib.loads("\n".join(lines[start:stop])) | raw_options
                start = stop - 1
                break
        start += 1
    return raw_options


def _convert_option(name: str, value: Any) -> Any:
    option = get_declared_options(Settings)[name]
    try:
        return option.convert_value(value)
    except InputError as error:
        raise InputError(error.message.render(OptionStyle.KEY)) from None


def _resolve_relative_paths(directory: Path, options: dict[str, Any]) -> dict[str, Any]:
    """Resolve the path options against `directory`. A source URI may contain variables, so `RunContext` resolves it
    later.
    """
    resolved = dict(options)
    for name, value in resolved.items():
        if get_declared_options(Settings)[name].is_path and not is_uri(value):
            resolved[name] = str(directory / os.path.expanduser(value))  # noqa: PTH111
    if "report" in resolved:
        resolved["report"] = _resolve_report_paths(directory, resolved["report"])
    return resolved


def _resolve_report_paths(directory: Path, report_options: ReportOptions) -> ReportOptions:
    paths: dict[str, Any] = {}
    for name in ("logo", "templates"):
        if path := getattr(report_options, name):
            reject_uri(path, f"report.{name}")
            paths[name] = str(directory / path)
    return replace(report_options, **paths)

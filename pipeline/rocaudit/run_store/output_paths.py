"""Reject an output path that would overwrite an input, a stored run or another output."""

import datetime
import glob
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from rocaudit.config.run_context import RunContext
from rocaudit.config.settings import Settings
from rocaudit.config.toml_file import convert_valid_options, read_valid_options
from rocaudit.errors import InputError, allow_storing_errors
from rocaudit.messages import MessageLike, OptionName
from rocaudit.run_store.listing import RUN_NAME
from rocaudit.run_store.manifest import MANIFEST_FILE_NAME
from rocaudit.runtime.redaction import is_url
from rocaudit.sources.uris import expand_uri, list_source_uris
from rocaudit.sql_support.parsing import list_quoted_tables, list_quoted_texts

type InputPaths = Mapping[str, MessageLike]  # each input's file, directory or glob, with the option that names it

_SOURCE_OPTIONS = {
    "source": OptionName("source", flag="SOURCE"),
    "baseline": OptionName("baseline"),
    "outcomes": OptionName("outcomes"),
}
_SQL_OPTIONS = ("query", "where", "baseline_query", "baseline_where", "outcomes_query")
_INPUT_OPTIONS = (*_SOURCE_OPTIONS, *_SQL_OPTIONS, "query_file", "config", "report")


def list_input_paths(arguments: Mapping[str, Any], dates: Collection[datetime.date]) -> dict[str, MessageLike]:
    """Return the local inputs that `arguments` and their config file name on `dates`, even if settings are invalid."""
    flags = convert_valid_options(arguments, _INPUT_OPTIONS)
    config = read_valid_options(Path(flags["config"]), _INPUT_OPTIONS) if "config" in flags else {}
    config_directories = dict.fromkeys(_SOURCE_OPTIONS, str(Path(flags.get("config", "")).parent))
    input_paths: dict[str, MessageLike] = {}
    for options, base_directories in ((config, config_directories), (flags, {})):
        # A path in SQL is relative to its source's base directory, and the two may be configured separately.
        input_paths.update(_iterate_sql_inputs(options, {"", *config_directories.values()}, dates))
        input_paths.update(_iterate_inputs(options, base_directories, dates))
    return input_paths


def list_source_paths(settings: Settings) -> dict[str, MessageLike]:
    """Return the local paths of the source, the baseline and the outcomes in `settings`."""
    sources = {name: getattr(settings, name) for name in _SOURCE_OPTIONS}
    return dict(_iterate_inputs(sources, RunContext.from_settings(settings).base_directories, [settings.date]))


def _iterate_inputs(
    options: Mapping[str, Any], base_directories: Mapping[str, str], dates: Iterable[datetime.date]
) -> Iterator[tuple[str, MessageLike]]:
    for name, option in _SOURCE_OPTIONS.items():
        for uri in list_source_uris(options.get(name)) or ():
            # The run itself reports a URI that cannot be expanded.
            with suppress(InputError):
                paths = {expand_uri(uri, base_directories.get(name, ""), date) for date in dates}
                yield from (("/dev/stdin" if path == "-" else path, option) for path in paths if not is_url(path))
    for name in ("query_file", "config"):
        if name in options:
            yield options[name], OptionName(name)
    if report := options.get("report"):
        if report.logo:
            yield report.logo, "report.logo"
        if report.templates:
            for suffix in ("html", "css", "js"):
                yield f"{glob.escape(report.templates)}/**/*.{suffix}", "report.templates"


def _iterate_sql_inputs(
    options: Mapping[str, Any], base_directories: Collection[str], dates: Collection[datetime.date]
) -> Iterator[tuple[str, MessageLike]]:
    """Yield the local paths that the SQL in `options` may read, resolved against each of `base_directories`."""
    sql_by_option = {name: options[name] for name in _SQL_OPTIONS if name in options}
    # Reading a pipe would consume the query.
    if "query_file" in options and (query_file := Path(options["query_file"])).is_file():
        with suppress(OSError):
            sql_by_option["query_file"] = query_file.read_text(encoding="utf-8-sig", errors="replace")
    for name, sql in sql_by_option.items():
        tables = list_quoted_tables(sql)
        for uri in filter(re.compile(r"[./]").search, list_quoted_texts(sql)):
            with suppress(InputError):
                paths = {expand_uri(uri, directory, date) for directory in base_directories for date in dates}
                for path in paths:
                    # Outside a FROM clause, a literal such as '/' or '.*' is not a directory or a glob.
                    if not is_url(path) and (uri in tables or Path(path).is_file()):
                        yield path, OptionName(name)


@allow_storing_errors()
def check_output_file(
    option: OptionName, file: str, input_paths: InputPaths, other_outputs: Iterable[tuple[OptionName, str]] = ()
) -> None:
    """Raise InputError if writing `file` would change an input, a stored run or one of the (option, path) pairs."""
    if os.path.exists(file) and not os.path.isfile(file):  # noqa: PTH110, PTH113
        return  # a device or a pipe, which stores no data
    real_path = Path(os.path.realpath(file))
    for pattern, input_option in input_paths.items():
        if _is_matched(real_path, pattern) or _is_linked(Path(file), pattern):
            raise InputError(t"{option} {file} would change the input {input_option} {pattern}. Choose another path.")
    for directory in real_path.parents:
        if RUN_NAME.match(directory.name) and (directory / MANIFEST_FILE_NAME).is_file():
            raise InputError(t"{option} {file} would change the stored run {directory}. Choose another path.")
    for other_option, other_path in other_outputs:
        if other_option != option and Path(os.path.realpath(other_path)).is_relative_to(real_path):
            raise InputError(t"{option} and {other_option} would both write to {file}. Give each its own path.")


@allow_storing_errors()
def check_output_directory(directory: str, input_paths: InputPaths) -> None:
    """Raise InputError if the tables stored under --out `directory` would become part of an input."""
    real_path = Path(os.path.realpath(directory))
    if is_url(directory) or real_path.name.startswith(("_", ".")):  # file discovery skips a hidden directory
        return
    tables = [real_path / "model" / "run" / "tables" / f"table.{suffix}" for suffix in ("parquet", "csv")]
    for pattern, input_option in input_paths.items():
        if any(_is_matched(table, pattern) for table in tables):
            raise InputError(
                t"{OptionName('out', str(directory))} is inside the input {input_option} {pattern}. "
                t"Choose another path."
            )


def _is_matched(real_path: Path, pattern: str) -> bool:
    """Return whether `pattern` names `real_path`, which need not exist, or a directory above it."""
    real_pattern = os.path.realpath(pattern)
    return real_path.is_relative_to(real_pattern) or any(
        path.full_match(real_pattern) for path in (real_path, *real_path.parents)
    )


def _is_linked(file: Path, pattern: str) -> bool:
    """Return whether a file under `pattern` is `file`, through any symbolic or hard link."""
    if not file.is_file():
        return False
    pending = [pattern] if os.path.lexists(pattern) else glob.glob(pattern, recursive=True)  # noqa: PTH207
    file_status, visited = file.stat(), set()
    while pending:
        path = Path(pending.pop())
        with suppress(OSError):
            if not path.is_dir():
                if os.path.samestat(path.stat(), file_status):
                    return True
            elif (real_path := path.resolve()) not in visited:
                visited.add(real_path)
                pending += map(str, path.iterdir())
    return False

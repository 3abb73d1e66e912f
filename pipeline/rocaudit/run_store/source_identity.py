"""Identify a run's source, so that two unnamed models with different sources never share a history.

A source's identity is its location with all dates masked. `cards/2026-01/` and `cards/2026-02/` are the same
source, and `mortgages/2026-01/` is another.
"""

import datetime
import hashlib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rocaudit.config.parsers import sanitize_directory_name
from rocaudit.messages import OptionName
from rocaudit.run_store.listing import list_run_names
from rocaudit.run_store.reader import StoredRun, open_validation_run
from rocaudit.run_store.settings_serialization import FRAME_PLACEHOLDER
from rocaudit.runtime.logging import log
from rocaudit.runtime.redaction import is_url
from rocaudit.sources.table_formats.detection import remove_metadata_file
from rocaudit.storage.paths import StoragePath

_MONTH = (
    "january|february|march|april|may|june|july|august|september|october|november|december"
    "|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec"
)
_MONTH_AND_DAY = r"[-_./]?[01]\d(?:[-_./]?[0-3]\d(?:[t_ ][\d:-]{4,8}z?)?)?"
_YEAR = r"(?:19|20)\d\d"
_DATE = re.compile(
    "|".join(
        (
            r"\{as_of[^}]*\}",
            r"(?<![a-z])(?:year|quarter|month|week|day|hour)=\w+",
            rf"(?<![a-z])(?:\d\d?[-_ ]?)?(?:{_MONTH})(?:[-_ ]?\d{{2,4}})?(?![a-z])",  # 31jan2026
            rf"(?<!\d)(?:\d\d?[-_.]?){{1,2}}{_YEAR}(?![\d-])",  # 31-01-2026
            rf"(?<![a-z\d])q[1-4][-_]?{_YEAR}",
            # 2026, 2026Q1, 2026/01/31, 20260131T021500
            rf"(?<!\d){_YEAR}(?:[-_./]?[qwmh]\d\d?|{_MONTH_AND_DAY})?(?!\d)",
        )
    ),
    re.IGNORECASE,
)
_TABLE_IN_QUERY = re.compile(r"\b(?:from|join)\s+([^\s(),;]+)", re.IGNORECASE)


@dataclass(frozen=True)
class SourceIdentity:
    written_uris: tuple[str, ...]  # the sources as the user wrote them
    absolute_uris: tuple[str, ...]  # the same sources as absolute paths
    base_directory: str  # the directory that relative sources are resolved against
    tables: tuple[str, ...]  # table and sheet names
    selection: tuple[str, ...]  # the SQL that selects the rows

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> SourceIdentity:
        """Return the identity of the source in serialized `settings`."""
        sources = settings["source"] or []
        if sources == FRAME_PLACEHOLDER:
            sources = ["-"]
        base_directory = settings["source_folder"]
        table_names = [settings["table"], settings["sheet"], *_TABLE_IN_QUERY.findall(settings["query"] or "")]
        return cls(
            written_uris=_mask_dates([_normalize_source(source, "") for source in sources]),
            absolute_uris=_mask_dates([_normalize_source(source, base_directory) for source in sources]),
            base_directory=base_directory,
            tables=_mask_dates([name.lower() for name in table_names if name and name.lower() != "source"]),
            selection=_mask_dates([" ".join(settings[name].split()) for name in ("query", "where") if settings[name]]),
        )

    @property
    def key(self) -> str:
        return hashlib.sha256(repr((self.absolute_uris, self.tables, self.selection)).encode()).hexdigest()[:12]

    @property
    def short_name(self) -> str:
        """A readable identifier: the first table name, else the last directory name, else a prefix of `key`."""
        parts = [part for source in self.written_uris for part in re.split(r"[/\\]", source.partition("?")[0])]
        directory_names = [part for part in parts if re.fullmatch(r"[^\W\d][\w =-]*", part)]
        return next(iter([*self.tables, *reversed(directory_names)]), self.key[:6])

    def is_same_source(self, previous: SourceIdentity, is_format_1: bool) -> bool:
        """Return whether `previous` has the same location and tables.

        An equal relative path under another base directory matches only if that directory no longer exists (the
        project was moved), or if `is_format_1`.
        """
        may_have_moved = is_format_1 or not os.path.isdir(previous.base_directory)  # noqa: PTH112
        is_same_location = self.absolute_uris == previous.absolute_uris or (
            self.written_uris == previous.written_uris and may_have_moved
        )
        return is_same_location and self.tables == previous.tables


def _normalize_source(source: str, base_directory: str) -> str:
    source = remove_metadata_file(source)
    if is_url(source) or source == "-" or source.startswith(("$", "~")):
        return source.rstrip("/")
    # A directory and a glob of its files are the same source.
    path = re.sub(r"([/\\]\*+(\.\w+)*)+$", "", source)
    return os.path.normpath(os.path.join(base_directory, path))  # noqa: PTH118


def _mask_dates(strings: list[str]) -> tuple[str, ...]:
    """Return the sorted distinct `strings`, with each sequence of dates replaced by "#"."""
    masked = (re.sub(r"#(?:[-_./\\]*#)+", "#", _DATE.sub("#", text)) for text in strings)
    return tuple(sorted(set(masked)))


def find_available_name(
    default_name: str, identity: SourceIdentity, as_of: datetime.date, output_directory: StoragePath
) -> str:
    """Return `default_name`, or a longer deterministic name if another source's history already uses it."""
    stem = sanitize_directory_name(f"{default_name[:40]}-{identity.short_name[:25]}")
    names = (default_name, stem, f"{stem}-{identity.key[:6]}")
    newest_runs = {name: _find_newest_validation(output_directory / name) for name in names}
    for name, run in newest_runs.items():
        if run and SourceIdentity.from_settings(run.manifest.settings).key == identity.key:
            return name
    for name, run in newest_runs.items():
        if not run or _can_continue_history(identity, as_of, run):
            return name
    return f"{stem}-{identity.key}"


def _find_newest_validation(model: StoragePath) -> StoredRun | None:
    return next(filter(None, (open_validation_run(model / name) for name in reversed(list_run_names(model)))), None)


def _can_continue_history(identity: SourceIdentity, as_of: datetime.date, run: StoredRun) -> bool:
    """Return whether a run of `identity` on `as_of` may join the history whose newest run is `run`.

    Different SQL on a later date counts as an edit, which the report shows. It must not supersede an existing
    run.
    """
    previous = SourceIdentity.from_settings(run.manifest.settings)
    if not identity.is_same_source(previous, is_format_1=run.manifest.format_version == 1):
        return False
    return identity.selection == previous.selection or as_of > run.manifest.as_of


def warn_name_conflict(name: str, default_name: str, identity: SourceIdentity, output_directory: StoragePath) -> None:
    if name != default_name:
        log.warning(
            t'"{default_name}" is used by another source, so this model is named "{name}". '
            t"Set {OptionName('name')} to choose a name"
        )
    elif identity.written_uris == ("-",) and list_run_names(output_directory / name):
        log.warning(
            t'Data frames and pipes have no source identity, so this run continues the model "{name}". '
            t"Set {OptionName('name')} to choose a name"
        )

"""List a source's URIs, and expand their date placeholders and environment variables."""

import datetime
import os
import re
from pathlib import Path
from typing import Any

from rocaudit.config.dates import expand_date_placeholders
from rocaudit.runtime.redaction import is_url, register_uri
from rocaudit.runtime.variables import expand_variables
from rocaudit.storage.filesystems import convert_to_local_path

_DATABASE_FILE = re.compile(r"(?:sqlite|duckdb)(?:\+\w+)?:///(.*)")


def list_source_uris(source: Any) -> list[str] | None:
    """Return the unexpanded URIs of `source`, or None if it is a frame."""
    if source is None:
        return []
    items = source if isinstance(source, list | tuple) else [source]
    if not all(isinstance(item, str | os.PathLike) for item in items):
        return None
    return [os.fspath(item) for item in items]


def expand_uri(uri: str, directory: str, date: datetime.date) -> str:
    """Expand {as_of} and ${VARIABLE} in `uri`, and resolve a relative path against `directory`."""
    text = expand_variables(expand_date_placeholders(uri, date))
    text = convert_to_local_path(text)
    if database_file := _DATABASE_FILE.fullmatch(text):
        text = database_file[1]
    if is_url(text) or text == "-":
        return text
    path = Path(os.path.expanduser(text))  # noqa: PTH111
    if "${" in uri and path.name:
        register_uri(str(path), expand_date_placeholders(uri, date))
    return str(directory / path)


def expand_source_uris(source: Any, directory: str, date: datetime.date) -> list[str]:
    """Return the expanded URIs of `source`, or an empty list if it is a frame."""
    return [expand_uri(uri, directory, date) for uri in list_source_uris(source) or ()]

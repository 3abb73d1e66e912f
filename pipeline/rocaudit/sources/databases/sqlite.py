"""SQLite files, opened read-only."""

import datetime
import re
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from rocaudit.errors import InputError, RunError, quote_value
from rocaudit.messages import OptionName
from rocaudit.runtime.redaction import redact_library_message
from rocaudit.sources.base import ReadOptions
from rocaudit.sources.databases.cursors import CursorSource
from rocaudit.sources.fields import FILTER_COLUMN
from rocaudit.sql_support.parsing import Token, add_filter_flag, bind_as_of, quote_text, rewrite_tokens

_READ_ACTIONS = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_RESOURCE_ERRORS = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_NOMEM,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_FULL,
)
_ISO_TIMESTAMP = re.compile(r"(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d)?(\.\d+)?\s*(?:Z|[+-]\d\d(?::?\d\d)?)?)?")
_NON_ISO_DATE = re.compile(r"\d\d?[-/. ]?(\d\d?|[A-Za-z]{3})[-/. ]?\d{4}\b|\d{4}[/.]\d\d?[/.]\d")
_DATE_COMPARISON = re.compile(r"""(?i)("[^"]+"|\w+)\s*(?:[<>=!]+|between)\s*(?::as_of|'\d{4}-\d\d-\d\d)""")


class SqliteSource(CursorSource):
    where_dialect = "sqlite"

    def __init__(
        self,
        path: Path,
        query: str,
        where: str | None,
        as_of: datetime.date,
        read_options: ReadOptions,
        stack: ExitStack,
    ) -> None:
        self.name, self.read_options = str(path), read_options
        self._query = _prepare_sql(query, as_of)
        self.where = _prepare_sql(_add_timestamp_collation(where), as_of) if where else None
        with self.translate_errors():
            uri = f"{path.resolve().as_uri()}?mode=ro"
            self._connection = stack.enter_context(closing(sqlite3.connect(uri, uri=True)))
            self._connection.set_authorizer(_authorize_read_only)
            self._connection.create_collation("timestamps", _compare_timestamps)
            description = self._connection.execute(
                f"{add_filter_flag(self._query, None, FILTER_COLUMN)} LIMIT 0"
            ).description
        self._names = [column[0] for column in description]
        self.columns = [self._restore_column_name(name) for name in self._names]
        self._reject_numeric_dates(where or "")

    def _reject_numeric_dates(self, where: str) -> None:
        """Raise InputError if `where` compares a numeric column with a date. SQLite orders every number before every
        string.
        """
        compared_names = {name.strip('"').lower() for name in _DATE_COMPARISON.findall(where)}
        for name in (name for name in self._names if name.lower() in compared_names):
            column = f"q.{quote_text(name, '`')}"
            is_number = f"typeof({column}) IN ('integer', 'real')"
            sql = f"{add_filter_flag(self._query, None, FILTER_COLUMN, column)} WHERE {is_number} LIMIT 1"
            with self.translate_errors():
                values = self._connection.execute(sql).fetchone()
            if values:
                raise InputError(
                    f"{self.name}: column {quote_value(name)} contains numbers, such as {values[0]}, which SQLite "
                    "cannot compare with a date. Convert it, as date(COLUMN, 'unixepoch') does for seconds since 1970."
                )

    def _restore_column_name(self, name: str) -> str:
        """Undo SQLite's renaming of a duplicate column to `a:1`, which would hide that `a` is ambiguous."""
        base_name = re.sub(r":\d+$", "", name)
        return base_name if base_name in self._names else name

    def select_columns(self, column_indices: list[int]) -> tuple[Any, list[int]]:
        columns = ", ".join(f"q.{quote_text(self._names[column_index], '`')}" for column_index in column_indices)
        cursor = self._connection.execute(add_filter_flag(self._query, self.where, FILTER_COLUMN, columns))
        return cursor, list(range(len(column_indices)))

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        try:
            yield
        except _UnorderedDateError as error:
            raise InputError(
                t"{self.name}: SQLite would compare the date {quote_value(error)} as a string. "
                t"Store dates as YYYY-MM-DD, or convert them with substr() in a {OptionName('query')}."
            ) from None
        except sqlite3.Error as error:
            # The low byte of an extended result code is the primary code.
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            error_class = RunError if code in _RESOURCE_ERRORS else InputError
            raise error_class(f"{self.name}: the SQL failed: {redact_library_message(error)}.") from None


def _authorize_read_only(action: int, *details: object) -> int:
    return sqlite3.SQLITE_OK if action in _READ_ACTIONS else sqlite3.SQLITE_DENY


def _prepare_sql(sql: str, as_of: datetime.date) -> str:
    def quote_with_backticks(token: Token, source_text: str) -> str:
        return quote_text(token.text, "`") if source_text.startswith('"') else source_text

    # SQLite treats an unknown identifier in double quotes as a string, but not one in backticks.
    if '"' in sql:
        sql = rewrite_tokens(sql, "sqlite", quote_with_backticks)
    return bind_as_of(sql, f"('{as_of}' COLLATE timestamps)", "sqlite")


def _add_timestamp_collation(where: str) -> str:
    """Return `where` with the timestamp collation on each ISO date literal."""

    def collate_timestamp(token: Token, source_text: str) -> str:
        is_date = token.is_string and _ISO_TIMESTAMP.fullmatch(token.text)
        return f"({source_text} COLLATE timestamps)" if is_date else source_text

    return rewrite_tokens(where, "sqlite", collate_timestamp)


class _UnorderedDateError(Exception):
    """A date string whose lexical order is not chronological."""


def _compare_timestamps(left: str, right: str) -> int:
    """Compare two strings as a collation in which 2026-01-31 00:00:00 equals 2026-01-31."""
    left_timestamp, right_timestamp = _normalize_timestamp(left), _normalize_timestamp(right)
    if left_timestamp and right_timestamp:
        left, right = left_timestamp, right_timestamp
    elif left_timestamp or right_timestamp:
        other = right if left_timestamp else left
        if _NON_ISO_DATE.match(other):
            raise _UnorderedDateError(other)
    if left == right:
        return 0
    return -1 if left < right else 1


@lru_cache(maxsize=4096)
def _normalize_timestamp(text: str) -> str | None:
    """Return a canonical local timestamp that sorts chronologically, or None if `text` is not ISO 8601."""
    match = _ISO_TIMESTAMP.fullmatch(text.strip())
    if not match:
        return None
    day, minute, second, fraction = match.groups()
    return f"{day} {minute or '00:00'}{second or ':00'}{(fraction or '').rstrip('0').rstrip('.')}"

"""The exception classes, and helpers that format values for their messages."""

import difflib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from rocaudit.messages import Message, MessageError, MessageLike, OptionStyle
from rocaudit.runtime.redaction import mask_uri

WITHHELD_MESSAGE = "The full message may quote a row's values, so it went only to standard error."
_MAX_QUOTED_LENGTH = 80


class RocauditError(MessageError):
    """An error whose message is addressed to the user.

    The message may quote a cell, so it goes only to the terminal. Files and JSON get `storable_message`, which
    must contain only fixed text, settings, file names and counts. If it is None, they get `WITHHELD_MESSAGE`.
    Both may be template strings that refer to options; see `rocaudit.messages`.
    """

    exit_code = 1

    def __init__(self, message: MessageLike = "", *, storable_message: MessageLike | None = None) -> None:
        super().__init__(message)
        self.storable_message = Message(storable_message) if storable_message else None


class InputError(RocauditError, ValueError):
    """The options or the data are invalid. Nothing was written."""

    exit_code = 2


class RunError(RocauditError):
    """The machine, a database or a cluster failed. No partial result is kept."""


class NoSuchColumnError(InputError):
    """A source lacks a column that the settings name."""

    def __init__(self, source: str, column: str, columns: list[str]) -> None:
        # In a file without a header row, `columns` holds the first row's values.
        problem = f"{source}: there is no column {quote_value(column)}."
        hint = f"{suggest_name(column, columns)} Its columns are {format_list(columns, 20)}."
        super().__init__(problem + hint, storable_message=problem)
        self.column = column


def sanitize_text(text: str) -> str:
    """Replace non-printable characters with spaces, so that `text` cannot control a terminal or forge a log line."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else " " for character in text)


def quote_value(value: object) -> str:
    """Return `value` quoted for a message. It may be a URI, so it is masked before it is truncated."""
    text = mask_uri(str(value))
    if len(text) > _MAX_QUOTED_LENGTH:
        text = text[:_MAX_QUOTED_LENGTH] + "..."
    return f'"{sanitize_text(text)}"'


def format_list(values: Iterable[object], max_count: int = 8) -> str:
    """Return the first `max_count` of `values`, quoted, followed by the number of omitted ones."""
    all_values = list(values)
    text = ", ".join(map(quote_value, all_values[:max_count]))
    if len(all_values) > max_count:
        return f"{text} and {len(all_values) - max_count:,} more"
    return text


def format_quantity(count: float, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count:,.0f} {noun}s"


def suggest_name(unknown_name: str, known_names: Iterable[str]) -> str:
    """Return a sentence, with a leading space, that suggests the closest of `known_names`, or "" if none is close."""
    close_matches = difflib.get_close_matches(unknown_name, list(known_names))
    if not close_matches:
        return ""
    # Prefer a name with the same first letter, which is rarely mistyped.
    close_matches.sort(key=lambda name: name.lstrip("-")[:1] != unknown_name.lstrip("-")[:1])
    return f" Did you mean {quote_value(close_matches[0])}?"


@contextmanager
def render_options_as_keywords() -> Iterator[None]:
    """Make `str()` of an error that leaves a public function name keywords instead of flags."""
    try:
        yield
    except RocauditError as error:
        error.set_message(error.message, OptionStyle.KEYWORD)
        raise


@contextmanager
def prefix_input_errors(prefix: str, option_names: Mapping[str, str] = frozendict()) -> Iterator[None]:
    """Prepend `prefix` to both messages of an InputError, and rename its options as `option_names` maps them."""

    def add_prefix(message: Message) -> Message:
        return Message(prefix, message.rename_options(option_names))

    try:
        yield
    except InputError as error:
        storable_message = error.storable_message and add_prefix(error.storable_message)
        raise InputError(add_prefix(error.message), storable_message=storable_message) from None


@contextmanager
def allow_storing_errors() -> Iterator[None]:
    """Default each error's `storable_message` to its full message. Use only around code that reads no cell."""
    try:
        yield
    except RocauditError as error:
        error.storable_message = error.storable_message or error.message
        raise


@contextmanager
def require_extra(extra: str, subject: str = "This") -> Iterator[None]:
    """Convert an ImportError to an InputError that gives the command to install the optional `extra`."""
    try:
        yield
    except ImportError as error:
        raise InputError(
            f"{subject} needs the optional {extra} extra ({error}). "
            f'In the rocaudit checkout, run: pip install ".[{extra}]"',
            storable_message=f"The optional {extra} extra is not installed.",
        ) from None

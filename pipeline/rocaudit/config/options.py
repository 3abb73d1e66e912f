"""Declare an option once, as an annotation from which the CLI, the Python API and the TOML schema are derived."""

import functools
import inspect
import os
import re
import typing
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from string.templatelib import Template
from typing import Annotated, Any, Literal

import msgspec

from rocaudit.config.conversion import convert_value, ensure_list
from rocaudit.errors import InputError, quote_value
from rocaudit.messages import Message, MessageLike, OptionName, OptionStyle

Share = Annotated[float, msgspec.Meta(gt=0, lt=1)]
UnitRange = Annotated[float, msgspec.Meta(ge=0, le=1)]
Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
Size = Annotated[int, msgspec.Meta(ge=1, le=2**53)]

# One slash is enough: pathlib turns s3://lake into s3:/lake. One letter is a Windows drive.
_URI_PATTERN = re.compile(r"[A-Za-z][\w+.-]+:/")


@dataclass(frozen=True)
class Flag:
    """The metadata of an option that its type does not express.

    `metavar` also determines the option's kind. FILE, FOLDER and RUN are paths, which are relative to the config
    file and completed by the shell. COLUMN and KEY name columns, and in Python may be arrays of values.
    """

    help: str | Template
    metavar: str | tuple[str, ...] | None = None
    commands: tuple[str, ...] = ()  # empty: every command
    # Parses a value that the type alone cannot describe. Its parameter's annotation types the Python keyword.
    parse: Callable[[Any], Any] | None = None
    _: KW_ONLY
    select_type: Callable[[Any], type] | None = None  # returns the subclass of its type that a raw value needs
    repeat: bool = False
    positional: bool = False
    remote: bool = False  # whether the path may also be an object store URI
    table: bool = False  # a table in TOML and a dictionary in Python, with no flag on the command line


@dataclass(frozen=True)
class Option:
    name: str
    hint: Any
    flag: Flag
    default: Any
    topic: str = "Options"  # its heading in --help

    @property
    def cli_flag(self) -> str:
        """The option's name on the command line, such as --min-cell."""
        if self.flag.table:
            return self.name
        if self.flag.positional:
            return str(self.flag.metavar)
        dashed = self.name.replace("_", "-")
        if self.default is True:
            return f"--no-{dashed}"
        return f"--{dashed}"

    @property
    def reference(self) -> MessageLike:
        """The option as a message refers to it. A table has the same name in every interface."""
        return self.name if self.flag.table else OptionName(self.name, flag=self.cli_flag)

    @property
    def required(self) -> bool:
        return self.default is inspect.Parameter.empty

    @property
    def choices(self) -> tuple[str, ...]:
        """The allowed values of a Literal option; empty for any other."""
        for hint in (self.hint, *typing.get_args(self.hint)):
            if typing.get_origin(hint) is Literal:
                return typing.get_args(hint)
        return ()

    @property
    def is_path(self) -> bool:
        return self.flag.metavar in ("FILE", "FOLDER", "RUN")

    @property
    def names_columns(self) -> bool:
        return self.flag.metavar in ("COLUMN", "KEY", "VALUE=COLUMN")

    @property
    def description(self) -> str:
        """The help text, followed by the default value."""
        return self.render_description(OptionStyle.FLAG)

    def render_description(self, style: OptionStyle) -> str:
        """Return the help text with the default value. The options that it mentions are rendered in `style`."""
        help_text = Message(self.flag.help).render(style)
        if self.required or self.flag.table or self.default in (None, ()) or isinstance(self.default, bool):
            return help_text
        return f"{help_text} Default: {', '.join(map(str, ensure_list(self.default)))}."

    def convert_value(self, value: Any) -> Any:
        """Return `value` as the option's type. Raise InputError, naming the option, if it is invalid."""
        if value is None and not self.required:
            return self.default
        if self.is_path and not self.flag.remote:
            reject_uri(value, self.reference)
        if self.flag.parse:
            try:
                return self.flag.parse(value)
            except (TypeError, ValueError) as error:
                raise InputError(t"{self.reference}: {error}") from None
        if self.flag.repeat:
            value = ensure_list(value)
        hint = self.flag.select_type(value) if self.flag.select_type else self.hint
        return convert_value(value, hint, self.reference)


def is_uri(value: object) -> bool:
    return isinstance(value, str | os.PathLike) and bool(_URI_PATTERN.match(os.fspath(value)))


def reject_uri(value: object, location: MessageLike, allows_object_store: bool = False) -> None:
    """Raise InputError if `value` is a URI. As a path, s3://lake would silently create a local directory "s3:"."""
    if not is_uri(value):
        return
    if allows_object_store:
        raise InputError(
            t"{location} must be a path, or an s3://, gs:// or az:// URI as a string, not {quote_value(value)}."
        )
    raise InputError(t"{location} must be a local path, but {quote_value(value)} is a URI.")


@functools.cache
def get_declared_options(target: Callable[..., Any]) -> dict[str, Option]:
    """Return, by name, the parameters of the function or dataclass `target` that are annotated with a Flag."""
    options = {}
    for name, parameter in inspect.signature(target).parameters.items():
        metadata = getattr(parameter.annotation, "__metadata__", ())
        if not metadata or not isinstance(metadata[-1], Flag):
            continue
        *constraints, flag = metadata
        hint: Any = typing.get_args(parameter.annotation)[0]
        if constraints:
            hint = Annotated[(hint, *constraints)]
        options[name] = Option(name, hint, flag, parameter.default, _find_topic(target, name))
    return options


def _find_topic(target: object, name: str) -> str:
    """Return the `topic` of the option group that declares the option `name`."""
    for group in getattr(target, "__mro__", ()):
        if name in inspect.get_annotations(group):
            return str(vars(group).get("topic", Option.topic))
    return Option.topic

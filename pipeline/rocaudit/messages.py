"""Messages that refer to options as data, so that each interface renders them in its own syntax.

Write a message as a template string: `t"Pass {OptionName('missing', 'drop')}."`. A template may interpolate other
templates, messages and errors, which keep their options. Never put a template in an f-string.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import groupby
from string.templatelib import Template, convert

type MessageLike = str | Template | Message | OptionName


class OptionStyle(Enum):
    """The syntax in which an option is rendered."""

    FLAG = auto()  # --missing drop: the command line, stored tables and reports
    KEYWORD = auto()  # missing="drop": the Python API
    KEY = auto()  # missing = "drop": a config file


@dataclass(frozen=True)
class OptionName:
    """A reference to the option `name`, optionally with a `value`.

    A switch takes True or False as its `value`. A user's value is passed as the result of `quote_value`.
    `flag` overrides the command-line form, as for the positional argument SOURCE.
    """

    name: str
    value: str | int | None = None
    flag: str | None = None

    def render(self, style: OptionStyle) -> str:
        if style is OptionStyle.FLAG:
            flag = self.flag or ("--no-" if self.value is False else "--") + self.name.replace("_", "-")
            return flag if isinstance(self.value, bool | None) else f"{flag} {self.value}"
        if self.value is None:
            return f"{self.name}=" if style is OptionStyle.KEYWORD else self.name
        literal = str(self.value)
        if isinstance(self.value, str) and not literal.startswith('"'):
            literal = f'"{literal}"'
        if style is OptionStyle.KEYWORD:
            return f"{self.name}={literal}"
        return f"{self.name} = {literal.lower() if isinstance(self.value, bool) else literal}"

    def __str__(self) -> str:
        return self.render(OptionStyle.FLAG)


@dataclass(frozen=True, init=False)
class Message:
    """The concatenation of `contents`, as text and option references. `str()` renders the options as flags.

    Every other interpolated value is formatted at once, so a message can be pickled and references no user data.
    """

    parts: tuple[str | OptionName, ...]

    def __init__(self, *contents: MessageLike) -> None:
        parts: list[str | OptionName] = []
        # Adjacent strings are joined, so that `map_text` sees a URI that spans several interpolations as a whole.
        for is_text, group in groupby(_flatten_contents(*contents), lambda part: isinstance(part, str)):
            adjacent_parts = list(group)
            parts += ["".join(map(str, adjacent_parts))] if is_text else adjacent_parts
        object.__setattr__(self, "parts", tuple(parts))

    def render(self, style: OptionStyle) -> str:
        return "".join(part if isinstance(part, str) else part.render(style) for part in self.parts)

    def map_text(self, transform: Callable[[str], str]) -> Message:
        """Return a copy with `transform` applied to the text and to the options' string values."""

        def transform_part(part: str | OptionName) -> str | OptionName:
            if isinstance(part, str):
                return transform(part)
            return replace(part, value=transform(part.value)) if isinstance(part.value, str) else part

        return Message(*map(transform_part, self.parts))

    def rename_options(self, new_names: Mapping[str, str]) -> Message:
        """Return a copy in which each option in `new_names` is replaced by the option that it maps to."""
        parts = (
            part if isinstance(part, str) else replace(part, name=new_names.get(part.name, part.name))
            for part in self.parts
        )
        return Message(*parts)

    def __str__(self) -> str:
        return self.render(OptionStyle.FLAG)

    def __bool__(self) -> bool:
        return bool(self.parts)


class MessageError(Exception):
    """An exception whose `message` keeps its option references when a template interpolates the exception."""

    def __init__(self, message: MessageLike = "") -> None:
        self.set_message(Message(message))

    def set_message(self, message: Message, style: OptionStyle = OptionStyle.FLAG) -> None:
        """Replace the message. `str()` of the exception then renders it in `style`."""
        self.message, self.option_style = message, style
        self.args = (message.render(style),)

    def __reduce__(self) -> tuple[object, ...]:
        """Unpickle without calling `__init__`, whose parameters differ between subclasses."""
        return type(self).__new__, (type(self), *self.args), vars(self)


def _flatten_contents(*contents: MessageLike) -> Iterator[str | OptionName]:
    for content in contents:
        if isinstance(content, Message):
            yield from content.parts
        elif isinstance(content, Template):
            for item in content:
                if isinstance(item, str):
                    yield item
                elif isinstance(item.value, Template | Message | OptionName):
                    yield from _flatten_contents(item.value)
                elif isinstance(item.value, MessageError):
                    yield from item.value.message.parts
                else:
                    yield format(convert(item.value, item.conversion), item.format_spec)
        elif content:
            yield content

"""The type and description of each option, as Python callers see them."""

import functools
import inspect
import operator
import re
import textwrap
import types
import typing
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

from rocaudit.api.annotations import PathArgument
from rocaudit.config.options import Option
from rocaudit.messages import OptionStyle


def format_accepted_type(option: Option) -> str:
    """Return the source text of the type that a caller may pass for `option`."""
    accepted_type = _get_accepted_type(option)
    if accepted_type is not Any and (option.flag.table or option.default in (None, ())):
        accepted_type |= None
    return re.sub(r"\b(typing|collections\.abc)\.", "", inspect.formatannotation(accepted_type)).replace("'", '"')


def _get_accepted_type(option: Option) -> Any:
    """Return the type of `option` before conversion, which is wider than its type in `Settings`."""
    if option.flag.table:
        return Mapping[str, Any]
    if option.is_path:
        return PathArgument
    if option.names_columns:
        return str | Iterable[Any]
    if inspect.isfunction(option.flag.parse):
        parser_type = next(iter(inspect.signature(option.flag.parse).parameters.values())).annotation
        if parser_type is not Any:
            return parser_type
    return _widen_type(option.hint)


def _widen_type(hint: Any) -> Any:
    """Return `hint` without msgspec constraints, and with `T | Sequence[T]` for each `tuple[T, ...]`."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        return _widen_type(arguments[0])
    if origin is typing.Union:
        return functools.reduce(operator.or_, map(_widen_type, arguments))
    if origin in (tuple, Sequence):
        item_type = _widen_type(arguments[0])
        return item_type | types.GenericAlias(Sequence, item_type)
    return hint


def describe_option(option: Option) -> str:
    """Return the help text of `option`, with its default."""
    description = option.render_description(OptionStyle.KEYWORD)
    if option.default is True:
        return f"If False: {description[0].lower()}{description[1:]}"
    return description


def append_option_docs(docstring: str | None, options: Iterable[Option]) -> str:
    """Return `docstring` followed by an Args section with the type and description of each of `options`."""
    lines = [inspect.cleandoc(docstring or ""), "", "Args:"]
    for option in options:
        lines.append(f"    {option.name} ({format_accepted_type(option)}):")
        lines.append(textwrap.indent(textwrap.fill(describe_option(option), 100), " " * 8))
    return "\n".join(lines)

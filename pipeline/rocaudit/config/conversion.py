"""Convert a user's value to the declared type, and report a failure with the option's name."""

import dataclasses
import os
import re
import types
import typing
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import msgspec

from rocaudit.errors import InputError, format_list, quote_value, suggest_name
from rocaudit.messages import MessageLike

_TYPE_DESCRIPTIONS = {
    "float": "a number",
    " int": " a whole number",
    " str": " text",
    "RFC3339 encoded date": "date: write YYYY-MM-DD",
}


def ensure_list(value: Any) -> list[Any]:
    """Return the items of an iterable `value` as a list. Wrap any other value, including a string or a mapping."""
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping):
        return list(value)
    return [value]


def reject_unknown_keys(keys: Iterable[str], valid_keys: Iterable[str], prefix: str = "") -> None:
    """Raise InputError, with a suggestion, for the first of `keys` that is not in `valid_keys`."""
    names = list(valid_keys)
    for key in keys:
        if key not in names:
            raise InputError(f"Unknown key {quote_value(prefix + key)}.{suggest_name(key, names)}")


def convert_value(value: Any, hint: Any, location: MessageLike) -> Any:
    """Return `value` as the type `hint`. Raise InputError, naming `location`, if it cannot be converted."""
    _reject_unknown_nested_keys(value, hint, location)
    if typing.get_origin(hint) is Literal and value not in typing.get_args(hint):
        raise InputError(t"{location} must be one of {format_list(typing.get_args(hint))}, not {quote_value(value)}.")
    if "float" in str(hint) and not dataclasses.is_dataclass(hint):
        value = _add_leading_zeros(value)
    try:
        converted = msgspec.convert(_convert_to_builtins(value), hint, strict=False)
        # msgspec leaves a dataclass's defaults unset, and would then leave them out of the manifest.
        return dataclasses.replace(converted) if dataclasses.is_dataclass(type(converted)) else converted
    except msgspec.ValidationError as error:
        reason, key = _describe_validation_error(error)
    if isinstance(value, Mapping):
        raise InputError(t"{location}{key}: {reason}.")
    raise InputError(t"{location} cannot be {quote_value(value)}: {reason}.")


def _describe_validation_error(error: msgspec.ValidationError) -> tuple[str, str]:
    """Return the reason for `error`, and the nested key that it concerns, such as ".auc.red"."""
    reason, _, key = str(error).replace("`", "").partition(" - at $")
    reason = re.sub(r" \| null|, got \w+$", "", reason)
    for msgspec_term, description in _TYPE_DESCRIPTIONS.items():
        reason = reason.replace(msgspec_term, description)
    return reason[0].lower() + reason[1:], key


def _add_leading_zeros(value: Any) -> Any:
    """Turn ".95" into "0.95", since msgspec accepts only JSON's number syntax."""
    if isinstance(value, list):
        return [_add_leading_zeros(item) for item in value]
    if isinstance(value, str):
        return re.sub(r"^(-?)\.", r"\g<1>0.", value)
    return value


def _convert_to_builtins(value: Any) -> Any:
    """Replace paths and NumPy scalars, which msgspec does not accept, with built-in types."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list):
        return [_convert_to_builtins(item) for item in value]
    if isinstance(value, Mapping):
        return {key: _convert_to_builtins(item) for key, item in value.items()}
    if hasattr(value, "dtype") and not getattr(value, "shape", ()):
        return value.item()
    return value


def _reject_unknown_nested_keys(value: Any, hint: Any, location: MessageLike) -> None:
    """Raise InputError for an unknown key of a nested table. msgspec would ignore it, since a dataclass cannot set
    `forbid_unknown_fields`.
    """
    origin, type_arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (tuple, types.UnionType, typing.Union):
        items = value if isinstance(value, list | tuple) else [value]
        for item in items:
            _reject_unknown_nested_keys(item, type_arguments[0], location)
    elif origin in (dict, Mapping) and isinstance(value, Mapping):
        for key, item in value.items():
            _reject_unknown_nested_keys(item, type_arguments[1], f"{location}.{key}")
    elif dataclasses.is_dataclass(hint) and isinstance(value, Mapping):
        hints = typing.get_type_hints(hint)
        reject_unknown_keys(value, hints, f"{location}.")
        for key, item in value.items():
            _reject_unknown_nested_keys(item, hints[key], f"{location}.{key}")

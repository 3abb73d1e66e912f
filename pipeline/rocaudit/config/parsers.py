"""Parsers for the options whose values a type alone cannot describe.

Each parser's annotation is the type that editors show for its Python keyword. It is not enforced, so a parser
must handle any value.
"""

import codecs
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from rocaudit.config.conversion import ensure_list
from rocaudit.config.names import KeyNames
from rocaudit.runtime.redaction import mask_uri

_MIN_MEMORY_BYTES = 512_000_000


def parse_strings(value: str | float | Iterable[Any]) -> tuple[str, ...]:
    return tuple(str(item) for item in ensure_list(value))


def parse_columns(value: Any) -> tuple[str, ...]:
    names = ensure_list(value)
    if not all(isinstance(name, str) for name in names):
        raise TypeError("give column names, as text.")
    return tuple(dict.fromkeys(names))


def parse_breakdowns(value: Any) -> tuple[KeyNames, ...]:
    """Return the breakdown keys. A tuple is one key that crosses its columns; a list has one key per item."""
    keys = [value] if isinstance(value, tuple) and value else ensure_list(value)
    if not all(key and isinstance(key, str | tuple) for key in keys):
        raise TypeError('give column names; cross two as "a,b".')
    return tuple(dict.fromkeys(key if isinstance(key, str) else parse_columns(key) for key in keys))


def parse_identifier(value: Any) -> KeyNames:
    return value if isinstance(value, str) else parse_columns(value)


def parse_scale(value: str | Iterable[Any]) -> tuple[str, ...]:
    if isinstance(value, str):
        value = value.split(",")
    grades = [grade.strip() for grade in parse_strings(value)]
    if not all(grades) or len(set(grades)) < len(grades):
        raise ValueError("list each grade once, safest first, such as AAA,AA,A.")
    return tuple(grades)


def parse_pair(value: Iterable[Any]) -> tuple[str, ...]:
    segments = parse_strings(value)
    if len(segments) != 2 or segments[0] == segments[1]:
        raise ValueError("name two different segments.")
    return segments


def parse_class_scores(value: Any) -> tuple[tuple[str, str], ...]:
    if isinstance(value, Mapping):
        return tuple((str(label), str(column)) for label, column in value.items())
    pairs = [item.partition("=") for item in parse_strings(value)]
    if not all(label and column for label, _, column in pairs):
        raise ValueError("write VALUE=COLUMN, such as setosa=p_setosa.")
    return tuple((label, column) for label, _, column in pairs)


def parse_memory_size(value: str | int) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*(?:([kmgt])(i)?)?b?", str(value).strip().lower())
    if not match:
        raise ValueError("write a size such as 2GB or 750MB.")
    number, unit, binary = match.groups()
    base = 1024 if binary else 1000
    exponent = " kmgt".index(unit or " ")
    size = int(float(number) * base**exponent)
    if size < _MIN_MEMORY_BYTES:
        raise ValueError("the minimum is 512MB, since the libraries alone use half of that.")
    return size


def parse_encoding(value: Any) -> str:
    try:
        "".encode(value)
        return codecs.lookup(value).name
    except LookupError:
        raise ValueError(f"{mask_uri(value)} is not a known encoding. Try utf-8, cp1252 or utf-16-le.") from None


def parse_separator(value: Any) -> str:
    character = {"tab": "\t", "\\t": "\t", "space": " "}.get(str(value).lower(), str(value))
    if len(character) != 1 or character in '"\r\n\0':
        raise ValueError("give one character other than a quote, or the word tab or space.")
    return character


def parse_model_name(value: Any) -> str:
    name = str(value)
    if not name or name != sanitize_directory_name(name):
        raise ValueError(
            f"it must be a valid directory name of up to 80 characters, "
            f'such as "{sanitize_directory_name(mask_uri(name))}".'
        )
    return name


def sanitize_directory_name(name: str) -> str:
    return re.sub(r'[\x00-\x1f/\\:*?"<>|]', "-", name)[:80].strip(". ") or "model"


def parse_chart_file(value: Any) -> str:
    if not os.fspath(value).lower().endswith((".svg", ".png")):
        raise ValueError("the file's name must end in .svg or .png.")
    return str(os.fspath(value))


def parse_predictors(value: str | int | Iterable[str | int]) -> str:
    digits = re.sub(r"[a,\s]", "", "".join(parse_strings(value)))
    if not digits or set(digits) - set("12345") or len(set(digits)) < len(digits):
        raise ValueError("choose among the five predictors by their numbers, such as 135.")
    return "".join(sorted(digits))


def keep_value(value: Any) -> Any:
    return value

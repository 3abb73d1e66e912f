"""Match the column names that users type."""

import unicodedata
from collections.abc import Iterable

KeyNames = str | tuple[str, ...]


def normalize_name(name: str) -> str:
    """Return `name` case-folded, with whitespace collapsed and in Unicode form NFC."""
    return unicodedata.normalize("NFC", " ".join(name.split()).casefold())


def resolve_name(name: str, candidates: Iterable[str | None]) -> str:
    """Return the first of `candidates` that equals `name` when normalized. Return `name` if it matches exactly or
    not at all.
    """
    matches = [candidate for candidate in candidates if candidate and normalize_name(candidate) == normalize_name(name)]
    return name if name in matches or not matches else matches[0]


def format_key_name(key: KeyNames) -> str:
    return key if isinstance(key, str) else ",".join(key)


def list_possible_columns(*keys: KeyNames | None) -> frozenset[str]:
    """Return the normalized name of every column that `keys` could refer to.

    Whether "a,b" or "a:month" is itself a column depends on the source, so each reading is included.
    """
    names = [name for key in keys if key for name in ([key] if isinstance(key, str) else key)]
    names += [part for name in names for part in name.split(",")]
    return frozenset(map(normalize_name, names + [name.rpartition(":")[0] or name for name in names]))

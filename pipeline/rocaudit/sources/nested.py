"""Expose each field of a struct or JSON object as a column with a dotted name, such as inputs.age."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

from rocaudit import limits

_MAX_DEPTH = 32

type GetFields = Callable[[Any], Iterable[tuple[str, Any]]]  # the (name, type) of a struct type's fields; else none
type KeyTree = dict[str, KeyTree]  # the type of a JSON value: every key that occurs in it, at each depth


class ColumnPath(NamedTuple):
    name: str
    root_index: int  # of the top-level column
    keys: tuple[str, ...]  # from the top-level column to the field
    data_type: Any
    is_parent: bool  # whether its fields are columns too


def list_column_paths(top_level: Iterable[tuple[str, Any]], get_fields: GetFields) -> list[ColumnPath]:
    """Return the top-level columns, at their own indexes, followed by their nested fields."""

    def walk_fields(parent: ColumnPath) -> Iterator[ColumnPath]:
        for key, data_type in get_fields(parent.data_type):
            is_parent = len(parent.keys) < _MAX_DEPTH and any(get_fields(data_type))
            path = ColumnPath(f"{parent.name}.{key}", parent.root_index, (*parent.keys, key), data_type, is_parent)
            yield path
            if is_parent:
                yield from walk_fields(path)

    paths = [ColumnPath(name, index, (), data_type, False) for index, (name, data_type) in enumerate(top_level)]
    for root in paths.copy():
        fields = list(islice(walk_fields(root), limits.MAX_COLUMNS))
        # An object with more keys than a table may have columns is a map, such as from ids to values.
        if fields and len(paths) + len(fields) <= limits.MAX_COLUMNS:
            paths[root.root_index] = root._replace(is_parent=True)
            paths += fields
    return paths


def merge_keys(tree: KeyTree, value: Mapping[Any, Any], depth: int = 0) -> None:
    """Add the keys of `value`, and of the objects within it, to `tree`."""
    for key, child in value.items():
        subtree = tree.setdefault(key, {}) if isinstance(key, str) else {}
        if isinstance(child, dict) and depth <= _MAX_DEPTH:
            merge_keys(subtree, child, depth + 1)


def extract_values(objects: Sequence[Any], keys: Sequence[str]) -> Sequence[Any]:
    """Return the value at `keys` in each object, or None where it has none."""
    for key in keys:
        objects = [value.get(key) if isinstance(value, dict) else None for value in objects]
    return objects


def is_nested_in(column: str, parents: Iterable[str]) -> bool:
    return any(column.startswith(f"{parent}.") for parent in parents)

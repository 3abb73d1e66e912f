"""Arrays in place of column names, as in `auc(label=y, score=p, by=region)`.

Each array becomes a column of a frame, and its option then names that column. Rows are matched by position.
"""

from collections.abc import Iterable, KeysView, Mapping, Sized, ValuesView
from typing import Any

from rocaudit.config.options import Option
from rocaudit.errors import InputError
from rocaudit.runtime.logging import log
lazy from rocaudit.sources.arrays import add_columns, convert_to_series

# Unless one of these is given, there is no table that a column name could refer to.
_OTHER_SOURCES = ("source", "config", "query", "query_file", "table")


def move_arrays_to_source(arguments: dict[str, Any], options: Mapping[str, Option]) -> dict[str, Any]:
    """Return `arguments` with every array added to the source as a column, and replaced by that column's name."""
    source = arguments["source"]
    has_source = any(arguments.get(name) is not None for name in _OTHER_SOURCES)
    collector = _ArrayCollector(source, has_source)
    replaced = collector.replace_arrays(arguments, options)
    if collector.columns and has_source and source is None:
        # The arrays replace the config file's source, so a list of strings is an array too.
        collector = _ArrayCollector(None, has_source=False)
        replaced = collector.replace_arrays(arguments, options)
    if collector.columns:
        replaced["source"] = collector.build_source()
    return replaced


def _is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes) and getattr(value, "ndim", 1) != 0


class _ArrayCollector:
    """Collects the array arguments of one call in `columns`, keyed by column name."""

    def __init__(self, source: Any, has_source: bool) -> None:
        self._source = source
        self._has_source = has_source
        self._keywords: dict[str, str] = {}  # the keyword argument of each column
        self.columns: dict[str, Any] = {}

    def replace_arrays(self, arguments: Mapping[str, Any], options: Mapping[str, Option]) -> dict[str, Any]:
        replaced = dict(arguments)
        for name, option in options.items():
            if option.names_columns and name in arguments:
                replaced[name] = self._replace_value(arguments[name], option)
        if self.columns and replaced.get("lower_is_positive") is True:
            replaced["lower_is_positive"] = replaced.get("score")
        return replaced

    def _replace_value(self, value: Any, option: Option, name: str | None = None) -> Any:
        """Return `value` with each array replaced by its column name."""
        if not _is_collection(value):
            return value
        if isinstance(value, Mapping):
            return self._replace_items(value.items(), option)
        if hasattr(value, "columns"):
            return self._replace_items(((column, value[column]) for column in value.columns), option)
        if not isinstance(value, Sized) or isinstance(value, KeysView | ValuesView):
            value = list(value)
        if isinstance(value, list | tuple) and self._contains_multiple_columns(value, option):
            # Keep a tuple as a tuple: in `by`, it crosses its columns.
            items = [self._replace_value(item, option) for item in value]
            return tuple(items) if isinstance(value, tuple) else items
        if not len(value) and not option.flag.repeat and not self._has_source:
            raise InputError(t"{option.reference} is empty. Pass one value for each row.")
        if self._contains_column_names(value):
            return value
        return self._add_array(value, option.name, name)

    def _replace_items(self, pairs: Iterable[tuple[Any, Any]], option: Option) -> Any:
        names = {key: self._replace_value(value, option, str(key)) for key, value in pairs}
        if option.flag.metavar == "VALUE=COLUMN":
            return names
        if len(names) == 1:
            return next(iter(names.values()))
        return list(names.values())

    def _contains_multiple_columns(self, items: list[Any] | tuple[Any, ...], option: Option) -> bool:
        if not items or not (_is_collection(items[0]) or _is_collection(items[-1])):
            return False
        if option.hint == str | None:
            raise InputError(t"{option.reference} takes one column, with one value for each row.")
        return True

    def _contains_column_names(self, values: Any) -> bool:
        """Return whether `values` are column names, as opposed to a string array with one value per row."""
        if not all(isinstance(value, str) for value in values):
            return False
        if not self._has_source:
            # As in probability=["score"], which names an array that was already collected.
            return isinstance(values, list | tuple) and all(value in self.columns for value in values)
        if isinstance(values, list | tuple | set) or not hasattr(self._source, "shape"):
            return True
        return all(value in self._source.columns for value in values) or len(values) != len(self._source)

    def _add_array(self, array: Any, keyword: str, name: str | None) -> str:
        for column_name, existing in self.columns.items():
            if existing is array:
                return column_name
        array_name = getattr(array, "name", None)
        base_name = name or (array_name if isinstance(array_name, str) and array_name else keyword)
        name, number = base_name, 1
        while self._is_taken(name, array):
            number += 1
            name = f"{base_name}_{number}"
        self.columns[name] = array
        self._keywords[name] = keyword
        return name

    def _is_taken(self, name: str, array: Any) -> bool:
        """Return whether a column with other values than `array` is called `name`. `frame["region"]` keeps its name
        when `frame` is the source.
        """
        if name in self.columns:
            existing = self.columns[name]
        elif hasattr(self._source, "shape") and name in getattr(self._source, "columns", ()):
            existing = self._source[name]
        else:
            return False
        return not (type(existing) is type(array) and hasattr(existing, "equals") and existing.equals(array))

    def build_source(self) -> Any:
        """Return the source with the collected arrays added as columns."""
        columns = {name: convert_to_series(array, self._keywords[name]) for name, array in self.columns.items()}
        self._validate_lengths(columns)
        self._warn_reordered_indexes()
        if self._has_source:
            return add_columns(self._source, columns)
        return columns

    def _validate_lengths(self, columns: Mapping[str, Sized]) -> None:
        lengths = [(f"{self._keywords[name]}=", len(column)) for name, column in columns.items()]
        if hasattr(self._source, "shape"):
            lengths.insert(0, ("the frame", len(self._source)))
        if len({length for _, length in lengths}) > 1:
            summary = ", ".join(f"{description} has {length:,}" for description, length in lengths)
            raise InputError(f"The arrays differ in length: {summary}. Each needs one value for each row.")

    def _warn_reordered_indexes(self) -> None:
        """Warn if pandas indexes differ only in order: pandas would align such series, but rows are matched by
        position.
        """
        indexes = [array.index for array in (self._source, *self.columns.values()) if hasattr(array, "iloc")]
        for index in indexes[1:]:
            if not index.equals(indexes[0]) and index.isin(indexes[0]).all():
                log.warning(
                    "The pandas indexes contain the same labels in different orders. Rows are matched by position"
                )
                return

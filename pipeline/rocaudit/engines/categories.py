"""Encode categorical values as narrow integers, which use less memory and join faster than strings.

A value's *token* is its index in its field's private polars categories. Tokens follow the order of first
occurrence, so they are valid only within one run. A `CategoryEncoding` maps them to stable codes.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from rocaudit.engines.aggregates import Array
from rocaudit.sources.fields import Field, cast_to_category, get_integer_range, is_integer_backed

_MAX_DENSE_RANGE = 50_000
_MAX_VALUES_FOR_REPLACE = 200  # up to this many, individual lookups are faster than a polars query


def encode_values(values: pl.Series, field: Field) -> Array:
    """Return each value's token, in the narrowest integer type.

    A missing value gets the token of the empty string, which every category treats as missing.
    """
    if is_integer_backed(values.dtype):
        tokens = _encode_integers(values, field)
        if tokens is not None:
            return tokens
    category = cast_to_category(values, field)
    if category.has_nulls():
        category = category.fill_null("")
    tokens = category.to_physical().to_numpy()
    return tokens.astype(np.min_scalar_type(tokens.max()))


def encode_distinct_values(strings: pl.Series, field: Field) -> Array:
    """Return the tokens of distinct, non-null `strings`, in the narrowest integer type."""
    category = strings.cast(field.category_type)
    if len(strings) > _MAX_VALUES_FOR_REPLACE:
        tokens = category.to_physical().to_numpy()
    else:
        categories = field.category_type.categories
        tokens = np.array([categories[text] for text in strings.to_list()], np.uint32)
    return tokens.astype(np.min_scalar_type(tokens.max(initial=0)))


def _encode_integers(values: pl.Series, field: Field) -> Array | None:
    """Return tokens from a lookup table over the range of `values`, or None if the range is too wide."""
    numbers = values
    if values.dtype == pl.Boolean:
        numbers = values.cast(pl.UInt8)
    elif values.dtype == pl.Date:
        numbers = values.to_physical()
    low, high = get_integer_range(numbers)
    if high - low >= min(_MAX_DENSE_RANGE, len(numbers)) or max(-low, high) >= 2**31:
        return None
    strings = pl.Series(np.arange(low, high + 1)).cast(values.dtype).cast(pl.String)
    if numbers.has_nulls():
        strings = strings.append(pl.Series([""]))
        numbers = numbers.cast(pl.Int64).fill_null(high + 1)
    tokens = encode_distinct_values(strings, field)

    is_consecutive = (np.diff(tokens.astype(np.int64)) == 1).all()
    if is_consecutive:
        # Unsigned arithmetic wraps, so truncation to the narrow type does not change the result.
        shift = np.int64(int(tokens[0]) - low)
        return np.asarray(np.add(numbers.to_numpy(), shift, dtype=tokens.dtype, casting="unsafe"))
    offsets = np.subtract(numbers.to_numpy(), low, dtype=np.intp, casting="unsafe")
    return np.asarray(tokens.take(offsets, mode="clip"))


class CategoryRegistry:
    """Accumulates the distinct values of each categorical column across batches."""

    def __init__(self, fields: Sequence[Field]) -> None:
        self._fields = {field.alias: field for field in fields if field.is_category}
        self._seen = {alias: np.zeros(0, bool) for alias in self._fields}  # which tokens occur

    def encode_batch(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Return `batch` with its categorical values replaced by tokens, and register the tokens."""
        columns = []
        for column in batch:
            if field := self._fields.get(column.name):
                tokens = encode_values(column, field)
                self._register_tokens(field, tokens)
                columns.append(pl.Series(column.name, tokens))
            else:
                columns.append(column)
        return pl.DataFrame(columns)

    def _register_tokens(self, field: Field, tokens: Array) -> None:
        seen = self._seen[field.alias]
        min_token, max_token = int(tokens.min()), int(tokens.max())
        if max_token >= len(seen):
            seen = self._seen[field.alias] = np.append(seen, np.zeros(max_token + 1 - len(seen), bool))
        if not seen[min_token : max_token + 1].all():
            seen[tokens[~seen.take(tokens)]] = True

    def count_distinct(self, alias: str) -> int:
        """Return the number of distinct values registered for `alias`, or 0 if it is not categorical."""
        return int(np.count_nonzero(self._seen.get(alias, 0)))

    def get_distinct_values(self, field: Field) -> pl.Series:
        seen = self._seen[field.alias]
        by_token = field.category_type.categories.to_series()[: len(seen)]
        return by_token.filter(pl.Series(seen)).alias(field.alias)

"""Order rows by sorting each one's key and row number as one integer, which uses vector instructions.

It is several times faster than argsort, which does not. The example's first block has four rows, so two bits hold
a row number:

    key              0      3      2      0
    packed       00|00  11|01  10|10  00|11
    sorted       00|00  00|11  10|10  11|01      the keys 0, 0, 2, 3 in the rows 0, 3, 2, 1
"""

from functools import cache

import numpy as np

from rocaudit.engines.aggregates import Array, find_run_starts

_CACHED_ROW_NUMBERS = 1 << 19
MAGNITUDE_MASK = 2**63 - 1  # every bit of a float but its sign


def _get_row_numbers(length: int, dtype: str) -> Array:
    if length > _CACHED_ROW_NUMBERS:
        return np.arange(length, dtype=dtype)
    return _get_cached_row_numbers(dtype)[:length]


@cache
def _get_cached_row_numbers(dtype: str) -> Array:
    return np.arange(_CACHED_ROW_NUMBERS, dtype=dtype)


class Grouping:
    """A stable grouping of rows by key. `keys` are the distinct keys, and `starts` their first sorted rows."""

    def __init__(self, key: Array) -> None:
        self._order = None
        if (key[1:] < key[:-1]).any():
            self._order, key = _sort_keys(key)
        self.starts = find_run_starts(key)
        self.keys = key[self.starts].astype(np.intp)
        self.sizes = np.append(self.starts[1:], len(key)) - self.starts

    def reorder_values(self, values: Array) -> Array:
        if self._order is None:
            return values
        return values.take(self._order, mode="clip")

    def sum_by_key(self, ordered: Array) -> Array:
        """Return each key's sum of `ordered`, which must already be reordered by `reorder_values`."""
        return np.add.reduceat(ordered, self.starts)


def _sort_keys(key: Array) -> tuple[Array, Array]:
    """Return the stable sort order of the non-negative integers in `key`, and the sorted integers."""
    row_bits = (len(key) - 1).bit_length()
    dtype = "uint32" if int(key.max()).bit_length() + row_bits <= 32 else "uint64"
    packed = np.left_shift(key, row_bits, dtype=dtype, casting="unsafe")
    packed |= _get_row_numbers(len(key), dtype)
    packed.sort()
    order = np.empty(len(key), np.intp)
    np.bitwise_and(packed, (1 << row_bits) - 1, out=order, casting="unsafe")
    packed >>= row_bits
    return order, packed


def sort_within_runs(run: Array | None, values: Array) -> tuple[Array, Array]:
    """Return the order that sorts rows by `run` and then by the floats in `values`, and the sorted values.

    From the highest bit down, a packed integer has the run, as many bits of the float as fit, and the row number.
    """
    row_bits = (len(values) - 1).bit_length()
    run_bits = 0 if run is None else int(run.max()).bit_length()
    packed = _convert_to_sort_keys(values)
    truncated_bits = max(int(packed.max()).bit_length() + row_bits + run_bits - 64, 0)
    packed >>= truncated_bits
    packed <<= row_bits
    packed |= _get_row_numbers(len(values), "uint64")
    if run is not None and run_bits:
        packed |= np.left_shift(run, 64 - run_bits, dtype=np.uint64, casting="unsafe")
    packed.sort()

    row_mask = np.uint64((1 << row_bits) - 1)
    order = (packed & row_mask).view(np.int64)
    ordered = values.take(order, mode="clip")
    _sort_truncated_ties(packed, row_mask, order, ordered)
    return order, ordered


def _convert_to_sort_keys(values: Array) -> Array:
    """Return unsigned integers, with minimum 0, that have the same order as the floats in `values`."""
    bits = values.view(np.int64)
    # A negative float's bit pattern increases with its magnitude, so flip all bits except the sign.
    flipped = bits >> 63
    flipped &= MAGNITUDE_MASK
    flipped ^= bits
    flipped -= flipped.min()
    return flipped.view(np.uint64)


def _sort_truncated_ties(packed: Array, row_mask: np.uint64, order: Array, ordered: Array) -> None:
    """Re-sort, in place, each group of floats that differ only in the truncated bits and so are in row order."""
    descents = np.flatnonzero(ordered[1:] < ordered[:-1])
    # Setting all row-number bits gives the largest packed integer that the group can contain.
    upper_bounds = packed[descents] | row_mask
    upper_bounds = upper_bounds[
        upper_bounds == packed[descents + 1] | row_mask
    ]  # the other descents are run boundaries
    if not len(upper_bounds):
        return
    upper_bounds = upper_bounds[find_run_starts(upper_bounds)]
    starts = packed.searchsorted(upper_bounds ^ row_mask)
    ends = packed.searchsorted(upper_bounds, "right")
    indices = expand_ranges(starts, ends - starts)
    sorted_indices = indices[np.lexsort((ordered[indices], packed[indices] | row_mask))]
    order[indices] = order[sorted_indices]
    ordered[indices] = ordered[sorted_indices]


def expand_ranges(starts: Array, lengths: Array) -> Array:
    """Return the concatenated indices of the ranges: `starts` 7, 2 and `lengths` 2, 3 give 7, 8, 2, 3, 4."""
    rows_before = lengths.cumsum() - lengths
    indices: Array = (starts - rows_before).repeat(lengths)
    indices += _get_row_numbers(len(indices), "intp")
    return indices

"""Regroup ROC vertices into fixed-size batches, so that no sum depends on how the rows were chunked."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from rocaudit.engines.aggregates import Array, RocVertexBatch, find_run_starts
from rocaudit.runtime.concurrency import map_threaded_lazy

type Columns = dict[str, Array]

BATCH_ROWS = 1 << 16  # small enough for the working arrays to fit in the CPU cache


def concatenate_columns(parts: list[Columns]) -> Columns:
    """Concatenate `parts` row-wise. A single part is returned without copying."""
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def filter_columns(columns: Columns, mask: Array) -> Columns:
    """Return the rows where `mask` is true."""
    row_indices = np.flatnonzero(mask)
    return {name: values.take(row_indices) for name, values in columns.items()}


def create_empty_quantile_levels() -> Columns:
    """Return the fields of `QuantileLevels`, with no rows."""
    return {"segment": np.empty(0, np.intp)} | dict.fromkeys(("score", "below", "size"), np.empty(0))


def rebatch_columns(parts: Iterable[Columns]) -> Iterator[Columns]:
    """Yield the rows in batches of BATCH_ROWS. The last may be smaller, and none is empty."""
    pending = []
    capacity = BATCH_ROWS
    for part in parts:
        row_count = len(part["segment"])
        offset = 0
        while offset < row_count:
            size = min(capacity, row_count - offset)
            pending.append({name: values[offset : offset + size] for name, values in part.items()})
            offset += size
            capacity -= size
            if not capacity:
                yield concatenate_columns(pending)
                pending = []
                capacity = BATCH_ROWS
    if pending:
        yield concatenate_columns(pending)


def map_vertex_batches[T](parts: Iterable[Columns], process_batch: Callable[[RocVertexBatch], T]) -> list[T]:
    """Return `process_batch` of each batch. `parts` has `segment` and the `RocVertexBatch` arrays, in order."""
    return list(map_threaded_lazy(process_batch, _convert_to_vertex_batches(rebatch_columns(parts))))


def _convert_to_vertex_batches(batches: Iterable[Columns]) -> Iterator[RocVertexBatch]:
    last_segment = -1
    neg_before = 0.0
    for batch in batches:
        segment = batch.pop("segment")
        if segment[0] != last_segment:
            neg_before = 0.0
        starts = find_run_starts(segment)
        yield RocVertexBatch(segment[starts], starts, **batch, neg_before=neg_before)
        last_segment = segment[-1]
        neg_before = batch["neg_below"][-1] + batch["neg"][-1]

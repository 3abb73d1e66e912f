"""Thread pools for NumPy, Arrow and polars calls, which release the GIL."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice

import polars as pl

WORKER_COUNT = min(pl.thread_pool_size(), 16)
_MAX_CONCURRENT_REQUESTS = 16


def map_threaded_lazy[T, R](function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Yield `function(item)` for each of `items` in order, computing at most WORKER_COUNT + 2 results in advance."""
    remaining_items = iter(items)
    first_items = list(islice(remaining_items, 2))
    if len(first_items) < 2:  # a single item gains nothing from a thread
        yield from map(function, first_items)
        return
    with ThreadPoolExecutor(WORKER_COUNT) as pool:
        yield from pool.map(function, chain(first_items, remaining_items), buffersize=WORKER_COUNT + 1)


def map_threaded[T, R](function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Return `function(item)` for each of `items` in order, computed in WORKER_COUNT threads."""
    return _map_in_pool(function, list(items), WORKER_COUNT)


def map_remote_requests[T, R](function: Callable[[T], R], items: Iterable[T], remote: bool) -> list[R]:
    """Return `function(item)` for each of `items` in order, computed concurrently if `remote`.

    An object store has high latency but serves many requests at once. On a local disk, threads would only queue.
    """
    if not remote:
        return list(map(function, items))
    return _map_in_pool(function, list(items), _MAX_CONCURRENT_REQUESTS)


def _map_in_pool[T, R](function: Callable[[T], R], items: list[T], thread_count: int) -> list[R]:
    if len(items) < 2:
        return list(map(function, items))
    with ThreadPoolExecutor(thread_count) as pool:
        return list(pool.map(function, items))


def split_into_slices(length: int, step: int = 1 << 18) -> list[slice]:
    """Split `range(length)` into slices of `step`. The thread count has no effect, so sums are reproducible."""
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]

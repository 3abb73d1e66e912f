"""Raise an error in a forked process in which polars would deadlock.

A fork copies polars' thread pool but not its threads, so the child of a process that has used polars blocks
indefinitely. polars does not expose whether its pool has started, so the child runs a probe query with a timeout.
"""

import os
import sys
import threading
from functools import cache

lazy import polars as pl

from rocaudit.errors import RunError

_PROBE_TIMEOUT_SECONDS = 5
_IMPORT_PROCESS_ID = os.getpid()


def check_fork_safety() -> None:
    """Raise RunError if this process is a fork in which polars does not respond."""
    if _may_be_forked() and "polars" in sys.modules and not _is_polars_responsive(os.getpid()):
        raise RunError(
            "This process was forked from one that had used rocaudit or polars, and polars cannot run after a fork. "
            'Start workers with spawn, as in multiprocessing.get_context("spawn"), or use threads.'
        )


def _may_be_forked() -> bool:
    if os.getpid() != _IMPORT_PROCESS_ID:
        return True
    # A worker may be the first to import rocaudit, after its parent has used polars.
    multiprocessing = sys.modules.get("multiprocessing")
    return bool(multiprocessing and multiprocessing.parent_process())


@cache
def _is_polars_responsive(process_id: int) -> bool:
    """Return whether a probe query finishes in time. `process_id` is the cache key, since a fork inherits the cache."""
    probe_query = pl.LazyFrame({"number": [2, 1]}).filter(pl.col("number") > 0).sort("number")
    probe_thread = threading.Thread(target=probe_query.collect, daemon=True)
    probe_thread.start()
    probe_thread.join(_PROBE_TIMEOUT_SECONDS)
    return not probe_thread.is_alive()

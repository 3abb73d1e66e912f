"""The `auc` table's interval under --interval bootstrap."""

import zlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rocaudit import limits
from rocaudit.dataset.grouped_scores import GroupedScores, Sums
from rocaudit.engines.aggregates import Array
from rocaudit.errors import InputError
from rocaudit.messages import OptionName
from rocaudit.runtime.concurrency import map_threaded_lazy
from rocaudit.runtime.logging import track_progress
from rocaudit.stats.bootstrap import Bootstrap, compute_percentile_interval

_TASK_CELLS = 1 << 19  # cells times resamples in one thread's task
_STEP_CELLS = 1 << 16  # cells times resamples in one draw, which must fit in the CPU cache


class _ResamplingTask(NamedTuple):
    segment: int
    bootstrap: Bootstrap
    resamples: int
    seed: list[int]


def validate_bootstrap_size(grouped: GroupedScores) -> None:
    if min(grouped.segment_counts.n_pos.sum(), grouped.engine.row_count) > limits.MAX_BOOTSTRAP_VERTICES:
        raise InputError(
            t"{OptionName('interval', 'bootstrap')} takes up to {limits.MAX_BOOTSTRAP_VERTICES:,} rows of positives. "
            t"With this many the default interval is as good; leave {OptionName('interval')} out."
        )


def compute_bootstrap_bounds(grouped: GroupedScores, counts: Sums, is_requested: Array) -> tuple[Array, Array]:
    """Return each segment's percentile interval from the `count_at_vertices` sums, or NaN if not `is_requested`."""
    settings = grouped.settings
    low, high = np.full((2, len(grouped.segment_counts)), np.nan)
    aucs = []
    for segment, task_aucs in map_threaded_lazy(_run_task, _iterate_tasks(grouped, counts, is_requested)):
        aucs.append(task_aucs)
        if sum(map(len, aucs)) == settings.resamples:
            low[segment], high[segment] = compute_percentile_interval(np.concatenate(aucs), settings.level)
            aucs = []
    return low, high


def _iterate_tasks(grouped: GroupedScores, counts: Sums, is_requested: Array) -> Iterator[_ResamplingTask]:
    settings = grouped.settings
    starts = counts["segment"].searchsorted(np.arange(len(grouped.segment_counts) + 1))
    for segment in track_progress(np.flatnonzero(is_requested).tolist(), "Bootstrap"):
        vertex_slice = slice(starts[segment], starts[segment + 1])
        bootstrap = Bootstrap(
            counts["pos"][vertex_slice],
            counts["tied"][vertex_slice],
            counts["gap"][vertex_slice],
            grouped.segment_counts.neg[segment],
        )
        # Seed by name, so that a segment's interval does not depend on which other segments exist.
        name_hash = zlib.crc32(repr((grouped.breakdown.name, grouped.segments[segment])).encode())
        completed_count = 0
        for resamples in _split_count(settings.resamples, _TASK_CELLS // bootstrap.cells):
            yield _ResamplingTask(segment, bootstrap, resamples, [settings.seed, name_hash, completed_count])
            completed_count += resamples


def _run_task(task: _ResamplingTask) -> tuple[int, Array]:
    generator = np.random.default_rng(task.seed)
    steps = _split_count(task.resamples, _STEP_CELLS // task.bootstrap.cells)
    return task.segment, np.concatenate([task.bootstrap.draw_aucs(resamples, generator) for resamples in steps])


def _split_count(total: int, chunk_size: int) -> list[int]:
    """Split `total` into chunks of `chunk_size` (at least 1), and a remainder."""
    chunk_size = max(chunk_size, 1)
    return [min(chunk_size, total - start) for start in range(0, total, chunk_size)]

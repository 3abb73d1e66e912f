"""The default memory limit, from the free memory of the machine and of the process's cgroups."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath

import psutil

LIBRARY_BYTES = 300_000_000  # used by the interpreter, the libraries and the readers

_PROCESS_CGROUPS = Path("/proc/self/cgroup")
_CGROUP_MOUNT = Path("/sys/fs/cgroup")
_UNLIMITED = 2**62  # cgroup v1 represents "no limit" as a number near 2**63
_MIN_MEMORY_BYTES = 256_000_000  # the minimum that an engine can be configured with; a small job uses far less


@dataclass(frozen=True)
class _CgroupFileNames:
    """The names of the memory controller's files in one cgroup version."""

    limits: tuple[str, ...]
    usage: str
    file_cache: tuple[str, ...]  # the keys in memory.stat that count reclaimable memory


_CGROUP_V1_FILES = _CgroupFileNames(
    ("memory.limit_in_bytes",), "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")
)
# A cgroup is throttled above memory.high, and killed above memory.max.
_CGROUP_V2_FILES = _CgroupFileNames(("memory.max", "memory.high"), "memory.current", ("active_file", "inactive_file"))


def get_available_memory() -> int:
    """Return two thirds of the minimum free bytes over the machine and every cgroup that contains this process.

    A run may exceed its memory limit by 50%, whereas a container's limit is a hard one.
    """
    return _measure_available_memory(int(time.monotonic()))


@lru_cache(maxsize=1)
def _measure_available_memory(timestamp_seconds: int) -> int:
    """Measure the available bytes. `timestamp_seconds` is the cache key, since measuring is slow relative to a small
    job.
    """
    free_bytes = psutil.virtual_memory().available
    for directory, file_names in _iterate_cgroups():
        limit = min(_read_integer(directory / name, default=_UNLIMITED) for name in file_names.limits)
        if limit < _UNLIMITED:
            free_bytes = min(free_bytes, limit - _read_cgroup_usage(directory, file_names))
    return max(int(free_bytes / 1.5), _MIN_MEMORY_BYTES)


def _iterate_cgroups() -> Iterator[tuple[Path, _CgroupFileNames]]:
    """Yield the directory and file names of this process's memory cgroup and of each of its ancestors."""
    for line in _read_text_or_empty(_PROCESS_CGROUPS).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:
            root, file_names = _CGROUP_MOUNT, _CGROUP_V2_FILES
        elif "memory" in controllers.split(","):
            root, file_names = _CGROUP_MOUNT / "memory", _CGROUP_V1_FILES
        else:
            continue
        cgroup_path = PurePosixPath(path.lstrip("/"))
        for directory in (cgroup_path, *cgroup_path.parents):
            yield root / directory, file_names


def _read_cgroup_usage(directory: Path, file_names: _CgroupFileNames) -> int:
    """Return the bytes that the cgroup in `directory` uses, excluding the reclaimable file cache."""
    used_bytes = _read_integer(directory / file_names.usage, default=0)
    for line in _read_text_or_empty(directory / "memory.stat").splitlines():
        name, _, size = line.partition(" ")
        if name in file_names.file_cache:
            used_bytes -= int(size)
    return max(used_bytes, 0)


def _read_integer(path: Path, default: int) -> int:
    text = _read_text_or_empty(path).strip()
    return int(text) if text.isdigit() else default


def _read_text_or_empty(path: Path) -> str:
    """Return the content of `path`, or an empty string if it cannot be read, as on systems other than Linux."""
    try:
        return path.read_text()
    except OSError:
        return ""

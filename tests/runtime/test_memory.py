"""The default memory limit, given cgroup files in the kernel's format."""

from types import SimpleNamespace

import pytest

from rocaudit.runtime import memory

GB = 10**9
MEMORY_STAT = f"anon {GB}\nfile {3 * GB}\nshmem {GB}\nactive_file {GB}\ninactive_file {GB}\n"


@pytest.fixture
def measure_limit(tmp_path, monkeypatch):
    """Yield a function that returns the default limit, given the cgroup files, on a machine with 30 GB free."""

    def measure_with_files(group, files):
        for name, content in {"cgroup": group, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")
        monkeypatch.setattr(memory, "_PROCESS_CGROUPS", tmp_path / "cgroup")
        monkeypatch.setattr(memory, "_CGROUP_MOUNT", tmp_path)
        monkeypatch.setattr(memory.psutil, "virtual_memory", lambda: SimpleNamespace(available=30 * GB))
        memory._measure_available_memory.cache_clear()
        return memory.get_available_memory()

    yield measure_with_files
    memory._measure_available_memory.cache_clear()


@pytest.mark.parametrize(
    ("files", "free_gb"),
    [
        ({}, 30),
        ({"a/b/memory.max": "max", "a/b/memory.high": "max", "a/b/memory.current": 9 * GB}, 30),
        ({"a/b/memory.max": 6 * GB, "a/b/memory.current": 3 * GB}, 3),
        ({"a/b/memory.max": 9 * GB, "a/b/memory.high": 4 * GB, "a/b/memory.current": GB}, 3),
        ({"a/b/memory.max": 9 * GB, "a/memory.max": 12 * GB, "a/memory.current": 9 * GB}, 3),
        ({"memory.max": 8 * GB, "memory.current": 4 * GB, "memory.stat": MEMORY_STAT}, 6),
        ({"a/b/memory.max": 90 * GB}, 30),
    ],
)
def test_limit_is_two_thirds_of_free_memory(measure_limit, files, free_gb):
    assert measure_limit("0::/a/b", files) == free_gb * GB * 2 // 3


def test_limit_respects_cgroup_v1_files(measure_limit):
    files = {
        "memory/memory.limit_in_bytes": 9223372036854771712,
        "memory/job/memory.limit_in_bytes": 6 * GB,
        "memory/job/memory.usage_in_bytes": 5 * GB,
        "memory/job/memory.stat": f"inactive_file 7\ntotal_inactive_file {2 * GB}",
    }
    assert measure_limit("5:cpu,cpuacct:/other\n4:memory:/job", files) == 2 * GB


def test_full_cgroup_gives_the_minimum_limit(measure_limit):
    assert measure_limit("0::/", {"memory.high": GB, "memory.current": 2 * GB}) == 256_000_000

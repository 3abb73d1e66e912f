"""`StoragePath` and `StoredFile` behave alike on a local disk and in an object store."""

import hashlib
import os
from pathlib import Path

import pytest

from rocaudit import InputError, RunError
from rocaudit.storage.atomic_write import write_atomically
from rocaudit.storage.paths import resolve_path, resolve_source_path
from rocaudit.storage.stored_file import StoredFile

CONTENT = bytes(range(256)) * 4000


@pytest.fixture(params=["disk", pytest.param("store", marks=pytest.mark.services)])
def root(request):
    """Return a directory with the files `a.bin`, `empty` and `nested/b.bin`."""
    directory = resolve_path("." if request.param == "disk" else request.getfixturevalue("s3")) / "root"
    for name, content in {"a.bin": CONTENT, "empty": b"", "nested/b.bin": b"b"}.items():
        write_atomically(directory / name, content)
    return directory


def list_child_names(directory):
    return [entry.name for entry in directory.list_children()]


def test_listings_and_sizes_match_the_written_files(root):
    assert list_child_names(root) == ["a.bin", "empty", "nested"]
    assert root.list_directory_names() == ["nested"]
    assert root.list_descendants() == {"a.bin", "empty", "nested", "nested/b.bin"}
    assert root.get_file_sizes(["empty", "nested/b.bin", "missing"]) == {"empty": 0, "nested/b.bin": 1}
    assert [(root / name).get_file_size() for name in ("a.bin", "nested", "missing")] == [len(CONTENT), None, None]


@pytest.mark.parametrize(("name", "expected"), [("a.bin", CONTENT), ("empty", b"")], ids=["large", "empty"])
def test_content_and_hash_match_the_written_bytes(root, name, expected):
    assert (root / name).read_bytes() == expected
    assert (root / name).compute_sha256() == hashlib.sha256(expected).hexdigest()


def test_missing_path_has_no_children_and_cannot_be_read(root):
    assert not (root / "missing").exists()
    assert (root / "missing").list_children(missing_ok=True) == []
    with pytest.raises(FileNotFoundError):
        (root / "missing").read_bytes()


def test_listing_reflects_later_writes_and_deletions(root):
    assert "nested" in list_child_names(root)
    (root / "nested").delete_directory()
    write_atomically(root / "new", b"")
    assert list_child_names(root) == ["a.bin", "empty", "new"]


@pytest.mark.services
def test_source_listing_is_cached_in_an_object_store(s3):
    write_atomically(resolve_path(s3) / "nested/first", b"")
    source = resolve_source_path(s3)
    source.prefetch_listing()
    write_atomically(resolve_path(s3) / "nested/second", b"")
    assert list_child_names(source / "nested") == ["first"]


def test_stored_file_reads_ranges_and_detects_a_replacement(root):
    file = StoredFile((root / "a.bin").get_entry())
    with file.open() as stream:
        stream.seek(-300, os.SEEK_END)
        assert (stream.read(100), stream.read()) == (CONTENT[-300:-200], CONTENT[-200:])
    file.verify_unchanged()
    write_atomically(root / "a.bin", CONTENT[::-1])
    with pytest.raises(RunError, match="changed while it was being read"):
        file.verify_unchanged()


def test_broken_link_is_listed_and_link_loop_is_not_followed():
    Path("root").mkdir()
    Path("root/broken").symlink_to("missing")
    Path("root/loop").symlink_to(".")
    root = resolve_path("root")
    assert root.list_descendants() == set(list_child_names(root)) == {"broken", "loop"}
    with pytest.raises(InputError, match="root/broken: cannot be read"):
        StoredFile((root / "broken").get_entry())

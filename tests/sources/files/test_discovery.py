"""Every file of a directory or glob is read, rejected or reported as skipped."""

import gzip
import os
from pathlib import Path

import pytest

import rocaudit
from rocaudit import InputError, RunError
from rocaudit.sources.delimited.reader import DelimitedFile
from rocaudit.sources.files.discovery import find_files
from rocaudit.sources.files.parquet import ParquetFile
from rocaudit.storage.paths import LocalPath
from tests.support.frames import DEFAULT_COLUMNS, get_row, make_class_frame
from tests.support.sample_files import FRAME, write_parquet_file

TWO_ROWS = "y,s / 1,0.9 / 0,0.1"


@pytest.mark.parametrize("source", ["in", "in/*/*.csv", "in/**/*.csv"])
def test_unreadable_directory_is_rejected(write_file, monkeypatch, source):
    write_file(TWO_ROWS, "in/a/1.csv"), write_file(TWO_ROWS, "in/b/1.csv")
    if os.geteuid():
        Path("in/b").chmod(0)
    else:
        # File modes do not restrict root, so raise the error that any other user would get.
        scandir = os.scandir

        def scan_or_deny(path):
            if str(path).endswith("in/b"):
                raise PermissionError(13, "Permission denied", path)
            return scandir(path)

        monkeypatch.setattr(os, "scandir", scan_or_deny)
    try:
        with pytest.raises(InputError, match="in/b: cannot be read: Permission denied"):
            rocaudit.auc(source, **DEFAULT_COLUMNS)
    finally:
        Path("in/b").chmod(0o700)


@pytest.mark.parametrize(
    "pattern", ["in/?.csv", "in/[!a].csv", "in/*/*.csv", "in/**/a*.csv", "in/**/x/**/*.csv", "in/x/*/../[ab].csv"]
)
def test_glob_matches_the_same_files_as_standard_library(write_file, pattern):
    for name in ("a", "b", "ab", "x/a", "x/y/a", "z/x/b"):
        write_file(TWO_ROWS, f"in/{name}.csv")
    actual = [file.path for file in find_files(LocalPath(pattern)).files]
    assert sorted(map(Path, actual)) == sorted(Path().glob(pattern))


@pytest.mark.parametrize("source", ["in", "in/*.csv"])
def test_broken_link_is_rejected(write_file, source):
    write_file(TWO_ROWS, "in/a.csv")
    Path("in/b.csv").symlink_to("unmounted/b.csv")
    with pytest.raises(InputError, match=r"b\.csv: cannot be read"):
        rocaudit.auc(source, **DEFAULT_COLUMNS)


@pytest.mark.parametrize("source", ["in", "in/**/*.csv", "in/**"])
def test_link_loops_yield_each_file_once(write_file, source):
    write_file(TWO_ROWS, "in/a.csv"), write_file(TWO_ROWS, "in/sub/b.csv")
    for link, target in (("in/self", "."), ("in/sub/up", ".."), ("in/sub/again", ".."), ("in/c.csv", "a.csv")):
        Path(link).symlink_to(target)
    assert get_row(rocaudit.auc(source, **DEFAULT_COLUMNS))["n"] == 4


def test_pipe_in_directory_is_rejected_without_blocking(write_file):
    write_file(TWO_ROWS, "in/a.csv")
    os.mkfifo("in/b.csv")
    with pytest.raises(InputError, match="pipe or a device"):
        rocaudit.auc("in", **DEFAULT_COLUMNS)


def test_hard_links_count_as_separate_files(write_file):
    os.link(write_file(TWO_ROWS, "in/a.csv"), "in/b.csv")
    assert get_row(rocaudit.auc("in", **DEFAULT_COLUMNS))["n"] == 4


def test_marker_and_documentation_files_are_skipped_silently(write_file, cli):
    for name in ("a.csv", "readmed.csv", "_late.csv", "_day=1/b.csv"):
        write_file(TWO_ROWS, f"in/{name}")
    for name in ("_SUCCESS", ".a.csv.crc", "README", "readme.txt", "notes.md", "~$book.xlsx", "_committed_12"):
        write_file("words", f"in/{name}")
    result = cli("auc in --label y --score s --format json")
    assert (result.rows[0]["n"], result.err) == (8, "")


@pytest.mark.parametrize("name", ["_late/b.csv", ".old/b.csv", ".b.csv", "README.csv", "b.json", "_temporary/0/b.csv"])
def test_other_skipped_files_are_reported(write_file, cli, name):
    write_file(TWO_ROWS, "in/a.csv"), write_file(TWO_ROWS, f"in/{name}")
    skipped = f"in/{name.partition('/')[0]}"
    result = cli("auc in --label y --score s --format json")
    assert result.rows[0]["n"] == 2
    assert f'not read: "{skipped}"' in result.err
    assert [(record.name, record.rows) for record in rocaudit.validate("in", **DEFAULT_COLUMNS).inputs] == [
        ("in/a.csv", 2),
        (skipped, None),
    ]


def test_hidden_directory_is_read_when_named(write_file):
    write_file(TWO_ROWS, "in/a.csv"), write_file(TWO_ROWS, "in/_late/b.csv")
    assert get_row(rocaudit.auc(["in", "in/_late"], **DEFAULT_COLUMNS))["n"] == 4
    assert get_row(rocaudit.auc("in/_*/*.csv", **DEFAULT_COLUMNS))["n"] == 2


@pytest.mark.parametrize(
    ("suffix", "content"), [("csv", b""), ("csv.gz", gzip.compress(b"", mtime=0)), ("csv", b"y,s\n")]
)
def test_empty_spark_part_is_skipped(write_file, suffix, content):
    write_file(TWO_ROWS, "in/part-00001-a.csv")
    Path(f"in/part-00000-a.{suffix}").write_bytes(content)
    assert get_row(rocaudit.auc("in", **DEFAULT_COLUMNS))["n"] == 2


def test_empty_parquet_part_is_rejected_without_success_marker():
    make_class_frame([2], [1]).write_parquet("in/part-00001.parquet", mkdir=True)
    make_class_frame([2], [1]).clear().write_parquet("in/part-00002.parquet")
    Path("in/part-00000.parquet").touch()
    with pytest.raises(InputError, match="unfinished"):
        rocaudit.auc("in", **DEFAULT_COLUMNS)
    Path("in/_SUCCESS").touch()
    assert get_row(rocaudit.auc("in", **DEFAULT_COLUMNS))["n"] == 2


@pytest.mark.parametrize("source", ["t/data", "t/data/*.parquet", "t/data/0.parquet", "t/**/*.parquet", "."])
@pytest.mark.parametrize(
    ("marker", "table_format"),
    [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg"), (".hoodie/hoodie.properties", "Hudi")],
)
def test_data_files_of_table_format_are_rejected(write_file, source, marker, table_format):
    make_class_frame([2], [1]).write_parquet("t/data/0.parquet", mkdir=True)
    write_file("{}", f"t/{marker}")
    with pytest.raises(InputError, match=f"{table_format} table"):
        rocaudit.auc(source, **DEFAULT_COLUMNS)


@pytest.mark.parametrize("command", ["auc", "roc", "calibration", "validate"])
@pytest.mark.parametrize("extra", [{}, {"where": "s > 0"}], ids=str)
def test_file_replaced_during_run_raises_run_error(monkeypatch, command, extra):
    for name in "ab":
        make_class_frame([0.9], [0.1]).write_parquet(f"in/{name}.parquet", mkdir=True)
    read_footer = ParquetFile.__init__

    def open_then_replace(self, file, read_options):
        read_footer(self, file, read_options)
        if file.name == "in/b.parquet":
            make_class_frame([0.1], [0.9]).write_parquet("new.parquet")
            Path("new.parquet").replace(file.name)

    monkeypatch.setattr(ParquetFile, "__init__", open_then_replace)
    with pytest.raises(RunError, match=r"b\.parquet changed while"):
        getattr(rocaudit, command)("in", **DEFAULT_COLUMNS, **extra)


def test_file_change_is_reported_instead_of_resulting_parse_error(write_file, monkeypatch):
    read_batches = DelimitedFile.read_batches

    def append_then_read(self, fields):
        with Path("scores.csv").open("a") as file:
            file.write("1")
        return read_batches(self, fields)

    monkeypatch.setattr(DelimitedFile, "read_batches", append_then_read)
    with pytest.raises(RunError, match="changed while"):
        rocaudit.auc(write_file(TWO_ROWS), **DEFAULT_COLUMNS)


@pytest.mark.parametrize("where", [None, "s > 0"])
def test_hive_keys_are_read_as_strings(where):
    for key, frame in (("007", make_class_frame([2], [1])), ("7", make_class_frame([1], [2]))):
        Path(f"t/g={key}").mkdir(parents=True)
        frame.write_parquet(f"t/g={key}/0.parquet")
    assert rocaudit.auc("t", **DEFAULT_COLUMNS, by="g", where=where).select("segment", "auc").rows()[1:] == [
        ("007", 1),
        ("7", 0),
    ]


def test_file_named_twice_is_read_once():
    assert get_row(rocaudit.auc([write_parquet_file(), "*.parquet"], **DEFAULT_COLUMNS))["n"] == FRAME.height


def test_error_names_file_and_line(write_file):
    write_file("y,s / 1,2 / 0,1", "in/a.csv"), write_file("y,s / 1,2 /  / 0,", "in/b.csv")
    for where in (None, "y < 5"):
        with pytest.raises(InputError, match=r"first on line 4 of in.b\.csv"):
            rocaudit.auc("in", **DEFAULT_COLUMNS, where=where)


def test_directory_with_unknown_file_type_is_rejected(write_file):
    write_file("y,s / 1,2", "in/a.csv"), write_file("y,s / 0,1", "in/b.dat")
    with pytest.raises(InputError, match=r"b\.dat"):
        rocaudit.auc("in", **DEFAULT_COLUMNS)

"""A run can be published on any network filesystem, and modifies no other files."""

import errno
import fcntl
import os
import subprocess
import sys
from pathlib import Path

import pytest

import rocaudit
from tests.support.frames import DEFAULT_COLUMNS, make_scored_frame

VALIDATE_COMMAND = "validate scores.csv --label y --score s --no-pdf --name m"


@pytest.fixture(autouse=True)
def source_file(use_temporary_directory):
    make_scored_frame().write_csv("scores.csv")


def make_failing_call(error_number):
    def raise_error(*arguments):
        raise OSError(error_number, os.strerror(error_number))

    return raise_error


@pytest.mark.filterwarnings("ignore:flock")
@pytest.mark.parametrize("lock_errno", [errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def test_run_is_published_without_flock_or_fsync_support(cli, monkeypatch, lock_errno):
    monkeypatch.setattr(fcntl, "flock", make_failing_call(lock_errno))
    monkeypatch.setattr(os, "fsync", make_failing_call(errno.EINVAL))
    assert cli(VALIDATE_COMMAND).code == 0
    assert rocaudit.verify("reports/m/latest").is_empty()
    assert not list(Path("reports/m").glob(".*"))


def test_fsync_failure_leaves_no_run(cli, monkeypatch):
    monkeypatch.setattr(os, "fsync", make_failing_call(errno.EIO))
    assert cli(VALIDATE_COMMAND).code == 1
    assert not list(Path("reports/m").iterdir())


def test_user_files_with_reserved_names_are_kept(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    user_files = [Path(".rocaudit-notes/owned"), Path("reports/m/.rocaudit-notes/owned"), Path("reports/m/latest")]
    for path in user_files:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
        os.utime(path.parent, (0, 0))
    assert cli(VALIDATE_COMMAND, "--engine", "duckdb").code == 0
    assert [path.read_text() for path in user_files] == ["mine"] * 3
    assert [path.name for path in Path("reports/m/.rocaudit-notes").iterdir()] == ["owned"]


def run_with_closed_pipe(command):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with open(write_descriptor, "wb") as pipe:  # noqa: PTH123
        return subprocess.run([sys.executable, "-m", "rocaudit", *command.split()], stdout=pipe, stderr=pipe).returncode


def test_closed_pipe_does_not_change_the_exit_code():
    assert run_with_closed_pipe(f"{VALIDATE_COMMAND} --positive 0") == 3
    Path("reports/m/latest/report.html").write_text("")
    assert run_with_closed_pipe("verify reports/m/latest") == 3
    assert run_with_closed_pipe("roc scores.csv --label y --score s --format csv") == 0
    assert run_with_closed_pipe("auc none.csv --label y --score s") == 2


@pytest.mark.parametrize("out", ["https://127.0.0.1:1/reports", Path("s3://lake/reports"), "hdfs://127.0.0.1:1/r"])
def test_unsupported_uri_is_not_created_as_a_directory(out):
    with pytest.raises(rocaudit.InputError, match="out= must be a path"):
        rocaudit.validate(make_scored_frame(), **DEFAULT_COLUMNS, pdf=False).write(out)
    assert [path.name for path in Path().iterdir()] == ["scores.csv"]

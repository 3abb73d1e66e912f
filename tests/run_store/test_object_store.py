"""Run directories in an object store, tested against a real S3 server on loopback."""

import os
from pathlib import Path

import pytest

import rocaudit
from rocaudit.storage.paths import ObjectStorePath, resolve_path
from tests.support.daily_runs import make_daily_frame, store_run
from tests.support.frames import DEFAULT_COLUMNS

pytestmark = pytest.mark.services


def test_baseline_verify_history_and_portfolio_read_runs_in_s3(s3, cli):
    output_uri = f"{s3}/reports"
    store_run(1, out=output_uri), store_run(2, broken=True, out=output_uri), store_run(2, broken=True, out=output_uri)
    make_daily_frame(3, broken=True).write_parquet("scores.parquet")
    command = f"validate scores.parquet --label y --score s --no-pdf --name m --as-of 2026-01-03 --out {output_uri}"
    result = cli(command, "--baseline", f"{output_uri}/m/latest")
    assert result.code == 3 and f"Report: {output_uri}/m/2026-01-03_" in result.out
    assert cli(f"verify {output_uri}/m/latest --recompute").code == 0
    assert rocaudit.history(f"{output_uri}/m", superseded=True)["light"].to_list() == ["green", "red", "red", "red"]
    assert str(rocaudit.portfolio(output_uri, report=f"{s3}/overview", pdf=False)["since"].item()) == "2026-01-02"
    assert 'href="../reports/m/2026-01-03_' in resolve_path(f"{s3}/overview/overview.html").read_text()
    assert [path.name for path in Path().iterdir()] == ["scores.parquet"]

    all_paths = [resolve_path(s3) / name for name in resolve_path(s3).list_descendants()]
    assert not [file for file in all_paths if file.name.startswith(".")]
    secret = os.environ["AWS_SECRET_ACCESS_KEY"].encode()
    assert not [file for file in all_paths if file.is_file() and secret in file.read_bytes()]


def test_verify_detects_modified_and_added_objects(s3):
    run = rocaudit.validate(make_daily_frame(1), **DEFAULT_COLUMNS, pdf=False).write(s3)
    assert rocaudit.verify(run).is_empty()
    (run / "report.html").write_bytes(b"")
    (run / "extra").write_bytes(b"")
    assert rocaudit.verify(run)["file"].to_list() == ["report.html", "extra"]


def test_upload_is_invisible_until_complete_and_is_deleted_on_failure(s3, monkeypatch, caplog):
    store_run(1, out=s3)
    expected_paths = resolve_path(s3).list_descendants()
    write_bytes, history_heights = ObjectStorePath.write_bytes, []

    def fail_on_manifest(file, content):
        if file.name == "manifest.json":
            history_heights.append(rocaudit.history(f"{s3}/m").height)
            raise rocaudit.RunError("cut off")
        write_bytes(file, content)

    monkeypatch.setattr(ObjectStorePath, "write_bytes", fail_on_manifest)
    with pytest.raises(rocaudit.RunError, match="cut off"):
        store_run(2, out=s3)
    assert history_heights == [1] and "Skipped" not in caplog.text
    assert resolve_path(s3).list_descendants() == expected_paths


def test_killed_upload_is_skipped_and_deleted_once_stale(s3, monkeypatch):
    model_directory = resolve_path(s3) / "m"
    (model_directory / ".rocaudit-2026-01-09_killed").write_bytes(b"")
    (model_directory / "2026-01-09_killed" / "report.html").write_bytes(b"part")
    store_run(1, out=s3)
    assert rocaudit.verify(model_directory / "latest").is_empty() and (model_directory / "2026-01-09_killed").exists()
    monkeypatch.setattr("rocaudit.runtime.temporary_directories.MAX_RUN_SECONDS", -5)
    store_run(2, out=s3)
    assert not [name for name in model_directory.list_descendants() if "killed" in name]


def test_credential_in_the_output_uri_is_rejected_without_echoing_it(s3, cli):
    make_daily_frame(1).write_parquet("scores.parquet")
    for output_uri in (s3.replace("://", "://id:hunter2pw@"), f"{s3}?X-Amz-Signature=hunter2pw"):
        result = cli("validate scores.parquet --label y --score s --no-pdf --format json --out", output_uri)
        assert result.code == 2 and "hunter2pw" not in result.out + result.err

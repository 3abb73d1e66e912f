"""A run whose manifest is empty, as a failed Azure upload leaves it, is ignored by every reader."""

import pytest

import rocaudit
from rocaudit.storage.paths import ObjectStorePath, resolve_path
from tests.support.daily_runs import make_daily_frame, store_run
from tests.support.frames import DEFAULT_COLUMNS


@pytest.fixture(params=["disk", pytest.param("store", marks=pytest.mark.services)])
def output_directory(request):
    """Return a directory with a published run of 1 January and an incomplete run of 2 January."""
    uri = "reports" if request.param == "disk" else request.getfixturevalue("s3")
    store_run(1, broken=True, out=uri)
    store_run(2, out=uri)
    model_directory = resolve_path(uri) / "m"
    (incomplete,) = [name for name in model_directory.list_directory_names() if name.startswith("2026-01-02")]
    (model_directory / incomplete / "manifest.json").write_bytes(b"")
    return uri


def test_history_portfolio_and_baseline_use_the_published_run(output_directory):
    assert rocaudit.history(f"{output_directory}/m")["as_of"].cast(str).to_list() == ["2026-01-01"]
    status = rocaudit.portfolio(output_directory, as_of="2026-01-02", pdf=False).row(0, named=True)
    assert (status["light"], status["error"]) == ("red", None)
    result = rocaudit.validate(
        make_daily_frame(3), **DEFAULT_COLUMNS, as_of="2026-01-03", baseline=f"{output_directory}/m/latest"
    )
    assert result.baseline_inputs[0].name.startswith("2026-01-01_")


def test_backfill_recomputes_the_incomplete_date(output_directory, cli):
    make_daily_frame(2).write_parquet("scores.parquet")
    command = (
        "validate scores.parquet --label y --score s --no-pdf --name m --format json --as-of 2026-01-01..2026-01-02"
    )
    cli(command, "--out", output_directory)
    assert rocaudit.history(f"{output_directory}/m")["as_of"].cast(str).to_list() == ["2026-01-01", "2026-01-02"]


@pytest.mark.services
def test_upload_that_fails_after_creating_the_manifest_is_removed(s3, monkeypatch):
    store_run(1, out=s3)
    expected = resolve_path(s3).list_descendants()
    write_bytes = ObjectStorePath.write_bytes

    def write_empty_manifest(file, content):
        if file.name == "manifest.json":
            write_bytes(file, b"")
            raise rocaudit.RunError("connection reset")
        write_bytes(file, content)

    monkeypatch.setattr(ObjectStorePath, "write_bytes", write_empty_manifest)
    with pytest.raises(rocaudit.RunError, match="connection reset"):
        store_run(2, out=s3)
    assert resolve_path(s3).list_descendants() == expected

"""A finding keeps its `id` and `first_seen` until it clears."""

import shutil
from datetime import date
from pathlib import Path

import msgspec
import polars as pl
import pytest

import rocaudit
from rocaudit.run_store.manifest import StoredFileInfo, encode_manifest, read_manifest
from rocaudit.storage.paths import resolve_path
from tests.support.daily_runs import store_run
from tests.support.frames import ROOT

FORMAT_1_DIRECTORY = ROOT / "tests" / "stored" / "format-1"


def get_overall_auc_finding(result):
    return result.findings.filter(pl.col("by").is_null(), measure="auc").row(0, named=True)


def test_finding_that_clears_and_recurs_is_new_again():
    first, second = (
        get_overall_auc_finding(store_run(1, broken=True)),
        get_overall_auc_finding(store_run(2, broken=True)),
    )
    store_run(3)
    third = get_overall_auc_finding(store_run(4, broken=True))
    assert first["id"] == second["id"] == third["id"]
    assert [
        (finding["first_seen"].day, finding["state"], finding["light_before"]) for finding in (first, second, third)
    ] == [
        (1, "new", None),
        (1, "ongoing", "red"),
        (4, "new", None),
    ]
    assert rocaudit.verify("reports/m/latest").is_empty()


def test_rerun_of_a_date_reports_its_findings_as_new():
    store_run(1, broken=True)
    assert get_overall_auc_finding(store_run(1, broken=True))["state"] == "new"


def test_backfills_and_reruns_update_first_seen():
    store_run(3, broken=True), store_run(1, broken=True)
    assert get_overall_auc_finding(store_run(4, broken=True))["first_seen"].day == 1
    store_run(2)
    assert get_overall_auc_finding(store_run(5, broken=True))["first_seen"].day == 3


def test_first_seen_is_kept_after_its_run_is_deleted():
    store_run(1, broken=True), store_run(2, broken=True)
    shutil.rmtree(next(Path("reports/m").glob("2026-01-01_*")))
    assert get_overall_auc_finding(store_run(3, broken=True))["first_seen"].day == 1


def test_finding_ids_are_unique():
    findings = store_run(1, broken=True, by=["g", "h"], probability="s").findings
    assert findings["id"].n_unique() == findings.height > 5


def test_findings_continue_from_a_format_1_run():
    # The stored run is green, so add a finding with the columns of format 1.
    shutil.copytree(FORMAT_1_DIRECTORY / "m", "reports/m")
    (run_directory,) = Path("reports/m").glob("20*")
    manifest, file = read_manifest(run_directory), run_directory / "tables" / "findings.parquet"
    stored_finding = {"score": "s", "measure": "auc", "light": "amber"}
    pl.DataFrame([stored_finding], pl.read_parquet_schema(file)).write_parquet(file)
    files = manifest.files | {
        "tables/findings.parquet": StoredFileInfo(resolve_path(file).compute_sha256(), file.stat().st_size)
    }
    (run_directory / "manifest.json").write_bytes(encode_manifest(msgspec.structs.replace(manifest, files=files)))

    finding = get_overall_auc_finding(store_run(1, broken=True, as_of="2027-01-01"))
    assert (finding["state"], finding["first_seen"], finding["light_before"]) == (
        "ongoing",
        date(2026, 12, 31),
        "amber",
    )
    assert store_run(1, as_of="2027-01-01").cleared["id"].to_list() == [finding["id"]]


@pytest.mark.parametrize(
    ("options", "expected_mended"),
    [
        ({}, True),
        ({"broken": True, "policy": {"auc": False}}, False),
        ({"broken": True, "policy": {"auc": {"amber": 0.2, "red": 0.1}}}, False),
    ],
)
def test_cleared_finding_is_mended_only_by_a_data_change(options, expected_mended):
    finding = get_overall_auc_finding(store_run(1, broken=True))
    assert store_run(2, **options).cleared.filter(id=finding["id"])["mended"].to_list() == [expected_mended]


def test_finding_continues_when_only_the_case_of_the_score_name_changes():
    (finding_id,) = store_run(1, broken=True).findings["id"]
    result = store_run(2, broken=True, score="S")
    assert result.cleared.is_empty()
    assert result.findings["state"].to_list() == ["ongoing"]
    assert "have cleared" not in Path("reports/m/latest/report.html").read_text()
    assert store_run(2, score="S").cleared.select("id", "mended").rows() == [(finding_id, True)]
    assert "have cleared" in Path("reports/m/latest/report.html").read_text()

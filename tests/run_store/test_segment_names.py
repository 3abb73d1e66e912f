"""Runs that were stored before segment names were normalized, and before `bins` had value ranges."""

import hashlib
from datetime import date
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
import pytest

import rocaudit
from rocaudit.run_store.finding_history import track_findings
from rocaudit.run_store.manifest import StoredFileInfo, encode_manifest, read_manifest
from rocaudit.run_store.reader import open_run
from rocaudit.run_store.segment_names import migrate_segment_names
from rocaudit.storage.paths import resolve_path

OPTIONS = {"label": "y", "score": "s", "name": "m", "pdf": False}


def write_sample(segment_names):
    """Write a sample whose score is random in the first of `segment_names`, and accurate in the others."""
    generator, row_count = np.random.default_rng(0), 3000
    segment_indices, labels = np.arange(row_count) % len(segment_names), generator.integers(0, 2, row_count)
    scores = generator.normal(size=row_count) + 3 * labels * (segment_indices > 0)
    columns = {"y": labels, "s": scores, "k": np.array(segment_names)[segment_indices]}
    pl.DataFrame(columns).with_columns(bit=pl.int_range(row_count) % 2).write_csv("sample.csv")


def rewrite_tables(convert_table):
    """Replace each table of the only stored run with `convert_table(table)`, and update the manifest."""
    (run_directory,) = Path("reports/m").glob("20*")
    manifest = read_manifest(resolve_path(run_directory))
    files = dict(manifest.files)
    for path in run_directory.glob("tables/*.parquet"):
        convert_table(pl.read_parquet(path.read_bytes())).write_parquet(path)
        files[f"tables/{path.name}"] = StoredFileInfo(resolve_path(path).compute_sha256(), path.stat().st_size)
    (run_directory / "manifest.json").write_bytes(encode_manifest(msgspec.structs.replace(manifest, files=files)))
    return run_directory


def store_unnormalized_run(stored_names, as_of="2026-01-01"):
    """Store a run of sample.csv, then rename its segments by the mapping `stored_names`."""

    def rename_segments(table):
        if "finding" in table:
            prefixes = {f"k = {name}:": f"k = {stored_name}:" for name, stored_name in stored_names.items()}
            table = table.with_columns(pl.col("finding").str.replace_many(prefixes))
        return table.with_columns(pl.col("segment").replace(stored_names)) if "segment" in table else table

    rocaudit.validate("sample.csv", **OPTIONS, by="k", as_of=as_of).write()
    return rewrite_tables(rename_segments)


def compute_auc_finding_id(segment):
    return "f" + hashlib.sha256(f'["s","k","{segment}","auc",null,null]'.encode()).hexdigest()[:10]


@pytest.mark.parametrize(
    ("by", "stored_name", "expected"),
    [
        (None, None, None),
        ("a", "TRUE", "true"),
        ("a", "1.0", "1"),
        ("a", "NULL", None),
        ("a", "NA", "NA"),
        ("a", "007", "007"),
        ("a", "TRUE|1.0", "TRUE|1.0"),
        ("a,b", "TRUE|1.0", "true|1"),
        ("a,b", r"NULL|x\|1.0", r"|x\|1.0"),
        ("a,b", None, None),
    ],
)
def test_stored_segment_name_is_normalized(by, stored_name, expected):
    table = pl.DataFrame({"by": [by], "segment": [stored_name]}, {"by": pl.String, "segment": pl.String})
    assert migrate_segment_names(table)["segment"].to_list() == [expected]


def test_finding_and_history_continue_in_a_renamed_segment():
    write_sample(["TRUE", "FALSE"])
    store_unnormalized_run({"true": "TRUE", "false": "FALSE"})
    result = rocaudit.validate("sample.csv", **OPTIONS, by="k", as_of="2026-01-02")
    findings = result.findings.filter(segment="true", measure="auc")
    assert findings.select("id", "state", "first_seen", "light_before").rows() == [
        (compute_auc_finding_id("true"), "ongoing", date(2026, 1, 1), "red")
    ]
    assert result.cleared.is_empty()
    assert result.past.segments["segment"].to_list() == ["true"]
    result.write()
    assert rocaudit.history("reports/m", by="k")["segment"].to_list() == ["false", "true"] * 2


def test_cleared_finding_of_a_renamed_segment_has_its_reported_id():
    write_sample(["TRUE", "FALSE"])
    store_unnormalized_run({"true": "TRUE"})
    write_sample(["FALSE", "TRUE"])
    cleared = rocaudit.validate("sample.csv", **OPTIONS, by="k", as_of="2026-01-02").cleared
    assert cleared.filter(segment="true", measure="auc").select("id", "mended").rows() == [
        (compute_auc_finding_id("TRUE"), True)
    ]


def test_history_keeps_the_stored_names_of_merged_segments():
    write_sample(["a", "b", "c"])
    store_unnormalized_run({"a": "1.0", "b": "1.00", "c": "2.0"})
    assert rocaudit.history("reports/m", by="k")["segment"].to_list() == ["1.0", "1.00", "2"]


def test_recompute_accepts_renamed_segments_and_detects_swapped_ones():
    write_sample(["TRUE", "FALSE"])
    run_directory = store_unnormalized_run({"true": "TRUE", "false": "FALSE"})
    assert rocaudit.verify(run_directory, recompute=True).is_empty()
    write_sample(["FALSE", "TRUE"])
    assert "tables/auc.parquet" in rocaudit.verify(run_directory, recompute=True)["file"]


def test_recompute_accepts_bins_without_ranges_and_detects_changed_bins():
    write_sample(["a", "b"])
    rocaudit.validate("sample.csv", **OPTIONS, feature="bit").write()
    assert "range" in pl.read_parquet("reports/m/latest/tables/bins.parquet")["role"]
    run_directory = rewrite_tables(lambda table: table.filter(pl.col("role") != "range") if "edge" in table else table)
    assert rocaudit.verify(run_directory, recompute=True).is_empty()
    rewrite_tables(lambda table: table.with_columns(edge=99.0) if "edge" in table else table)
    assert rocaudit.verify(run_directory, recompute=True)["file"].to_list() == ["tables/bins.parquet"]


def test_tracking_a_stored_finding_keeps_its_id_and_matches_earlier_runs():
    # `portfolio` tracks the findings of a stored run.
    write_sample(["TRUE", "FALSE"])
    run = open_run(resolve_path(store_unnormalized_run({"true": "TRUE"})))
    findings = track_findings(run.read_table("findings"), date(2026, 1, 2), [(run, True)])
    assert findings.filter(segment="TRUE", measure="auc").select("id", "state").rows() == [
        (compute_auc_finding_id("TRUE"), "ongoing")
    ]

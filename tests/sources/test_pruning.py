"""--where skips partitions that cannot match, and never one that can."""

import datetime
from pathlib import Path

import polars as pl
import pytest

import rocaudit
from rocaudit import InputError
from tests.support.frames import DEFAULT_COLUMNS, get_row, make_class_frame, make_scored_frame

FRAME = make_scored_frame(120).select(
    "id",
    "y",
    "s",
    day=datetime.date(2026, 1, 1) + pl.duration(days=pl.col("id") % 4),
    k=pl.Series([7, 10, None] * 40),
)
METRICS = ["n", "auc", "n_filtered"]


def write_hive_table(keys_in_files=False, suffix="parquet"):
    for (day, k), part in FRAME.partition_by("day", "k", as_dict=True, include_key=keys_in_files).items():
        path = Path(f"t/day={day}/k={k or '__HIVE_DEFAULT_PARTITION__'}/0.{suffix}")
        path.parent.mkdir(parents=True)
        getattr(part, f"write_{suffix}")(path)
    return "t"


@pytest.mark.parametrize("keys_in_files", [False, True])
@pytest.mark.parametrize(
    ("where", "skips"),
    [
        ("day = :as_of", True),
        ("day BETWEEN '2026-01-02' AND '2026-01-03' AND s > 0", True),
        ("(k = 7 AND s > 0) OR (k IS NULL AND s < 0)", True),
        ("k < 9", True),
        ("dayofmonth(day) % 2 = 0", True),
        ("k = 7 OR s > 0", False),
        ("NOT (k = 7 AND s > 0)", False),
        ("k > id", False),
        ("day = (SELECT max(day) FROM source) AND k = 7", False),
    ],
)
def test_pruned_result_equals_unpartitioned_result(keys_in_files, where, skips):
    options = DEFAULT_COLUMNS | {"where": where, "as_of": "2026-01-02"}
    result = rocaudit.validate(write_hive_table(keys_in_files), **options)
    assert result.auc.select(METRICS).row(0) == pytest.approx(rocaudit.auc(FRAME, **options).select(METRICS).row(0))
    assert sum(record.rows for record in result.inputs) == 120
    assert any("not read" in (record.fingerprint or "") for record in result.inputs) == skips


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_incomplete_file_in_pruned_partition_is_skipped_with_warning(cli, write_file, suffix):
    write_hive_table(suffix=suffix)
    write_file('PAR1,"', f"t/day=2026-01-05/k=7/0.{suffix}")
    result = cli("auc t --label y --score s --format json --where", "day = '2026-01-02'")
    uncounted_file_count = 1 if suffix == "parquet" else 10
    assert (result.rows[0]["n"], result.rows[0]["n_filtered"]) == (30, 90 if suffix == "parquet" else 0)
    assert f"n_filtered omits the rows of {uncounted_file_count} file" in result.err


def test_partition_key_type_is_inferred_from_all_partitions():
    for key in ("007", "7"):
        make_class_frame([2], [1]).write_parquet(f"t/g={key}/0.parquet", mkdir=True)
    assert get_row(rocaudit.auc("t", **DEFAULT_COLUMNS, where="g LIKE '7%'"))["n"] == 2


def test_stored_key_that_contradicts_its_directory_disables_pruning():
    make_class_frame([2], [1], day=["a", "a"]).write_parquet("t/day=a/0.parquet", mkdir=True)
    make_class_frame([2], [1], day=["a", "b"]).write_parquet("t/day=b/0.parquet", mkdir=True)
    assert get_row(rocaudit.auc("t", **DEFAULT_COLUMNS, where="day = 'a'"))["n"] == 3


def test_where_that_matches_no_partition_is_rejected():
    with pytest.raises(InputError, match="keeps none of its"):
        rocaudit.auc(write_hive_table(), **DEFAULT_COLUMNS, where="k = 8")

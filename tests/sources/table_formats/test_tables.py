"""Delta and Iceberg tables yield exactly the rows of their current version."""

import base64
import datetime
import io
import json
import shutil
import string
import struct
import sys
from contextlib import nullcontext
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow.fs import FileSelector
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.typedef import Record
from pyroaring import BitMap64

import rocaudit
from rocaudit import InputError
from rocaudit.sources.table_formats.iceberg import StorageFileIO
from rocaudit.storage.filesystems import resolve_location
from tests.support.frames import DEFAULT_COLUMNS, assert_frames_close, get_row, make_class_frame, make_scored_frame
from tests.support.table_formats import Delta, Iceberg, convert_to_arrow

FRAME = make_scored_frame(90).select(
    "id", "y", "s", "g", day=datetime.date(2026, 1, 1) + pl.duration(days=pl.col("id") % 3)
)


@pytest.fixture(params=[Delta, Iceberg])
def table_class(request):
    return request.param


@pytest.fixture(params=["local", pytest.param("s3", marks=pytest.mark.services)])
def root_uri(request, tmp_path):
    return str(tmp_path) if request.param == "local" else request.getfixturevalue("s3")


def test_overwritten_table_yields_only_latest_rows(table_class, root_uri):
    table = table_class(root_uri, make_class_frame([0.0, 1.0], [2.0, 3.0]))
    table.overwrite(make_class_frame([2.0, 3.0], [0.0, 1.0]))
    assert rocaudit.auc(table.uri, **DEFAULT_COLUMNS).select("n", "auc").row(0) == (4, 1)
    with pytest.raises(InputError, match=f"part of the {table_class.__name__} table"):
        rocaudit.auc(f"{table.uri}/**/*.parquet", **DEFAULT_COLUMNS)


@pytest.mark.parametrize("sql", [{}, {"where": "s > -99"}, {"query": "SELECT * FROM source"}], ids=str)
def test_deleted_rows_are_not_read(table_class, tmp_path, sql):
    table = table_class(str(tmp_path), FRAME, partition="g")
    table.delete("id < 30")
    options = DEFAULT_COLUMNS | {"by": ["g", "day:month"]}
    assert_frames_close(
        rocaudit.auc(table.uri, **options, **sql), rocaudit.auc(FRAME.filter(pl.col("id") >= 30), **options)
    )


def build_deletion_vector_actions(table, key, positions):
    """Return the log actions that add a deletion vector, which the library can read but not write."""
    log = Path(table.uri, "_delta_log")
    actions = map(json.loads, (log / f"{0:020}.json").read_text().splitlines())
    (file,) = [action["add"] for action in actions if key in action.get("add", {}).get("partitionValues", {}).values()]
    content = struct.pack("<I", 1681511377) + BitMap64(positions).serialize()
    alphanumeric = string.digits + string.ascii_uppercase + string.ascii_lowercase
    z85 = string.digits + string.ascii_lowercase + string.ascii_uppercase + ".-:+=^!/*?&<>()[]{}@%$#"
    text = (
        base64.b85encode(content, pad=True)
        .decode()
        .translate(str.maketrans(alphanumeric + "!#$%&()*+-;<=>?@^_`{|}~", z85))
    )
    vector = {"storageType": "i", "pathOrInlineDv": text, "sizeInBytes": len(content), "cardinality": len(positions)}
    return [{"remove": {"path": file["path"], "dataChange": True}}, {"add": file | {"deletionVector": vector}}]


@pytest.mark.parametrize("mapping", ["none", "name"])
def test_delta_deletion_vectors_and_column_mapping_are_applied(tmp_path, mapping):
    features = {"delta.enableDeletionVectors": "true", "delta.columnMapping.mode": mapping}
    table = Delta(str(tmp_path), FRAME, partition="g", configuration=features)
    deleted = FRAME.head(30)["g"].value_counts().rows()
    actions = [action for key, rows in deleted for action in build_deletion_vector_actions(table, key, range(rows))]
    Path(table.uri, "_delta_log", f"{1:020}.json").write_text("\n".join(map(json.dumps, actions)))
    assert get_row(rocaudit.auc(table.uri, **DEFAULT_COLUMNS))["n"] == 60
    kept = FRAME.filter(pl.col("id") >= 30, g="west")
    assert rocaudit.auc(table.uri, **DEFAULT_COLUMNS, where="g = 'west'").select("n", "auc", "n_filtered").row(0) == (
        kept.height,
        get_row(rocaudit.auc(kept, **DEFAULT_COLUMNS))["auc"],
        60 - kept.height,
    )


def test_unsupported_delta_feature_is_named_in_error(tmp_path):
    table = Delta(str(tmp_path), FRAME)
    features = {"readerFeatures": ["futureFeature"], "writerFeatures": ["futureFeature"]}
    protocol = {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}}
    Path(table.uri, "_delta_log", f"{1:020}.json").write_text(json.dumps(protocol))
    with pytest.raises(InputError, match="futureFeature"):
        rocaudit.auc(table.uri, **DEFAULT_COLUMNS)


@pytest.mark.parametrize("as_text", [False, True])
def test_pruned_partitions_are_counted_but_not_opened(table_class, tmp_path, as_text):
    table = table_class(str(tmp_path), FRAME.cast({"day": pl.String}) if as_text else FRAME, partition="day")
    for file in Path(table.uri).rglob("day=2026-01-03/*.parquet"):
        file.write_bytes(b"PAR1")
    actual = rocaudit.auc(table.uri, **DEFAULT_COLUMNS, where="day <= :as_of AND id > 9", as_of="2026-01-02")
    kept = FRAME.filter(pl.col("day").dt.day() < 3, pl.col("id") > 9)
    assert actual.select("n", "n_filtered").row(0) == (kept.height, 90 - kept.height)
    assert get_row(actual)["auc"] == get_row(rocaudit.auc(kept, **DEFAULT_COLUMNS))["auc"]
    with pytest.raises(rocaudit.RocauditError, match="damaged"):
        rocaudit.auc(table.uri, **DEFAULT_COLUMNS)


def test_verify_recomputes_on_recorded_version(table_class, root_uri, cli):
    table = table_class(root_uri, FRAME)
    table.delete("id < 30")
    assert cli("validate --label y --score s --name m --out runs --no-pdf --fail-on never", table.uri).code == 0
    (recorded,) = json.loads(Path("runs/m/latest/manifest.json").read_text())["inputs"]
    version = 1 if table_class is Delta else table.table.current_snapshot().snapshot_id
    assert (recorded["rows"], recorded["version"]) == (60, version)
    table.overwrite(FRAME.head(20))
    result = cli("verify runs/m/latest --recompute")
    assert (result.code, "byte for byte" in result.err) == (0, False)


@pytest.mark.parametrize("key", ["a", "a b%20/é=+"])
def test_checksums_are_verified(table_class, root_uri, key):
    table = table_class(root_uri, FRAME.with_columns(g=pl.lit(key)), partition="g")
    uncorrupted = rocaudit.auc(table.uri, **DEFAULT_COLUMNS)
    filesystem, root = resolve_location(table.uri)
    (path,) = [
        info.path
        for info in filesystem.get_file_info(FileSelector(root, recursive=True))
        if info.extension == "parquet"
    ]
    rows = pq.ParquetFile(path, filesystem=filesystem).read()
    content = io.BytesIO()
    pq.write_table(rows, content, write_page_checksum=True, compression="none")
    score = struct.pack("<d", FRAME["s"][0])
    with filesystem.open_output_stream(path) as stream:
        stream.write(content.getvalue().replace(score, struct.pack("<d", 0.5), 1))
    assert get_row(uncorrupted)["n"] == 90
    with pytest.raises(InputError, match="checksum"):
        rocaudit.auc(table.uri, **DEFAULT_COLUMNS)


def test_table_combines_with_other_sources_only_in_query(table_class, tmp_path):
    table = table_class(str(tmp_path), FRAME.drop("y"))
    FRAME.select("id", "y").write_csv("outcomes.csv")
    query = f"FROM {Path(table.uri).name} JOIN outcomes USING (id)"
    assert_frames_close(
        rocaudit.auc([table.uri, "outcomes.csv"], query=query, **DEFAULT_COLUMNS),
        rocaudit.auc(FRAME, **DEFAULT_COLUMNS),
    )
    with pytest.raises(InputError, match="is read alone"):
        rocaudit.auc([table.uri, "outcomes.csv"], label="g", score="s")


def create_uncommitted_metadata(table):
    """Leave the files of an append whose commit to the catalog failed."""
    shutil.copy("catalogue.db", "before.db")
    committed_location = table.table.metadata_location
    table.table.append(convert_to_arrow(FRAME))
    shutil.copy("before.db", "catalogue.db")
    assert table.table.refresh().metadata_location == committed_location


def test_uncommitted_iceberg_rows_are_not_read(tmp_path):
    table = Iceberg(str(tmp_path), FRAME)
    create_uncommitted_metadata(table)
    assert get_row(rocaudit.auc(table.uri, **DEFAULT_COLUMNS))["n"] == 90
    table.append(FRAME.head(10))
    assert get_row(rocaudit.auc(table.uri, **DEFAULT_COLUMNS))["n"] == 100


def test_iceberg_directory_without_version_hint_is_rejected(tmp_path):
    table = Iceberg(str(tmp_path), FRAME)
    create_uncommitted_metadata(table)
    Path(table.uri, "metadata/version-hint.text").unlink()
    with pytest.raises(InputError, match=r"current metadata file .* as the source"):
        rocaudit.auc(table.uri, **DEFAULT_COLUMNS)
    assert get_row(rocaudit.auc(table.table.metadata_location, **DEFAULT_COLUMNS))["n"] == 90


@pytest.mark.parametrize(
    ("hint", "error"), [("2\n", None), ("1", "a higher version"), ("3", "matches 0"), ("", "matches 0")]
)
def test_hadoop_version_hint_must_name_the_highest_version(tmp_path, hint, error):
    table = Iceberg(str(tmp_path), FRAME)
    directory = Path(table.uri, "metadata")
    for version, file in enumerate(sorted(directory.glob("*.metadata.json")), 1):
        file.rename(directory / f"v{version}.metadata.json")
    (directory / "version-hint.text").write_text(hint)
    with pytest.raises(InputError, match=error) if error else nullcontext():
        assert get_row(rocaudit.auc(table.uri, **DEFAULT_COLUMNS))["n"] == 90


def test_metadata_files_of_one_table_share_a_history_and_recompute(tmp_path):
    table = Iceberg(str(tmp_path), FRAME)
    first_location = table.table.metadata_location
    rocaudit.validate(first_location, **DEFAULT_COLUMNS, as_of="2026-01-01", pdf=False).write()
    table.append(FRAME.head(10))
    options = {"as_of": "2026-01-02", "baseline": first_location, "pdf": False}
    run = rocaudit.validate(table.table.metadata_location, **DEFAULT_COLUMNS, **options).write()
    assert [path.name for path in Path("reports").iterdir()] == ["scores"]
    assert rocaudit.verify(run, recompute=True).is_empty()


@pytest.mark.parametrize("scheme", ["", "file://"])
@pytest.mark.parametrize("key", ["Zürich", "a b%20/#?", datetime.datetime(2026, 1, 1, 12, 30)], ids=str)
def test_local_partitions_with_escaped_names_are_read(table_class, tmp_path, scheme, key):
    table = table_class(f"{scheme}{tmp_path}", FRAME.with_columns(g=pl.lit(key)), partition="g")
    assert_frames_close(rocaudit.auc(table.uri, **DEFAULT_COLUMNS), rocaudit.auc(FRAME, **DEFAULT_COLUMNS))


@pytest.mark.parametrize("scheme", ["file://", "file:", ""])
def test_delta_shallow_clone_reads_the_source_tables_files(tmp_path, scheme):
    table = Delta(str(tmp_path), FRAME.with_columns(pl.col("g").replace("west", "Zürich %")), partition="g")
    actions = list(map(json.loads, Path(table.uri, "_delta_log", f"{0:020}.json").read_text().splitlines()))
    for action in actions:
        if "add" in action:
            action["add"]["path"] = f"{scheme}{table.uri}/{action['add']['path']}"
    Path("clone/_delta_log").mkdir(parents=True)
    Path("clone/_delta_log", f"{0:020}.json").write_text("\n".join(map(json.dumps, actions)))
    assert_frames_close(rocaudit.auc("clone", **DEFAULT_COLUMNS), rocaudit.auc(FRAME, **DEFAULT_COLUMNS))
    assert (
        get_row(rocaudit.auc("clone", **DEFAULT_COLUMNS, where="g = 'Zürich %'"))["n"] == FRAME.filter(g="west").height
    )


def test_iceberg_location_on_abfss_resolves_to_its_container(monkeypatch):
    monkeypatch.setenv("AZURE_STORAGE_SAS_TOKEN", "sig=dummy")
    file = StorageFileIO().new_input("abfss://lake@account.dfs.core.windows.net/t/data/g=Z%C3%BCrich/0.parquet")
    assert (file._filesystem.type_name, file._path) == ("abfs", "lake/t/data/g=Z%C3%BCrich/0.parquet")


def test_missing_library_error_names_the_extra(table_class, tmp_path, monkeypatch):
    table, extra = table_class(str(tmp_path), FRAME), table_class.__name__.lower()
    monkeypatch.setitem(sys.modules, f"rocaudit.sources.table_formats.{extra}", None)
    with pytest.raises(InputError, match=rf"{table_class.__name__} table, which needs the optional {extra} extra"):
        rocaudit.auc(table.uri, **DEFAULT_COLUMNS)


def add_delete_file(table, content, rows, **details):
    """Append a delete file, which PyIceberg can read but not write."""
    path = Path(table.uri, "data", "deletes.parquet")
    pq.write_table(rows, path)
    file = DataFile.from_args(
        content=content,
        file_path=str(path),
        file_format=FileFormat.PARQUET,
        partition=Record(),
        record_count=rows.num_rows,
        file_size_in_bytes=path.stat().st_size,
        **details,
    )
    with table.table.transaction() as transaction, transaction.update_snapshot().fast_append() as snapshot:
        snapshot.append_data_file(file)
    table.write_version_hint()


def test_iceberg_position_deletes_and_column_renames_are_applied(tmp_path):
    table = Iceberg(str(tmp_path), FRAME.rename({"s": "old"}))
    (task,) = table.table.scan().plan_files()
    deleted = pa.table({"file_path": [task.file.file_path] * 30, "pos": range(30)})
    add_delete_file(table, DataFileContent.POSITION_DELETES, deleted)
    with table.table.update_schema() as schema:
        schema.rename_column("old", "s")
    table.write_version_hint()
    assert_frames_close(rocaudit.auc(table.uri, **DEFAULT_COLUMNS), rocaudit.auc(FRAME.slice(30), **DEFAULT_COLUMNS))


def test_iceberg_equality_deletes_are_named_in_error(tmp_path):
    table = Iceberg(str(tmp_path), FRAME)
    add_delete_file(table, DataFileContent.EQUALITY_DELETES, pa.table({"id": [3]}), equality_ids=[1])
    with pytest.raises(InputError, match="equality deletes"):
        rocaudit.auc(table.uri, **DEFAULT_COLUMNS)

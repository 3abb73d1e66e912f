"""Files in an object store, on a real S3 server."""

import gzip
import json
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest

import rocaudit
from rocaudit import InputError, RunError
from rocaudit.sources.files.parquet import ParquetFile
from rocaudit.storage.filesystems import resolve_location
from rocaudit.storage.stored_file import StoredFile
from tests.support import object_store
from tests.support.frames import DEFAULT_COLUMNS, assert_frames_close, get_row, make_class_frame, make_scored_frame

FRAME = make_scored_frame(120).select("id", "y", "s", "g")


def upload_object(uri, content):
    filesystem, path = resolve_location(uri)
    with filesystem.open_output_stream(path, compression=None) as stream:
        stream.write(content)
    return uri


def serialize_parquet(frame):
    frame.write_parquet("scratch.parquet")
    return Path("scratch.parquet").read_bytes()


def test_file_uri_is_read_as_local_path(tmp_path):
    FRAME.write_csv("a b.csv")
    assert_frames_close(
        rocaudit.auc((tmp_path / "a b.csv").as_uri(), **DEFAULT_COLUMNS), rocaudit.auc(FRAME, **DEFAULT_COLUMNS)
    )


@pytest.mark.services
@pytest.mark.parametrize("pattern", ["", "/", "/g=*/*.parquet", "/**/*.parquet"])
@pytest.mark.parametrize("sql", [{}, {"where": "s > -99"}, {"query": "FROM source"}], ids=str)
def test_prefixes_and_globs_equal_local_frame(s3, pattern, sql):
    for (key,), part in FRAME.partition_by("g", as_dict=True, include_key=False).items():
        upload_object(f"{s3}/t/g={key}/0.parquet", serialize_parquet(part))
    upload_object(f"{s3}/t/_SUCCESS", b"")
    assert_frames_close(
        rocaudit.auc(f"{s3}/t{pattern}", **DEFAULT_COLUMNS, by="g", **sql),
        rocaudit.auc(FRAME, **DEFAULT_COLUMNS, by="g"),
    )


@pytest.mark.services
def test_each_file_format_equals_its_local_copy(s3):
    frame = make_scored_frame(30_000).select("y", "s", "g")
    text = frame.write_csv().encode()
    frame.head(50).write_excel("t.xlsx")
    frame.write_ipc("t.feather")
    pyreadstat.write_sas7bdat(frame, "t.sas7bdat")
    with zipfile.ZipFile("t.csv.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("t.csv", text)
    Path("t.csv").write_bytes(text)
    Path("t.csv.gz").write_bytes(gzip.compress(text))
    Path("t.csv.zst").write_bytes(pa.compress(text, "zstd", asbytes=True))
    for path in Path().glob("t.*"):
        assert_frames_close(
            rocaudit.auc(upload_object(f"{s3}/t/{path}", path.read_bytes()), **DEFAULT_COLUMNS),
            rocaudit.auc(path, **DEFAULT_COLUMNS),
        )
    assert_frames_close(rocaudit.auc(f"{s3}/t/t.csv*", **DEFAULT_COLUMNS), rocaudit.auc("t.csv*", **DEFAULT_COLUMNS))


@pytest.mark.services
def test_only_the_needed_columns_and_partitions_are_fetched(s3, monkeypatch, cli):
    rng = np.random.default_rng(0)
    wide = make_scored_frame(20_000).with_columns(noise=pl.Series([rng.bytes(200) for _ in range(20_000)]))
    size = len(content := serialize_parquet(wide))
    upload_object(f"{s3}/t/day=2026-01-01/0.parquet", content)
    upload_object(f"{s3}/t/day=2026-01-02/0.parquet", content[:1000])
    opened_uris, fetched_sizes, open_object = set(), [], StoredFile._open_object

    class ByteCountingFile:
        def __init__(self, file):
            self._file = file

        def __getattr__(self, name):
            return getattr(self._file, name)

        def read(self, byte_count):
            fetched_sizes.append(byte_count)
            return self._file.read(byte_count)

        def read_at(self, byte_count, offset):
            fetched_sizes.append(byte_count)
            return self._file.read_at(byte_count, offset)

    def open_counting_object(self):
        opened_uris.add(self.name)
        return ByteCountingFile(open_object(self))

    monkeypatch.setattr(StoredFile, "_open_object", open_counting_object)
    result = cli(f"auc {s3}/t --label y --score s --format json --as-of 2026-01-01 --where", "day = :as_of")
    assert result.rows[0]["n"] == 20_000
    assert opened_uris == {f"{s3}/t/day=2026-01-01/0.parquet"}
    assert 0 < sum(fetched_sizes) < size / 5
    assert "n_filtered omits the rows of 1 file" in result.err


@pytest.mark.services
def test_stored_run_contains_no_credentials(s3, cli):
    source = upload_object(f"{s3}/now.csv", FRAME.write_csv().encode())
    baseline = upload_object(f"{s3}/then.parquet", serialize_parquet(make_scored_frame(120, seed=1)))
    result = cli(
        f"validate {source} --baseline {baseline} --label y --score s --name m --out runs --no-pdf --fail-on never"
    )
    assert result.code == 0
    manifest = json.loads(Path("runs/m/latest/manifest.json").read_text())
    for (record,), name in ((manifest["inputs"], source), (manifest["baseline_inputs"], baseline)):
        assert (record["name"], record["rows"], record["fingerprint"][:5]) == (name, 120, "etag:")
    written = b"".join(path.read_bytes() for path in Path("runs").rglob("*") if path.is_file())
    assert object_store.SECRET_KEY.encode() not in written
    assert object_store.ACCESS_KEY.encode() not in written
    assert cli("verify runs/m/latest --recompute").code == 0


@pytest.mark.services
def test_object_replaced_during_run_raises_run_error(s3, monkeypatch):
    uri = upload_object(f"{s3}/t.parquet", serialize_parquet(make_class_frame([0.9], [0.1])))
    read_batches = ParquetFile.read_batches

    def read_then_replace(self, fields):
        yield from read_batches(self, fields)
        upload_object(uri, serialize_parquet(make_class_frame([0.1], [0.9])))

    monkeypatch.setattr(ParquetFile, "read_batches", read_then_replace)
    with pytest.raises(RunError, match="changed while"):
        rocaudit.auc(uri, **DEFAULT_COLUMNS)


@pytest.mark.services
def test_missing_object_raises_input_error_and_wrong_key_raises_run_error(s3, monkeypatch):
    uri = upload_object(f"{s3}/scores.csv", b"y,s\n1,2\n0,1\n")
    assert get_row(rocaudit.auc(uri, **DEFAULT_COLUMNS))["auc"] == 1
    with pytest.raises(InputError, match=r'no such file or directory\. Did you mean "scores\.csv"'):
        rocaudit.auc(f"{s3}/score.csv", **DEFAULT_COLUMNS)
    with pytest.raises(InputError, match="no such file or directory"):
        rocaudit.auc("s3://no-such-bucket/*.csv", **DEFAULT_COLUMNS)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
    with pytest.raises(RunError, match="Check its endpoint and your keys"):
        rocaudit.auc(uri, **DEFAULT_COLUMNS)


@pytest.mark.services
def test_outcomes_are_joined_from_object_store(s3):
    outcomes = upload_object(f"{s3}/outcomes.parquet", serialize_parquet(FRAME.select("id", "y").reverse()))
    actual = rocaudit.auc(FRAME.drop("y"), **DEFAULT_COLUMNS, outcomes=outcomes, on="id")
    assert get_row(actual)["auc"] == get_row(rocaudit.auc(FRAME, **DEFAULT_COLUMNS))["auc"]

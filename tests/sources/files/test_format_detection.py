"""Each supported file format is read, and each known unsupported format is named in the error."""

import bz2
import datetime
import gzip
import json
import lzma
import pickle
import sys
import tarfile
import zipfile
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.orc
import pyreadstat
import pytest

import rocaudit
from rocaudit import InputError
from rocaudit.sources.files import statistical
from rocaudit.sources.files.format_detection import detect_local_format
from tests.support.frames import DEFAULT_COLUMNS, assert_frames_close, get_row, make_class_frame, make_scored_frame

FRAME = make_scored_frame(60).select("y", "s", "g")
CSV = FRAME.write_csv().encode()


def compress_zip(content, *other_names):
    with zipfile.ZipFile("scratch.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("export/t.csv", "__MACOSX/._t.csv", *other_names):
            archive.writestr(name, content)
    return Path("scratch.zip").read_bytes()


COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda content: pa.compress(content, "zstd", asbytes=True),
    "zip": compress_zip,
}
STATISTICAL_WRITERS = {
    "sas7bdat": pyreadstat.write_sas7bdat,
    "xpt": pyreadstat.write_xport,
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
}


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compressed_text_is_read_and_truncation_is_rejected(suffix):
    Path("in").mkdir()
    compressed = COMPRESSORS[suffix](CSV)
    Path(f"in/t.csv.{suffix}").write_bytes(compressed)
    assert_frames_close(rocaudit.auc("in", **DEFAULT_COLUMNS, by="g"), rocaudit.auc(FRAME, **DEFAULT_COLUMNS, by="g"))
    assert get_row(rocaudit.auc(f"in/t.csv.{suffix}", **DEFAULT_COLUMNS, query="FROM t"))["n"] == 60
    Path(f"in/t.csv.{suffix}").write_bytes(compressed[:-30])
    with pytest.raises(InputError, match="damaged or truncated"):
        rocaudit.auc("in", **DEFAULT_COLUMNS)


@pytest.mark.parametrize("suffix", STATISTICAL_WRITERS)
def test_statistical_file_is_read_and_truncation_or_missing_library_is_reported(suffix, monkeypatch):
    monkeypatch.setattr(statistical, "BATCH_ROWS", 20)
    frame = FRAME.with_columns(d=pl.date_range(datetime.date(2026, 1, 1), datetime.date(2026, 3, 1)))
    frame = frame.with_columns(pl.when(pl.int_range(60) > 0).then("y"))
    STATISTICAL_WRITERS[suffix](frame, "t.data")
    options = DEFAULT_COLUMNS | {"by": ["g", "d:month"], "missing": "drop"}
    assert_frames_close(rocaudit.auc("t.data", **options), rocaudit.auc(frame, **options))

    content = Path("t.data").read_bytes()
    Path("cut.data").write_bytes(content[: len(content) * 3 // 4 + 3])
    with pytest.raises(InputError, match=r"damaged|truncated"):
        rocaudit.auc("cut.data", **options)

    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(InputError, match=r"file, which needs the optional sas extra"):
        rocaudit.auc("t.data", **DEFAULT_COLUMNS)


def test_sas_month_format_is_read_as_date():
    frame = make_class_frame([2.0], [1.0], d=[21945.0, 21974.0])  # days since 1960
    pyreadstat.write_xport(frame, "t.xpt", variable_format={"d": "MONYY7."})
    assert rocaudit.auc("t.xpt", **DEFAULT_COLUMNS, by="d:month", overall=False)["segment"].to_list() == [
        "2020-01",
        "2020-02",
    ]


@pytest.mark.parametrize("method", ["write_ipc", "write_ipc_stream"])
def test_feather_file_is_read_and_truncation_is_rejected(method):
    getattr(FRAME.cast({"g": pl.Enum(FRAME["g"].unique())}), method)("t.feather", compression="zstd")
    assert_frames_close(
        rocaudit.auc("t.feather", **DEFAULT_COLUMNS, by="g"), rocaudit.auc(FRAME, **DEFAULT_COLUMNS, by="g")
    )
    Path("t.feather").write_bytes(Path("t.feather").read_bytes()[:-60])
    with pytest.raises(InputError, match="damaged or unfinished"):
        rocaudit.auc("t.feather", **DEFAULT_COLUMNS)


@pytest.mark.parametrize("late_key", ["g", 'a "quoted" name'])
def test_json_lines_key_that_first_appears_in_later_block_is_read(monkeypatch, late_key):
    monkeypatch.setattr("rocaudit.sources.files.text_file.BLOCK_BYTES", 100)
    rows = [
        {"y": index % 2, "s": index * 7 % 13} | ({late_key: f"k{index % 3}"} if index > 40 else {})
        for index in range(60)
    ]
    Path("late.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    expected = rocaudit.auc(pl.DataFrame(rows), **DEFAULT_COLUMNS, by=late_key)
    assert rocaudit.auc("late.jsonl", **DEFAULT_COLUMNS, by=late_key).equals(expected)
    Path("late.jsonl").write_text(Path("late.jsonl").read_text() + '{"y": 1,\n"s": 2}\n')
    with pytest.raises(InputError, match="line 61: this is not one complete JSON object"):
        rocaudit.auc("late.jsonl", **DEFAULT_COLUMNS)


def test_totals_row_named_only_in_last_json_line_is_rejected(monkeypatch):
    monkeypatch.setattr("rocaudit.sources.files.text_file.BLOCK_BYTES", 100)
    rows = [{"note": None, "s": index, "bad": 3 + index % 4, "good": 20} for index in range(30)]
    rows.append({"note": "Total", "s": 99, "bad": 140, "good": 605})
    Path("counts.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    with pytest.raises(InputError, match="row 31: this is a totals row"):
        rocaudit.auc("counts.jsonl", score="s", pos_count="bad", neg_count="good")


def test_json_lines_with_mixed_types_are_read_and_truncation_is_rejected(write_file):
    lines = '{"y": true, "s": 2, "x": [1]} /  / {"s": 0.5, "y": 0} / {"y": 1, "s": NaN} / {"y": 0, "s": "3", "g": 7}'
    actual = rocaudit.auc(
        write_file(lines, "in/part.json").partition("/")[0], **DEFAULT_COLUMNS, by="g", missing="drop"
    )
    assert actual.select("segment", "n", "auc").rows() == [(None, 3, 0.5), ("7", 1, None), (None, 2, 1)]
    with pytest.raises(InputError, match="line 6: this is not one complete JSON object"):
        rocaudit.auc(write_file(lines + ' / {"y": 1, "s"', "cut.jsonl"), **DEFAULT_COLUMNS)


def write_tar(path):
    Path("t.csv").write_bytes(CSV)
    with tarfile.open(path, "w:gz") as archive:
        archive.add("t.csv")


WRITERS_BY_ERROR = {
    "an ORC file.*Convert it to Parquet": lambda path: pyarrow.orc.write_table(pa.table({"y": [1]}), path),
    "an Avro file": lambda path: FRAME.write_avro(path),
    "a Python pickle": lambda path: path.write_bytes(pickle.dumps([1])),
    "an R data file": lambda path: path.write_bytes(gzip.compress(b"X\n\0\0\0\x03")),
    "a JSON array": lambda path: FRAME.write_json(path),
    "one JSON document": lambda path: FRAME.to_pandas().to_json(path),
    "a tar archive.*Unpack": write_tar,
    "must contain one file": lambda path: path.write_bytes(compress_zip(CSV, "other.csv")),
}


@pytest.mark.parametrize("message", WRITERS_BY_ERROR)
def test_unsupported_format_is_named_in_error(message):
    WRITERS_BY_ERROR[message](Path("t.data"))
    with pytest.raises(InputError, match=message):
        rocaudit.auc("t.data", **DEFAULT_COLUMNS)


def test_duckdb_file_whose_checksum_starts_like_gzip_is_detected_as_duckdb():
    Path("scores.duckdb").write_bytes(b"\x1f\x8b\n\0\0\0\0\0DUCK" + bytes(100))
    assert detect_local_format(Path("scores.duckdb")) == "duckdb"

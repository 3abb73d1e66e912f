"""A call leaves the global categories of polars unchanged, and frees its private ones."""

import gc
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import rocaudit
from rocaudit.sources import fields
from rocaudit.sources.fields import create_categorical_type
from tests.support.frames import DEFAULT_COLUMNS, assert_frames_close, make_scored_frame

FRAME = make_scored_frame(300).select("y", "s", g=pl.format("only ours {}", "g"))
DICTIONARY_TABLE = FRAME.to_arrow().set_column(2, "g", FRAME["g"].to_arrow().dictionary_encode())


def write_source(name, write_frame):
    write_frame(name)
    return name


SOURCES = {
    "text": lambda: FRAME,
    "lazy": FRAME.lazy,
    "own categories": lambda: FRAME.cast({"g": pl.Categorical(pl.Categories("theirs"))}),
    "enum": lambda: FRAME.cast({"g": pl.Enum(["unused", *FRAME["g"].unique()])}),
    "pandas": DICTIONARY_TABLE.to_pandas,
    "arrow in chunks": lambda: pa.concat_tables([DICTIONARY_TABLE[:7], DICTIONARY_TABLE[7:]]),
    "pandas columns": lambda: dict(DICTIONARY_TABLE.to_pandas().items()),
    "arrow columns": lambda: dict(zip(DICTIONARY_TABLE.column_names, DICTIONARY_TABLE.columns)),
    "csv": lambda: write_source("a.csv", FRAME.write_csv),
    "parquet": lambda: write_source("a.parquet", FRAME.write_parquet),
    "parquet dictionary": lambda: write_source("a.parquet", lambda name: pq.write_table(DICTIONARY_TABLE, name)),
}


@pytest.fixture
def assert_global_categories_unchanged():
    """Keep a series of global categories alive during the test, then assert that none was added."""
    series = pl.Series(["the host's"], dtype=pl.Categorical)
    before = list(series.dtype.categories)
    yield
    assert list(series.dtype.categories) == before


@pytest.mark.parametrize("where", [None, "s > -99"])
@pytest.mark.parametrize("kind", SOURCES)
def test_auc_leaves_global_categories_unchanged(kind, where, local_engine, assert_global_categories_unchanged):
    actual = rocaudit.auc(SOURCES[kind](), **DEFAULT_COLUMNS, by="g", where=where, **local_engine)
    assert actual.select("segment", "n").rows()[1:] == FRAME.group_by("g").len().sort("g").rows()


def test_concurrent_calls_do_not_share_categories(assert_global_categories_unchanged):
    frames = [FRAME.with_columns(g=pl.format(f"{index} {{}}", "g")) for index in range(6)]

    def compute_auc(frame):
        return rocaudit.auc(frame, **DEFAULT_COLUMNS, by="g")

    with ThreadPoolExecutor(3) as pool:
        for concurrent_result, frame in zip(pool.map(compute_auc, frames), frames):
            assert_frames_close(concurrent_result, compute_auc(frame))


def test_private_categories_are_freed_after_the_call(monkeypatch, local_engine):
    created_types = []

    def create_recorded_type():
        created_types.append(create_categorical_type())
        return created_types[-1]

    monkeypatch.setattr(fields, "create_categorical_type", create_recorded_type)
    result = rocaudit.validate(FRAME, **DEFAULT_COLUMNS, by="g", **local_engine)
    gc.collect()
    assert result.auc.height > 1
    assert created_types
    assert not any(list(dtype.categories) for dtype in created_types)

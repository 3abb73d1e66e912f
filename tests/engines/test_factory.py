"""Engine selection and spilling for jobs that do not fit in memory."""

import polars as pl
import pytest

import rocaudit
from rocaudit import InputError
from tests.support.frames import DEFAULT_COLUMNS, assert_frames_close, make_scored_frame


def test_threshold_table_above_memory_limit_raises_input_error(monkeypatch):
    monkeypatch.setattr("rocaudit.engines.sql.engine._LEVEL_BYTES", 10**7)
    with pytest.raises(InputError, match="threshold=, best=True or gains=True"):
        rocaudit.roc(make_scored_frame(), **DEFAULT_COLUMNS, engine="duckdb", memory_limit="1GB")


def test_job_above_memory_limit_spills_and_removes_temporary_files(monkeypatch, tmp_path):
    monkeypatch.setattr("rocaudit.dataset.loader.SORTING_BYTES_PER_ROW", 10**6)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    make_scored_frame(1000).write_parquet("a.parquet"), make_scored_frame(1000, seed=1).write_parquet("b.parquet")
    result = rocaudit.validate("*.parquet", **DEFAULT_COLUMNS, by="g", memory_limit="600MB")
    assert result.engine == "duckdb"
    assert_frames_close(
        result.auc,
        rocaudit.auc(
            pl.concat([make_scored_frame(1000), make_scored_frame(1000, seed=1)]),
            **DEFAULT_COLUMNS,
            by="g",
            engine="duckdb",
        ),
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.parquet", "b.parquet"]
    with pytest.raises(InputError, match="Leave engine= out"):
        rocaudit.auc("*.parquet", **DEFAULT_COLUMNS, memory_limit="600MB", engine="polars")


def test_spill_during_loading_keeps_every_row(monkeypatch):
    frame = make_scored_frame(900).with_columns(
        s=pl.when(pl.col("id") % 9 > 0).then("s"), c=(pl.col("id") // 3).cast(str)
    )
    for index, part in enumerate(frame.iter_slices(300)):
        part.write_parquet(f"{index}.parquet")
    options = {**DEFAULT_COLUMNS, "by": "g", "missing": "drop", "where": "id > 5", "cluster": "c", "id": "id"}
    expected = rocaudit.auc("*.parquet", **options, engine="polars")
    monkeypatch.setattr("rocaudit.dataset.loader.RANKING_BYTES_PER_ROW", 10**6)
    result = rocaudit.validate("*.parquet", **options, memory_limit="800MB")
    assert result.engine == "duckdb"
    assert_frames_close(result.auc, expected)


@pytest.mark.parametrize("row_bytes", [64, 10**9], ids=["a few columns fit", "none does"])
@pytest.mark.parametrize("schema_options", [{}, {"weight": "w", "cluster": "c", "where": "id > 20"}], ids=str)
def test_spilled_feature_tables_match_memory_engine(monkeypatch, row_bytes, schema_options):
    features = {f"x{index}": (pl.col("id") * (index + 0.37) % 11) + pl.col("t") for index in range(20)}
    make_scored_frame(3000).with_columns(**features, xg=pl.when(pl.col("h") == 1).then("g")).write_parquet(
        "wide.parquet"
    )
    options = {**DEFAULT_COLUMNS, "by": "g,h", "feature": "x*", "exposure": "w", "threshold": 0.3, **schema_options}
    expected = rocaudit.validate("wide.parquet", **options, engine="polars")
    monkeypatch.setattr("rocaudit.engines.factory._load_within_memory", lambda *arguments: False)
    monkeypatch.setattr("rocaudit.engines.hybrid._WORKING_BYTES", row_bytes)
    result = rocaudit.validate("wide.parquet", **options)
    assert result.engine == "duckdb"
    for name in ("bins", "feature_bands", "exposure", "approvals", "slices"):
        assert_frames_close(result.tables[name], expected.tables[name], 1e-9)

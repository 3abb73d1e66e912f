"""Nested fields as columns, compared with the same values in top-level columns."""

from pathlib import Path

import deltalake
import duckdb
import polars as pl
import pytest

import rocaudit
from rocaudit import InputError
from tests.support.frames import assert_frames_close, make_scored_frame

FLAT = make_scored_frame(120).select(
    "y",
    pl.col("s").alias("output.score"),
    pl.when(pl.col("id") > 2).then(pl.col("id") % 30 + 20).alias("inputs.age"),
    pl.when(pl.col("id") > 2).then("g").alias("inputs.address.region"),
)
_INPUTS = pl.struct(age="inputs.age", address=pl.struct(region="inputs.address.region"))
NESTED = FLAT.select(
    "y", output=pl.struct(score="output.score"), inputs=pl.when(pl.col("inputs.age").is_not_null()).then(_INPUTS)
)
OPTIONS = {"label": "y", "score": "output.score"}


@pytest.fixture(params=["ndjson", "parquet", "ipc", "delta", "duckdb", "polars", "lazy", "arrow", "pandas"])
def nested_source(request):
    frames = {"polars": NESTED, "lazy": NESTED.lazy(), "arrow": NESTED.to_arrow(), "pandas": NESTED.to_pandas()}
    if request.param in frames:
        return {"source": frames[request.param]}
    if request.param == "duckdb":
        with duckdb.connect("scores.db") as connection:
            connection.from_arrow(NESTED.to_arrow()).to_table("scores")
        return {"source": "scores.db", "table": "scores"}
    if request.param == "delta":
        deltalake.write_deltalake("scores.data", NESTED.to_arrow())
    else:
        getattr(NESTED, f"write_{request.param}")("scores.data")
    return {"source": "scores.data"}


def assert_equal_to_flat_table(source):
    by = "inputs.address.region"
    expected = rocaudit.auc(FLAT, **OPTIONS, by=by, where='"inputs.age" > 30')
    assert expected["n"][0] == (FLAT["inputs.age"] > 30).sum()
    assert_frames_close(rocaudit.auc(**source, **OPTIONS, by=by, where="inputs.age > 30"), expected)
    actual, expected = (rocaudit.features(**table, **OPTIONS, feature="*") for table in (source, {"source": FLAT}))
    assert_frames_close(actual, expected)
    assert set(actual["feature"]) == {"inputs.age", by}


def test_nested_fields_equal_flat_columns_in_each_source(nested_source):
    assert_equal_to_flat_table(nested_source)


@pytest.mark.parametrize("engine", ["duckdb", pytest.param("spark", marks=pytest.mark.services)])
def test_struct_fields_equal_flat_columns_on_sql_engines(engine_source):
    assert_equal_to_flat_table(engine_source(NESTED))


@pytest.mark.parametrize("file_format", ["ndjson", "parquet"])
@pytest.mark.parametrize(
    "query",
    [
        'SELECT * FROM source WHERE "inputs.age" > 30',
        "SELECT * FROM source t WHERE t.inputs.age > 30",
        "SELECT y, output FROM source WHERE inputs IS NOT NULL AND inputs.age > 30",
    ],
)
def test_query_reads_nested_fields(file_format, query):
    getattr(NESTED, f"write_{file_format}")("scores.data")
    expected = rocaudit.auc(FLAT.filter(pl.col("inputs.age") > 30), **OPTIONS)
    assert_frames_close(rocaudit.auc("scores.data", **OPTIONS, query=query), expected)


@pytest.mark.parametrize("file_format", ["ndjson", "parquet"])
@pytest.mark.parametrize("options", [{"by": "inputs.age"}, {"where": "inputs.age > 1"}], ids=str)
def test_nested_name_that_equals_a_column_name_is_rejected(file_format, options):
    getattr(NESTED.with_columns(FLAT["inputs.age"]), f"write_{file_format}")("scores.data")
    with pytest.raises(InputError, match=r'2 columns are named "inputs\.age", counting nested fields'):
        rocaudit.auc("scores.data", **OPTIONS, **options)


@pytest.mark.parametrize("first_line", ["# exported scores", "// " + "long " * 200, "```json"], ids=len)
def test_json_lines_error_names_leading_comment_or_fence(first_line):
    Path("scores.txt").write_text(f"{first_line}\n{NESTED.write_ndjson()}")
    with pytest.raises(InputError, match="line 1: this is a comment or a code fence"):
        rocaudit.auc("scores.txt", **OPTIONS)

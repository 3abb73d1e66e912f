"""--query and --where over files resolve the intended columns and tables."""

from datetime import datetime

import polars as pl
import pytest

import rocaudit
from rocaudit import InputError
from tests.support.frames import DEFAULT_COLUMNS, assert_frames_close, get_row, make_class_frame
from tests.support.sample_files import FRAME, OPTIONS

CASE_VARIANT_FRAME = pl.DataFrame(
    {"y": [1, 0, 1, 0], "PD": [0.1, 0.9, 0.2, 0.8], "pd": [0.9, 0.1, 0.8, 0.2], "s": [4, 3, 2, 1]}
)


@pytest.fixture(params=["frame", "csv", "parquet"])
def case_variant_source(request):
    if request.param == "frame":
        return CASE_VARIANT_FRAME
    getattr(CASE_VARIANT_FRAME, f"write_{request.param}")(f"t.{request.param}")
    return f"t.{request.param}"


def test_where_uses_the_column_with_matching_case(case_variant_source):
    for name, positive_count in (("pd", 2), ("PD", 0)):
        actual = rocaudit.auc(case_variant_source, label="y", score="pd", where=f"{name} > 0.5")
        assert actual.select("n", "n_pos").row(0) == (2, positive_count)
    assert get_row(rocaudit.auc(case_variant_source, label="y", score="pd", where="s > 0"))["auc"] == 1


@pytest.mark.parametrize("sql", [{"where": "Pd > 0"}, {"where": "pd > PD"}, {"query": "SELECT * FROM source"}], ids=str)
def test_column_name_that_is_ambiguous_in_sql_is_rejected(case_variant_source, sql):
    with pytest.raises(InputError, match='cannot tell the columns "PD", "pd" apart'):
        rocaudit.auc(case_variant_source, label="y", score="pd", **sql)


def test_unused_ambiguous_column_names_are_accepted(case_variant_source):
    assert get_row(rocaudit.auc(case_variant_source, label="y", score="s", query="SELECT * FROM source"))["auc"] == 0.75


def test_query_uses_the_column_with_matching_case(case_variant_source):
    assert (
        get_row(rocaudit.auc(case_variant_source, label="y", score="pd", query="SELECT y, pd FROM source"))["auc"] == 1
    )
    assert (
        get_row(rocaudit.auc(case_variant_source, label="y", score="PD", query="SELECT y, PD FROM source"))["auc"] == 0
    )


def test_query_parses_only_referenced_columns(write_file):
    name = write_file("y;s;note / 1;2;1,250 / 0;1;980")
    with pytest.raises(InputError, match="decimal"):
        rocaudit.auc(name, label="y", score="s", query="SELECT y, s FROM source WHERE note > 0")
    assert (
        get_row(rocaudit.auc(name, label="y", score="s", query="SELECT y, s, count(*) FROM source GROUP BY ALL"))["n"]
        == 2
    )


@pytest.mark.parametrize(
    "query",
    [
        "SELECT y, s FROM (SELECT DISTINCT * FROM source)",
        "SELECT a.y, a.s FROM source a NATURAL JOIN source b",
        "SELECT DISTINCT ON (t) y, s FROM source t",
        "SELECT #2 AS y, #3 AS s FROM source",
        "SELECT b AS y, c AS s FROM source t(a, b, c)",
    ],
)
def test_query_sees_implicitly_referenced_columns(write_file, query):
    name = write_file("id,y,s / 1,1,2 / 2,0,1 / 3,0,1")
    assert rocaudit.auc(name, label="y", score="s", query=query).select("n", "auc").row(0) == (3, 1)


@pytest.mark.parametrize(
    ("files", "query"),
    [
        (["scores.parquet", "outcomes.csv"], "SELECT * FROM scores JOIN outcomes USING (id)"),
        ("scores.parquet", "SELECT * FROM source JOIN 'outcomes.csv' USING (id)"),
        (None, "SELECT * FROM 'scores.parquet' JOIN 'outcomes.csv' USING (id)"),
    ],
)
def test_query_joins_scores_to_outcomes_across_files(files, query):
    FRAME.drop("y").write_parquet("scores.parquet")
    FRAME.select("id", "y").reverse().write_csv("outcomes.csv", separator=";")
    result = rocaudit.validate(files, query=query, **OPTIONS)
    assert_frames_close(result.auc, rocaudit.auc(FRAME, **OPTIONS))
    assert {record.name: record.rows for record in result.inputs} == {"scores.parquet": 120, "outcomes.csv": 120}


BERLIN_TIMESTAMPS = pl.Series([datetime(2026, 8, 1)] * 4).dt.replace_time_zone("Europe/Berlin")


@pytest.mark.parametrize("extra", [{"where": "s < 99"}, {"query": "SELECT * FROM source"}], ids=str)
def test_sql_that_keeps_every_row_leaves_result_unchanged(write_file, extra):
    make_class_frame([3, 1], [2, 0], d=BERLIN_TIMESTAMPS).write_parquet("zoned.parquet")
    make_class_frame([3, 1], [2, 0]).write_parquet("t/y=1/k=a/0.parquet", mkdir=True)
    labels = write_file("y,s,g / 1,3,TRUE / -,2,FALSE / 0,0,TRUE")
    for source, options in (
        ("zoned.parquet", {"by": "d:month"}),
        ("t", {"by": "k"}),
        (labels, {"by": "g", "positive": 1, "negative": ["-", 0]}),
    ):
        assert_frames_close(
            rocaudit.auc(source, **DEFAULT_COLUMNS, **options, **extra),
            rocaudit.auc(source, **DEFAULT_COLUMNS, **options),
        )


def test_nan_does_not_satisfy_where():
    frame = make_class_frame([3, 1], [2, 4], age=[20.0, float("nan"), 20.0, float("nan")])
    frame.write_parquet("t.parquet")
    for source in (frame, frame.lazy(), "t.parquet"):
        assert rocaudit.auc(source, **DEFAULT_COLUMNS, where="age > 12").select("n", "auc").row(0) == (2, 1)


def test_where_subquery_reads_another_file(write_file):
    actual = rocaudit.auc(FRAME, **DEFAULT_COLUMNS, where=f"id IN (SELECT id FROM '{write_file('id / 7 / 3 / 110')}')")
    assert actual.select("n", "n_pos").row(0) == (3, FRAME["y"].gather([3, 7, 110]).sum())


def test_each_named_file_and_column_is_read_or_reported(write_file):
    write_file("y,s,g / 1,2,a", "x/sc.csv"), write_file("y,s / 0,1", "z/sc.csv"), write_file("y,s / 0,3", "z/_late.csv")
    assert get_row(rocaudit.auc(["z/sc.csv", "x/sc.csv"], query="SELECT * FROM sc", **DEFAULT_COLUMNS))["n"] == 2
    assert get_row(rocaudit.auc("z/*.csv", **DEFAULT_COLUMNS))["n"] == 2
    with pytest.raises(InputError, match=r"does not read .z/_late"):
        rocaudit.auc(["x/sc.csv", "z/_late.csv"], query="SELECT * FROM sc", **DEFAULT_COLUMNS)
    with pytest.raises(InputError, match='no column "g"'):
        rocaudit.auc(["x/sc.csv", "z/sc.csv"], where="g = 'a'", **DEFAULT_COLUMNS)

"""Delimited text files: separators, encodings, number and date formats, and malformed rows."""

import gzip
from compression import zstd
from pathlib import Path

import polars as pl
import pytest
from pytest import approx

import rocaudit
from rocaudit import InputError
from rocaudit.sources.files import text_file
from tests.support.frames import DEFAULT_COLUMNS, assert_frames_close, get_row, make_scored_frame

PLAIN_CSV = "y,s,g / 1,0.9,a / 0,0.7,a / 1,0.6,é / 0,0.1,é"
EQUIVALENT_FILES = {
    "semicolons and decimal commas": "y;s;g / 1;0,9;a / 0;0,7;a / 1;0,6;é / 0;0,1;é",
    "tabs": PLAIN_CSV.replace(",", "\t"),
    "pipes": PLAIN_CSV.replace(",", "|"),
    "quoted decimal commas": 'y,s,g / 1,"0,9",a / 0,"0,7",a / 1,"0,6",é / 0,"0,1",é',
    "per cents": "y,s,g / 1,90%,a / 0,70.0 %,a / 1,0.6,é / 0,10%,é",
    "thousands": 'y,s,g / 1,"9,000.5",a / 0,"7,000",a / 1,600,é / 0,1e2,é',
    "case and spaces": ' Y , S ,G / TRUE, 0.9 , "a" / false,0.7,a  / 1.0,0.6,é / 0 ,0.1,é',
    "a title": "Scores for March,, / ,, / " + PLAIN_CSV,
    "a title that names a column": 's / "Report; y" /  / ' + PLAIN_CSV,
    "Excel's separator line": "sep=, / " + PLAIN_CSV,
    "empty rows": PLAIN_CSV.replace(" / 0,0.7", " /  / ,, /    / 0,0.7") + " / ,, / ",
    "an index and a trailing separator": ",y,s,g, / 0,1,0.9,a, / 1,0,0.7,a, / 2,1,0.6,é, / 3,0,0.1,é,",
    "cells that span lines": 'y,s,g,note / 1,0.9,a,"one / 0,0.5,a,two" / 0,0.7,a,5" pipe / 1,0.6,é,#x / 0,0.1,é,it\'s',
}


def assert_expected_result(table):
    assert table.select("segment", "n", "auc").rows() == [(None, 4, 0.75), ("a", 2, 1), ("é", 2, 1)]


@pytest.fixture(params=[6 << 20, 9], ids=["one block", "many blocks"])
def block_size(request, monkeypatch):
    monkeypatch.setattr(text_file, "BLOCK_BYTES", request.param)


@pytest.mark.parametrize("case", EQUIVALENT_FILES)
def test_each_variant_equals_plain_csv(write_file, case, block_size):
    assert_expected_result(rocaudit.auc(write_file(EQUIVALENT_FILES[case]), **DEFAULT_COLUMNS, by="g"))


@pytest.mark.parametrize("case", EQUIVALENT_FILES)
def test_each_variant_equals_plain_csv_with_where(write_file, case):
    assert_expected_result(
        rocaudit.auc(write_file(EQUIVALENT_FILES[case]), **DEFAULT_COLUMNS, by="g", where="s > 0", engine="duckdb")
    )


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encodings_and_line_endings_are_detected(write_file, encoding, newline, block_size):
    name = write_file(EQUIVALENT_FILES["a title"], encoding=encoding, newline=newline)
    assert_expected_result(rocaudit.auc(name, **DEFAULT_COLUMNS, by="g"))
    Path("zipped").write_bytes(gzip.compress(Path(name).read_bytes()))
    assert_expected_result(rocaudit.auc("zipped", **DEFAULT_COLUMNS, by="g"))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_encoding_without_byte_order_mark_requires_option(write_file, encoding):
    name = write_file(PLAIN_CSV, encoding=encoding)
    with pytest.raises(InputError, match="encoding="):
        rocaudit.auc(name, **DEFAULT_COLUMNS, by="g")
    assert_expected_result(rocaudit.auc(name, **DEFAULT_COLUMNS, by="g", encoding=encoding))


INVALID_FILES = {
    "ragged rows": ("y,s / 1,0.9 / 0,0.1 / 1,0.2,x / 0,0.8,x / 1,0.3,x", "line 4: the row has 3 cells"),
    "ragged in an unused column": ("y,s,g / 1,0.9,a / 0,0,7,a / 0,0.2,a", "line 3"),
    "a short row": ("Title /  / y,s,g / 1,0.9,a /  / 0,0.7", "line 6: the row has 2 of"),
    "an unclosed quote": ('y,s,g / 1,0.9,"a / 0,0.7,a / 0,0.2,a', "line 2: a quote is not closed"),
    "quotes that swallow a row": ('y,s,g / 1,0.9,"a / 0,0.7,a / 0,0.2,"a', "line 2: a quote"),
    "decimal or thousands": ("y;s / 1;1,250 / 0;980", r"line 2: .*decimal="),
    "decimal or thousands, with a point": ("y;s / 1;1.250 / 0;980", "decimal="),
    "both decimal marks": ("y;s / 1;0,5 / 0;0,25 / 0;0.1", r"line 4: .*decimal mark"),
    "a totals row": ("y,s,g / 1,0.9,a / 0,0.7,a / Total,17,29.6", "line 4: this is a totals row"),
    "a duplicate header": ("y,s,s / 1,2,3", '2 columns are named "s"'),
    "text among scores": ("y,s /  / 1,0.9 / 0,high", r'line 4: column "s" contains "high"'),
    "a third label": ('y,s,n / 1,0.8,"a / b" / 0,0.5, / 2,0.1,', r"first on line 5"),
    "a row with only unused cells": (
        "y,s,g / 1,0.9,a / ,,a / 0,0.1,a",
        r"no label in 1 row \(first on line 3\)",
    ),
    "only a header": ("y,s", "no rows"),
    "nothing": ("", "is empty"),
}


@pytest.mark.parametrize("case", INVALID_FILES)
def test_invalid_file_is_rejected_with_line_number(write_file, case, block_size):
    with pytest.raises(InputError, match=INVALID_FILES[case][1]):
        rocaudit.auc(write_file(INVALID_FILES[case][0]), **DEFAULT_COLUMNS)


@pytest.mark.parametrize("last_rows", ["Total,30,6,0.2", ",30,6,0.2", "North total,30,6,0.2 / C,5,1,0.4"])
def test_totals_row_in_grouped_table_is_rejected(write_file, last_rows):
    with pytest.raises(InputError, match="line 4: this is a totals row"):
        rocaudit.auc(
            write_file(f"grade,n,d,s / A,20,1,0.1 / B,10,5,0.3 / {last_rows}"), score="s", pos_count="d", count="n"
        )


def test_later_cell_determines_decimal_mark(write_file, block_size):
    lines = "y;s / 1;1,250 / 0;980 / 0;7 / 0;3"
    assert get_row(rocaudit.auc(write_file(lines + " / 0;0,5"), **DEFAULT_COLUMNS))["auc"] == 1 / 4
    assert get_row(rocaudit.auc(write_file(lines + " / 0;0.5"), **DEFAULT_COLUMNS))["auc"] == 1
    assert get_row(rocaudit.auc(write_file(lines), **DEFAULT_COLUMNS, decimal="."))["auc"] == 1


@pytest.mark.parametrize("query", [None, "SELECT * FROM source"])
def test_late_fractions_are_not_rounded(write_file, local_engine, query):
    name = write_file("y,s / " + "0,0 / " * 30_000 + "1,0.4 / 1,0.3")
    assert get_row(rocaudit.auc(name, **DEFAULT_COLUMNS, query=query, **local_engine))["auc"] == 1


def test_percentages_are_parsed_as_probabilities(write_file):
    assert get_row(rocaudit.calibration(write_file("y,s / 1,10% / 0,9.5%"), **DEFAULT_COLUMNS), grade=None)[
        "mean_pd"
    ] == approx(0.0975)


@pytest.mark.parametrize("token", ["", "NA", "#N/A", "nan", "NULL"])
def test_missing_score_is_rejected_unless_dropped(write_file, local_engine, token):
    name = write_file(f"y,s / 1,0.8 / 1,{token} / 0,0.3 / 0,0.9")
    with pytest.raises(InputError, match=r"1 row \(first on line 3\)"):
        rocaudit.auc(name, **DEFAULT_COLUMNS, **local_engine)
    assert rocaudit.auc(name, **DEFAULT_COLUMNS, missing="drop", **local_engine).select("auc", "n_excluded").row(0) == (
        0.5,
        1,
    )


@pytest.mark.parametrize("where", [None, "s > 0"])
@pytest.mark.parametrize("codes", [("007", "7"), ("1.1", "1.10"), ("NA", "NZ")])
def test_numeric_looking_segment_codes_stay_distinct(write_file, local_engine, codes, where):
    first_code, second_code = codes
    table = rocaudit.auc(
        write_file(f"g,y,s / {first_code},1,0.9 / {first_code},0,0.1 / {second_code},1,0.2 / {second_code},0,0.8"),
        **DEFAULT_COLUMNS,
        by="g",
        where=where,
        **local_engine,
    )
    assert table.select("segment", "auc").rows() == [(None, 0.75), (first_code, 1), (second_code, 0)]


@pytest.mark.parametrize(
    "days",
    [
        ("2026-02-13", "2026-04-03T10:00:00Z"),
        ("13/02/2026", "03/04/2026"),
        ("2/13/2026 1:05 PM", "4/3/2026 12:00 AM"),
        ("13.02.26", "03.04.26"),
        ("13-Feb-26", "03-Apr-26"),
        ('"February 13th, 2026"', '"April 3rd, 2026"'),
        ("20260213", "20260403"),
        ("202602", "202604"),
        ("13FEB2026", "03APR2026"),
    ],
)
def test_common_date_formats_are_detected(write_file, days):
    table = rocaudit.auc(
        write_file(f"y,s,d / 1,2,{days[1]} / 0,1,{days[0]}"), **DEFAULT_COLUMNS, by="d:month", overall=False
    )
    assert table.select("segment", "n_pos").rows() == [("2026-02", 0), ("2026-04", 1)]


@pytest.mark.parametrize("options", [{"by": "d:month"}, {"where": "d < DATE '2026-03-15'"}], ids=str)
def test_ambiguous_day_month_order_requires_date_format(write_file, options):
    name = write_file("y,s,d / 1,2,01/02/2026 / 0,1,03/04/2026")
    with pytest.raises(InputError, match="date_format="):
        rocaudit.auc(name, **DEFAULT_COLUMNS, **options)
    table = rocaudit.auc(
        name, **DEFAULT_COLUMNS, by="d:month", where="d < :as_of", as_of="2026-03-15", date_format="%d/%m/%Y"
    )
    assert table.select("segment", "n").rows() == [(None, 1), ("2026-02", 1), ("2026-04", 0)]


def test_multiline_cell_in_large_file_keeps_result_and_line_numbers(monkeypatch):
    monkeypatch.setattr(text_file, "BLOCK_BYTES", 20_000)
    frame = make_scored_frame(5000).with_columns(
        note=pl.when(pl.col("id") == 2500).then(pl.lit("two\nlines")).otherwise(pl.lit("a,b"))
    )
    frame.write_csv("big.csv")
    assert_frames_close(
        rocaudit.auc("big.csv", **DEFAULT_COLUMNS, by="g"), rocaudit.auc(frame, **DEFAULT_COLUMNS, by="g")
    )
    with Path("big.csv").open("a") as file:
        file.write("1,2\n")
    with pytest.raises(InputError, match="line 5,003"):
        rocaudit.auc("big.csv", **DEFAULT_COLUMNS)


def test_cell_above_length_limit_is_rejected(write_file):
    with pytest.raises(InputError, match="longer than the limit"):
        rocaudit.auc(write_file('y,s,g / 1,0.5,"' + "x\n" * 70_000 + '"'), **DEFAULT_COLUMNS)


@pytest.mark.parametrize("last_rows", ["2026-07,Everything,0.2,40,10", "2026-07,Total,0.2,20,3 / 2026-08,A,0.1,5,1"])
def test_totals_row_is_detected_by_its_counts(write_file, last_rows):
    rows = " / ".join(f"2026-07,{grade},0.{index},10,{index}" for index, grade in enumerate("ABCD", 1))
    with pytest.raises(InputError, match="line 6: this is a totals row"):
        rocaudit.auc(
            write_file(f"month,grade,s,n,d / {rows} / {last_rows}"), score="s", pos_count="d", count="n", by="grade"
        )


def test_counts_that_sum_by_chance_are_not_a_totals_row(write_file):
    assert get_row(rocaudit.auc(write_file("y,s,n / 1,1,5 / 0,2,5 / 0,0,10"), **DEFAULT_COLUMNS, count="n"))[
        "auc"
    ] == approx(2 / 3)


def test_second_wider_header_is_rejected(write_file):
    with pytest.raises(InputError, match="line 4"):
        rocaudit.auc(write_file("y,s / 1,.9 / 0,.1 / y,s,note / 1,.2,a / 0,.8,b"), **DEFAULT_COLUMNS)


def test_where_never_compares_dates_as_strings(write_file):
    assert (
        get_row(
            rocaudit.auc(write_file("y,s,d / 1,2,12/2025 / 0,1,03/2026"), **DEFAULT_COLUMNS, where="d < '2026-01'")
        )["n"]
        == 1
    )
    with pytest.raises(InputError, match='"unknown", which is not a date'):
        rocaudit.auc(
            write_file("y,s,d / 1,2,25/01/2025 / 0,1,13/06/2026 / 0,1,unknown"),
            **DEFAULT_COLUMNS,
            where="d < '2026-01-01'",
        )


def test_ambiguous_two_digit_year_requires_date_format(write_file):
    with pytest.raises(InputError, match="date_format="):
        rocaudit.auc(write_file("y,s,d / 1,2,26-07-15 / 0,1,26-08-20"), **DEFAULT_COLUMNS, by="d:month")


def test_composed_and_decomposed_accents_are_one_segment(write_file):
    path = write_file("y,s,g / 1,3,Li\u00e8ge / 0,2,Lie\u0300ge")
    assert rocaudit.auc(path, **DEFAULT_COLUMNS, by="g", overall=False).select("segment", "auc").rows() == [
        ("Li\u00e8ge", 1)
    ]


def test_segments_that_differ_in_case_stay_distinct_with_warning(write_file, cli):
    result = cli(
        "auc --label y --score s --by g --no-overall --format json", write_file("y,s,g / 1,3,Aa / 0,2,AA / 0,1,B")
    )
    assert [row["segment"] for row in result.rows] == ["AA", "Aa", "B"]
    assert 'differ only in letter case or width, and each is a segment of its own: "AA", "Aa".' in result.err


@pytest.mark.parametrize("compress", [bytes, gzip.compress, zstd.compress], ids=["plain", "gzip", "zstd"])
@pytest.mark.parametrize("valid_row_count", [2, 30_000])
@pytest.mark.parametrize("options", [{}, {"by": "g"}], ids=["unused column", "segment column"])
def test_invalid_utf8_is_rejected_with_its_line_number(compress, valid_row_count, options):
    text = "y,s,g\n" + "1,0.9,a\n0,0.1,a\n" * (valid_row_count // 2) + "0,0.5,Zürich\n1,0.7,a\n"
    Path("t.csv").write_bytes(compress(text.encode("cp1252")))
    with pytest.raises(InputError, match=f"line {valid_row_count + 2:,}: this is not utf-8 text.*encoding="):
        rocaudit.auc("t.csv", **DEFAULT_COLUMNS, **options)
    assert get_row(rocaudit.auc("t.csv", **DEFAULT_COLUMNS, encoding="cp1252"))["n"] == valid_row_count + 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_byte_order_mark_overrides_the_encoding_option(encoding, block_size):
    Path("t.csv").write_bytes("\ufeffy,s,g\r\n1,0.9,Zürich\r\n0,0.1,Zürich\r\n".encode(encoding))
    result = rocaudit.auc("t.csv", **DEFAULT_COLUMNS, by="g", overall=False, encoding="cp1252")
    assert result.select("segment", "n").rows() == [("Zürich", 2)]


def test_zstd_frames_are_concatenated_and_truncation_is_rejected():
    content = zstd.compress(b"y,s\n1,0.9\n") + zstd.compress(b"0,0.1\n")
    Path("t.csv.zst").write_bytes(content)
    assert get_row(rocaudit.auc("t.csv.zst", **DEFAULT_COLUMNS))["n"] == 2
    Path("t.csv.zst").write_bytes(content[:-3])
    with pytest.raises(InputError, match="zstd file is damaged"):
        rocaudit.auc("t.csv.zst", **DEFAULT_COLUMNS)

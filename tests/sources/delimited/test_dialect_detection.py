"""Text files in the layouts of SAS, R, Spark and Excel."""

import csv

import pytest

import rocaudit
from rocaudit import InputError
from rocaudit.sources.files import text_file
from tests.support.frames import DEFAULT_COLUMNS, get_row

LONG_CELL = "x" * 200_000
# In each file, one positive outranks both negatives and the other outranks one: AUC 0.75.
EQUIVALENT_FILES = {
    "spaces": "y s / 1 0.9 / 0 0.7 / 1 0.6 / 0 0.1",
    "spaces below a title": "Scores, March / y s / 1 0.9 / 0 0.7 / 1 0.6 / 0 0.1",
    "aligned columns": "  y     s /   1  0.90  /   0   0.7 /   1  0.60 /   0   0.1",
    "a declared separator": "sep=~ / y~s / 1~0.9 / 0~0.7 / 1~0.6 / 0~0.1",
    "R's write.table": '"y" "s" / "1" 1 0.9 / "2" 0 0.7 / "5" 1 0.6 / "3" 0 0.1',
    "R's, with commas": '"y","s" / "a",1,0.9 / "b",0,0.7 / "c",1,0.6 / "d",0,0.1',
    "R's, with no quotes": "y\ts / 1\t1\t0.9 / 2\t0\t0.7 / 3\t1\t0.6 / 4\t0\t0.1",
    "a comma that ends every row": "y,s / 1,0.9, / 0,0.7, / 1,0.6, / 0,0.1,",
    "Spark's quotes": r'y,g,s / 1,"say \"hi\", then",0.9 / 0,"5\"",0.7 / 1,"a\\",0.6 / 0,b,0.1',
    "a path that ends in a backslash": r'y,g,s / 1,"C:\",0.9 / 0,"D:\",0.7 / 1,a,0.6 / 0,b,0.1',
    "a long title": f"{LONG_CELL} / y,s / 1,0.9 / 0,0.7 / 1,0.6 / 0,0.1",
    "a long cell": f'y,s,g / 1,0.9,"{LONG_CELL}" /  / ,, / 0,0.7,{LONG_CELL * 6} / 1,0.6,a / 0,0.1,a',
}


@pytest.mark.parametrize("block_bytes", [6 << 20, 9])
@pytest.mark.parametrize("case", EQUIVALENT_FILES)
def test_each_layout_gives_expected_auc(write_file, monkeypatch, case, block_bytes):
    monkeypatch.setattr(text_file, "BLOCK_BYTES", block_bytes)
    assert rocaudit.auc(write_file(EQUIVALENT_FILES[case]), **DEFAULT_COLUMNS).select("n", "auc").row(0) == (4, 0.75)
    assert csv.field_size_limit() == 131_072


def test_escaped_quote_is_kept_in_segment_name(write_file):
    actual = rocaudit.auc(
        write_file(r'y,s,g / 1,2,"5\" pipe" / 0,1,"5\" pipe"'), **DEFAULT_COLUMNS, by="g", overall=False
    )
    assert actual["segment"].to_list() == ['5" pipe']


@pytest.mark.parametrize("separator", ["~", "§", ":"])
def test_separator_option_accepts_any_character(write_file, separator):
    name = write_file("y,s / 1,0.9 / 0,0.1".replace(",", separator))
    with pytest.raises(InputError, match="separator"):
        rocaudit.auc(name, **DEFAULT_COLUMNS)
    assert get_row(rocaudit.auc(name, **DEFAULT_COLUMNS, separator=separator))["auc"] == 1
    assert (
        get_row(rocaudit.auc([name, write_file("y,s / 0,1", "commas.csv")], **DEFAULT_COLUMNS, separator=separator))[
            "auc"
        ]
        == 0.5
    )


@pytest.mark.parametrize(
    "text",
    [
        "y,s / 1,0,9 / 0,0,1",
        "id,y,s / 1,1,0,9 / 2,0,0,1",
        '"id","y","s" / "a",1,0,9 / "b",0,0,1',
        "y,s / " + "1,0.9, / " * 30 + "0,0,1",
    ],
)
def test_unquoted_decimal_comma_is_rejected_as_ragged_row(write_file, text):
    with pytest.raises(InputError, match="cells, but the header has"):
        rocaudit.auc(write_file(text), **DEFAULT_COLUMNS)


@pytest.mark.parametrize("token", [".", "#DIV/0!", "#VALUE!"])
def test_sas_and_excel_missing_tokens_are_missing(write_file, token):
    name = write_file(
        f"y,s,d,r / 1,0.9,JAN2020,2 / 0,0.1,{token},1 / {token},0.5,FEB2020,1 / 1,{token},FEB2020,{token}"
    )
    actual = rocaudit.auc(name, **DEFAULT_COLUMNS, by="d:month", missing="drop")
    assert actual.select("segment", "n", "n_missing").rows() == [
        (None, 2, 2),
        ("2020-01", 1, 0),
        ("2020-02", 0, 2),
        (None, 1, 0),
    ]
    assert get_row(rocaudit.auc(name, label="y", score="r", grades="1,2", missing="drop"))["n_missing"] == 2


@pytest.mark.parametrize(
    ("days", "date_format"),
    [
        (("31JAN2020:00:00:00", "01FEB2020:23:59:59"), None),
        (("31JAN2020:00:00:00", "01FEB2020:23:59:59"), "%d%b%Y:%H:%M:%S"),
        (("43861", "43862.75"), "excel"),
        (("43861", "43862"), "excel"),
    ],
)
def test_sas_datetimes_and_excel_serial_dates_are_parsed(write_file, days, date_format):
    name = write_file(f"y,s,d / 1,2,{days[0]} / 0,1,{days[1]}")
    actual = rocaudit.auc(
        name, **DEFAULT_COLUMNS, by="d:month", date_format=date_format, where="d <= :as_of", as_of="2020-01-31"
    )
    assert actual.select("segment", "n").rows() == [(None, 1), ("2020-01", 1), ("2020-02", 0)]


def test_excel_serial_dates_require_date_format(write_file, cli):
    assert "--date-format excel" in cli("auc --label y --score s --by d:month", write_file("y,s,d / 1,2,43861")).err
    assert "--date-format excel" in cli("auc scores.csv --label y --score s --where", "d < :as_of").err


def test_column_compared_with_number_is_not_an_excel_date(write_file):
    name = write_file("y,s,d,a / 1,2,43861,30000 / 0,1,43861,40000 / 0,1,43862,40000")
    assert (
        get_row(rocaudit.auc(name, **DEFAULT_COLUMNS, date_format="excel", where="a > 20000 AND d < '2020-02-01'"))["n"]
        == 2
    )


@pytest.mark.parametrize("where", ["y IS NOT NULL", "y >= 0"])
def test_missing_label_token_is_null_in_where(write_file, where):
    actual = rocaudit.auc(write_file("y,s / 1,0.9 / 0,0.1 / .,0.3 / NA,0.4"), **DEFAULT_COLUMNS, where=where)
    assert actual.select("n", "n_filtered").row(0) == (2, 2)

"""Formulas without a result in .ods and .xls files, which would otherwise be read as empty cells."""

import zipfile
from pathlib import Path

import pytest

import rocaudit
from rocaudit import InputError
from tests.support.frames import DEFAULT_COLUMNS, get_row

XLWT_FILE = Path(__file__).parent / "fixtures" / "uncalculated.xls"  # written by xlwt; column g holds formulas


def write_ods(last_cell, row_span=1):
    def format_row(*cells):
        return f"<table:table-row>{''.join(cells)}</table:table-row>"

    header = [
        f'<table:table-cell office:value-type="string"><text:p>{name}</text:p></table:table-cell>' for name in "ysg"
    ]
    one, zero = (f'<table:table-cell office:value-type="float" office:value="{value}"/>' for value in (1, 0))
    two_zeros = zero.replace("/>", ' table:number-columns-repeated="2"/>')
    merged = one.replace("/>", f' table:number-rows-spanned="{row_span}"/>')
    rows = format_row(*header) + format_row(one, one, merged) + format_row(two_zeros, last_cell)
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    with zipfile.ZipFile("book.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {namespaces}><office:body><office:spreadsheet><table:table table:name="Data">'
            f"{rows}</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    return "book.ods"


def test_ods_formula_without_result_is_rejected_when_used():
    path = write_ods('<table:table-cell table:formula="of:=[.A3]+1"/>')
    with pytest.raises(InputError, match=r"cell C3 .* never calculated"):
        rocaudit.auc(path, **DEFAULT_COLUMNS, by="g")
    assert get_row(rocaudit.auc(path, **DEFAULT_COLUMNS))["n"] == 2


@pytest.mark.parametrize("result", [' office:value-type="float" office:value="1">', "><text:p/>"])
def test_ods_formula_with_result_is_read(result):
    path = write_ods(f'<table:table-cell table:formula="of:=[.A3]+1"{result}</table:table-cell>')
    assert rocaudit.auc(path, **DEFAULT_COLUMNS, by="g", overall=False)["n"].sum() == 2


def test_xls_formula_without_result_is_rejected_when_used():
    with pytest.raises(InputError, match=r"cell C2 .* never calculated"):
        rocaudit.auc(XLWT_FILE, **DEFAULT_COLUMNS, by="g")
    assert get_row(rocaudit.auc(XLWT_FILE, **DEFAULT_COLUMNS))["n"] == 2


def test_ods_cell_merged_over_rows_applies_to_each_row():
    path = write_ods("<table:covered-table-cell/>", row_span=2)
    assert rocaudit.auc(path, **DEFAULT_COLUMNS, by="g", overall=False).select("segment", "n").rows() == [("1", 2)]

"""Workbooks with error cells, uncalculated formulas, merged cells and hidden sheets."""

import openpyxl
import pandas as pd
import pytest
import xlsxwriter

import rocaudit
from rocaudit import InputError
from tests.support.frames import DEFAULT_COLUMNS, get_row
from tests.support.sample_files import write_workbook

ROWS = [["y", "s", "note"], [1, 0.9], [0, 0.1]]


def write_with_openpyxl(rows, hidden=None):
    workbook = openpyxl.Workbook()
    for cells in rows:
        workbook.active.append(cells)
    if hidden:
        sheet = workbook.create_sheet("Old")
        sheet.sheet_state = "hidden"
        for cells in hidden:
            sheet.append(cells)
    workbook.save("book.xlsx")
    return "book.xlsx"


def write_with_xlsxwriter(rows, result=0):
    with xlsxwriter.Workbook("book.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for row_index, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                sheet.write(row_index, column, *([cell, None, result] if str(cell).startswith("=") else [cell]))
    return "book.xlsx"


@pytest.mark.parametrize("where", [None, "s IS NULL OR s > 0"])
def test_error_cells_are_missing_values(where):
    name = write_with_openpyxl([*ROWS, ["#REF!", "#REF!"], [1, "#DIV/0!"]])
    with pytest.raises(InputError, match=r"no label in 1 row \(first on row 4"):
        rocaudit.auc(name, **DEFAULT_COLUMNS, where=where)
    assert rocaudit.auc(name, **DEFAULT_COLUMNS, missing="drop", where=where).select("n", "n_missing").row(0) == (2, 2)


@pytest.mark.parametrize("write_rows", [write_with_openpyxl, write_with_xlsxwriter])
@pytest.mark.parametrize("extra", [{}, {"query": "SELECT * FROM source"}], ids=str)
def test_uncalculated_formula_is_rejected_only_in_used_column(write_rows, extra):
    with pytest.raises(InputError, match=r"cell B4 .* never calculated\. Open the file in Excel and save it"):
        rocaudit.auc(write_rows([*ROWS, [1, "=B2/2"]]), **DEFAULT_COLUMNS, missing="drop", **extra)
    assert get_row(rocaudit.auc(write_rows([*ROWS, [1, 0.5, "=B2/2"]]), **DEFAULT_COLUMNS, **extra))["n"] == 3


def test_formula_with_stored_result_is_read():
    assert (
        get_row(rocaudit.auc(write_with_xlsxwriter([*ROWS, [1, "=B2/2"]], result=0.45), **DEFAULT_COLUMNS))["auc"] == 1
    )


def test_hidden_sheet_is_read_only_when_named():
    name = write_with_openpyxl([["Notes"]], hidden=ROWS)
    with pytest.raises(InputError, match=r'"Old", is hidden.*sheet'):
        rocaudit.auc(name, **DEFAULT_COLUMNS)
    assert get_row(rocaudit.auc(name, **DEFAULT_COLUMNS, sheet="Old"))["n"] == 2
    assert get_row(rocaudit.auc(write_with_openpyxl([*ROWS, [0, 0.2]], hidden=ROWS), **DEFAULT_COLUMNS))["n"] == 3


def test_workbook_keeps_precision_and_rejects_late_text_or_ambiguous_sheet():
    rows = [["y", "s"], *[[0, 1e-12]] * 1500, [1, 2e-12]]
    assert get_row(rocaudit.auc(write_workbook(A=rows), **DEFAULT_COLUMNS))["auc"] == 1
    with pytest.raises(InputError, match=r'row 1,503 of sheet "A": column "s" contains "tbd"'):
        rocaudit.auc(write_workbook(A=[*rows, [1, "tbd"]]), **DEFAULT_COLUMNS)
    with pytest.raises(InputError, match="sheet="):
        rocaudit.auc(write_workbook(A=rows, B=rows[:3]), **DEFAULT_COLUMNS)
    assert get_row(rocaudit.auc("book.xlsx", **DEFAULT_COLUMNS, sheet="b"))["n"] == 2


def test_merged_cell_applies_to_each_of_its_rows():
    pd.DataFrame({"g": list("aabb"), "k": [1, 2, 1, 2], "y": [1, 0, 1, 0], "s": [2, 1, 1, 2]}).set_index(
        ["g", "k"]
    ).to_excel("m.xlsx")
    assert rocaudit.auc("m.xlsx", **DEFAULT_COLUMNS, by="g", overall=False).select("segment", "auc").rows() == [
        ("a", 1),
        ("b", 0),
    ]

"""Find formulas that have never been calculated. The workbook library returns only their stored results."""

import posixpath
import re
import zipfile
from collections import defaultdict
from typing import IO
from xml.etree import ElementTree

from rocaudit.sources.files.ods_cells import find_uncalculated_ods_cells
from rocaudit.sources.files.xls_formulas import find_uncalculated_xls_cells

_FORMULA = re.compile(rb"<(\w+:)?f[ >/]")
_CELL_REFERENCE = re.compile(r"([A-Z]+)(\d+)")


def find_uncalculated_cells(stream: IO[bytes], sheet: str, header_row: int) -> dict[int, str]:
    """Map each column index to its first cell below `header_row` (1-based) whose formula has no result."""
    if not zipfile.is_zipfile(stream):
        stream.seek(0)
        return _format_cell_references(find_uncalculated_xls_cells(stream.read(), sheet, header_row))
    archive = zipfile.ZipFile(stream)
    if "content.xml" in archive.namelist():
        return _format_cell_references(find_uncalculated_ods_cells(stream, sheet, header_row))
    if "xl/workbook.xml" not in archive.namelist():
        return {}
    workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    part = _find_sheet_part(archive, workbook, sheet)
    if not _FORMULA.search(archive.read(part)):
        return {}
    # openpyxl stores no result. XlsxWriter stores 0 for each formula, and sets fullCalcOnLoad.
    recalculates_on_load = any(
        element.get("fullCalcOnLoad") in ("1", "true") for element in workbook.iterfind("{*}calcPr")
    )
    first_cells = {}
    for column, results in _read_formula_results(archive.open(part), header_row).items():
        cells_without_result = [cell for cell, result in results.items() if result is None]
        if cells_without_result:
            first_cells[column] = cells_without_result[0]
        elif recalculates_on_load and set(results.values()) == {"0"}:
            first_cells[column] = next(iter(results))
    return first_cells


def _format_cell_references(first_rows: dict[int, int]) -> dict[int, str]:
    return {column: f"{_format_column_letters(column)}{row}" for column, row in first_rows.items()}


def _format_column_letters(index: int) -> str:
    return "" if index < 0 else _format_column_letters(index // 26 - 1) + chr(ord("A") + index % 26)


def _find_sheet_part(archive: zipfile.ZipFile, workbook: ElementTree.Element, sheet: str) -> str:
    """Return the path of the XML part for `sheet` within `archive`."""
    entry = next(element for element in workbook.iterfind(".//{*}sheet") if element.get("name") == sheet)
    relationship_id = next(value for name, value in entry.items() if name.endswith("}id"))
    relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(element.attrib["Target"] for element in relationships if element.get("Id") == relationship_id)
    return posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")


def _read_formula_results(sheet: IO[bytes], header_row: int) -> dict[int, dict[str, str | None]]:
    """Return the stored result of each formula below `header_row`, by column index and cell reference."""
    results: dict[int, dict[str, str | None]] = defaultdict(dict)
    for _, element in ElementTree.iterparse(sheet):
        if not element.tag.endswith("}row"):
            continue
        for cell in element:
            formula = cell.find("{*}f")
            reference = _CELL_REFERENCE.fullmatch(cell.get("r", ""))
            if formula is None or not reference or int(reference[2]) <= header_row:
                continue
            result = cell.findtext("{*}v") or None
            if result is None and cell.get("t") in ("str", "inlineStr"):
                result = ""  # calculated, as empty text
            for column in _get_formula_columns(formula, reference[1]):
                results[column][reference[0]] = result
        element.clear()
    return results


def _get_formula_columns(formula: ElementTree.Element, letters: str) -> range:
    """Return the column indices that `formula` fills. An array formula is stored in one cell, but fills a range."""
    corners = _CELL_REFERENCE.findall(formula.get("ref", "")) if formula.get("t") == "array" else []
    last_letters = corners[-1][0] if corners else letters
    return range(_parse_column_letters(letters), _parse_column_letters(last_letters) + 1)


def _parse_column_letters(letters: str) -> int:
    number = 0
    for letter in letters:
        number = number * 26 + ord(letter) - ord("A") + 1
    return number - 1

"""Find merged ranges and uncalculated formulas in an OpenDocument sheet. The workbook library reports neither."""

import zipfile
from collections.abc import Iterator
from typing import IO
from xml.etree import ElementTree

from rocaudit import limits

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"

type CellRange = tuple[tuple[int, int], tuple[int, int]]  # the first and last (row index, column index)


def find_uncalculated_ods_cells(stream: IO[bytes], sheet: str, header_row: int) -> dict[int, int]:
    """Map each column index to the first row below `header_row` whose formula has no result. Rows count from 1."""
    first_rows: dict[int, int] = {}
    for row_index, columns, cell in _read_cells(stream, sheet):
        # A formula that was calculated as empty text may have no value type, but has an empty paragraph.
        has_result = cell.get(_VALUE_TYPE) or cell.find("{*}p") is not None
        if row_index >= header_row and cell.get(f"{_TABLE}formula") and not has_result:
            first_rows = dict.fromkeys(columns, row_index + 1) | first_rows
    return first_rows


def find_merged_ods_ranges(stream: IO[bytes], sheet: str) -> list[CellRange]:
    """Return the first column of each range that is merged over rows."""
    return [
        ((row_index, columns.start), (row_index + row_count - 1, columns.start))
        for row_index, columns, cell in _read_cells(stream, sheet)
        if (row_count := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1
    ]


def _read_cells(stream: IO[bytes], sheet: str) -> Iterator[tuple[int, range, ElementTree.Element]]:
    """Yield each cell element of `sheet` with its row index and column indexes; none if `stream` is another format."""
    archive = zipfile.ZipFile(stream)
    if "content.xml" not in archive.namelist():
        return
    is_selected_sheet, row_index = False, 0
    for event, element in ElementTree.iterparse(archive.open("content.xml"), ("start", "end")):
        if event == "start" and element.tag == f"{_TABLE}table":
            is_selected_sheet, row_index = element.get(f"{_TABLE}name") == sheet, 0
        elif event == "end" and element.tag == f"{_TABLE}table-row":
            stop = 0
            for cell in element if is_selected_sheet else ():
                start, stop = stop, stop + int(cell.get(f"{_TABLE}number-columns-repeated", 1))
                yield row_index, range(start, min(stop, limits.MAX_COLUMNS)), cell
            row_index += int(element.get(f"{_TABLE}number-rows-repeated", 1))
            element.clear()

"""The Excel workbook: one sheet per table, with typed cells."""

import datetime
import io
import math
from collections.abc import Iterable, Mapping, Sequence

import polars as pl
import xlsxwriter

from rocaudit.exporters.export_limits import allocate_workbook_rows, select_priority_rows
from rocaudit.exporters.sheet_block import Block
from rocaudit.results.schema import Display, TableSchema, collect_displays

_FORMATS = {
    Display.SHARE: "0.00%",
    Display.P_VALUE: "[<0.0001]0.0E+00;0.0000",
    Display.EXACT: "General",
    Display.RANK: "#,##0.0",
    Display.AMOUNT: "#,##0.0",
    Display.NUMBER: "0.0000",
}


def build_workbook(
    tables: Mapping[str, pl.DataFrame],
    accent: str,
    run_title: str,
    created: datetime.datetime,
    sheets: Mapping[str, Sequence[Block]] | None = None,
    schemas: Iterable[TableSchema] = (),
) -> bytes:
    """Return the .xlsx content. `run_title` identifies the run in the file's properties and page footers."""
    buffer, displays = io.BytesIO(), collect_displays(schemas)
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as workbook:
        workbook.set_properties({"title": run_title, "created": created.replace(tzinfo=None)})
        row_limits = allocate_workbook_rows(tables)
        for name, table in tables.items():
            shown = select_priority_rows(table, row_limits[name], tables.get("findings"))
            title = name if shown.height == table.height else f"{name[:24]} (part)"
            _SheetWriter(workbook, title, accent, run_title, displays).write_table(name, shown, table.height)
        for name, blocks in (sheets or {}).items():
            _SheetWriter(workbook, name, accent, run_title, displays).write_blocks(blocks)
    return buffer.getvalue()


class _SheetWriter:
    def __init__(
        self, workbook: xlsxwriter.Workbook, title: str, accent: str, run_title: str, displays: Mapping[str, Display]
    ) -> None:
        self._displays = displays
        self._workbook, self._sheet = workbook, workbook.add_worksheet(title)
        self._header = workbook.add_format({"bold": True, "font_color": "white", "bg_color": accent})
        self._bold = workbook.add_format({"bold": True})
        self._sheet.set_footer(f"&LRun of {run_title[-100:].replace('&', '&&')}&R&A, page &P")

    def write_table(self, name: str, table: pl.DataFrame, total_row_count: int) -> None:
        shown = table.cast({pl.Date: pl.String})
        for column_index, column in enumerate(shown):
            self._sheet.set_column(column_index, column_index, _compute_column_width(column))
            self._write_column(0, column_index, column.name, column)
        self._sheet.freeze_panes(1, 0)
        self._sheet.autofilter(0, 0, shown.height, table.width - 1)
        if table.height < total_row_count:
            note = (
                f"These are {table.height:,} of {total_row_count:,} rows, "
                "with the segments that have findings chosen first. "
                f"tables/{name}.csv has them all."
            )
            self._write_text(0, table.width + 1, note, self._bold)

    def write_blocks(self, blocks: Sequence[Block]) -> None:
        self._sheet.set_column(0, 0, 36)
        self._sheet.set_column(1, 40, 22)
        row = 0
        for block in blocks:
            self._write_text(row, 0, block.title, self._bold)
            for note in block.notes:
                row += 1
                self._write_text(row, 0, note)
            columns = list(block.columns)
            for column_index, column in enumerate(columns):
                self._write_column(
                    row + 1, column_index, block.headings[column_index] if block.headings else column.name, column
                )
            if columns:
                row += 1 + len(columns[0])
            row += 2

    def _write_column(self, header_row: int, column_index: int, heading: str, column: pl.Series) -> None:
        self._write_text(header_row, column_index, heading, self._header)
        style = self._workbook.add_format({"num_format": _get_number_format(column, self._displays)})
        for row, value in enumerate(column.to_list(), header_row + 1):
            if isinstance(value, str):
                self._write_text(row, column_index, value)
            elif isinstance(value, bool):
                self._sheet.write_boolean(row, column_index, value)
            elif value in (math.inf, -math.inf):
                self._write_text(row, column_index, str(value))
            elif value is not None:
                self._sheet.write_number(row, column_index, value, style)

    def _write_text(self, row: int, column_index: int, text: str, *style: object) -> None:
        if text.startswith("<r>") and text.endswith("</r>"):
            # xlsxwriter would copy this into the file as rich-text markup.
            self._sheet.write_rich_string(row, column_index, text[:1], text[1:2], text[2:], *style)
        else:
            self._sheet.write_string(row, column_index, text, *style)


def _compute_column_width(column: pl.Series) -> int:
    max_length = column.str.len_chars().max() if column.dtype == pl.String else 10
    max_width = 120 if column.name == "finding" else 50
    return min(max(len(column.name), int(str(max_length or 0))) + 3, max_width)


def _get_number_format(column: pl.Series, displays: Mapping[str, Display]) -> str:
    if column.dtype.is_integer():
        return "#,##0"
    return _FORMATS[displays.get(column.name, Display.NUMBER)]

"""Read a sheet of an Excel or OpenDocument workbook."""

import io
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, CellError, MergedCellsNotSupported, SheetVisibleEnum

from rocaudit import limits
from rocaudit.config.names import normalize_name
from rocaudit.errors import InputError, format_list, quote_value
from rocaudit.messages import OptionName
from rocaudit.sources.base import ReadOptions, Source
from rocaudit.sources.delimited.dialect_detection import rank_header
from rocaudit.sources.fields import Field
from rocaudit.sources.files.formulas import find_uncalculated_cells
from rocaudit.sources.files.ods_cells import find_merged_ods_ranges
from rocaudit.sources.python_values import build_series, format_cells
from rocaudit.sources.total_names import check_last_row
from rocaudit.storage.stored_file import StoredFile


class _SheetRank(NamedTuple):
    """Sort key that is greatest for the sheet most likely to contain the table."""

    match_count: int  # requested column names in the sheet's best header row
    visible: bool
    has_rows: bool


class Workbook(Source):
    has_types = False

    def __init__(self, file: StoredFile, read_options: ReadOptions) -> None:
        self.name, self.read_options = file.name, read_options
        with file.open() as stream:
            content = stream.read()
        try:
            with CalamineWorkbook.from_filelike(io.BytesIO(content)) as workbook:
                self._sheet = self._choose_sheet(workbook)
                try:
                    sheet = workbook.get_sheet_by_name(self._sheet, load_merged_cells=True)
                    self._merged_ranges = sheet.merged_cell_ranges or []
                except MergedCellsNotSupported:  # .ods
                    sheet = workbook.get_sheet_by_name(self._sheet, load_merged_cells=False)
                    self._merged_ranges = find_merged_ods_ranges(io.BytesIO(content), self._sheet)
                rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        except CalamineError as error:
            raise InputError(f"{self.name}: this is not a readable workbook ({error}).") from None
        if not rows:
            raise InputError(f"{self.name}: sheet {quote_value(self._sheet)} is empty.")
        first_rows = _convert_rows_to_strings(rows[: limits.MAX_TITLE_LINES + 1])
        header_index = max(
            range(len(first_rows)),
            key=lambda index: rank_header(first_rows[index], read_options.requested_columns, index),
        )
        self.columns = [cell.strip() for cell in first_rows[header_index]]
        self._first_column = next((index for index, column in enumerate(self.columns) if column), 0)
        self._uncalculated_cells = find_uncalculated_cells(io.BytesIO(content), self._sheet, header_index + 1)
        numbered_rows = enumerate(rows[header_index + 1 :], header_index + 2)
        self._rows = {row_number: row for row_number, row in numbered_rows if _is_filled(row)}

    def _choose_sheet(self, workbook: CalamineWorkbook) -> str:
        names = workbook.sheet_names
        if self.read_options.sheet:
            matches = [name for name in names if normalize_name(name) == normalize_name(self.read_options.sheet)]
            if not matches:
                raise self._make_sheet_choice_error(f"there is no sheet {quote_value(self.read_options.sheet)}", names)
            return matches[0]
        visible = {
            metadata.name for metadata in workbook.sheets_metadata if metadata.visible == SheetVisibleEnum.Visible
        }
        if len(names) == len(visible) == 1:
            return names[0]
        ranks = {name: self._rank_sheet(workbook, name, name in visible) for name in names}
        best_rank = max(ranks.values())
        best_names = [name for name in names if ranks[name] == best_rank]
        if not best_rank.visible:
            # A hidden sheet is often an outdated copy of the table, so it is read only with --sheet.
            raise self._make_sheet_choice_error(
                f"the sheet that contains the columns, {quote_value(best_names[0])}, is hidden", names
            )
        if len(best_names) > 1:
            raise self._make_sheet_choice_error("more than one sheet could contain the table", names)
        return best_names[0]

    def _make_sheet_choice_error(self, problem: str, names: list[str]) -> InputError:
        return InputError(t"{self.name}: {problem}. Choose among {format_list(names)} with {OptionName('sheet')}.")

    def _rank_sheet(self, workbook: CalamineWorkbook, name: str, visible: bool) -> _SheetRank:
        first_rows = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(
            nrows=limits.MAX_TITLE_LINES + 1
        )
        match_counts = [
            rank_header(row, self.read_options.requested_columns, 0)[0] for row in _convert_rows_to_strings(first_rows)
        ]
        return _SheetRank(max(match_counts, default=0), visible, bool(first_rows))

    def read_batches(self, fields: Sequence[Field]) -> Iterator[pl.DataFrame]:
        batch = pl.DataFrame({field.alias: self._read_values(field) for field in fields})
        if self._rows and not self.read_options.count_columns:
            check_last_row(self._read_column(self._first_column, fill_merged=True), self.format_row_location)
        yield batch

    def _read_values(self, field: Field) -> pl.Series:
        index = self.get_column_index(field.column)
        if index in self._uncalculated_cells and (
            field.kind != "stored" or normalize_name(field.column) in self.read_options.requested_columns
        ):
            raise InputError(
                f"{self.name}, cell {self._uncalculated_cells[index]} of sheet {quote_value(self._sheet)}: column "
                f"{quote_value(field.column)} has formulas that were never calculated. "
                "Open the file in Excel and save it."
            )
        return self._read_column(index, fill_merged=normalize_name(field.column) not in self.read_options.count_columns)

    def _read_column(self, index: int, fill_merged: bool) -> pl.Series:
        """Return the column at `index`. If `fill_merged`, a cell merged over several rows is repeated in each."""
        cells = {row_number: _convert_cell(row[index]) for row_number, row in self._rows.items()}
        for (top, left), (bottom, _) in self._merged_ranges if fill_merged else ():
            first_row, last_row = top + 1, bottom + 1  # 1-based row numbers
            if left == index and first_row in cells:
                cells |= {
                    row_number: cells[first_row] for row_number in range(first_row, last_row + 1) if row_number in cells
                }
        return build_series(list(cells.values()))

    def locate_row(self, row_index: int) -> str | None:
        if row_index >= len(self._rows):
            return None
        return f"row {list(self._rows)[row_index]:,} of sheet {quote_value(self._sheet)}"


def _convert_cell(cell: Any) -> Any:
    """Return `cell`, or None if it is empty or an error such as #REF!."""
    return None if isinstance(cell, CellError) or cell == "" else cell


def _is_filled(row: list[Any]) -> bool:
    return any(not isinstance(cell, str) or cell.strip() for cell in row)


def _convert_rows_to_strings(rows: list[list[Any]]) -> list[list[str]]:
    return [format_cells(list(map(_convert_cell, row))).fill_null("").to_list() for row in rows]

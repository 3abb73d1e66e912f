"""Size limits for tables in the workbook and the PDF attachments. The run's `tables/` directory is always complete."""

import polars as pl

from rocaudit.results.columns import IS_OVERALL
from rocaudit.results.schema import TablesByName

# Above these limits, exporting would take longer than the validation, and the PDF would be too large to send.
WORKBOOK_CELLS = 150_000  # total over the complete sheets
ATTACHED_CELLS = 250_000
_MAIN_TABLES = ("findings", "auc", "backtest", "stability")
# Chart points and baseline counts, which are rarely read in a workbook.
_AUXILIARY_TABLES = ("curves", "profile", "feature_counts")
_AUXILIARY_CELLS = 25_000
# The limit for a truncated sheet, which serves only as a sample.
PART_CELLS = 6_000
_MAIN_FACTOR = 4


def _count_cells(table: pl.DataFrame) -> int:
    return table.height * table.width


def _select_fitting_tables(tables: TablesByName, cell_budget: int) -> list[str]:
    """Return the names of the tables that fit in `cell_budget`, choosing main tables first, then the smallest."""
    selected = set()
    for name in sorted(tables, key=lambda name: (name not in _MAIN_TABLES, _count_cells(tables[name]))):
        if _count_cells(tables[name]) <= cell_budget:
            selected.add(name)
            cell_budget -= _count_cells(tables[name])
    return [name for name in tables if name in selected]


def select_attached_tables(tables: TablesByName) -> list[str]:
    return _select_fitting_tables(tables, ATTACHED_CELLS)


def allocate_workbook_rows(tables: TablesByName) -> dict[str, int]:
    """Return the number of rows of each table that the workbook includes."""
    oversized = [name for name in _AUXILIARY_TABLES if name in tables and _count_cells(tables[name]) > _AUXILIARY_CELLS]
    complete = _select_fitting_tables({name: tables[name] for name in tables if name not in oversized}, WORKBOOK_CELLS)
    row_counts = {}
    for name, table in tables.items():
        row_counts[name] = table.height
        if name not in complete:
            cells = PART_CELLS * (_MAIN_FACTOR if name in _MAIN_TABLES else 1)
            row_counts[name] = min(table.height, cells // table.width)
    return row_counts


def select_priority_rows(table: pl.DataFrame, max_rows: int, findings: pl.DataFrame | None) -> pl.DataFrame:
    """Return up to `max_rows` rows in their original order: overall rows, then segments with findings, then the
    first.
    """
    if table.height <= max_rows or findings is None or "segment" not in table:
        return table.head(max_rows)
    finding_segments = findings.select("by", "segment").unique(maintain_order=True).with_row_index("urgency")
    keys = table.select("by", "segment").with_row_index("position")
    keys = keys.join(finding_segments, ["by", "segment"], "left", nulls_equal=True)
    selected = keys.sort(~IS_OVERALL, "urgency", "position", nulls_last=True).head(max_rows)
    return table[selected["position"].sort()]

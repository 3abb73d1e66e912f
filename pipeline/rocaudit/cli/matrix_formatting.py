"""Format the tables of `migration` and `backtest` as plain-text matrices and summaries."""

import polars as pl

from rocaudit import formatting
from rocaudit.cli.table_formatting import format_table
from rocaudit.errors import sanitize_text
from rocaudit.results.columns import IS_TOTAL

_MAX_MATRICES = 30
_SEGMENT_COLUMNS = ("by", "segment")
_POOL_COLUMNS = ("pool", "n", "mean_estimate", "mean_realised", "t", "p_value", "exposure", "status")
_GAUC_COLUMNS = ("gauc", "se", "ci_low", "ci_high", "gauc_baseline", "drop_z", "drop_p")
_MIGRATION_COLUMNS = ("n", "exposure", "n_upgraded", "n_downgraded", "mwb_lower", "mwb_upper")


def format_migration(table: pl.DataFrame) -> str:
    """Return each segment's matrix of case counts, followed by the matrix-weighted bandwidths."""
    matrices = _format_matrices(table.drop_nulls("grade"), "grade", "grade_end")
    totals = _format_columns(table.filter(IS_TOTAL), _MIGRATION_COLUMNS)
    return "\n\n".join([*matrices, totals, "--format csv gives each cell's share and z-test."])


def format_backtest(table: pl.DataFrame) -> str:
    """Return the t-tests followed by the generalised AUCs, or with --matrix, each segment's matrix."""
    if "pool" not in table:
        return "\n\n".join(_format_matrices(table, "estimated", "realised"))
    overall_rows = table.filter(pl.col("pool").is_null())
    return f"{_format_columns(table, _POOL_COLUMNS)}\n\n{_format_columns(overall_rows, _GAUC_COLUMNS)}"


def _format_columns(rows: pl.DataFrame, column_names: tuple[str, ...]) -> str:
    return format_table(
        rows.select(*_SEGMENT_COLUMNS, *(name for name in column_names if name in rows)), as_columns=True
    )


def _format_matrices(cells: pl.DataFrame, row_key: str, column_key: str) -> list[str]:
    headings = cells[column_key].unique(maintain_order=True).to_list()
    segments = cells.select(_SEGMENT_COLUMNS).unique(maintain_order=True)
    visible_cells = cells.join(
        segments.head(_MAX_MATRICES), _SEGMENT_COLUMNS, "semi", nulls_equal=True, maintain_order="left"
    )
    blocks = []
    for segment_cells in visible_cells.partition_by(_SEGMENT_COLUMNS):
        grid = [[f"{row_key} \\ {column_key}", *headings]]
        for row_cells in segment_cells.partition_by(row_key):
            case_counts = dict(row_cells.select(column_key, "n").rows())
            grid.append([row_cells[row_key][0], *(f"{case_counts.get(name, 0):,}" for name in headings)])
        blocks.append(
            f"{sanitize_text(formatting.format_scope(segment_cells.row(0, named=True)))}\n{_format_grid(grid)}"
        )
    if segments.height > _MAX_MATRICES:
        blocks.append(f"... and {segments.height - _MAX_MATRICES:,} more segments. --format csv gives them all.")
    return blocks


def _format_grid(grid: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*grid)]
    output_lines = []
    for name, *values in grid:
        cells = [name.ljust(widths[0]), *(value.rjust(width) for value, width in zip(values, widths[1:]))]
        output_lines.append(sanitize_text("  ".join(cells)))
    return "\n".join(output_lines)

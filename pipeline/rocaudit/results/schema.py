"""Schemas of result tables: each column's dtype, what it discloses, and which cells can be too small to show."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto

import polars as pl

from rocaudit.engines.exclusions import EXCLUSIONS
from rocaudit.results.columns import KEY_COLUMNS

type DataType = type[pl.DataType]
type TablesByName = Mapping[str, pl.DataFrame]


class Disclosure(Enum):
    KEY = auto()  # identifies the row, or repeats a setting
    SIZE = auto()  # a count of cases, or a function of such counts
    SCORE = auto()  # derived from the scores or other values of every scored case
    OUTCOME = auto()  # derived from the cases whose outcome is known


class Display(Enum):
    """How the terminal and the workbook format a float column."""

    NUMBER = auto()
    SHARE = auto()  # a proportion of 1
    P_VALUE = auto()
    EXACT = auto()  # never rounded: a score has an arbitrary scale, and a rounded cut-off would flag other cases
    RANK = auto()  # a multiple of 0.5
    AMOUNT = auto()  # a weighted count or a sum of money


# Columns of tables that have no schema: those of `calc`, `simulate` and the irb sheet.
_DISPLAYS_WITHOUT_SCHEMA = frozendict(variance=Display.EXACT, share_of_draws=Display.SHARE)


@dataclass(frozen=True)
class Column:
    name: str
    dtype: DataType | tuple[DataType, ...]
    disclosure: Disclosure
    # True if a cell's value follows from its total and the other cells, or gives a count or a sum that does.
    is_additive: bool = True
    display: Display = Display.NUMBER  # the same in every table that has a column of this name


@dataclass(frozen=True, kw_only=True)
class CellRule:
    """One partition of a table's cases into cells, each of which needs `min_cell` cases to show its values."""

    case_count: pl.Expr
    # The columns that identify a cell within its segment. They are null in a total. Empty: the cell is the segment.
    cell_keys: tuple[str, ...] = ()
    # The columns whose every value has its own partition of the same cases, such as a feature's name.
    group_keys: tuple[str, ...] = ()
    # The only declared columns that the rule suppresses. Empty: every column that no other rule lists.
    columns: tuple[str, ...] = ()
    # Selects the rows that are quantile bands of their own segment, which other tables merge with adjacent bands.
    is_quantile_band: pl.Expr | None = None
    # For a column that also depends on other rows: maps a segment's suppression mask to the additional rows to mask.
    dependent_columns: Mapping[str, Callable[[pl.Expr], pl.Expr]] = frozendict()


@dataclass(frozen=True, kw_only=True)
class TableSchema:
    name: str
    columns: tuple[Column, ...]  # every column that the table can have
    # The column that gives each segment's case count for values of this disclosure, in every table.
    segment_size: tuple[Disclosure, str] | None = None
    # Selects the rows that subdivide a segment. A small segment loses them, as their keys and sizes disclose it.
    is_detail: pl.Expr | None = None
    detail_disclosure: Disclosure = Disclosure.OUTCOME
    is_detail_additive: bool = True  # whether a complementary segment loses them too
    cell_rules: tuple[CellRule, ...] = ()
    # Takes the table, each row's segment size and `min_cell`. Returns it with small ordered bands merged.
    merge_bands: Callable[[pl.DataFrame, pl.Series, int], pl.DataFrame] | None = None
    # Takes the table before and after suppression, row for row. Returns the latter with totals of suppressed cells.
    add_pooled_rows: Callable[[pl.DataFrame, pl.DataFrame], pl.DataFrame] | None = None

    def get_column(self, name: str) -> Column | None:
        return next((column for column in self.columns if column.name == name), None)


def declare_columns(
    disclosure: Disclosure,
    dtype: DataType | tuple[DataType, ...],
    names: str,
    display: Display = Display.NUMBER,
    *,
    is_additive: bool = True,
) -> tuple[Column, ...]:
    """Return one `Column` for each of the space-separated `names`."""
    return tuple(Column(name, dtype, disclosure, is_additive, display) for name in names.split())


def collect_displays(schemas: Iterable[TableSchema]) -> dict[str, Display]:
    """Return the display of each column of `schemas`, by column name."""
    displays = {column.name: column.display for schema in schemas for column in schema.columns}
    return {**_DISPLAYS_WITHOUT_SCHEMA, **displays}


SEGMENT_KEY_COLUMNS = tuple(Column(name, pl.String, Disclosure.KEY) for name in KEY_COLUMNS)
EXCLUSION_COLUMNS = tuple(Column(name, pl.Int64, Disclosure.SIZE) for name in ("n_excluded", *EXCLUSIONS))

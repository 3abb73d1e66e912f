"""Format result tables as plain text."""

import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import polars as pl

from rocaudit import formatting
from rocaudit.analyses.registry import list_declared_schemas
from rocaudit.engines.exclusions import EXCLUSIONS
from rocaudit.errors import sanitize_text
from rocaudit.results.columns import KEY_COLUMNS
from rocaudit.results.schema import Display, collect_displays

_MAX_ROWS = 2000
# Omitted from a table of several rows, so that it fits the terminal's width.
_DETAIL_COLUMNS = (
    *("n_neg", "rank_sum", "u", "se_hanley_mcneil", "average_precision", "se_grade", "specificity", "npv"),
    *("accuracy", *EXCLUSIONS, "se_baseline", "spiegelhalter_z", "hl_groups"),
    *("concentration_baseline", "auc_grade_baseline", "psi_p"),
    *("drift", "drift_p", "moved_share", "moved_share_baseline", "unseen", "auc_rising", "auc_as_before"),
    *("gini_drop_p", "rate_baseline", "woe_baseline", "expected_baseline"),
    *("n_missing_versus", "coverage_pos", "coverage_neg"),
)
# The text for a null in these columns. In any other column, a null is an undefined value.
_NULL_TEXT = {"by": "", "score": "", "class": "", "versus": "", "grade": "all", "pool": "all"}


def format_table(table: pl.DataFrame, as_columns: bool = False) -> str:
    """Format one row as a list of all its values, unless `as_columns`. Format several without _DETAIL_COLUMNS."""
    rows = [_format_row_labels(row) for row in table.head(_MAX_ROWS).iter_rows(named=True)]
    column_names = table.columns
    if "by" in table and table["by"].is_null().all():
        column_names.remove("by")
    if len(rows) == 1 and not as_columns:
        width = max(map(len, column_names))
        return "\n".join(f"{name:{width}}  {_format_cell(name, rows[0][name])}" for name in column_names)

    if "n_excluded" in table and not table["n_excluded"].sum():
        column_names.remove("n_excluded")
    columns = []
    for name in column_names:
        if name not in _DETAIL_COLUMNS:
            cells = [name, *(_format_cell(name, row[name]) for row in rows)]
            columns.append(_align_cells(cells, align_right=table[name].dtype.is_numeric()))
    lines = ["  ".join(cells).rstrip() for cells in zip(*columns)]
    if table.height > _MAX_ROWS:
        lines.append(f"... and {table.height - _MAX_ROWS:,} more rows. --format csv gives them all.")
    return "\n".join(lines)


def _format_row_labels(row: dict[str, Any]) -> dict[str, Any]:
    if "segment" in row:
        row["segment"] = formatting.format_segment(row)
    if row.get("interpretation"):
        row["interpretation"] = formatting.format_interpretation(row)
    return row


@cache
def _load_displays() -> dict[str, Display]:
    return collect_displays(list_declared_schemas())


def _format_cell(name: str, value: Any) -> str:
    if value is None:
        return _NULL_TEXT.get(name, "-")
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if not isinstance(value, float):
        return sanitize_text(str(value))
    display = _load_displays().get(name, Display.NUMBER)
    if display in (Display.EXACT, Display.RANK):
        return f"{value:.15g}"
    if display is Display.AMOUNT and value.is_integer():
        return formatting.format_count(value)
    if 0 < abs(value) < 0.001:
        return f"{value:.2e}"
    return formatting.format_number(value, 4)


def _align_cells(cells: Sequence[str], align_right: bool) -> list[str]:
    widths = [_get_display_width(cell) for cell in cells]
    max_width = max(widths)
    paddings = [" " * (max_width - width) for width in widths]
    if align_right:
        return [padding + cell for cell, padding in zip(cells, paddings)]
    return [cell + padding for cell, padding in zip(cells, paddings)]


def _get_display_width(text: str) -> int:
    """Return the width of `text` on a terminal, where a wide East Asian character occupies two cells."""
    if text.isascii():
        return len(text)
    wide_characters = [character for character in text if unicodedata.east_asian_width(character) in "WF"]
    return len(text) + len(wide_characters)


def format_exclusions(table: pl.DataFrame) -> Iterator[str]:
    """Yield a line for each score with excluded cases, giving the count for each reason.

    Every breakdown contains all cases, so only the first is summed.
    """
    if "n_excluded" not in table or table.is_empty():
        return
    # A table without a score or segment column is treated as having one score or segment.
    absent_columns = {name: pl.lit(None, pl.String) for name in KEY_COLUMNS if name not in table}
    table = table.with_columns(**absent_columns)
    in_first_breakdown = pl.col("by").eq_missing(pl.col("by").first())
    rows = table.filter(in_first_breakdown, pl.col("n_excluded") > 0)
    if "method" in table:
        rows = rows.filter(method="macro")
    if "n_missing_versus" in table:
        rows = rows.with_columns(pl.col("n_missing") - pl.col("n_missing_versus"))
    segments = rows.unique(["score", "segment"], keep="first", maintain_order=True)
    for (score,), score_rows in segments.group_by("score", maintain_order=True):
        totals = {
            exclusion.phrase: score_rows[name].sum() for name, exclusion in EXCLUSIONS.items() if name in score_rows
        }
        reasons = ", ".join(f"{total:,} {phrase}" for phrase, total in totals.items() if total)
        if reasons:
            yield f"{sanitize_text(score or 'All scores')}: excluded {reasons}"
    if "n_missing_versus" in table:
        by_challenger = rows.group_by("versus", maintain_order=True).agg(pl.sum("n_missing_versus"))
        for challenger, missing_count in by_challenger.filter(pl.col("n_missing_versus") > 0).rows():
            yield f"{sanitize_text(challenger)}: excluded {missing_count:,} {EXCLUSIONS['n_missing'].phrase}"


def format_unmet_requirements(table: pl.DataFrame) -> str:
    """Return a message that counts the comparisons that do not meet --require, and lists the first five."""
    unmet_rows = table.filter(~pl.col("meets"))
    descriptions = [_format_shortfall(row) for row in unmet_rows.head(5).iter_rows(named=True)]
    return sanitize_text(
        f"--require is not met in {unmet_rows.height:,} of {table.height:,} rows: {'; '.join(descriptions)}"
    )


def _format_shortfall(row: formatting.Row) -> str:
    text = f"{row['versus']} is {row['verdict']} ({formatting.format_scope(row)})"
    if not row.get("n_missing_versus"):
        return text
    overall, positives, negatives = (
        formatting.format_percent(row[name]) for name in ("coverage", "coverage_pos", "coverage_neg")
    )
    return (
        f"{text}, with a coverage of {overall} of the cases that {row['score']} scores "
        f"(positives {positives}, negatives {negatives})"
    )


def format_portfolio(table: pl.DataFrame) -> str:
    """Return the portfolio table, followed by the first line of each model's error."""
    columns = table.drop("error", "run", "new_findings")
    if columns["gauc"].is_null().all():
        columns = columns.drop("gauc")
    errors = table.select("name", "error").drop_nulls().rows()
    lines = [sanitize_text(f"{name}: {error.splitlines()[0]}") for name, error in errors]
    return "\n".join([format_table(columns, as_columns=True), *lines])


def format_rank_sum_steps(row: formatting.Row) -> str:
    """Return the steps from the rank sum R of m positives and n negatives to the AUC."""
    m, n, auc = row["n_pos"], row["n_neg"], row["auc"]
    lines = [
        f"U    = R - m(m+1)/2 = {row['rank_sum']:.15g} - {m}*{m + 1}/2 = {row['u']:.15g}",
        f"AUC  = U/(m*n) = {row['u']:.15g}/({m}*{n}) = {auc:.4f}",
        f"Gini = 2*AUC - 1 = {row['gini']:.4f}",
        f"SE   = {row['se_hanley_mcneil']:.4f}, by Hanley and McNeil. It and the p-value take no account of ties.",
    ]
    if auc < 0.5:
        lines.append(f"The AUC is below 0.5; swapping the groups gives {row['auc_swapped']:.4f}.")
    return "\n".join(lines)

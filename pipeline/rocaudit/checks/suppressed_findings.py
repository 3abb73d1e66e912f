"""Evaluate checks on the exact tables, and show only the values that the suppressed tables show."""

from collections.abc import Sequence

import polars as pl

from rocaudit import formatting
from rocaudit.checks import findings
from rocaudit.checks.check import Check
from rocaudit.checks.lights import IS_FINDING, LIGHT_KEY, SEVERITY
from rocaudit.config.settings import Settings
from rocaudit.results.columns import KEY_COLUMNS
from rocaudit.results.schema import TablesByName

SMALL_CELLS = "(small cells)"  # the `grade` of a light for grades or pools under `min_cell`


def evaluate_with_suppression(
    checks: Sequence[Check],
    exact_tables: TablesByName,
    visible_tables: TablesByName,
    small_cells: pl.DataFrame,
    settings: Settings,
) -> dict[str, pl.DataFrame]:
    """Return `findings` and `lights`. Every light is that of `exact_tables`, so suppression never clears a breach.

    A value or a sentence is shown only if evaluating `visible_tables` gives it too. A light of one of the
    `small_cells` is kept only if it is a finding, and does not name the cell.
    """
    exact = findings.evaluate_checks(checks, exact_tables, settings)
    if settings.min_cell == 1:
        return exact
    visible = findings.evaluate_checks(checks, visible_tables, settings)
    visible_values = visible["lights"].select(*LIGHT_KEY, visible_value="value").unique(LIGHT_KEY, keep="first")
    visible_texts = (
        visible["findings"].select(*LIGHT_KEY, "light", visible_text="finding").unique(LIGHT_KEY, keep="first")
    )
    small_segments = small_cells.filter(pl.col("cell").is_null()).select(*KEY_COLUMNS, is_small_segment=True)
    # Without `score`: a light has the champion's name even if it evaluates another column.
    small_grades = small_cells.drop_nulls("cell").select("by", "segment", grade="cell", is_small_grade=True).unique()

    def mask_values(rows: pl.DataFrame) -> pl.DataFrame:
        rows = _join_left(_join_left(rows, visible_values, LIGHT_KEY), small_segments, KEY_COLUMNS)
        rows = _join_left(rows, small_grades, ["by", "segment", "grade"])
        is_hidden = pl.col("visible_value").is_null() & pl.col("value").is_not_null()
        is_small_segment = pl.col("is_small_segment").fill_null(False) & pl.col("visible_value").is_null()
        rows = rows.with_columns(is_hidden=is_hidden, is_small_segment=is_small_segment)
        is_anonymous = pl.col("is_small_segment") | (pl.col("is_hidden") & pl.col("is_small_grade").is_not_null())
        rows = rows.with_columns(is_anonymous=is_anonymous).filter(IS_FINDING | ~pl.col("is_anonymous"))
        in_segment = ~pl.col("is_small_segment")
        rows = rows.with_columns(
            pl.when(~pl.col("is_hidden")).then(pl.col("value", "p_adjusted")).name.keep(),
            segment=pl.when(in_segment).then("segment"),
            subject=pl.when(in_segment).then("subject").otherwise(pl.lit(formatting.EVERY_SEGMENT)),
            grade=pl.when(~pl.col("is_anonymous")).then("grade").when(in_segment).then(pl.lit(SMALL_CELLS)),
        )
        is_worst = (SEVERITY.rank("ordinal") == 1).over(LIGHT_KEY)
        return rows.filter(is_worst | ~pl.col("is_anonymous")) if rows["is_anonymous"].any() else rows

    masked_findings = mask_values(_join_left(exact["findings"], visible_texts, [*LIGHT_KEY, "light"]))
    checks_by_name = {check.name: check for check in checks}
    sentences = [
        _format_masked_finding(row, checks_by_name[row["measure"]], settings)
        for row in masked_findings.iter_rows(named=True)
    ]
    masked_findings = masked_findings.with_columns(finding=pl.Series(sentences, dtype=pl.String))
    return {
        "findings": findings.sort_by_severity(masked_findings.select(exact["findings"].columns), checks),
        "lights": mask_values(exact["lights"]).select(exact["lights"].columns),
    }


def _join_left(left: pl.DataFrame, right: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    return left.join(right, keys, "left", nulls_equal=True, maintain_order="left")


def _format_masked_finding(row: formatting.Row, check: Check, settings: Settings) -> str:
    if row["visible_text"] is not None and not (row["is_hidden"] or row["is_anonymous"]):
        return str(row["visible_text"])
    if row["is_small_segment"]:
        detail = " in a segment that is too small to name"
    elif row["is_anonymous"]:
        detail = " in a grade, decile or pool that is too small to name"
    else:
        subject = "" if row["subject"] is None else f" for {formatting.truncate_text(row['subject'])}"
        grade = "" if row["grade"] is None else f" in {formatting.truncate_text(row['grade'])}"
        value = "" if row["value"] is None else f", at {check.format_value(row['value'])}"
        detail = subject + grade + value
    return (
        f'{formatting.format_scope(row)}: the check "{check.title}" is {row["light"]}{detail}. '
        "The evidence would disclose "
        f"the figures of fewer than {settings.min_cell} {settings.report.cases}; --min-cell 1 shows it."
    )

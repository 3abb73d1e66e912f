"""The workbook's `irb` sheet: the overall metrics, in the order of the ECB's instructions."""

from collections.abc import Iterator, Sequence

import polars as pl

from rocaudit.analyses.backtest.classes import FIXED_NAMES
from rocaudit.dataset.credit_columns import EXIT_STATES
from rocaudit.exporters.sheet_block import Block
from rocaudit.results.result import Result

_PREFACE = (
    "The whole table's figures, in the order of the ECB's Instructions for reporting the validation results of "
    "internal models (February 2019).",
    "This is not the ECB's template, and it claims no compliance. An empty cell is undefined or suppressed.",
)
_ALL = "All"


def build_irb_sheets(result: Result) -> dict[str, list[Block]]:

    blocks = _build_backtest_blocks(result) if result.settings.realised else _build_rating_blocks(result)
    scope = Block("Rows read, excluded and used", result.rows("rows").select("step", "rows", "cases"))
    return {"irb": [Block(f"{result.name}, as of {result.settings.date}", notes=_PREFACE), scope, *blocks]}


def _build_block(title: str, rows: pl.DataFrame, names: Sequence[str], requirement: str) -> Block:
    """Return a block of the columns in `names` that `rows` has or, if `rows` is empty, a note naming `requirement`."""
    if rows.is_empty():
        return Block(title, notes=(f"Not computed. It needs {requirement}.",))
    return Block(title, rows.select(name for name in names if name in rows))


def _add_empty_rows(rows: pl.DataFrame, column: str, names: Sequence[str]) -> pl.DataFrame:
    """Return the total, one row for each of `names` even if it has no cases, and then any other rows."""
    if rows.is_empty():
        return rows
    keys = pl.DataFrame({column: list(dict.fromkeys([None, *names, *rows[column]]))}, {column: pl.String})
    all_rows = keys.join(rows, column, "left", nulls_equal=True, maintain_order="left")
    amount_columns = [name for name in ("n", "n_pos", "exposure") if name in rows]
    # A null amount in a row that has cases is suppressed, and stays null.
    filled = pl.when(pl.col("n").is_not_null()).then(pl.col(amount_columns)).otherwise(0).name.keep()
    return all_rows.with_columns(pl.col(column).fill_null(_ALL), filled)


def _build_rating_blocks(result: Result) -> Iterator[Block]:
    settings, migration = result.settings, result.rows("migration")
    grades = settings.grades or (
        migration["grade"].drop_nulls().unique(maintain_order=True).to_list() if migration.height else []
    )
    yield _build_block(
        "Overrides",
        result.rows("overrides"),
        ("model_grade", "final_grade", "n", "n_overridden", "override_rate", "auc", "auc_versus"),
        "the grade before overrides, as --model-grade",
    )
    calibration = result.rows("calibration", settings.calibrated) if settings.calibrated else pl.DataFrame()
    yield _build_block(
        "Predictive ability: the Jeffreys test (2.5.3.1)",
        _add_empty_rows(calibration, "grade", grades),
        ("grade", "mean_pd", "n", "n_pos", "default_rate", "jeffreys_p", "pd_upper", "exposure"),
        "outcomes and a probability",
    )
    yield _build_block(
        "Discriminatory power: the current AUC against the initial one (2.5.4.1)",
        _select_discrimination_rows(result),
        (
            "measured_on",
            "n",
            "n_pos",
            "auc",
            "se",
            "variance",
            "auc_baseline",
            "drop_z",
            "drop_p",
            "auc_pooled",
            "se_pooled",
        ),
        "outcomes",
    )
    requirement = "the grade at the period's end"
    yield _build_block("Customer migrations (2.5.5.1)", migration.head(1), ("n", "mwb_upper", "mwb_lower"), requirement)
    for column, description in (("n", "cases"), ("share", "shares"), ("z", "z"), ("p_value", "p-values")):
        title = f"Stability of the migration matrix: {description} (2.5.5.2)"
        if migration.height:
            cells = migration.drop_nulls("grade")
            if column in ("z", "p_value"):
                cells = cells.filter(~pl.col("grade_end").is_in(EXIT_STATES))
            yield _build_matrix_block(title, cells, "grade", "grade_end", column)
        elif column == "n":
            yield _build_block(title, migration, (), requirement)
    yield _build_block(
        "Concentration in rating grades (2.5.5.3)",
        _select_concentration_rows(result),
        ("n", "concentration", "concentration_baseline", "concentration_p", "concentration_exposure"),
        "grades",
    )


def _select_discrimination_rows(result: Result) -> pl.DataFrame:
    """Return the AUC test, computed on the grades if there are any, as the ECB requires."""
    row = (result.whole("stability") or {}) | (result.whole("auc") or {})
    if "n_pos" not in row:
        return pl.DataFrame()
    suffix = "_grade" if "auc_grade" in row else ""
    metrics = {name: row.get(name + suffix) for name in ("auc", "se", "drop_p", "auc_pooled", "se_pooled")}
    metrics["auc_baseline"] = row.get(f"auc{suffix}_baseline")
    rows = pl.DataFrame([metrics], dict.fromkeys(metrics, pl.Float64))
    return rows.with_columns(
        measured_on=pl.lit(result.settings.rating or result.champion),
        n=row["n"],
        n_pos=row["n_pos"],
        variance=pl.col("se") ** 2,
        drop_z=((pl.col("auc_baseline") - pl.col("auc")) / pl.col("se")).fill_nan(None),
    )


def _select_concentration_rows(result: Result) -> pl.DataFrame:
    if not result.settings.rating:
        return pl.DataFrame()
    row: dict[str, object] = {}
    for table in ("population", "exposure", "stability"):
        row |= {name: value for name, value in (result.whole(table) or {}).items() if name.startswith("concentration")}
    return pl.DataFrame([row], dict.fromkeys(row, pl.Float64)).with_columns(result.rows("population")["n"])


def _build_backtest_blocks(result: Result) -> Iterator[Block]:
    rows = result.rows("backtest")
    yield _build_block(
        "Predictive ability: the t-test (2.6.2.1 for an LGD, 2.9.3.1 for a CCF)",
        _add_empty_rows(rows, "pool", () if result.settings.pool else FIXED_NAMES),
        ("pool", "n", "mean_estimate", "mean_realised", "t", "sd_error", "p_value", "exposure"),
        "realised values",
    )
    title = "Estimated (down) against realised (across)"
    yield _build_matrix_block(title, result.rows("backtest_matrix"), "estimated", "realised", "n")
    yield _build_block(
        "Discriminatory power: the current generalised AUC against the initial one (Annex 2)",
        rows.head(1).with_columns(variance=pl.col("se") ** 2),
        ("n", "gauc", "se", "variance", "gauc_baseline", "drop_z", "drop_p"),
        "realised values",
    )


def _build_matrix_block(title: str, cells: pl.DataFrame, row_key: str, column_key: str, value_column: str) -> Block:
    """Pivot `cells`, which must list every cell in row-major order, into a matrix of `value_column`."""
    row_names = cells[row_key].unique(maintain_order=True)
    width = cells.height // len(row_names)
    columns = [cells[value_column].gather_every(width, index) for index in range(width)]
    return Block(title, [row_names, *columns], headings=(row_key, *cells[column_key].head(width)))

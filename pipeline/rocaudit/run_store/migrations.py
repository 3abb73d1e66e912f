"""Convert tables of older format versions on reading. The stored files are never modified."""

from collections.abc import Callable

import polars as pl

from rocaudit.results.columns import IS_OVERALL, KEY_COLUMNS

type TableReader = Callable[[str], pl.DataFrame]


def _derive_population(read_table: TableReader) -> pl.DataFrame:
    auc = read_table("auc")
    effective_size = (
        pl.sum_horizontal("n_pos_effective", "n_neg_effective") if "n_pos_effective" in auc else pl.col("n")
    )
    share = pl.col("n") / pl.sum("n").over("score", "by")
    return auc.select(*KEY_COLUMNS, "n", share=share.fill_nan(None), n_effective=effective_size.cast(pl.Float64))


def _derive_profile(read_table: TableReader) -> pl.DataFrame:
    percentile = (10.0 - pl.col("decile")) * 10
    columns = ("score_min", "score_max", "n", "share", "rate")
    return read_table("gains").select(*KEY_COLUMNS, *columns, percentile=percentile, share_known="share")


def _derive_grade_mix(read_table: TableReader) -> pl.DataFrame:
    return read_table("grades").select(*KEY_COLUMNS, "grade", "n", "share")


# Format 1 counted only rows with an outcome. Maps each table that it lacks to (source table, derivation function).
_DERIVED_TABLES = {
    "population": ("auc", _derive_population),
    "profile": ("gains", _derive_profile),
    "grade_mix": ("grades", _derive_grade_mix),
}

# Tables and columns whose definition has changed since format 1, so that a recomputation need not match.
REDEFINED_TABLES = ("lights", "findings", "psi")
_REDEFINED_COLUMNS = {
    "auc": ("ci_low", "ci_high"),
    "compare": ("p_adjusted",),
    "calibration": ("p_adjusted",),
    "stability": ("psi", "psi_p", "concentration", "concentration_baseline", "concentration_p"),
}


def get_stored_name(version: int, table: str) -> str:
    """Return the name of the stored table from which `table` is read in format `version`."""
    return _DERIVED_TABLES[table][0] if version == 1 and table in _DERIVED_TABLES else table


def migrate_table(version: int, name: str, read_table: TableReader) -> pl.DataFrame:
    if version > 1:
        return read_table(name)
    if name in _DERIVED_TABLES:
        return _DERIVED_TABLES[name][1](read_table)
    table = read_table(name)
    if name in ("lights", "findings"):
        table = table.with_columns(subject=pl.lit(None, pl.String))
    if name == "lights":
        table = table.with_columns(watch=False)
    return table


def describe_redefined_metrics(tables: list[str]) -> str:
    """List the parts of a format 1 run's `tables` that a recomputation cannot verify."""
    names = [name for name in tables if name in REDEFINED_TABLES]
    names += [f"{name}.{column}" for name in tables for column in _REDEFINED_COLUMNS.get(name, ())]
    if "stability" in tables:
        names.append("the segments of stability")
    return ", ".join(names)


def select_comparable_columns(
    name: str, stored: pl.DataFrame, recomputed: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the parts of a `stored` format 1 table and its `recomputed` version that must still match."""
    if name == "stability":
        stored, recomputed = (table.filter(IS_OVERALL) for table in (stored, recomputed))
    # A column that format 1 left null, such as a test on weighted data, may have values now.
    non_null_columns = [column.name for column in stored if column.null_count() < len(column)]
    return stored.select(non_null_columns).drop(_REDEFINED_COLUMNS.get(name, ()), strict=False), recomputed

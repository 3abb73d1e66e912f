"""`pd_upper`: the upper confidence bound on a grade's rate, assuming that no riskier grade has a lower true rate."""

import numpy as np
import polars as pl

from rocaudit.dataset.grades import NO_GRADE
from rocaudit.results.arrays import get_effective_count_column
from rocaudit.stats.pd_upper_bound import compute_upper_bound


def add_upper_bound(rows: pl.DataFrame, level: float, after: str) -> pl.DataFrame:
    """Return one breakdown's `rows` with `pd_upper` at confidence `level`, inserted after the column `after`.

    Each segment's grades must be ordered from the safest. Each is pooled with all riskier grades; totals and
    ungraded rows are not pooled.
    """
    is_graded = (pl.col("grade") != NO_GRADE).fill_null(False)

    def pool_with_riskier(name: str) -> pl.Expr:
        counts = pl.col(get_effective_count_column(rows, name)).cast(pl.Float64)
        pooled = pl.when(is_graded).then(counts).otherwise(0).cum_sum(reverse=True).over("segment")
        return pl.when(is_graded).then(pooled).otherwise(counts).alias(name)

    case_count, positive_count = (
        np.asarray(column) for column in rows.select(pool_with_riskier("n"), pool_with_riskier("n_pos"))
    )
    bound = pl.Series("pd_upper", compute_upper_bound(case_count, positive_count, level), nan_to_null=True)
    return rows.clone().insert_column(rows.columns.index(after) + 1, bound)

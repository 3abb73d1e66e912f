"""Exposure sums. A row's exposure is added once, however many cases the row represents."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from rocaudit.dataset.binned_scores import BinnedScores, align_to_bands
from rocaudit.dataset.grouped_scores import GroupedScores
from rocaudit.dataset.nested_rows import create_null_names, interleave_totals_and_parts
from rocaudit.engines.aggregates import Array, divide_or_nan, sum_by_index
from rocaudit.engines.base import Binning, Products, ScoreQuery, compute_weight_scale
from rocaudit.stats import stability


def _build_row_level_query(query: ScoreQuery) -> ScoreQuery:
    """Return `query` with each row counted as one unweighted case."""
    row_schema = replace(
        query.row_schema, count=None, pos_count=None, neg_count=None, weight=None, cluster=None, case_count=0
    )
    return replace(query, row_schema=row_schema)


def sum_exposure_cells(
    grouped: GroupedScores, binnings: Sequence[Binning], multipliers: Products | None = None
) -> pl.DataFrame:
    """Return a crosstab of `exposure` and, for each entry of `multipliers`, the sum of exposure times its
    expressions.
    """
    exposure = grouped.credit.exposure
    assert exposure
    products = {"exposure": [exposure]} | {name: [exposure, *factors] for name, factors in (multipliers or {}).items()}
    (cells,) = grouped.engine.compute_crosstabs(_build_row_level_query(grouped.query), [binnings], products)
    return cells


def sum_segment_exposure(grouped: GroupedScores) -> Array:
    cells = sum_exposure_cells(grouped, [])
    return sum_by_index(cells["segment"].to_numpy(), cells["exposure"].to_numpy(), len(grouped.segment_counts))


def _sum_grade_exposure(grouped: GroupedScores) -> pl.DataFrame:
    """Return `segment`, `band` and `exposure`. The band after the last grade is for ungraded cases."""
    assert grouped.scale
    return sum_exposure_cells(grouped, [Binning(grouped.scale.expression)]).select("segment", "exposure", band="bin_0")


def _sum_decile_exposure(binned: BinnedScores) -> pl.DataFrame:
    """Return the exposure by decile. A crosstab cannot use per-segment edges, so exposure is summed as the weight."""
    grouped, exposure = binned.grouped, binned.grouped.credit.exposure
    assert exposure
    unit = compute_weight_scale(grouped.credit.max_exposure)
    query = _build_row_level_query(grouped.query)
    query = replace(
        query,
        row_schema=replace(query.row_schema, weight=replace(exposure, scale=unit)),
        required_values=(*query.required_values, exposure),
    )
    bands = grouped.engine.sum_by_band(query, binned.decile_edges, False)
    return bands.select("segment", "band", exposure=(pl.col("pos") + pl.col("neg")) / unit)


def _compute_concentration(grouped: GroupedScores, by_grade: pl.DataFrame, grade_count: int) -> Array:
    """Return the concentration index of the grades' shares of graded exposure. ECB (2019), 2.5.5.3."""
    assert grouped.scale
    graded, segment_count = by_grade.filter(pl.col("band") < len(grouped.scale.names)), len(grouped.segment_counts)
    segment, amount = graded["segment"].to_numpy(), graded["exposure"].to_numpy()
    squared_shares = stability.sum_squared_shares(segment, amount, segment_count)
    return stability.compute_concentration(squared_shares, np.full(segment_count, max(grade_count, 1)))


def compute_exposure_concentration(grouped: GroupedScores, grade_count: int) -> Array:
    return _compute_concentration(grouped, _sum_grade_exposure(grouped), grade_count)


def sum_band_exposure(binned: BinnedScores, bands: pl.DataFrame) -> tuple[dict[str, Array], dict[str, Array]]:
    """Return the exposure columns for the segments, and those for `bands` (grades or deciles)."""
    grouped = binned.grouped
    band_exposure = _sum_grade_exposure(grouped) if grouped.scale else _sum_decile_exposure(binned)
    amount = align_to_bands(bands, band_exposure)["exposure"].to_numpy()
    total = sum_by_index(
        band_exposure["segment"].to_numpy(), band_exposure["exposure"].to_numpy(), len(grouped.segment_counts)
    )
    segment_columns = {"exposure": total, "exposure_share": divide_or_nan(total, total)}
    if grouped.scale:
        segment_columns["concentration_exposure"] = _compute_concentration(
            grouped, band_exposure, len(grouped.scale.names)
        )
    return segment_columns, {
        "exposure": amount,
        "exposure_share": divide_or_nan(amount, total[bands["segment"].to_numpy()]),
    }


def build_exposure_rows(binned: BinnedScores) -> pl.DataFrame:
    """Return the `exposure` rows over all scored cases: each segment's total, then its grades from the safest."""
    population = binned.population
    grouped, segment_counts = population.grouped, population.grouped.segment_counts
    no_grade = create_null_names(len(segment_counts))
    cases = segment_counts.cases.astype(np.int64)
    if not grouped.scale:
        total = sum_segment_exposure(grouped)
        return grouped.build_frame(
            {"grade": no_grade, "n": cases, "exposure": total, "exposure_share": divide_or_nan(total, total.sum())}
        )

    bands = population.grades
    segment_columns, grade_columns = sum_band_exposure(population, bands)
    segment_columns["exposure_share"] = divide_or_nan(segment_columns["exposure"], segment_columns["exposure"].sum())
    segment = bands["segment"].to_numpy()
    grade_cases = (bands["n_pos"] + bands["n_neg"]).cast(pl.Int64)
    totals = {"grade": no_grade, "n": cases, **segment_columns}
    return interleave_totals_and_parts(
        grouped, totals, {"grade": bands["grade"], "n": grade_cases, **grade_columns}, segment
    )

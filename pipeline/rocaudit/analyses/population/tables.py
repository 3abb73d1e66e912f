"""Tables of all scored cases, whether or not their outcome is known. A later run uses them as its baseline.

`population` has each segment's size, `profile` its scores in fine bands, and `grade_mix` its grades.
"""

import numpy as np
import polars as pl

from rocaudit.dataset.binned_scores import BinnedScores, align_to_bands, compute_score_range, compute_share_columns
from rocaudit.dataset.grades import NO_GRADE
from rocaudit.dataset.grouped_scores import GroupedScores
from rocaudit.engines.aggregates import Array, divide_or_nan, sum_by_index
from rocaudit.engines.exclusions import RowStatus
from rocaudit.results.columns import KEY_COLUMNS
from rocaudit.stats import effective_size, stability


def build_population_rows(binned: BinnedScores) -> pl.DataFrame:
    population = binned.population
    grouped, segment_counts = population.grouped, population.grouped.segment_counts
    weight = segment_counts.weight
    columns = {
        "n": segment_counts.cases.astype(np.int64),
        "share": divide_or_nan(weight, weight.sum()),
        "n_effective": _compute_effective_size(population),
    }
    if grouped.scale and grouped.is_champion:
        grade_shares = compute_grade_shares(population)
        grade_count = np.full(len(segment_counts), max(len(grouped.scale.names), 1))
        columns["concentration"] = stability.compute_concentration(
            sum_squared_shares(grade_shares, len(segment_counts)), grade_count
        )
    return grouped.build_frame(columns)


def _compute_effective_size(population: BinnedScores) -> Array:
    """Return the number of independent, equally weighted cases that would estimate the decile shares as precisely."""
    settings, segment_counts = population.grouped.settings, population.grouped.segment_counts
    if settings.independent:
        return segment_counts.cases
    deciles, segment_count = population.deciles, len(segment_counts)
    segment, share = deciles["segment"].to_numpy(), compute_share_columns(population.grouped, deciles)["share"]
    band_count = sum_by_index(segment, share > 0, segment_count)

    def compute_size(squares_by_band: Array, squares: Array) -> Array:
        over_shares = sum_by_index(segment, np.nan_to_num(divide_or_nan(squares_by_band, share)), segment_count)
        return effective_size.compute_rao_scott_size(segment_counts.weight, squares, over_shares, band_count)

    sizes = segment_counts.cases
    if settings.weight:
        squares = deciles["w2"].to_numpy()
        total = sum_by_index(segment, squares, segment_count)
        # Heavy cases shift the decile edges, which inflates the Rao-Scott size. Kish's size does not depend on bands.
        kish_size = effective_size.compute_rao_scott_size(segment_counts.weight, total, total, np.ones(segment_count))
        sizes = np.minimum.reduce([sizes, compute_size(squares, total), kish_size])
        # One heavy case can fill a decile, so limit the size to each decile's case count divided by its share.
        np.fmin.at(sizes, segment, divide_or_nan((deciles["n_pos"] + deciles["n_neg"]).to_numpy(), share).round(6))
    if settings.cluster:
        sizes = np.minimum(sizes, compute_size(population.clustered_deciles["ww"], population.clustered_segments["ww"]))
    return np.asarray(sizes)


def compute_grade_shares(population: BinnedScores) -> pl.DataFrame:
    """Return the columns `segment_index`, `grade`, `n` and `share`."""
    bands = population.grades
    share_columns = compute_share_columns(population.grouped, bands)
    columns = {
        "segment_index": bands["segment"],
        "grade": bands["grade"],
        "n": share_columns["n"],
        "share": share_columns["share"],
    }
    return pl.DataFrame(columns, nan_to_null=True).cast({"segment_index": pl.Int64})


def sum_squared_shares(grade_shares: pl.DataFrame, segment_count: int) -> Array:
    """Return each segment's sum of squared grade shares, among its graded cases."""
    graded = grade_shares.filter(pl.col("grade") != NO_GRADE).drop_nulls(["segment_index", "share"])
    return stability.sum_squared_shares(graded["segment_index"].to_numpy(), graded["share"].to_numpy(), segment_count)


def build_grade_mix_rows(binned: BinnedScores) -> pl.DataFrame:
    grade_shares = compute_grade_shares(binned.population)
    columns = grade_shares.drop("segment_index").to_dict()
    return binned.grouped.build_frame(columns, grade_shares["segment_index"].to_numpy()).select(*KEY_COLUMNS, *columns)


def build_profile_rows(binned: BinnedScores) -> pl.DataFrame:
    """Return the `profile` rows, safest band first. `share_known` and `rate` cover only cases with a known outcome."""
    population = binned.population
    bands = population.quantiles
    share_columns = compute_share_columns(population.grouped, bands)
    columns = {
        "percentile": bands["mark"] / 10,
        **compute_score_range(population.grouped, bands),
        "n": share_columns["n"],
        "share": share_columns["share"],
        "n_known": np.zeros(bands.height, np.int64),
    }
    if binned.grouped.settings.has_outcome:
        known = bands
        if population is not binned:
            known = align_to_bands(bands, binned.grouped.sum_by_band(population.quantile_edges[1]))
        outcomes = compute_share_columns(binned.grouped, known)
        columns |= {"n_known": outcomes["n"], "share_known": outcomes["share"], "rate": outcomes["rate"]}
    return binned.grouped.build_frame(columns, bands["segment"].to_numpy()).select(*KEY_COLUMNS, *columns)


def build_waterfall_rows(grouped: GroupedScores) -> pl.DataFrame:
    """Return the `rows` table: the rows read, those excluded for each reason, and those used."""
    segment_counts, exclusions = grouped.segment_counts, grouped.exclusions.values()
    steps = [*(exclusion.row_status for exclusion in exclusions), RowStatus.USED]
    rows = segment_counts.rows[steps]
    cases = np.append(segment_counts.excluded[0], segment_counts.cases).astype(np.int64)[steps]
    return pl.DataFrame(
        {
            "score": grouped.score,
            **dict.fromkeys(("by", "segment"), pl.Series([None] * (len(steps) + 1), dtype=pl.String)),
            "step": ["Read", *(exclusion.step for exclusion in exclusions), "Used"],
            "rows": [rows.sum(), *rows],
            "cases": [cases.sum(), *cases],
        }
    )

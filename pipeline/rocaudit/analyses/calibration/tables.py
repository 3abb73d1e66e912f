"""The `calibration` table of predicted and observed rates by grade, and the `grades` table of observed rates."""

import numpy as np
import polars as pl

from rocaudit.analyses.calibration.pd_upper_bound import add_upper_bound
from rocaudit.analyses.exposure.tables import sum_band_exposure
from rocaudit.checks.multiple_testing import add_adjusted_p
from rocaudit.dataset.binned_scores import BinnedScores, compute_share_columns, get_additive_columns
from rocaudit.dataset.grades import NO_GRADE
from rocaudit.dataset.grouped_scores import GroupedScores, Sums
from rocaudit.dataset.nested_rows import create_null_names, interleave_totals_and_parts
from rocaudit.engines.aggregates import Array, divide_or_nan, sum_by_index
from rocaudit.stats import calibration, effective_size


def build_calibration_rows(binned: BinnedScores) -> pl.DataFrame:
    """Return each segment's total row, followed by its grades from the safest or, without grades, its deciles."""
    grouped = binned.grouped
    if binned.is_graded:
        bands = binned.grades
    else:
        bands = binned.deciles.with_columns(grade=pl.format("decile {}", 10 - pl.col("band")))
    segment, segment_count = bands["segment"].to_numpy(), len(grouped.segment_counts)
    low, high = bands["low"].to_numpy(), bands["high"].to_numpy()
    sums = get_additive_columns(bands)
    totals = {name: sum_by_index(segment, values, segment_count) for name, values in sums.items()}
    lowest, highest = np.full(segment_count, np.inf), np.full(segment_count, -np.inf)
    np.minimum.at(lowest, segment, low)
    np.maximum.at(highest, segment, high)
    if grouped.settings.cluster:
        sums |= binned.clustered_grades if binned.is_graded else binned.clustered_deciles
        totals |= binned.clustered_segments

    grade_metrics = _compute_metrics(grouped, sums, low, high)
    total_metrics = _compute_metrics(grouped, totals, lowest, highest)
    hosmer_lemeshow_terms = calibration.compute_hosmer_lemeshow_terms(
        grade_metrics["n"], grade_metrics["n_pos"], grade_metrics["mean_pd"]
    )
    is_tested = ~calibration.is_degenerate(grade_metrics["n"], grade_metrics["n_pos"], grade_metrics["mean_pd"])
    group_counts = np.bincount(segment[is_tested], minlength=segment_count)
    test_statistics = calibration.compute_segment_statistics(
        totals, sum_by_index(segment, hosmer_lemeshow_terms, segment_count), group_counts, grouped.settings.independent
    )

    no_grade = create_null_names(segment_count)
    segment_columns = {
        "grade": no_grade,
        **total_metrics,
        "rises": no_grade.cast(pl.Int8).cast(pl.Boolean),
        **test_statistics,
    }
    grade_columns = {
        "grade": bands["grade"],
        **grade_metrics,
        "rises": _compute_monotonicity(bands, grade_metrics["default_rate"]),
    }
    if grouped.credit.exposure:
        segment_amounts, grade_amounts = sum_band_exposure(binned, bands)
        segment_columns, grade_columns = segment_columns | segment_amounts, grade_columns | grade_amounts
    rows = interleave_totals_and_parts(grouped, segment_columns, grade_columns, segment)
    rows = add_upper_bound(rows, grouped.settings.level, after="ci_high")
    return add_adjusted_p(rows, rows["binomial_p"].to_numpy(), after="binomial_p")


def _compute_monotonicity(bands: pl.DataFrame, rates: Array) -> pl.Series:
    """Return whether each grade's rate exceeds the previous grade's in the same segment."""
    rate = pl.when(pl.col("grade") != NO_GRADE).then(pl.Series(rates, nan_to_null=True))
    has_previous_grade = pl.col("segment") == pl.col("segment").shift()
    return bands.select(pl.when(has_previous_grade).then(rate > rate.shift() * (1 + 1e-12))).to_series()


def _compute_metrics(grouped: GroupedScores, sums: Sums, low: Array, high: Array) -> dict[str, Array]:
    settings = grouped.settings
    cases, weight = sums["n_pos"] + sums["n_neg"], sums["pos"] + sums["neg"]
    # A mean lies within its values; clipping makes a grade with one PD report exactly that.
    pd = np.minimum(np.maximum(divide_or_nan(sums["p1"], weight), low), high)

    design_effect = np.ones(len(pd))
    if settings.cluster:
        design_effect = effective_size.compute_prediction_design_effect(sums)
    if settings.weight:
        effective_count, effective_positive_count = effective_size.compute_effective_counts(
            sums, effective_size.compute_equivalent_weights(sums)[0] * design_effect
        )
        binomial_p = effective_size.compute_weighted_binomial_tail(sums, pd, design_effect)
    else:
        effective_count, effective_positive_count = effective_size.compute_effective_counts(sums, design_effect)
        binomial_p = calibration.compute_binomial_upper_tail(effective_count, effective_positive_count, pd)
    rate_low, rate_high = calibration.compute_jeffreys_interval(
        effective_count, effective_positive_count, settings.level
    )
    tests = {
        "ci_low": rate_low,
        "ci_high": rate_high,
        "jeffreys_p": calibration.compute_jeffreys_p(effective_count, effective_positive_count, pd),
    }

    metrics = {
        "n": cases.astype(np.int64),
        "n_pos": sums["n_pos"].astype(np.int64),
        "n_neg": sums["n_neg"].astype(np.int64),
        "n_certain": sums["n_certain"].astype(np.int64),
        "mean_pd": pd,
        "default_rate": divide_or_nan(sums["pos"], weight),
    }
    if not settings.independent:
        metrics |= {"n_effective": effective_count, "n_pos_effective": effective_positive_count}
    is_degenerate = calibration.is_degenerate(effective_count, effective_positive_count, pd)
    tests["jeffreys_p"] = np.where(is_degenerate, np.nan, tests["jeffreys_p"])
    binomial_p = np.where(is_degenerate, np.nan, binomial_p)
    for name, values in (tests | {"binomial_p": binomial_p}).items():
        metrics[name] = np.where(effective_count > 0, values, np.nan)
    return metrics


def build_grade_rows(binned: BinnedScores) -> pl.DataFrame:
    grouped, bands = binned.grouped, binned.grades
    columns = {"grade": bands["grade"], **compute_share_columns(grouped, bands)}
    if not grouped.settings.independent:
        sums, weight = get_additive_columns(bands), np.ones(bands.height)
        if grouped.settings.weight:
            weight = divide_or_nan(sums["w2"], sums["pos"] + sums["neg"])
        if grouped.settings.cluster:
            weight = weight * effective_size.compute_rate_design_effect(sums | binned.clustered_grades)
        columns["n_effective"], columns["n_pos_effective"] = effective_size.compute_effective_counts(sums, weight)
    return add_upper_bound(
        grouped.build_frame(columns, bands["segment"].to_numpy()), grouped.settings.level, after="rate"
    )

"""The `stability` table, and the `psi` and `psi_tails` tables of each band's contribution to the PSI."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from rocaudit.analyses.base import Tables
from rocaudit.analyses.exposure.tables import compute_exposure_concentration, sum_segment_exposure
from rocaudit.analyses.population.tables import compute_grade_shares, sum_squared_shares
from rocaudit.analyses.stability.score_drift import SampleSizes, ScoreDrift, compute_grade_psi
from rocaudit.analyses.stability.segment_mix import build_mix_rows
from rocaudit.checks.policy_overrides import get_stated_baselines
from rocaudit.dataset.baseline import BaselineAlignment
from rocaudit.dataset.binned_scores import BinnedScores
from rocaudit.dataset.grades import NO_GRADE
from rocaudit.dataset.grouped_scores import GroupedScores
from rocaudit.dataset.segment_status import combine_statuses
from rocaudit.engines.aggregates import Array, divide_or_nan
from rocaudit.results.arrays import convert_to_integer_series, get_effective_class_sizes, get_float_array
from rocaudit.stats import normal, stability


def build_stability_tables(
    binned: BinnedScores, current_tables: Mapping[str, pl.DataFrame], alignment: BaselineAlignment
) -> Tables:
    """Return `stability` and, where they apply, `psi`, `psi_tails` and `mix` for one score and breakdown.

    `current_tables` has the breakdown's `population` rows and, if there are outcomes, its `auc` rows.
    """
    grouped, population = binned.grouped, current_tables["population"]
    auc_rows = current_tables.get("auc", population.select("n"))
    baseline_population = alignment.align_to_segments("population")
    baseline_rows = _get_baseline_auc_rows(grouped, population, alignment)
    sizes = SampleSizes(
        n=get_float_array(population, "n"),
        baseline_n=get_float_array(baseline_population, "n"),
        effective=get_float_array(population, "n_effective"),
        baseline_effective=get_float_array(baseline_population, "n_effective"),
    )
    baseline_count = get_float_array(baseline_rows if "n" in baseline_rows else baseline_population, "n")

    tables: Tables = {}
    unknown = np.full(population.height, np.nan)
    drift = dict.fromkeys(("psi", "psi_p", "psi_p_cautious", "psi_tails", "psi_tails_p", "auc_expected"), unknown)
    if alignment.has_table("profile"):
        tables, drift = _compute_drift(binned, alignment, sizes, get_float_array(baseline_rows, "auc"))
    ranking = _compare_auc(auc_rows, baseline_rows, alignment.baseline.stated_auc is not None)
    columns = {
        "n": auc_rows["n"],
        "n_baseline": convert_to_integer_series(baseline_count, is_known=sizes.baseline_n > 0),
        "n_scored": population["n"],
        "n_scored_baseline": convert_to_integer_series(sizes.baseline_n),
        **drift,
        **ranking,
        "auc_mix": np.where(np.isnan(ranking["auc"]), np.nan, drift["auc_expected"] - ranking["auc_baseline"]),
        "auc_decay": ranking["auc"] - drift["auc_expected"],
    }
    if "auc" in current_tables and "n_pos" in baseline_rows:
        columns["rate"] = divide_or_nan(grouped.segment_counts.pos, grouped.segment_counts.weight)
        columns["n_effective"] = grouped.segment_counts.cases * divide_or_nan(sizes.effective, sizes.n)
        columns["n_pos_effective_baseline"] = get_effective_class_sizes(baseline_rows)[0]
    if grouped.scale and grouped.is_champion:
        columns |= _compute_concentration(binned, alignment)
    if grouped.credit.exposure and not grouped.credit.realised:
        columns["exposure"] = sum_segment_exposure(grouped.population)
    columns["status"] = _compute_status(grouped, auc_rows, baseline_rows, sizes, alignment)
    tables["stability"] = grouped.build_frame(columns)

    if grouped.breakdown.keys and alignment.has_table("population") and not alignment.is_dated:
        gone = alignment.add_segment_index("population").filter(pl.col("segment_index").is_null(), pl.col("n") > 0)
        tables["stability"] = pl.concat(
            [tables["stability"], _build_gone_rows(grouped, gone, alignment)], how="diagonal"
        )
        if grouped.is_champion:
            tables["mix"] = build_mix_rows(grouped, population, baseline_population, gone)
    return tables


def _get_baseline_auc_rows(
    grouped: GroupedScores, population: pl.DataFrame, alignment: BaselineAlignment
) -> pl.DataFrame:
    """Return the baseline's `auc` row for each segment."""
    if alignment.baseline.stated_auc is None:
        return alignment.align_to_segments("auc")
    return pl.DataFrame(
        {"auc": get_stated_baselines(alignment.baseline.stated_auc, grouped.settings.policy, population)}
    )


def _compute_drift(
    binned: BinnedScores, alignment: BaselineAlignment, sizes: SampleSizes, baseline_auc: Array
) -> tuple[Tables, dict[str, Array]]:
    """Return the PSI tables and the drift columns of `stability`.

    The PSI is over the champion's grades if both samples have them, and otherwise over the baseline's deciles.
    """
    grouped, drift = binned.grouped, ScoreDrift(binned, alignment, sizes)
    decile_psi, tails = drift.compute_decile_psi(), drift.compute_tails_psi()
    psi, columns = decile_psi, {}
    if grouped.scale and grouped.is_champion and alignment.has_table("grade_mix"):
        psi, columns = compute_grade_psi(binned, alignment, sizes), {"psi_score": decile_psi.total}
    columns = {
        "psi": psi.total,
        "psi_p": psi.p,
        "psi_p_cautious": psi.cautious_p,
        **columns,
        "psi_tails": tails.total,
        "psi_tails_p": tails.cautious_p,
        **drift.compute_expectations(baseline_auc),
    }
    # Keep a segment's tail bands only if its tail PSI is significant. The overall bands are always kept.
    is_kept = pl.Series((tails.cautious_p < 0.05) | (not grouped.breakdown.keys)).gather(tails.bands["segment_index"])
    return {"psi": psi.build_rows(grouped), "psi_tails": tails.build_rows(grouped).filter(is_kept)}, columns


def _get_auc_estimate(rows: pl.DataFrame) -> stability.Estimate:
    unknown = np.full(rows.height, np.nan)
    positive_count, negative_count = get_effective_class_sizes(rows) if "n_pos" in rows else (unknown, unknown)
    return get_float_array(rows, "auc"), get_float_array(rows, "se"), positive_count, negative_count


def _compare_auc(current: pl.DataFrame, baseline: pl.DataFrame, is_stated: bool) -> dict[str, Array]:
    auc, se = get_float_array(current, "auc"), get_float_array(current, "se")
    baseline_auc, baseline_se = get_float_array(baseline, "auc"), get_float_array(baseline, "se")
    z = stability.compute_shortfall_z(auc, baseline_auc, se)
    columns = {
        "auc": auc,
        "se": se,
        "auc_baseline": baseline_auc,
        "se_baseline": baseline_se,
        "gini_drop": stability.compute_gini_drop(auc, baseline_auc),
        "drop_z": z,
        "drop_p": normal.compute_upper_tail(z),
        "drop_p_unpaired": normal.compute_upper_tail(
            stability.compute_shortfall_z(auc, baseline_auc, np.hypot(se, baseline_se))
        ),
        "drop_z_cautious": stability.compute_conservative_shortfall_z(
            _get_auc_estimate(current), _get_auc_estimate(baseline)
        ),
    }
    if "auc_grade" in current:
        grade_auc = get_float_array(current, "auc_grade")
        baseline_grade_auc = baseline_auc if is_stated else get_float_array(baseline, "auc_grade")
        columns |= {
            "auc_grade": grade_auc,
            "auc_grade_baseline": baseline_grade_auc,
            "drop_p_grade": normal.compute_upper_tail(
                stability.compute_shortfall_z(grade_auc, baseline_grade_auc, get_float_array(current, "se_grade"))
            ),
        }
    return columns


def _compute_status(
    grouped: GroupedScores,
    current: pl.DataFrame,
    baseline_rows: pl.DataFrame,
    sizes: SampleSizes,
    alignment: BaselineAlignment,
) -> pl.Series:
    """Return each segment's status: "new", "gone", or the worse of the two samples' statuses."""
    if "status" not in current:
        min_size = np.fmin(sizes.effective, sizes.baseline_effective)
        status = np.select([min_size == 0, min_size < grouped.settings.min_class], ["undefined", "thin"], "ok")
    elif "status" in baseline_rows:
        status = combine_statuses(current["status"], baseline_rows["status"].fill_null("ok")).to_numpy()
    else:
        status = current["status"].to_numpy()
    if alignment.baseline.stated_auc is None:
        is_in_baseline = sizes.baseline_n > 0
        is_new = ~is_in_baseline & (sizes.n > 0)
        is_gone = is_in_baseline & (sizes.n == 0) & (not alignment.is_dated)
        status = np.select([is_new, is_gone], ["new", "gone"], status)
    return pl.Series(status.tolist(), dtype=pl.String)


def _build_gone_rows(grouped: GroupedScores, gone: pl.DataFrame, alignment: BaselineAlignment) -> pl.DataFrame:
    """Return the `stability` rows of the segments that only the baseline has."""
    rows = gone.select("segment", n_baseline="n", n_scored_baseline="n")
    if alignment.has_table("auc"):
        auc_rows = alignment.add_segment_index("auc").select(
            "segment", n_baseline="n", auc_baseline="auc", se_baseline="se"
        )
        rows = rows.drop("n_baseline").join(auc_rows, "segment", "left", nulls_equal=True, maintain_order="left")
    return rows.with_columns(
        *(pl.lit(0, pl.Int64).alias(name) for name in ("n", "n_scored", "n_excluded", *grouped.exclusions)),
        score=pl.lit(grouped.score),
        by=pl.lit(grouped.breakdown.name, pl.String),
        status=pl.lit("gone"),
    )


def _compute_concentration(binned: BinnedScores, alignment: BaselineAlignment) -> dict[str, Array]:
    scale, segment_count = binned.grouped.scale, len(binned.grouped.segment_counts)
    assert scale
    names, baseline_squares = set(scale.names), np.full(segment_count, np.nan)
    if alignment.has_table("grade_mix"):
        mix = alignment.add_segment_index("grade_mix")
        names = (names | set(mix["grade"])) - {NO_GRADE}
        baseline_squares = sum_squared_shares(mix, segment_count)
    current_squares = sum_squared_shares(compute_grade_shares(binned.population), segment_count)
    grade_count = np.full(segment_count, max(len(names), 1))
    columns = {
        "n_grades": grade_count,
        "concentration": stability.compute_concentration(current_squares, grade_count),
        "concentration_baseline": stability.compute_concentration(baseline_squares, grade_count),
        "concentration_p": stability.compute_concentration_p(current_squares, baseline_squares, grade_count),
    }
    if binned.grouped.credit.exposure:
        columns["concentration_exposure"] = compute_exposure_concentration(binned.grouped.population, len(names))
    return columns

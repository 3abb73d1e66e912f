"""The `backtest` table of an LGD or CCF model, and `backtest_matrix`, its crosstab of estimated and realised
classes.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from rocaudit.analyses.backtest.classes import BacktestClasses, build_classes
from rocaudit.analyses.exposure.tables import sum_exposure_cells
from rocaudit.checks.policy_overrides import get_stated_baselines
from rocaudit.dataset.baseline import Baseline, BaselineAlignment
from rocaudit.dataset.grouped_scores import GroupedScores
from rocaudit.dataset.loader import Dataset
from rocaudit.dataset.nested_rows import allocate_matrices, create_null_names, interleave_totals_and_parts
from rocaudit.engines.aggregates import Array, divide_or_nan, sum_by_index
from rocaudit.results.arrays import convert_to_integer_series, get_float_array
from rocaudit.runtime.logging import track_progress
from rocaudit.stats import backtest, normal, stability

type Sums = Mapping[str, Array]


def build_backtest_tables(
    dataset: Dataset, breakdown_scores: list[GroupedScores], baseline: Baseline | None
) -> dict[str, pl.DataFrame]:
    classes = build_classes(dataset)
    tests, matrices = [], []
    for grouped in track_progress(breakdown_scores, "Back-testing"):
        cells = _sum_cells(grouped, classes)
        counts = _build_count_matrices(grouped, cells, classes)
        tests.append(_build_test_rows(grouped, cells, counts, classes, baseline))
        matrices.append(_build_matrix_rows(grouped, counts, classes))
    return {"backtest": pl.concat(tests), "backtest_matrix": pl.concat(matrices)}


def _sum_cells(grouped: GroupedScores, classes: BacktestClasses) -> pl.DataFrame:
    """Return the sums by `segment`, `pool`, `estimate_bin` and `realised_class`."""
    estimate, realised = grouped.query.score, classes.realised.expression
    error = replace(realised, minus=estimate.field)
    products = {"estimate": [estimate], "error": [error], "squares": [error, error]}
    binnings = list(dict.fromkeys([classes.pool, classes.estimate, classes.realised]))
    (cells,) = grouped.engine.compute_crosstabs(grouped.query, [binnings], products)
    return cells.select(
        "segment",
        *products,
        n="n_neg",
        pool="bin_0",
        estimate_bin=f"bin_{binnings.index(classes.estimate)}",
        realised_class=f"bin_{binnings.index(classes.realised)}",
    )


def _build_count_matrices(grouped: GroupedScores, cells: pl.DataFrame, classes: BacktestClasses) -> Array:
    """Return the case counts, indexed by segment, estimate class and realised class."""
    counts = allocate_matrices(grouped, len(classes.estimate_names), len(classes.realised_names))
    estimated = classes.estimate_class[cells["estimate_bin"].to_numpy()]
    np.add.at(
        counts, (cells["segment"].to_numpy(), estimated, cells["realised_class"].to_numpy()), cells["n"].to_numpy()
    )
    return counts


def _sum_pools(grouped: GroupedScores, cells: pl.DataFrame, classes: BacktestClasses) -> pl.DataFrame:
    """Return the sums by segment and pool, with each segment's pools ordered by increasing estimate."""
    key = ["segment", "pool"]
    pools = cells.group_by(key).agg(pl.sum("n", "estimate", "error", "squares"))
    if grouped.credit.exposure:
        factors = {"exposure_estimate": [grouped.query.score], "exposure_realised": [classes.realised.expression]}
        amounts = sum_exposure_cells(grouped, [classes.pool], factors).select(
            "segment", "exposure", *factors, pool="bin_0"
        )
        pools = pools.join(amounts, key, "left")
    rank = np.zeros(classes.pool.size, np.intp)
    rank[classes.pool_order] = np.arange(len(classes.pool_order))
    return pools[np.lexsort((rank[pools["pool"].to_numpy()], pools["segment"].to_numpy()))]


def _build_test_rows(
    grouped: GroupedScores, cells: pl.DataFrame, counts: Array, classes: BacktestClasses, baseline: Baseline | None
) -> pl.DataFrame:
    settings, segment_count = grouped.settings, len(grouped.segment_counts)
    pools = _sum_pools(grouped, cells, classes)
    segment = pools["segment"].to_numpy()
    sums = {column.name: column.to_numpy() for column in pools.drop("segment", "pool")}
    totals = {name: sum_by_index(segment, values, segment_count) for name, values in sums.items()}

    gauc, se = backtest.compute_generalised_auc(counts)
    low, high = backtest.compute_gauc_interval(gauc, se, totals["n"], settings.level)
    segment_columns = {
        "pool": create_null_names(segment_count),
        **_compute_bias_columns(totals),
        "gauc": gauc,
        "se": se,
        "ci_low": low,
        "ci_high": high,
    }
    if baseline:
        segment_columns |= _compare_with_baseline(grouped, BaselineAlignment(baseline, grouped), gauc, se)
    segment_columns["status"] = _compute_status(totals["n"], settings.min_class)
    names = pl.Series(classes.pool_names, dtype=pl.String).gather(pools["pool"])
    pool_columns = {
        "pool": names,
        **_compute_bias_columns(sums),
        "status": _compute_status(sums["n"], settings.min_class),
    }
    return interleave_totals_and_parts(grouped, segment_columns, pool_columns, segment)


def _compute_bias_columns(sums: Sums) -> dict[str, Array]:
    case_count = sums["n"]
    mean_error = divide_or_nan(sums["error"], case_count)
    deviation = backtest.compute_error_deviation(case_count, sums["error"], sums["squares"])
    t_statistic, p_value = backtest.compute_t_test(case_count, mean_error, deviation)
    columns = {
        "n": case_count.astype(np.int64),
        "mean_estimate": divide_or_nan(sums["estimate"], case_count),
        "mean_realised": divide_or_nan(sums["estimate"] + sums["error"], case_count),
        "mean_error": mean_error,
        "sd_error": deviation,
        "t": t_statistic,
        "p_value": p_value,
    }
    if "exposure" in sums:
        columns |= {
            "exposure": sums["exposure"],
            "weighted_estimate": divide_or_nan(sums["exposure_estimate"], sums["exposure"]),
            "weighted_realised": divide_or_nan(sums["exposure_realised"], sums["exposure"]),
        }
    return columns


def _compute_status(case_count: Array, min_cases: int) -> pl.Series:
    return pl.Series(
        np.select([case_count < 2, case_count < min_cases], ["undefined", "thin"], "ok").tolist(), dtype=pl.String
    )


def _compare_with_baseline(
    grouped: GroupedScores, alignment: BaselineAlignment, gauc: Array, se: Array
) -> dict[str, Array | pl.Series]:
    """Return the columns of the ECB's test, which treats the baseline's generalised AUC as exact.

    A stated baseline applies to the overall row, and to segments whose policy override states one.
    """
    baseline_rows = alignment.align_to_segments("backtest")  # a segment's first row is its total
    baseline_gauc = get_float_array(baseline_rows, "gauc")
    if alignment.baseline.stated_auc is not None:
        baseline_gauc = get_stated_baselines(
            alignment.baseline.stated_auc, grouped.settings.policy, grouped.build_frame({})
        )
    z_score = stability.compute_shortfall_z(gauc, baseline_gauc, se)
    return {
        "n_baseline": convert_to_integer_series(get_float_array(baseline_rows, "n")),
        "gauc_baseline": baseline_gauc,
        "se_baseline": get_float_array(baseline_rows, "se"),
        "gauc_drop": stability.compute_gini_drop(gauc, baseline_gauc),
        "drop_z": z_score,
        "drop_p": normal.compute_upper_tail(z_score),
    }


def _build_matrix_rows(grouped: GroupedScores, counts: Array, classes: BacktestClasses) -> pl.DataFrame:
    """Return every cell of the overall matrix, or the non-empty cells of each segment's."""
    is_included = counts > 0 if grouped.breakdown.keys else np.full(counts.shape, True)
    segment, estimated, realised = np.nonzero(is_included)
    columns = {
        "estimated": pl.Series(classes.estimate_names, dtype=pl.String).gather(estimated),
        "realised": pl.Series(classes.realised_names, dtype=pl.String).gather(realised),
        "n": counts[is_included].astype(np.int64),
        "share": divide_or_nan(counts, counts.sum(axis=2, keepdims=True))[is_included],
    }
    return grouped.build_frame(columns, segment)

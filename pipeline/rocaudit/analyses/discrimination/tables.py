"""The `auc` table."""

from functools import partial

import numpy as np
import polars as pl

from rocaudit.analyses.discrimination.bootstrap import compute_bootstrap_bounds, validate_bootstrap_size
from rocaudit.analyses.discrimination.pooled import compute_pooled_columns
from rocaudit.analyses.exposure.tables import sum_segment_exposure
from rocaudit.dataset.grouped_scores import GroupedScores, Sums, VertexReducer
from rocaudit.dataset.segment_status import compute_status, get_class_sizes
from rocaudit.engines.aggregates import RocVertexBatch, SegmentCounts
from rocaudit.engines.base import Constraint, ValueExpression
from rocaudit.errors import quote_value
from rocaudit.messages import OptionName
from rocaudit.runtime.logging import log
from rocaudit.stats import auc as stats_auc
from rocaudit.stats import bootstrap, curves, intervals, significance, variance


def build_auc_rows(grouped: GroupedScores, extra_reducers: tuple[VertexReducer, ...] = ()) -> pl.DataFrame:
    """Return the `auc` row of each segment. `extra_reducers` run in the same pass over the ROC vertices."""
    settings, segment_counts = grouped.settings, grouped.segment_counts
    positive_count, negative_count = segment_counts.n_pos, segment_counts.n_neg
    reducers: dict[str, VertexReducer] = {"ranking": stats_auc.compute_auc_sums}
    if settings.independent:
        reducers |= {"delong": variance.compute_delong_sums, "ties": significance.compute_tie_sums}
    if not grouped.breakdown.keys and not grouped.query.score.encoding:
        reducers["decisions"] = _count_non_binary_vertices
    if settings.max_fpr:
        reducers["partial"] = partial(curves.compute_partial_area_sums, settings.max_fpr)
    if settings.interval == "bootstrap":
        validate_bootstrap_size(grouped)
        reducers["counts"] = bootstrap.count_at_vertices
    sums = dict(zip(reducers, grouped.reduce_vertices(*reducers.values(), *extra_reducers)))
    if "decisions" in sums:
        _warn_binary_scores(grouped, sums["decisions"])
    statistics = stats_auc.AucStatistics(sums["ranking"], segment_counts)
    auc, unavailable = statistics.auc, np.full(len(segment_counts), np.nan)
    u = unavailable if settings.weight else statistics.u

    if settings.independent:
        auc_variance, effective_sizes = (
            variance.compute_delong_variance(sums["delong"], segment_counts, u),
            (positive_count, negative_count),
        )
    else:
        auc_variance = variance.compute_obuchowski_variance(grouped.placements, auc)
        effective_sizes = variance.compute_effective_sizes(grouped.placements, bool(settings.weight))
    se = auc_variance.se
    if settings.interval == "wald":
        low, high = intervals.compute_wald_interval(auc, se, settings.level)
    else:
        low, high = intervals.compute_default_interval(auc, auc_variance, *effective_sizes, settings.level)
    if settings.interval == "bootstrap":
        # With no variance every resample is the same, so the default interval stays.
        low, high = np.where(se > 0, compute_bootstrap_bounds(grouped, sums["counts"], se > 0), (low, high))

    se_hanley_mcneil = p_value = unavailable
    if settings.independent:
        se_hanley_mcneil = variance.compute_hanley_mcneil_error(auc, positive_count, negative_count)
        p_value = significance.compute_mann_whitney_p(
            u, positive_count, negative_count, significance.compute_tie_term(sums["ties"])
        )
    columns = {
        **get_class_sizes(grouped),
        "rank_sum": u + stats_auc.compute_min_rank_sum(positive_count),
        "u": u,
        "auc": auc,
        "se": se,
        "se_hanley_mcneil": se_hanley_mcneil,
        "ci_low": low,
        "ci_high": high,
        **statistics.build_columns(),
        "p_value": p_value,
        "interpretation": pl.Series(stats_auc.interpret_auc(auc), dtype=pl.String),
        "status": compute_status(grouped, None if settings.independent else grouped.placements),
    }
    if not settings.independent:
        columns |= {"n_pos_effective": effective_sizes[0], "n_neg_effective": effective_sizes[1]}
    if settings.max_fpr:
        columns |= dict(
            zip(("pauc", "pauc_mcclish"), curves.compute_partial_auc(sums["partial"], segment_counts, settings.max_fpr))
        )
    return grouped.build_frame(columns)


def build_graded_auc_rows(grouped: GroupedScores, extra_reducers: tuple[VertexReducer, ...] = ()) -> pl.DataFrame:
    """Return the `auc` rows with the pooled AUC, the exposure and the champion's AUC of --grade, where requested."""
    rows = _add_pooled_columns(build_auc_rows(grouped, extra_reducers), grouped)
    if grouped.credit.exposure:
        rows = rows.with_columns(exposure=sum_segment_exposure(grouped))
    if not (grouped.scale and grouped.settings.grade):
        return rows
    names = [name for name in ("auc", "se", "auc_pooled", "se_pooled") if name in rows]
    if not grouped.is_champion:
        return rows.with_columns(pl.lit(None, pl.Float64).alias(f"{name}_grade") for name in names)
    grade_scores = grouped.replace_query(score=grouped.scale.expression, required_values=(grouped.query.score,))
    grade_rows = _add_pooled_columns(build_auc_rows(grade_scores), grade_scores)
    if not grouped.breakdown.keys and (grade_rows["auc"][0] or 0.5) < 0.5 < (rows["auc"][0] or 0.5):
        log.warning(
            t"The grades rank backward, though the score does not. List them safest first with {OptionName('grades')}"
        )
    return rows.with_columns(grade_rows[name].alias(f"{name}_grade") for name in names)


def _add_pooled_columns(rows: pl.DataFrame, grouped: GroupedScores) -> pl.DataFrame:
    if not grouped.credit.period:
        return rows
    return rows.hstack(pl.DataFrame(compute_pooled_columns(grouped), nan_to_null=True))


def _count_non_binary_vertices(vertices: RocVertexBatch, segment_counts: SegmentCounts) -> Sums:
    is_non_binary = len(vertices.score) > 2 or not np.isin(np.abs(vertices.score), (0, 1)).all()
    return {"is_non_binary": np.array([is_non_binary])}


def _warn_binary_scores(grouped: GroupedScores, sums: Sums) -> None:
    """Log a warning if the score column contains only 0 and 1.

    The positives' scores in `sums` rule out nearly every column, so only the remaining ones are scanned again.
    """
    if sums["is_non_binary"].any() or not grouped.segment_counts.n_pos.any():
        return
    (constraint_result,) = grouped.engine.check_constraints(
        [Constraint(ValueExpression(grouped.query.score.field), (0, 1), is_integer=True)]
    )
    if not constraint_result.violation_count and constraint_result.max_value == 1:
        log.warning(
            "%s contains only 0 and 1, so it is probably a predicted class and not a score. "
            "Its AUC is then the mean of sensitivity and specificity; use the underlying score column instead",
            quote_value(grouped.score),
        )

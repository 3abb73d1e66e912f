"""The columns that --pool-over adds to the `auc` table."""

import numpy as np

from rocaudit.dataset.grouped_scores import GroupedScores
from rocaudit.engines.aggregates import Array, RocVertexBatch
from rocaudit.errors import InputError, quote_value
from rocaudit.messages import OptionName
from rocaudit.stats import auc as stats_auc
from rocaudit.stats import pooling, variance


def compute_pooled_columns(grouped: GroupedScores) -> dict[str, Array]:
    """Return `auc_pooled` and `se_pooled` for each segment. `se_pooled` is NaN under weights or clusters."""
    segment_counts = grouped.segment_counts
    auc = se = np.full(len(segment_counts), np.nan)
    if segment_counts.pos.any():
        vertices = _compute_pooled_vertices(grouped)
        statistics = stats_auc.AucStatistics(stats_auc.compute_auc_sums(vertices, segment_counts), segment_counts)
        auc = statistics.auc
        if grouped.settings.independent:
            se = variance.compute_delong_variance(
                variance.compute_delong_sums(vertices, segment_counts), segment_counts, statistics.u
            ).se
    return {"auc_pooled": auc, "se_pooled": se}


def _compute_pooled_vertices(grouped: GroupedScores) -> RocVertexBatch:
    period, segment_counts = grouped.credit.period, grouped.segment_counts
    assert period
    by_period = grouped.replace_query(keys=(*grouped.query.keys, period))
    segment, period_code = np.divmod(by_period.segment_counts.numbers, period.size)
    groups = pooling.PeriodGroups(by_period.segment_counts, segment_counts.numbers.searchsorted(segment), period_code)

    # A continuous score has as many levels as rows, but few of them are ROC vertices.
    (auc_sums,) = grouped.reduce_vertices(stats_auc.compute_auc_sums)
    is_untied = grouped.query.row_schema.is_plain and not auc_sums["negative_ties"].any()
    if is_untied and period.size * segment_counts.pos.sum() <= 2 * grouped.engine.row_count:
        (vertex_ranks,) = by_period.reduce_vertices(pooling.extract_vertex_ranks)
        return pooling.pool_vertices(vertex_ranks, groups)
    try:
        levels = grouped.engine.get_score_levels(by_period.query)
    except InputError:
        raise InputError(
            t"{OptionName('pool_over')} needs every distinct value of {quote_value(grouped.score)} in each period, "
            t"and there are too many to fit in memory. Pool the grades instead, round the score in a "
            t"{OptionName('query')}, or raise {OptionName('memory_limit')}."
        ) from None
    return pooling.pool_levels(levels, groups)

"""Breakdown keys that bin a numeric column, such as age:decile or age:25/40/60."""

import numpy as np
import polars as pl

from rocaudit.config.names import normalize_name
from rocaudit.dataset.bin_edges import BinDefinitions, format_band_names
from rocaudit.dataset.read_plan import GroupKey
from rocaudit.dataset.segments import KeyColumn
from rocaudit.engines.base import CategoryEncoding, Engine, ScoreQuery, ValueExpression
from rocaudit.engines.edges import compute_quantile_edges


def get_quantile_name(group_key: GroupKey) -> str:
    """Return the name under which a baseline stores the edges of `group_key`, such as "age:10"."""
    return f"{normalize_name(group_key.field.column)}:{group_key.quantile_count}"


def build_binned_key(
    group_key: GroupKey, engine: Engine, population_query: ScoreQuery, baseline_bins: BinDefinitions
) -> KeyColumn:
    """Bin the column of `group_key`. Quantile edges come from `baseline_bins` if present, so that segments are
    comparable.
    """
    if group_key.edges:
        edges = np.array(group_key.edges)
    elif get_quantile_name(group_key) in baseline_bins.key_edges:
        edges = baseline_bins.key_edges[get_quantile_name(group_key)]
    else:
        (histogram,) = engine.compute_quantile_histograms(
            population_query, [ValueExpression(group_key.field)], group_key.quantile_count
        )
        edges = compute_quantile_edges(histogram, group_key.quantile_count)
    names = pl.Series([*format_band_names(edges), None], dtype=pl.String)
    encoding = CategoryEncoding(group_key.field, pl.Series(dtype=pl.String), np.arange(len(names)), len(names), edges)
    return KeyColumn(encoding, names)

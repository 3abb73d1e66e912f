"""Class sizes of each segment, and its status: ok, thin (under `min_class` cases in a class) or undefined."""

import numpy as np
import polars as pl

from rocaudit.dataset.grouped_scores import GroupedScores
from rocaudit.engines.aggregates import Array, Placements
from rocaudit.stats import variance

_STATUSES = pl.Series(["ok", "thin", "undefined"])
_OK, _THIN, _UNDEFINED = range(3)


def get_class_sizes(grouped: GroupedScores) -> dict[str, Array]:
    positive_count, negative_count = (
        grouped.segment_counts.n_pos.astype(np.int64),
        grouped.segment_counts.n_neg.astype(np.int64),
    )
    return {"n": positive_count + negative_count, "n_pos": positive_count, "n_neg": negative_count}


def compute_status(grouped: GroupedScores, placements: Placements | None) -> pl.Series:
    segment_counts = grouped.segment_counts
    sizes = (
        variance.compute_effective_sizes(placements, bool(grouped.settings.weight))
        if placements
        else (segment_counts.n_pos, segment_counts.n_neg)
    )
    status_codes = np.where(np.minimum(*sizes) < grouped.settings.min_class, _THIN, _OK)
    status_codes[~segment_counts.has_both_classes] = _UNDEFINED
    return _STATUSES[status_codes]


def combine_statuses(*statuses: pl.Series) -> pl.Series:
    """Return the most restrictive of `statuses` in each row."""
    ranks = [status.cast(pl.Enum(_STATUSES)).to_physical().to_numpy() for status in statuses]
    return _STATUSES.gather(np.max(ranks, axis=0).astype(np.intp))

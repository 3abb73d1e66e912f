"""Match a policy's overrides to table rows."""

import numpy as np
import polars as pl

from rocaudit.config.names import resolve_name
from rocaudit.config.policy import Override, Policy
from rocaudit.dataset.segments import normalize_segment_names
from rocaudit.engines.aggregates import Array


def match_override(override: Override, rows: pl.DataFrame) -> Array:
    """Return a mask of the `rows` that `override` applies to."""
    is_matched = rows["by"] == resolve_name(override.by, rows["by"].unique())
    if override.segment is not None:
        is_crossed = "," in override.by
        expected = normalize_segment_names(pl.Series([str(override.segment)]), is_crossed).item()
        is_matched &= normalize_segment_names(rows["segment"], is_crossed).eq_missing(expected)
    return is_matched.fill_null(False).to_numpy()


def get_stated_baselines(overall_auc: float, policy: Policy, rows: pl.DataFrame) -> Array:
    """Return each row's stated baseline AUC: `overall_auc`, an override's `baseline_auc`, or NaN.

    A segment does not inherit `overall_auc`, because its cases are more homogeneous, which lowers its AUC.
    """
    stated = np.where(rows["by"].is_null(), overall_auc, np.nan)
    for override in policy.overrides_in_order:
        if override.baseline_auc is not None:
            stated[match_override(override, rows)] = override.baseline_auc
    return stated

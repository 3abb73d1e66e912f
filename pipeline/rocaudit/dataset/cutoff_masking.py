"""Restate a cut-off that was derived from the data, so that it does not disclose an individual case's score."""

import numpy as np
import polars as pl

from rocaudit.dataset.grouped_scores import GroupedScores
from rocaudit.engines.edges import choose_round_midpoint


def mask_cutoff(overall: GroupedScores, cut_off: float) -> tuple[float, int]:
    """Return a cut-off that flags the same cases, and the case count on its smaller side. Higher scores are riskier.

    The result lies between two scores, unless `cut_off` is a grade or a score that `min_cell` cases share.
    """
    bands = overall.sum_by_band(np.array([[cut_off, np.nextafter(cut_off, np.inf)]]))
    bands = bands.with_columns(case_count=pl.col("n_pos") + pl.col("n_neg")).filter(pl.col("case_count") > 0)
    below, tied, flagged = bands.filter(band=0), bands.filter(band=1), bands.filter(pl.col("band") > 0)
    smaller_count = int(min(below["case_count"].sum(), flagged["case_count"].sum()))
    if overall.query.score.encoding or tied["case_count"].sum() >= overall.settings.min_cell:
        return cut_off, smaller_count
    if not smaller_count:
        return (np.inf if flagged.is_empty() else -np.inf), 0
    return choose_round_midpoint(below["high"].item(), flagged["low"].to_numpy().min().item()), smaller_count

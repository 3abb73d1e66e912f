"""Synthetic loans with a column for every analysis."""

import datetime

import numpy as np
import polars as pl

AS_OF = datetime.date(2026, 12, 31)


def make_credit_frame(row_count, segment_count, feature_count=0, seed=0, draw=0):
    """Return loans with `feature_count` features, x0 onward. Each `draw` is an independent sample."""
    rng = np.random.default_rng([seed, draw])
    risk = rng.normal(-3.3, 1.1, row_count)
    pd = 1 / (1 + np.exp(-risk))
    is_default = rng.random(row_count) < pd
    grade = np.clip(np.rint(2 * risk + 14), 1, 14).astype(np.int8)
    opened = np.datetime64("2024-01-01") + rng.integers(0, 1000, row_count).astype("timedelta64[D]")
    pool = rng.integers(1, 9, row_count)
    names = pl.Series([f"branch {index}" for index in range(segment_count)])
    columns = {
        "loan": rng.permutation(row_count),
        "branch": names.gather(((segment_count + 1) ** rng.random(row_count)).astype(int) - 1),
        "bad": is_default.astype(np.int8),
        "pd": pd,
        "challenger": rng.normal(risk, 0.6),
        "grade": grade,
        "grade_end": np.clip(grade + rng.integers(-2, 3, row_count), 1, 14),
        "exposure": rng.lognormal(9, 0.8, row_count).round(),
        "opened": opened,
        "defaulted_on": np.where(
            is_default, opened + rng.integers(1, 360, row_count).astype("timedelta64[D]"), np.datetime64("NaT", "D")
        ),
        "pool": pool,
        "lgd": pool / 10,
        "realised": rng.beta(pool / 5, 2 - pool / 5),
    }
    for index in range(feature_count):
        values = rng.normal(risk * (index % 4) / 4)
        if index % 5 == 3:
            values = pl.Series(list("abcdefgh")).gather(values.astype(int) % 8)
        elif index % 5 == 4:
            values[rng.random(row_count) < 0.1] = np.nan
        columns[f"x{index}"] = values
    return pl.DataFrame(columns, nan_to_null=True)

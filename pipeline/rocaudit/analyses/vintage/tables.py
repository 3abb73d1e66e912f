"""Vintage curves: for the cases scored in each month, the cumulative event rate at each age.

Pending rows are included, which makes the curves an early indicator. A point is reported only once every case of
its cohort has reached that age, so each curve has a fixed denominator and never decreases.
"""

import numpy as np
import polars as pl

from rocaudit.config.groups.outcomes import Horizon
from rocaudit.dataset.grouped_scores import GroupedScores
from rocaudit.dataset.loader import Dataset
from rocaudit.dataset.read_plan import GroupKey
from rocaudit.dataset.segments import read_key
from rocaudit.engines.base import Binning, ValueExpression
from rocaudit.results.columns import KEY_COLUMNS
from rocaudit.sources.outcome_join.columns import VintageFields

MAX_POINTS = 2_000_000
_CURVE_KEY = ["segment", "cohort"]


def list_ages(horizon: Horizon) -> list[int]:
    """Return the ages to report: every month or, for a horizon in days, steps of 1, 10 or 30 days."""
    step = 1
    if not horizon.in_months and horizon.length > 31:
        step = 10 if horizon.length <= 180 else 30
    return [*range(step, horizon.length, step), horizon.length]


def build_vintage_rows(grouped: GroupedScores, dataset: Dataset, fields: VintageFields) -> pl.DataFrame | None:
    """Return the `vintage` rows of one breakdown, or None if they would exceed `MAX_POINTS`."""
    settings = grouped.settings
    assert settings.window
    ages = list_ages(settings.window)
    cohorts = read_key(dataset.validator, GroupKey(fields.cohort), None)
    population = grouped.population
    if len(population.segment_counts) * len(cohorts.names) * len(ages) > MAX_POINTS:
        return None
    binnings = [
        Binning(ValueExpression(fields.cohort, encoding=cohorts.encoding)),
        # Bin 0 has events before the score date, and bin 1 those up to the first age.
        Binning(ValueExpression(fields.event_age), np.array([0.0, *ages]) + 1),
        Binning(ValueExpression(fields.age), np.array(ages, float)),
    ]
    (cells,) = grouped.engine.compute_crosstabs(population.query, [binnings])
    cells = cells.select(
        "segment",
        cohort="bin_0",
        event_step="bin_1",
        steps_reached="bin_2",
        n=pl.col("n_pos") + pl.col("n_neg"),
        weight=pl.col("pos") + pl.col("neg"),
    ).filter(pl.col("event_step") > 0)
    points = _compute_points(cells, len(ages))
    table = population.build_frame(
        {
            "cohort": cohorts.names.gather(points["cohort"]),
            "age": np.array(ages)[points["step"].to_numpy() - 1],
            "n": points["n"].cast(pl.Int64),
            "n_pos": points["n_pos"].cast(pl.Int64),
            "rate": points["rate"],
        },
        points["segment"].to_numpy(),
    )
    return table.select(*KEY_COLUMNS, "cohort", "age", "n", "n_pos", "rate")


def _compute_points(cells: pl.DataFrame, step_count: int) -> pl.DataFrame:
    curves = cells.group_by(_CURVE_KEY).agg(pl.sum("n"), pl.sum("weight"), pl.min("steps_reached"))
    grid = curves.join(pl.DataFrame({"step": range(1, step_count + 1)}), how="cross")
    grid = grid.filter(pl.col("step") <= pl.col("steps_reached"))
    step = pl.col("event_step").cast(pl.Int64)
    events = cells.group_by(*_CURVE_KEY, step=step).agg(n_pos=pl.sum("n"), pos=pl.sum("weight"))
    points = grid.join(events, [*_CURVE_KEY, "step"], how="left").sort(*_CURVE_KEY, "step")
    points = points.with_columns(pl.col("n_pos", "pos").fill_null(0).cum_sum().over(_CURVE_KEY))
    return points.with_columns(rate=pl.col("pos") / pl.col("weight"))

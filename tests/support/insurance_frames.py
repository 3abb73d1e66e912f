"""Synthetic scored insurance policies, optionally with one planted weak slice."""

from dataclasses import dataclass

import numpy as np
import polars as pl

COEFFICIENTS = {"claims_score": 0.9, "mileage": 0.5, "driver_age": -0.35, "car_value": 0.25}
SELLER_SHARES = {"Agent": 0.5, "Web": 0.3, "Dealer": 0.2}
INTERCEPT = -3.4
YOUNG_AT_DEALERS = (pl.col("seller") == "Dealer") & (pl.col("driver_age") < 42)


@dataclass(frozen=True)
class SliceScenario:
    """How the data departs from the default, in which the score is the true probability of a claim."""

    where: pl.Expr | None = None  # selects the planted slice
    correlation: float = 1  # between the true and the predicted log odds, within the slice
    odds_ratio: float = 1  # true odds over predicted odds, within the slice
    narrowed: bool = False  # whether the lowest and highest risks are undersampled
    grade_count: int = 0  # if nonzero, the score is binned into this many grades
    cluster_size: int = 0  # the number of policies that share their features and an unobserved risk
    weighted: bool = False

    @property
    def options(self) -> dict[str, str]:
        options = {"label": "claimed", "score": "score", "feature": "*"}
        if self.cluster_size:
            options["cluster"] = "fleet"
        if self.weighted:
            options["weight"] = "premium"
        return options


def make_insurance_frame(
    row_count: int, scenario: SliceScenario, seed: int, noise_feature_count: int = 0
) -> pl.DataFrame:
    """Return policies with ten features, four of which determine the score, plus `noise_feature_count` random ones."""
    rng = np.random.default_rng(seed)
    cluster_count = row_count // max(scenario.cluster_size, 1)
    z_scores = {name: rng.standard_normal(2 * cluster_count) for name in COEFFICIENTS}
    risk = sum(weight * z_scores[name] for name, weight in COEFFICIENTS.items())
    is_sampled = rng.random(2 * cluster_count) < (np.exp(-(risk**2) / 4) if scenario.narrowed else 1)
    cluster_index = np.repeat(np.arange(cluster_count), max(scenario.cluster_size, 1))
    sampled_index = np.flatnonzero(is_sampled)[:cluster_count][cluster_index]
    z_scores, risk = {name: values[sampled_index] for name, values in z_scores.items()}, risk[sampled_index]

    def draw_category(prefix: str, level_count: int) -> pl.Series:
        return pl.Series([f"{prefix} {index}" for index in range(level_count)]).gather(
            rng.integers(0, level_count, cluster_count)[cluster_index]
        )

    frame = pl.DataFrame(
        {
            "claims_score": np.rint(500 + 80 * z_scores["claims_score"]),
            "mileage": np.round(np.exp(9.2 + 0.5 * z_scores["mileage"]), -2),
            "driver_age": np.clip(np.rint(46 + 12 * z_scores["driver_age"]), 18, 90).astype(np.int16),
            "car_value": np.round(np.exp(9.6 + 0.6 * z_scores["car_value"]), 2),
            "years_insured": rng.poisson(4, cluster_count)[cluster_index],
            "excess": np.where(rng.random(cluster_count) < 0.15, np.nan, rng.choice([0, 250, 500], cluster_count))[
                cluster_index
            ],
            "seller": pl.Series(list(SELLER_SHARES)).gather(
                rng.choice(3, cluster_count, p=list(SELLER_SHARES.values()))[cluster_index]
            ),
            "county": draw_category("county", 15),
            "fuel": draw_category("fuel", 4),
            "has_garage": (rng.random(cluster_count) < 0.4)[cluster_index],
            **{
                f"noise_{index:03}": rng.standard_normal(len(cluster_index)).astype(np.float32)
                for index in range(noise_feature_count)
            },
        },
        nan_to_null=True,
    )
    true_risk = risk
    if scenario.where is not None:
        in_slice = frame.select(scenario.where.fill_null(False)).to_series().to_numpy()
        slice_risk = risk[in_slice]
        noise = slice_risk.std() * np.sqrt(1 - scenario.correlation**2) * rng.standard_normal(len(slice_risk))
        true_risk = risk.copy()
        true_risk[in_slice] = (
            slice_risk.mean()
            + scenario.correlation * (slice_risk - slice_risk.mean())
            + noise
            + np.log(scenario.odds_ratio)
        )
    if scenario.cluster_size:
        true_risk = true_risk + rng.standard_normal(cluster_count)[cluster_index]
        frame = frame.with_columns(fleet=cluster_index)
    if scenario.weighted:
        frame = frame.with_columns(premium=rng.lognormal(0, 1, len(cluster_index)))
    score = 1 / (1 + np.exp(-INTERCEPT - risk))
    if scenario.grade_count:
        score = np.digitize(risk, np.linspace(-2, 2.5, scenario.grade_count - 1))
    return frame.with_columns(
        claimed=rng.random(len(cluster_index)) < 1 / (1 + np.exp(-INTERCEPT - true_risk)), score=score
    )


def compute_jaccard_index(frame: pl.DataFrame, rule: str, planted: pl.Expr) -> float:
    """Return the Jaccard index of the rows that the SQL `rule` selects and the rows that `planted` selects."""
    masks = frame.select(detected=pl.sql_expr(rule), planted=planted).fill_null(False)
    return (masks["detected"] & masks["planted"]).sum() / (masks["detected"] | masks["planted"]).sum()

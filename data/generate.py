"""Write the synthetic loans in `data/sample/`: python data/generate.py

A scorecard was built on loans opened in 2024, and is validated on those of 2025. Brokers have since
learned what it rewards, so in their channel it ranks worse with each month. The challenger also sees
bank transactions, and does not degrade. The Islands region is too small to evaluate. Among the features, `income`
stopped arriving in September 2025.
"""

from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

SEED = 1
ROW_COUNT = 14_000
GRADES = {"A": 0.01, "B": 0.025, "C": 0.05, "D": 0.10, "E": 0.18, "F": 0.32, "G": 1.0}  # highest PD of each
REGIONS = {"North": 0.29, "South": 0.27, "East": 0.23, "West": 0.204, "Islands": 0.006}
CHANNELS = {"Branch": 0.48, "Online": 0.40, "Broker": 0.12}
EMPLOYMENT = {"Employed": 0.68, "Self-employed": 0.17, "Retired": 0.1, "Other": 0.05}
INCOME_MISSING_FROM = 243  # the day of the year


def make_loans(year: int, decay: float, seed: int = SEED) -> pl.DataFrame:
    rng = np.random.default_rng([seed, year])
    region, channel = (rng.choice(list(shares), ROW_COUNT, p=list(shares.values())) for shares in (REGIONS, CHANNELS))
    day = np.sort(rng.integers(0, 365, ROW_COUNT))
    observed_risk, hidden_risk, noise, points_noise = rng.standard_normal((4, ROW_COUNT))
    # The share of the true risk that the application form no longer shows.
    hidden_share = np.where(channel == "Broker", decay * (0.6 + 0.4 * day / 365), 0)
    risk = np.sqrt(1 - hidden_share) * observed_risk + np.sqrt(hidden_share) * hidden_risk

    def compute_pd(signal: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray(1 / (1 + np.exp(2.9 - 1.45 * signal)))

    pd = compute_pd(observed_risk).round(4).clip(0.0001)
    return pl.DataFrame(
        {
            "loan_id": year % 100 * 100_000 + np.arange(1, ROW_COUNT + 1),
            "opened": np.datetime64(f"{year}-01-01") + day.astype("timedelta64[D]"),
            "region": region,
            "channel": channel,
            "exposure": (np.exp(rng.normal(9, 0.6, ROW_COUNT)) // 100 * 100).astype(int),
            "pd": pd,
            "challenger": compute_pd(0.97 * risk + 0.2 * noise).round(4).clip(0.0001),
            "points": np.rint(600 - 42 * (0.93 * observed_risk + 0.37 * points_noise)).astype(int),
            "grade": np.array(list(GRADES))[np.searchsorted(list(GRADES.values()), pd)],
            "defaulted": (rng.random(ROW_COUNT) < compute_pd(risk)).astype(int),
            **make_features(rng, observed_risk, has_income=(day < INCOME_MISSING_FROM) | (year < 2025)),
        },
        nan_to_null=True,
    ).cast({"income": pl.Int64})


def make_features(
    rng: np.random.Generator, observed_risk: NDArray[np.float64], has_income: NDArray[np.bool_]
) -> dict[str, object]:
    """Return the application form's columns. Each numeric feature is correlated with `observed_risk`."""

    def draw_correlated(correlation: float) -> NDArray[np.float64]:
        return np.asarray(correlation * observed_risk + np.sqrt(1 - correlation**2) * rng.standard_normal(ROW_COUNT))

    return {
        "bureau": np.rint(680 - 55 * draw_correlated(0.75)).astype(int),
        "utilisation": (1 / (1 + np.exp(0.3 - draw_correlated(0.5)))).round(2),
        "income": np.where(has_income, np.exp(10.6 - 0.45 * draw_correlated(0.3)).round(-2), np.nan),
        "age": np.rint(43 - 11 * draw_correlated(0.2)).clip(18, 85).astype(int),
        "employment": rng.choice(list(EMPLOYMENT), ROW_COUNT, p=list(EMPLOYMENT.values())),
    }


def make_samples(seed: int = SEED) -> dict[str, pl.DataFrame]:
    return {"development.csv": make_loans(2024, 0, seed), "loans.csv": make_loans(2025, 0.85, seed)}


if __name__ == "__main__":
    for name, table in make_samples().items():
        table.write_csv(Path(__file__).parent / "sample" / name)

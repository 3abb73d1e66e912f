"""Write the synthetic samples of an annual credit review in `data/sample/`: python data/generate_review.py

Obligors are rated at the start of 2023, 2024 and 2025, and again at each year's end. Analysts know a little that the
model does not, and override one rating in nine. Defaulted facilities fall into five LGD pools; since the model was
built, property prices have fallen, so its estimate is now too low.
"""

from pathlib import Path

import numpy as np
import polars as pl

SEED = 3
OBLIGOR_COUNT = 1500  # in each year
FACILITY_COUNT = 900  # in each sample
YEARS = {2023: -0.1, 2024: 0.0, 2025: 0.05}  # what each year adds to the log-odds of default
GRADES = {"A": 0.005, "B": 0.012, "C": 0.028, "D": 0.06, "E": 0.13, "F": 0.28}  # the PD of each
SECTORS = {"Services": 0.45, "Industry": 0.35, "Property": 0.2}
POOLS = {"Cash": 0.08, "Property": 0.2, "Receivables": 0.36, "Unsecured": 0.55, "Junior": 0.75}  # the LGD of each

type FloatArray = np.typing.NDArray[np.float64]


def _compute_log_odds(probability: FloatArray) -> FloatArray:
    return np.asarray(np.log(probability / (1 - probability)))


def _find_nearest_grade(log_odds: FloatArray) -> np.typing.NDArray[np.intp]:
    """Return the index of the grade whose PD is nearest to each of `log_odds`."""
    grade_log_odds = _compute_log_odds(np.array(list(GRADES.values())))
    return np.asarray(np.searchsorted((grade_log_odds[1:] + grade_log_odds[:-1]) / 2, log_odds))


def make_ratings(year: int) -> pl.DataFrame:
    rng = np.random.default_rng([SEED, year])
    names, grade_pds = np.array(list(GRADES)), np.array(list(GRADES.values()))
    observed_risk = rng.normal(-3.3, 1.15, OBLIGOR_COUNT)
    hidden_risk = rng.normal(0, 0.6, OBLIGOR_COUNT)
    model_grade = _find_nearest_grade(observed_risk)
    is_reviewed = rng.random(OBLIGOR_COUNT) < 0.25
    grade = np.where(is_reviewed, _find_nearest_grade(observed_risk + hidden_risk), model_grade)
    risk = observed_risk + hidden_risk + YEARS[year] - 0.15
    defaulted = rng.random(OBLIGOR_COUNT) < 1 / (1 + np.exp(-risk))

    later_grade = names[
        _find_nearest_grade(
            np.where(is_reviewed, observed_risk + hidden_risk, observed_risk) + rng.normal(0.05, 0.5, OBLIGOR_COUNT)
        )
    ]
    exit_draw = rng.random(OBLIGOR_COUNT)
    grade_end = np.select([defaulted, exit_draw < 0.02, exit_draw < 0.09], ["DEF", "SME", ""], later_grade)
    table = {
        "obligor": np.arange(1, OBLIGOR_COUNT + 1),
        "year": year,
        "sector": rng.choice(list(SECTORS), OBLIGOR_COUNT, p=list(SECTORS.values())),
        "exposure": np.rint(np.exp(rng.normal(5.5 - 0.15 * grade, 0.9))).astype(int) * 1000,
        "model_grade": names[model_grade],
        "grade": names[grade],
        "pd": grade_pds[grade],
        "new_pd": (1 / (1 + np.exp(-(observed_risk + 0.7 * hidden_risk + rng.normal(0, 0.2, OBLIGOR_COUNT))))).round(4),
        "grade_end": grade_end,
        "defaulted": defaulted.astype(int),
    }
    return pl.DataFrame(table).with_columns(pl.col("grade_end").replace("", None))


def make_recoveries(year: int, property_loss: float) -> pl.DataFrame:
    rng = np.random.default_rng([SEED, year, 1])
    pool = rng.choice(list(POOLS), FACILITY_COUNT, p=[0.1, 0.3, 0.2, 0.3, 0.1])
    estimate = np.array([POOLS[name] for name in pool])
    mean = estimate - 0.03 + np.where(pool == "Property", property_loss, 0)
    # Most workouts end near no loss or near a full one. Costs and late interest take some past either end.
    realised = rng.beta(1.2 * mean, 1.2 * (1 - mean)) + rng.normal(0.01, 0.02, FACILITY_COUNT)
    table = {
        "facility": year % 100 * 10_000 + np.arange(1, FACILITY_COUNT + 1),
        "sector": rng.choice(list(SECTORS), FACILITY_COUNT, p=list(SECTORS.values())),
        "pool": pool,
        "exposure": np.rint(np.exp(rng.normal(5, 0.9, FACILITY_COUNT))).astype(int) * 1000,
        "lgd": estimate,
        "realised_lgd": realised.round(3),
    }
    return pl.DataFrame(table)


def make_samples() -> dict[str, pl.DataFrame]:
    return {
        "ratings.csv": pl.concat(map(make_ratings, YEARS)),
        "recoveries.csv": make_recoveries(2025, 0.12),
        "recoveries_development.csv": make_recoveries(2020, 0),
    }


if __name__ == "__main__":
    for name, table in make_samples().items():
        table.write_csv(Path(__file__).parent / "sample" / name)

"""Synthetic healthy and broken models, for measuring which lights `validate` gives on default settings.

Each scenario maps a random generator to the arguments of `validate`. Its name is part of the seed.
"""

import tempfile
from collections import Counter

import numpy as np
import polars as pl
from polars import col, when

import rocaudit

GRADE_PDS = np.geomspace(0.001, 0.3, 10)
DEFAULTED = col("y") == 1


def make_loans(rng, row_count=60_000, branch_count=6, spread=1.2, mean_log_odds=-3.8):
    """Return loans whose `pd` is the true probability. Branches differ in size and risk; `uniform` is noise for
    selecting rows.
    """
    sizes = 1 / np.arange(2, branch_count + 2)
    branch = rng.choice(branch_count, row_count, p=sizes / sizes.sum())
    pd = 1 / (1 + np.exp(-rng.normal(mean_log_odds + 0.3 * np.sin(branch), spread)))
    return pl.DataFrame(
        {
            "y": (rng.random(row_count) < pd).astype(np.int8),
            "pd": pd,
            "branch": branch,
            "product": rng.choice(["card", "loan", "lease"], row_count),
            "opened": np.datetime64("2026-01-01") + rng.integers(0, 365, row_count).astype("timedelta64[D]"),
            "uniform": rng.random(row_count),
        }
    )


def assign_grades(rng, loans):
    """Return `loans` mapped to the master scale, with labels redrawn from each grade's PD."""
    grade = np.searchsorted(np.sqrt(GRADE_PDS[1:] * GRADE_PDS[:-1]), loans["pd"].to_numpy())
    return loans.with_columns(grade=grade, pd=GRADE_PDS[grade], y=rng.random(loans.height) < GRADE_PDS[grade])


def make_arguments(rng, make_sample=make_loans, current_columns=None, **options):
    """Return `options` plus a source and a baseline from `make_sample`. `current_columns` overwrites columns of the
    source.
    """
    return {"source": make_sample(rng).with_columns(**current_columns or {}), "baseline": make_sample(rng)} | options


def override_in_branch(branch, value, column):
    return {column: when(col("branch") == branch).then(value).otherwise(column)}


def create_weighted_generator(sigma):
    return lambda rng: make_loans(rng).with_columns(w=rng.lognormal(0, sigma, 60_000))


def make_monthly_loans(rng):
    """Return six rows per obligor, all with the same score and label."""
    return pl.concat([make_loans(rng, 15_000).with_row_index("obligor")] * 6)


def make_dealer_loans(rng):
    """Return loans from 30 dealers, whose default rates vary around the predicted mean."""
    loans, dealer = make_loans(rng), rng.integers(0, 30, 60_000)
    probability = loans["pd"].to_numpy() * rng.gamma(16, 1 / 16, 30)[dealer]
    return loans.with_columns(dealer=dealer, y=(rng.random(60_000) < probability).astype(np.int8))


def make_separable_loans(rng):
    return make_loans(rng, spread=3, mean_log_odds=-6.5)


NO_OUTCOME = {"label": None, "probability": None}
LEAK = {"pd": when(DEFAULTED).then(0.999).otherwise(col("pd") * 0.99)}

HEALTHY_SCENARIOS = {
    "Three breakdowns": lambda rng: make_arguments(rng, by=["branch", "product", "opened:month"]),
    "A small book": lambda rng: make_arguments(rng, lambda rng: make_loans(rng, 12_000)),
    "A large book in 500 branches": lambda rng: make_arguments(rng, lambda rng: make_loans(rng, 400_000, 500)),
    "Ten grades in 40 branches": lambda rng: make_arguments(
        rng, lambda rng: assign_grades(rng, make_loans(rng, branch_count=40)), grade="grade"
    ),
    "Very uneven weights": lambda rng: make_arguments(rng, create_weighted_generator(1.5), weight="w"),
    "Exposure that falls with risk": lambda rng: make_arguments(
        rng, lambda rng: create_weighted_generator(0.8)(rng).with_columns(w=col("w") / col("pd").sqrt()), weight="w"
    ),
    "Six months of each obligor": lambda rng: make_arguments(rng, make_monthly_loans, cluster="obligor"),
    "Thirty dealers who differ": lambda rng: make_arguments(rng, make_dealer_loans, cluster="dealer"),
    "A very strong model": lambda rng: make_arguments(rng, make_separable_loans),
    "A few scores lost at random": lambda rng: make_arguments(
        rng, current_columns={"pd": when(col("uniform") > 0.004).then("pd")}, missing="drop"
    ),
    "One day's 400 loans, no outcomes": lambda rng: (
        {"source": make_loans(rng, 400, 60), "baseline": make_loans(rng, 60_000, 60)} | NO_OUTCOME
    ),
}
BROKEN_SCENARIOS = {
    "A leak into a very strong model": lambda rng: make_arguments(rng, make_separable_loans, LEAK, probability=None),
    "A leak, with no baseline": lambda rng: make_arguments(rng, current_columns=LEAK, probability=None, baseline=None),
    "A third of the labels shuffled": lambda rng: make_arguments(
        rng, current_columns={"y": when(col("uniform") < 1 / 3).then(col("y").shuffle(1)).otherwise("y")}
    ),
    "One branch gets one score": lambda rng: make_arguments(
        rng, current_columns=override_in_branch(5, 0.04, "pd"), **NO_OUTCOME
    ),
    "Scores capped at the top": lambda rng: make_arguments(
        rng, current_columns={"pd": col("pd").clip(0, 0.12)}, **NO_OUTCOME
    ),
    "A branch of 4% is renamed": lambda rng: make_arguments(
        rng, lambda rng: make_loans(rng, branch_count=12), override_in_branch(11, 99, "branch")
    ),
    "One grade's PD is halved": lambda rng: make_arguments(
        rng,
        lambda rng: assign_grades(rng, make_loans(rng)),
        {"pd": when(col("grade") == 5).then(col("pd") / 2).otherwise("pd")},
        grade="grade",
    ),
    "Half the defaults lost, with weights": lambda rng: make_arguments(
        rng, create_weighted_generator(1), {"y": DEFAULTED & (col("uniform") < 0.5)}, weight="w"
    ),
    "PD halved, with very uneven weights": lambda rng: make_arguments(
        rng, create_weighted_generator(1.5), {"pd": col("pd") / 2}, weight="w", baseline=None
    ),
    "A branch loses its defaults, among dealers": lambda rng: make_arguments(
        rng, make_dealer_loans, override_in_branch(4, 0, "y"), cluster="dealer"
    ),
    "PD halved, among dealers": lambda rng: make_arguments(
        rng, make_dealer_loans, {"pd": col("pd") / 2}, cluster="dealer", baseline=None
    ),
    "A branch shifts, with repeated obligors": lambda rng: make_arguments(
        rng, make_monthly_loans, override_in_branch(3, col("pd") / 2, "pd"), cluster="obligor", **NO_OUTCOME
    ),
    "Two grades swapped": lambda rng: make_arguments(
        rng,
        lambda rng: assign_grades(rng, make_loans(rng)),
        {"grade": col("grade").replace({5: 6, 6: 5})},
        grade="grade",
        probability=None,
        baseline=None,
    ),
}


def count_lights(scenario, run_count, seed):
    """Return how many of `run_count` validations of `scenario` get each light."""
    rng, light_counts = np.random.default_rng([seed, *scenario.encode()]), Counter()
    for _ in range(run_count):
        options = {"label": "y", "score": "pd", "probability": "pd", "by": "branch"} | (
            HEALTHY_SCENARIOS | BROKEN_SCENARIOS
        )[scenario](rng)
        with tempfile.TemporaryDirectory() as output_directory:
            light_counts[rocaudit.validate(**options, out=output_directory).light] += 1
    return light_counts

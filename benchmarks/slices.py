"""Print how often `slices` reports a slice in healthy data, and how often it ranks a planted slice first.

    python -m benchmarks.slices [SAMPLE_COUNT]

Each planted scenario gets half as many samples. Its slice counts as detected if its Jaccard index with the first
rule exceeds 0.5.
"""

import sys

import numpy as np
import polars as pl

import rocaudit
from tests.support.insurance_frames import YOUNG_AT_DEALERS, SliceScenario, compute_jaccard_index, make_insurance_frame

WEAK_CORRELATION = 0.42  # the AUC falls by 0.15

HEALTHY_SCENARIOS = {
    "Exact probabilities": (50_000, SliceScenario()),
    "Exact, 5,000 rows": (5_000, SliceScenario()),
    "Narrowed intake": (50_000, SliceScenario(narrowed=True)),
    "Seven grades": (50_000, SliceScenario(grade_count=7)),
    "Lognormal weights": (50_000, SliceScenario(weighted=True)),
    "Clusters of 10 with a shared risk": (50_000, SliceScenario(cluster_size=10)),
}
# Each row count gives the slice about 200 positives.
PLANTED_SCENARIOS = {
    "A category and a number": (44_000, SliceScenario(YOUNG_AT_DEALERS, WEAK_CORRELATION), 0),
    "One category of 15": (57_000, SliceScenario(pl.col("county") == "county 3", WEAK_CORRELATION), 0),
    "A fifth of the book": (19_000, SliceScenario(pl.col("seller") == "Dealer", WEAK_CORRELATION), 0),
    "A missing value and a flag": (
        63_000,
        SliceScenario(pl.col("excess").is_null() & pl.col("has_garage"), WEAK_CORRELATION),
        0,
    ),
    "Two numbers": (
        35_000,
        SliceScenario((pl.col("years_insured") < 3) & (pl.col("mileage") >= 13_000), WEAK_CORRELATION),
        0,
    ),
    "A category and a number, in seven grades": (
        44_000,
        SliceScenario(YOUNG_AT_DEALERS, WEAK_CORRELATION, grade_count=7),
        0,
    ),
    "A category and a number, among 50 inputs": (44_000, SliceScenario(YOUNG_AT_DEALERS, WEAK_CORRELATION), 40),
    "Twice the odds": (25_000, SliceScenario(YOUNG_AT_DEALERS, odds_ratio=2), 0),
}


def measure_false_alarm_rate(row_count, scenario, sample_count):
    return np.mean(
        [
            rocaudit.slices(make_insurance_frame(row_count, scenario, seed), **scenario.options).height > 0
            for seed in range(sample_count)
        ]
    )


def measure_detection(row_count, scenario, noise_feature_count, sample_count):
    """Return the planted slice's mean positive count and drop in AUC, and the share of samples in which it ranks
    first.
    """
    positive_counts, auc_drops, detections = [], [], []
    for seed in range(sample_count):
        frame = make_insurance_frame(row_count, scenario, seed, noise_feature_count)
        healthy_frame = make_insurance_frame(
            row_count, SliceScenario(grade_count=scenario.grade_count), seed, noise_feature_count
        )
        planted_auc, healthy_auc = (
            rocaudit.auc(sample.filter(scenario.where), label="claimed", score="score")
            for sample in (frame, healthy_frame)
        )
        positive_counts.append(planted_auc["n_pos"][0])
        auc_drops.append(healthy_auc["auc"][0] - planted_auc["auc"][0])
        rules = rocaudit.slices(frame, **scenario.options)["rule"]
        detections.append(
            len(rules) > 0 and compute_jaccard_index(frame, rules[0].replace("'true'", "true"), scenario.where) > 0.5
        )
    return np.mean(positive_counts), np.mean(auc_drops), np.mean(detections)


if __name__ == "__main__":
    sample_count = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    print("| Healthy book | Any slice is raised |\n|---|--:|")
    for name, (row_count, scenario) in HEALTHY_SCENARIOS.items():
        print(f"| {name} | {measure_false_alarm_rate(row_count, scenario, sample_count):.1%} |", flush=True)
    print("\n| Planted slice | Positives | Fall in its AUC | Named first |\n|---|--:|--:|--:|")
    for name, (row_count, scenario, noise_feature_count) in PLANTED_SCENARIOS.items():
        positives, drop, share = measure_detection(row_count, scenario, noise_feature_count, sample_count // 2)
        print(f"| {name} | {positives:.0f} | {drop:z.2f} | {share:.0%} |", flush=True)

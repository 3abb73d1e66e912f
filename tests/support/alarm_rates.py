"""Simulate the false-alarm rate and the detection rate of the default policy.

The healthy model has an AUC of 0.80 and exact PDs in each of 200 segments, which expect from 5 to 1,000
defaults. In the degraded run, a further segment with 200 defaults has an AUC of 0.70.
"""

from statistics import NormalDist

import numpy as np
import polars as pl

import rocaudit

DEFAULT_RATE = 0.05
STATED_BASELINE = {"baseline_auc": 0.8, "policy": {"override": [{"by": "segment", "baseline_auc": 0.8}]}}


def make_portfolio(rng, sizes, auc):
    segment = np.repeat(np.arange(len(sizes)), sizes)
    labels = rng.random(len(segment)) < DEFAULT_RATE
    shift = np.sqrt(2) * NormalDist().inv_cdf(auc)
    log_odds = (
        shift * (rng.standard_normal(len(labels)) + shift * labels)
        - shift**2 / 2
        + np.log(DEFAULT_RATE / (1 - DEFAULT_RATE))
    )
    return pl.DataFrame({"segment": segment, "y": labels, "pd": 1 / (1 + np.exp(-log_odds))})


def measure_alarm_rates(baseline_kind, run_count=400, segment_count=200):
    """Return the share of healthy runs that are red, and the share of degraded runs with a finding on the degraded
    segment.

    `baseline_kind` is "sample" or "stated".
    """
    sizes = np.rint(1000 / DEFAULT_RATE / np.arange(1, segment_count + 1)).astype(int)
    red_count = detection_count = 0
    for run in range(run_count):
        rng = np.random.default_rng(run)
        healthy, baseline_frame = (make_portfolio(rng, [*sizes, 4000], 0.8) for _ in range(2))
        degraded = make_portfolio(rng, [4000], 0.7).with_columns(pl.col("segment") + segment_count)
        options = {"label": "y", "probability": "pd", "by": "segment"}
        options |= {"baseline": baseline_frame} if baseline_kind == "sample" else STATED_BASELINE
        red_count += rocaudit.validate(healthy, **options).light == "red"
        findings = rocaudit.validate(
            pl.concat([healthy.filter(pl.col("segment") < segment_count), degraded]), **options
        ).findings
        detection_count += (
            findings.filter(pl.col("measure").is_in(["auc", "gini_drop"]), segment=str(segment_count)).height > 0
        )
    return red_count / run_count, detection_count / run_count

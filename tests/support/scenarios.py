"""Validations of broken models. Together they give a finding for every check, overall and in a segment."""

import numpy as np
import polars as pl

import rocaudit
from tests.support.frames import DEFAULT_COLUMNS, SAMPLE, make_scored_frame

ROW_COUNT = 6000
_IS_SOUTH = pl.col("g") == "south"
_PD_OPTIONS = {**DEFAULT_COLUMNS, "probability": "s", "by": "g"}


def make_healthy_frame(seed=0, **options):
    return make_scored_frame(ROW_COUNT, seed, **options)


def _replace_in_south_segment(frame, **columns):
    return frame.with_columns(
        pl.when(_IS_SOUTH).then(replacement).otherwise(name).alias(name) for name, replacement in columns.items()
    )


def validate_demo_by_channel(**options):
    """Validate the demo with its weak slice as a breakdown, so that a segment has findings."""
    return rocaudit.validate(config=SAMPLE / "validation.toml", by=["channel", "region", "opened:month"], **options)


def validate_decayed_segment(**options):
    frame = _replace_in_south_segment(make_healthy_frame(), s=pl.col("s").shuffle(1))
    return rocaudit.validate(frame, **_PD_OPTIONS, baseline=make_healthy_frame(1), **options)


def validate_decayed_model():
    frame = make_healthy_frame().with_columns(pl.col("s", "grade").shuffle(1))
    return rocaudit.validate(
        frame, **_PD_OPTIONS, grade="grade", baseline=make_healthy_frame(1), policy={"preset": "irb"}
    )


def validate_label_leak():
    return rocaudit.validate(make_healthy_frame(shift=6), **DEFAULT_COLUMNS, by="g", baseline=make_healthy_frame(1))


def validate_label_leak_without_baseline():
    return rocaudit.validate(make_healthy_frame(shift=6), **DEFAULT_COLUMNS)


def validate_lost_outcomes_without_probability():
    frame = make_healthy_frame().with_columns(y=pl.when(pl.col("id") % 5 == 0).then("y").otherwise(0))
    return rocaudit.validate(frame, **DEFAULT_COLUMNS, by="g", baseline=make_healthy_frame(1))


def validate_lost_outcomes():
    frame = make_healthy_frame().with_columns(y=pl.when(pl.col("id") % 5 == 0).then("y").otherwise(0))
    return rocaudit.validate(frame, **_PD_OPTIONS)


def validate_already_in_default():
    frame = make_healthy_frame().with_columns(s=pl.when(pl.col("id") % 40 == 0, y=1).then(1.0).otherwise("s"))
    return rocaudit.validate(frame, **_PD_OPTIONS)


def validate_swapped_grades():
    frame = make_healthy_frame().with_columns(pl.col("grade").replace({2: 3, 3: 2}))
    return rocaudit.validate(frame, **DEFAULT_COLUMNS, by="g", grade="grade", grades=["1", "2", "3", "4"])


def validate_shifted_scores():
    frame = _replace_in_south_segment(make_healthy_frame(), s=pl.col("s") / 4)
    return rocaudit.validate(frame, **DEFAULT_COLUMNS, by="g", baseline=make_healthy_frame(1))


def validate_new_tail():
    frame = make_healthy_frame().with_columns(s=pl.when(pl.col("id") % 25 == 0).then(-1.0).otherwise("s"))
    return rocaudit.validate(frame, **DEFAULT_COLUMNS, by="g", baseline=make_healthy_frame(1))


def validate_missing_segment():
    frame = make_healthy_frame().filter(~_IS_SOUTH, (pl.col("g") == "north") | (pl.col("id") % 8 == 0))
    return rocaudit.validate(frame, **DEFAULT_COLUMNS, by="g", baseline=make_healthy_frame(1))


def validate_narrowed_scores_without_outcomes():
    frame = make_healthy_frame().filter(pl.col("s").is_between(0.19, 0.38)).drop("y")
    return rocaudit.validate(frame, score="s", by="g", baseline=make_healthy_frame(1), baseline_label="y")


def validate_concentrated_grades():
    current, baseline = (
        make_healthy_frame(seed).with_columns(grade=pl.col("id") % grade_count)
        for seed, grade_count in ((0, 18), (1, 25))
    )
    return rocaudit.validate(current, score="s", grade="grade", baseline=baseline, policy={"preset": "irb"})


def validate_unscored_defaults():
    frame = make_healthy_frame().with_columns(
        s=pl.when(_IS_SOUTH, pl.col("id") % 3 == 0, y=1).then(None).otherwise("s")
    )
    return rocaudit.validate(frame, **DEFAULT_COLUMNS, by="g", missing="drop")


def validate_small_sample():
    return rocaudit.validate(make_scored_frame(40), **DEFAULT_COLUMNS, weight="w")


def validate_no_defaults():
    return rocaudit.validate(make_healthy_frame().with_columns(y=0), **DEFAULT_COLUMNS)


def validate_low_volume():
    rocaudit.validate(make_healthy_frame(1), **DEFAULT_COLUMNS, name="short", as_of="2026-01-30").write(pdf=False)
    return rocaudit.validate(make_scored_frame(500), **DEFAULT_COLUMNS, name="short", as_of="2026-02-27")


def validate_stale_feed():
    rocaudit.validate(make_healthy_frame(), **DEFAULT_COLUMNS, name="stale", as_of="2026-01-30").write(pdf=False)
    return rocaudit.validate(make_healthy_frame(), **DEFAULT_COLUMNS, name="stale", as_of="2026-03-31")


def validate_many_broken_segments():
    """Validate more broken segments than the report has full views for."""
    frame = make_scored_frame(30_000).with_columns(g=pl.col("id") % 30, s=pl.col("s") / 3)
    return rocaudit.validate(frame, **_PD_OPTIONS)


def validate_drifted_features():
    frame = make_healthy_frame().with_columns(pl.col("t").shuffle(1), w=pl.when(pl.col("id") % 3 > 0).then("w"))
    frame = _replace_in_south_segment(frame, k=pl.when(pl.col("id") % 8 > 0).then("k"))
    return rocaudit.validate(frame, **DEFAULT_COLUMNS, by="g", feature=["t", "w", "k"], baseline=make_healthy_frame(1))


def validate_missing_feature():
    baseline = rocaudit.validate(
        make_healthy_frame(1), **DEFAULT_COLUMNS, name="inputs", feature="[tk]", as_of="2026-01-30"
    ).write(pdf=False)
    return rocaudit.validate(
        make_healthy_frame().drop("k"), **DEFAULT_COLUMNS, name="inputs", feature="[tk]", baseline=baseline
    )


def validate_weak_slices():
    frame = _replace_in_south_segment(make_healthy_frame(), s=pl.col("s").shuffle(1))
    frame = frame.with_columns(s=pl.when(pl.col("k") == 3).then(pl.col("s") / 4).otherwise("s"))
    return rocaudit.validate(frame, **DEFAULT_COLUMNS, feature=["g", "k"], baseline=make_healthy_frame(1))


def make_recovery_frame(seed=0, noise=0.2):
    generator = np.random.default_rng(seed)
    estimate = generator.uniform(0.05, 0.8, 3000)
    realised = np.clip(estimate + generator.normal(0, noise, 3000), 0, 1)
    return pl.DataFrame({"lgd": estimate, "loss": realised, "g": generator.choice(["north", "south"], 3000)})


def _validate_backtest(frame, **options):
    return rocaudit.validate(frame, estimate="lgd", realised="loss", by="g", **options)


def validate_decayed_losses():
    frame = _replace_in_south_segment(make_recovery_frame(), lgd=pl.col("lgd").shuffle(1) / 2)
    return _validate_backtest(frame, baseline=make_recovery_frame(1), policy={"preset": "irb"})


def validate_overestimated_losses():
    return _validate_backtest(make_recovery_frame().with_columns(pl.col("loss") / 4))


def validate_leaked_losses():
    return _validate_backtest(make_recovery_frame(noise=0), baseline=make_recovery_frame(1))


# The checks for which each scenario must give a finding.
SCENARIOS = {
    validate_decayed_segment: ["auc", "gini_drop", "calibration"],
    validate_decayed_model: ["auc", "gini_drop", "calibration", "ecb_auc"],
    validate_lost_outcomes_without_probability: ["rate_drop"],
    validate_label_leak: ["gini_rise"],
    validate_label_leak_without_baseline: ["near_perfect"],
    validate_lost_outcomes: ["overprediction"],
    validate_already_in_default: ["in_default"],
    validate_swapped_grades: ["inversion"],
    validate_shifted_scores: ["psi"],
    validate_new_tail: ["psi_tails"],
    validate_missing_segment: ["gone", "mix"],
    validate_narrowed_scores_without_outcomes: ["psi", "expected_auc"],
    validate_concentrated_grades: ["concentration"],
    validate_unscored_defaults: ["missing"],
    validate_small_sample: ["auc"],
    validate_no_defaults: ["auc"],
    validate_low_volume: ["volume"],
    validate_stale_feed: ["unchanged"],
    validate_many_broken_segments: ["calibration"],
    validate_drifted_features: ["feature_psi", "feature_power"],
    validate_missing_feature: ["feature_gone"],
    validate_weak_slices: ["slice_auc", "slice_rate"],
    validate_decayed_losses: ["gauc", "gauc_drop", "bias", "ecb_gauc"],
    validate_overestimated_losses: ["overestimate"],
    validate_leaked_losses: ["near_perfect", "gauc_rise"],
}

"""The thresholds that map metrics to traffic lights. The defaults are industry convention, not regulation."""

from dataclasses import dataclass, fields
from typing import Annotated, Literal, get_args

import msgspec

Threshold = Annotated[float, msgspec.Meta(ge=0)]
Correlation = Annotated[float, msgspec.Meta(ge=0, lt=1)]


@dataclass(frozen=True)
class Floor:
    """Thresholds for a metric for which lower is worse."""

    amber: Threshold
    red: Threshold

    def __post_init__(self) -> None:
        if not self.red <= self.amber <= 1:
            raise ValueError("Lower is worse, so the thresholds must satisfy red <= amber <= 1")


@dataclass(frozen=True)
class Ceiling:
    """Thresholds for a metric for which higher is worse."""

    amber: Threshold
    red: Threshold

    def __post_init__(self) -> None:
        if not 0 < self.amber <= self.red:
            raise ValueError("Higher is worse, so the thresholds must satisfy 0 < amber <= red")


# Thresholds on the concentration index's rise since the baseline. The key `concentration` can only disable the check.
CONCENTRATION_RISE = Ceiling(0.10, 0.20)


def _reject_true_values(policy: Override | Policy) -> None:
    """Raise ValueError if a key that takes thresholds is `true`. Only `false`, which disables the check, is
    meaningful.
    """
    for field in fields(policy):
        name = field.name
        if getattr(policy, name) is True and {Floor, Ceiling} & set(get_args(field.type)):
            raise ValueError(f"Give {name} its thresholds, or leave it out for the built-in ones")


@dataclass(frozen=True)
class Override:
    """Thresholds that replace the policy's for one segment, or for every segment of a breakdown."""

    by: str
    segment: str | int | None = None
    auc: Floor | bool | None = None
    gini_drop: Ceiling | bool | None = None
    gini_rise: Ceiling | bool | None = None
    calibration: bool | None = None
    overprediction: Ceiling | bool | None = None
    inversion: bool | None = None
    psi: Ceiling | bool | None = None
    psi_tails: bool | None = None
    gone: Ceiling | bool | None = None
    mix: Ceiling | bool | None = None
    missing: Ceiling | bool | None = None
    feature_psi: Ceiling | bool | None = None
    gauc: Floor | bool | None = None
    gauc_drop: Ceiling | bool | None = None
    gauc_rise: Ceiling | bool | None = None
    bias: bool | None = None
    overestimate: Ceiling | bool | None = None
    p_value: Floor | None = None
    calibration_gap: Threshold | None = None
    baseline_auc: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None  # requires --baseline-auc

    def __post_init__(self) -> None:
        _reject_true_values(self)


@dataclass(frozen=True)
class Policy:
    """A key for each check, which `false` disables, and the parameters that several checks share."""

    auc: Floor | bool = Floor(0.70, 0.60)
    gini_drop: Ceiling | bool = Ceiling(0.10, 0.20)
    gini_rise: Ceiling | bool = Ceiling(0.20, 0.40)
    near_perfect: bool = True
    expected_auc: bool = True
    calibration: bool = True
    overprediction: Ceiling | bool = Ceiling(1.5, 3)
    inversion: bool = True
    in_default: bool = True
    rate_drop: bool = True
    psi: Ceiling | bool = Ceiling(0.10, 0.25)
    psi_tails: bool = True
    gone: Ceiling | bool = Ceiling(0.01, 0.10)
    mix: Ceiling | bool = Ceiling(0.10, 0.25)
    feature_psi: Ceiling | bool = Ceiling(0.10, 0.25)
    feature_power: Ceiling | bool = Ceiling(0.5, 0.8)
    feature_gone: bool = True
    slice_auc: Ceiling | bool = Ceiling(0.05, 0.10)
    slice_rate: Ceiling | bool = Ceiling(1.25, 2)
    volume: Floor | bool = Floor(0.5, 0.1)
    missing: Ceiling | bool = Ceiling(0.01, 0.05)
    unchanged: bool = True
    ecb_auc: bool = True  # this and `concentration` apply only under the irb preset
    concentration: bool = True

    # For an LGD or CCF model.
    gauc: Floor | bool = Floor(0.60, 0.55)
    gauc_drop: Ceiling | bool = Ceiling(0.10, 0.20)
    gauc_rise: Ceiling | bool = Ceiling(0.20, 0.40)
    bias: bool = True
    overestimate: Ceiling | bool = Ceiling(1.5, 3)
    ecb_gauc: bool = True  # applies only under the irb preset

    p_value: Floor = Floor(0.05, 0.01)
    # A PD is too low only if the observed rate exceeds it by this share of it.
    calibration_gap: Threshold = 0.10
    asset_correlation: Correlation = 0.0
    max_unchanged_days: Annotated[int, msgspec.Meta(ge=0)] = 35
    preset: Literal["irb"] | None = None
    override: tuple[Override, ...] = ()

    def __post_init__(self) -> None:
        _reject_true_values(self)

    @property
    def overrides_in_order(self) -> list[Override]:
        """The overrides in order of increasing precedence: a segment's follows its breakdown's."""
        return sorted(self.override, key=lambda override: override.segment is not None)

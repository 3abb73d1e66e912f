"""Assign a light to each row of a table for one check.

A finding needs a value past a threshold and an adjusted p-value below that light's significance level. A row past
a threshold without that evidence is grey, with `watch` set. A row is green only if it could have failed.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from rocaudit.checks.multiple_testing import adjust_within_families
from rocaudit.checks.policy_overrides import match_override
from rocaudit.config.policy import Floor, Override, Policy
from rocaudit.config.settings import Settings
from rocaudit.engines.aggregates import Array
from rocaudit.results.arrays import get_effective_count_column, get_float_array
from rocaudit.results.columns import IS_OVERALL

_TOLERANCE = 1e-12
_LIGHTS = pl.Series(["red", "amber", "green", "grey"])


@dataclass(frozen=True)
class CheckEvaluator:
    """The rows to evaluate, which start with `score`, `by` and `segment`, and the policy for them."""

    table: pl.DataFrame
    policy: Policy

    @classmethod
    def from_champion(cls, tables: Mapping[str, pl.DataFrame], table_name: str, settings: Settings) -> CheckEvaluator:
        return cls(tables[table_name].filter(score=settings.score[0]), settings.policy)

    def filter_rows(self, *conditions: pl.Expr) -> CheckEvaluator:
        return CheckEvaluator(self.table.filter(*conditions), self.policy)

    def __getitem__(self, column: str) -> Array:
        return get_float_array(self.table, column)

    @property
    def is_overall(self) -> Array:
        return self.table["by"].is_null().to_numpy()

    @property
    def has_min_sample_size(self) -> Array:
        """For each row, whether its `status` is "ok", which it needs to pass."""
        return self.table["status"].eq_missing("ok").to_numpy()

    @property
    def tested_counts(self) -> tuple[Array, Array]:
        """The case and positive counts that tests use: the effective counts under weights or clusters."""
        return self[get_effective_count_column(self.table, "n")], self[get_effective_count_column(self.table, "n_pos")]

    def get_setting(self, key: str, light: str = "") -> Array:
        """Return each row's value of the policy `key`, with overrides applied, or NaN where it is disabled.

        `light` selects the "amber" or "red" threshold of a key that has a pair.
        """

        def get_value(source: Policy | Override) -> float:
            setting = getattr(source, key)
            if setting is False:
                return np.nan
            return float(getattr(setting, light) if light else setting)

        values = np.full(self.table.height, get_value(self.policy))
        for override in self.policy.overrides_in_order:
            if getattr(override, key, None) is not None:
                values[match_override(override, self.table)] = get_value(override)
        return values

    def get_thresholds(self, key: str) -> tuple[Array, Array]:
        """Return each row's amber and red thresholds for the policy `key`."""
        return self.get_setting(key, "amber"), self.get_setting(key, "red")

    def adjust_p_values(self, p_values: Array, detail_column: str = "grade") -> Array:
        return adjust_within_families(self.table, p_values, detail_column)

    def adjust_one_sided_p_values(self, p_values: Array) -> Array:
        """Return adjusted `p_values`, doubled in segments because a drop and a rise share one significance level."""
        adjusted = self.adjust_p_values(p_values)
        return np.where(self.is_overall, adjusted, np.minimum(2 * adjusted, 1))

    def evaluate_thresholds(
        self,
        key: str,
        value: Array,
        *,
        p_values: Array,
        can_pass: Array,
        red_p_values: Array | None = None,
        needs_evidence: Array | bool = True,
        thresholds: tuple[Array, Array] | None = None,
    ) -> pl.DataFrame:
        """Return the lights from comparing `value` with the thresholds of the policy `key`, or with `thresholds`.

        `p_values` must be adjusted already. `red_p_values` replaces them for red, if the test is against the
        threshold itself. A row where `needs_evidence` is False is evaluated on `value` alone. Rows where the
        check is disabled are dropped.
        """
        amber, red = thresholds or self.get_thresholds(key)
        if isinstance(getattr(type(self.policy), key), Floor):
            past_amber, past_red = value < amber - _TOLERANCE, value < red - _TOLERANCE
        else:
            past_amber, past_red = value >= amber - _TOLERANCE, value >= red - _TOLERANCE
        red_p_values = p_values if red_p_values is None else red_p_values
        is_exempt = ~np.asarray(needs_evidence)
        is_red = past_red & (is_exempt | (red_p_values < self.get_setting("p_value", "red")))
        is_amber = past_amber & (is_exempt | (p_values < self.get_setting("p_value", "amber")))
        rows = self.assign_lights(
            is_red=is_red,
            is_amber=is_amber,
            is_past=past_amber,
            can_pass=can_pass & ~np.isnan(value),
            value=value,
            amber=amber,
            red=red,
            p_adjusted=np.where(is_exempt, np.nan, np.where(is_red, red_p_values, p_values)),
        )
        return rows.filter(pl.col("amber").is_not_null())

    def evaluate_p_values(self, value: Array, p_values: Array, can_pass: Array | bool) -> pl.DataFrame:
        """Return the lights from comparing `p_values` with the policy's `p_value` thresholds. `value` is only
        reported.
        """
        amber, red = self.get_thresholds("p_value")
        can_pass = can_pass & ~np.isnan(p_values)
        return self.assign_lights(
            is_red=p_values < red,
            is_amber=p_values < amber,
            can_pass=can_pass,
            value=value,
            amber=amber,
            red=red,
            p_adjusted=p_values,
        )

    def assign_lights(
        self,
        *,
        is_amber: Array,
        can_pass: Array | bool,
        is_red: Array | bool = False,
        is_past: Array | bool = False,
        **value_columns: Any,
    ) -> pl.DataFrame:
        """Return the rows with `light`, `watch` and `value_columns`: `value`, and any other that the finding needs.

        `is_past` marks the rows whose value is past a threshold.
        """
        red, amber, past, passes = np.broadcast_arrays(is_red, is_amber, is_past, can_pass)
        light = _LIGHTS.gather(np.select([red, amber, passes & ~past], [0, 1, 2], 3))
        columns = [
            pl.Series(name, np.broadcast_to(values, amber.shape), pl.Float64, nan_to_null=True)
            for name, values in value_columns.items()
        ]
        return self.table.with_columns(*columns, light=light, watch=pl.Series(past & ~red & ~amber))


def mark_insufficient_data(lights: pl.DataFrame, cannot_pass: pl.Expr) -> pl.DataFrame:
    """Turn each overall row where `cannot_pass` is true into a grey finding, unless it is red.

    Amber is replaced too, because by default it is no breach, and an overall sample that is too small must be
    one.
    """
    is_insufficient = IS_OVERALL & cannot_pass & (pl.col("light") != "red")
    light = pl.when(is_insufficient).then(pl.lit("grey")).otherwise("light")
    return lights.with_columns(light=light, has_insufficient_data=is_insufficient)

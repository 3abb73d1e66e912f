"""Rows for the report's policy appendix."""

from dataclasses import fields
from typing import Any

from rocaudit import formatting
from rocaudit.config.policy import Ceiling, Floor, Policy
from rocaudit.results.result import CheckMetadata, Result

_PARAMETER_TITLES = {
    "p_value": "Adjusted p-value",
    "calibration_gap": "Observed above predicted, to be material",
    "baseline_auc": "Stated baseline AUC",
}


def is_built_in(policy: Policy, *keys: str) -> bool:
    return all(getattr(policy, key, None) == getattr(type(policy)(), key, None) for key in keys)


def build_check_rows(result: Result) -> list[dict[str, Any]]:
    """Return a row for each check that the run evaluated or that its policy disables."""
    policy, lights = result.settings.policy, result.tables["lights"]
    evaluated_checks = set(lights["measure"].unique())
    rows = []
    for check in result.measures:
        is_off = getattr(policy, check.name, True) is False
        if is_off or check.name in evaluated_checks:
            amber, red = _format_thresholds(check, False if is_off else getattr(policy, check.policy_key, None))
            if not is_off and lights.filter(measure=check.name)["red"].is_null().all():
                red = formatting.UNDEFINED
            origin = "Convention" if is_built_in(policy, check.name, check.policy_key) else "This model"
            rows.append({"title": check.title, "rule": check.rule, "amber": amber, "red": red, "origin": origin})
    return rows


def build_override_rows(result: Result) -> list[dict[str, Any]]:
    checks = {check.name: check for check in result.measures}
    rows = []
    for override in result.settings.policy.override:
        scope = override.by
        if override.segment is not None:
            scope += f" = {override.segment or formatting.MISSING_SEGMENT}"
        for key in (field.name for field in fields(override) if field.name not in ("by", "segment")):
            setting = getattr(override, key)
            if setting is None:
                continue
            default_check = CheckMetadata(
                key, _PARAMETER_TITLES.get(key, key), "", formatting.format_significant, key, ""
            )
            check = checks.get(key, default_check)
            amber, red = _format_thresholds(check, setting)
            rows.append({"place": scope, "title": check.title, "amber": amber, "red": red})
    return rows


def _format_thresholds(check: CheckMetadata, setting: object) -> tuple[str, str]:
    """Return the amber and red thresholds of the policy value `setting` as text."""
    if setting is False:
        return "Off", "Off"
    if isinstance(setting, Floor) and check.policy_key == "p_value":
        return f"p < {setting.amber:g}", f"p < {setting.red:g}"
    if isinstance(setting, Floor | Ceiling):
        side = "below" if isinstance(setting, Floor) else "from"
        return f"{side} {check.format_value(setting.amber)}", f"{side} {check.format_value(setting.red)}"
    if setting is True or setting is None:
        return "By its rule", formatting.UNDEFINED
    return f"{setting:g}", formatting.UNDEFINED

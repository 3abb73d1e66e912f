"""Compare a run's settings with those of a previous run."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from rocaudit.config.extended_policy import add_default_thresholds
from rocaudit.config.loader import convert_options
from rocaudit.config.policy import Policy
from rocaudit.config.settings import Settings
from rocaudit.results.result import SettingChange

# Every other setting could explain a change in the results.
_IGNORED_SETTINGS = (
    *("source", "as_of", "out", "name", "pdf", "report", "engine", "memory_limit", "spark_master", "policy"),
    *("junit", "prometheus", "overdue_after", "not_features"),
)


def _format_value(value: Any) -> str:
    if value is None or value == []:
        return "none"
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, Mapping):
        return ", ".join(f"{key} {_format_value(item)}" for key, item in value.items() if item is not None)
    if isinstance(value, list):
        return "; ".join(map(_format_value, value))
    return f"{value:g}" if isinstance(value, float) else str(value)


def _convert_to_builtins(value: Any) -> Any:
    return msgspec.json.decode(msgspec.json.encode(value))


def restore_policy(stored_settings: Mapping[str, Any]) -> Policy:
    policy: Policy = convert_options({"policy": stored_settings["policy"]})["policy"]
    return add_default_thresholds(policy)


def compare_settings(previous: Mapping[str, Any], current: Mapping[str, Any]) -> Iterator[SettingChange]:
    """Yield the differences between two runs' serialized settings. An option missing from `previous` had its
    default.
    """
    old_policy, new_policy = (
        _convert_to_builtins(restore_policy(previous)),
        _convert_to_builtins(restore_policy(current)),
    )
    for key, new_value in new_policy.items():
        if new_value != old_policy[key]:
            yield SettingChange(f"policy.{key}", _format_value(old_policy[key]), _format_value(new_value))
    for name, new_value in current.items():
        old_value = previous[name] if name in previous else _convert_to_builtins(getattr(Settings(), name, None))
        if (
            (old_value or new_value)
            and old_value != new_value
            and name not in _IGNORED_SETTINGS
            and not name.endswith("_folder")
        ):
            yield SettingChange(name, _format_value(old_value), _format_value(new_value))

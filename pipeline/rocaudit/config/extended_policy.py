"""Extend `Policy` and `Override` with a key for each registered check that declares `default_thresholds`.

The keys are dataclass fields, so they are validated, stored and compared like the built-in ones.
"""

from collections.abc import Mapping
from dataclasses import fields, make_dataclass
from functools import cache
from types import GenericAlias
from typing import Any

import msgspec

from rocaudit.config.conversion import convert_value, ensure_list
from rocaudit.config.policy import Ceiling, Floor, Override, Policy

# The only import from a later layer. It is lazy, so that a policy with only built-in keys loads no analysis.
lazy from rocaudit.analyses import registry


def select_policy_type(value: Any) -> type[Policy]:
    """Return the class to convert the raw `value` to: `Policy` if it has only built-in keys."""
    if isinstance(value, Policy):
        return type(value)
    if not isinstance(value, Mapping):
        return Policy
    overrides = ensure_list(value.get("override", ()))
    if _has_extra_keys(value, Policy) or any(_has_extra_keys(override, Override) for override in overrides):
        return _get_extended_type()
    return Policy


def add_default_thresholds(policy: Policy) -> Policy:
    """Return `policy` with a key for every registered check."""
    extended_type = _get_extended_type()
    if type(policy) is extended_type:
        return policy
    return _restore_policy(msgspec.json.decode(msgspec.json.encode(policy)))


def _restore_policy(values: Mapping[str, Any]) -> Policy:
    policy: Policy = convert_value(values, _get_extended_type(), "policy")
    return policy


def _has_extra_keys(table: Any, table_type: type[Policy | Override]) -> bool:
    return isinstance(table, Mapping) and not table.keys() <= {field.name for field in fields(table_type)}


def _get_extended_type() -> type[Policy]:
    defaults = {check.name: check.default_thresholds for check in registry.list_checks() if check.default_thresholds}
    return _create_extended_type(tuple(defaults.items())) if defaults else Policy


@cache
def _create_extended_type(defaults: tuple[tuple[str, Floor | Ceiling], ...]) -> type[Policy]:
    override_fields = [(name, type(default) | bool | None, None) for name, default in defaults]
    override_type = make_dataclass("Override", override_fields, bases=(Override,), frozen=True)
    policy_fields = [(name, type(default) | bool, default) for name, default in defaults]
    return make_dataclass(
        "Policy",
        [*policy_fields, ("override", GenericAlias(tuple, (override_type, ...)), ())],
        bases=(Policy,),
        frozen=True,
        # pickle cannot import a generated class by name.
        namespace={"__reduce__": lambda self: (_restore_policy, (msgspec.json.decode(msgspec.json.encode(self)),))},
    )

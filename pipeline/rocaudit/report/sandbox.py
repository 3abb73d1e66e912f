"""The sandbox for user templates, which can read a result but access no file, module or process."""

import inspect
import re
from typing import Any

from jinja2.sandbox import SandboxedEnvironment

# Objects from other libraries, such as a matplotlib figure or a path, can only be printed.
_READABLE_MODULES = ("builtins", "collections", "datetime", "decimal", "jinja2", "markupsafe", "polars", "rocaudit")
_BLOCKED_RESULT_ATTRIBUTES = ("write", "apply_history", "figures")
# polars methods that access files, run code, convert to another library's types or mutate in place.
_BLOCKED_POLARS_METHODS = re.compile(
    r"(write|sink|map|rolling_map)_?.*|(de)?serialize|sql|lazy|pipe|plot|style|show|glimpse"
    r"|to_(?!list|dict|series|frame|lowercase|uppercase|titlecase|string|date|integer).*"
    r"|drop_in_place|insert_column|replace_column|extend|append|scatter"
)


class Sandbox(SandboxedEnvironment):
    """Extends Jinja's sandbox, which blocks only Python internals, to the objects that template variables expose."""

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        if not super().is_safe_attribute(obj, attr, value):
            return False
        if inspect.ismodule(value) or inspect.isclass(value):
            return False
        if inspect.ismodule(obj):
            return not callable(value) or _get_top_level_module(value) == "rocaudit"
        library = _get_top_level_module(type(obj))
        if library == "polars":
            return not _BLOCKED_POLARS_METHODS.fullmatch(attr)
        if library == "rocaudit":
            return attr not in _BLOCKED_RESULT_ATTRIBUTES
        return library in _READABLE_MODULES


def _get_top_level_module(definition: Any) -> str:
    return str(getattr(definition, "__module__", "")).partition(".")[0]

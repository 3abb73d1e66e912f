"""Print the source of `keyword_types.py`: python -m rocaudit.api.generate_types"""

import textwrap
from collections import defaultdict
from collections.abc import Sequence

from rocaudit.api.option_docs import describe_option, format_accepted_type
from rocaudit.config.loader import get_command_options
from rocaudit.config.options import Option

_COMMANDS = (
    *("auc", "roc", "compare", "multiclass", "calibration", "stability"),
    *("migration", "backtest", "features", "slices", "validate", "init"),
)
_LINE_LENGTH = 120
_HEADER = '''"""The keyword arguments of the functions that read a table.

Generated from the option declarations by `make docs`. Do not edit.
"""

import datetime
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict
'''


def render_keyword_types() -> str:
    """Return a module with one TypedDict per command. Options that the same commands accept share a base class."""
    option_groups = _group_options_by_commands()
    base_names = {
        commands: "_CommonOptions" if commands == _COMMANDS else f"_{_format_class_name(options[0].name)}"
        for commands, options in option_groups.items()
        if len(commands) > 1
    }
    classes = [_render_class(name, ["TypedDict"], option_groups[commands]) for commands, name in base_names.items()]
    for command in _COMMANDS:
        bases = [name for commands, name in base_names.items() if command in commands]
        classes.append(_render_class(_format_class_name(command), bases, option_groups.get((command,), [])))
    return "\n\n".join([_HEADER, *classes])


def _group_options_by_commands() -> dict[tuple[str, ...], list[Option]]:
    """Return the keyword-only options, keyed by the commands that accept them."""
    options = {name: option for command in _COMMANDS for name, option in get_command_options(command).items()}
    option_groups = defaultdict(list)
    for name, option in options.items():
        if not option.flag.positional:
            option_groups[tuple(command for command in _COMMANDS if name in get_command_options(command))].append(
                option
            )
    return option_groups


def _format_class_name(name: str) -> str:
    return f"{name.title().replace('_', '')}Options"


def _render_class(name: str, bases: Sequence[str], options: Sequence[Option]) -> str:
    """Return the source of a TypedDict. `ruff format` skips the generated file, so lines are wrapped here."""
    lines = textwrap.wrap(f"class {name}({', '.join(bases)}, total=False):", _LINE_LENGTH, subsequent_indent=" " * 8)
    for option in options:
        lines.append(f"    {option.name}: {format_accepted_type(option)}")
        # Editors show an attribute's docstring for the keyword.
        docstring = f'"""{describe_option(option)}"""'
        lines += textwrap.wrap(docstring, _LINE_LENGTH, initial_indent=" " * 4, subsequent_indent=" " * 4)
    if not options:
        lines.append("    pass")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(render_keyword_types(), end="")

"""Print the command reference as Markdown: python -m rocaudit.cli.reference"""

from collections import defaultdict
from collections.abc import Iterable

from rocaudit.cli.commands import COMMANDS, Command
from rocaudit.cli.help_text import format_usage
from rocaudit.config.options import Option, get_declared_options
from rocaudit.config.settings import Settings

_INTRODUCTION = """# Command reference

Generated from the options' declarations by `make docs`. An option has one name everywhere:
`--lower-is-positive` is `lower_is_positive` in Python and in TOML, and `--no-pdf` is `pdf = false`.

Every command takes `--quiet`. Those that print a table take `--format table|csv|json`.

For completion in your shell, add its line to its start-up file:

| Shell | Line |
|---|---|
| bash | `eval "$(rocaudit completion bash)"` |
| zsh, after `compinit` | `eval "$(rocaudit completion zsh)"` |
| fish | `rocaudit completion fish \\| source` |
"""


def render_reference() -> str:
    sections = [_INTRODUCTION]
    table_commands = [command for command in COMMANDS if "config" in command.options]
    for command in COMMANDS:
        example = f"rocaudit {command.name} {command.example}".strip()
        sections.append(f"## {command.name}\n\n{command.summary}\n\n    {example}\n")
        if command not in table_commands:
            command_options = [option for option in command.options.values() if option.topic != "Printing"]
            sections.append(_format_table(("Option", "Meaning"), map(_format_option_row, command_options)))

    rows_by_topic = defaultdict(list)
    for option in get_declared_options(Settings).values():
        if not option.flag.table:
            rows_by_topic[option.topic].append(
                _format_option_row(option, _format_command_names(option, table_commands))
            )
    sections.append("## Options of the commands that read a table\n")
    for topic, rows in rows_by_topic.items():
        sections += [f"### {topic}\n", _format_table(("Option", "Meaning", "Commands"), rows)]
    return "\n".join(sections)


def _format_command_names(option: Option, table_commands: list[Command]) -> str:
    supported_names = [command.name for command in table_commands if option.name in command.options]
    unsupported_names = [command.name for command in table_commands if command.name not in supported_names]
    if not unsupported_names:
        return "all"
    if len(unsupported_names) <= 2:
        return f"all but {' and '.join(unsupported_names)}"
    return ", ".join(supported_names)


def _format_option_row(option: Option, *extra_cells: str) -> str:
    cells = [cell.replace("|", "\\|") for cell in (f"`{format_usage(option)}`", option.description, *extra_cells)]
    return f"| {' | '.join(cells)} |"


def _format_table(headings: tuple[str, ...], rows: Iterable[str]) -> str:
    return "\n".join([f"| {' | '.join(headings)} |", "|---" * len(headings) + "|", *rows, ""])


if __name__ == "__main__":
    print(render_reference(), end="")

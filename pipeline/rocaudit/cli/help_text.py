"""The layout of --help."""

from collections import defaultdict

import click

from rocaudit.cli.commands import Command
from rocaudit.config.options import Option

# click does not rewrap a paragraph that starts with \b.
EPILOG = """Exit codes: 0 done, 1 failed, 2 bad usage or input, 3 policy breached.

\b
Each command has its own --help. To see a report:
  rocaudit demo"""

COMPLETION = """\b
Add the line for your shell to its start-up file:
  eval "$(rocaudit completion bash)"    # ~/.bashrc
  eval "$(rocaudit completion zsh)"     # ~/.zshrc, after compinit
  rocaudit completion fish | source     # ~/.config/fish/config.fish"""


def format_usage(option: Option) -> str:
    """Return the flag of `option` with a placeholder for its value, as in `--by KEY`."""
    metavar = option.flag.metavar
    if option.hint is bool or option.flag.positional:
        return option.cli_flag
    if isinstance(metavar, tuple):
        return " ".join([option.cli_flag, *metavar])
    return f"{option.cli_flag} {metavar or '|'.join(option.choices)}"


def write_commands(group: click.Group, formatter: click.HelpFormatter) -> None:
    """Write each command of `group` with its untruncated summary. A subgroup's commands get their full names."""
    rows = []
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            rows += [
                (f"{name} {subcommand_name}", subcommand.help or "")
                for subcommand_name, subcommand in command.commands.items()
            ]
        else:
            rows.append((name, command.help or ""))
    with formatter.section("Commands"):
        formatter.write_dl(rows)


def write_command(command: Command, formatter: click.HelpFormatter) -> None:
    """Write the help of `command`: its usage, its options by topic, and an example."""
    options = command.options.values()
    arguments = [option.cli_flag for option in options if option.flag.positional]
    formatter.write_usage(f"rocaudit {command.name}", " ".join([*arguments, "[OPTIONS]"]))
    formatter.write_paragraph()
    formatter.write_text(command.summary)

    rows_by_topic = defaultdict(list)
    for option in options:
        rows_by_topic[option.topic].append((format_usage(option), option.description))
    for topic, rows in rows_by_topic.items():
        with formatter.section(topic):
            formatter.write_dl(rows, col_max=28)
    with formatter.section("Example"):
        formatter.write(f"  rocaudit {command.name} {command.example}".rstrip() + "\n")

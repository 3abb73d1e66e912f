"""The sets of commands that options apply to, and constructors for common kinds of flag."""

from string.templatelib import Template

from rocaudit.config import parsers
from rocaudit.config.options import Flag

BINARY_COMMANDS = ("auc", "roc", "compare", "calibration", "stability", "features", "slices", "validate")
CREDIT_COMMANDS = ("migration", "backtest")
TABLE_COMMANDS = (*BINARY_COMMANDS, "multiclass", *CREDIT_COMMANDS)
BINARY_AND_INIT_COMMANDS = (*BINARY_COMMANDS, "init")
STANDARD_ERROR_COMMANDS = ("auc", "compare", "multiclass", "calibration", "stability", "slices", "validate")
INTERVAL_COMMANDS = ("auc", "multiclass", "validate")
BASELINE_COMMANDS = ("stability", "features", "slices", "validate", "backtest")
RUN_COMMANDS = ("validate",)
GRADE_COMMANDS = (*BINARY_COMMANDS, "migration")


def exclude_commands(commands: tuple[str, ...], *excluded: str) -> tuple[str, ...]:
    return tuple(command for command in commands if command not in excluded)


def make_column_flag(help_text: str | Template, commands: tuple[str, ...] = BINARY_COMMANDS) -> Flag:
    return Flag(help_text, "COLUMN", commands)


def make_columns_flag(help_text: str, commands: tuple[str, ...] = BINARY_COMMANDS) -> Flag:
    return Flag(f"{help_text} Repeatable.", "COLUMN", commands, parsers.parse_columns, repeat=True)


def make_labels_flag(help_text: str, commands: tuple[str, ...] = BINARY_COMMANDS) -> Flag:
    return Flag(f"{help_text} Repeatable.", "VALUE", commands, parsers.parse_strings, repeat=True)

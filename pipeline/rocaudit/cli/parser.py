"""The click commands, built from the option declarations. click parses; each Option converts and validates."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import click
from click.shell_completion import CompletionItem, get_completion_class

from rocaudit.cli import help_text
from rocaudit.cli.commands import COMMANDS, Command
from rocaudit.config.options import Option
from rocaudit.errors import InputError, quote_value, suggest_name
from rocaudit.messages import Message
from rocaudit.runtime.redaction import mask_uri

_SHELLS = ("bash", "zsh", "fish")


@dataclass(frozen=True)
class CommandLine:
    """A parsed command line, with only the options that were given."""

    command: Command
    options: dict[str, Any]


def parse_command_line(arguments: Sequence[str]) -> CommandLine | int:
    """Return the parsed `arguments`, or an exit code if click has already handled them, as it does for --help."""
    try:
        parsed: CommandLine | int = build_root_group().main(arguments, "rocaudit", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return InputError.exit_code
    except click.UsageError as error:
        raise InputError(_format_usage_error(error)) from None
    return parsed


def _format_usage_error(error: click.UsageError) -> str:
    if not error.ctx:
        return f"{error.format_message()} See rocaudit --help."
    if isinstance(error, click.NoSuchOption):
        problem = _describe_unknown_option(error.option_name, error.ctx)
    elif isinstance(error, click.NoSuchCommand):
        # click's own message repeats the name unmasked, and it may be a connection string.
        hint = f" Did you mean {quote_value(error.possibilities[0])}?" if error.possibilities else ""
        problem = f"There is no command {quote_value(error.command_name)}.{hint}"
    else:
        problem = mask_uri(error.format_message()).rstrip(".") + "."
    return f"{problem} See {error.ctx.command_path} --help."


def _describe_unknown_option(flag: str, ctx: click.Context) -> str:
    """Name the commands that accept `flag`, or suggest a similar flag if no command does."""
    command_names = [
        command.name for command in COMMANDS if any(option.cli_flag == flag for option in command.options.values())
    ]
    if command_names:
        return f"There is no option {quote_value(flag)} here. It belongs to: {', '.join(command_names)}."
    known_flags = [name for parameter in ctx.command.params for name in parameter.opts]
    return f"There is no option {quote_value(flag)}.{suggest_name(flag, known_flags)}"


class _Group(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        help_text.write_commands(self, formatter)


class _Command(click.Command):
    def __init__(self, command: Command) -> None:
        super().__init__(command.name.split()[-1], help=command.summary)
        self._command = command

    def make_context(
        self, info_name: str | None, args: list[str], parent: click.Context | None = None, **extra: Any
    ) -> click.Context:
        # Only the command that is called needs its parameters.
        self.params = [_create_parameter(option) for option in self._command.options.values()]
        return super().make_context(info_name, args, parent, **extra)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing and not set(ctx.help_option_names) & set(args):
            self._reject_flag_as_value(ctx, args)
        return super().parse_args(ctx, args)

    def _reject_flag_as_value(self, ctx: click.Context, args: list[str]) -> None:
        """Reject `--name --no-pdf`, as left by an empty shell variable. click would take --no-pdf as the name."""
        options_by_flag = {
            option.cli_flag: option for option in self._command.options.values() if not option.flag.positional
        }
        for argument, next_argument in itertools.pairwise(args):
            if (
                argument in options_by_flag
                and options_by_flag[argument].hint is not bool
                and next_argument.partition("=")[0] in options_by_flag
            ):
                ctx.fail(f"{argument} needs a value.")

    def invoke(self, ctx: click.Context) -> CommandLine:
        given_options = {}
        for name, option in self._command.options.items():
            if ctx.get_parameter_source(name) is click.core.ParameterSource.COMMANDLINE and ctx.params[name] != ():
                given_options[name] = _get_option_value(ctx, option)
        return CommandLine(self._command, given_options)

    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        help_text.write_command(self._command, formatter)


def _create_parameter(option: Option) -> click.Parameter:
    def complete_value(ctx: click.Context, parameter: click.Parameter, prefix: str) -> list[CompletionItem]:
        return _list_completions(option, prefix)

    flag = option.flag
    if flag.positional:
        value_count = -1 if flag.repeat else 1
        return click.Argument([option.name], metavar=option.cli_flag, nargs=value_count, shell_complete=complete_value)
    help_summary = str(Message(flag.help))
    names = [option.cli_flag, option.name]
    if option.hint is bool:
        return click.Option(names, is_flag=True, help=help_summary)
    # multiple=True exposes a repeated option. By default, click would keep only the last value.
    value_count = len(flag.metavar) if isinstance(flag.metavar, tuple) else 1
    return click.Option(
        names,
        multiple=True,
        nargs=value_count,
        required=option.required,
        help=help_summary,
        shell_complete=complete_value,
    )


def _get_option_value(ctx: click.Context, option: Option) -> Any:
    parsed = ctx.params[option.name]
    if option.hint is bool:
        return not option.default
    if option.flag.repeat:
        return list(parsed)
    if option.flag.positional:
        return parsed
    if len(set(parsed)) > 1:
        ctx.fail(f"{option.cli_flag} can be given only once.")
    return parsed[0]


def _list_completions(option: Option, prefix: str) -> list[CompletionItem]:
    if option.is_path or "SOURCE" in str(option.flag.metavar):
        return [CompletionItem(prefix, type="file")]
    return [CompletionItem(choice) for choice in option.choices if choice.startswith(prefix)]


@click.command("completion", epilog=help_text.COMPLETION)
@click.argument("shell", type=click.Choice(_SHELLS))
@click.pass_context
def print_completion_script(ctx: click.Context, shell: str) -> int:
    """Print the script that completes commands and options in bash, zsh or fish."""
    completion_class = get_completion_class(shell)
    assert completion_class
    click.echo(completion_class(ctx.find_root().command, {}, "rocaudit", "_ROCAUDIT_COMPLETE").source())
    return 0


def build_root_group() -> click.Group:
    root = _Group(
        "rocaudit",
        help="Validate scoring models.",
        epilog=help_text.EPILOG,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    click.version_option(package_name="rocaudit", message="%(prog)s %(version)s")(root)
    calculators = _Group("calc", help="Calculators for a few numbers and no table.")
    for command in COMMANDS:
        group = calculators if command.name.startswith("calc ") else root
        group.add_command(_Command(command))
    root.add_command(calculators)
    root.add_command(print_completion_script)
    return root

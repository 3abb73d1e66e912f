"""The entry point of the command line: logging, signal handling, and the conversion of errors to exit codes."""

import gc
import io
import logging
import os
import signal
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NoReturn

from rocaudit.cli.parser import CommandLine, parse_command_line
from rocaudit.cli.validate_action import is_json_requested, print_json
from rocaudit.results.outcome import Outcome
from rocaudit.runtime import temporary_directories
from rocaudit.runtime.failures import describe_error
from rocaudit.runtime.logging import log
from rocaudit.runtime.redaction import is_url, open_secret_registry, redact_message, register_uri

# Without a terminal, only these commands log their progress.
_LONG_COMMANDS = ("validate", "demo", "simulate")


class _LogFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        message = redact_message(getattr(record, "structured_message", record.getMessage()))
        if not sys.stderr.isatty():
            return f"{self.formatTime(record, '%Y-%m-%dT%H:%M:%S%z')} {record.levelname} {message}"
        if record.levelno >= logging.ERROR:
            return f"Error: {message}"
        return message


@open_secret_registry()
def run_command_line(arguments: Sequence[str]) -> int:
    """Run the command line `arguments`, and return the exit code."""
    for argument in arguments:
        # A message may repeat a URL that was passed to the wrong option.
        if is_url(argument.partition(" ")[0]):
            register_uri(argument)
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_LogFormatter())
    previous_level = log.level
    log.addHandler(handler)
    try:
        parsed = parse_command_line(arguments)
        if isinstance(parsed, CommandLine):
            return _execute_command(parsed)
        return parsed
    except SystemExit as system_exit:  # click has handled a shell completion request
        return int(system_exit.code or 0)
    except BaseException as error:  # a Rust panic in a library is not an Exception subclass
        description = describe_error(error)
        log.error(description.message)
        if is_json_requested(arguments):
            print_json(Outcome(None, None, error=str(description.message)))
        return description.exit_code
    finally:
        log.removeHandler(handler)
        log.setLevel(previous_level)


def _execute_command(command_line: CommandLine) -> int:
    command, options = command_line.command, dict(command_line.options)
    for option in command.extra_options:
        if option.name in options:
            options[option.name] = option.convert_value(options[option.name])
    is_quiet = options.pop("quiet", False)
    is_long_running = command.name in _LONG_COMMANDS or options.get("interval") == "bootstrap"
    if not is_quiet and (is_long_running or sys.stderr.isatty()):
        log.setLevel(logging.INFO)
    else:
        log.setLevel(logging.WARNING)
    return command.action(command.function, options)


def _handle_signal(signal_number: int, frame: Any) -> NoReturn:
    temporary_directories.run_cleanup()
    with suppress(OSError):
        os.write(2, f"\nStopped by {signal.Signals(signal_number).name}. No unfinished run was kept.\n".encode())
    os._exit(128 + signal_number)


def main() -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    gc.set_threshold(50_000)  # importing the libraries otherwise triggers hundreds of needless collections
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, _handle_signal)
    # Python runs a signal handler only between the main thread's bytecode instructions, and one database call can block
    # for hours. The command therefore runs in a worker thread while the main thread waits.
    exit_codes = []
    worker = threading.Thread(target=lambda: exit_codes.append(run_command_line(sys.argv[1:])))
    worker.start()
    while worker.is_alive():
        worker.join(0.2)
    with suppress(OSError):
        sys.stdout.flush()
        sys.stderr.flush()
    # All output is flushed and closed, so skip interpreter shutdown, which takes about 0.1 s.
    os._exit(exit_codes[0])

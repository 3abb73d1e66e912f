"""Decorators that validate a public function's arguments and list its options in its docstring.

Both keep the function's signature. During a call, errors name keywords instead of flags, and secrets are redacted.
"""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from rocaudit.api.option_docs import append_option_docs
from rocaudit.config.conversion import reject_unknown_keys
from rocaudit.config.loader import get_command_options
from rocaudit.config.options import Option, get_declared_options
from rocaudit.config.settings import Settings
from rocaudit.errors import InputError, render_options_as_keywords
from rocaudit.runtime.forks import check_fork_safety
from rocaudit.runtime.redaction import redact_secrets

_OPTIONS_BY_FUNCTION: dict[Callable[..., Any], dict[str, Option]] = {}


def accept_command_options[**P, R](command: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Decorate a function of `(source, **options)`, whose options are those that `Settings` declares for `command`."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @functools.wraps(function)
        def call_function(*args: P.args, **kwargs: P.kwargs) -> R:
            if len(args) > 1:
                raise TypeError(
                    f"{function.__name__}() takes only a table by position. Pass arrays as label=y, score=p."
                )
            with _enter_call_context():
                reject_unknown_keys(kwargs, get_declared_options(Settings))
                return function(*args, **kwargs)

        _register_options(call_function, get_command_options(command))
        return call_function

    return decorate


def convert_arguments[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Decorate a function whose parameters are annotated with a `Flag`, so that it receives converted arguments."""
    # A path parameter also accepts os.PathLike, but is converted to str.
    options = {
        name: replace(option, hint=str) if option.is_path else option
        for name, option in get_declared_options(function).items()
    }
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call_function(*args: P.args, **kwargs: P.kwargs) -> R:
        with _enter_call_context():
            reject_unknown_keys(kwargs, options)
            try:
                bound = signature.bind(*args, **kwargs)
            except TypeError as error:
                raise InputError(f"{function.__name__}: {error}.") from None
            for name, value in bound.arguments.items():
                bound.arguments[name] = options[name].convert_value(value)
            return function(*bound.args, **bound.kwargs)

    _register_options(call_function, options)
    return call_function


def get_function_options(function: Callable[..., Any]) -> dict[str, Option]:
    """Return the options of the decorated `function`, by name."""
    return _OPTIONS_BY_FUNCTION[function]


def _register_options(function: Callable[..., Any], options: dict[str, Option]) -> None:
    _OPTIONS_BY_FUNCTION[function] = options
    function.__doc__ = append_option_docs(function.__doc__, options.values())


@contextmanager
def _enter_call_context() -> Iterator[None]:
    check_fork_safety()
    with render_options_as_keywords(), redact_secrets():
        yield

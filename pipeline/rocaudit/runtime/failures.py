"""Convert any exception to redacted messages and an exit code."""

import os
import traceback
from dataclasses import dataclass

from rocaudit.errors import WITHHELD_MESSAGE, InputError, RocauditError, RunError
from rocaudit.messages import Message, MessageLike, OptionName
from rocaudit.runtime.redaction import redact_library_message, redact_message

_MEMORY_HINT = Message(t"Set {OptionName('memory_limit')}.")


@dataclass(frozen=True)
class ErrorDescription:
    """A failure's messages, neither of which contains a secret that the current call has registered."""

    message: Message  # may quote a row's values, so it is only for the terminal and the log
    storable_message: Message  # for files and JSON
    exit_code: int


def describe_error(error: BaseException) -> ErrorDescription:
    exit_code = error.exit_code if isinstance(error, RocauditError) else RunError.exit_code
    return ErrorDescription(Message(_build_full_message(error)), Message(_build_storable_message(error)), exit_code)


def _build_full_message(error: BaseException) -> MessageLike:
    if isinstance(error, RocauditError):
        return error.message.map_text(redact_message)
    if isinstance(error, OSError | MemoryError):
        reason = redact_library_message(error) or t"it ran out of memory. {_MEMORY_HINT}"
        return t"The run failed: {reason}"
    trace = redact_library_message("".join(traceback.format_exception(error)).rstrip())
    return f"Internal error in rocaudit. Please report it with this traceback:\n{trace}"


def _build_storable_message(error: BaseException) -> MessageLike:
    """Describe `error` using only its `storable_message`, errno and type, none of which contains a row's values."""
    if isinstance(error, RocauditError) and error.storable_message:
        return error.storable_message.map_text(redact_message)
    cause: MessageLike
    if isinstance(error, InputError):
        cause = "The input data or the query was refused."
    elif isinstance(error, RunError):
        cause = "The machine, a database or an object store failed."
    elif isinstance(error, MemoryError):
        cause = t"The run ran out of memory. {_MEMORY_HINT}"
    elif isinstance(error, OSError) and isinstance(error.errno, int):
        cause = f"The run failed: {os.strerror(error.errno)}."
    else:
        cause = f"The run failed with {type(error).__name__}."
    return t"{cause} {WITHHELD_MESSAGE}"

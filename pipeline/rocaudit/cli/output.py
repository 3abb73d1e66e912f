"""Write to standard output and standard error. A closed pipe, as with `head`, does not change the exit code."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import TextIO


def print_text(text: object, end: str = "\n", file: TextIO | None = None) -> None:
    with suppress(BrokenPipeError):
        print(text, end=end, file=file or sys.stdout, flush=True)


@contextmanager
def silence_stdout() -> Iterator[TextIO]:
    """Discard writes to `sys.stdout`, and yield the original stream for printing results.

    Without Pango, WeasyPrint prints installation advice to standard output, where it would corrupt the results.
    """
    original_stdout = sys.stdout
    with redirect_stdout(io.StringIO()):
        yield original_stdout

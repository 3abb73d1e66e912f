"""The `rocaudit` logger, and progress reporting: a bar on a terminal, and log lines otherwise.

A log message that refers to an option is a template string without %-arguments. See `rocaudit.messages`.
"""

import logging
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from string.templatelib import Template

lazy from tqdm import tqdm

from rocaudit.messages import Message, OptionStyle
from rocaudit.runtime.redaction import redact_message

_LOG_INTERVAL_SECONDS = 10


def _render_log_record(record: logging.LogRecord) -> bool:
    """Redact `record` and render its options as keywords. The CLI renders `record.structured_message` as flags."""
    content = record.msg if isinstance(record.msg, Template | Message) else record.getMessage()
    message = Message(content).map_text(redact_message)
    record.structured_message = message
    record.msg, record.args = message.render(OptionStyle.KEYWORD), ()
    return True


log = logging.getLogger("rocaudit")
log.addFilter(_render_log_record)


def track_progress[T](items: Sequence[T], description: str) -> Iterable[T]:
    """Iterate over `items`, and report progress under `description` if the logger is enabled for INFO."""
    if not log.isEnabledFor(logging.INFO):
        return items
    if sys.stderr.isatty():
        return tqdm(items, desc=description, leave=False, delay=0.3)
    return _log_progress(items, description)


def _log_progress[T](items: Sequence[T], description: str) -> Iterator[T]:
    log.info("%s", description)
    last_log_time = time.monotonic()
    for completed_count, item in enumerate(items):
        if time.monotonic() - last_log_time > _LOG_INTERVAL_SECONDS:
            log.info("%s: %d of %d done", description, completed_count, len(items))
            last_log_time = time.monotonic()
        yield item

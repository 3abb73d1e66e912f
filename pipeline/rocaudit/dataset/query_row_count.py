"""Log a query's row count beside that of its input files, since a join can drop rows silently."""

import logging

from rocaudit.errors import format_quantity
from rocaudit.runtime.logging import log
from rocaudit.sources.base import Source

_MAX_LISTED_FILES = 4


def log_query_row_count(source: Source, returned_count: int) -> None:
    row_counts = {reader.name: reader.row_count for _, reader in source.list_files() if reader.row_count is not None}
    if not row_counts:
        return
    descriptions = [f"{name} ({format_quantity(count, 'row')})" for name, count in row_counts.items()]
    if len(row_counts) > _MAX_LISTED_FILES:
        descriptions = [f"{len(row_counts):,} files ({format_quantity(sum(row_counts.values()), 'row')})"]
    is_complete = returned_count in (sum(row_counts.values()), max(row_counts.values()))
    level = logging.INFO if is_complete else logging.WARNING
    log.log(level, "The query returned %s from %s", format_quantity(returned_count, "row"), " and ".join(descriptions))

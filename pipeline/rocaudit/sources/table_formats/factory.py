"""Open a path as a Delta or Iceberg table."""

from rocaudit.errors import require_extra
from rocaudit.sources.base import Source
from rocaudit.sources.request import SourceRequest
from rocaudit.sources.table_formats import detection
from rocaudit.storage.paths import StoragePath


def open_table(path: StoragePath, request: SourceRequest) -> Source | None:
    """Return the Delta or Iceberg table at `path`, or None if it is neither. Raise InputError for a Hudi table."""
    entry = path.get_entry()
    if entry is None:
        return None
    if entry.is_directory:
        table_format = detection.detect_table_format(path)
    else:
        table_format = detection.ICEBERG if entry.name.endswith(".metadata.json") else None
    if table_format == detection.HUDI:
        raise detection.make_hudi_error(path.uri)
    if table_format == detection.DELTA:
        with require_extra("delta", f"{path.uri} is a Delta table, which"):
            from rocaudit.sources.table_formats.delta import DeltaTable
        return DeltaTable(path.uri, request.read_options, request.table_versions)
    if table_format == detection.ICEBERG:
        with require_extra("iceberg", f"{path.uri} is an Iceberg table, which"):
            from rocaudit.sources.table_formats.iceberg import IcebergTable
        return IcebergTable(entry, request.read_options, request.table_versions)
    return None

"""Detect Delta, Iceberg and Hudi tables. Their data files include deleted rows, so must not be read directly."""

import os
import re
from collections.abc import Iterable

from rocaudit.errors import InputError, RocauditError
from rocaudit.messages import OptionName
from rocaudit.storage.paths import Entry, StoragePath
from rocaudit.storage.stored_file import StoredFile, translate_read_errors

DELTA, ICEBERG, HUDI = "Delta", "Iceberg", "Hudi"
ICEBERG_METADATA = re.compile(r"(?:v(\d+)|(\d+)-[\w-]+)(\.gz)?\.metadata\.json(\.gz)?")
_METADATA_FILE_SUFFIX = re.compile(rf"(?<=.)[/\\]metadata[/\\]{ICEBERG_METADATA.pattern}$")
_NON_PART_SUFFIXES = (".csv", ".tsv", ".xlsx")


def detect_table_format(directory: StoragePath) -> str | None:
    """Return the format of the table whose root is `directory`, or None."""
    if (directory / "_delta_log").exists():
        return DELTA
    if (directory / ".hoodie").exists():
        return HUDI
    return ICEBERG if list_iceberg_metadata(directory) else None


def list_iceberg_metadata(directory: StoragePath) -> list[Entry]:
    metadata = (directory / "metadata").get_entry()
    if not metadata or not metadata.is_directory:
        return []
    with translate_read_errors(metadata.location.uri):
        return [entry for entry in metadata.location.list_children() if ICEBERG_METADATA.fullmatch(entry.name)]


def remove_metadata_file(uri: str) -> str:
    """Return the table's directory if `uri` is an Iceberg metadata file, whose name changes with each commit."""
    return _METADATA_FILE_SUFFIX.sub("", uri)


def make_hudi_error(uri: str) -> InputError:
    return InputError(
        t"{uri}: this is a Hudi table, which rocaudit does not read: its files include replaced and deleted rows. "
        t"Export it to Parquet, or name it with {OptionName('table')} and {OptionName('engine', 'spark')}."
    )


def reject_table_parts(files: Iterable[StoredFile]) -> None:
    """Raise InputError if any of `files` is below the root directory of a table."""
    files_by_directory = {file.directory: file for file in files if not file.name.endswith(_NON_PART_SUFFIXES)}
    visited: set[str] = set()
    for file in files_by_directory.values():
        directory = file.location.replace_path(file.directory).resolve_links()
        while directory.path and directory.path not in visited:
            visited.add(directory.path)
            if table_format := _detect_format_if_permitted(directory):
                raise _make_table_part_error(file.name, table_format, directory.uri)
            directory = directory.replace_path(os.path.dirname(directory.path))


def _detect_format_if_permitted(directory: StoragePath) -> str | None:
    """Return the table format, or None on an error: credentials may be restricted to one prefix of a bucket."""
    try:
        return detect_table_format(directory)
    except RocauditError:
        return None


def _make_table_part_error(name: str, table_format: str, table_uri: str) -> InputError:
    if table_format == HUDI:
        return make_hudi_error(table_uri)
    return InputError(
        t"{name}: this file is part of the {table_format} table {table_uri}, whose files include replaced and "
        t"deleted rows. Pass the table's root directory as the source, and select rows with {OptionName('where')}."
    )

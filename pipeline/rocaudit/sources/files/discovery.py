"""List the data files that a path, directory or glob refers to. Any skipped file that could contain rows is
reported.
"""

import glob
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from rocaudit.errors import InputError, format_list, suggest_name
from rocaudit.runtime.redaction import mask_uri
from rocaudit.sources.files import format_detection
from rocaudit.sources.table_formats.detection import reject_table_parts
from rocaudit.storage.paths import Entry, LocalPath, StoragePath
from rocaudit.storage.stored_file import StoredFile, translate_read_errors

# Marker files that tools write next to a table, and documentation. These are skipped silently.
_IGNORED_NAME = re.compile(
    r"""_SUCCESS | _metadata | _common_metadata | _(started|committed)_\w+ | .*\.crc | .*_\$folder\$
    | \.DS_Store | \._.* | Thumbs\.db | desktop\.ini | \.git(keep|ignore|attributes) | \.keep | ~\$.* | \.~lock\..*
    | readme(\.(txt|rst|html|pdf))? | .*\.md""",
    re.IGNORECASE | re.VERBOSE,
)
# Files with these suffixes are skipped and reported.
_NON_TABLE_SUFFIXES = (".json", ".toml", ".log", ".sql", ".pdf", ".html", ".yaml", ".yml", ".py")
_WILDCARD = re.compile(r"[*?\[]")
_MAX_EMPTY_PART_BYTES = 64  # an empty part is no larger than this, even with compression headers


@dataclass
class DiscoveredFiles:
    files: list[StoredFile] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # URIs


def find_files(pattern: StoragePath) -> DiscoveredFiles:
    """Return the files at `pattern`. If that path exists, it is not interpreted as a glob."""
    discovery = _FileDiscovery()
    discovery.add_pattern(pattern)
    return discovery.result


class _FileDiscovery:
    def __init__(self) -> None:
        self.result = DiscoveredFiles()
        self._walked: set[str] = set()
        self._unknown: list[str] = []

    def add_pattern(self, pattern: StoragePath) -> None:
        literal_entry = pattern.get_entry()
        if literal_entry and not literal_entry.is_directory:
            self.result.files.append(StoredFile(literal_entry))
        elif literal_entry:
            self._add_directory(literal_entry.location)
        else:
            self._add_glob_matches(pattern)
        reject_table_parts(self.result.files)
        # A file of unknown type might contain rows, so it is an error rather than skipped.
        if self._unknown:
            raise self._make_no_tables_error(
                pattern, f"files that may or may not be tables ({format_list(self._unknown)})"
            )
        if not self.result.files:
            raise self._make_no_tables_error(pattern, "no tables")

    def _add_glob_matches(self, pattern: StoragePath) -> None:
        matches = sorted(set(self._expand_glob(pattern)), key=lambda entry: entry.location.path)
        if not matches:
            raise self._make_not_found_error(pattern)
        for entry in matches:
            if _IGNORED_NAME.fullmatch(entry.name):
                continue
            if _is_hidden(entry) and not pattern.name.startswith((entry.name[0], "**")):
                self._record_skipped(entry)
            elif entry.is_directory:
                self._add_directory(entry.location)
            else:
                self._add_file(StoredFile(entry))

    def _expand_glob(self, pattern: StoragePath) -> list[Entry]:
        """Return the entries that match `pattern`, one path component at a time.

        Only directories that match so far are listed, so an unrelated unreadable or large directory has no
        effect.
        """
        wildcard = _WILDCARD.search(pattern.path)
        if not wildcard:
            return []
        root = os.path.dirname(pattern.path[: wildcard.start()])
        root_entry = pattern.replace_path(root or ".").get_entry()
        if not root_entry:
            return []
        *directory_components, last_component = pattern.path[len(root) :].replace(os.sep, "/").strip("/").split("/")
        directories = [root_entry._replace(location=pattern.replace_path(root))]
        for component in directory_components:
            directories = [
                match
                for entry in directories
                for match in self._match_glob_component(entry, component)
                if match.is_directory
            ]
            directories = [entry for entry in directories if self._may_enter(entry, component)]
        if last_component == "**":
            return directories
        return [match for entry in directories for match in self._match_glob_component(entry, last_component)]

    def _match_glob_component(self, directory: Entry, component: str) -> list[Entry]:
        """Return the entries of `directory` that match `component`. `**` matches it and all its subdirectories."""
        if not directory.is_directory:
            return []
        if component in (".", ".."):
            return [Entry(directory.location / component, True)]
        if component == "**":
            directory.location.prefetch_listing()
            return [Entry(path, True) for path, _ in self._walk_directories(directory.location, set())]
        # Hidden names match here, so that the caller can report them as skipped.
        regex = re.compile(glob.translate(os.path.normcase(component), include_hidden=True))
        return [entry for entry in _list_children(directory.location) if regex.match(os.path.normcase(entry.name))]

    def _may_enter(self, directory: Entry, component: str) -> bool:
        """Return False, and record `directory` as skipped, if it is hidden and `component` does not name it as such."""
        if component != "**" and _is_hidden(directory) and not component.startswith(directory.name[0]):
            self._record_skipped(directory)
            return False
        return True

    def _walk_directories(self, root: StoragePath, visited: set[str]) -> Iterator[tuple[StoragePath, list[Entry]]]:
        """Yield each non-hidden directory from `root` down with its files, once even if several links lead to it."""
        queue = [root]
        while queue:
            directory = queue.pop(0)
            identity = directory.resolve_links().path
            if identity in visited:
                continue
            visited.add(identity)
            children = _list_children(directory)
            for child in children:
                if child.is_directory and _is_hidden(child):
                    self._record_skipped(child)
                elif child.is_directory:
                    queue.append(child.location)
            yield directory, [child for child in children if not child.is_directory]

    def _add_directory(self, directory: StoragePath) -> None:
        directory.prefetch_listing()
        entries = [entry for _, files in self._walk_directories(directory, self._walked) for entry in files]
        for entry in sorted(entries, key=lambda entry: entry.location.path.split(os.sep)):
            name = entry.name.lower()
            if _IGNORED_NAME.fullmatch(name):
                continue
            if _is_hidden(entry) or format_detection.get_file_stem(name) == "readme":
                self._record_skipped(entry)
                continue
            file = StoredFile(entry)
            if format_detection.has_table_suffix(name) or _is_part_file(file) or _contains_table(file):
                self._add_file(file)
            elif name.endswith(_NON_TABLE_SUFFIXES) or name.startswith("readme"):
                self._record_skipped(entry)
            else:
                self._unknown.append(file.name)

    def _add_file(self, file: StoredFile) -> None:
        if not self._is_empty_part(file):
            self.result.files.append(file)

    def _is_empty_part(self, file: StoredFile) -> bool:
        """Return whether `file` is the empty part that Spark or Hive writes for a task without rows."""
        if file.size > _MAX_EMPTY_PART_BYTES or not _is_part_file(file):
            return False
        if file.name.endswith(".parquet"):
            # Without _SUCCESS, an empty Parquet file may still be being written.
            return not file.size and (file.location.parent / "_SUCCESS").exists()
        return not format_detection.read_first_bytes(file).strip()

    def _record_skipped(self, entry: Entry) -> None:
        uri = entry.location.uri
        if uri not in self.result.skipped:
            self.result.skipped.append(uri)

    def _make_no_tables_error(self, pattern: StoragePath, contents: str) -> InputError:
        uri = pattern.uri
        skipped = f" Skipped: {format_list(self.result.skipped)}." if self.result.skipped else ""
        message = (
            f'{uri}: this directory contains {contents}. Name the files, or a glob such as "{uri}/*.csv".{skipped}'
        )
        return InputError(message, storable_message=message)

    def _make_not_found_error(self, pattern: StoragePath) -> InputError:
        directory, name = os.path.split(pattern.path)
        parent = pattern.parent.get_entry() if directory or isinstance(pattern, LocalPath) else None
        sibling_names = (
            [entry.name for entry in _list_children(pattern.parent)] if parent and parent.is_directory else []
        )
        uri = mask_uri(pattern.uri)
        message = f"{uri}: there is no such file or directory.{suggest_name(name, sibling_names)}"
        return InputError(message, storable_message=message)


def _list_children(directory: StoragePath) -> list[Entry]:
    with translate_read_errors(directory.uri or "."):
        return directory.list_children()


def _is_hidden(entry: Entry) -> bool:
    """Return whether `entry` is hidden by Hadoop's convention, as `.tmp` and `_temporary` are.

    A partition such as `_day=1`, or a table such as `_late.csv`, is not hidden.
    """
    name = entry.name
    if name.startswith("."):
        return name not in (".", "..")
    return (
        name.startswith("_") and "=" not in name and (entry.is_directory or not format_detection.has_table_suffix(name))
    )


def _is_part_file(file: StoredFile) -> bool:
    return bool(re.match(r"part-(\w-)?\d{5}", os.path.basename(file.name)))


def _contains_table(file: StoredFile) -> bool:
    """Return whether the content of `file` shows that it is a table.

    Any text could be CSV, and any JSON document could be one line of JSON Lines, so neither counts.
    """
    file_format = format_detection.detect_format(file)
    if file_format == "json lines":
        return len(format_detection.read_first_bytes(file, 1 << 16).split(b"}\n{")) > 1
    return file_format in ("parquet", "feather")

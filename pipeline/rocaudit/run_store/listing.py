"""List the runs in a model directory. A run is named `<as-of>_<run id>`, and run ids sort by creation time."""

import datetime
import os
import re

from rocaudit.config.dates import get_max_current_date
from rocaudit.run_store.manifest import MANIFEST_FILE_NAME
from rocaudit.runtime.temporary_directories import TEMPORARY_PREFIX
from rocaudit.storage.paths import ObjectStorePath, StoragePath

LATEST = "latest"
RUN_NAME = re.compile(r"\d{4}-\d\d-\d\d_.+")
_RUN_ID_TIME_FORMAT = "%Y%m%dT%H%M%S"


def generate_run_id(created: datetime.datetime) -> str:
    """Return a unique id that sorts by `created`, so that a rerun supersedes earlier runs of its date."""
    return f"{created:{_RUN_ID_TIME_FORMAT}}{created.microsecond // 1000:03}Z-{os.urandom(3).hex()}"


def parse_run_date(run_name: str) -> str:
    return run_name.partition("_")[0]


def parse_run_id(run_name: str) -> str:
    return run_name.partition("_")[2]


def get_upload_marker(run_directory: ObjectStorePath) -> ObjectStorePath:
    """Return the empty sibling file that marks an upload in progress. An object store has no atomic rename."""
    return run_directory.parent / f"{TEMPORARY_PREFIX}{run_directory.name}"


def is_published(run_directory: StoragePath) -> bool:
    """Return whether the manifest, which is written last, is non-empty. On Azure, it is empty until uploaded."""
    return bool((run_directory / MANIFEST_FILE_NAME).get_file_size())


def list_run_names(model_directory: StoragePath) -> list[str]:
    """Return the run names, sorted by date and then by creation time. Unfinished uploads are omitted."""
    entries = model_directory.list_children(missing_ok=True)
    run_names = [entry.name for entry in entries if entry.is_directory and RUN_NAME.match(entry.name)]
    if not isinstance(model_directory, ObjectStorePath):
        return run_names
    paths = {entry.location for entry in entries}
    return [
        name
        for name in run_names
        if get_upload_marker(model_directory / name) not in paths or is_published(model_directory / name)
    ]


def list_run_directories(model_directory: StoragePath) -> list[StoragePath]:
    return [model_directory / name for name in list_run_names(model_directory)]


def find_newest_run(model_directory: StoragePath) -> StoragePath | None:
    """Return the newest published run of the newest date, ignoring future dates."""
    max_date = get_max_current_date().isoformat()
    for name in reversed(list_run_names(model_directory)):
        if parse_run_date(name) <= max_date and is_published(model_directory / name):
            return model_directory / name
    return None


def resolve_run_directory(directory: StoragePath) -> StoragePath:
    """Resolve `latest` to a run directory. An object store has no symbolic links, so it is listed instead."""
    if not isinstance(directory, ObjectStorePath):
        return directory.resolve_links()
    if directory.name == LATEST:
        return find_newest_run(directory.parent) or directory
    return directory

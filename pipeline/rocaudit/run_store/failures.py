"""Records of failed runs, which `portfolio` reads. They are stored apart from the runs, in `OUT/.failures/NAME/`."""

import datetime
from collections.abc import Collection, Iterator
from pathlib import Path

import msgspec

from rocaudit.errors import WITHHELD_MESSAGE
from rocaudit.run_store.listing import generate_run_id, list_run_names
from rocaudit.storage.atomic_write import write_atomically
from rocaudit.storage.paths import StoragePath

_DIRECTORY_NAME = ".failures"


class Failure(msgspec.Struct, frozen=True):
    as_of: datetime.date
    run_id: str  # generated like a run's id, so that failures and runs sort together by time
    storable_message: str = WITHHELD_MESSAGE
    has_known_date: bool = True  # if not, `as_of` is the day of the failure, and any later run resolves it
    config_file: str | None = None


def record_failure(
    output_directory: StoragePath,
    model_name: str,
    as_of: datetime.date | None,
    storable_message: str,
    config_file: str | None,
) -> None:
    """Store a failure of `model_name`. `as_of` is None if the run's date is unknown or invalid."""
    run_id = generate_run_id(datetime.datetime.now(datetime.UTC))
    failure = Failure(as_of or datetime.date.today(), run_id, storable_message, as_of is not None, config_file)
    file_name = f"{as_of}.json" if as_of else f"{failure.as_of}-undated.json"
    write_atomically(output_directory / _DIRECTORY_NAME / model_name / file_name, msgspec.json.encode(failure))


def list_failed_models(output_directory: StoragePath) -> list[str]:
    return (output_directory / _DIRECTORY_NAME).list_directory_names()


def iterate_failures(output_directory: StoragePath, model_name: str) -> Iterator[Failure]:
    """Yield the readable failure records of `model_name`, newest date first."""
    for entry in reversed((output_directory / _DIRECTORY_NAME / model_name).list_children(missing_ok=True)):
        if entry.is_directory:
            continue
        try:
            yield msgspec.json.decode(entry.location.read_bytes(), type=Failure)
        except OSError, msgspec.DecodeError:
            continue


def delete_orphaned_failures(
    output_directory: StoragePath, config_directory: Path, current_names: Collection[str]
) -> None:
    """Delete failures stored under a name that has no run and that no file in `config_directory` uses any longer."""
    for model_name in set(list_failed_models(output_directory)).difference(current_names):
        failure = next(iterate_failures(output_directory, model_name), None)
        config_file = failure and failure.config_file
        if (
            config_file
            and Path(config_file).parent == config_directory
            and not list_run_names(output_directory / model_name)
        ):
            (output_directory / _DIRECTORY_NAME / model_name).delete_directory()

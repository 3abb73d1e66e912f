"""Identify a model whose run failed before it had a name, so that the failure reaches that model's outputs."""

import os
import statistics
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rocaudit.config.batch import BatchModel
from rocaudit.config.parsers import sanitize_directory_name
from rocaudit.config.run_context import RunContext
from rocaudit.config.settings import Settings
from rocaudit.errors import RocauditError
from rocaudit.run_store.listing import find_newest_run, list_run_names
from rocaudit.run_store.manifest import Manifest, read_manifest
from rocaudit.run_store.settings_serialization import serialize_settings
from rocaudit.run_store.source_identity import SourceIdentity, find_available_name
from rocaudit.sources.files.format_detection import get_file_stem
from rocaudit.sources.uris import expand_source_uris
from rocaudit.storage.paths import resolve_path


def recover_model(model: BatchModel, models: Sequence[BatchModel]) -> BatchModel:
    """Complete an invalid config's name and outputs from its last stored run, or else from the other `models`."""
    if not model.has_invalid_config:
        return model
    valid_models = [other for other in models if not other.has_invalid_config]
    sibling_directories = [] if model.has_explicit_out else [other.out for other in valid_models]
    name = model.name or choose_fallback_name(model, valid_models)
    matches = [
        (output_directory, manifest)
        for output_directory in dict.fromkeys([model.out, *sibling_directories])
        for manifest in _iterate_newest_manifests(output_directory, model.name)
        if manifest.name == name or manifest.config_file == model.config_file
    ]
    output_directory, recorded_settings = statistics.mode(sibling_directories or [model.out]), {}
    if matches:
        output_directory, manifest = max(
            matches, key=lambda match: (match[1].config_file == model.config_file, match[1].run_id)
        )
        name, recorded_settings = manifest.name, manifest.settings

    def choose_file(option: str) -> str | None:
        recorded_file = recorded_settings.get(option)
        # A relative path that was recorded under another working directory is invalid here.
        if recorded_file and not Path(recorded_file).is_file():
            recorded_file = None
        sibling_files = [file for other in valid_models if (file := getattr(other, option))]
        chosen_file: str | None = getattr(model, option) or recorded_file or statistics.mode(sibling_files or [None])
        return chosen_file

    return replace(
        model, name=name, out=output_directory, junit=choose_file("junit"), prometheus=choose_file("prometheus")
    )


def choose_fallback_name(model: BatchModel, models: Sequence[BatchModel]) -> str:
    """Return the stem of the model's config file, or its whole file name if one of `models` is called by the stem."""
    file = Path(model.config_file or "")
    is_taken = sanitize_directory_name(file.stem).casefold() in {
        other.name.casefold() for other in models if other.name
    }
    return sanitize_directory_name(file.name if is_taken else file.stem)


def _iterate_newest_manifests(output_directory: str, name: str | None) -> Iterator[Manifest]:
    """Yield the newest manifest of the model `name` under `output_directory`, or of every model if `name` is None."""
    with suppress(RocauditError, OSError):
        directory = resolve_path(output_directory)
        for model_name in [name] if name else directory.list_directory_names():
            with suppress(RocauditError):
                if run := find_newest_run(directory / model_name):
                    yield read_manifest(run)


def find_default_name(settings: Settings) -> str | None:
    """Return the name under which earlier runs of these `settings`, which have no --name, are stored."""
    with suppress(RocauditError, OSError):
        output_directory, identity = (
            resolve_path(settings.out),
            SourceIdentity.from_settings(serialize_settings(settings)),
        )
        sources = expand_source_uris(
            settings.source, RunContext.from_settings(settings).source_directory, settings.date
        )
        for default_name in [*(get_file_stem(os.path.basename(path)) for path in sources[:1]), *settings.score[:1]]:  # noqa: PTH119
            name = find_available_name(sanitize_directory_name(default_name), identity, settings.date, output_directory)
            if list_run_names(output_directory / name):
                return name
    return None

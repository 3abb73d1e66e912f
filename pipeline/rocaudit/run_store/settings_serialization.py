"""Convert settings to and from their manifest form: resolved, with variables unexpanded and secrets redacted."""

import datetime
import hashlib
import os
from collections.abc import Mapping
from dataclasses import fields
from itertools import takewhile
from typing import Any

import msgspec

from rocaudit.config.loader import convert_options, get_command_options
from rocaudit.config.names import normalize_name
from rocaudit.config.run_context import SOURCE_OPTIONS, RunContext
from rocaudit.config.settings import Settings
from rocaudit.dataset.labels import normalize_label
from rocaudit.runtime.redaction import mask_uri, redact_message
from rocaudit.sources.uris import list_source_uris
from rocaudit.sql_support.parsing import redact_sql

FRAME_PLACEHOLDER = "<data frame>"
# The manifest keys that are not options. Each is stored after the field of `Settings` that is its value here.
_DERIVED_KEYS = {
    "source_folder": "date_format",
    "mapped_pd": "id",
    "outcomes_folder": "event_date",
    "not_features": "bins",
    "baseline_folder": "bands",
}
_SQL_FIELDS = ("query", "where", "baseline_query", "baseline_where", "outcomes_query")


def serialize_settings(settings: Settings) -> dict[str, Any]:
    stored_options = {*get_command_options("validate"), "policy", "report"} - {"config", "query_file"}
    derived_values = _collect_derived_values(settings)
    values: dict[str, Any] = {}
    for field in fields(settings):
        if field.name in stored_options:
            values[field.name] = getattr(settings, field.name)
        values |= {key: derived_values[key] for key, after in _DERIVED_KEYS.items() if after == field.name}
    for name in SOURCE_OPTIONS:
        values[name] = _serialize_source(values[name])
    for name in _SQL_FIELDS:
        values[name] = values[name] and redact_sql(values[name])
    values["spark_master"] = settings.spark_master and mask_uri(settings.spark_master)
    json_values: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(values))
    return json_values


def _collect_derived_values(settings: Settings) -> dict[str, Any]:
    run_context = RunContext.from_settings(settings)
    directories = run_context.base_directories
    return {
        **{f"{name}_folder": os.path.abspath(directories[name]) for name in SOURCE_OPTIONS},  # noqa: PTH100
        "mapped_pd": settings.mapped_pd,
        "not_features": run_context.reserved_columns,
    }


def _serialize_source(source: Any) -> list[str] | str | None:
    if source is None:
        return None
    uris = list_source_uris(source)
    if uris is None:
        return FRAME_PLACEHOLDER
    return [mask_uri(uri) for uri in uris] or None


def restore_settings(values: dict[str, Any]) -> Settings:
    options = {name: value for name, value in values.items() if name not in _DERIVED_KEYS and value not in (None, [])}
    options["by"] = [key if isinstance(key, str) else tuple(key) for key in values["by"]]
    # The mapped PD is the first of the probabilities that were appended to `score`.
    explicit_scores = tuple(takewhile(lambda name: name != values.get("mapped_pd"), values["score"]))
    return Settings(**convert_options(options), explicit_scores=explicit_scores)


def restore_run_context(values: Mapping[str, Any], as_of: datetime.date) -> RunContext:
    """Return the context of the current sample of the run whose manifest has the settings `values`."""
    return RunContext(
        as_of=as_of,
        source_directory=values.get("source_folder", ""),
        baseline_directory=values.get("baseline_folder", ""),
        outcomes_directory=values.get("outcomes_folder", ""),
        reserved_columns=tuple(values.get("not_features", ())),
    )


def get_unexpanded_name(name: str, run_context: RunContext) -> str:
    """Return a source's `name` as the user wrote it: relative to the config file, with variables unexpanded."""
    for directory in set(run_context.base_directories.values()) - {"", "."}:
        name = name.removeprefix(directory + os.sep)
    return redact_message(name)


def get_score_definition(settings: Settings, score: str) -> dict[str, object]:
    """Return the settings that must be equal for two runs' metrics of `score` to be comparable."""
    definition: dict[str, object] = {
        "label": normalize_name(settings.label or settings.pos_count or ""),
        "positive": sorted(set(map(normalize_label, settings.positive or ["1"]))),
        "negative": sorted(set(map(normalize_label, settings.negative)) - {"0"}),
        "direction": settings.is_lower_positive(score),
        "weight": normalize_name(settings.weight or ""),
        "grades": settings.grades if settings.is_on_scale(score) else (),
    }
    if settings.horizon:
        definition["horizon"] = settings.horizon
    if settings.event_date:
        definition["event date"] = normalize_name(settings.event_date)
    if settings.realised:
        definition |= {"realised": normalize_name(settings.realised), "pool": normalize_name(settings.pool or "")}
    return definition


def compute_series_id(settings: Settings, score: str) -> str:
    return hashlib.sha256(
        msgspec.json.encode([normalize_name(score), get_score_definition(settings, score)])
    ).hexdigest()[:12]

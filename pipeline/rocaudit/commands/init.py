"""Render a commented `validation.toml` that lists candidate columns and sets only the options that were passed."""

import json
from collections import Counter
from contextlib import ExitStack
from importlib.resources import files
from pathlib import Path

import jinja2
import polars as pl

from rocaudit.config.parsers import sanitize_directory_name
from rocaudit.config.run_context import RunContext
from rocaudit.config.settings import Settings
from rocaudit.dataset.labels import normalize_label
from rocaudit.engines.errors import make_no_rows_error
from rocaudit.runtime.memory import get_available_memory
from rocaudit.runtime.redaction import MASK, is_url, mask_uri
from rocaudit.sources.base import StorageType
from rocaudit.sources.factory import SourceFactory
from rocaudit.sources.fields import Field
from rocaudit.sources.files.format_detection import get_file_stem
from rocaudit.sources.parsing.normalization import cast_to_string
from rocaudit.sources.parsing.type_inference import ColumnTypeCandidates, trim_strings, try_parse_numbers
from rocaudit.sources.uris import list_source_uris

_SAMPLED_ROWS = 20_000
_READ_OPTIONS = ("query", "table", "sheet", "encoding", "separator", "decimal", "date_format")


def render_starter_config(settings: Settings) -> str:
    with ExitStack() as stack:
        source = SourceFactory(RunContext.from_settings(settings), get_available_memory(), stack).open_main_source(
            settings
        )
        for name in (*settings.score, *filter(None, [settings.label])):
            source.get_column_index(name)
        storage_types = source.get_storage_types()
        unique_names = [name for name, count in Counter(source.columns).items() if name and count == 1]
        names = [
            name
            for name in unique_names
            if storage_types.get(name) not in (StorageType.UNSUPPORTED, StorageType.STRUCT)
        ]
        fields = [Field(name, "stored", f"c{index}") for index, name in enumerate(names)]
        batch = next(filter(len, source.read_batches(fields)), None)
    if batch is None:
        raise make_no_rows_error(source.name)
    roles_by_column = {
        field.column: _suggest_roles(batch[field.alias].head(_SAMPLED_ROWS), settings.date_format) for field in fields
    }
    uris = [mask_uri(uri).replace(MASK, "${DB_PASSWORD}") for uri in list_source_uris(settings.source) or ()]
    template = (files("rocaudit.report_templates") / "starter.toml").read_text(encoding="utf-8")
    environment = jinja2.Environment(trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True)
    # A JSON string, or list of strings, is also valid TOML.
    environment.filters["toml"] = lambda value: json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
    return environment.from_string(template).render(
        s=settings,
        name=_choose_model_name(uris, settings.table),
        source=uris[0] if len(uris) == 1 else uris,
        reading={name: getattr(settings, name) for name in _READ_OPTIONS if getattr(settings, name)},
        having=lambda role: [name for name, roles in roles_by_column.items() if role in roles],
    )


def _choose_model_name(uris: list[str], table: str | None) -> str:
    if uris and not is_url(uris[0]):
        return sanitize_directory_name(get_file_stem(Path(uris[0])).strip("*"))
    return sanitize_directory_name(table or "model")


def _suggest_roles(values: pl.Series, date_format: str | None) -> list[str]:
    """Return the roles (label, key, date, score, probability) that a column's first `values` could serve."""
    if values.dtype.is_nested() or values.dtype in (pl.Binary, pl.Object, pl.Duration):
        return []
    strings = trim_strings(cast_to_string(values)).drop_nulls()
    distinct_values = strings.unique()
    if 0 < len(distinct_values) <= 6 and len(set(map(normalize_label, distinct_values))) == 2:
        return ["label", "key"]
    candidates = ColumnTypeCandidates(date_format, should_detect_dates=True)
    candidates.update_candidates(distinct_values)
    if candidates.contains_dates():
        return ["date"]
    roles = []
    if 1 < len(distinct_values) <= min(50, len(strings) // 2):
        roles.append("key")
    numbers = try_parse_numbers(distinct_values) if candidates.is_number else None
    if numbers is not None and len(distinct_values) > 2:
        roles.append("score")
        if numbers.is_between(0, 1).all():
            roles.append("probability")
    return roles

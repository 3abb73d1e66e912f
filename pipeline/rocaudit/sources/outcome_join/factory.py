"""Join a run's source to its outcomes and apply its outcome window, if the settings have either."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from rocaudit.config.groups.source import SourceOptions
from rocaudit.config.names import list_possible_columns
from rocaudit.config.run_context import RunContext
from rocaudit.config.settings import SampleOptions
from rocaudit.errors import prefix_input_errors
from rocaudit.runtime.redaction import is_url
from rocaudit.sources.base import Source
from rocaudit.sources.databases.base import SqlSource
from rocaudit.sources.databases.factory import is_database, open_on_same_connection
from rocaudit.sources.factory import SourceFactory
from rocaudit.sources.fingerprint import Fingerprint
from rocaudit.sources.outcome_join.base import JoinFingerprint, JoinSource
from rocaudit.sources.outcome_join.columns import JoinColumns, list_outcome_columns, parse_join_keys
from rocaudit.sources.request import collect_requested_columns
from rocaudit.sources.uris import expand_source_uris
lazy from rocaudit.sources.outcome_join.local import LocalJoinSource
lazy from rocaudit.sources.outcome_join.pushdown import PushdownJoinSource


def join_outcomes(
    scores: Source, settings: SampleOptions, factory: SourceFactory, memory: int, fingerprinted: bool
) -> Source:
    run_context = factory.run_context
    if run_context.may_have_own_outcomes:
        settings = _drop_unneeded_join_options(scores, settings)
    if not (settings.joins_outcomes or settings.horizon):
        return scores
    is_pushed_down = isinstance(scores, SqlSource) and scores.should_push_down(settings.engine)
    outcomes = _open_outcomes(scores, settings, factory, is_pushed_down) if settings.joins_outcomes else None
    join_columns = JoinColumns(scores, outcomes, settings)
    if is_pushed_down:
        return PushdownJoinSource(join_columns, settings, run_context.as_of, fingerprinted, memory)
    return LocalJoinSource(
        join_columns, settings, run_context.as_of, fingerprinted, factory.temporary_directory, memory
    )


def create_fingerprint(source: Source) -> Fingerprint:
    return JoinFingerprint(source) if isinstance(source, JoinSource) else Fingerprint(source)


def _drop_unneeded_join_options(scores: Source, settings: SampleOptions) -> SampleOptions:
    """Remove the join and the window for a baseline that has its own label, or no scoring dates."""
    if not all(map(scores.has_column, list_outcome_columns(settings))):
        return settings
    settings = replace(settings, outcomes=None, outcomes_query=None, outcomes_table=None, on=None)
    if settings.event_date or scores.has_column(settings.scored_on or ""):
        return settings
    return replace(settings, scored_on=None, horizon=None)


def locate_outcomes(settings: SampleOptions, run_context: RunContext) -> tuple[Any, str]:
    """Return the source of the outcomes and its base directory. Without --outcomes, that is the scores' database."""
    uris = expand_source_uris(settings.source, run_context.source_directory, run_context.as_of)
    if settings.outcomes is None and len(uris) == 1 and is_database(uris[0]):
        return settings.source, run_context.source_directory
    return settings.outcomes, run_context.outcomes_directory


def _build_outcome_source_options(source: Any, settings: SampleOptions) -> SourceOptions:
    """Return the outcomes' source options. Without --outcomes, the table or query is in the scores' database."""
    return SourceOptions(
        source=source,
        query=settings.outcomes_query,
        table=settings.outcomes_table,
        encoding=settings.encoding,
        separator=settings.separator,
        decimal=settings.decimal,
        date_format=settings.date_format,
    )


def _open_outcomes(scores: Source, settings: SampleOptions, factory: SourceFactory, is_pushed_down: bool) -> Source:
    run_context = factory.run_context
    source, directory = locate_outcomes(settings, run_context)
    options = _build_outcome_source_options(source, settings)
    requested = collect_requested_columns(settings)
    # These names locate the header row and the sheet, so the score columns are excluded.
    keys = list_possible_columns(*(key.in_outcomes for key in parse_join_keys(settings.on)))
    requested = replace(
        requested, values=requested.values - list_possible_columns(settings.score), codes=requested.codes | keys
    )
    uris = expand_source_uris(options.source, directory, run_context.as_of)
    engine = scores.engine if isinstance(scores, SqlSource) else None
    with prefix_input_errors("In the outcomes, ", {"query": "outcomes_query", "table": "outcomes_table"}):
        if (
            is_pushed_down
            and engine == "database"
            and uris == expand_source_uris(settings.source, run_context.source_directory, run_context.as_of)
        ):
            return open_on_same_connection(scores, options, run_context.as_of)
        if engine == "spark" and (options.source is None or (is_pushed_down and _can_spark_read(uris, scores))):
            return factory.open_additional_source(options, directory, requested, "spark", settings.spark_master)
        return factory.open_additional_source(options, directory, requested)


def _can_spark_read(uris: list[str], scores: Source) -> bool:
    """Return whether the cluster can read `uris` as Parquet. Local files qualify only if the scores are local too."""
    if not uris or any(map(is_database, uris)):
        return False
    if all(map(is_url, uris)):
        return all(Path(uri).suffix in ("", ".parquet") for uri in uris)
    return bool(scores.list_files()) and all(map(_is_plain_parquet, uris))


def _is_plain_parquet(uri: str) -> bool:
    if not Path(uri).is_dir():
        return uri.endswith(".parquet")
    # A table format keeps a JSON log beside its data files.
    return any(Path(uri).rglob("*.parquet")) and not any(Path(uri).rglob("*.json"))

"""Open the table that a source's options specify."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from rocaudit.config.dates import expand_date_placeholders
from rocaudit.config.groups.source import SourceOptions
from rocaudit.config.run_context import RunContext
from rocaudit.config.settings import SampleOptions
from rocaudit.errors import InputError
from rocaudit.messages import OptionName
from rocaudit.runtime.redaction import is_url, mask_uri
from rocaudit.runtime.temporary_directories import create_temporary_directory
from rocaudit.sources.base import Source
from rocaudit.sources.databases.factory import is_database, open_database, open_spark
from rocaudit.sources.files.factory import combine_sources, open_uri
from rocaudit.sources.files.format_detection import get_file_stem
from rocaudit.sources.frames import is_spark_frame, open_frame
from rocaudit.sources.request import RequestedColumns, SourceRequest, collect_requested_columns
from rocaudit.sources.uris import list_source_uris
from rocaudit.storage.filesystems import is_object_store
lazy from rocaudit.sources.querying import apply_query_and_filter


class SourceFactory:
    """Opens a run's sources, and registers their connections and temporary files with `stack`."""

    def __init__(self, run_context: RunContext, memory_bytes: int, stack: ExitStack) -> None:
        self.run_context, self._memory_bytes, self._stack = run_context, memory_bytes, stack

    @cached_property
    def temporary_directory(self) -> Path:
        return self._stack.enter_context(create_temporary_directory())

    def open_main_source(self, settings: SampleOptions) -> Source:
        """Open the source that contains the scores."""
        return self.open_additional_source(
            settings,
            self.run_context.source_directory,
            collect_requested_columns(settings),
            settings.engine,
            settings.spark_master,
        )

    def open_additional_source(
        self,
        options: SourceOptions,
        base_directory: str,
        columns: RequestedColumns,
        engine: str = "auto",
        spark_master: str | None = None,
    ) -> Source:
        """Open a table of the run, such as its outcomes. Relative URIs are resolved against `base_directory`."""
        date = self.run_context.as_of
        query, where = (sql and expand_date_placeholders(sql, date) for sql in (options.query, options.where))
        request = SourceRequest(
            options=replace(options, query=query, where=where),
            base_directory=base_directory,
            columns=columns,
            date=date,
            engine=engine,
            spark_master=spark_master,
            memory=self._memory_bytes,
            stack=self._stack,
            get_temporary_directory=lambda: self.temporary_directory,
            table_versions=self.run_context.table_versions,
        )
        source = open_source(request)
        source.skipped_inputs = [*source.skipped_inputs, *request.skipped_inputs]
        self._stack.enter_context(_verify_unchanged_on_exit(source))
        return source


@contextmanager
def _verify_unchanged_on_exit(source: Source) -> Iterator[None]:
    """On exit, raise RunError if a file of `source` has changed, in place of any InputError that this caused."""
    try:
        yield
    except InputError:
        source.verify_unchanged()
        raise
    source.verify_unchanged()


def open_source(request: SourceRequest) -> Source:
    options, uris = request.options, request.uris
    if request.engine == "spark" or request.spark_master or is_spark_frame(options.source):
        return open_spark(request)
    if len(uris) == 1 and is_database(uris[0]):
        return open_database(uris[0], request)
    for uri in uris:
        if is_url(uri) and not is_object_store(uri):
            raise InputError(
                t"{mask_uri(uri)}: a database must be the only source, and files are read from a path, s3://, gs:// "
                t"or az://. Other stores need {OptionName('engine', 'spark')}."
            )
    if options.table:
        raise InputError(t"{OptionName('table')} names a table in a database, but the source is not one.")
    tables = _open_frame_tables(request) if list_source_uris(options.source) is None else _open_file_tables(request)
    if not options.query and not request.where:
        return tables["source"]
    return apply_query_and_filter(tables, request)


def _open_frame_tables(request: SourceRequest) -> dict[str, Source]:
    return {"source": open_frame(request.options.source, request.read_options, ordered=bool(request.where))}


def _open_file_tables(request: SourceRequest) -> dict[str, Source]:
    """Return all files as the table `source` and, if there is SQL, each URI as a table named by its stem."""
    sources_by_uri = {uri: open_uri(uri, request) for uri in request.uris}
    tables: dict[str, Source] = {}
    if request.options.query or request.where:
        sources_by_stem = defaultdict(list)
        for uri, source in sources_by_uri.items():
            sources_by_stem[get_file_stem(uri.rstrip("/"))].append(source)
        tables = {stem: combine_sources(sources) for stem, sources in sources_by_stem.items()}
    if sources_by_uri:
        tables["source"] = combine_sources(list(sources_by_uri.values()))
    return tables

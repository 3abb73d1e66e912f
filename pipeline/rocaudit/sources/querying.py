"""Apply --query and --where to files and frames. DuckDB runs the SQL on tables typed by rocaudit's readers."""

import re

import duckdb

from rocaudit.config.names import normalize_name, resolve_name
from rocaudit.errors import InputError, format_list
from rocaudit.messages import OptionName
from rocaudit.sources import staging
from rocaudit.sources.base import PartitionedSource, Source
from rocaudit.sources.databases.duckdb import (
    DuckDbQuerySource,
    list_referenced_tables,
    open_connection,
    restrict_file_access,
    translate_resource_errors,
    validate_syntax,
)
from rocaudit.sources.files.factory import open_uri
from rocaudit.sources.filtering import FilteredSource
from rocaudit.sources.pruning import prune_partitions
from rocaudit.sources.request import SourceRequest
from rocaudit.sources.uris import expand_uri
from rocaudit.sql_support.parsing import add_filter_flag, validate_select
from rocaudit.sql_support.syntax_tree import has_only_named_columns


def apply_query_and_filter(available_tables: dict[str, Source], request: SourceRequest) -> Source:
    """Return the result of the request's query and condition over `available_tables`."""
    connection = request.stack.enter_context(open_connection(request.get_temporary_directory(), request.memory // 3))
    if request.options.query:
        return _apply_query(
            connection,
            request.bind_as_of(validate_select(request.options.query)),
            available_tables,
            request,
        )
    return _apply_filter(connection, request.dated_where or "", available_tables, request)


def _apply_query(
    connection: duckdb.DuckDBPyConnection, query: str, available_tables: dict[str, Source], request: SourceRequest
) -> Source:
    sql = add_filter_flag(query, request.dated_where, "kept")
    validate_syntax(connection, sql, "the query")
    used_tables = _find_referenced_tables(connection, sql, available_tables, request)
    _reject_unused_tables(available_tables, used_tables)
    has_named_columns = has_only_named_columns(connection, query)
    with translate_resource_errors():
        for name, table in used_tables.items():
            columns = (
                staging.select_referenced_columns(table, sql)
                if has_named_columns
                else staging.select_query_columns(table)
            )
            staging.stage_source(connection, name, table, columns, sql, request.get_temporary_directory())
    sources = list(used_tables.values())
    restrict_file_access(connection, request.get_temporary_directory(), sources)
    return DuckDbQuerySource(connection, query, request.dated_where, "the query", request.read_options, sources)


def _apply_filter(
    connection: duckdb.DuckDBPyConnection, where: str, available_tables: dict[str, Source], request: SourceRequest
) -> Source:
    sql = add_filter_flag("SELECT * FROM source", where, "kept")
    validate_syntax(connection, sql, OptionName("where"))
    other_tables = _find_referenced_tables(connection, sql, available_tables, request)
    source = other_tables.pop("source")
    if isinstance(source, PartitionedSource) and not request.columns.needs_filtered_keys:
        prune_partitions(source, where, connection, request)
    with translate_resource_errors():
        for name, table in other_tables.items():
            columns = staging.select_referenced_columns(table, where)
            staging.stage_source(connection, name, table, columns, where, request.get_temporary_directory())
    return FilteredSource(connection, where, [source, *other_tables.values()], request.get_temporary_directory())


def _find_referenced_tables(
    connection: duckdb.DuckDBPyConnection, sql: str, available_tables: dict[str, Source], request: SourceRequest
) -> dict[str, Source]:
    """Return the tables that `sql` reads, `source` first, including files that it names in quotes."""
    used_tables = {}
    for name in sorted(
        list_referenced_tables(connection, sql),
        key=lambda name: (normalize_name(name) != "source", name),
    ):
        resolved_name = resolve_name(name, available_tables)
        if resolved_name in available_tables:
            used_tables[resolved_name] = available_tables[resolved_name]
        elif re.search(r"[./]", name):
            used_tables[name] = open_uri(expand_uri(name, request.base_directory, request.date), request)
    return used_tables


def _reject_unused_tables(available_tables: dict[str, Source], used_tables: dict[str, Source]) -> None:
    if "source" not in available_tables or "source" in used_tables:
        return
    read_paths = {path.resolve() for table in used_tables.values() for path, _ in table.list_files()}
    source_files = available_tables["source"].list_files()
    unread_names = (
        [reader.name for path, reader in source_files if path.resolve() not in read_paths]
        if source_files
        else ["the frame"]
    )
    if unread_names:
        raise InputError(
            f"The query does not read {format_list(unread_names)}. "
            f"Its tables are {format_list(sorted(available_tables))}."
        )

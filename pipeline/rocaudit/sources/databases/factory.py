"""Open a database or Spark source."""

import datetime
import os
import re
from pathlib import Path
from typing import Any

from rocaudit.config.groups.source import SourceOptions
from rocaudit.errors import InputError
from rocaudit.messages import OptionName
from rocaudit.runtime.redaction import get_display_name, is_url
from rocaudit.runtime.variables import expand_variables
from rocaudit.sources.base import Source
from rocaudit.sources.files.factory import open_files
from rocaudit.sources.files.format_detection import detect_local_format
from rocaudit.sources.frames import is_spark_frame
from rocaudit.sources.request import SourceRequest
from rocaudit.sources.uris import list_source_uris
from rocaudit.sql_support.parsing import bind_as_of, quote_table_name, validate_select, validate_single_statement
lazy from rocaudit.sources.databases import sqlalchemy
lazy from rocaudit.sources.databases.duckdb import DuckDbQuerySource, attach_database, open_connection
lazy from rocaudit.sources.databases.postgres import PostgresSource
lazy from rocaudit.sources.databases.spark import SparkSource
lazy from rocaudit.sources.databases.sqlite import SqliteSource

_FILE_URL_PATTERN = re.compile(r"(s3[an]?|gs|gcs|az|hdfs|abfss?|wasbs?|dbfs|https?|file)://")
# The sqlglot dialect for each SQLAlchemy backend whose name differs.
_DIALECT_BY_BACKEND = {
    "awsathena": "athena",
    "clickhousedb": "clickhouse",
    "exa": "exasol",
    "impala": "hive",
    "mariadb": "mysql",
    "mssql": "tsql",
    "postgresql": "postgres",
    "singlestoredb": "singlestore",
    "spanner": "bigquery",
    "teradatasql": "teradata",
}


def is_database(uri: str) -> bool:
    if is_url(uri):
        return not _FILE_URL_PATTERN.match(uri)
    return os.path.isfile(uri) and detect_local_format(Path(uri)) in ("sqlite", "duckdb")  # noqa: PTH113


def open_database(uri: str, request: SourceRequest) -> Source:
    _require_table(get_display_name(uri), request.options)
    if is_url(uri):
        return _open_server(uri, request)
    if detect_local_format(Path(uri)) == "sqlite":
        query, where = _validate_sql(request.options, "sqlite")
        return SqliteSource(Path(uri), query, where, request.date, request.read_options, request.stack)
    query, where = _prepare_sql(request.options, request.date, "duckdb")
    connection = request.stack.enter_context(open_connection(request.get_temporary_directory(), request.memory // 3))
    attach_database(connection, Path(uri), request.get_temporary_directory())
    return DuckDbQuerySource(connection, query, where, uri, request.read_options)


def _open_server(url: str, request: SourceRequest) -> Source:
    backend, _, driver = url.partition("://")[0].partition("+")
    dialect = _DIALECT_BY_BACKEND.get(backend, backend)
    if dialect == "postgres" and (driver in ("", "adbc") or request.engine == "database"):
        query, where = _prepare_sql(request.options, request.date, dialect)
        return PostgresSource(url, query, where, request.read_options, request.stack)
    query, where = _validate_sql(request.options, dialect)
    source_class = sqlalchemy.SOURCE_BY_DIALECT.get(dialect, sqlalchemy.SqlAlchemySource)
    database = source_class(url, dialect, query, where, request.date, request.read_options)
    database.open_connection(request.stack)
    return database


def open_on_same_connection(source: Source, options: SourceOptions, as_of: datetime.date) -> Source:
    """Open the table or query of `options` on the PostgreSQL connection of `source`."""
    assert isinstance(source, PostgresSource)
    _require_table(source.name, options)
    query, _ = _prepare_sql(options, as_of, "postgres")
    return source.open_sibling_query(query)


def _require_table(name: str, options: SourceOptions) -> None:
    if not (options.query or options.table):
        raise InputError(
            t"{name}: this is a database. Select its rows with {OptionName('table')} or {OptionName('query')}."
        )


def open_spark(request: SourceRequest) -> Source:
    options, uris = request.options, request.uris
    is_frame = list_source_uris(options.source) is None
    if (is_frame and not is_spark_frame(options.source)) or any(map(is_database, uris)):
        raise InputError("Spark reads Parquet, catalogue tables and its own frames. Use another engine for this.")
    if options.table and (is_frame or uris):
        raise InputError(t"{OptionName('table')} names a catalogue table, so it takes no SOURCE.")
    data: Any = options.source if is_frame else uris or None
    if uris and not any(map(is_url, uris)):
        data = open_files(uris, request)
    query, where = _prepare_sql(request.options, request.date, "spark")
    master = expand_variables(request.spark_master) if request.spark_master else None
    return SparkSource(data, query or None, where, master, request.read_options, request.stack)


def _validate_sql(options: SourceOptions, dialect: str) -> tuple[str, str | None]:
    """Return the query (empty if none is given) and the condition, with `:as_of` unbound."""
    query = ""
    if options.query:
        query = validate_select(options.query, dialect)
    elif options.table:
        query = f"SELECT * FROM {quote_table_name(options.table, dialect)}"
    if options.where is None:
        return query, None
    return query, validate_single_statement(options.where, OptionName("where"), dialect)


def _prepare_sql(options: SourceOptions, as_of: datetime.date, dialect: str) -> tuple[str, str | None]:
    """Return the query and the condition, with `:as_of` bound to a date literal."""
    query, where = _validate_sql(options, dialect)
    date_literal = f"DATE '{as_of}'"
    return bind_as_of(query, date_literal, dialect), where and bind_as_of(where, date_literal, dialect)

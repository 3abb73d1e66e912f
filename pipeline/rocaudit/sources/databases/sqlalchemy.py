"""Sources for any database that SQLAlchemy supports."""

import datetime
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import polars as pl

from rocaudit.errors import InputError, RocauditError, RunError, require_extra
from rocaudit.runtime.redaction import get_display_name, redact_library_message
from rocaudit.sources.base import ReadOptions
from rocaudit.sources.databases.cursors import CursorSource
from rocaudit.sources.databases.errors import classify_mysql_error, classify_postgres_login_error, classify_sqlstate
from rocaudit.sources.fields import FILTER_COLUMN
from rocaudit.sql_support.parsing import (
    add_filter_flag,
    add_filter_flag_for_sql_server,
    bind_as_of,
    quote_identifier,
    quote_text,
    split_on_as_of,
)

with require_extra("sqlalchemy"):
    import sqlalchemy

_MYSQL_FLOAT, _MYSQL_BIT = 4, 16  # type codes in the wire protocol
_POSTGRES_REAL, _POSTGRES_MONEY = 700, 790


class SqlAlchemySource(CursorSource):
    """A database of which only standard SQL is assumed. The query runs once, unmodified."""

    session_statements: tuple[str, ...] = ()

    def __init__(
        self, url: str, dialect: str, query: str, where: str | None, as_of: datetime.date, read_options: ReadOptions
    ) -> None:
        self.name, self.read_options, self.where = get_display_name(url), read_options, where
        self._url, self._dialect, self._query, self._as_of = url, dialect, query, as_of
        self.where_dialect = dialect
        self._pending_result: Any = None
        self._string_columns: set[str] = set()

    def open_connection(self, stack: ExitStack) -> None:
        with self.translate_errors():
            engine = self._create_engine()
            stack.callback(engine.dispose)
            self._connection = engine.connect()
            stack.callback(self._close_connection)
            for statement in self.session_statements:
                self._connection.exec_driver_sql(statement)
            self.columns = self._describe_columns()
        # For Oracle and Snowflake, SQLAlchemy reports the column NAME as name, and "name" would be another column.
        if engine.dialect.requires_name_normalize:
            self.database_names = {name: str(engine.dialect.denormalize_name(name)) for name in self.columns}

    def _create_engine(self) -> sqlalchemy.Engine:
        return sqlalchemy.create_engine(self._url)

    def _close_connection(self) -> None:
        # Closing rolls back, which protects a database that has no read-only mode.
        with self.translate_errors():
            self._connection.close()

    def _describe_columns(self) -> list[str]:
        self._pending_result = self._execute_sql(self._render_select_all())
        names = list(self._pending_result.keys())
        return names[:-1] if self.where else names

    def select_columns(self, column_indices: list[int]) -> tuple[Any, list[int]]:
        result = self._pending_result or self._execute_sql(self._render_select_all())
        self._pending_result = None
        return result, column_indices

    def build_series(self, column_index: int, cells: list[Any]) -> pl.Series:
        if isinstance(next((cell for cell in cells if cell is not None), None), str):
            self._string_columns.add(self.columns[column_index])
        return super().build_series(column_index, cells)

    def get_string_columns(self) -> list[str]:
        """Return the string columns among those read so far, since type codes differ between drivers."""
        return sorted(self._string_columns)

    def _render_select_all(self) -> str:
        if not self.where:
            return self._query
        if self._dialect == "tsql":
            return add_filter_flag_for_sql_server(self._query, self.where, FILTER_COLUMN)
        return add_filter_flag(self._query, self.where, FILTER_COLUMN)

    def _execute_sql(self, sql: str, streamed: bool = True) -> Any:
        # SQLAlchemy would treat any other colon, even inside quotes, as a bind parameter.
        parts = [part.replace(":", r"\:") for part in split_on_as_of(sql, self._dialect)]
        statement = sqlalchemy.text("(:as_of)".join(parts)).execution_options(stream_results=streamed)
        return self._connection.execute(statement, {"as_of": self._as_of})

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        try:
            yield
        except RocauditError:
            raise
        except ImportError as error:
            raise InputError(f"{self.name}: its driver is not installed. Run: pip install {error.name}") from None
        except sqlalchemy.exc.DBAPIError as error:
            error_class = RunError if error.connection_invalidated else self._classify_error(error)
            raise error_class(f"{self.name}: {redact_library_message(error.orig).strip()}") from None
        except (sqlalchemy.exc.SQLAlchemyError, ValueError, TypeError) as error:
            # A driver raises the last two for a URL's unknown parameters.
            raise InputError(f"{self.name}: {redact_library_message(error)}") from None

    def _classify_error(self, error: sqlalchemy.exc.DBAPIError) -> type[RocauditError]:
        if state := _get_sqlstate(error.orig):
            return classify_sqlstate(state)
        server_errors = sqlalchemy.exc.OperationalError | sqlalchemy.exc.InterfaceError | sqlalchemy.exc.InternalError
        return RunError if isinstance(error, server_errors) else InputError


def _get_sqlstate(error: Any) -> str | None:
    """Return the SQLSTATE of `error`. psycopg, psycopg2 and ODBC drivers store it in different attributes."""
    for state in (getattr(error, "sqlstate", None), getattr(error, "pgcode", None), *error.args[:1]):
        if isinstance(state, str) and re.fullmatch(r"[0-9A-Z]{5}", state):
            return state
    return None


class OracleSource(SqlAlchemySource):
    session_statements = ("SET TRANSACTION READ ONLY",)


class _ProjectingSource(SqlAlchemySource):
    """A database from which only the requested columns are selected, each in a type that the driver transfers
    losslessly.
    """

    float32_type_code: int  # the driver's type code for float32

    def _describe_columns(self) -> list[str]:
        result = self._execute_sql(self._render_empty_query(), streamed=False)
        description = list(result.cursor.description)
        result.close()
        self._type_codes = [column[1] for column in description]
        return [column[0] for column in description]

    def _render_empty_query(self) -> str:
        return f"{add_filter_flag(self._query, None, FILTER_COLUMN)} LIMIT 0"

    def _render_lossless_column(self, column: str, type_code: int) -> str:
        return column

    def _wrap_query(self, columns: str) -> str:
        return add_filter_flag(self._query, self.where, FILTER_COLUMN, columns)

    def select_columns(self, column_indices: list[int]) -> tuple[Any, list[int]]:
        columns = []
        for offset, column_index in enumerate(column_indices):
            column = f"q.{quote_identifier(self.columns[column_index], self._dialect)}"
            columns.append(f"{self._render_lossless_column(column, self._type_codes[column_index])} AS c{offset}")
        return self._execute_sql(self._wrap_query(", ".join(columns))), list(range(len(column_indices)))

    def build_series(self, column_index: int, cells: list[Any]) -> pl.Series:
        if self._type_codes[column_index] == self.float32_type_code:
            return pl.Series(values=cells, dtype=pl.Float32)
        return super().build_series(column_index, cells)


class PostgresDriverSource(_ProjectingSource):
    session_statements = (
        "SET TRANSACTION READ ONLY",
        "SET client_encoding = 'UTF8'",
        "SET LOCAL extra_float_digits = 3",
    )
    float32_type_code = _POSTGRES_REAL

    def _render_lossless_column(self, column: str, type_code: int) -> str:
        return f"CAST({column} AS NUMERIC)" if type_code == _POSTGRES_MONEY else column

    def _classify_error(self, error: sqlalchemy.exc.DBAPIError) -> type[RocauditError]:
        if error.statement is None and isinstance(error, sqlalchemy.exc.OperationalError):
            return classify_postgres_login_error(str(error.orig))
        return super()._classify_error(error)


class MySqlSource(_ProjectingSource):
    """MySQL and MariaDB."""

    session_statements = ("SET SESSION TRANSACTION READ ONLY",)
    float32_type_code = _MYSQL_FLOAT

    def _create_engine(self) -> sqlalchemy.Engine:
        if sqlalchemy.make_url(self._url).get_driver_name() != "mysqlconnector":
            return super()._create_engine()
        # SQLAlchemy makes this driver buffer the whole result, since no other query can run during streaming.
        engine = sqlalchemy.create_engine(self._url, connect_args={"buffered": False})
        engine.dialect.supports_server_side_cursors = True
        return engine

    def _close_connection(self) -> None:
        # A normal close would first read the rest of an abandoned result.
        self._connection.invalidate()
        self._connection.close()

    def _describe_columns(self) -> list[str]:
        self._connection.exec_driver_sql("SET sql_select_limit = 0")
        names = super()._describe_columns()
        self._connection.exec_driver_sql("SET sql_select_limit = DEFAULT")
        return names

    def _execute_sql(self, sql: str, streamed: bool = True) -> Any:
        # To bind a parameter, one driver runs a query of its own, which `sql_select_limit = 0` would empty.
        return super()._execute_sql(bind_as_of(sql, f"DATE '{self._as_of}'", self._dialect), streamed)

    def _render_empty_query(self) -> str:
        # A derived table may not have two columns of one name, as `SELECT *` over a join does.
        return self._query

    def _wrap_query(self, columns: str) -> str:
        names = [name.lower() for name in self.columns]
        if len(set(names)) == len(names):
            return super()._wrap_query(columns)
        unique_names = [
            quote_text(name if names.count(name.lower()) == 1 else f"{name} {column_index}", "`")
            for column_index, name in enumerate(self.columns)
        ]
        renamed = f"WITH renamed ({', '.join(unique_names)}) AS (\n{self._query}\n) SELECT * FROM renamed"
        return add_filter_flag(renamed, self.where, FILTER_COLUMN, columns)

    def _render_lossless_column(self, column: str, type_code: int) -> str:
        if type_code == _MYSQL_FLOAT:
            return f"{column} + 0e0"  # a FLOAT is sent with six digits, and a DOUBLE in full
        if type_code == _MYSQL_BIT:
            return f"{column} + 0"
        return column

    def _classify_error(self, error: sqlalchemy.exc.DBAPIError) -> type[RocauditError]:
        assert error.orig
        number = getattr(error.orig, "errno", None) or next(iter(error.orig.args), None)
        return classify_mysql_error(number) if isinstance(number, int) else super()._classify_error(error)


SOURCE_BY_DIALECT: dict[str, type[SqlAlchemySource]] = {
    "postgres": PostgresDriverSource,
    "mysql": MySqlSource,
    "oracle": OracleSource,
}

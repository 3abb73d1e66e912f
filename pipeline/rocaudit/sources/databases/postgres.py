"""PostgreSQL through ADBC: one read-only transaction on one snapshot."""

import copy
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import polars as pl
import pyarrow as pa

from rocaudit.errors import RunError, require_extra
from rocaudit.limits import MAX_EXACT_INTEGER
from rocaudit.runtime.redaction import get_display_name, redact_library_message
from rocaudit.sources.base import ReadOptions
from rocaudit.sources.databases.base import ASCII_SPACES, Dialect, SqlSource
from rocaudit.sources.databases.errors import classify_postgres_login_error, classify_sqlstate
from rocaudit.sources.fields import FILTER_COLUMN, Field
from rocaudit.sql_support.parsing import add_filter_flag

_SESSION_STATEMENTS = (
    "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
    "SET LOCAL client_encoding = 'UTF8'",
    "SET LOCAL standard_conforming_strings = on",
    "SET LOCAL extra_float_digits = 3",
    # Where supported, the server then cancels the query of a killed client.
    "SELECT set_config(name, '2s', true) FROM pg_settings "
    "WHERE name = 'client_connection_check_interval' AND version() ILIKE '%linux%'",
)
_PLANNER_STATEMENTS = (
    # The planner underestimates a window's rows, and a nested loop over millions does not finish.
    "SET LOCAL enable_nestloop = off",
    # For the same reason it may join two scores' levels first. The written join order never multiplies rows.
    "SET LOCAL join_collapse_limit = 1",
    # Compiling the long CASE that assigns buckets takes longer than running it.
    "SET LOCAL jit = off",
)
_DECIMALS = ("numeric", "money")
# A column of any other type is cast to text.
_TYPES: dict[str, pl.DataType] = {
    "bool": pl.Boolean(),
    "int2": pl.Int16(),
    "int4": pl.Int32(),
    "int8": pl.Int64(),
    "float4": pl.Float32(),
    "float8": pl.Float64(),
    "numeric": pl.Float64(),
    "money": pl.Float64(),
    "date": pl.Date(),
    "timestamp": pl.Datetime("us"),
    "timestamptz": pl.Datetime("us"),
}


class PostgresSource(SqlSource):
    dialect = Dialect('"', "DOUBLE PRECISION", "TEXT", "hashfloat8", inline="NOT MATERIALIZED")
    engine = "database"

    def __init__(self, url: str, query: str, where: str | None, read_options: ReadOptions, stack: ExitStack) -> None:
        with require_extra("postgres"):
            from adbc_driver_postgresql import dbapi
        self.name, self.query, self.where, self.read_options = get_display_name(url), query, where, read_options
        self._error = dbapi.Error
        try:
            self._connection = dbapi.connect(re.sub(r"^\w+(\+\w+)?:", "postgresql:", url))
        except dbapi.Error as error:
            error_class = classify_postgres_login_error(str(error))
            problem = f"{self.name}: could not connect."
            raise error_class(f"{problem} {redact_library_message(error).strip()}", storable_message=problem) from None
        stack.callback(self._close_connection)
        self._execute_statements(_SESSION_STATEMENTS)
        self._read_server_encoding()
        self.describe_columns()
        self.widen_filter_columns()

    def _read_server_encoding(self) -> None:
        """Restrict the SQL to characters and functions that the server's encoding supports."""
        encoding = pl.concat(self.fetch_batches("SELECT current_setting('server_encoding')")).item()
        self.has_normalize = encoding == "UTF8"
        if encoding.startswith(("LATIN", "WIN", "ISO")):
            self.spaces = ASCII_SPACES + "\xa0"
        elif encoding != "UTF8":
            self.spaces = ASCII_SPACES

    def describe_columns(self) -> None:
        with self._open_cursor() as cursor:
            cursor.execute(f"{add_filter_flag(self.query, None, FILTER_COLUMN)} LIMIT 0")
            schema = cursor.fetch_arrow_table().schema
        self.columns = schema.names
        self._type_names: list[str] = [column.metadata[b"POSTGRESQL:type"].decode() for column in schema]
        self.types = [_TYPES.get(name, pl.String()) for name in self._type_names]

    def open_sibling_query(self, query: str) -> PostgresSource:
        """Return a source for `query` on the same connection, and therefore the same snapshot."""
        other = copy.copy(self)
        other.query, other.where = query, None
        other.describe_columns()
        return other

    def has_same_session(self, other: SqlSource) -> bool:
        return isinstance(other, PostgresSource) and other._connection is self._connection

    def _get_type_name(self, field: Field) -> str:
        return self._type_names[self.get_column_index(field.column)]

    def render_stored_column(self, field: Field) -> str:
        column = super().render_stored_column(field)
        return f"CAST({column} AS NUMERIC)" if self._get_type_name(field) == "money" else column

    def render_column(self, field: Field) -> str:
        column, type_name = self.render_stored_column(field), self._get_type_name(field)
        if type_name in _DECIMALS and field.is_number:
            return f"CAST({column} AS DOUBLE PRECISION)"
        if type_name in _DECIMALS:
            return f"CAST(trim_scale({column}) AS TEXT)"
        if type_name == "timestamptz":
            return f"CAST({column} AS TIMESTAMP)"
        if type_name in _TYPES:
            return column
        # The column's collation may be case-insensitive.
        return f'CAST({column} AS TEXT) COLLATE "C"'

    def get_dtype(self, field: Field) -> pl.DataType:
        # `render_column` returns a decimal identity as text, which keeps every digit.
        return (
            pl.String() if field.is_identity and self._get_type_name(field) in _DECIMALS else super().get_dtype(field)
        )

    def is_exact(self, field: Field) -> bool:
        return self._get_type_name(field) in ("int8", *_DECIMALS)

    def render_out_of_range_test(self, field: Field) -> str:
        # NaN and infinity are not integers.
        is_finite = f"abs(CAST({self.render_stored_column(field)} AS FLOAT8)) < 'Infinity'"
        return f"{super().render_out_of_range_test(field)} AND {is_finite}"

    def read_batches(self, fields: Sequence[Field]) -> Iterator[pl.DataFrame]:
        # Decimals arrive as floats, so no later check could detect rounding.
        decimal_fields = [field for field in fields if field.is_number and self._get_type_name(field) in _DECIMALS]
        possibly_rounded_fields = set()
        for batch in super().read_batches(fields):
            for field in decimal_fields:
                if batch[field.alias].abs().is_between(MAX_EXACT_INTEGER, math.inf, closed="left").any():
                    possibly_rounded_fields.add(field)
            yield batch
        self.validate_integer_range(list(possibly_rounded_fields))

    def configure_session(self) -> None:
        self._execute_statements(_PLANNER_STATEMENTS)

    def _execute_statements(self, statements: tuple[str, ...]) -> None:
        for statement in statements:
            with self._open_cursor() as cursor:
                cursor.execute(statement)
                cursor.fetchall()

    def fetch_batches(self, sql: str, expected_rows: float | None = None) -> Iterator[pl.DataFrame]:
        with self._open_cursor() as cursor:
            cursor.execute(sql)
            # The reader from `fetch_record_batch` loses the SQLSTATE of an error raised during streaming.
            reader = cursor._results.reader
            yield pl.DataFrame(reader.schema.empty_table())
            yield from map(pl.DataFrame, reader)

    def register_frame(self, frame: pl.DataFrame) -> str:
        return f"(SELECT {', '.join(map(self._render_unnest, frame))})"

    def _render_unnest(self, column: pl.Series) -> str:
        items = '"' + column.cast(pl.String).str.replace_all(r'(["\\])', r"\$1") + '"'
        array = "{" + ",".join(items.fill_null("NULL")) + "}"
        return f"unnest(CAST({self.render_literal(array)} AS {_get_sql_type(column.dtype)}[])) AS {column.name}"

    @contextmanager
    def _open_cursor(self) -> Iterator[Any]:
        try:
            with self._connection.cursor() as cursor:
                yield cursor
        except (self._error, OSError, pa.ArrowException) as error:
            state = getattr(error, "sqlstate", None)
            error_class = classify_sqlstate(state) if state else RunError
            reason = redact_library_message(error).partition("Query was:")[0].partition("\nLINE ")[0].strip()
            raise error_class(f"{self.name}: {reason}") from None

    def _close_connection(self) -> None:
        with suppress(self._error):
            self._connection.close()


def _get_sql_type(dtype: pl.DataType) -> str:
    if dtype == pl.String:
        return "TEXT"
    if dtype == pl.Date:
        return "DATE"
    return "FLOAT8" if dtype.is_float() else "BIGINT"

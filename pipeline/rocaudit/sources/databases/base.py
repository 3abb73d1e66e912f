"""The base class of sources that execute SQL, so that an engine can push its aggregation down to them."""

from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from rocaudit.config.names import normalize_name
from rocaudit.limits import MAX_EXACT_INTEGER
from rocaudit.sources.base import Source
from rocaudit.sources.fields import FILTER_COLUMN, Field, conform_batch, get_identity_limit
from rocaudit.sources.parsing.normalization import INTEGER_WITH_FRACTION, NON_ASCII_SPACES, SCIENTIFIC_NOTATION
from rocaudit.sources.parsing.numbers import MISSING_TOKENS
from rocaudit.sources.parsing.numeric_dates import get_numeric_date_format
from rocaudit.sql_support.parsing import add_filter_flag, list_identifiers, quote_text

# Unicode white space, which every other source also trims from text.
ASCII_SPACES = " \t\n\v\f\r"
SPACES = ASCII_SPACES + "\x85\u2028\u2029" + NON_ASCII_SPACES


@dataclass(frozen=True)
class Dialect:
    """The syntax that differs between the databases that run the SQL templates."""

    quote: str
    double: str
    token: str  # the string type in which a category is joined to its code
    hash: str  # a function from a double to an integer
    inline: str = ""  # the CTE hint that prevents materialization


class SqlSource(Source):
    dialect: Dialect
    engine: str  # the --engine value that pushes down to this source
    has_nan_as_null = False  # whether NaN has already been replaced with null
    non_null_fields: Collection[Field] = ()  # known to have no missing values
    query: str
    where: str | None
    types: list[pl.DataType]  # of each column, as `render_column` returns it
    spaces = SPACES  # the white space characters that the database's encoding supports

    regex_operator = "~"
    has_normalize = False  # whether its SQL has Unicode `normalize`

    @abstractmethod
    def fetch_batches(self, sql: str, expected_rows: float | None = None) -> Iterator[pl.DataFrame]:
        """Yield the rows of `sql` in order, in at least one batch of bounded size."""

    @abstractmethod
    def register_frame(self, frame: pl.DataFrame) -> str:
        """Make the small `frame` available to queries, and return the SQL of its relation."""

    def should_push_down(self, engine: str) -> bool:
        """Return whether `engine` aggregates in this source. `auto` does so for Spark, but fetches a database's
        rows.
        """
        return engine == self.engine or (engine == "auto" and self.engine == "spark")

    def has_same_session(self, other: SqlSource) -> bool:
        """Return whether one query can read both this source and `other`."""
        return False

    def configure_session(self) -> None:
        """Tune the session for the window queries."""

    def get_known_distinct_values(self, field: Field) -> pl.DataFrame | None:
        """Return the distinct values of `field` if they are known without a query."""
        return None

    def render_literal(self, text: str) -> str:
        return quote_text(text, "'")

    def render_stored_column(self, field: Field) -> str:
        """Return SQL for the column of `field` in its stored type."""
        return f"q.{quote_text(self.resolve_column(field.column), self.dialect.quote)}"

    def render_column(self, field: Field) -> str:
        """Return SQL for the column of `field` in a type that Arrow transfers losslessly, with binary collation."""
        return self.render_stored_column(field)

    def render_typed_column(self, field: Field) -> str:
        """Return SQL for the values of `field`, converted as every other source converts them."""
        column, dtype = self.render_column(field), self.get_dtype(field)
        if field.kind == "date" and dtype == pl.Datetime:
            # The cast runs in the database, so the session's time zone determines the date.
            return f"CAST({column} AS DATE)"
        numeric_format = get_numeric_date_format(self.read_options.date_format)
        if field.kind == "date" and dtype.is_numeric() and numeric_format and numeric_format.units_per_day > 1:
            units_per_day = numeric_format.units_per_day  # as `NumericDateFormat.truncate_to_days`
            if dtype.is_float():
                return f"CAST(floor({column} / {units_per_day}) * {units_per_day} AS {self.dialect.double})"
            return f"({column} - mod(mod({column}, {units_per_day}) + {units_per_day}, {units_per_day}))"
        if field.is_identity and dtype == pl.String:
            return self.render_identity(column, field)
        if dtype == pl.Float32 and field.widens_float32:
            return self._widen_float32(column)
        return column

    def _widen_float32(self, column: str) -> str:
        """Return SQL for `normalization.widen_float32`."""
        return f"CAST(CAST({column} AS {self.dialect.token}) AS {self.dialect.double})"

    def widen_filter_columns(self) -> None:
        """Rewrite `query` so that `where` reads a float32 as its shortest decimal, and `pd >= 0.7` keeps 0.7."""
        filter_names = set(map(normalize_name, list_identifiers(self.where or "")))
        indices = [
            index
            for index, (name, dtype) in enumerate(zip(self.columns, self.types))
            if dtype == pl.Float32 and normalize_name(name) in filter_names
        ]
        if not indices:
            return
        # Positional aliases, since the query's column names need not be unique.
        aliases = [f"c{index}" for index in range(len(self.columns))]
        columns = ", ".join(
            f"{self._widen_float32(alias) if index in indices else alias} AS {quote_text(name, self.dialect.quote)}"
            for index, (alias, name) in enumerate(zip(aliases, self.columns))
        )
        self.query = f"SELECT {columns} FROM (\n{self.query}\n) q ({', '.join(aliases)})"
        self.types = [pl.Float64() if index in indices else dtype for index, dtype in enumerate(self.types)]

    def normalize_identity(self, text: str) -> str:
        """Return SQL for `normalization.normalize_strings`."""
        trimmed = composed = f"btrim({text}, {self.render_literal(self.spaces)})"
        if spaces := "".join(space for space in NON_ASCII_SPACES if space in self.spaces):
            composed = f"translate({composed}, {self.render_literal(spaces)}, '{' ' * len(spaces)}')"
        if self.has_normalize:
            composed = f"normalize({composed})"
        decimal = f"CAST(CAST({trimmed} AS DECIMAL(38, 18)) AS {self.dialect.token})"
        matches = f"{trimmed} {self.regex_operator}"
        return f"""CASE
            WHEN lower({trimmed}) IN ('true', 'false') THEN lower({trimmed})
            WHEN NOT ({text} {self.regex_operator} '[^-0-9A-Za-z]') THEN {text}
            WHEN {matches} '{INTEGER_WITH_FRACTION}' THEN regexp_replace({trimmed}, '[.,]0+$', '')
            WHEN {matches} '{SCIENTIFIC_NOTATION}' THEN regexp_replace({decimal}, '[.]?0*$', '')
            ELSE {composed}
        END"""

    def render_identity(self, text: str, field: Field) -> str:
        """Return SQL that normalizes a string id or cluster, with null for a missing-value token."""
        missing = ", ".join(map(self.render_literal, MISSING_TOKENS if field.kind == "cluster" else [""]))
        trimmed = f"btrim({text}, {self.render_literal(self.spaces)})"
        return f"CASE WHEN lower({trimmed}) NOT IN ({missing}) THEN {self.normalize_identity(text)} END"

    def get_dtype(self, field: Field) -> pl.DataType:
        return self.types[self.get_column_index(field.column)]

    def is_exact(self, field: Field) -> bool:
        """Return whether the column's type can store integers that float64 cannot distinguish."""
        return self.get_dtype(field) == pl.Int64 or self.get_dtype(field).is_decimal()

    def validate_integer_range(self, fields: Sequence[Field]) -> None:
        """Raise InputError for integers that float64 would round, as reading the rows would."""
        for field in fields:
            if field.is_identity and self.get_dtype(field).is_float():
                self._check_float_identity(field)
        exact_fields = [field for field in fields if field.kind == "number" and self.is_exact(field)]
        if not exact_fields:
            return
        filter_sql = f"({self.where}\n)" if self.where else "TRUE"
        counts = [
            f"count(CASE WHEN {filter_sql} AND {self.render_out_of_range_test(field)} THEN 1 END) AS {field.alias}"
            for field in exact_fields
        ]
        violation_counts = pl.concat(
            self.fetch_batches(add_filter_flag(self.query, None, FILTER_COLUMN, ", ".join(counts)), 1)
        )
        for field in exact_fields:
            if violation_counts[field.alias].item():
                self.raise_out_of_range(field)

    def _check_float_identity(self, field: Field) -> None:
        """Fetch any unfiltered value too large to identify a row, so that `conform_batch` rejects it."""
        dtype = self.get_dtype(field)
        condition = f"abs({field.alias}) BETWEEN {get_identity_limit(dtype)} AND 1e308"
        if self.where:
            condition += f" AND {FILTER_COLUMN} = 1"
        sql = f"SELECT {field.alias} FROM ({self.render_projection([field])}) p WHERE {condition} LIMIT 1"
        conform_batch(pl.concat(self.fetch_batches(sql, 1)), [field], self.name)

    def render_out_of_range_test(self, field: Field) -> str:
        return f"{self.render_stored_column(field)} NOT BETWEEN -{MAX_EXACT_INTEGER} AND {MAX_EXACT_INTEGER}"

    def raise_out_of_range(self, field: Field) -> None:
        conform_batch(pl.DataFrame({field.alias: [MAX_EXACT_INTEGER + 1]}), [field], self.name)

    def render_projection(self, fields: Sequence[Field]) -> str:
        columns = ", ".join(f"{self.render_typed_column(field)} AS {field.alias}" for field in fields)
        return add_filter_flag(self.query, self.where, FILTER_COLUMN, columns)

    def read_batches(self, fields: Sequence[Field]) -> Iterator[pl.DataFrame]:
        return self.fetch_batches(self.render_projection(fields))

    def locate_row(self, row: int) -> None:
        return None

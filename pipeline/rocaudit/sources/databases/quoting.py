"""Quote column names and literals in a source's dialect, so that a generated condition is a valid --where."""

import re

from rocaudit.sources.base import Source
from rocaudit.sql_support.parsing import quote_identifier, quote_string

# Words that DuckDB, PostgreSQL, Spark or SQLite reserve. In any other dialect, every name is quoted.
_KNOWN_DIALECTS = ("duckdb", "postgres", "spark", "sqlite")
_RESERVED = """
    all analyse analyze and anti any array as asc asof asymmetric at authorization between binary both by case cast
    check collate collation column columns concurrently constraint create cross current_catalog current_date
    current_role current_schema current_time current_timestamp current_user date default deferrable desc describe
    distinct do else end except exists false fetch filter for foreign freeze from full generated glob grant group
    having ilike in initially inner intersect interval into is isnull join lambda lateral leading left like limit
    localtime localtimestamp map minus natural not notnull null offset on only or order outer overlaps pivot
    pivot_longer pivot_wider placing positional primary qualify references returning right select semi session_user
    show similar some struct summarize symmetric system_user table tablesample then time timestamp to trailing true
    try_cast tuple union unique unknown unpack unpivot user using values variadic verbose when where window with
"""
_RESERVED_IN_SQLITE = """
    add alter autoincrement commit delete drop escape index insert nothing raise set transaction update
"""
# These do not reliably convert an ISO string that is compared with a date.
_DATE_LITERAL_DIALECTS = ("athena", "oracle", "presto", "trino")


def quote_column(name: str, source: Source) -> str:
    dialect = source.where_dialect
    reserved_words = _RESERVED + _RESERVED_IN_SQLITE if dialect == "sqlite" else _RESERVED
    if dialect in _KNOWN_DIALECTS and re.fullmatch(r"[a-z][a-z0-9_]*", name) and name not in reserved_words.split():
        return name
    return quote_identifier(source.database_names.get(name, name), dialect)


def quote_literal(value: str, source: Source) -> str:
    return quote_string(value, source.where_dialect)


def format_date_literal(iso_date: str, column_name: str, source: Source) -> str:
    """Return `iso_date` as a literal that can be compared with the column `column_name`."""
    needs_type = source.where_dialect in _DATE_LITERAL_DIALECTS and column_name not in source.get_string_columns()
    return f"DATE '{iso_date}'" if needs_type else quote_literal(iso_date, source)


def format_blank_test(column_sql: str, source: Source) -> str:
    """Return a condition that is true where the text is null, empty or only spaces."""
    if source.where_dialect == "oracle":  # where '' is null
        return f"trim({column_sql}) IS NULL"
    return f"({column_sql} IS NULL OR trim({column_sql}) = '')"

"""SQL that maps each row's label, grade or key to its code. User strings appear only as table data, never as SQL."""

from typing import NamedTuple

import polars as pl

from rocaudit.engines.aggregates import Array
from rocaudit.engines.base import CategoryEncoding
from rocaudit.sources.databases.base import Dialect, SqlSource
from rocaudit.sources.fields import Field, conform_batch

_MAX_INLINE_CASES = 8  # up to this many integers, a CASE is faster than a join


class Lookup(NamedTuple):
    name: str  # the alias of the code column
    code: str
    join: str = ""  # a JOIN clause against the rows, whose alias is r


def render_number(number: float, dialect: Dialect) -> str:
    """Return a SQL literal that represents the float `number` exactly."""
    text = repr(float(number)).replace("inf", "Infinity").replace("nan", "NaN")
    return f"CAST('{text}' AS {dialect.double})"


class Lookups:
    def __init__(self, database: SqlSource) -> None:
        self._database = database
        self._distinct: dict[Field, pl.DataFrame] = {}
        self._lookup_cache: dict[CategoryEncoding, Lookup] = {}

    def register_values(self, field: Field, distinct: pl.DataFrame) -> pl.Series:
        """Return a field's distinct values as normalised strings, and store the database's `token` for each.

        The token is the database's own string form of the value, or an integer if rocaudit wrote the table.
        """
        strings = conform_batch(distinct, [field], self._database.name).to_series().cast(pl.String)
        tokens = distinct["token"]
        stored = tokens if tokens.dtype.is_integer() else distinct[field.alias]
        self._distinct[field] = pl.DataFrame({"token": tokens, "stored": stored, "text": strings})
        return strings.unique()

    def get_lookup(self, encoding: CategoryEncoding) -> Lookup:
        if encoding not in self._lookup_cache:
            self._lookup_cache[encoding] = self._build_lookup(encoding, f"code_{len(self._lookup_cache)}")
        return self._lookup_cache[encoding]

    def _build_lookup(self, encoding: CategoryEncoding, name: str) -> Lookup:
        column = f"r.{encoding.field.alias}"
        if encoding.edges is not None:
            return Lookup(name, self._render_bin_code(column, encoding.edges, encoding.codes))

        codes = pl.DataFrame({"text": encoding.distinct_values, "code": pl.Series(encoding.codes, dtype=pl.Int64)})
        mapping = self._distinct[encoding.field].join(codes, "text", nulls_equal=True)
        stored_codes = mapping.select("stored", "code").drop_nulls()
        is_integer = mapping["stored"].dtype.is_integer() or mapping["stored"].dtype == pl.Boolean
        if is_integer and 0 < stored_codes.height <= _MAX_INLINE_CASES:
            branches = " ".join(f"WHEN {stored} THEN {code}" for stored, code in stored_codes.rows())
            return Lookup(name, f"CASE {column} {branches} ELSE {encoding.null_code} END")

        table = self._database.register_frame(mapping.select("token", "code"))
        token = f"CAST({column} AS {self._database.dialect.token})"
        return Lookup(
            name,
            code=f"COALESCE({name}_table.code, {encoding.null_code})",
            join=f"LEFT JOIN {table} {name}_table ON {name}_table.token = {token}",
        )

    def _render_bin_code(self, column: str, edges: Array, codes: Array) -> str:
        *_, last_code, missing_code = codes
        dialect = self._database.dialect
        branches = " ".join(
            f"WHEN {column} < {render_number(edge, dialect)} THEN {code}" for edge, code in zip(edges, codes)
        )
        return f"CASE WHEN {column} IS NULL THEN {missing_code} {branches} ELSE {last_code} END"

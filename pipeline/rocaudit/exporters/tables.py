"""Tables as CSV and JSON, at full precision."""

from typing import IO

import polars as pl

_FORMULA = r"^\s*[=+@-]|^[\t\r]"
_PLAIN_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def write_csv(table: pl.DataFrame, target: IO[bytes]) -> None:
    """Write `table` as CSV, prefixing an apostrophe to text that a spreadsheet would evaluate as a formula."""
    text = pl.col(pl.String)
    is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_PLAIN_NUMBER)
    escaped = table.with_columns(pl.when(is_formula).then("'" + text).otherwise(text).name.keep())
    target.write(escaped.clear().write_csv().encode())
    # Write through Python, so that a full disk or a closed pipe raises the standard OSError.
    for chunk in escaped.iter_slices(1 << 18):
        target.write(chunk.write_csv(include_header=False).encode())


def write_json(table: pl.DataFrame, target: IO[bytes]) -> None:
    """Write `table` as an array of row objects. JSON has no infinity, so it is written as 1e999."""
    infinite_columns = [
        name for name, dtype in table.schema.items() if dtype.is_float() and table[name].is_infinite().any()
    ]
    table = table.with_columns(pl.col(infinite_columns).cast(pl.String).str.replace("inf", "1e999"))
    target.write(b"[")
    for index, chunk in enumerate(table.iter_slices(1 << 18)):
        lines = pl.Series(chunk.write_ndjson().rstrip("\n").split("\n"))
        for name in infinite_columns:
            lines = lines.str.replace(rf'([{{,]"{name}":)"([^"]*)"', "$1$2")
        if index:
            target.write(b",")
        target.write(b"\n" + lines.str.join(",\n").item().encode())
    target.write(b"\n]\n")

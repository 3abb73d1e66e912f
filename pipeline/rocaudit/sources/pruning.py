"""Skip the partitions in which no row can satisfy --where.

The condition is reduced to its terms on partition keys, and evaluated on a table with one row per file: `day =
:as_of AND amount > 0` becomes `day = :as_of`. The full condition is still applied to the rows that are read.
"""

import json

import duckdb
import polars as pl

from rocaudit.config.names import normalize_name
from rocaudit.errors import InputError, format_quantity
from rocaudit.messages import OptionName
from rocaudit.runtime.logging import log
from rocaudit.sources.base import PartitionedSource, SkippedInput
from rocaudit.sources.fields import Field
from rocaudit.sources.frames import PolarsFrame
from rocaudit.sources.parsing.sql_typing import read_typed_for_sql
from rocaudit.sources.request import SourceRequest
from rocaudit.sql_support.syntax_tree import Node, list_nodes, parse_tree

_VOLATILE_FUNCTIONS = {"random", "uuid", "uuidv4", "uuidv7", "gen_random_uuid", "nextval"}
_TABLE = "rocaudit_partitions"


def prune_partitions(
    source: PartitionedSource, condition: str, connection: duckdb.DuckDBPyConnection, request: SourceRequest
) -> None:
    keys = source.get_partition_keys()
    is_kept = _evaluate_partitions(keys, condition, connection, source)
    if is_kept is None:
        return
    reconciled_keys = source.reconcile_keys(keys, is_kept)
    if reconciled_keys is not keys:
        is_kept = _evaluate_partitions(reconciled_keys, condition, connection, source)
    if is_kept is None:
        return
    if not is_kept.any():
        raise InputError(t"{source.name}: {OptionName('where')} keeps none of its partitions.")
    skipped_row_counts = source.skip_files(~is_kept)
    source.all_partition_keys = keys.get_columns()
    # A row of a grouped table represents any number of cases, so its file's row count is not a case count.
    known_row_counts = (
        []
        if source.read_options.count_columns
        else [row_count for row_count in skipped_row_counts if row_count is not None]
    )
    reason = "in partitions that --where leaves out"
    if known_row_counts:
        request.skipped_inputs.append(
            SkippedInput(
                f"{source.name}: {format_quantity(len(known_row_counts), 'file')}", reason, sum(known_row_counts)
            )
        )
    if uncounted_file_count := len(skipped_row_counts) - len(known_row_counts):
        request.skipped_inputs.append(
            SkippedInput(f"{source.name}: {format_quantity(uncounted_file_count, 'file')}", reason)
        )
        log.warning(
            t"{source.name}: n_filtered omits the rows of {format_quantity(uncounted_file_count, 'file')} "
            t"in partitions that {OptionName('where')} leaves out"
        )


def _evaluate_partitions(
    keys: pl.DataFrame, condition: str, connection: duckdb.DuckDBPyConnection, source: PartitionedSource
) -> pl.Series | None:
    """Return a mask of the files that may contain a row that satisfies `condition`, or None if all may."""
    if not keys.width:
        return None
    try:
        query = _build_partition_query(condition, keys.columns, connection)
        if query is None:
            return None
        fields = [Field(name, "stored", name) for name in keys.columns]
        string_columns = keys.columns if source.has_typed_keys else ()
        typed_keys = pl.concat(
            read_typed_for_sql(PolarsFrame(keys, source.read_options), fields, condition, string_columns)
        )
        connection.register(_TABLE, typed_keys.with_row_index("rocaudit_file").to_arrow())
        kept_indices = [index for (index,) in connection.sql(query).fetchall()]
    except duckdb.Error:
        # An invalid condition is reported when it is evaluated on the rows.
        return None
    finally:
        connection.unregister(_TABLE)
    if len(kept_indices) == keys.height:
        return None
    return pl.int_range(keys.height, eager=True).is_in(kept_indices)


def _build_partition_query(condition: str, keys: list[str], connection: duckdb.DuckDBPyConnection) -> str | None:
    sql = f"SELECT rocaudit_file FROM {_TABLE} source WHERE (\n{condition}\n)"
    tree = parse_tree(connection, sql)
    if tree is None:
        return None
    select = tree["statements"][0]["node"]
    # A subquery on `source`, such as for its latest day, must see every partition.
    if not select.get("where_clause") or any(node.get("class") == "SUBQUERY" for node in list_nodes(select)):
        return None
    select["where_clause"] = _derive_key_condition(select["where_clause"], set(map(normalize_name, keys)))
    if select["where_clause"] is None:
        return None
    ((query,),) = connection.execute("SELECT json_deserialize_sql(CAST(? AS JSON))", [json.dumps(tree)]).fetchall()
    return str(query)


def _derive_key_condition(condition: Node, keys: set[str]) -> Node | None:
    """Return a condition on `keys` alone that is implied by `condition`. None represents TRUE."""
    if condition["class"] != "CONJUNCTION":
        return condition if all(_is_key_only_expression(node, keys) for node in list_nodes(condition)) else None
    parts = [_derive_key_condition(child, keys) for child in condition["children"]]
    if condition["type"] == "CONJUNCTION_OR" and None in parts:
        return None
    key_conditions = [part for part in parts if part]
    if len(key_conditions) < 2:
        return key_conditions[0] if key_conditions else None
    return condition | {"children": key_conditions}


def _is_key_only_expression(node: Node, keys: set[str]) -> bool:
    if node.get("class") == "COLUMN_REF":
        *table, column = map(normalize_name, node["column_names"])
        return column in keys and table in ([], ["source"])
    if node.get("class") == "FUNCTION":
        return node.get("function_name", "").lower() not in _VOLATILE_FUNCTIONS
    return node.get("class") not in ("STAR", "POSITIONAL_REFERENCE")

"""Inspect a query through DuckDB's JSON syntax tree."""

import json
from typing import Any

import duckdb

from rocaudit.config.names import normalize_name

type Node = dict[str, Any]


def parse_tree(connection: duckdb.DuckDBPyConnection, sql: str) -> Node | None:
    ((serialized,),) = connection.execute("SELECT json_serialize_sql(CAST(? AS VARCHAR))", [sql]).fetchall()
    tree: Node = json.loads(serialized)
    return None if tree["error"] else tree


def list_nodes(tree: Any) -> list[Node]:
    """Return every JSON object in `tree`, recursively."""
    if isinstance(tree, list):
        return [node for item in tree for node in list_nodes(item)]
    if isinstance(tree, dict):
        return [tree, *list_nodes(list(tree.values()))]
    return []


def has_only_named_columns(connection: duckdb.DuckDBPyConnection, query: str) -> bool:
    """Return whether `query` reads columns only by name, and not through `*`, a natural join or a whole-row
    reference.
    """
    tree = parse_tree(connection, query)
    if tree is None:
        return False
    nodes = list_nodes(tree)
    tables = [node for node in nodes if node.get("type") == "BASE_TABLE"]
    table_names = {normalize_name(table.get(key) or "") for table in tables for key in ("table_name", "alias")}
    for node in nodes:
        if node.get("class") in ("STAR", "POSITIONAL_REFERENCE") or node.get("type") in ("PIVOT", "SHOW_REF"):
            return False
        if node.get("ref_type") == "NATURAL" or (node.get("type") == "BASE_TABLE" and node.get("column_name_alias")):
            return False
        if node.get("class") == "COLUMN_REF" and normalize_name(node["column_names"][-1]) in table_names:
            return False
    return True

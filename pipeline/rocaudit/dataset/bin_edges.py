"""Bin edges of features and numeric breakdown keys. A baseline stores them, so that both samples are binned alike."""

import datetime
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl

from rocaudit.config.names import normalize_name
from rocaudit.dataset.column_profile import FeatureKind
from rocaudit.engines.aggregates import Array

_SCHEMA = {"role": pl.String, "name": pl.String, "kind": pl.String, "edge": pl.Float64}


@dataclass(frozen=True)
class BinDefinitions:
    """Feature kinds, edges and value ranges, by normalized column name. A date's edges are ordinal days."""

    kinds: dict[str, FeatureKind] = field(default_factory=dict)
    edges: dict[str, Array] = field(default_factory=dict)
    key_edges: dict[str, Array] = field(default_factory=dict)  # of keys such as age:decile
    ranges: dict[str, Array] = field(default_factory=dict)  # of discrete numbers and dates; see `value_ranges`

    def get_kind(self, column: str) -> FeatureKind | None:
        return self.kinds.get(normalize_name(column))

    def to_table(self) -> pl.DataFrame:
        """Return the `bins` table, which has one row per edge. A column without edges has one row with a null edge."""
        entries = [("feature", name, kind, self.edges.get(name, ())) for name, kind in self.kinds.items()]
        entries += [("by", name, "number", edges) for name, edges in self.key_edges.items()]
        entries += [("range", name, self.kinds[name], bounds) for name, bounds in self.ranges.items()]
        rows = [(*key_values, edge) for *key_values, edges in entries for edge in list(edges) or [None]]
        return pl.DataFrame(rows, _SCHEMA, orient="row")

    @classmethod
    def from_table(cls, table: pl.DataFrame | None) -> Self:
        definitions = cls()
        if table is None:
            return definitions
        for role, name, kind, edges in table.group_by("role", "name", "kind").agg(pl.col("edge").drop_nulls()).rows():
            if role == "by":
                definitions.key_edges[name] = np.array(edges, np.float64)
            elif role == "range":
                definitions.ranges[name] = np.array(edges, np.float64)
            else:
                definitions.kinds[name], definitions.edges[name] = kind, np.array(edges, np.float64)
        return definitions


def format_edge(edge: float, kind: FeatureKind = "number") -> str:
    if kind == "date":
        return datetime.date.fromordinal(int(edge)).isoformat()
    return repr(float(edge)).removesuffix(".0")


def format_band_names(edges: Array, kind: FeatureKind = "number") -> list[str]:
    """Return the name of each bin, such as "< 25", "25 to < 40" and ">= 40"."""
    formatted_edges = [format_edge(edge, kind) for edge in edges]
    if not formatted_edges:
        return ["any value"]
    return [
        f"< {formatted_edges[0]}",
        *(f"{low} to < {high}" for low, high in pairwise(formatted_edges)),
        f">= {formatted_edges[-1]}",
    ]

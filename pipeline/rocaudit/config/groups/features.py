"""Options that select the model's features and their bin edges."""

import datetime
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Any

from rocaudit import limits
from rocaudit.config import parsers
from rocaudit.config.options import Flag
from rocaudit.errors import quote_value

Edge = float | str  # a number, or a date as YYYY-MM-DD
CustomBins = tuple[tuple[str, tuple[Edge, ...]], ...]

_FEATURE_COMMANDS = ("features", "slices", "stability", "validate")


def parse_custom_bins(value: Mapping[str, Iterable[Any]]) -> CustomBins:
    try:
        edges_by_feature = {
            str(name): tuple(map(_parse_edge, _convert_to_list(edges))) for name, edges in dict(value).items()
        }
    except TypeError, ValueError:
        raise ValueError("give each feature a list of numbers or dates, as in age = [25, 40, 60].") from None
    for name, edges in edges_by_feature.items():
        if len(set(map(type, edges))) != 1 or not is_ascending([convert_edge_to_number(edge) for edge in edges]):
            raise ValueError(
                f"{quote_value(name)} must have 1 to {limits.MAX_EDGES} finite, strictly increasing edges, "
                "such as [25, 40, 60]."
            )
    return tuple(edges_by_feature.items())


def _convert_to_list(edges: Iterable[Any]) -> list[Any]:
    if isinstance(edges, str):
        raise TypeError
    return list(edges)


def _parse_edge(value: Any) -> Edge:
    if isinstance(value, str | datetime.date):
        return datetime.date.fromisoformat(str(value)).isoformat()
    return float(value)


def convert_edge_to_number(edge: Edge) -> float:
    """Return `edge` as a number. A date becomes its ordinal day."""
    if isinstance(edge, str):
        return datetime.date.fromisoformat(edge).toordinal()
    return edge


def is_ascending(edges: list[float]) -> bool:
    """Return whether `edges` has 1 to MAX_EDGES finite, strictly increasing values."""
    is_increasing = all(low < high for low, high in pairwise(edges))
    return is_increasing and all(map(math.isfinite, edges)) and 0 < len(edges) <= limits.MAX_EDGES


@dataclass(frozen=True, kw_only=True)
class FeatureOptions:
    topic = "Inputs"

    feature: Annotated[
        tuple[str, ...],
        Flag(
            "An input of the model. A pattern such as '*' takes every matching column with no other role. Repeatable.",
            "COLUMN",
            _FEATURE_COMMANDS,
            parsers.parse_columns,
            repeat=True,
        ),
    ] = ()
    bins: Annotated[
        CustomBins,
        Flag(
            "An input's own edges, as in age = [25, 40, 60].",
            commands=_FEATURE_COMMANDS,
            parse=parse_custom_bins,
            table=True,
        ),
    ] = ()

"""The category and segment names in a baseline's tables, which guide the naming of the current sample's values."""

from collections.abc import Mapping

import polars as pl

from rocaudit.config.names import normalize_name
from rocaudit.sources.parsing.normalization import normalize_categories


class BaselineCategories:
    def __init__(self, tables: Mapping[str, pl.DataFrame]) -> None:
        self._tables = tables

    def get_feature_categories(self, feature: str) -> pl.Series | None:
        """Return the normalized categories of `feature`, or None if the baseline lacks that feature."""
        counts = self._tables.get("feature_counts")
        if counts is None:
            return None
        names = [name for name in counts["feature"].unique() if normalize_name(name) == normalize_name(feature)]
        if not names:
            return None
        return normalize_categories(counts.filter(pl.col("feature").is_in(names))["category"].unique())

    def get_segment_names(self, column: str) -> pl.Series | None:
        """Return the normalized keys of `column` in every breakdown, if the baseline has rows with no such key.

        Otherwise a new NA is more probably a new segment than a missing value.
        """
        names = pl.Series(dtype=pl.String)
        for table in (self._tables[name] for name in ("population", "feature_counts") if name in self._tables):
            for by in table["by"].drop_nulls().unique():
                columns = [normalize_name(name) for name in by.split(",")]
                if normalize_name(column) not in columns:
                    continue
                segments = table.filter(by=by)["segment"].unique()
                if len(columns) > 1:
                    segments = split_crossed_names(segments).list.get(
                        columns.index(normalize_name(column)), null_on_oob=True
                    )
                names = names.append(normalize_categories(segments))
        return names if names.has_nulls() else None


def split_crossed_names(names: pl.Series) -> pl.Series:
    """Split each of `names` at its unescaped "|" characters. The parts keep their escapes."""
    parts = ("|" + names).str.extract_all(r"(?s)\|(?:\\.|[^|\\])*")
    return parts.list.eval(pl.element().str.slice(1))

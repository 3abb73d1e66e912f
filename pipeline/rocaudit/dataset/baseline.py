"""A baseline's tables, and the alignment of its segments with the current sample's."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from rocaudit.config.names import resolve_name
from rocaudit.config.run_context import RunContext
from rocaudit.config.settings import Settings
from rocaudit.dataset.grouped_scores import GroupedScores
from rocaudit.dataset.segments import Breakdown, normalize_segment_names

_ISO_DATE_PATTERN = r"^\d{4}-(\d\d(-\d\d([ T].*)?)?|Q[1-4]|W\d\d)$"
# 2026 or 202607 could be a branch's code, so these count only in a column that is named like a date.
_COMPACT_DATE_PATTERN = r"^(19|20)\d\d(\d\d){0,2}$"
_DATE_COLUMN_NAME_PATTERN = re.compile(r"(?i)year|month|date|day|period|vintage|cohort|(^|_)(yr|dt|ym)($|_)")


@dataclass(frozen=True)
class BaselineSample:
    """The arguments with which `open_dataset` reads the baseline's rows."""

    settings: Settings
    run_context: RunContext


@dataclass(frozen=True)
class Baseline:
    """The tables of a baseline sample or stored run, or only a stated AUC."""

    description: str
    stated_auc: float | None = None
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    sample: BaselineSample | None = None  # None for a stored run or a stated AUC
    same_date_digest: str | None = None  # a sample with this digest is the baseline itself


def _detect_date_keys(breakdown: Breakdown) -> list[bool]:
    names = (breakdown.name or "").split(",")
    is_date_key = []
    for index, key in enumerate(breakdown.keys):
        values = key.names.drop_nulls()
        name = names[index] if len(names) == len(breakdown.keys) else breakdown.name or ""
        pattern = (
            f"{_ISO_DATE_PATTERN}|{_COMPACT_DATE_PATTERN}"
            if _DATE_COLUMN_NAME_PATTERN.search(name)
            else _ISO_DATE_PATTERN
        )
        is_date_key.append(len(values) > 0 and values.str.contains(pattern).all())
    return is_date_key


def is_dated(breakdown: Breakdown) -> bool:
    return any(_detect_date_keys(breakdown))


def drop_date_keys(breakdown: Breakdown) -> Breakdown:
    """Return `breakdown` without its date keys. Periods do not recur, so each is compared with the baseline over all
    dates.
    """
    is_date_key = _detect_date_keys(breakdown)
    if not any(is_date_key):
        return breakdown
    names = [name.strip() for name, is_date in zip((breakdown.name or "").split(","), is_date_key) if not is_date]
    keys = tuple(key for key, is_date in zip(breakdown.keys, is_date_key) if not is_date)
    return Breakdown(",".join(names), keys) if keys else Breakdown()


def list_undated_breakdowns(breakdowns: Iterable[Breakdown]) -> list[Breakdown]:
    """Return the distinct `breakdowns` without their date keys. A baseline is counted by these."""
    return list({breakdown.name: breakdown for breakdown in map(drop_date_keys, breakdowns)}.values())


class BaselineAlignment:
    """The baseline rows with which one score and breakdown of the current sample are compared."""

    def __init__(self, baseline: Baseline, grouped: GroupedScores) -> None:
        self.baseline, self._grouped = baseline, grouped
        self.is_dated = is_dated(grouped.breakdown)
        self._breakdown = drop_date_keys(grouped.breakdown)

    @property
    def exists(self) -> bool:
        if self.baseline.stated_auc is not None:
            return self._grouped.is_champion
        return self.has_table("population")

    def has_table(self, table: str) -> bool:
        return table in self.baseline.tables and self._select_rows(table).height > 0

    def _select_rows(self, name: str) -> pl.DataFrame:
        table = self.baseline.tables[name]
        by = self._breakdown.name and resolve_name(self._breakdown.name, table["by"].unique())
        return table.filter(
            pl.col("by").eq_missing(by), score=resolve_name(self._grouped.score, table["score"].unique())
        )

    @cached_property
    def _positions(self) -> pl.DataFrame:
        grouped, names = self._grouped, self._grouped.segments
        if self.is_dated:
            segment_numbers = np.zeros(len(names), np.int64)
            codes = np.unravel_index(
                grouped.segment_counts.numbers, [key.encoding.size for key in grouped.breakdown.keys]
            )
            for key, code, is_date in zip(grouped.breakdown.keys, codes, _detect_date_keys(grouped.breakdown)):
                if not is_date:
                    segment_numbers = segment_numbers * key.encoding.size + code
            names = self._breakdown.get_segment_names(segment_numbers)
            if not self._breakdown.keys:
                names = names.gather(segment_numbers)
        return pl.DataFrame(
            {
                "segment_index": np.arange(len(names)),
                "name": normalize_segment_names(names, len(self._breakdown.keys) > 1),
            }
        )

    def add_segment_index(self, table: str) -> pl.DataFrame:
        """Return the baseline's rows of `table` with the `segment_index` of each matching current segment, or null."""
        rows = self._select_rows(table)
        segments = rows["segment"].unique().sort().to_frame()
        segments = segments.with_columns(
            name=normalize_segment_names(segments["segment"], len(self._breakdown.keys) > 1)
        )
        # A stored run may have two variants of one name. Their metrics cannot be merged, so only the first is matched.
        segments = segments.with_columns(is_first=pl.col("name").is_first_distinct())
        positions = (
            segments.join(self._positions, "name", nulls_equal=True)
            .filter("is_first")
            .select("segment", "segment_index")
        )
        return rows.join(positions, "segment", "left", nulls_equal=True, maintain_order="left")

    def align_to_segments(self, table: str) -> pl.DataFrame:
        """Return the baseline's row of `table` for each current segment, in order, with nulls where none matches.

        `table` must have one row per segment.
        """
        if table not in self.baseline.tables:
            return self._positions.select("segment_index")
        rows = self.add_segment_index(table).unique("segment_index", keep="first")
        return self._positions.select("segment_index").join(rows, "segment_index", "left", maintain_order="left")

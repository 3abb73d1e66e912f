"""Classify columns as numbers, dates or categories before they are read, and detect ids and free text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import polars as pl

from rocaudit import limits
from rocaudit.dataset.column_summary import (
    MAX_DISCRETE_VALUES,
    MAX_STRINGS,
    ColumnSummary,
    NumberSummary,
    summarize_columns,
    summarize_numeric_text,
)
from rocaudit.sources.base import Source
from rocaudit.sources.fields import FieldKind, is_text
from rocaudit.sources.files.file_source import FileSource
from rocaudit.sources.parsing import numbers
from rocaudit.sources.parsing.dates import strip_time
from rocaudit.sources.parsing.type_inference import are_dates, contains_codes, iterate_number_parses

FeatureKind = Literal["number", "category", "date"]
FIELD_KINDS: dict[FeatureKind, FieldKind] = {"number": "number", "category": "key", "date": "date"}

_MIN_PANEL_IDS = 500  # a balanced panel also repeats ages and days of the year equally often, but they are fewer
_MAX_LOW_CARDINALITY = 20  # a column with up to this many distinct values is unlikely to be an id
_MAX_MEAN_CATEGORY_LENGTH = 80
_DATE_SAMPLE_SIZE = 500
_ID_NAME_PATTERN = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key|no|nr|number|ref|iban|ssn|phone)$|^id[\W_])|[a-z](Id|ID)$"
)
_COMPACT_DATE_PATTERN = r"^((19|20)\d\d(0[1-9]|1[0-2])([0-3]\d)?|99991231)$"
_ISO_DATE_PATTERN = r"^\d{4}-\d\d(-\d\d)?$"


@dataclass(frozen=True)
class ColumnProfile:
    """The inferred kind of a column, and its suitability as a feature."""

    kind: FeatureKind
    unusable_reason: str | None = None  # the reason why it cannot be a feature
    pattern_skip_reason: str | None = None  # the reason why a pattern does not select it
    has_blanks: bool = False  # whether it has empty strings that are not null
    has_nans: bool = False  # whether it has NaNs, which a database orders above every number
    in_sql: bool = True  # whether SQL compares its values as rocaudit does
    is_empty: bool = False  # whether no row that --where keeps has a value
    is_named: bool = False  # whether --feature gives its name, as opposed to matching it with a pattern
    parses_booleans: bool = False  # whether it is inferred as a category, but the baseline makes it a number
    distinct_numbers: tuple[float, ...] = ()  # ascending; empty if there are over MAX_DISCRETE_VALUES


def profile_columns(source: Source, columns: Sequence[str], rows_are_cases: bool) -> dict[str, ColumnProfile]:
    """Return the profile of each of `columns`, inferred from all the rows that --where keeps."""
    profiler = _ColumnProfiler(source, rows_are_cases)
    summaries = summarize_columns(source, columns)
    profiles = {column: profiler.infer_profile(column, summary) for column, summary in summaries.items()}
    for column, summary in summarize_numeric_text(source, profiler.pending_decimal_marks).items():
        profiles[column] = profiler.infer_number_profile(column, summary)
    return profiles


class _ColumnProfiler:
    def __init__(self, source: Source, rows_are_cases: bool) -> None:
        self._source, self._rows_are_cases = source, rows_are_cases
        # Only an untyped file, such as a CSV, stores numbers as text. In other sources, text stays text.
        self._is_untyped = any(
            isinstance(file, FileSource) and not file.reader.has_types for _, file in source.list_files()
        )
        # By column: numeric text whose sample of values cannot tell whether it is an id.
        self.pending_decimal_marks: dict[str, str] = {}

    def infer_profile(self, column: str, summary: ColumnSummary) -> ColumnProfile:
        if summary.numbers.is_continuous:
            return self.infer_number_profile(column, summary.numbers)
        if any(dtype in (pl.Date, pl.Datetime) for dtype in summary.dtypes):
            return ColumnProfile("date")
        if pl.Boolean() in summary.dtypes:
            return ColumnProfile("category")
        if unsupported_types := sorted(
            str(dtype) for dtype in summary.dtypes if not (dtype.is_numeric() or is_text(dtype))
        ):
            return ColumnProfile("category", unusable_reason=f"its type is {unsupported_types[0]}")
        if summary.string_counts.is_empty() and any(dtype.is_numeric() for dtype in summary.dtypes):
            return self.infer_number_profile(column, summary.numbers)
        return self._infer_text_profile(column, summary)

    def infer_number_profile(self, column: str, summary: NumberSummary) -> ColumnProfile:
        distinct_values, row_counts = summary.counts["value"], summary.counts["rows"].to_numpy()
        profile = ColumnProfile("number", has_nans=summary.has_nans, is_empty=distinct_values.is_empty())
        if len(distinct_values) <= MAX_DISCRETE_VALUES:
            profile = replace(profile, distinct_numbers=tuple(distinct_values))
        if distinct_values.is_empty() or not summary.is_integer:
            return profile
        low, high = distinct_values[0], summary.maximum
        if (
            low >= 190_001
            and high < 1e8
            and distinct_values.cast(pl.Int64).cast(pl.String).str.contains(_COMPACT_DATE_PATTERN).all()
        ):
            return replace(profile, kind="date", in_sql=False)
        # An id occurs once or, in a panel, at most once in each period, and usually in every period.
        min_distinct = _MAX_LOW_CARDINALITY + 1 if row_counts.max() == 1 else _MIN_PANEL_IDS
        is_key = (
            len(distinct_values) >= min_distinct
            and (row_counts == row_counts.max()).mean() > 0.5
            and self._rows_are_cases
        )
        # By the birthday bound, n measurements in a range of n^2 / 14 would have about 7 collisions.
        is_sequential = is_key and distinct_values[-1] - low < max(
            2 * len(distinct_values), len(distinct_values) ** 2 / 14
        )
        is_long_code = is_key and low >= 1e6 and len(str(int(low))) == len(str(int(high)))
        has_id_name = _ID_NAME_PATTERN.search(column) and len(distinct_values) > max(
            _MAX_LOW_CARDINALITY, min(row_counts.sum() / 20, 200)
        )
        if is_sequential or is_long_code or has_id_name:
            return replace(profile, pattern_skip_reason="it looks like an id")
        return profile

    def _infer_numeric_text_profile(self, column: str, summary: ColumnSummary, decimal_mark: str) -> ColumnProfile:
        parsed = summary.string_counts.with_columns(
            value=numbers.parse_numbers(summary.string_counts["value"], decimal_mark)[0]
        )
        number_summary = NumberSummary()
        number_summary.add_values(parsed["value"])
        number_summary.counts = parsed.drop_nulls().group_by("value").sum().sort("value")
        is_partial = summary.string_counts.height == MAX_STRINGS or not summary.numbers.counts.is_empty()
        if is_partial and not number_summary.is_continuous:
            self.pending_decimal_marks[column] = decimal_mark
        return self.infer_number_profile(column, number_summary)

    def _infer_text_profile(self, column: str, summary: ColumnSummary) -> ColumnProfile:
        counts = summary.string_counts.select(text=pl.col("value").str.strip_chars(), rows="rows")
        has_blanks = (counts["text"] == "").any() and not self._is_untyped
        counts = counts.filter(pl.col("text") != "").group_by("text").sum().sort("text")
        distinct_values = counts["text"]
        if distinct_values.is_empty():
            return ColumnProfile("number" if self._is_untyped else "category", has_blanks=has_blanks, is_empty=True)
        has_numeric_files = not summary.numbers.counts.is_empty()
        if (self._is_untyped or has_numeric_files) and (decimal_mark := _detect_decimal_mark(distinct_values)):
            return self._infer_numeric_text_profile(column, summary, decimal_mark)
        if self._are_dates(days := strip_time(distinct_values).unique().sort()):
            return ColumnProfile(
                "date", in_sql=self._is_untyped or (days.str.contains(_ISO_DATE_PATTERN).all() and not has_blanks)
            )
        return replace(self._profile_categories(column, counts), has_blanks=has_blanks)

    def _are_dates(self, distinct_values: pl.Series) -> bool:
        if not distinct_values.str.contains(r"\d{4}|\d\D+\d").any():
            return False
        sample = distinct_values.gather_every(len(distinct_values) // _DATE_SAMPLE_SIZE + 1)
        allows_invalid = len(distinct_values) > _MAX_LOW_CARDINALITY
        return are_dates(sample, self._source.read_options.date_format, allows_invalid)

    def _profile_categories(self, column: str, counts: pl.DataFrame) -> ColumnProfile:
        distinct_count, lengths = counts.height, counts["text"].str.len_chars().to_numpy()
        if distinct_count > limits.MAX_CATEGORIES:
            return ColumnProfile(
                "category", unusable_reason=f"it has over {limits.MAX_CATEGORIES:,} values, as ids and free text do"
            )
        if distinct_count and (lengths.mean() > _MAX_MEAN_CATEGORY_LENGTH or lengths.max() > limits.MAX_NAME_LENGTH):
            return ColumnProfile("category", unusable_reason="it looks like free text")
        row_counts = counts["rows"].to_numpy()
        if self._rows_are_cases and distinct_count > min(_MAX_LOW_CARDINALITY, max(0.9 * row_counts.sum(), 4)):
            if 2 * distinct_count > row_counts.sum():
                return ColumnProfile("category", unusable_reason="most of its values differ, as ids and free text do")
            if 2 * (row_counts == 1).sum() > distinct_count:
                return ColumnProfile("category", pattern_skip_reason="most of its values occur once, as in free text")
        if distinct_count > 5 * _MAX_LOW_CARDINALITY and _ID_NAME_PATTERN.search(column):
            return ColumnProfile("category", pattern_skip_reason="it looks like an id")
        return ColumnProfile("category")


def _detect_decimal_mark(distinct_values: pl.Series) -> str | None:
    """Return the decimal mark with which `distinct_values` are numbers, or None if there is none.

    Up to 1 in 40 may be invalid. Those raise an error when the column is read.
    """
    if contains_codes(distinct_values):
        return None
    parses = iterate_number_parses(distinct_values, max_failure_count=len(distinct_values) // 40)
    return next((mark for mark, values in parses if values.count()), None)

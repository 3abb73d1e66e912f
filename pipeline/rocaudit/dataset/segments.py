"""Name and order the segments of a breakdown."""

import datetime
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from rocaudit import limits
from rocaudit.dataset.baseline_categories import split_crossed_names
from rocaudit.dataset.read_plan import GroupKey
from rocaudit.dataset.validator import DataValidator
from rocaudit.engines.aggregates import Array
from rocaudit.engines.base import CategoryEncoding
from rocaudit.engines.errors import make_segment_limit_error
from rocaudit.errors import format_list, quote_value
from rocaudit.messages import OptionName
from rocaudit.runtime.logging import log
from rocaudit.sources.fields import Field
from rocaudit.sources.parsing.dates import parse_dates
from rocaudit.sources.parsing.normalization import get_match_keys, name_categories, normalize_categories


@dataclass(frozen=True)
class KeyColumn:
    encoding: CategoryEncoding
    names: pl.Series  # by code; null comes last


@dataclass(frozen=True)
class Breakdown:
    name: str | None = None  # None for the overall row
    keys: tuple[KeyColumn, ...] = ()

    def __post_init__(self) -> None:
        if math.prod(key.encoding.size for key in self.keys) >= 2**63:
            raise make_segment_limit_error([str(self.name)])

    def get_segment_names(self, segment_numbers: Array) -> pl.Series:
        if not self.keys:
            return pl.Series([None], dtype=pl.String)
        codes = np.unravel_index(segment_numbers, [key.encoding.size for key in self.keys])
        parts = [key.names.gather(code) for key, code in zip(self.keys, codes)]
        if len(parts) == 1:
            return parts[0]
        escaped = [part.str.replace_all(r"([|\\])", r"\$1").fill_null("") for part in parts]
        return pl.select(pl.concat_str(map(pl.lit, escaped), separator="|")).to_series()


def read_key(
    validator: DataValidator,
    group_key: GroupKey,
    date_format: str | None,
    order: Sequence[str] = (),
    baseline_names: pl.Series | None = None,
) -> KeyColumn:
    """Encode the column of `group_key` as segments. The names in `order`, such as a rating scale, are sorted first."""
    field = group_key.field
    distinct_values = validator.get_distinct_values(field)
    if group_key.period:
        days = read_days(validator, field, distinct_values, date_format)
        value_names = pl.Series(
            [_format_period(days[text], group_key.period) if text in days else None for text in distinct_values],
            dtype=pl.String,
        )
    else:
        value_names = name_categories(distinct_values, baseline_names)
        _suggest_bands(validator, field, value_names)
    order = normalize_categories(pl.Series(order, dtype=pl.String)).drop_nulls().unique(maintain_order=True).to_list()
    names = sort_naturally(value_names.unique(), order)
    near_duplicates = names.filter(names.str.normalize("NFKC").str.to_lowercase().is_duplicated())
    if len(near_duplicates) and not order:
        log.warning(
            t"{validator.describe_column(field)} has names that differ only in letter case or width, and each is a "
            t"segment of its own: {format_list(near_duplicates)}. To merge them, make them identical, "
            t"or apply upper() in a {OptionName('query')}"
        )
    codes = value_names.replace_strict(names, range(len(names)), return_dtype=pl.Int64).to_numpy()
    return KeyColumn(CategoryEncoding(field, distinct_values, codes, len(names)), names)


def read_days(
    validator: DataValidator, field: Field, distinct_values: pl.Series, date_format: str | None
) -> dict[str, datetime.date]:
    """Return the date of each non-missing value in `distinct_values`. Raise InputError for one that is not a date."""

    def describe_invalid_date(text: str) -> str:
        rows = validator.describe_rows_with_values(field, distinct_values, [text])
        return f"{validator.describe_column(field)} must contain dates, but {rows} {quote_value(text)}"

    return parse_dates(distinct_values.drop_nulls(), date_format, describe_invalid_date)


def _suggest_bands(validator: DataValidator, field: Field, names: pl.Series) -> None:
    """Warn if a key has many fractional values, and so is a measurement. Many integers may be codes, such as
    branches.
    """
    if len(names) <= limits.MAX_CATEGORIES:
        return
    numbers = names.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if numbers.count() > 0.9 * len(names) and (numbers != numbers.floor()).any():
        log.warning(
            "%s has %s distinct numbers, and each is a segment of its own. To group them in bands, write %s, "
            "or give the edges as in %s",
            validator.describe_column(field),
            f"{numbers.count():,}",
            quote_value(f"{field.column}:decile"),
            quote_value(f"{field.column}:25/40/60"),
        )


def _format_period(day: datetime.date, period: str) -> str:
    if period == "week":
        year, week, _ = day.isocalendar()
        return f"{year:04}-W{week:02}"
    if period == "day":
        return day.isoformat()
    suffixes = {"month": f"-{day.month:02}", "quarter": f"-Q{(day.month + 2) // 3}", "year": ""}
    return f"{day.year:04}{suffixes[period]}"


def sort_naturally(names: pl.Series, order: Sequence[str] = ()) -> pl.Series:
    """Sort `names`: those in `order` first, then numbers by value, then text in natural order (band 2 before band
    10).
    """
    name = pl.col("name")
    padded = name.str.to_lowercase().str.replace_all(r"\d+", "000000$0").str.replace_all(r"0*(\d{7,})", "$1")
    keys = [name.cast(pl.Float64, strict=False).fill_nan(None), padded, name]
    keys = [name.replace_strict(order, range(len(order)), default=None), *keys] if order else keys
    return names.to_frame("name").sort(keys, nulls_last=True).to_series()


def normalize_segment_names(names: pl.Series, is_crossed: bool) -> pl.Series:
    """Return the keys on which segment names match those of a stored run or of a policy's override."""
    return _map_key_values(names, is_crossed, lambda values: get_match_keys(normalize_categories(values)))


def canonicalize_segment_names(names: pl.Series, is_crossed: bool) -> pl.Series:
    """Return `names` as a new run displays them. Unlike in `normalize_segment_names`, `true` does not become `1`."""
    return _map_key_values(names, is_crossed, normalize_categories)


def _map_key_values(names: pl.Series, is_crossed: bool, convert_values: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Apply `convert_values` to `names` or, if `is_crossed`, to each of their "|"-separated key values."""
    if not is_crossed:
        return convert_values(names)
    parts = split_crossed_names(names)
    distinct_values = parts.explode().drop_nulls().unique()
    keys = convert_values(distinct_values).fill_null("")
    return parts.list.eval(pl.element().replace(distinct_values, keys)).list.join("|")

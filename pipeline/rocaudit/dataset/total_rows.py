"""Reject totals rows in a table of counts, since they would count their cases twice.

Totals equal the sum of their detail rows in every count column. That equality is tested on the engine's group
aggregates, so neither the row order nor the table's size affects it. Within each label, the candidate totals are:

- the largest row of each group, such as a branch's subtotal;
- a subset of the table, such as the rows whose key is null or "Total", or the segment "All regions".

Small counts can add up by chance, as 10, 20 and 30 do, so a match must also exceed a minimum of odds against chance.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from rocaudit.dataset.total_row_keys import TotalRowKeys
from rocaudit.dataset.validator import DataValidator
from rocaudit.errors import InputError, quote_value
from rocaudit.limits import MAX_EXACT_INTEGER
from rocaudit.messages import OptionName
from rocaudit.sources.fields import Field
from rocaudit.sources.total_names import POSSIBLE_TOTAL_PATTERN, PROBABLE_TOTAL_PATTERN

# Minimum odds against a chance match, for each comparison that was made.
_MIN_ODDS = 1_000
_MIN_ODDS_OVER_THREE_ROWS = 50  # with two different column patterns
_MIN_ODDS_WITH_INDICATOR = 10  # a null key, a total's name or the other rows' mean score
_MIN_ODDS_FOR_ONE_GROUP = 1_000_000  # a valid segment may well contain about half of the cases

_MAX_SUBTOTAL_LEVELS = 7  # as in a CUBE of three keys
_MAX_EXAMPLE_GROUPS = 20
_MEAN_SCORE_TOLERANCE = 0.02  # of the range of the scores
_MIN_MATCHING_SHARE = 0.9  # of the groups; one with a single row may have no subtotal

_PROBLEM = (
    t"a totals row (its counts add up those of other rows), which would count cases twice. "
    t"Delete it, or leave it out with {OptionName('where')}."
)
_LABEL = "label"
_ROW_COUNT = pl.col("row_count")


def validate_no_total_rows(validator: DataValidator, keys: TotalRowKeys, score: Field | None) -> None:
    """Raise InputError if the table has counts and a totals row. It must be the engine's first query of the rows."""
    if not any(field.kind == "count" for field in validator.fields):
        return
    examples = next(_TotalRowDetector(validator, keys, score).find_matches(), None)
    if examples is not None:
        raise InputError(
            t"{_format_location(validator, keys, examples)}: this is {_PROBLEM}",
            storable_message=t"{validator.source.name} has {_PROBLEM}",
        )


@dataclass(frozen=True)
class _GroupSummary:
    """The aggregates retained from one grouping. Their size does not depend on the number of groups."""

    group_count: int
    matching_count: int  # of groups whose largest row is the sum of the others
    matching_groups: pl.DataFrame  # the largest of those that have three rows or more
    subsets: dict[str, pl.DataFrame]  # for a single key: by subset name, the aggregates for each label


class _TotalRowDetector:
    def __init__(self, validator: DataValidator, keys: TotalRowKeys, score: Field | None) -> None:
        self._engine, self._keys, self._score = validator.engine, keys, score
        self._count_fields = [field for field in validator.fields if field.kind == "count"]
        self._labels = [field for field in validator.fields if field.kind == "label"]
        self._counts = [field.alias for field in self._count_fields]
        self._sums = [f"{count}_sum" for count in self._counts]
        self._overall = pl.concat(self._aggregate([]))

    def find_matches(self) -> Iterator[pl.DataFrame]:
        """Yield frames of field values, by alias, that identify totals rows."""
        if self._overall["row_count"].sum() < 3 or (self._overall["max_row_size"] < 2).all():
            return
        yield from self._match_largest_rows([], self._summarize([self._overall]))
        yield from self._match_grand_total()
        yield from self._match_mean_score()
        keys = list(self._keys.columns)
        has_even_sums = all((self._overall[name] % 2 == 0).all() for name in self._sums)
        if has_even_sums and self._score and self._score.is_number:
            keys.append(self._score)
        for key in keys:
            summary = self._summarize(self._aggregate([key]), key)
            yield from self._match_largest_rows([key], summary)
            yield from self._match_subsets(key, summary)
        if self._keys.file_index:
            summary = self._summarize(self._aggregate([self._keys.file_index]))
            yield from self._match_largest_rows([], summary, is_by_file=True)
        if has_even_sums:
            for length in range(2, len(self._keys.columns) + 1):
                prefix = self._keys.columns[:length]
                yield from self._match_largest_rows(prefix, self._summarize(self._aggregate(prefix)))
            yield from self._match_large_rows()

    def _aggregate(self, keys: Sequence[Field]) -> Iterator[pl.DataFrame]:
        label = pl.col(self._labels[0].alias).cast(pl.String).fill_null("") if self._labels else pl.lit("")
        for groups in self._engine.aggregate_counts([*keys, *self._labels], self._count_fields):
            yield groups.with_columns(label.alias(_LABEL))

    def _summarize(self, batches: Iterable[pl.DataFrame], key: Field | None = None) -> _GroupSummary:
        group_count = matching_count = 0
        examples: list[pl.DataFrame] = []
        subsets: dict[str, list[pl.DataFrame]] = defaultdict(list)
        for groups in batches:
            matching = groups.filter(self._is_multiple_of_largest_row(2))
            group_count += groups.height
            matching_count += matching.height
            examples = [self._select_largest(pl.concat([*examples, matching.filter(_ROW_COUNT > 2)]))]
            if key:
                for name, subset in self._select_subsets(groups, key).items():
                    subsets[name].append(subset)
        return _GroupSummary(
            group_count, matching_count, examples[0], {name: pl.concat(parts) for name, parts in subsets.items()}
        )

    def _is_multiple_of_largest_row(self, multiple: int | pl.Expr) -> pl.Expr:
        maxima = [pl.col(f"{count}_max") for count in self._counts]
        return pl.all_horizontal(
            pl.sum_horizontal(maxima) == pl.col("max_row_size"),
            *(multiple * maximum == pl.col(name) for maximum, name in zip(maxima, self._sums)),
        )

    def _select_largest(self, groups: pl.DataFrame) -> pl.DataFrame:
        tie_breakers = [f"{count}_{name}" for count in self._counts for name in ("max", "min", "squares")]
        return groups.sort("max_row_size", "row_count", *tie_breakers, descending=True).head(_MAX_EXAMPLE_GROUPS)

    def _select_subsets(self, groups: pl.DataFrame, key: Field) -> dict[str, pl.DataFrame]:
        """Reduce one batch of groups to a row for each candidate subset and label."""
        conditions = {"null": pl.col(key.alias).is_null(), "unique": _ROW_COUNT == 1}
        if groups[key.alias].dtype == pl.String:
            conditions["possible_name"] = pl.col(key.alias).str.contains(POSSIBLE_TOTAL_PATTERN)
            conditions["probable_name"] = pl.col(key.alias).str.contains(PROBABLE_TOTAL_PATTERN)
        subsets = {
            name: self._merge_groups(selected, key)
            for name, condition in conditions.items()
            if (selected := groups.filter(condition)).height
        }
        size = pl.sum_horizontal(self._sums)
        subsets["largest"] = groups.filter(size == size.max().over(_LABEL)).group_by(_LABEL).head(2)
        subsets["segments"] = groups.group_by(_LABEL).agg(
            pl.len().alias("row_count"),
            *(pl.col(name).replace(0, None).min().alias(f"{count}_min") for count, name in self._zip_sums()),
            *((pl.col(name) ** 2).sum().alias(f"{count}_squares") for count, name in self._zip_sums()),
        )
        return subsets

    def _zip_sums(self) -> Iterator[tuple[str, str]]:
        return zip(self._counts, self._sums)

    def _merge_groups(self, groups: pl.DataFrame, key: Field) -> pl.DataFrame:
        """Return a row for each label, with the minimum key as an example."""
        return groups.group_by(_LABEL).agg(
            pl.col(*self._sums, "row_count").sum(), pl.col(key.alias, "min_row_size").min()
        )

    def _match_largest_rows(
        self, keys: Sequence[Field], summary: _GroupSummary, is_by_file: bool = False
    ) -> Iterator[pl.DataFrame]:
        groups = summary.matching_groups
        if groups.is_empty():
            return
        if summary.matching_count >= _MIN_MATCHING_SHARE * summary.group_count and self._is_significant(groups):
            yield self._select_largest_rows(groups, keys)
        for group in groups.iter_slices(1):
            if is_by_file:
                is_significant = self._is_significant(group, comparison_count=summary.group_count)
            else:
                is_significant = math.prod(self._get_patterns(group)) >= _MIN_ODDS_FOR_ONE_GROUP * summary.group_count
            if is_significant:
                yield self._select_largest_rows(group, keys)

    def _match_grand_total(self) -> Iterator[pl.DataFrame]:
        """Match a grand total among subtotals: the table then sums to a higher multiple of its largest row."""
        multiple = pl.sum_horizontal(self._sums) // pl.col("max_row_size")
        groups = self._overall.filter(
            self._is_multiple_of_largest_row(multiple),
            multiple.is_between(3, _MAX_SUBTOTAL_LEVELS + 1),
            2 * multiple < _ROW_COUNT,
        )
        if groups.height == self._overall.height and self._is_significant(groups, _MAX_SUBTOTAL_LEVELS):
            yield self._select_largest_rows(groups, [])

    def _match_mean_score(self) -> Iterator[pl.DataFrame]:
        """Match a grand total of small counts if its score is the other rows' mean, weighted or not."""
        matching = self._overall.filter(self._is_multiple_of_largest_row(2), _ROW_COUNT > 3)
        if not self._score or not self._score.is_number or self._labels:
            return
        if math.prod(self._get_patterns(matching)) < _MIN_ODDS_WITH_INDICATOR:
            return
        groups = pl.concat(self._aggregate([self._score])).sort("max_row_size", descending=True)
        score = pl.col(self._score.alias)
        tolerance = _MEAN_SCORE_TOLERANCE * (score.max() - score.min())
        means = [
            (score * weight).slice(1).sum() / weight.slice(1).sum()
            for weight in map(pl.col, ["row_count", *self._sums])
        ]
        if groups.select(pl.any_horizontal((score.first() - mean).abs() < tolerance for mean in means)).item():
            yield self._select_largest_rows(matching, [])

    def _select_largest_rows(self, groups: pl.DataFrame, keys: Sequence[Field]) -> pl.DataFrame:
        return groups.select(*(key.alias for key in keys), **{count: f"{count}_max" for count in self._counts})

    def _match_subsets(self, key: Field, summary: _GroupSummary) -> Iterator[pl.DataFrame]:
        subsets = {
            name: self._merge_groups(groups, key)
            for name, groups in summary.subsets.items()
            if name not in ("largest", "segments")
        }
        for name in sorted(subsets.keys() & {"null", "possible_name"}):
            for levels in range(1, _MAX_SUBTOTAL_LEVELS + 1):
                min_odds = 1 if (name, levels) == ("possible_name", 1) else _MIN_ODDS_WITH_INDICATOR * levels**2
                if self._compute_subset_odds(subsets[name], levels) >= min_odds:
                    yield subsets[name].select(key.alias)
        if "unique" in subsets and self._compute_subset_odds(subsets["unique"], min_detail_rows=2) >= _MIN_ODDS:
            yield subsets["unique"].select(key.alias)
        if "probable_name" in subsets and self._is_approximate_total(subsets["probable_name"]):
            yield subsets["probable_name"].select(key.alias)
        yield from self._match_largest_segment(key, summary)

    def _match_largest_segment(self, key: Field, summary: _GroupSummary) -> Iterator[pl.DataFrame]:
        """Match one value of `key`, whatever its name, whose counts are the sum of all the other values' counts."""
        largest = summary.subsets["largest"].sort(pl.sum_horizontal(self._sums), "row_count", descending=[True, False])
        largest = largest.unique(_LABEL, keep="first")
        is_half = 2 * largest.select(self._sums).to_numpy().sum() == self._overall.select(self._sums).to_numpy().sum()
        if not is_half or largest[key.alias].n_unique() > 1:
            return
        if summary.group_count == 2 * self._overall.height:
            is_significant = self._compute_subset_odds(largest, min_detail_rows=2) >= _MIN_ODDS
        else:
            # A 50/25/25 split is no coincidence, so the odds come from the segments' sums and not from the rows.
            segments = summary.subsets["segments"].group_by(_LABEL)
            statistics = segments.agg(pl.col("^.*_min$").min(), pl.col("^.*_squares$").sum())
            odds = self._compute_subset_odds(largest, min_detail_rows=0, statistics=statistics)
            is_significant = odds >= _MIN_ODDS_FOR_ONE_GROUP
        if is_significant:
            yield largest.select(key.alias)

    def _match_large_rows(self) -> Iterator[pl.DataFrame]:
        """Match subtotals that no key identifies, if each is at least twice as large as every detail row."""
        key = max(self._count_fields, key=lambda field: self._overall[f"{field.alias}_sum"].sum())
        # N cases have at most sqrt(2N) distinct counts.
        groups = pl.concat(self._aggregate([key])).sort(key.alias, descending=True)
        count = pl.col(key.alias)
        cases = pl.col(f"{key.alias}_sum")
        is_cut = (2 * cases.cum_sum() == cases.sum()) & (count >= 2 * count.shift(-1))
        subset = self._merge_groups(groups.filter((count >= count.filter(is_cut).min()).over(_LABEL)), key)
        if self._compute_subset_odds(subset, min_detail_rows=2) >= _MIN_ODDS:
            yield subset.select(key.alias)

    def _join_detail_rows(self, subset: pl.DataFrame) -> pl.DataFrame:
        """Add the overall statistics, and a `*_detail` sum and row count of the rows outside `subset`."""
        names = [*self._sums, "row_count"]
        joined = subset.select(_LABEL, *names, "min_row_size").join(self._overall, _LABEL, suffix="_overall")
        return joined.with_columns((pl.col(f"{name}_overall") - pl.col(name)).alias(f"{name}_detail") for name in names)

    def _compute_subset_odds(
        self, subset: pl.DataFrame, levels: int = 1, min_detail_rows: int = 1, statistics: pl.DataFrame | None = None
    ) -> float:
        """Return the odds against chance, or 0 unless `subset` is `levels` times the other rows in every label.

        There must be `min_detail_rows` other rows for each row of `subset`, and at least two in all.
        """
        matching = self._join_detail_rows(subset).filter(
            pl.col("row_count_detail") >= (min_detail_rows * _ROW_COUNT / levels).clip(2),
            *(pl.col(name) == levels * pl.col(f"{name}_detail") for name in self._sums),
        )
        if matching.height < self._overall.height:
            return 0
        matching = matching.with_columns(**{f"{count}_max": f"{name}_detail" for count, name in self._zip_sums()})
        if statistics is not None:
            matching = statistics.join(matching, _LABEL)
        return math.prod(self._get_patterns(matching))

    def _is_approximate_total(self, subset: pl.DataFrame) -> bool:
        """Test rows named as totals by size, since suppressed or deleted detail rows make their sums inexact."""
        size = pl.sum_horizontal(self._sums)
        detail_size = pl.sum_horizontal(f"{name}_detail" for name in self._sums)
        min_size = 2 * detail_size / pl.col("row_count_detail")
        doubles_table = (size / detail_size).is_between(0.9, 1.1) & (size / _ROW_COUNT >= min_size)
        matching = self._join_detail_rows(subset).filter(
            pl.col("row_count_detail") > 2, (pl.col("min_row_size") >= min_size) | doubles_table
        )
        return 0 < matching.height == subset.height

    def _is_significant(self, groups: pl.DataFrame, comparison_count: int = 1) -> bool:
        patterns = self._get_patterns(groups)
        is_over_three_rows = len(patterns) > 1 and (groups["row_count"] > 3).any()
        return math.prod(patterns) >= comparison_count * (
            _MIN_ODDS_OVER_THREE_ROWS if is_over_three_rows else _MIN_ODDS
        )

    def _get_patterns(self, groups: pl.DataFrame) -> list[float]:
        """Return each distinct column's total in lowest terms: 100 + 200 = 300 is as likely as 1 + 2 = 3."""
        patterns = set()
        for count in self._counts:
            columns = groups.select(f"{count}_max", f"{count}_min", f"{count}_squares").drop_nulls()
            for total, minimum, squares in columns.head(_MAX_EXAMPLE_GROUPS).iter_rows():
                # The square of the counts' greatest common divisor divides each of these.
                exact_squares = int(squares) if squares <= MAX_EXACT_INTEGER else 0
                unit = math.sqrt(math.gcd(int(total) ** 2, int(minimum) ** 2, exact_squares))
                patterns.add((total / unit, minimum / unit))
        return [total for total, _ in patterns]


def _format_location(validator: DataValidator, keys: TotalRowKeys, examples: pl.DataFrame) -> str:
    """Locate the first row that equals a row of `examples`, or give its values if the source's rows have no order."""

    def is_example(batch: pl.DataFrame) -> pl.Series:
        rows = keys.convert_keys(batch).select(examples.columns)
        flagged = examples.unique().with_columns(is_example=True)
        joined = rows.join(flagged, examples.columns, "left", nulls_equal=True, maintain_order="left")
        return joined["is_example"].is_not_null()

    source, fields = validator.source, [*validator.fields, *keys.stored_fields]
    if location := source.locate_first_match(fields, is_example):
        return f"{source.name}, {location}"
    names = {field.alias: field.column for field in fields}
    values = ", ".join(
        f"{quote_value(names[alias])} = {_format_value(value)}" for alias, value in examples.row(0, named=True).items()
    )
    return f"{source.name}, the row with {values}"


def _format_value(value: object) -> str:
    if value is None:
        return "NULL"
    return f"{value:.16g}" if isinstance(value, float) else quote_value(value)

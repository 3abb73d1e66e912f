"""Parse numbers from strings that may have decimal commas, thousands separators, currency or percent signs."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from string import ascii_lowercase
from typing import NamedTuple

import polars as pl

from rocaudit.errors import InputError, quote_value
from rocaudit.limits import MAX_EXACT_INTEGER
from rocaudit.messages import MessageLike, OptionName

# All in lower case. SAS and Stata write a missing value as a point, and a special one as .a to .z or ._
_SPECIAL_MISSING_CODES = tuple(f".{suffix}" for suffix in ascii_lowercase + "_")
_SPREADSHEET_ERRORS = ("#n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!")
MISSING_TOKENS = ("", "na", "n/a", "nan", "null", "<na>", "\\n", ".", *_SPECIAL_MISSING_CODES, *_SPREADSHEET_ERRORS)
# The additional tokens could be class labels, so they mean missing only in numeric columns.
_MISSING_NUMBER_TOKENS = (*MISSING_TOKENS, "none", "-", "–", "-nan", "n.a.", "#nv", "#wert!", "#bezug!", "#zahl!")

INEXACT_INTEGER_TEXT = (
    f"integers above {MAX_EXACT_INTEGER:,}, which floats cannot represent exactly. Check that it is the right column."
)


@dataclass
class NumberFormat:
    """The decimal marks that are still possible for a table. Parsing a batch may set `detected_mark`."""

    configured_mark: str | None  # the value of --decimal
    point_is_decimal: bool
    detected_mark: str | None = None

    @property
    def marks(self) -> tuple[str, ...]:
        known = self.configured_mark or self.detected_mark
        return (known,) if known else (".", ",")


class ParsedNumbers(NamedTuple):
    numbers: pl.Series
    failed_indices: pl.Series  # of cells that are neither a number nor missing


class _ParseFailure(NamedTuple):
    column: pl.Series
    row_index: int
    is_ambiguous: bool  # True if the value depends on the decimal mark; False if it is not a number


def is_missing(strings: pl.Series) -> pl.Series:
    return strings.str.strip_chars().str.to_lowercase().is_in(MISSING_TOKENS)


def parse_numbers(strings: pl.Series, decimal_mark: str) -> ParsedNumbers:
    """Parse `strings` as Float64 with the given `decimal_mark`."""
    if decimal_mark == ",":
        # Swap commas and points, so that the rest handles only the decimal point.
        strings = strings.str.replace_many([",", "."], [".", ","])
    numbers = strings.cast(pl.Float64, strict=False)
    failed_indices = (numbers.is_null() & strings.is_not_null()).arg_true()
    if len(failed_indices):
        cells = strings.gather(failed_indices).str.strip_chars().str.to_lowercase()
        retried = _parse_decorated_numbers(cells)
        numbers = numbers.scatter(failed_indices, retried)
        missing = cells.is_in([token.replace(".", decimal_mark) for token in _MISSING_NUMBER_TOKENS])
        failed_indices = failed_indices.filter(retried.is_null() & ~missing)
    return ParsedNumbers(numbers.fill_nan(None), failed_indices)


def _parse_decorated_numbers(cells: pl.Series) -> pl.Series:
    """Parse numbers that have a currency sign, thousands separators or a percent sign."""
    cell = pl.col("cell")
    unadorned = cell.str.replace_all(r"^[$€£¥]\s*|\s*[$€£¥%]$", "").str.replace("−", "-")
    has_thousands_separators = unadorned.str.contains(r"^[+-]?[1-9]\d{0,2}([,'’\s]\d{3})+(\.\d*)?$")
    digits = pl.when(has_thousands_separators).then(unadorned.str.replace_all(r"[,'’\s]", "")).otherwise(unadorned)
    # An exponent scales exactly; dividing by 100 would round a second time.
    scaled = pl.when(cell.str.ends_with("%")).then(digits + "e-2").otherwise(digits)
    return cells.to_frame("cell").select(scaled.cast(pl.Float64, strict=False)).to_series()


def is_beyond_exact_limit(numbers: pl.Series) -> bool:
    """Return whether any magnitude is MAX_EXACT_INTEGER or more, where distinct integers round to one float."""
    extremes: list[float] = [numbers.min() or 0.0, numbers.max() or 0.0]  # type: ignore[list-item]
    return max(map(abs, extremes)) >= MAX_EXACT_INTEGER


def find_first_inexact(strings: pl.Series, numbers: pl.Series) -> int | None:
    """Return the index of the first number above MAX_EXACT_INTEGER that is not in scientific notation, or None."""
    if not is_beyond_exact_limit(numbers):
        return None
    is_positional = ~strings.str.contains(r"(?i)e|inf")
    equals_limit = strings.str.replace_all(r"\D", "").str.contains(rf"^0*{MAX_EXACT_INTEGER}0*$")
    exceeds_limit = (numbers.abs() > MAX_EXACT_INTEGER) | ((numbers.abs() == MAX_EXACT_INTEGER) & ~equals_limit)
    indices = (is_positional & exceeds_limit).arg_true()
    return int(indices[0]) if len(indices) else None


def parse_number_columns(
    batches: Iterable[pl.DataFrame],
    columns: Mapping[str, str],
    number_format: NumberFormat,
    format_location: Callable[[int], MessageLike],
) -> Iterator[pl.DataFrame]:
    """Yield `batches` with the string columns among `columns` (alias to column name) parsed as numbers.

    Batches whose values depend on the decimal mark are deferred until a later batch determines it. Raise
    InputError if none does, or if a value is not a number. `format_location` takes a row index.
    """
    deferred_batches: list[pl.DataFrame] = []
    ambiguity: tuple[int, str] | None = None
    row_offset = 0
    for batch in batches:
        string_columns = [batch[alias] for alias in columns if batch[alias].dtype == pl.String]
        parsed, failure = _resolve_decimal_mark(string_columns, number_format)
        if failure:
            text = failure.column[failure.row_index]
            description = f"column {quote_value(columns[failure.column.name])} contains {quote_value(text)}"
            if not failure.is_ambiguous:
                location, column = (
                    format_location(row_offset + failure.row_index),
                    quote_value(columns[failure.column.name]),
                )
                raise InputError(
                    t"{location}: {description}, {_describe_invalid_number(text, number_format)}",
                    storable_message=t"{location}: column {column} contains a value that is not a number.",
                )
            ambiguity = ambiguity or (row_offset + failure.row_index, description)
        for strings, numbers in zip(string_columns, parsed):
            if (row_index := find_first_inexact(strings, numbers)) is not None:
                raise InputError(
                    t"{format_location(row_offset + row_index)}: "
                    t"column {quote_value(columns[strings.name])} has {INEXACT_INTEGER_TEXT}"
                )
        row_offset += batch.height
        if ambiguity and len(number_format.marks) > 1:
            deferred_batches.append(batch)
            continue
        if deferred_batches:
            yield from parse_number_columns(deferred_batches, columns, number_format, format_location)
        deferred_batches, ambiguity = [], None
        yield batch.with_columns(parsed) if parsed else batch
    if ambiguity:
        row_index, description = ambiguity
        raise InputError(
            t"{format_location(row_index)}: {description}, where the mark could be a decimal mark or a "
            t"thousands separator. Pass {OptionName('decimal', ',')} or {OptionName('decimal', '.')}"
        )


def _resolve_decimal_mark(
    string_columns: list[pl.Series], number_format: NumberFormat
) -> tuple[list[pl.Series], _ParseFailure | None]:
    """Return the parsed columns, or the first invalid or ambiguous value. Record a detected mark in `number_format`."""
    if not string_columns:
        return [], None
    marks = number_format.marks
    if number_format.point_is_decimal and "." in marks and not _contains_mark(string_columns, ","):
        marks = (".",)
        if _contains_mark(string_columns, "."):
            number_format.detected_mark = "."
    results_by_mark = {mark: [parse_numbers(strings, mark) for strings in string_columns] for mark in marks}
    failure_counts = {mark: sum(len(result.failed_indices) for result in results_by_mark[mark]) for mark in marks}
    best_mark = min(marks, key=failure_counts.__getitem__)
    if len(set(failure_counts.values())) > 1:
        number_format.detected_mark = best_mark
    for strings, parsed in zip(string_columns, results_by_mark[best_mark]):
        if len(parsed.failed_indices):
            return [], _ParseFailure(strings, parsed.failed_indices[0], is_ambiguous=False)
    if len(marks) > 1 and not number_format.detected_mark:
        for strings, with_point, with_comma in zip(string_columns, results_by_mark["."], results_by_mark[","]):
            differing_indices = with_point.numbers.ne_missing(with_comma.numbers).arg_true()
            if len(differing_indices):
                return [], _ParseFailure(strings, differing_indices[0], is_ambiguous=True)
    return [parsed.numbers for parsed in results_by_mark[best_mark]], None


def _contains_mark(string_columns: list[pl.Series], mark: str) -> bool:
    return any(strings.str.contains(mark, literal=True).any() for strings in string_columns)


def _describe_invalid_number(cell: str, number_format: NumberFormat) -> MessageLike:
    for mark, other in (".,", ",."):
        if number_format.marks == (mark,) and not len(parse_numbers(pl.Series([cell]), other).failed_indices):
            return (
                t'but the decimal mark is "{mark}" here. '
                t"Use one mark throughout, and specify it with {OptionName('decimal')}."
            )
    if cell.lstrip().startswith("["):
        return "which is a list, not a number. Put the required element in a separate column."
    return t"which is not a number. Correct or empty the cell. If the scores are grades, pass {OptionName('grades')}."


def has_mixed_decimal_marks(strings: pl.Series) -> bool:
    """Return whether each value with a point or comma is a number, but no single decimal mark parses them all."""
    marked = strings.filter(strings.str.contains("[.,]"))
    invalid_with_point = marked.gather(parse_numbers(marked, ".").failed_indices)
    if invalid_with_point.is_empty() or len(parse_numbers(invalid_with_point, ",").failed_indices):
        return False
    return len(parse_numbers(marked, ",").failed_indices) > 0


def parse_if_unambiguous(string_columns: list[pl.Series], number_format: NumberFormat) -> list[pl.Series] | None:
    """Return the parsed columns, or None if a value is invalid, inexact or depends on the decimal mark of others."""
    parsed, failure = _resolve_decimal_mark(string_columns, number_format)
    if failure or any(map(is_beyond_exact_limit, parsed)):
        return None
    if number_format.configured_mark or (number_format.point_is_decimal and not _contains_mark(string_columns, ",")):
        return parsed
    other_mark = "." if number_format.detected_mark == "," else ","
    for strings, numbers in zip(string_columns, parsed):
        if (parse_numbers(strings, other_mark).numbers != numbers).any():
            return None
    return parsed

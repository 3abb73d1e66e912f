"""Errors for input that no engine accepts: an empty table, or too many distinct values."""

from collections.abc import Sequence

from rocaudit import limits
from rocaudit.errors import InputError, quote_value
from rocaudit.messages import OptionName
from rocaudit.sources.fields import Field


def make_no_rows_error(source_name: str) -> InputError:
    return InputError(f"{source_name}: the table has no rows. Check the export or the query that made it.")


def make_segment_limit_error(columns: Sequence[str]) -> InputError:
    return InputError(
        t"{OptionName('by', ','.join(columns))} has more than {limits.MAX_SEGMENTS:,} distinct values, which is the "
        t"limit. Break down by a coarser column, or group dates with :month, or numbers in bands with "
        t":decile."
    )


def validate_distinct_count(field: Field, distinct_count: int, source_name: str) -> None:
    if distinct_count <= get_distinct_limit(field):
        return
    if field.kind not in ("label", "grade"):
        raise make_segment_limit_error([field.column])
    raise InputError(
        f"{source_name}: column {quote_value(field.column)} has more than {get_distinct_limit(field):,} distinct "
        f"values, which is the limit for a {field.kind}. Check the column name."
    )


def get_distinct_limit(field: Field) -> int:
    return {"label": limits.MAX_LABELS, "grade": limits.MAX_GRADES}.get(field.kind, limits.MAX_SEGMENTS)

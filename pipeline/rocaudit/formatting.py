"""Format numbers and segment names for display, in every output."""

import datetime
import math
import re
from collections.abc import Callable, Mapping
from typing import Any

UNDEFINED = "–"
MISSING_SEGMENT = "(missing)"
EVERY_SEGMENT = "every segment"  # the subject of a check that evaluates all segments of a breakdown together
_MAX_NAME_LENGTH = 160

type Row = Mapping[str, Any]


def _round_value(value: float, digits: int) -> float:
    """Round to 12 digits and then to `digits`, so that summation order cannot change how a tie such as 0.8625
    rounds.
    """
    return round(round(float(value), 12), digits)


def format_number(value: float | None, digits: int = 3) -> str:
    return UNDEFINED if value is None else f"{_round_value(value, digits):z,.{digits}f}"


def format_signed(value: float | None, digits: int = 3) -> str:
    return UNDEFINED if value is None else f"{value:+z,.{digits}f}"


def format_count(value: float | None) -> str:
    return format_number(value, 0)


def format_percent(value: float | None, digits: int = 1) -> str:
    """Format `value` as a percentage. Use up to 5 `digits` if a small value would otherwise display as zero."""
    if value is None:
        return UNDEFINED
    required_digits = -math.floor(math.log10(abs(value) * 100)) if 0 < abs(value) < 0.001 else 0
    digits = min(max(digits, required_digits), 5)
    return f"{_round_value(value, digits + 2):z,.{digits}%}"


def format_rate(value: float | None) -> str:
    return format_percent(value, 2)


def format_significant(value: float | None) -> str:
    """Format a value of unknown scale, such as a score, with at least 4 significant digits."""
    if value is None:
        return UNDEFINED
    if 1e4 <= abs(value) < 1e12:
        return f"{value:z,.0f}"
    return f"{value:z.4g}"


def format_cutoff(value: float) -> str:
    """Format a cut-off, and append its exact value if rounding changes it, since that could flag other cases."""
    rounded_text = format_significant(value)
    return rounded_text if float(rounded_text.replace(",", "")) == value else f"{rounded_text} (exactly {value!r})"


def format_p_value(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else format_number(value)


def format_p_relation(value: float | None) -> str:
    """Return the text that follows "p" in a sentence, such as "< 0.001" or "= 0.042"."""
    if value is None:
        return "undefined"
    if value < 0.001:
        return "< 0.001"
    return f"= {value:.3f}"


def format_interval(row: Row, format_value: Callable[[float], str] = format_number) -> str:
    return UNDEFINED if row["ci_low"] is None else f"{format_value(row['ci_low'])} to {format_value(row['ci_high'])}"


def format_threshold(value: float) -> str:
    return f"{value:.2f}" if round(value, 2) == value else f"{value:g}"


def format_level(value: float) -> str:
    return f"{value * 100:g}%"


def truncate_text(text: str, max_length: int = _MAX_NAME_LENGTH) -> str:
    return text if len(text) <= max_length else f"{text[: max_length * 2 // 3]}…{text[-(max_length // 3 - 1) :]}"


def format_segment(row: Row) -> str:
    return "Whole table" if row["by"] is None else truncate_text(row["segment"] or MISSING_SEGMENT)


def format_scope(row: Row) -> str:
    if row["by"] is None:
        return format_segment(row)
    if row.get("subject") == EVERY_SEGMENT:
        return f"By {row['by']}"
    return f"{row['by']} = {format_segment(row)}"


def format_interpretation(row: Row) -> str:
    """Return the interpretation of the AUC in `row`, qualified if the sample is small or the AUC is not significant."""
    if row["interpretation"] is None:
        return "Undefined"
    qualifiers = []
    if row.get("status") == "thin":
        qualifiers.append("thin data")
    interval_contains_half = row.get("ci_low") is not None and row["ci_low"] <= 0.5 <= row["ci_high"]
    is_significant = row.get("p_value") is not None and row["p_value"] < 0.05
    if interval_contains_half and not is_significant and row["auc"] != 0.5:
        qualifiers.append("could be random")
    return str(row["interpretation"]) + (f" ({', '.join(qualifiers)})" if qualifiers else "")


def format_dated_sql(sql: str, date: datetime.date) -> str:
    """Return `sql` for display, with `date` in place of each unquoted `:as_of`. `sql` may be truncated."""
    token_pattern = r"""('[^']*'|"[^"]*")|(?<!:):as_of\b"""
    return re.sub(token_pattern, lambda match: match[1] or f"DATE '{date}'", sql)

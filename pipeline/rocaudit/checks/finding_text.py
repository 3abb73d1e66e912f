"""Format the phrases that several checks' findings share."""

from collections.abc import Callable

import numpy as np

from rocaudit import formatting
from rocaudit.config.settings import Settings
from rocaudit.formatting import Row
from rocaudit.stats.pd_upper_bound import compute_upper_bound


def format_near_threshold(value: float, threshold: float) -> str:
    """Format `value` with 3 to 9 decimals: the fewest that distinguish it from `threshold`."""
    digits = next(
        (digit_count for digit_count in range(3, 9) if round(value, digit_count) != round(threshold, digit_count)), 9
    )
    return formatting.format_number(value, digits)


def format_uncertainty(
    row: Row, settings: Settings, format_value: Callable[[float], str] = formatting.format_number
) -> str:
    return f"{formatting.format_level(settings.level)} interval {formatting.format_interval(row, format_value)}"


def format_evidence(row: Row) -> str:
    if row.get("p_adjusted") is None:
        return ""
    return f" (adjusted p {formatting.format_p_relation(row['p_adjusted'])})"


def _format_threshold(row: Row, format_value: Callable[[float], str], is_past_red: bool) -> str:
    """Format the most severe threshold that the row's value is past, with the evidence."""
    if is_past_red and row["light"] == "amber":
        return f"the red threshold of {format_value(row['red'])}, though the evidence is too weak for red"
    return f"the {row['light']} threshold of {format_value(row[row['light']])}{format_evidence(row)}"


def format_upper_breach(row: Row, format_value: Callable[[float], str] = formatting.format_threshold) -> str:
    is_past_red = row["red"] is not None and row["value"] >= row["red"]
    return f"which reaches {_format_threshold(row, format_value, is_past_red)}"


def format_lower_breach(row: Row, format_value: Callable[[float], str] = formatting.format_threshold) -> str:
    return f"below {_format_threshold(row, format_value, row['value'] < row['red'])}"


def format_band(row: Row, settings: Settings) -> str:
    """Format the row's grade or decile for use in a sentence."""
    return f"grade {row['grade']}" if settings.rating else str(row["grade"])


def compute_rate_bound(row: Row, settings: Settings) -> float | None:
    """Return the upper confidence bound on the positive rate of an `auc` row that has too few positives.

    Return None if the row's status is "ok", its cases are not independent, or positives are not the smaller
    class.
    """
    if row["status"] == "ok" or not settings.independent or row["n_pos"] >= row["n_neg"]:
        return None
    return float(compute_upper_bound(np.array(row["n"]), np.array(row["n_pos"]), settings.level))

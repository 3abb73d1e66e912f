"""Row statuses, and the labels of the reasons for excluding a row."""

from enum import IntEnum
from typing import NamedTuple


class RowStatus(IntEnum):
    """Why a row is excluded, or that it is used."""

    FILTERED = 0
    FUTURE = 1  # scored after --as-of; like FILTERED, the row is outside the sample
    OTHER_LABEL = 2
    MISSING = 3
    ALREADY = 4
    PENDING = 5
    UNMATCHED = 6
    USED = 7


class Exclusion(NamedTuple):
    row_status: RowStatus
    step: str  # its label in the table that reconciles rows read with rows used
    phrase: str  # follows "excluded 12"


# Keyed by the result column that counts the excluded cases.
EXCLUSIONS = {
    "n_filtered": Exclusion(RowStatus.FILTERED, "Left out by the sample's condition", "by --where"),
    "n_future": Exclusion(RowStatus.FUTURE, "Scored after the run's date", "scored after --as-of"),
    "n_other_label": Exclusion(RowStatus.OTHER_LABEL, "Label in neither class", "with a label in neither class"),
    "n_missing": Exclusion(RowStatus.MISSING, "Missing label or score", "with a missing value"),
    "n_already": Exclusion(RowStatus.ALREADY, "Event before the score", "whose event came before the score"),
    "n_pending": Exclusion(RowStatus.PENDING, "Outcome window still open", "whose outcome is pending"),
    "n_unmatched": Exclusion(RowStatus.UNMATCHED, "No match among the outcomes", "with no match in --outcomes"),
}

# The values of `sources.fields.OUTCOME_STATUS_COLUMN`. They take precedence over every other reason except the filter.
OUTCOME_STATUSES = {"already": RowStatus.ALREADY, "pending": RowStatus.PENDING, "unmatched": RowStatus.UNMATCHED}
# The column's value in a row scored after --as-of. The source also clears that row's filter flag.
FUTURE_STATUS = "future"


def list_exclusions(has_outcome_status: bool, has_future_rows: bool = False) -> dict[str, Exclusion]:
    """Return the entries of EXCLUSIONS that can occur in a run."""
    omitted = set() if has_outcome_status else set(OUTCOME_STATUSES.values())
    if not has_future_rows:
        omitted.add(RowStatus.FUTURE)
    return {name: exclusion for name, exclusion in EXCLUSIONS.items() if exclusion.row_status not in omitted}

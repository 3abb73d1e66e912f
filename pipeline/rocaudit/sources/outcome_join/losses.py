"""Counts of the outcomes that a join loses, from the rows of `outcome_losses.sql`."""

import datetime
from dataclasses import dataclass

import polars as pl

_UNIX_EPOCH_ORDINAL = datetime.date(1970, 1, 1).toordinal()


@dataclass(frozen=True)
class EventCounts:
    """Counts of an event list's rows."""

    in_period: int = 0  # dated between the start of the first closed window and the end of the last
    unmatched: int = 0  # of `in_period`, with a key that no score has
    due: int = 0  # with a key whose window is closed
    already: int = 0  # of `due`, dated no later than the key's first score
    is_panel: bool = False  # whether a key with an event is scored more than once


def count_events(by_day: pl.DataFrame, horizon: str) -> EventCounts:
    """Sum the rows of `by_day`. `horizon` is the window's length as a polars duration, such as `12mo`."""
    if by_day.is_empty():
        return EventCounts()
    event_date, first_date, last_date = (
        (pl.col(name) - _UNIX_EPOCH_ORDINAL).cast(pl.Date) for name in ("event_days", "first_days", "last_days")
    )
    is_in_period = event_date.is_between(first_date, last_date.dt.offset_by(horizon), closed="right")
    counts = by_day.select(
        in_period=(pl.col("n_matched") + pl.col("n_unmatched")).filter(is_in_period).sum(),
        unmatched=pl.col("n_unmatched").filter(is_in_period).sum(),
        due=pl.sum("n_already") + (pl.col("n_due") - pl.col("n_already")).filter(is_in_period).sum(),
        already=pl.sum("n_already"),
        is_panel=pl.sum("n_rescored") > 0,
    )
    return EventCounts(**counts.row(0, named=True))

"""A sample with two grade columns on the same scale."""

import polars as pl

from tests.support.frames import make_scored_frame


def make_rated_frame():
    frame = make_scored_frame(300).with_columns(
        second=(pl.col("grade") + pl.col("k").replace({2: 0, 3: -1})).clip(1, 4)
    )
    letters = dict(enumerate(["AA", "A", "BBB", "B"], 1))
    return frame.with_columns(
        model=pl.col("grade").replace_strict(letters), final=pl.col("second").replace_strict(letters)
    )


RATED_OPTIONS = {"label": "y", "score": ["model", "final"], "grades": "AA,A,BBB,B"}

"""Small input frames, and helpers that compare results."""

from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
from polars.testing import assert_frame_equal

ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "data" / "sample"
# An Arrow type that polars does not support.
UNSUPPORTED_LIST_TYPE = pa.list_view(pa.int8())
DEFAULT_COLUMNS = {"label": "y", "score": "s"}


def make_class_frame(positive_scores, negative_scores, **columns):
    return pl.DataFrame(
        {
            "y": [1] * len(positive_scores) + [0] * len(negative_scores),
            "s": pl.Series([*positive_scores, *negative_scores], dtype=pl.Float64),
            **columns,
        }
    )


def make_scored_frame(row_count=400, seed=0, shift=1.2, rate=0.25):
    """Return a frame in which `s` is a calibrated probability of `y`, and `t` is a weaker score with many ties."""
    rng = np.random.default_rng(seed)
    labels = rng.random(row_count) < rate
    risk = rng.standard_normal(row_count) + shift * labels
    scores = 1 / (1 + np.exp(-(shift * risk - shift**2 / 2 + np.log(rate / (1 - rate)))))
    return pl.DataFrame(
        {
            "id": np.arange(row_count),
            "y": labels.astype(int),
            "s": scores,
            "t": np.rint(2 * risk + rng.standard_normal(row_count)),
            "g": rng.choice(["north", "south", "west"], row_count),
            "h": rng.choice([1, 2], row_count),
            "w": rng.lognormal(0, 0.7, row_count),
            "c": rng.integers(0, row_count // 3, row_count),
            "k": rng.integers(0, 4, row_count),
            "grade": np.digitize(scores, [0.1, 0.2, 0.4]) + 1,
        }
    )


def split_by_class(frame, score="s"):
    return frame.filter(y=1)[score].to_numpy(), frame.filter(y=0)[score].to_numpy()


def list_segment_frames(frame, by="g"):
    """Return `frame`, followed by its segments in order of `by`."""
    return [frame, *(segment for _, segment in frame.sort(by).group_by(by, maintain_order=True))]


def get_row(table, **column_values):
    (row,) = table.filter(True, *(pl.col(name).eq_missing(value) for name, value in column_values.items())).to_dicts()
    return row


def assert_frames_close(left, right, tolerance=1e-12):
    assert_frame_equal(left, right, rel_tol=tolerance, abs_tol=tolerance)

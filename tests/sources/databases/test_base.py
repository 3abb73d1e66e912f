"""The SQL engines normalize ids and clusters as the in-memory engine does."""

import polars as pl
import pytest

import rocaudit
from rocaudit import InputError
from tests.support.frames import DEFAULT_COLUMNS, assert_frames_close, make_class_frame, make_scored_frame


def test_unicode_whitespace_is_trimmed(engine_source):
    frame = make_scored_frame(60).with_columns(pl.col("c").cast(pl.String))
    spaces = pl.Series(["", "\xa0", "\t", "\u3000", " \r\n", "\u2009"] * 10)
    padded = frame.with_columns(pl.col("c") + spaces)
    assert_frames_close(
        rocaudit.auc(**engine_source(padded), **DEFAULT_COLUMNS, cluster="c"),
        rocaudit.auc(frame, **DEFAULT_COLUMNS, cluster="c"),
    )
    with pytest.raises(InputError, match="must be unique"):
        rocaudit.auc(**engine_source(make_class_frame([1], [0], id=["a", "a\xa0"])), **DEFAULT_COLUMNS, id="id")


def test_na_is_a_missing_cluster_but_a_valid_id(engine_source):
    source_options = engine_source(make_class_frame([3, 1], [2, 0], c=["a", "b", "c", " NA"]))
    assert rocaudit.auc(**source_options, **DEFAULT_COLUMNS, id="c")["n"].item() == 4
    with pytest.raises(InputError, match="has no cluster"):
        rocaudit.auc(**source_options, **DEFAULT_COLUMNS, cluster="c")

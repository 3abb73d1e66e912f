"""The SQL engines match the memory engine on full validations in which each row is under 1/1000 of the weight."""

import polars as pl
import pytest

import rocaudit
from tests.support.credit_frames import AS_OF, make_credit_frame
from tests.support.frames import assert_frames_close

SCORE_OPTIONS = {"label": "bad", "score": ["pd", "challenger"], "probability": "pd"}
SCENARIOS = {
    "a PD in full": {
        **SCORE_OPTIONS,
        "grade": "grade",
        "grade_end": "grade_end",
        "exposure": "exposure",
        "pool_over": "opened:year",
        "threshold": [0.02, 0.1],
        "feature": "x*",
    },
    "weights": {**SCORE_OPTIONS, "weight": "exposure", "threshold": 0.05, "feature": "x0"},
    "late outcomes": {"score": "pd", "scored_on": "opened", "horizon": "12m", "event_date": "defaulted_on"},
    "an LGD": {"estimate": "lgd", "realised": "realised", "pool": "pool", "exposure": "exposure"},
}


# Spark is omitted because it would take five minutes. It runs the same SQL, and other tests cover each query.
@pytest.mark.parametrize("engine", ["duckdb", pytest.param("database", marks=pytest.mark.services)])
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_sql_engine_tables_match_memory_engine(engine_source, monkeypatch, scenario):
    monkeypatch.setattr("rocaudit.engines.sql.binning.MAX_FETCHED_VALUES", 1000)
    current, baseline = (make_credit_frame(12_007, segment_count=4, feature_count=5, draw=draw) for draw in (0, 1))
    current = current.with_columns(pd=pl.when(pl.col("x3") == "b").then(pl.col("pd") / 3).otherwise("pd"))
    options = {**SCENARIOS[scenario], "by": "branch", "as_of": AS_OF}
    expected = rocaudit.validate(current, baseline=baseline, **options, engine="polars")
    result = rocaudit.validate(**engine_source(current, baseline=baseline), **options)
    assert result.tables.keys() == expected.tables.keys()
    for name, table in expected.tables.items():
        assert_frames_close(result.tables[name], table, 1e-8)

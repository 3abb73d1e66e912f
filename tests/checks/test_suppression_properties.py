"""No stored table or report of `validate` discloses one case, directly or by subtraction within a table."""

import re

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import rocaudit
from rocaudit.analyses.registry import get_table_schemas
from rocaudit.results.schema import Disclosure
from tests.support.frames import SAMPLE, make_scored_frame

MIN_CELL = 10
PLANTED_SCORE = 0.98765432
OPTIONS = {
    "label": "y",
    "score": ["s", "challenger"],
    "probability": "s",
    "by": ["g", ("g", "h")],
    "feature": ["x", "kind"],
    "exposure": "w",
    "threshold": [0.3, 0.9],
    "pdf": False,
}
# For each table of outcome counts: the columns that name a cell, and those that name its partition.
COUNT_TABLES = {
    "auc": ([], []),
    "compare": ([], ["versus"]),
    "features": ([], ["feature"]),
    "calibration": (["grade"], []),
    "grades": (["grade"], []),
    "feature_bands": (["band"], ["feature"]),
    "feature_counts": (["bin", "category"], ["feature"]),
}
property_settings = settings(
    phases=[Phase.generate],
    max_examples=3,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)


@st.composite
def draw_sample(draw):
    """Draw a table whose first row is alone in its segment, grade, category and missing-value bin."""
    row_count = draw(st.integers(25, 400))
    random = np.random.default_rng(draw(st.integers(0, 2**16)))
    frame = make_scored_frame(row_count, draw(st.integers(0, 2**16))).with_columns(
        s=pl.col("s") * 0.9,
        challenger=random.random(row_count),
        g=random.choice(list("abcd"), row_count, p=random.dirichlet([3, 1, 0.5, 0.2])),
        kind=random.choice(list("pqr"), row_count, p=random.dirichlet([3, 1, 0.2])),
        x=random.standard_normal(row_count),
    )
    is_planted = pl.col("id") == 0
    planted_values = {"s": PLANTED_SCORE, "g": "alone", "grade": 9, "kind": "rare", "x": None}
    return frame.with_columns(
        pl.when(is_planted).then(pl.lit(value)).otherwise(name).alias(name) for name, value in planted_values.items()
    )


def validate_sample(frame, is_graded):
    return rocaudit.validate(frame, **OPTIONS, baseline=frame.clone(), grade="grade" if is_graded else None)


def assert_schemas_match(result):
    for name, table in result.tables.items():
        if name not in ("findings", "lights"):
            for column_name, dtype in table.schema.items():
                column = get_table_schemas()[name].get_column(column_name)
                assert column, f"{name}.{column_name} is not declared"
                assert dtype in (column.dtype if isinstance(column.dtype, tuple) else [column.dtype]), column


@property_settings
@given(draw_sample(), st.booleans())
def test_no_output_contains_an_individual_score(frame, is_graded):
    result = validate_sample(frame, is_graded)
    assert_schemas_match(result)
    scores = np.concatenate([frame["s"], frame["challenger"], frame["w"]])
    for name, table in result.tables.items():
        for column in table.select(pl.col(pl.Float64)):
            values = column.drop_nulls().unique().to_numpy()
            assert not np.isclose(values[:, None], scores, rtol=1e-13, atol=0).any(), (name, column.name)
    run_directory = result.write()
    for path in (run_directory / "report.html", run_directory / "manifest.json"):
        assert not re.search(r"0\.98765|98\.77%", path.read_text()), path


@property_settings
@given(draw_sample(), st.booleans())
def test_a_total_less_its_visible_parts_covers_min_cell_cases(frame, is_graded):
    tables = validate_sample(frame, is_graded).tables
    assert tables["gains"]["n"].min() >= MIN_CELL
    assert tables["profile"]["n"].min() >= MIN_CELL
    assert tables["distribution"]["n"].min() >= MIN_CELL
    segment_sizes = tables["population"].select("score", "by", "segment", total="n")
    for name, (cell_keys, group_keys) in COUNT_TABLES.items():
        if name not in tables:
            continue
        visible = tables[name].filter(pl.col("n_pos").is_not_null(), pl.col("n") > 0)
        assert (visible["n"] >= MIN_CELL).all(), name
        remainders = []
        if cell_keys:
            keys = ["score", "by", "segment"]
            parts = visible.drop_nulls(cell_keys[0]).group_by(*keys, *group_keys).agg(pl.sum("n"))
            remainders.append(parts.join(segment_sizes, keys, nulls_equal=True))
        if is_graded or name != "calibration":  # each segment has its own deciles
            keys = ["score", *cell_keys, *group_keys]
            totals = tables[name].filter(pl.col("by").is_null()).select(*keys, total="n")
            parts = visible.drop_nulls("by").group_by("by", *keys).agg(pl.sum("n"))
            remainders.append(parts.join(totals, keys, nulls_equal=True))
            crossed = visible.filter(by="g,h").group_by(*keys, segment=pl.col("segment").str.extract(r"^(\w+)"))
            totals = visible.filter(by="g").select(*keys, "segment", total="n")
            remainders.append(crossed.agg(pl.sum("n")).join(totals, [*keys, "segment"], nulls_equal=True))
        for rows in remainders:
            assert rows.filter((pl.col("total") - pl.col("n")).is_between(1, MIN_CELL - 1)).is_empty(), name


@property_settings
@given(draw_sample())
def test_swapping_outcomes_of_suppressed_cases_changes_no_visible_value(frame):
    """The two cases differ only in their segment, so every count and sum that is shown must fit both tables."""
    duplicate = frame.head(1).with_columns(g=pl.lit("duplicate"))

    def validate_with_outcomes(first, second):
        planted = pl.concat([frame.head(1), duplicate]).with_columns(y=pl.Series([first, second]))
        return validate_sample(pl.concat([planted, frame.tail(-1)]), is_graded=True).tables

    left, right = validate_with_outcomes(0, 1), validate_with_outcomes(1, 0)
    for name in left.keys() - {"findings", "lights"}:
        assert left[name].shape == right[name].shape, name
        for column in left[name]:
            if column.dtype.is_float():
                assert np.allclose(column, right[name][column.name], equal_nan=True), (name, column.name)
            else:
                assert column.equals(right[name][column.name]), (name, column.name)


RATINGS = {
    "source": SAMPLE / "ratings.csv",
    "label": "defaulted",
    "grades": list("ABCDEF"),
    "by": "sector",
}
REVIEW = RATINGS | {
    "score": ["pd", "new_pd"],
    "probability": "pd",
    "grade": "grade",
    "grade_end": "grade_end",
    "other_model": "SME",
    "exposure": "exposure",
    "threshold": 0.1,
    "where": "year = 2025",
    "baseline_where": "year = 2023",
    "missing": "drop",
}
RECOVERIES = {
    "source": SAMPLE / "recoveries.csv",
    "baseline": SAMPLE / "recoveries_development.csv",
    "estimate": "lgd",
    "realised": "realised_lgd",
    "pool": "pool",
}


@pytest.mark.parametrize(
    "options",
    [
        {"config": SAMPLE / "validation.toml", "max_fpr": 0.1, "feature": "*"},
        REVIEW,
        REVIEW | {"weight": "exposure", "cluster": "obligor"},
        RATINGS | {"score": ["model_grade", "grade"], "pool_over": "year"},
        RECOVERIES,
    ],
    ids=["demo", "review", "weighted", "overrides", "backtest"],
)
def test_every_column_is_declared_with_its_dtype(options):
    assert_schemas_match(rocaudit.validate(**options))


def test_every_declared_column_has_one_disclosure():
    for schema in get_table_schemas().values():
        names = [column.name for column in schema.columns]
        assert len(names) == len(set(names)), schema.name
        assert all(isinstance(column.disclosure, Disclosure) for column in schema.columns)

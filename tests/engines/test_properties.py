"""Properties that hold for any table."""

import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from scipy.integrate import trapezoid

import rocaudit
from rocaudit.engines.categories import encode_values
from rocaudit.engines.memory.grouping import sort_within_runs
from rocaudit.engines.sql.buckets import compute_bucket_intervals
from rocaudit.sources.fields import Field
from rocaudit.stats.significance import adjust_holm
from tests.support import brute_force
from tests.support.frames import DEFAULT_COLUMNS, assert_frames_close, list_segment_frames, split_by_class

SCORES = st.one_of(st.integers(-3, 3).map(float), st.floats(allow_nan=False))
ROWS = st.tuples(st.integers(0, 1), SCORES, st.sampled_from("abc"), st.integers(0, 3))
TABLES = st.lists(ROWS, min_size=1, max_size=40).map(
    lambda rows: pl.DataFrame(rows, ["y", "s", "g", "k"], orient="row")
)


@settings(max_examples=150)
@given(TABLES)
def test_auc_and_standard_error_match_brute_force(small_batches, frame):
    for actual, segment_frame in zip(
        rocaudit.auc(frame, **DEFAULT_COLUMNS, by="g").to_dicts(), list_segment_frames(frame), strict=True
    ):
        pairs = brute_force.compare_pairs(*split_by_class(segment_frame))
        assert actual["auc"] == (approx(pairs.mean()) if pairs.size else None)
        assert actual["se"] == (approx(brute_force.compute_delong_error(pairs)) if min(pairs.shape) > 1 else None)


@settings(max_examples=15)
@given(TABLES, st.sampled_from([{}, {"count": "k"}, {"weight": "k"}, {"cluster": "k"}]))
def test_memory_and_sql_engines_agree(small_batches, frame, options):
    for command, extra in (
        (rocaudit.auc, {"max_fpr": 0.4}),
        (rocaudit.roc, {"gains": True}),
        (rocaudit.roc, {}),
    ):
        assert_frames_close(
            *(
                command(frame, **DEFAULT_COLUMNS, by="g", engine=name, **options, **extra)
                for name in ("polars", "duckdb")
            )
        )


@given(TABLES, st.integers(0, 99))
def test_auc_table_is_invariant_to_row_order_and_monotone_transform(frame, seed):
    changed = frame.sample(fraction=1, shuffle=True, seed=seed).with_columns(pl.col("s").rank("dense") * 3 - 7.0)
    assert_frames_close(
        rocaudit.auc(frame, **DEFAULT_COLUMNS, by="g"), rocaudit.auc(changed, **DEFAULT_COLUMNS, by="g")
    )


@given(TABLES)
def test_reversing_score_direction_mirrors_auc(frame):
    forward, backward = (
        rocaudit.auc(frame, **DEFAULT_COLUMNS),
        rocaudit.auc(frame, **DEFAULT_COLUMNS, lower_is_positive="s"),
    )
    mirrored = backward.with_columns(auc=1 - pl.col("auc"), ci_low=1 - pl.col("ci_high"))
    assert_frames_close(
        *(table.select("auc", "se", "ks", "p_value", "ci_low") for table in (forward, mirrored)),
        tolerance=1e-9,
    )


@given(TABLES, st.integers(0, 40), st.sampled_from([",", ";", "\t"]))
def test_auc_from_files_matches_auc_from_frame(frame, split_index, separator):
    frame.head(split_index).write_parquet("a.parquet")
    frame.slice(split_index).write_csv("b.csv", separator=separator)
    actual = rocaudit.auc(["a.parquet", "b.csv"], **DEFAULT_COLUMNS, by="g", decimal=".")
    assert_frames_close(actual, rocaudit.auc(frame, **DEFAULT_COLUMNS, by="g"))


@given(TABLES)
def test_threshold_table_area_equals_auc(frame):
    curve, auc = rocaudit.roc(frame, **DEFAULT_COLUMNS), rocaudit.auc(frame, **DEFAULT_COLUMNS)["auc"][0]
    if auc is not None:
        assert trapezoid(curve["tpr"], curve["fpr"]) == approx(auc)


@given(TABLES)
def test_deciles_follow_mid_ranks(small_batches, frame):
    frame = frame.with_columns(pl.col("s").clip(-1e300, 1e300))
    deciles = 10 - brute_force.assign_deciles(frame["s"].to_numpy())
    gains = rocaudit.roc(frame, **DEFAULT_COLUMNS, gains=True)
    assert gains.select("decile", "n").rows() == list(zip(*np.unique(deciles, return_counts=True)))


CLOSE_SCORES = st.one_of(SCORES, st.integers(-9, 9).map(lambda index: -1 + index * 2.0**-52))


@given(st.lists(st.tuples(st.sampled_from([0, 1, 2**17]), CLOSE_SCORES), min_size=1))
def test_sort_within_runs_matches_builtin_sort(rows):
    order, ordered = sort_within_runs(*map(np.array, zip(*rows)))
    assert [rows[index] for index in order] == sorted(rows)
    assert ordered.tolist() == [score for _, score in sorted(rows)]
    assert sorted(order) == list(range(len(rows)))


@given(
    st.lists(st.tuples(st.integers(0, 1), CLOSE_SCORES, CLOSE_SCORES, st.integers(0, 9)), min_size=4, max_size=40),
    st.booleans(),
)
def test_batched_paired_test_matches_sql_engine(small_batches, rows, clustered):
    frame = pl.DataFrame(rows, ["y", "s", "t", "c"], orient="row")
    options = {"label": "y", "score": ["s", "t"], "cluster": "c" if clustered else None}
    assert_frames_close(
        *(rocaudit.compare(frame, **options, engine=name) for name in ("polars", "duckdb")), tolerance=1e-9
    )


@given(TABLES, st.integers(0, 99))
def test_auc_table_is_bit_identical_in_any_row_order(small_batches, frame, seed):
    shuffled = frame.sample(fraction=1, shuffle=True, seed=seed)
    assert rocaudit.auc(frame, **DEFAULT_COLUMNS, by="g").equals(rocaudit.auc(shuffled, **DEFAULT_COLUMNS, by="g"))


@given(st.lists(st.integers(-3, 300) | st.none(), min_size=1), st.sampled_from([0, 9 - 2**31, 2**31 - 400, 2**62]))
def test_integer_has_same_token_as_its_string(numbers, offset):
    column = pl.Series(numbers * 400, dtype=pl.Int64) + offset
    field = Field("g", "key", "g")
    strings = column.cast(pl.String).fill_null("").cast(field.category_type)
    assert encode_values(column.shrink_dtype(), field).tolist() == strings.to_physical().to_list()


@given(st.lists(SCORES, unique=True, min_size=3), st.lists(SCORES), st.integers(2, 100))
def test_bucket_is_non_decreasing_in_score(sample, others, count):
    intervals, buckets = compute_bucket_intervals(np.array(sample), count), []
    for score in sorted(sample + others) if intervals else ():
        low, first, slope = [interval for interval in intervals if interval.low <= score][-1]
        buckets.append(first + (int((score - low) * slope) if slope else 0))
    assert buckets == sorted(buckets)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_holm_adjustment_is_smallest_rejecting_level(p_values):
    ranks = stats.rankdata(p_values, "ordinal")
    expected = [
        min(
            1,
            max(
                p_value * (len(p_values) - other_rank + 1)
                for p_value, other_rank in zip(p_values, ranks)
                if other_rank <= rank
            ),
        )
        for rank in ranks
    ]
    assert adjust_holm(np.array([*p_values, np.nan]))[:-1] == approx(expected)

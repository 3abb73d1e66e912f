"""A value has one meaning as a segment, a label, a key and a feature, whatever type stores it."""

import unicodedata
from decimal import Decimal

import polars as pl
import pytest

import rocaudit
from rocaudit.analyses.features.counts import normalize_counts
from rocaudit.sources.parsing.normalization import normalize_strings
from tests.support import servers
from tests.support.frames import DEFAULT_COLUMNS, get_row, make_class_frame, make_scored_frame

DECOMPOSED = unicodedata.normalize("NFD", "Zürich")
EQUAL_TEXTS = [
    ("100000", "1e+05"),
    ("12000000", "1.2E7"),
    ("1234567890123456789", "1.234567890123456789e+18"),
    ("12.5", "1.25e+01"),
    ("7", " 7.00\n"),
    ("8", "8,0"),
    ("true", "TRUE"),
    ("New York", "New\xa0York"),
]
DISTINCT_TEXTS = ["007", "7", "Aa", "AA", "1.1", "1.10", "1E5", "100000", "9007199254740992", "9007199254740993"]
MISSING_TOKENS = ["NULL", "\\N", "#N/A", ".", ".a", ".Z", "._"]


def make_category_frame(values):
    return make_scored_frame(len(values) * 100).with_columns(g=pl.Series(values * 100))


def make_float32_frame():
    return make_scored_frame(120).with_columns(s=pl.Series([0.01, 0.02, 0.7] * 40, dtype=pl.Float32))


def test_normalization_merges_only_equal_values():
    expected, variants = zip(*EQUAL_TEXTS, ("Zürich", DECOMPOSED))
    assert normalize_strings(pl.Series([*variants, None])).to_list() == [*expected, None]
    assert normalize_strings(pl.Series(DISTINCT_TEXTS)).to_list() == DISTINCT_TEXTS


def test_float32_on_an_edge_is_in_the_upper_band(engine_source):
    source = engine_source(make_float32_frame())
    assert rocaudit.auc(**source, **DEFAULT_COLUMNS, by="s:0.02/0.7")["n"].to_list() == [120, 40, 40, 40]
    bands = rocaudit.features(**source, feature="s", bins={"s": [0.02, 0.7]}, bands=True)
    assert bands["n"].to_list() == [40, 40, 40]


@pytest.mark.parametrize("where", ["s >= 0.7", "s = 7e-1"])
def test_where_compares_float32_as_its_decimal(engine_source, where):
    assert rocaudit.auc(**engine_source(make_float32_frame()), **DEFAULT_COLUMNS, where=where)["n"].item() == 40


def test_join_matches_each_representation_of_a_key(engine_source):
    expected, variants = map(list, zip(*EQUAL_TEXTS))
    frame = make_class_frame([5, 6, 7, 8], [1, 2, 3, 4])
    for score_keys, outcome_keys in ((expected, variants), (variants, expected)):
        outcomes = frame.select("y", id=pl.Series(outcome_keys))
        result = rocaudit.auc(
            **engine_source(frame.select("s", id=pl.Series(score_keys))), **DEFAULT_COLUMNS, outcomes=outcomes, on="id"
        )
        assert result.select("n", "auc").row(0) == (8, 1)


def test_event_with_a_key_in_scientific_notation_is_positive(write_file):
    scores = write_file("id,s,opened / 100000,0.9,2024-01-01 / 100001,0.5,2024-01-01 / 100002,0.1,2024-01-01")
    events = write_file("id,event / 1e+05,2024-03-01 / 100001,2024-04-01", "events.csv")
    options = {"on": "id", "event_date": "event", "scored_on": "opened", "horizon": "12m"}
    assert rocaudit.auc(scores, score="s", outcomes=events, **options)["n_pos"].item() == 2


def test_distinct_ids_stay_distinct(engine_source):
    assert (
        rocaudit.auc(
            **engine_source(make_scored_frame(10).with_columns(id=pl.Series(DISTINCT_TEXTS))),
            **DEFAULT_COLUMNS,
            id="id",
        )["n"].item()
        == 10
    )


@pytest.mark.parametrize("ids", [pl.Series([1.0, 2.0**53]), pl.Series([1, 2**24], dtype=pl.Float32)])
def test_float_key_that_may_be_rounded_is_rejected(engine_source, ids):
    outcomes = pl.DataFrame({"id": ids.cast(pl.Int64), "y": [1, 0]})
    with pytest.raises(rocaudit.InputError, match="distinct integers round to one float"):
        rocaudit.auc(
            **engine_source(pl.DataFrame({"id": ids, "s": [2, 1]})), **DEFAULT_COLUMNS, outcomes=outcomes, on="id"
        )


@pytest.mark.services
@pytest.mark.parametrize("option", ["on", "id", "cluster"])
@pytest.mark.parametrize("first_id", [1, 10**19])
def test_database_numeric_works_as_an_identity(postgres, option, first_id):
    frame = make_scored_frame(60).with_columns(id=pl.Series([str(Decimal(first_id + index)) for index in range(60)]))
    table = f"numeric_{option}_{first_id}"
    servers.load_postgres(postgres, table, frame)
    options = {option: "id"} | ({"outcomes": frame.select("id", "y")} if option == "on" else {})
    query = f"SELECT CAST(id AS NUMERIC(20, 0)) AS id, s, y FROM {table}"
    result = rocaudit.auc(postgres, query=query, engine="database", **DEFAULT_COLUMNS, **options)
    assert get_row(result) == pytest.approx(get_row(rocaudit.auc(frame, **DEFAULT_COLUMNS, **options)))


@pytest.mark.parametrize("token", [*MISSING_TOKENS, "NA"])
def test_token_is_missing_as_a_feature_and_a_segment(token):
    baseline = make_category_frame(["a", "b", None])
    baseline.write_csv("current.csv", null_value=token)
    result = get_row(rocaudit.features("current.csv", feature="g", baseline=baseline))
    assert (result["psi"], result["missing_share"]) == pytest.approx((0, 1 / 3))
    segments = rocaudit.stability("current.csv", **DEFAULT_COLUMNS, by="g", baseline=baseline).filter(by="g")
    assert segments.select("segment", "psi").rows() == [("a", 0), ("b", 0), (None, 0)]


def test_na_is_a_category_where_the_baseline_has_it():
    frame = make_category_frame(["NA", "NZ", None])
    frame.write_csv("current.csv", null_value="NULL")
    result = get_row(rocaudit.features("current.csv", feature="g", baseline=frame))
    assert (result["psi"], result["missing_share"]) == pytest.approx((0, 1 / 3))


@pytest.mark.parametrize(
    ("baseline", "current"),
    [
        (["1", "2"], ["1.0", "2.0"]),
        (["1.0", "2.0"], [1, 2]),
        ([True, False], [1, 0]),
        (["1", "0"], [True, False]),
        (["New York", "Zürich"], ["New\xa0York", DECOMPOSED]),
    ],
)
def test_categories_match_the_baseline_across_representations(engine_source, baseline, current):
    source = engine_source(make_category_frame(current), make_category_frame(baseline))
    assert rocaudit.features(**source, feature="g")["psi"].item() == 0
    assert rocaudit.stability(**source, **DEFAULT_COLUMNS, by="g")["psi"].to_list() == [0, 0, 0]


def test_stored_counts_are_merged_under_normalized_names():
    result = rocaudit.validate(make_category_frame(["a", "b", "c", None]), **DEFAULT_COLUMNS, feature="g")
    counts = result.tables["feature_counts"]
    stored = counts.with_columns(pl.col("category").replace({"a": "1", "b": "1.0", "c": "NULL"}))
    assert normalize_counts(stored).select("bin", "category", "n").rows() == [(0, "1", 200), (-1, None, 200)]


@pytest.mark.parametrize("token", MISSING_TOKENS)
@pytest.mark.parametrize("separator", [",", ";"])
def test_token_is_missing_as_a_score_a_label_and_a_grade(write_file, token, separator):
    text = f"y,s,g / 1,0.9,2 / 0,0.1,1 / {token},0.5,1 / 1,{token},{token}"
    if separator == ";":
        text = text.replace(",", ";").replace("0.", "0,")
    for options in ({"score": "s"}, {"score": "g", "grades": "1,2"}):
        result = rocaudit.auc(write_file(text), label="y", missing="drop", **options)
        assert result.select("n", "n_missing").row(0) == (2, 2)


def test_slice_rule_for_missing_values_selects_the_tokens():
    frame = make_scored_frame(6000)
    is_missing = pl.col("id") % 4 == 0
    frame = frame.select(
        "y", s=pl.when(is_missing).then(1 - pl.col("s")).otherwise("s"), g=pl.when(~is_missing).then("g")
    )
    frame.write_csv("scores.csv", null_value="NULL")
    rule = rocaudit.slices("scores.csv", **DEFAULT_COLUMNS, feature="g")["rule"][0]
    assert rocaudit.auc("scores.csv", **DEFAULT_COLUMNS, where=rule)["n"].item() == 1500


def test_stored_run_is_a_baseline_for_other_representations():
    options = {**DEFAULT_COLUMNS, "feature": "g", "by": "g"}
    frame = make_category_frame(["New York", "1", None])
    rocaudit.validate(frame, **options, name="m").write("runs")
    current = make_category_frame(["New\xa0York", "1.0", "NA"])
    assert rocaudit.features(current, label="y", feature="g", baseline="runs/m/latest")["psi"].item() == 0
    assert rocaudit.stability(current, **DEFAULT_COLUMNS, by="g", baseline="runs/m/latest")["psi"].to_list() == [
        0,
        0,
        0,
        0,
    ]

"""Every exclusion is evaluated within its class, and a deliberate restriction of the sample raises no finding."""

from datetime import date

import polars as pl
import pytest

import rocaudit
from tests.support.evidence import assert_findings_have_evidence
from tests.support.frames import DEFAULT_COLUMNS, get_row, make_scored_frame

ROW_ID, IS_POSITIVE = pl.col("id"), pl.col("y") == 1
EVENTS = {"score": "s", "on": "id", "event_date": "event", "scored_on": "day", "horizon": "12m", "as_of": "2026-06-30"}
SCORING_DATE = date(2025, 3, 1)


def make_loans():
    return make_scored_frame(10_000, rate=0.03).with_columns(day=SCORING_DATE)


def make_events(loans):
    return loans.filter(IS_POSITIVE).select("id", event=pl.col("day") + pl.duration(days=1 + ROW_ID % 300))


def shift_keys(is_shifted):
    return pl.when(is_shifted).then(ROW_ID + 1_000_000).otherwise(ROW_ID).alias("id")


def assert_finding(result, subject, missing_count, due_count, expected_light="amber"):
    assert get_row(result.findings, measure="missing", by=None, subject=subject)["light"] == expected_light
    counts = get_row(result.missing, by=None, subject=subject)
    assert (counts["n_missing"], counts["n_due"]) == (missing_count, due_count)
    assert_findings_have_evidence(result)


def assert_no_finding(result):
    assert result.findings.filter(measure="missing")["finding"].to_list() == []


@pytest.mark.parametrize("is_panel", [False, True])
def test_events_on_scoring_date_are_a_finding(engine_source, is_panel):
    loans = make_loans()
    events = make_events(loans).with_columns(event=pl.when(ROW_ID % 2 == 0).then(SCORING_DATE).otherwise("event"))
    if is_panel:
        loans = pl.concat([loans, loans.with_columns(day=date(2025, 6, 1))])
    result = rocaudit.validate(**engine_source(loans.drop("y")), outcomes=events, **EVENTS, by="g")
    assert_finding(result, "early events", events.filter(event=SCORING_DATE).height, events.height)


@pytest.mark.parametrize("options", [{}, {"probability": "s"}, {"where": "h = 1"}, {"weight": "w"}])
def test_unmatched_events_are_a_finding(engine_source, options):
    loans = make_loans()
    events = make_events(loans).with_columns(shift_keys(ROW_ID % 100 < 29))
    result = rocaudit.validate(**engine_source(loans.drop("y")), outcomes=events, **EVENTS, **options)
    assert_finding(result, "unmatched events", events.filter(ROW_ID >= 1_000_000).height, events.height)


def test_events_of_filtered_pending_and_later_loans_are_no_finding(engine_source):
    days = {0: SCORING_DATE, 1: SCORING_DATE, 2: date(2026, 1, 1), 3: date(2026, 9, 1)}
    loans = make_loans().with_columns(day=pl.col("k").replace_strict(days))
    scores = loans.filter((pl.col("k") < 3) | (ROW_ID % 2 == 0)).drop("y")
    assert_no_finding(
        rocaudit.validate(**engine_source(scores), outcomes=make_events(loans), **EVENTS, where="h = 1", by="g")
    )


def test_events_of_filtered_partitions_are_no_finding():
    loans = make_loans()
    loans.drop("y").write_parquet("scores", partition_by="g")
    result = rocaudit.validate("scores", outcomes=make_events(loans), **EVENTS, where="g = 'north'")
    assert get_row(result.missing, subject="unmatched events")["n_missing"] == 0


def test_wider_event_list_is_only_watched_if_pd_explains_matched_events():
    loans = make_loans()
    result = rocaudit.validate(loans.filter(h=1).drop("y"), outcomes=make_events(loans), **EVENTS, probability="s")
    assert_no_finding(result)
    assert get_row(result.lights, subject="unmatched events")["watch"]


def test_panel_rows_scored_after_a_counted_event_are_no_finding(engine_source):
    loans = make_loans()
    panel = pl.concat([loans, loans.with_columns(day=date(2025, 6, 1))]).drop("y")
    result = rocaudit.validate(**engine_source(panel), outcomes=make_events(loans), **EVENTS, by="g")
    assert result.auc["n_already"][0] > 50
    assert_no_finding(result)


def test_unmatched_positive_labels_are_a_finding(engine_source):
    loans = make_loans()
    labels = loans.select(shift_keys(IS_POSITIVE & (ROW_ID % 4 == 0)), "y")
    result = rocaudit.validate(**engine_source(loans.drop("y")), outcomes=labels, on="id", **DEFAULT_COLUMNS)
    assert_finding(result, "unmatched positives", labels.filter(ROW_ID >= 1_000_000).height, loans["y"].sum(), "red")


@pytest.mark.parametrize("is_joined", [False, True])
@pytest.mark.parametrize("is_random", [False, True])
def test_few_absent_labels_are_a_finding_only_if_they_score_like_positives(engine_source, is_joined, is_random):
    loans = make_loans()
    is_absent = ROW_ID % 125 == 0 if is_random else IS_POSITIVE & (ROW_ID % 4 == 0)
    if is_joined:
        options = {**engine_source(loans.drop("y")), "outcomes": loans.filter(~is_absent).select("id", "y"), "on": "id"}
    else:
        options = {**engine_source(loans.with_columns(y=pl.when(~is_absent).then("y"))), "missing": "drop"}
    result = rocaudit.validate(**options, **DEFAULT_COLUMNS)
    assert result.findings["subject"].to_list() == ([] if is_random else ["unlabelled positives"])
    assert get_row(result.missing, subject="unlabelled positives")["n_missing"] <= loans.filter(is_absent)["y"].sum()


def test_wider_label_table_with_few_random_gaps_is_no_finding(engine_source):
    loans = make_loans()
    labels = loans.filter(ROW_ID % 300 > 0).select("id", "y")
    assert_no_finding(
        rocaudit.validate(**engine_source(loans.filter(h=1).drop("y")), outcomes=labels, on="id", **DEFAULT_COLUMNS)
    )


def test_other_labels_are_evaluated_against_smaller_class(engine_source):
    loans = make_loans()
    is_relabelled = IS_POSITIVE & (ROW_ID % 4 == 0)
    source = engine_source(loans.with_columns(y=pl.when(is_relabelled).then(2).otherwise("y")))
    options = {**DEFAULT_COLUMNS, "positive": "1", "negative": "0"}
    result = rocaudit.validate(**source, **options)
    assert_finding(result, "other labels", loans.filter(is_relabelled).height, loans["y"].sum())
    assert_no_finding(rocaudit.validate(**source, **options, where="y IN (0, 1) AND s > 0.02"))


def test_filter_that_drops_part_of_a_class_is_a_finding(engine_source):
    loans = make_loans()
    result = rocaudit.validate(**engine_source(loans), **DEFAULT_COLUMNS, where="y = 0 OR h = 1")
    assert_finding(result, "filtered positives", loans.filter(y=1, h=2).height, loans["y"].sum())


def test_positives_with_no_grade_are_a_finding(engine_source):
    loans = make_loans().with_columns(grade=pl.when(~IS_POSITIVE | (ROW_ID % 4 > 0)).then("grade"))
    result = rocaudit.validate(**engine_source(loans), **DEFAULT_COLUMNS, grade="grade", missing="drop")
    assert_finding(result, "ungraded positives", loans["grade"].null_count(), loans["y"].sum(), "red")


@pytest.mark.parametrize("end_grade", [pl.lit(None, pl.Int64), pl.lit(""), pl.when(IS_POSITIVE).then(pl.lit("D"))])
def test_empty_end_grades_are_a_finding(engine_source, end_grade):
    loans = make_loans().with_columns(end=end_grade)
    result = rocaudit.validate(**engine_source(loans), **DEFAULT_COLUMNS, grade="grade", grade_end="end")
    negative_count = loans.filter(y=0).height
    assert_finding(result, "end grades", negative_count, negative_count, "red")


def test_ordinary_attrition_is_no_finding():
    loans = make_loans().with_columns(end=pl.when(ROW_ID % 3 > 0).then("grade"))
    assert_no_finding(rocaudit.validate(loans, **DEFAULT_COLUMNS, grade="grade", grade_end="end", by="g"))

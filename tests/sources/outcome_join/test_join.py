"""Outcome joins, compared with a brute-force join in plain Python."""

import calendar
import json
import sqlite3
import uuid
from collections import Counter
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rocaudit
from rocaudit import InputError
from tests.support.frames import DEFAULT_COLUMNS, assert_frames_close, get_row, make_scored_frame
from tests.support.servers import PASSWORD, load_postgres

AS_OF = date(2026, 6, 30)
WINDOW = {"scored_on": "day", "horizon": "3m", "as_of": AS_OF}
EXCLUSION_COLUMNS = ("n_filtered", "n_pending", "n_unmatched", "n_already")

_rng = np.random.default_rng(5)
LOANS = make_scored_frame(300).with_columns(
    day=pl.Series([date(2025, 12, 1) + timedelta(int(n)) for n in _rng.integers(0, 200, 300)])
)
SCORES = LOANS.drop("y")
# Every seventh score has no outcome, and five outcomes have no score.
LABELS = pl.concat(
    [LOANS.filter(pl.col("id") % 7 > 0).select("id", "y"), pl.DataFrame({"id": range(900, 905), "y": 1}).cast(pl.Int64)]
)
EVENTS = LOANS.filter(y=1).select("id", "day")
EVENTS = EVENTS.select(
    "id", event_day=pl.col("day") + pl.duration(days=pl.Series(_rng.integers(-15, 120, len(EVENTS))))
)


def add_months(day, months):
    year, month = divmod(12 * day.year + day.month - 1 + months, 12)
    return date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))


def join_brute_force(
    scores, labels=None, events=None, end=lambda day: add_months(day, 3), as_of=AS_OF, keep=lambda row: True
):
    """Return the used rows with their labels, and the number of rows excluded for each reason."""
    labels, events = (None if frame is None else dict(frame.rows()) for frame in (labels, events))
    used, excluded = [], Counter()
    for row in scores.to_dicts():
        event = (events or {}).get(row["id"])
        if not keep(row):
            excluded["n_filtered"] += 1
        elif end and row["day"] > as_of:
            excluded["n_future"] += 1
        elif end and end(row["day"]) > as_of:
            excluded["n_pending"] += 1
        elif labels is not None and row["id"] not in labels:
            excluded["n_unmatched"] += 1
        elif event and event <= row["day"]:
            excluded["n_already"] += 1
        elif labels is not None:
            used.append(row | {"y": labels[row["id"]]})
        else:
            used.append(row | {"y": int(bool(event and event <= end(row["day"])))})
    return pl.DataFrame(used), excluded


def assert_matches_brute_force(actual, used, excluded):
    columns = ("segment", "n", "n_pos", "auc", "se")
    assert_frames_close(actual.select(columns), rocaudit.auc(used, **DEFAULT_COLUMNS, by="g").select(columns))
    assert actual.select(EXCLUSION_COLUMNS).row(0) == tuple(excluded[reason] for reason in EXCLUSION_COLUMNS)


def get_outcome_options(source_options):
    """Return the options that pass a table loaded by `engine_source` as the outcomes."""
    return (
        {"outcomes_table": source_options["table"]}
        if "table" in source_options
        else {"outcomes": source_options["source"]}
    )


def test_labels_are_joined_from_another_table(engine_source):
    actual = rocaudit.auc(
        **engine_source(SCORES),
        **get_outcome_options(engine_source(LABELS)),
        on="id",
        **DEFAULT_COLUMNS,
        **WINDOW,
        by="g",
        where="h = 1",
    )
    assert_matches_brute_force(actual, *join_brute_force(SCORES, LABELS, keep=lambda row: row["h"] == 1))


def test_events_are_joined_from_a_csv_file(engine_source):
    EVENTS.select(Loan=pl.col("id").cast(pl.Float64), event_day=pl.col("event_day").dt.to_string("%d/%m/%Y")).write_csv(
        "e.csv"
    )
    actual = rocaudit.auc(
        **engine_source(SCORES), outcomes="e.csv", on="id=loan", event_date="event_day", score="s", **WINDOW, by="g"
    )
    used, excluded = join_brute_force(SCORES, events=EVENTS)
    assert excluded["n_already"] and excluded["n_pending"]
    assert_matches_brute_force(actual, used, excluded)


def test_null_label_in_an_open_window_is_pending(engine_source):
    open_window = pl.col("day") + timedelta(90) > AS_OF
    frame = LOANS.with_columns(y=pl.when(open_window & (pl.col("y") == 0)).then(None).otherwise("y"))
    actual = rocaudit.auc(**engine_source(frame), **DEFAULT_COLUMNS, **WINDOW | {"horizon": "90d"}, by="g")
    assert_matches_brute_force(
        actual, *join_brute_force(SCORES, LOANS.select("id", "y"), end=lambda day: day + timedelta(90))
    )


def test_composite_key_matches_across_types(engine_source):
    scores = SCORES.drop("g").with_columns(
        a=(pl.col("id") // 2).cast(pl.Float64) * 1e7, b=pl.col("day").cast(pl.Datetime)
    )
    scores = scores.unique(["a", "b"], keep="none", maintain_order=True)
    outcomes = scores.join(LOANS, "id").select("y", "g", a=pl.format(" {}", pl.col("a").cast(pl.Int64)), b="day")
    actual = rocaudit.auc(
        **engine_source(scores), **get_outcome_options(engine_source(outcomes)), on="a,b", **DEFAULT_COLUMNS, by="g"
    )
    assert_matches_brute_force(actual, LOANS.join(scores, "id", how="semi"), Counter())


def test_duplicate_outcome_key_is_refused(engine_source):
    with pytest.raises(InputError, match=r'outcomes. key "id" must be unique.* 2 rows, such as "1"'):
        rocaudit.auc(
            **engine_source(SCORES),
            **get_outcome_options(engine_source(pl.concat([LABELS, LABELS[:2]]))),
            on="id",
            **DEFAULT_COLUMNS,
        )


def test_keys_that_lost_their_zeros_are_refused_even_if_most_match(engine_source):
    padded = SCORES.with_columns(pl.col("id").cast(pl.String).str.zfill(2))
    with pytest.raises(InputError, match='"01" of the scores is "1" in the outcomes'):
        rocaudit.auc(**engine_source(padded), outcomes=LABELS, on="id", **DEFAULT_COLUMNS)


@given(st.dates(date(2023, 12, 25), date(2024, 4, 5)), st.integers(1, 3))
@settings(max_examples=12)
def test_window_end_is_clamped_to_the_month_end(as_of, months):
    days = [date(2023, 10, 27) + timedelta(n) for n in range(100)]
    scores = pl.DataFrame({"day": days * 3, "g": "a"}).with_row_index("id").with_columns(s="id")
    event_day = [add_months(day, months) + timedelta(shift) for shift in (-1, 0, 1) for day in days]
    window = {"scored_on": "day", "horizon": f"{months}m", "as_of": as_of}
    actual = rocaudit.auc(
        scores.with_columns(event_day=pl.Series(event_day)), event_date="event_day", score="s", **window
    )
    events = pl.DataFrame({"id": scores["id"], "event_day": event_day})
    used, excluded = join_brute_force(scores, events=events, end=lambda day: add_months(day, months), as_of=as_of)
    assert actual.select("n_pos", "n_pending").row(0) == (used["y"].sum() if len(used) else 0, excluded["n_pending"])


def test_many_files_join_a_database_file():
    for index, part in enumerate(SCORES.iter_slices(70)):
        part.write_csv(f"part-{index}.csv") if index % 2 else part.write_parquet(f"part-{index}.parquet")
    with closing(sqlite3.connect("outcomes.db")) as connection, connection:
        connection.execute("CREATE TABLE labels (id, y)")
        connection.executemany("INSERT INTO labels VALUES (?, ?)", LABELS.rows())
    actual = rocaudit.auc("part-*", outcomes="outcomes.db", outcomes_table="labels", on="id", **DEFAULT_COLUMNS, by="g")
    assert_matches_brute_force(actual, *join_brute_force(SCORES, LABELS, end=None))


@pytest.mark.services
def test_parquet_joins_postgresql_and_is_verified(postgres, cli, monkeypatch):
    table = f"t_{uuid.uuid4().hex}"
    load_postgres(postgres, table, LABELS)
    SCORES.write_parquet("scores.parquet")
    monkeypatch.setenv("PW", PASSWORD)
    command_line = (
        f"validate scores.parquet --outcomes-table {table} --on id --label y --score s --no-pdf --fail-on never"
    )
    for url, recomputed in ((postgres.replace(PASSWORD, "${PW}"), 0), (postgres, 2)):
        assert cli(command_line, "--name", "m", "--outcomes", url).code == 0
        assert cli("verify reports/m/latest --recompute").code == recomputed
    assert cli("verify reports/m/latest --recompute --outcomes", postgres).code == 0
    assert not any(PASSWORD.encode() in path.read_bytes() for path in Path("reports").rglob("*.*"))


@pytest.mark.services
def test_outcomes_above_the_upload_limit_are_refused(postgres, monkeypatch):
    monkeypatch.setattr("rocaudit.limits.MAX_UPLOADED_OUTCOMES", 10)
    with pytest.raises(InputError, match="too large to upload"):
        rocaudit.auc(
            postgres, query="SELECT 1 AS id, 1 AS s", engine="database", outcomes=LABELS, on="id", **DEFAULT_COLUMNS
        )


def test_join_above_the_memory_limit_falls_back_to_duckdb(monkeypatch):
    for index, part in enumerate(SCORES.iter_slices(100)):
        part.write_parquet(f"part-{index}.parquet")
    monkeypatch.setattr("rocaudit.dataset.loader.SORTING_BYTES_PER_ROW", 2 * 10**6)
    options = {
        "outcomes": LABELS,
        "on": "id",
        **DEFAULT_COLUMNS,
        **WINDOW,
        "by": "g",
        "where": "h = 1",
        "memory_limit": "600MB",
    }
    result = rocaudit.validate("part-*", **options)
    assert result.engine == "duckdb"
    assert_matches_brute_force(result.auc, *join_brute_force(SCORES, LABELS, keep=lambda row: row["h"] == 1))


def test_outcome_label_overrides_the_source_label():
    actual = rocaudit.auc(SCORES.with_columns(y=0), outcomes=LABELS, on="id", **DEFAULT_COLUMNS, by="g")
    assert_matches_brute_force(actual, *join_brute_force(SCORES, LABELS, end=None))


def test_outcomes_may_supply_only_a_segment_column():
    extra = LOANS.filter(pl.col("id") % 7 > 0).select("id", "g")
    actual = rocaudit.auc(LOANS.drop("g"), outcomes=extra, on="id", **DEFAULT_COLUMNS, by="g").filter(pl.col("n") > 0)
    assert_matches_brute_force(actual, *join_brute_force(SCORES, LABELS, end=None))


def test_end_grades_and_realised_values_are_joined():
    outcomes = LOANS.filter(pl.col("id") % 7 > 0).select("id", end=pl.col("k") + 1, loss=pl.col("w") / 10)
    joined = SCORES.join(outcomes, "id", how="left")
    actual = rocaudit.migration(SCORES, grade="grade", grade_end="end", outcomes=outcomes, on="id")
    expected = rocaudit.migration(joined, grade="grade", grade_end="end")
    assert_frames_close(actual.select(expected.columns), expected)
    actual = rocaudit.backtest(SCORES, estimate="s", realised="loss", outcomes=outcomes, on="id")
    expected = rocaudit.backtest(joined.drop_nulls("loss"), estimate="s", realised="loss")
    assert_frames_close(actual.select("n", "t", "gauc"), expected.select("n", "t", "gauc"))
    assert actual["n_unmatched"][0] == 43


def test_drift_is_computed_while_every_outcome_is_pending():
    options = {"score": "s", "baseline": LOANS, "outcomes": LABELS, "on": "id", "label": "y"}
    result = rocaudit.validate(SCORES.with_columns(pl.col("s") / 3), **options, **WINDOW | {"horizon": "12m"})
    assert (result.auc["n_pending"].item(), result.stability["psi"].item() > 1) == (300, True)


def test_query_logs_its_input_and_output_row_counts(cli):
    SCORES.write_parquet("scores.parquet")
    LABELS.write_csv("labels.csv")
    result = cli("auc scores.parquet --label y --score s --query", "FROM source JOIN 'labels.csv' USING (id)")
    assert "returned 257 rows from scores.parquet (300 rows) and labels.csv (262 rows)" in result.err


def test_score_key_must_be_unique_per_date():
    monthly = pl.concat([SCORES, SCORES.with_columns(pl.col("day") - timedelta(31))])
    options = {"outcomes": EVENTS, "on": "id", "event_date": "event_day", "score": "s", **WINDOW, "by": "g"}
    assert_matches_brute_force(rocaudit.auc(monthly, **options), *join_brute_force(monthly, events=EVENTS))
    duplicated = pl.concat([SCORES, SCORES])
    with pytest.raises(InputError, match=r"scores. key .* duplicated on one date"):
        rocaudit.auc(duplicated, **options)
    assert rocaudit.auc(duplicated, **options, cluster="id")["n"][0] == 2 * len(
        join_brute_force(SCORES, events=EVENTS)[0]
    )


def test_a_score_with_no_key_is_unmatched_and_never_a_negative():
    scores = SCORES.with_columns(id=pl.when(pl.col("id") > 9).then("id"))
    events = pl.concat([EVENTS, pl.DataFrame({"id": [None, None], "event_day": AS_OF}, EVENTS.schema)])
    actual = rocaudit.auc(
        scores, outcomes=events, on="id", event_date="event_day", score="s", **WINDOW | {"as_of": "today"}
    )
    assert get_row(actual)["n_unmatched"] == 10


def test_empty_join_is_refused_unless_pending_or_without_events(caplog):
    unmatched_labels = LABELS.with_columns(pl.col("id") + 1000)
    with pytest.raises(InputError, match="no key matches"):
        rocaudit.auc(SCORES, outcomes=unmatched_labels, on="id", **DEFAULT_COLUMNS)
    early = WINDOW | {"as_of": "2025-12-31"}
    assert (
        get_row(rocaudit.auc(SCORES, outcomes=unmatched_labels, on="id", **DEFAULT_COLUMNS, **early))["n_excluded"]
        == 300
    )
    options = {"on": "id", "event_date": "event_day", "score": "s", **WINDOW}
    assert get_row(rocaudit.auc(SCORES, outcomes=EVENTS.with_columns(pl.col("id") + 1000), **options))["n_pos"] == 0
    assert "no case has had an event" in caplog.text
    with pytest.raises(InputError, match="no key matches"):
        rocaudit.auc(SCORES, outcomes=EVENTS.with_columns(id=pl.format("L{}", "id")), **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outcomes": LABELS}, "needs on="),
        ({"on": "id"}, "needs outcomes="),
        ({"horizon": "3m"}, "go together"),
        ({"horizon": "3", "scored_on": "day"}, "12m or 90d"),
        ({"event_date": "day", **WINDOW}, "replaces label="),
        ({"outcomes": LABELS.rename({"y": "bad"}), "on": "id"}, 'no column "y"'),
        ({"outcomes": LABELS.clear(), "on": "id"}, "no rows"),
        ({"outcomes": "absent.csv", "on": "id"}, "In the outcomes, absent.csv"),
        ({"outcomes": LABELS.with_columns(y=2), "on": "id"}, "must contain 0 or 1"),
        (WINDOW | {"scored_on": "g"}, "must contain dates"),
        (WINDOW | {"scored_on": "partial_day"}, "has no date in 150 rows"),
    ],
)
def test_invalid_join_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        rocaudit.auc(
            LOANS.with_columns(partial_day=pl.when(pl.col("id") % 2 == 0).then("day")), **DEFAULT_COLUMNS, **options
        )


def test_vintage_curves_match_brute_force(engine_source):
    options = {"on": "id", "event_date": "event_day", "score": "s", **WINDOW, "by": "h", "count": "k"}
    result = rocaudit.validate(**engine_source(SCORES), outcomes=EVENTS, **options)
    rows = SCORES.join(EVENTS, "id", how="left").filter(pl.col("k") > 0).to_dicts()
    expected = []
    for segment in (None, "1", "2"):
        for cohort in sorted({f"{row['day']:%Y-%m}" for row in rows}):
            members = [row for row in rows if f"{row['day']:%Y-%m}" == cohort and segment in (None, str(row["h"]))]
            members = [row for row in members if not (row["event_day"] and row["event_day"] <= row["day"])]
            for age in (1, 2, 3):
                if all(add_months(row["day"], age) <= AS_OF for row in members):
                    positives = [
                        row for row in members if row["event_day"] and row["event_day"] <= add_months(row["day"], age)
                    ]
                    expected.append(
                        (segment, cohort, age, *(sum(row["k"] for row in group) for group in (members, positives)))
                    )
    assert result.vintage.select("segment", "cohort", "age", "n", "n_pos").rows() == expected
    assert ("2026-05", 1) in [row[1:3] for row in expected]  # a cohort whose rows are all pending


def test_run_records_its_outcomes_and_verify_recomputes_them(cli):
    Path("model").mkdir()
    SCORES.write_parquet("model/scores.parquet")
    EVENTS.vstack(pl.DataFrame({"id": [999], "event_day": AS_OF})).write_csv("model/events.csv")
    Path("model/v.toml").write_text(
        'name = "m"\nsource = "scores.parquet"\nscore = "s"\noutcomes = "events.csv"\non = "id"\n'
        'scored_on = "day"\nhorizon = "3m"\nevent_date = "event_day"\n'
    )
    result = cli("validate --config model/v.toml --as-of 2026-06-30 --no-pdf --fail-on never")
    assert f"1 of its {len(EVENTS) + 1} outcome rows match no score" in result.err
    run = Path("model/reports/m/latest")
    inputs = json.loads((run / "manifest.json").read_text())["inputs"]
    assert [(row["name"], row["rows"]) for row in inputs] == [
        ("scores.parquet", 300),
        ("events.csv (outcomes)", len(EVENTS) + 1),
    ]
    assert pl.read_parquet(run / "tables/outcomes.parquet")["n_outcomes_unmatched"].item() == 1
    assert "Vintage curves" in (run / "report.html").read_text()
    assert cli("verify --recompute", run).code == 0
    EVENTS[5:].write_csv("model/events.csv")
    assert cli("verify --recompute", run).code == 3


def test_each_horizon_has_its_own_series():
    series = {
        rocaudit.validate(LOANS, **DEFAULT_COLUMNS, **window).headlines[0].series
        for window in ({}, WINDOW, WINDOW | {"horizon": "90d"})
    }
    assert len(series) == 3


@pytest.mark.parametrize(
    "outcome", [{"label": "y", "outcomes": LABELS}, {"event_date": "event_day", "outcomes": EVENTS}]
)
def test_a_baseline_has_its_own_label_or_the_same_outcomes(outcome):
    options = {"on": "id", "score": "s", **WINDOW, **outcome}
    earlier_scores, development = SCORES[:200], make_scored_frame(150, seed=3).select("y", "s")
    expected = rocaudit.auc(earlier_scores, **options)["auc"][0]
    assert rocaudit.stability(SCORES[200:], **options, baseline=earlier_scores)["auc_baseline"][0] == expected
    label_options = {} if "label" in outcome else {"baseline_label": "y"}
    actual = rocaudit.stability(SCORES, **options, baseline=development, **label_options)
    assert actual["auc_baseline"][0] == rocaudit.auc(development, **DEFAULT_COLUMNS)["auc"][0]


def test_a_baseline_run_may_have_no_horizon_but_not_another():
    def write_run(**window):
        return rocaudit.validate(LOANS[:200], **DEFAULT_COLUMNS, name="m", as_of="2026-05-31", **window).write(
            pdf=False
        )

    assert rocaudit.stability(LOANS, **DEFAULT_COLUMNS, **WINDOW, baseline=write_run())["auc_baseline"][0] > 0.5
    with pytest.raises(InputError, match="another horizon"):
        rocaudit.stability(LOANS, **DEFAULT_COLUMNS, **WINDOW, baseline=write_run(scored_on="day", horizon="1m"))


def test_feature_wildcard_excludes_join_keys_and_outcome_columns(engine_source):
    scores = SCORES.select("w", "day", key=pl.col("id") % 150, half=pl.col("id") // 150)
    outcomes = LABELS.join(LOANS.select("id", "g"), "id")
    outcomes = outcomes.select("y", "g", key=pl.col("id") % 150, half=pl.col("id") // 150, leak="y")
    feature_options = {"label": "y", "bins": {"w": [0.5, 1, 2]}}
    actual = rocaudit.features(
        **engine_source(scores), outcomes=outcomes, on="key,half", **WINDOW, **feature_options, feature=["*", "g"]
    )
    expected = rocaudit.features(join_brute_force(SCORES, LABELS)[0], **feature_options, feature=["w", "g"])
    columns = ("feature", "iv", "auc")
    assert_frames_close(actual.select(columns).sort("feature"), expected.select(columns).sort("feature"))

"""Unnamed models with different sources never share a history, and dated deliveries of one source do."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import rocaudit
from rocaudit.run_store.source_identity import SourceIdentity
from tests.support.daily_runs import make_daily_frame
from tests.support.frames import DEFAULT_COLUMNS


def validate_and_get_name(source, day=1, broken=False, **options):
    if isinstance(source, str) and not Path(source).exists():
        file = Path(source) if source.endswith(".csv") else Path(source, "part.csv")
        file.parent.mkdir(parents=True, exist_ok=True)
        make_daily_frame(day, broken).write_csv(file)
    return (
        rocaudit.validate(source, **DEFAULT_COLUMNS, as_of=f"2026-01-{day:02}", pdf=False, **options)
        .write()
        .parent.name
    )


@pytest.mark.parametrize(
    ("cards", "mortgages", "names"),
    [
        ("cards", "mortgages", ["s", "s-mortgages"]),
        ("cards/scores.csv", "mortgages/scores.csv", ["scores", "scores-mortgages"]),
    ],
)
def test_green_source_does_not_supersede_a_red_source(cards, mortgages, names, caplog):
    assert [validate_and_get_name(cards, broken=True), validate_and_get_name(mortgages)] == names
    assert "name=" in caplog.text
    assert [validate_and_get_name(mortgages, 2), validate_and_get_name(cards, 2)] == names[::-1]
    assert [rocaudit.history(f"reports/{name}")["light"].to_list() for name in names] == [["red"] * 2, ["green"] * 2]


def test_different_tables_and_filters_get_different_names():
    with closing(sqlite3.connect("bank.db")) as database:
        for table in ("cards", "loans"):
            make_daily_frame(1).to_pandas().to_sql(table, database)
    choices = [{"table": "cards"}, {"table": "loans"}, *({"table": "loans", "where": f"h = {h}"} for h in (1, 2))]
    names = [validate_and_get_name("bank.db", **choice) for choice in choices]
    assert len(set(names)) == 4
    assert [validate_and_get_name("bank.db", 2, **choice) for choice in reversed(choices)] == names[::-1]


def test_history_continues_after_a_filter_edit_a_new_date_or_a_move(monkeypatch):
    Path("old").mkdir()
    monkeypatch.chdir("old")
    assert (
        validate_and_get_name("cards/2026-01-01") == validate_and_get_name("cards/2026-01-02", 2, where="id > 5") == "s"
    )
    monkeypatch.chdir("..")
    shutil.move("old", "new")
    monkeypatch.chdir("new")
    assert validate_and_get_name("cards/2026-01-03", 3) == "s"


def test_runs_that_race_for_a_default_name_get_different_names():
    for name in ("cards", "loans"):
        Path(name).mkdir()
        make_daily_frame(1, broken=name == "cards").write_csv(f"{name}/part.csv")
    results = [rocaudit.validate(name, **DEFAULT_COLUMNS, pdf=False) for name in ("cards", "loans")]
    assert [result.write().parent.name for result in results] == ["s", "s-loans"]


def test_explicit_name_is_shared_by_different_sources():
    assert validate_and_get_name("cards", name="m") == validate_and_get_name("moved", 2, name="m") == "m"


def compute_identity_key(source):
    return SourceIdentity.from_settings(
        {"source": [source], "source_folder": "/", **dict.fromkeys(("table", "sheet", "query", "where"))}
    ).key


@pytest.mark.parametrize(
    "paths",
    [
        "a/2026-01-31 a/2026-02-28/ a/{as_of} a/20260331 a/2026/04/30 a/2026-05 a/202606 a/2026Q3 a/31-01-2026/*.csv",
        "a/dt=2026-01-31 a/dt={as_of-1d} a/dt=20261231T021500",
        "a/year=2026/month=1 a/year=2027/month=12 a/jan a/February a/31DEC2026 a/2026/mar",
        "s3://lake/a_2026_01/x.csv s3://lake/a_2026_12/x.csv",
    ],
)
def test_paths_that_differ_only_in_dates_have_one_identity(paths):
    assert len(set(map(compute_identity_key, paths.split()))) == 1


def test_paths_that_differ_in_other_numbers_or_words_have_different_identities():
    sources = ["book1", "book2", "region=1", "region=2", "market", "decline", "bank/1001", "bank/1002"]
    assert len(set(map(compute_identity_key, sources))) == len(sources)

"""The portfolio table and the overview report."""

import html
import re
import shutil
from datetime import date
from pathlib import Path
from urllib.parse import unquote

import polars as pl
import pytest
from pypdf import PdfReader

import rocaudit
from rocaudit.run_store.portfolio import _estimate_max_interval
from tests.support import brute_force
from tests.support.daily_runs import make_daily_frame, store_run, write_model_config
from tests.support.frames import ROOT, get_row, split_by_class

SPECIAL_CHARACTER_NAME = "b & c #1 'é'"


@pytest.fixture
def models():
    for day in (1, 2, 3, 4):
        store_run(day, broken=day >= 3, name=SPECIAL_CHARACTER_NAME)
    store_run(1, name="stopped"), store_run(2, name="stopped")
    store_run(5, name="early", label=None)


def test_table_gives_each_models_light_trend_and_overdue_status(models, cli):
    table = rocaudit.portfolio("reports", as_of="2026-01-05")
    assert table.select("name", "light", "light_before", "since", "findings", "overdue", "trend").rows() == [
        (SPECIAL_CHARACTER_NAME, "red", "green", date(2026, 1, 3), 1, False, "GGRR"),
        ("stopped", "green", "green", date(2026, 1, 1), 0, True, "GG"),
        ("early", table["light"][2], None, date(2026, 1, 5), 0, False, table["trend"][2]),
    ]
    assert get_row(table, name=SPECIAL_CHARACTER_NAME)["auc"] == pytest.approx(
        brute_force.compute_auc(*split_by_class(make_daily_frame(4, broken=True)))
    )
    assert get_row(table, name="early")["auc"] is None
    assert rocaudit.portfolio("reports", as_of="2026-01-02")["light"].to_list() == ["green"] * 2
    assert not rocaudit.portfolio("reports", as_of="2026-01-05", overdue_after=3)["overdue"].any()
    assert cli("portfolio reports --format json").rows[0]["since"] == "2026-01-03"
    assert re.search(r"stopped +2026-01-02 +green", cli("portfolio reports").out)


@pytest.mark.pdf
def test_overview_links_to_each_report(models):
    rocaudit.portfolio("reports", report="for/committee")
    page = Path("for/committee/overview.html").read_text()
    pages = PdfReader("for/committee/overview.pdf").pages
    pdf_links = [
        annotation.get_object().get("/A", {}).get("/URI")
        for pdf_page in pages
        for annotation in pdf_page.get("/Annots", [])
    ]
    for links in (map(html.unescape, re.findall(r'href="([^"#][^"]*)"', page)), filter(None, pdf_links)):
        reports = {Path("for/committee", unquote(link)).resolve() for link in links}
        assert all(report.is_file() for report in reports)
        assert {report.parent.parent.name for report in reports} == {SPECIAL_CHARACTER_NAME, "stopped", "early"}
    assert SPECIAL_CHARACTER_NAME not in page
    assert "Red since 2026-01-03" in " ".join(pages[0].extract_text().split())


def test_failure_is_shown_until_a_rerun_succeeds(cli):
    write_model_config("a", [1])
    write_model_config("b", [])
    for day in (1, 2):
        cli(f"validate --config models --as-of 2026-01-0{day}")
    table = rocaudit.portfolio("reports", report="overview", pdf=False)
    assert table.select("name", "light", "failed").rows() == [("a", "green", True), ("b", None, True)]
    page = Path("overview/overview.html").read_text()
    assert "The run of 2026-01-02 failed" in page
    assert "Green" not in page.partition("</header>")[0].partition("<header>")[2]
    make_daily_frame(2).write_parquet("models/a/2026-01-02.parquet")
    cli("validate --config models/a.toml --as-of 2026-01-02")
    assert not get_row(rocaudit.portfolio("reports"), name="a")["failed"]


def test_overview_shows_a_findings_owner_and_due_date():
    (finding,) = store_run(1, broken=True).findings["id"]
    store_run(2, broken=True, report={"findings": {finding: {"owner": "Retail <Risk>", "due": "2026-03-31"}}})
    rocaudit.portfolio("reports", report="overview", pdf=False)
    assert "Owner: Retail &lt;Risk&gt;. Due: 2026-03-31." in Path("overview/overview.html").read_text()


def test_damaged_newest_run_marks_the_model_as_failed():
    store_run(1), store_run(2, broken=True)
    Path("reports/m/latest/tables/auc.csv").unlink()
    status = rocaudit.portfolio("reports").row(0, named=True)
    assert status["failed"] and "2026-01-02" in status["error"]


def test_stored_overdue_after_overrides_the_estimated_interval():
    store_run(1, overdue_after=90), store_run(1, name="other")
    table = rocaudit.portfolio("reports", as_of="2026-03-01")
    assert table.filter("overdue")["name"].to_list() == ["other"]


def test_estimated_interval_covers_weekends_but_not_an_outage():
    def estimate_interval(days):
        return _estimate_max_interval([date(2026, 1, day) for day in sorted(days, reverse=True)])

    assert estimate_interval(day for day in range(1, 31) if date(2026, 1, day).weekday() < 5) == 4
    assert estimate_interval([*range(1, 10), *range(25, 31)]) == 2


def test_outcome_delay_is_not_overdue_but_a_stopped_backfill_is():
    for day in (1, 2, 3):
        store_run(day, name="waits"), store_run(day, name="backfilled")
        (run_directory,) = Path("reports/waits").glob(f"2026-01-0{day}_*")
        run_directory.rename(run_directory.with_name(f"2026-01-0{day}_202601{day + 21}T021500000Z-000000"))
    assert rocaudit.portfolio("reports", as_of="2026-01-25").filter("overdue")["name"].to_list() == ["backfilled"]
    assert rocaudit.portfolio("reports", as_of="2026-01-26")["overdue"].all()


def test_lgd_model_reports_its_generalised_auc():
    frame = make_daily_frame(1).with_columns(loss=pl.col("y") * 0.6 + pl.col("s") * 0.3)
    result = rocaudit.validate(frame, estimate="s", realised="loss", name="lgd", pdf=False)
    result.write()
    status = rocaudit.portfolio("reports", report="reports", pdf=False).row(0, named=True)
    assert status["auc"] is None
    assert status["gauc"] == result.metrics["gauc"] == result.backtest["gauc"][0]
    assert "generalised" in Path("reports/overview.html").read_text()


def test_format_1_runs_are_listed_and_other_directories_are_ignored():
    with pytest.raises(rocaudit.InputError, match="no validation runs"):
        rocaudit.portfolio("reports")
    shutil.copytree(ROOT / "tests" / "stored" / "format-1" / "m", "reports/m")
    Path("reports/notes").mkdir()
    assert rocaudit.portfolio("reports", report="reports", pdf=False)["name"].to_list() == ["m"]
    with pytest.raises(rocaudit.InputError, match="one model's directory"):
        rocaudit.portfolio("reports/m")

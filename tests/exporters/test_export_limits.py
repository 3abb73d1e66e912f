"""Size limits of the workbook and the PDF attachments."""

import openpyxl
import polars as pl
import pypdf
import pytest

import rocaudit
from rocaudit.exporters import export_limits
from tests.support.frames import DEFAULT_COLUMNS, make_scored_frame
from tests.support.html_pages import Page, read_pdf_pages


@pytest.fixture
def large_result(monkeypatch):
    """A result that exceeds the lowered limits. Its last segment's scores are reversed."""
    monkeypatch.setattr(export_limits, "WORKBOOK_CELLS", 4000)
    monkeypatch.setattr(export_limits, "PART_CELLS", 500)
    monkeypatch.setattr(export_limits, "ATTACHED_CELLS", 4000)
    frame = make_scored_frame(20_000).with_columns(g=pl.col("id") % 50)
    frame = frame.with_columns(s=pl.when(g=49).then(1 - pl.col("s")).otherwise("s"))
    return rocaudit.validate(frame, **DEFAULT_COLUMNS, by="g")


def test_truncated_sheet_keeps_segments_with_findings_and_has_note(large_result):
    run_directory = large_result.write(pdf=False)
    workbook = openpyxl.load_workbook(run_directory / "results.xlsx")
    heading, *rows = workbook["gains (part)"].values
    assert [row[2] for row in rows[:10]] == [None] * 10
    assert [row[2] for row in rows[-10:]] == ["49"] * 10
    assert f"These are {len(rows)} of 510 rows" in heading[-1]
    assert workbook["findings"].max_row == large_result.findings.height + 1
    cells = {sheet.title: sum(cell is not None for row in list(sheet.values)[1:] for cell in row) for sheet in workbook}
    assert sum(count for title, count in cells.items() if "(part)" not in title) <= 4000
    assert max(count for title, count in cells.items() if "(part)" in title) <= 500
    assert "gains" in Page(run_directory).get_text("provenance").partition("only part of these")[2]


@pytest.mark.pdf
def test_pdf_lists_unattached_tables(large_result):
    run_directory = large_result.write()
    attached = {name.removesuffix(".csv") for name in pypdf.PdfReader(run_directory / "report.pdf").attachments}
    listed_tables = (
        " ".join(" ".join(read_pdf_pages(run_directory)).split()).partition("attach to the PDF: ")[2].partition(".")[0]
    )
    assert {"findings", "auc"} <= attached
    assert set(listed_tables.split(", ")) == set(large_result.tables) - attached

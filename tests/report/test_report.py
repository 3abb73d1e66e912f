"""The HTML, the PDF and the workbook."""

import base64
import re
from pathlib import Path

import matplotlib.figure
import openpyxl
import polars as pl
import pypdf
import pytest

import rocaudit
from tests.support.frames import DEFAULT_COLUMNS, get_row, make_scored_frame
from tests.support.html_pages import read_pdf_pages
from tests.support.markup_names import MARKUP_NAMES, validate_markup_names

PNG_PIXEL_BASE64 = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return rocaudit.demo(out=tmp_path_factory.mktemp("demo")).write()


@pytest.mark.pdf
def test_demo_pdf_has_contents_page_numbers_and_attachments(demo):
    reader, text = pypdf.PdfReader(demo / "report.pdf"), read_pdf_pages(demo)
    assert "Main findings" in text[0] and "The opinion belongs to those who sign" in text[0]
    assert all(
        demo.name.split("_")[1] in page and f"Page {page_number} of {len(text)}" in page
        for page_number, page in enumerate(text, 1)
    )
    contents = re.findall(r"(\d+)\s+([A-Z][^.\n]+?)\s*\.{5,}\s*(\d+)", text[1])
    assert [title for _, title, _ in contents][2:10] == [
        "Discrimination",
        "Challengers",
        "Calibration",
        "Stability",
        "Inputs",
        "Weak slices",
        "All segments",
        "Findings and sign-off",
    ]
    assert all(title in text[int(page) - 1] for _, title, page in contents[1:])
    assert reader.outline
    assert b'part="3"' in reader.xmp_metadata.stream.get_data()
    assert reader.attachments["auc.csv"] == [(demo / "tables" / "auc.csv").read_bytes()]


def test_demo_html_is_small_and_has_no_external_resources(demo):
    html = (demo / "report.html").read_text()
    assert len(html.encode()) < 1_000_000
    assert not re.search(r"(src|href)=\"(?!#|data:)|@import|url\((?!#)", html)


def test_workbook_has_formatted_sheet_for_each_table(demo):
    workbook = openpyxl.load_workbook(demo / "results.xlsx")
    assert demo.resolve().name.partition("_")[2] in workbook.properties.title
    assert set(workbook.sheetnames) == {path.stem for path in (demo / "tables").glob("*.parquet")}
    sheet, table = workbook["auc"], pl.read_parquet(demo / "tables" / "auc.parquet")
    assert (sheet.freeze_panes, sheet.auto_filter.ref[:3], sheet.max_row) == ("A2", "A1:", table.height + 1)
    cell = sheet.cell(2, table.columns.index("auc") + 1)
    assert (cell.value, cell.number_format) == (pytest.approx(table["auc"][0], abs=1e-15), "0.0000")


@pytest.mark.pdf
def test_user_text_is_escaped_in_html_pdf_and_workbook():
    result = validate_markup_names()
    run_directory = result.write()
    html, text = (run_directory / "report.html").read_text(), "".join(read_pdf_pages(run_directory))
    assert not re.search("<script>alert|<b>Q4|<img src=x", html)
    assert all(name in text for name in [*MARKUP_NAMES[:-1], "{{ 1+1 }} <img src=x>"])
    assert f"{get_row(result.auc, segment=MARKUP_NAMES[-1])['auc']:.3f}" in text
    assert pypdf.PdfReader(run_directory / "report.pdf").pages[0].mediabox.width == 612
    cells = openpyxl.load_workbook(run_directory / "results.xlsx")["auc"]["C"][2:]
    assert {(cell.value, cell.data_type) for cell in cells} == {(name, "s") for name in MARKUP_NAMES}


def test_empty_sections_are_omitted():
    html = (
        rocaudit.validate(make_scored_frame(), **DEFAULT_COLUMNS, report={"positives": "frauds"}).write(pdf=False)
        / "report.html"
    ).read_text()
    assert re.findall(r'<section id="(\w+)"', html) == [
        "summary",
        "scope",
        "discrimination",
        "findings",
        "methods",
        "policy",
        "provenance",
    ]
    assert "frauds" in html and "defaults" not in html
    assert "No baseline was given." in html


@pytest.mark.pdf
def test_report_options_and_user_templates_override_defaults():
    Path("mine/sections").mkdir(parents=True)
    Path("mine/sections/scope.html").write_text(
        '{% set heading = "Our scope" %}<img src="file:///etc/hostname">{{ result.name }}!'
    )
    Path("logo.png").write_bytes(base64.b64decode(PNG_PIXEL_BASE64))
    report_options = {"templates": "mine", "logo": "logo.png", "accent": "#aa0055", "institution": "Example Bank"}
    run_directory = rocaudit.validate(make_scored_frame(), **DEFAULT_COLUMNS, report=report_options).write()
    assert all(
        part in (run_directory / "report.html").read_text()
        for part in ("Our scope", "s!", PNG_PIXEL_BASE64, "#aa0055", "Example Bank")
    )
    assert "Our scope" in read_pdf_pages(run_directory)[1]
    Path("mine/sections/policy.html").write_text("{% if %}")
    with pytest.raises(rocaudit.InputError, match=r"policy\.html, line 1"):
        rocaudit.validate(make_scored_frame(), **DEFAULT_COLUMNS, report=report_options)


@pytest.mark.pdf
def test_missing_glyph_warning_names_font_to_install(caplog):
    rocaudit.validate(make_scored_frame(), **DEFAULT_COLUMNS, report={"title": "\U00018b00"}).write()
    assert "Install Noto Sans Khitan" in caplog.text


@pytest.mark.pdf
def test_report_size_is_bounded_with_20000_segments():
    frame = make_scored_frame(400_000, rate=0.5).with_columns(many=pl.col("id") % 20_000)
    run_directory = rocaudit.validate(
        frame, label="y", score=["s", "t"], by=["many", "g"], min_class=5, baseline_auc=0.8
    ).write()
    html = (run_directory / "report.html").read_text()
    assert len(html.encode()) < 3_000_000
    assert "of 20,000 segments" in html
    assert len(read_pdf_pages(run_directory)) < 40
    assert pl.read_parquet(run_directory / "tables" / "auc.parquet").height == 2 * 20_004


def test_result_provides_notebook_html_and_matplotlib_figures():
    result = rocaudit.validate(make_scored_frame(), **DEFAULT_COLUMNS, by="g")
    assert f"{result.auc['auc'][0]:.3f}" in result._repr_html_()
    figures = result.figures
    assert {"roc", "cap", "pr", "ks", "distribution", "segments: g"} == set(figures)
    assert all(isinstance(figure, matplotlib.figure.Figure) for figure in figures.values())


@pytest.mark.parametrize("curve", ["roc", "cap", "pr"])
def test_curve_chart_includes_every_score(curve):
    for name in ("c.svg", "c.png"):
        rocaudit.roc(make_scored_frame().rename({"t": "_$t$"}), label="y", score=["s", "_$t$"], chart=name, curve=curve)
    assert ">_$t$</text>" in Path("c.svg").read_text()
    assert Path("c.png").read_bytes().startswith(b"\x89PNG")


def test_complex_scripts_are_rendered_as_outlines():
    rocaudit.roc(make_scored_frame().rename({"t": "الرياض"}), label="y", score=["s", "الرياض"], chart="c.svg")
    assert re.findall(r">(s|الرياض)</text>", Path("c.svg").read_text()) == ["s"]


def test_area_under_thinned_curve_equals_auc():
    result = rocaudit.validate(make_scored_frame(20_000), **DEFAULT_COLUMNS)
    area = ((result.curves["tpr"] + result.curves["tpr"].shift()) / 2 * result.curves["fpr"].diff()).sum()
    assert area == pytest.approx(result.auc["auc"][0], abs=2e-4)


def render_html(result):
    return " ".join((result.write(pdf=False) / "report.html").read_text().split())


def test_finding_is_not_cleared_when_segment_becomes_too_small():
    weak, healthy = (
        make_scored_frame(600, shift=0.4).with_columns(g=pl.lit("a")),
        make_scored_frame(6000, shift=2).with_columns(g=pl.lit("b")),
    )
    options = {**DEFAULT_COLUMNS, "by": "g", "name": "m"}
    rocaudit.validate(pl.concat([weak, healthy]), **options, as_of="2026-01-31").write(pdf=False)
    thin = rocaudit.validate(pl.concat([weak.head(40), healthy]), **options, as_of="2026-02-28")
    recovered = rocaudit.validate(healthy.with_columns(g=pl.lit("a")), **options, as_of="2026-02-28")
    assert "Too thin to pass: 1 of 2 segments." in repr(thin)
    for result, cleared in ((thin, False), (recovered, True)):
        page = render_html(result)
        assert ("that have cleared (1)" in page, "not be judged this time (1)" in page) == (cleared, not cleared)


def test_report_states_baseline_source_and_filter():
    make_scored_frame().write_parquet("b.parquet")
    result = rocaudit.validate("b.parquet", **DEFAULT_COLUMNS, where="id >= 200", baseline_where="id < 200")
    assert "The baseline is b.parquet, where id &lt; 200." in render_html(result)


def test_reported_cutoff_flags_reported_share():
    page = render_html(result := rocaudit.validate(make_scored_frame(), **DEFAULT_COLUMNS))
    cutoff = str(result.cutoffs["threshold"].item())
    assert cutoff in page
    assert f"it flags {(make_scored_frame().filter(y=1)['s'] >= float(cutoff)).mean():.1%} of" in page

"""Every finding links to a table that contains the numbers it cites."""

from dataclasses import replace
from pathlib import Path

import polars as pl
import pypdf
import pytest

from rocaudit.analyses.registry import list_analyses
from tests.support import scenarios
from tests.support.evidence import assert_findings_have_evidence
from tests.support.frames import get_row
from tests.support.html_pages import Page, read_pdf_pages

CHECK_NAMES = {check.name for analysis in list_analyses() for check in analysis.checks}


@pytest.mark.parametrize("scenario", scenarios.SCENARIOS)
def test_every_finding_links_to_its_cited_numbers(scenario):
    result = scenario()
    assert set(result.findings["measure"]) >= set(scenarios.SCENARIOS[scenario])
    assert_findings_have_evidence(result)


def test_scenarios_cover_every_check():
    assert {check_name for check_names in scenarios.SCENARIOS.values() for check_name in check_names} == CHECK_NAMES


def test_decile_row_shows_its_score_range():
    result = scenarios.validate_decayed_segment()
    finding = result.findings.filter(pl.col("grade").is_not_null(), segment="south").row(0, named=True)
    decile = finding["grade"].removeprefix("decile ")
    scores = get_row(result.gains, segment="south", decile=int(decile))
    expected = f"{scores['score_min']:.4g} to {scores['score_max']:.4g}"
    rows = Page.from_result(result).get_rows("segment-1")
    assert [cells[1] for cells in rows if cells[0].rstrip(" ▾") == decile] == [expected]


def test_segment_roc_chart_includes_baseline_and_overall_curves():
    result = scenarios.validate_decayed_segment()
    south = get_row(result.stability, segment="south")
    text = Page.from_result(result).get_text("segment-1")
    assert f"Now ({south['auc']:.3f})" in text
    assert f"Baseline ({south['auc_baseline']:.3f})" in text
    assert f"Whole table ({result.auc['auc'][0]:.3f})" in text


@pytest.mark.pdf
def test_pdf_page_numbers_links_and_bookmarks_point_to_evidence():
    run_directory = scenarios.validate_demo_by_channel().write()
    reader, pages = pypdf.PdfReader(run_directory / "report.pdf"), read_pdf_pages(run_directory)

    def get_page_index(destination):
        return reader.get_destination_page_number(destination)

    page_index = get_page_index(reader.named_destinations["segment-1"])
    assert "channel = Broker" in pages[page_index]
    assert any(f"Evidence, page {page_index + 1}" in page for page in pages)
    targets = {
        link["/Dest"] for page in reader.pages for link in (node.get_object() for node in page.get("/Annots", []))
    }
    assert "segment-1" in targets
    assert targets <= set(reader.named_destinations)

    def flatten_outline(outline):
        for entry in outline:
            yield from flatten_outline(entry) if isinstance(entry, list) else [entry]

    bookmarks = {entry.title: get_page_index(entry) for entry in flatten_outline(reader.outline)}
    assert bookmarks["channel = Broker"] == page_index
    assert all(title.split()[-1] in pages[page] for title, page in bookmarks.items())


@pytest.mark.pdf
def test_pdf_has_structure_tags_and_alt_text():
    reader = pypdf.PdfReader(scenarios.validate_decayed_segment().write() / "report.pdf")
    assert reader.root_object["/MarkInfo"]["/Marked"]
    assert reader.root_object["/Lang"] == "en"

    def iterate_elements(node):
        yield node
        for child in node.get("/K", []):
            if isinstance(child.get_object(), dict):
                yield from iterate_elements(child.get_object())

    tree = list(iterate_elements(reader.root_object["/StructTreeRoot"]))
    assert {"/H1", "/H2", "/Table", "/TH", "/Link", "/Figure"} <= {node.get("/S") for node in tree}
    assert all(node["/Alt"] for node in tree if node.get("/S") == "/Figure")


def test_section_without_template_uses_its_evidence_template():
    Path("own/evidence").mkdir(parents=True)
    Path("own/evidence/sizes.html").write_text("<p>{{ place.row('auc').n }} in {{ place.name }}</p>")
    result = scenarios.validate_decayed_segment(report={"templates": "own"})
    page = Page.from_result(replace(result, sections=(*result.sections, "sizes")))
    assert f"{scenarios.ROW_COUNT} in Whole table" in page.get_text("sizes")
    assert f"{get_row(result.auc, segment='south')['n']} in g = south" in page.get_text("segment-1")

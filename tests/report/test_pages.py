"""The content of the report's summary, scope, findings and policy sections."""

import datetime
from pathlib import Path

import polars as pl
import pytest

import rocaudit
from rocaudit import formatting
from tests.support import scenarios
from tests.support.frames import DEFAULT_COLUMNS, get_row, make_scored_frame
from tests.support.html_pages import Page, read_pdf_pages


def read_answers(page):
    return {cells[0]: cells[1:] for cells in page.get_rows("summary") if cells[0].endswith("?")}


def test_summary_answer_cites_values_of_its_worst_finding():
    result = scenarios.validate_decayed_segment()
    page = Page.from_result(result)
    finding = result.findings.filter(measure="calibration").row(0, named=True)
    rates = get_row(result.calibration, segment=finding["segment"], grade=finding["grade"])
    light, text = read_answers(page)["Is it calibrated?"]
    assert light == "Red"
    assert f"{rates['default_rate']:.2%} observed against {rates['mean_pd']:.2%} predicted" in text


def test_passing_auc_is_marked_green_in_red_segment():
    page = Page.from_result(scenarios.validate_many_broken_segments())
    first = page["segments"].find(".//tbody/tr")
    assert first[1].find("span").get("class") == "light red"
    assert first[4].find("i").get("class") == "mark green"


def test_summary_names_segment_where_challenger_wins():
    frame = scenarios.make_healthy_frame().with_columns(
        other="s", s=pl.when(g="south").then(pl.col("s").shuffle(1)).otherwise("s")
    )
    result = rocaudit.validate(frame, label="y", score=["s", "other"], by="g")
    south = get_row(result.compare, segment="south")
    verdict, text = read_answers(Page.from_result(result))["Is another better?"]
    assert verdict == "Yes"
    assert f"in g = south: {south['auc_versus']:.3f} against {south['auc']:.3f}" in text


def test_summary_lists_questions_not_assessed():
    summary = Page.from_result(
        rocaudit.validate(scenarios.make_healthy_frame(), **DEFAULT_COLUMNS, policy={"near_perfect": False})
    ).get_text("summary")
    assert "Calibration: no score was declared a probability" in summary
    assert "Near-perfect AUC: the policy switches it off" in summary


def test_ranking_and_calibration_are_grey_without_outcomes():
    result = rocaudit.validate(
        scenarios.make_healthy_frame().drop("y"),
        score="s",
        baseline=scenarios.make_healthy_frame(1),
        baseline_label="y",
    )
    page = Page.from_result(result)
    assert "Ranking and calibration are not yet known" in page.get_text("summary")
    assert [read_answers(page)[question][0] for question in ("Does it rank?", "Is it calibrated?")] == ["Grey", "Grey"]
    assert f"{result.stability['auc_expected'][0]:.3f}" in page.get_text("summary")
    assert "discrimination" not in page.sections


def test_summary_shows_changed_settings_and_findings_under_old_policy():
    options = {**DEFAULT_COLUMNS, "name": "m"}
    rocaudit.validate(scenarios.make_healthy_frame(1, shift=0.6), **options, as_of="2026-01-30", where="k < 3").write(
        pdf=False
    )
    lenient_policy = {"auc": {"amber": 0.55, "red": 0.5}}
    result = rocaudit.validate(
        scenarios.make_healthy_frame(shift=0.6), **options, as_of="2026-02-27", where="k > 0", policy=lenient_policy
    )
    page = Page.from_result(result)
    summary = page.get_text("summary")
    assert "from Amber to Green" in summary
    assert "where was k < 3 and is now k > 0" in summary
    assert "policy.auc was amber 0.7, red 0.6 and is now amber 0.55, red 0.5" in summary
    assert result.past.under_old_policy["finding"][0] in summary
    assert "have cleared" not in page.get_text("findings")


def test_trend_chart_marks_red_runs_and_includes_segments_with_findings():
    rocaudit.validate(scenarios.make_healthy_frame(2), **DEFAULT_COLUMNS, by="g", name="m", as_of="2026-01-30").write(
        pdf=False
    )
    result = scenarios.validate_decayed_segment(name="m", as_of="2026-02-27")
    south = get_row(result.auc, segment="south")["auc"]
    lines = result.figures["trend"].axes[0].lines
    assert any(list(line.get_ydata())[1:] == [south] for line in lines)
    assert any(line.get_marker() == "s" and list(line.get_ydata()) == [result.auc["auc"][0]] for line in lines)
    assert "Run by run" in Page.from_result(result).get_text("segment-1")


def test_monthly_chart_has_time_axis_baseline_and_thresholds():
    months = pl.Series([datetime.date(2026, month, 1) for month in (1, 2, 6)])
    frame = scenarios.make_healthy_frame().with_columns(
        opened=months.gather(pl.int_range(scenarios.ROW_COUNT, eager=True) % 3)
    )
    result = rocaudit.validate(frame, **DEFAULT_COLUMNS, by="opened:month", baseline=scenarios.make_healthy_frame(1))
    (axes,) = result.figures["segments: opened:month"].axes
    first, second, last = axes.lines[0].get_xdata()
    assert (second - first, last - first) == (31, 151)
    assert [text.get_text() for text in axes.get_legend().texts] == ["Baseline", "Amber at 0.70", "Red at 0.60"]


def test_history_chart_shows_baseline_and_thresholds():
    for seed, as_of in enumerate(("2026-01-30", "2026-02-27")):
        rocaudit.validate(
            scenarios.make_healthy_frame(seed), **DEFAULT_COLUMNS, name="m", as_of=as_of, baseline_auc=0.8
        ).write(pdf=False)
    rocaudit.history("reports/m", chart="h.svg")
    assert all(f">{text}<" in Path("h.svg").read_text() for text in ("Baseline", "Red at 0.60", "2026-02-27"))


def test_scope_shows_resolved_filter_and_exclusions():
    frame = scenarios.make_healthy_frame().with_columns(day=datetime.date(2026, 1, 1))
    baseline = frame.with_columns(s=pl.when(pl.col("id") % 500 != 0).then("s"))
    where = "day <= :as_of AND g <> 'west'"
    result = rocaudit.validate(
        frame, **DEFAULT_COLUMNS, by="g", where=where, baseline=baseline, missing="drop", as_of="2026-02-27"
    )
    page = Page.from_result(result)
    assert ":as_of" not in page.html
    assert "day <= DATE '2026-02-27'" in page.get_text("scope")
    assert "g (2, and 1 outside the sample)" in page.get_text("scope")
    assert "Segments: 2 green." in page.get_text("summary")
    assert "Too thin" not in repr(result)
    (missing,) = [cells for cells in page.get_rows("scope") if cells[0] == "Less: missing label or score"]
    assert missing[3] == str(baseline.filter(pl.col("g") != "west")["s"].null_count())


@pytest.mark.parametrize("auc", [0.8625, 0.8625 + 2e-16, 0.8625 - 2e-16, 0.7115, 0.6885])
def test_auc_rounds_equally_as_number_and_percentage(auc):
    assert formatting.format_number(auc) == formatting.format_number(round(auc, 4))
    assert formatting.format_percent(auc).replace(".", "").removesuffix("%") == formatting.format_number(
        auc
    ).removeprefix("0.")


def test_finding_response_appears_in_later_run():
    make_scored_frame(3000, shift=0.5).write_parquet("b.parquet")
    first = rocaudit.validate("b.parquet", **DEFAULT_COLUMNS, name="m", as_of="2026-01-30")
    first.write(pdf=False)
    Path("m.toml").write_text(f"""
        name = "m"
        source = "b.parquet"
        [report]
        model_version = "3.2"
        default_definition = "90 days past due"
        outcome_window = "A year"
        opinion = "Fit, <b>with</b> conditions."
        [report.findings]
        {first.findings["id"][0]} = {{ owner = "Retail risk", response = "Refit.", due = 2026-02-15 }}
        f0000000000 = {{ owner = "Nobody" }}
    """)
    run_directory = rocaudit.validate(config="m.toml", **DEFAULT_COLUMNS, as_of="2026-02-27").write(pdf=False)
    page = Page(run_directory)
    findings_text = page.get_text("findings")
    assert "First seen 2026-01-30 Owner Retail risk Due 2026-02-15 Overdue Response: Refit." in findings_text
    assert "does not have: f0000000000" in findings_text
    assert "Fit, <b>with</b> conditions." in findings_text
    assert all(text in page.get_text("scope") for text in ("version 3.2", "90 days past due", "A year"))
    rocaudit.verify(run_directory, recompute=True)


@pytest.mark.parametrize("response", [{"ownr": "A"}, {"due": "soon"}])
def test_malformed_response_raises_input_error(response):
    with pytest.raises(rocaudit.InputError, match=r"report\.findings"):
        rocaudit.validate(make_scored_frame(), **DEFAULT_COLUMNS, report={"findings": {"f1": response}})


def test_policy_section_shows_custom_and_disabled_thresholds():
    override = {"by": "g", "segment": "south", "auc": {"amber": 0.6, "red": 0.5}, "psi": False}
    policy = {"gini_rise": False, "auc": {"amber": 0.72, "red": 0.6}, "override": [override]}
    result = rocaudit.validate(
        scenarios.make_healthy_frame(),
        **DEFAULT_COLUMNS,
        by="g",
        baseline=scenarios.make_healthy_frame(1),
        policy=policy,
    )
    rows = Page.from_result(result).get_rows("policy")
    by_title = {cells[0]: cells[2:] for cells in rows}
    assert by_title["AUC"] == ["below 0.720", "below 0.600", "This model"]
    assert by_title["Gini drop"] == ["from 10.0%", "from 20.0%", "Convention"]
    assert by_title["Gini rise"] == ["Off", "Off", "This model"]
    assert rows[-2:] == [["g = south", "AUC", "below 0.600", "below 0.500"], ["g = south", "PSI", "Off", "Off"]]


@pytest.mark.pdf
def test_long_summary_fits_on_first_pdf_page():
    report_options = {"commentary": "A remark of some length. " * 20, "paper": "Letter"}
    rocaudit.validate(scenarios.make_healthy_frame(2), **DEFAULT_COLUMNS, name="m", as_of="2026-01-30").write(pdf=False)
    pages = read_pdf_pages(
        scenarios.validate_decayed_segment(name="m", as_of="2026-02-27", report=report_options).write()
    )
    assert "The opinion belongs to those who sign" in pages[0]

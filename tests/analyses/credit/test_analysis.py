"""A PD review through `validate`: its tables, sections and the workbook's irb sheet."""

import polars as pl
import pytest
from pytest import approx
from python_calamine import CalamineWorkbook
from rocaudit.data import generate_review

import rocaudit
from tests.support.frames import SAMPLE, assert_frames_close, get_row

RATINGS = SAMPLE / "ratings.csv"
RATING_OPTIONS = {"label": "defaulted", "grade": "grade", "grades": "AA,A,B,C,D,E,F", "by": "sector"}
BASE_OPTIONS = RATING_OPTIONS | {
    "score": ["pd", "model_grade"],
    "model_grade": "model_grade",
    "probability": "pd",
    "baseline_auc": 0.78,
}
MIGRATION_OPTIONS = {"grade_end": "grade_end", "other_model": "SME", "exposure": "exposure"}
IRB = {"policy": {"preset": "irb"}}


def read_irb_blocks(run_directory):
    """Return the rows of each block of the irb sheet, by title."""
    rows = (
        CalamineWorkbook.from_path(run_directory / "results.xlsx")
        .get_sheet_by_name("irb", load_merged_cells=False)
        .to_python()
    )
    blocks = [[]]
    for cells in rows:
        if any(cell != "" for cell in cells):
            blocks[-1].append(cells)
        else:
            blocks.append([])
    return {block[0][0]: block[1:] for block in blocks}


def test_credit_sections_are_included_and_change_no_light():
    result = rocaudit.validate(
        RATINGS, **BASE_OPTIONS, **MIGRATION_OPTIONS, pool_over="year", threshold=0.06, min_cell=1
    )
    # --grade-end adds only the check that the end grades are present.
    other_lights = result.lights.filter(pl.col("measure") != "missing")
    assert_frames_close(other_lights, rocaudit.validate(RATINGS, **BASE_OPTIONS, min_cell=1).lights)
    assert_frames_close(
        result.migration.drop("score"), rocaudit.migration(RATINGS, **RATING_OPTIONS, **MIGRATION_OPTIONS).drop("score")
    )
    assert get_row(result.exposure, by=None, grade=None)["exposure"] == pl.read_csv(RATINGS)["exposure"].sum()
    run_directory = result.write(pdf=False)
    page = (run_directory / "report.html").read_text()
    for section in ("pooled", "overrides", "approvals", "migration", "exposure"):
        assert f'id="{section}"' in page
    assert rocaudit.verify(run_directory, recompute=True).is_empty()
    assert "irb" not in CalamineWorkbook.from_path(run_directory / "results.xlsx").sheet_names


def test_credit_tables_are_computed_without_label():
    options = (
        RATING_OPTIONS | MIGRATION_OPTIONS | {"label": None, "score": ["model_grade", "grade"], "default_grade": "DEF"}
    )
    result = rocaudit.validate(RATINGS, **options, threshold="E", **IRB)
    assert result.migration.filter(pl.col("by").is_null(), grade_end="default")["n"].sum() == (
        pl.read_csv(RATINGS)["defaulted"].sum()
    )
    assert "Not computed" in str(read_irb_blocks(result.write(pdf=False)))


def test_irb_sheet_follows_ecb_order_and_keeps_empty_grades():
    result = rocaudit.validate(RATINGS, **BASE_OPTIONS, **MIGRATION_OPTIONS, pool_over="year", **IRB)
    blocks = read_irb_blocks(result.write(pdf=False))
    assert "claims no compliance" in str(next(iter(blocks.values())))
    numbered = [title[title.index("(2.") + 1 : -1] for title in blocks if "(2." in title]
    assert numbered == ["2.5.3.1", "2.5.4.1", "2.5.5.1", *["2.5.5.2"] * 4, "2.5.5.3"]

    headings, *grades = blocks["Predictive ability: the Jeffreys test (2.5.3.1)"]
    assert [cells[0] for cells in grades] == ["All", *RATING_OPTIONS["grades"].split(",")]
    assert grades[1][headings.index("n")] == 0
    assert grades[3][headings.index("jeffreys_p")] == approx(
        get_row(result.rows("calibration"), grade="B")["jeffreys_p"]
    )
    headings, *lines = blocks["Stability of the migration matrix: cases (2.5.5.2)"]
    transition_count = pl.read_csv(RATINGS).filter(grade="B", grade_end="C").height
    assert (lines[2][0], lines[2][headings.index("C")]) == ("B", transition_count)
    headings, values = blocks["Discriminatory power: the current AUC against the initial one (2.5.4.1)"]
    assert values[headings.index("drop_p")] == approx(result.whole("stability")["drop_p_grade"])


def test_irb_sheet_of_lgd_model_has_all_twelve_classes():
    result = rocaudit.validate(SAMPLE / "recoveries.csv", estimate="lgd", realised="realised_lgd", **IRB)
    *_, tests, matrix, discrimination = read_irb_blocks(result.write(pdf=False)).values()
    assert (len(tests), len(matrix)) == (14, 13)
    assert discrimination[1][discrimination[0].index("gauc")] == approx(result.backtest["gauc"][0])


@pytest.mark.parametrize("extra_options", [{}, {"probability": "pd"}], ids=str)
def test_sample_without_defaults_reports_pd_upper_bounds(extra_options):
    frame = pl.DataFrame({"g": [1, 2, 3], "pd": [0.001, 0.002, 0.003], "n": [100, 400, 300], "d": 0})
    result = rocaudit.validate(frame, pos_count="d", count="n", score="pd", grade="g", level=0.9, **extra_options)
    assert "at most 0.29%" in result.findings["finding"][0]
    assert "0.76%" in (result.write(pdf=False) / "report.html").read_text()


def test_sample_files_match_generator_output():
    for name, table in generate_review.make_samples().items():
        assert table.write_csv() == (SAMPLE / name).read_text()

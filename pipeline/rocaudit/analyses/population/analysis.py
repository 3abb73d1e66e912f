"""Declare the analysis of the scored population, which every run has, with or without outcomes."""

from collections.abc import Iterator, Mapping

import polars as pl

from rocaudit.analyses.base import Analysis, AnalysisContext, Omission, Tables
from rocaudit.analyses.population import schemas
from rocaudit.analyses.population import tables as population_tables
from rocaudit.analyses.population.charts import build_charts
from rocaudit.analyses.population.view import VIEW
from rocaudit.config.settings import Settings
from rocaudit.dataset.baseline import is_dated
from rocaudit.dataset.binned_scores import BinnedScores
from rocaudit.dataset.grades import NO_GRADE
from rocaudit.errors import format_quantity
from rocaudit.results.columns import IS_OVERALL


def is_awaiting_outcomes(tables: Mapping[str, pl.DataFrame], settings: Settings) -> bool:
    """Return whether the run has no outcomes, or too few to evaluate while most are still pending."""
    if "auc" not in tables:
        return not settings.realised
    overall_row = tables["auc"].row(0, named=True)
    return bool(overall_row["status"] != "ok" and overall_row.get("n_pending", 0) > overall_row["n"])


def _build_tables(binned: BinnedScores, context: AnalysisContext) -> Tables:
    grouped = binned.grouped
    tables = {"population": population_tables.build_population_rows(binned)}
    if context.is_requested(schemas.ROWS) and not grouped.breakdown.keys:
        tables["rows"] = population_tables.build_waterfall_rows(grouped)
    # A dated breakdown is never a baseline: a later run compares each period with the undated segments.
    if context.is_requested(schemas.PROFILE) and not is_dated(grouped.breakdown):
        tables["profile"] = population_tables.build_profile_rows(binned)
    if context.is_requested(schemas.GRADE_MIX) and grouped.scale and grouped.is_champion:
        tables["grade_mix"] = population_tables.build_grade_mix_rows(binned)
    return tables


def _list_omissions(tables: Mapping[str, pl.DataFrame], settings: Settings) -> Iterator[Omission]:
    if "grade_mix" in tables:
        ungraded_count = tables["grade_mix"].filter(IS_OVERALL, grade=NO_GRADE)["n"].sum()
        if ungraded_count:
            reason = "They have no grade, and count for the score alone."
            yield f"Figures on grades for {ungraded_count:,} {settings.report.cases}", reason
    sizes = tables.get("auc", tables["population"]).filter(~IS_OVERALL, score=settings.score[0])["n"]
    if small_segment_count := len(sizes.filter(sizes.is_between(1, settings.min_cell - 1))):
        reason = f"With under {settings.min_cell} {settings.report.cases}, they could be one person's."
        yield f"Figures for {format_quantity(small_segment_count, 'segment')}", reason


POPULATION = Analysis(
    title="Scope",
    produces=(schemas.POPULATION, schemas.ROWS, schemas.PROFILE, schemas.GRADE_MIX),
    build_breakdown_tables=_build_tables,
    baseline_tables=(schemas.POPULATION, schemas.PROFILE, schemas.GRADE_MIX, schemas.ROWS),
    list_omissions=_list_omissions,
    section="scope",
    build_charts=build_charts,
    view=VIEW,
)


ANALYSES = (POPULATION,)

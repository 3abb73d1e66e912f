"""Declare the analyses of observed rates by grade: calibration and grade order."""

from collections.abc import Iterator, Mapping

import polars as pl

from rocaudit.analyses.base import Analysis, AnalysisContext, Omission, Tables
from rocaudit.analyses.calibration import checks, inversion_checks, schemas
from rocaudit.analyses.calibration.charts import build_charts
from rocaudit.analyses.calibration.tables import build_calibration_rows, build_grade_rows
from rocaudit.analyses.calibration.view import VIEW
from rocaudit.config.groups.columns import ColumnOptions
from rocaudit.dataset.binned_scores import BinnedScores


def _build_calibration_tables(binned: BinnedScores, context: AnalysisContext) -> Tables:
    if binned.grouped.score not in context.settings.probability:
        return {}
    return {"calibration": build_calibration_rows(binned)}


def _list_omissions(tables: Mapping[str, pl.DataFrame], settings: ColumnOptions) -> Iterator[Omission]:
    if not settings.independent:
        reason = "They assume independent cases of equal weight. No light rests on them."
        yield "Hosmer-Lemeshow and Spiegelhalter tests", reason


CALIBRATION = Analysis(
    title="Calibration",
    applies=lambda settings: settings.probability,
    needs_outcome=True,
    not_assessed_reason="No score was declared a probability.",
    produces=(schemas.CALIBRATION,),
    build_breakdown_tables=_build_calibration_tables,
    checks=checks.CHECKS,
    list_omissions=_list_omissions,
    section="calibration",
    build_charts=build_charts,
    view=VIEW,
)


def _build_grade_tables(binned: BinnedScores, context: AnalysisContext) -> Tables:
    return {"grades": build_grade_rows(binned)} if binned.grouped.is_champion else {}


GRADE_ORDER = Analysis(
    title="Order of the grades",
    applies=lambda settings: settings.rating,
    needs_outcome=True,
    produces=(schemas.GRADES,),
    build_breakdown_tables=_build_grade_tables,
    checks=inversion_checks.CHECKS,
    section="discrimination",
)


ANALYSES = (CALIBRATION, GRADE_ORDER)

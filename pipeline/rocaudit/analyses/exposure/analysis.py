"""Declare the analysis of exposure by grade, which has no checks."""

from rocaudit.analyses.base import Analysis, AnalysisContext, Tables
from rocaudit.analyses.exposure import schemas
from rocaudit.analyses.exposure.tables import build_exposure_rows
from rocaudit.dataset.binned_scores import BinnedScores


def _build_exposure_tables(binned: BinnedScores, context: AnalysisContext) -> Tables:
    return {"exposure": build_exposure_rows(binned)} if binned.grouped.is_champion else {}


EXPOSURE = Analysis(
    title="Exposure",
    applies=lambda settings: settings.exposure and not settings.realised,
    produces=(schemas.EXPOSURE,),
    build_breakdown_tables=_build_exposure_tables,
    section="exposure",
)


ANALYSES = (EXPOSURE,)

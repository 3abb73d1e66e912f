"""Declare the comparison of the champion with its challengers, which has no checks."""

from rocaudit.analyses.base import Analysis, AnalysisContext, Tables
from rocaudit.analyses.comparison import schemas
from rocaudit.analyses.comparison.overrides import build_compare_table
from rocaudit.analyses.comparison.view import VIEW


def _build_tables(context: AnalysisContext) -> Tables:
    return {"compare": build_compare_table(context.dataset)}


COMPARISON = Analysis(
    title="Comparison with challengers",
    applies=lambda settings: len(settings.score) > 1,
    needs_outcome=True,
    produces=(schemas.COMPARE,),
    build_tables=_build_tables,
    section="challengers",
    view=VIEW,
)


ANALYSES = (COMPARISON,)

"""The parts of a PD review that describe the portfolio and its ratings. They have no checks."""

from rocaudit.analyses.base import Analysis, AnalysisContext, Tables
from rocaudit.analyses.comparison.overrides import build_override_table
from rocaudit.analyses.credit import schemas
from rocaudit.analyses.credit.approvals import build_approval_rows, build_swap_table
from rocaudit.analyses.credit.irb_sheet import build_irb_sheets
from rocaudit.dataset.binned_scores import BinnedScores


def _build_approval_tables(binned: BinnedScores, context: AnalysisContext) -> Tables:
    return {"approvals": build_approval_rows(binned.grouped)} if binned.grouped.is_champion else {}


def _build_swap_tables(context: AnalysisContext) -> Tables:
    return {"swaps": build_swap_table(context.dataset)} if context.settings.challengers else {}


FEW_DEFAULTS = Analysis(
    title="Few positives",
    applies=lambda settings: settings.rating or settings.probability,
    needs_outcome=True,
    section="few_defaults",
)

POOLED = Analysis(title="Pooled AUC", applies=lambda settings: settings.pool_over, needs_outcome=True, section="pooled")


OVERRIDES = Analysis(
    title="Overrides",
    applies=lambda settings: settings.model_grade or len(settings.graded_columns) > 1,
    produces=(schemas.OVERRIDES,),
    build_tables=lambda context: {"overrides": build_override_table(context.dataset)},
    section="overrides",
)


APPROVALS = Analysis(
    title="Cut-offs",
    applies=lambda settings: settings.threshold,
    produces=(schemas.APPROVALS, schemas.SWAPS),
    build_breakdown_tables=_build_approval_tables,
    build_tables=_build_swap_tables,
    section="approvals",
)


IRB_SHEET = Analysis(
    title="IRB sheet", applies=lambda settings: settings.policy.preset == "irb", build_sheets=build_irb_sheets
)

ANALYSES = (FEW_DEFAULTS, POOLED, OVERRIDES, APPROVALS, IRB_SHEET)

"""Declare the data-quality analyses: missing values, and the feed's volume and staleness."""

from rocaudit.analyses.base import Analysis, AnalysisContext, Tables
from rocaudit.analyses.data_quality import feed_checks, missing_checks, schemas
from rocaudit.analyses.data_quality.feed import build_feed_tables
from rocaudit.analyses.data_quality.tables import build_missing_rows
from rocaudit.dataset.binned_scores import BinnedScores


def _build_missing_tables(binned: BinnedScores, context: AnalysisContext) -> Tables:
    grouped, settings = binned.grouped, context.settings
    can_exclude = (
        settings.missing == "drop" or settings.negative or settings.grade_end or context.dataset.plan.filtered_label
    )
    if grouped.is_champion and (can_exclude or grouped.query.row_schema.outcome_status):
        return {"missing": build_missing_rows(grouped, context.dataset)}
    return {}


MISSING_VALUES = Analysis(
    title="Missing values",
    produces=(schemas.MISSING,),
    build_breakdown_tables=_build_missing_tables,
    checks=missing_checks.CHECKS,
)


FEED = Analysis(
    title="The feed",
    produces=(schemas.FEED,),
    build_history_tables=build_feed_tables,
    checks=feed_checks.CHECKS,
    section="stability",  # this section also shows the trend, so it exists without a baseline
)


ANALYSES = (MISSING_VALUES, FEED)

"""Declare the back-test of an LGD or CCF model, whose outcome is a number."""

from collections.abc import Iterator, Mapping

import polars as pl

from rocaudit.analyses.backtest import checks, schemas
from rocaudit.analyses.backtest.charts import build_charts
from rocaudit.analyses.backtest.tables import build_backtest_tables
from rocaudit.analyses.backtest.view import VIEW
from rocaudit.analyses.base import Analysis, AnalysisContext, Omission, Tables
from rocaudit.config.settings import Settings
from rocaudit.dataset.baseline import list_undated_breakdowns
from rocaudit.errors import format_quantity
from rocaudit.results.columns import IS_OVERALL


def _build_tables(context: AnalysisContext) -> Tables:
    dataset, breakdowns = context.dataset, context.dataset.breakdowns
    if context.is_baseline:
        breakdowns = list_undated_breakdowns(breakdowns)
    breakdown_scores = [dataset.group_scores(context.settings.score[0], breakdown) for breakdown in breakdowns]
    return build_backtest_tables(dataset, breakdown_scores, context.baseline)


def _list_omissions(tables: Mapping[str, pl.DataFrame], settings: Settings) -> Iterator[Omission]:
    totals = tables["backtest"].filter(pl.col("pool").is_null())
    if thin_count := totals.filter(~IS_OVERALL, pl.col("status") != "ok").height:
        reason = f"They have fewer than {settings.min_class} {settings.report.cases}, so they can fail but not pass."
        yield f"Lights for {format_quantity(thin_count, 'segment')}", reason
    if "gauc_baseline" in totals and totals["gauc_drop"][0] is None:
        reason = "One of the two samples has none, or the baseline's is not above 0.5."
        yield "Change in the generalised AUC", reason
    if settings.baseline_auc is not None and settings.by:
        reason = "A stated one is the whole table's. Give a segment its own as baseline_auc in a policy override."
        yield "Change in the segments' generalised AUCs", reason


BACKTEST = Analysis(
    title="Back-test",
    applies=lambda settings: settings.realised,
    produces=(schemas.BACKTEST, schemas.BACKTEST_MATRIX),
    build_tables=_build_tables,
    baseline_tables=(schemas.BACKTEST,),
    checks=checks.CHECKS,
    list_omissions=_list_omissions,
    section="backtest",
    build_charts=build_charts,
    view=VIEW,
)


ANALYSES = (BACKTEST,)

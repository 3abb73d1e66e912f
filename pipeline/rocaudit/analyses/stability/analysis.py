"""Declare the analyses that compare the current sample with a baseline."""

from collections.abc import Iterator, Mapping

import polars as pl

from rocaudit.analyses.base import Analysis, AnalysisContext, Omission, Tables
from rocaudit.analyses.discrimination.schemas import AUC
from rocaudit.analyses.population.analysis import is_awaiting_outcomes
from rocaudit.analyses.population.schemas import POPULATION
from rocaudit.analyses.stability import auc_change_checks, checks, rate_drop_checks, schemas
from rocaudit.analyses.stability.charts import build_charts
from rocaudit.analyses.stability.tables import build_stability_tables
from rocaudit.analyses.stability.view import VIEW
from rocaudit.config.names import format_key_name
from rocaudit.config.settings import Settings
from rocaudit.dataset.baseline import BaselineAlignment
from rocaudit.dataset.binned_scores import BinnedScores
from rocaudit.errors import format_quantity


def _build_tables(binned: BinnedScores, context: AnalysisContext) -> Tables:
    assert context.baseline
    if context.settings.realised and context.baseline.stated_auc is not None:
        return {}  # the stated value is a generalised AUC, which only the back-test uses
    alignment = BaselineAlignment(context.baseline, binned.grouped)
    return build_stability_tables(binned, context.tables, alignment) if alignment.exists else {}


def _list_population_omissions(tables: Mapping[str, pl.DataFrame], settings: Settings) -> Iterator[Omission]:
    if settings.baseline_auc is not None:
        yield "Population stability (PSI)", "Only the baseline's AUC was given, not its sample."
        return
    if checks.are_scores_grade_means(settings):
        yield "PSI with tails", "The table holds counts by grade, so the PSI of the grades is judged alone."
    stability_rows = tables["stability"]
    covered = {*stability_rows["score"], *stability_rows["by"]}
    for name in (*settings.score, *map(format_key_name, settings.by)):
        if name not in covered:
            yield f"Stability for {name}", "The baseline does not have it."
    reasons = {"new": "The baseline has no such segment.", "gone": "Only the baseline has such a segment."}
    for status, reason in reasons.items():
        if segment_count := stability_rows.filter(score=settings.score[0], status=status).height:
            yield f"Stability of {format_quantity(segment_count, 'segment')} ({status})", reason


POPULATION_STABILITY = Analysis(
    title="Stability",
    applies=lambda settings: settings.has_baseline or settings.baseline_auc is not None,
    not_assessed_reason="No baseline was given.",
    requires=(POPULATION, AUC),
    produces=(schemas.STABILITY, schemas.PSI, schemas.PSI_TAILS, schemas.MIX),
    build_breakdown_tables=_build_tables,
    checks=checks.CHECKS,
    list_omissions=_list_population_omissions,
    section="stability",
    build_charts=build_charts,
    view=VIEW,
)


def _list_auc_change_omissions(tables: Mapping[str, pl.DataFrame], settings: Settings) -> Iterator[Omission]:
    overall_row = tables["stability"].row(0, named=True)
    if overall_row["auc_baseline"] is None:
        yield "Change in the AUC, and the expected AUC", "The baseline has no outcomes, or only one class."
    elif not is_awaiting_outcomes(tables, settings) and (
        overall_row["gini_drop"] is None or overall_row["status"] != "ok"
    ):
        reason = "One of the two samples is too thin, or the baseline's AUC is not above 0.5."
        yield "Gini drop of the whole table", reason
    if settings.baseline_auc is not None and settings.by:
        reason = "A stated AUC is the whole table's. Give a segment its own as baseline_auc in a policy override."
        yield "Gini drop of the segments", reason


AUC_CHANGE = Analysis(
    title="Change in the AUC",
    applies=lambda settings: (settings.has_baseline or settings.baseline_auc is not None) and not settings.realised,
    checks=auc_change_checks.CHECKS,
    list_omissions=_list_auc_change_omissions,
    section="stability",
)


RATE_DROP = Analysis(
    title="Lost outcomes",
    applies=lambda settings: settings.has_baseline and settings.score and not settings.calibrated,
    needs_outcome=True,
    checks=rate_drop_checks.CHECKS,
    section="stability",
)


ANALYSES = (POPULATION_STABILITY, AUC_CHANGE, RATE_DROP)

"""Declare the discrimination analysis: how well each score ranks positives above negatives."""

from collections.abc import Iterator, Mapping

import polars as pl

from rocaudit.analyses.base import Analysis, AnalysisContext, Omission, Tables
from rocaudit.analyses.discrimination import binned_tables, checks, schemas, thresholds
from rocaudit.analyses.discrimination.charts import build_charts
from rocaudit.analyses.discrimination.tables import build_graded_auc_rows
from rocaudit.analyses.discrimination.view import VIEW
from rocaudit.analyses.population.analysis import is_awaiting_outcomes
from rocaudit.checks.lights import count_thin_segments
from rocaudit.config.settings import Settings
from rocaudit.dataset.binned_scores import BinnedScores
from rocaudit.errors import format_quantity
from rocaudit.stats import curves


def _build_tables(binned: BinnedScores, context: AnalysisContext) -> Tables:
    grouped = binned.grouped
    is_overall = not grouped.breakdown.keys
    has_curves = context.is_requested(schemas.CURVES) and (
        grouped.is_champion or (is_overall and not context.is_baseline)
    )
    has_cutoffs = context.is_requested(schemas.CUTOFFS) and is_overall
    # These reducers share the AUC's pass over the ROC vertices, and their results are cached.
    extra_reducers = []
    if has_curves:
        extra_reducers.append(thresholds.choose_downsampler(grouped))
    if has_cutoffs:
        extra_reducers.append(curves.find_youden_candidates)

    tables = {"auc": build_graded_auc_rows(grouped, tuple(extra_reducers))}
    if context.is_requested(schemas.GAINS):
        tables["gains"] = binned_tables.build_gains_rows(binned)
    if has_curves:
        tables["curves"] = thresholds.build_curve_rows(grouped)
    if has_cutoffs:
        tables["cutoffs"] = thresholds.build_cutoffs_table(grouped)
    if context.is_requested(schemas.DISTRIBUTION) and is_overall and grouped.is_champion:
        tables["distribution"] = binned_tables.build_distribution_rows(binned)
    return tables


def _list_omissions(tables: Mapping[str, pl.DataFrame], settings: Settings) -> Iterator[Omission]:
    if not settings.independent:
        tests = "Mann-Whitney p-value, Hanley-McNeil error"
        if settings.weight:
            tests += ", rank sum and U"
        yield tests, "They assume independent cases of equal weight. No light rests on them."
    thin_count, _ = count_thin_segments(tables["auc"], settings.score[0])
    if thin_count and not is_awaiting_outcomes(tables, settings):
        cases = settings.report.cases if settings.independent else f"effective {settings.report.cases}"
        reason = f"A class has fewer than {settings.min_class} {cases}, so they can fail but not pass."
        yield f"AUC lights for {format_quantity(thin_count, 'segment')}", reason


DISCRIMINATION = Analysis(
    title="Ranking",
    needs_outcome=True,
    not_assessed_reason="No outcome was given.",
    produces=(schemas.AUC, schemas.GAINS, schemas.CURVES, schemas.CUTOFFS, schemas.DISTRIBUTION),
    build_breakdown_tables=_build_tables,
    baseline_tables=(schemas.AUC, schemas.CURVES),
    checks=checks.CHECKS,
    list_omissions=_list_omissions,
    section="discrimination",
    build_charts=build_charts,
    view=VIEW,
)


ANALYSES = (DISCRIMINATION,)

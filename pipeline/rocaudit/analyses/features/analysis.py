"""Declare the feature analyses: bin edges, and each feature's drift and predictive power."""

from collections.abc import Iterator, Mapping

import polars as pl

from rocaudit.analyses.base import Analysis, AnalysisContext, Contribution, Omission, Tables
from rocaudit.analyses.features import checks, notes, schemas
from rocaudit.analyses.features.charts import build_charts
from rocaudit.analyses.features.tables import FeatureTableBuilder
from rocaudit.analyses.features.view import VIEW
from rocaudit.analyses.stability.schemas import STABILITY
from rocaudit.config.settings import Settings
from rocaudit.dataset.baseline import list_undated_breakdowns
from rocaudit.errors import format_list, format_quantity
from rocaudit.results.columns import IS_OVERALL
from rocaudit.runtime.logging import track_progress


def _build_bins_table(context: AnalysisContext) -> Tables:
    table = context.dataset.bins.to_table()
    return {"bins": table} if table.height else {}


def _build_tables(context: AnalysisContext) -> Tables:
    dataset = context.dataset
    if not dataset.features:  # a baseline need not have any
        return {}
    counter = FeatureTableBuilder(dataset, context.baseline)
    if context.is_baseline:
        return {"feature_counts": pl.concat(map(counter.build_counts, list_undated_breakdowns(dataset.breakdowns)))}
    parts = [counter.build_tables(breakdown) for breakdown in track_progress(dataset.breakdowns, "Counting the inputs")]
    found = {name: pl.concat(part[name] for part in parts) for name in parts[0]}
    if (skipped := notes.build_skipped_rows(dataset, context.baseline)).height:
        found["features_skipped"] = skipped
    if context.is_requested(STABILITY):
        found["stability"] = notes.summarize_drifted_features(found["features"])
    return found


def _list_omissions(tables: Mapping[str, pl.DataFrame], settings: Settings) -> Iterator[Omission]:
    if "features_skipped" in tables:
        for reason, names in notes.group_by_reason(tables["features_skipped"]).items():
            yield f"{'Input' if len(names) == 1 else 'Inputs'} {format_list(names, 20)}", f"Skipped: {reason}."
    if not settings.has_baseline:
        yield "Drift of the inputs", "No baseline sample or run was given."


def _list_uncompared_features(tables: Mapping[str, pl.DataFrame], settings: Settings) -> Iterator[Omission]:
    """An input that either sample lacks could be wholly broken under a green light."""
    new = tables["features"].filter(IS_OVERALL, status="new")["feature"].to_list()
    if settings.has_baseline and new:
        yield f"Drift of {format_quantity(len(new), 'input')}", f"The baseline does not have {format_list(new, 20)}."
    if "features_skipped" in tables:
        absent = tables["features_skipped"].filter(reason=notes.BASELINE_ONLY_REASON)["feature"].to_list()
        if absent:
            yield (
                f"Drift of {format_quantity(len(absent), 'column')}",
                f"Only the baseline has {format_list(absent, 20)}.",
            )


BINS = Analysis(title="Bins", produces=(schemas.BINS,), build_tables=_build_bins_table, baseline_tables=(schemas.BINS,))


FEATURES = Analysis(
    title="Inputs",
    applies=lambda settings: settings.feature,
    produces=(schemas.FEATURES, schemas.FEATURE_BANDS, schemas.FEATURE_COUNTS, schemas.FEATURES_SKIPPED),
    contributes=(Contribution(STABILITY, join_keys=("by", "segment")),),
    build_tables=_build_tables,
    baseline_tables=(schemas.FEATURE_COUNTS,),
    checks=checks.CHECKS,
    list_omissions=_list_omissions,
    list_unassessed=_list_uncompared_features,
    section="inputs",
    build_charts=build_charts,
    view=VIEW,
)


ANALYSES = (BINS, FEATURES)

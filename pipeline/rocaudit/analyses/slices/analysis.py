"""Declare the search for weak slices: rules over the features where the score fails."""

from collections.abc import Iterator, Mapping

import polars as pl

from rocaudit import limits
from rocaudit.analyses.base import Analysis, AnalysisContext, Contribution, Omission, Tables
from rocaudit.analyses.features.schemas import FEATURES_SKIPPED
from rocaudit.analyses.population.analysis import is_awaiting_outcomes
from rocaudit.analyses.slices import checks, schemas
from rocaudit.analyses.slices import tables as slices_tables
from rocaudit.analyses.slices.baseline import add_baseline_columns
from rocaudit.analyses.slices.charts import build_charts
from rocaudit.analyses.slices.view import VIEW
from rocaudit.config.settings import Settings


def _build_tables(context: AnalysisContext) -> Tables:
    found = slices_tables.find_slices(context.dataset, context.settings.score[0])
    table = found.table
    if context.baseline and context.baseline.sample:
        table = add_baseline_columns(found, context.dataset, context.baseline.sample)
    if len(context.settings.score) > 1:
        table = table.hstack(slices_tables.find_best_challengers(found, context.dataset))
    tables = {"slices": table.with_columns(by=pl.lit(None, pl.String), segment=pl.lit(None, pl.String))}
    if found.unsearched:
        tables["features_skipped"] = pl.DataFrame(list(found.unsearched.items()), ["feature", "reason"], orient="row")
    return tables


def _list_omissions(tables: Mapping[str, pl.DataFrame], settings: Settings) -> Iterator[Omission]:
    if is_awaiting_outcomes(tables, settings) or checks.get_min_class_size(tables) < slices_tables.MIN_CASES:
        yield "Weak slices", f"The search needs at least {slices_tables.MIN_CASES} cases of each class."
    elif tables["features"]["feature"].n_unique() > limits.MAX_PAIRED_FEATURES:
        yield (
            "Weak slices over every pair of inputs",
            f"With over {limits.MAX_PAIRED_FEATURES} inputs, they are screened.",
        )


SLICES = Analysis(
    title="Weak slices",
    applies=lambda settings: settings.feature,
    needs_outcome=True,
    produces=(schemas.SLICES,),
    contributes=(Contribution(FEATURES_SKIPPED),),
    build_tables=_build_tables,
    checks=checks.CHECKS,
    list_omissions=_list_omissions,
    section="slices",
    build_charts=build_charts,
    view=VIEW,
)


ANALYSES = (SLICES,)

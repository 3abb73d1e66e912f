"""Declare the analysis of delayed outcomes: the join statistics and the vintage curves."""

from collections.abc import Iterator, Mapping

import polars as pl

from rocaudit.analyses.base import Analysis, AnalysisContext, Omission, Tables
from rocaudit.analyses.vintage import schemas
from rocaudit.analyses.vintage.charts import build_charts
from rocaudit.analyses.vintage.tables import build_vintage_rows
from rocaudit.config.names import format_key_name
from rocaudit.config.settings import RoleOptions
from rocaudit.dataset.binned_scores import BinnedScores
from rocaudit.sources.outcome_join.base import JoinSource


def _build_vintage_tables(binned: BinnedScores, context: AnalysisContext) -> Tables:
    fields = context.dataset.plan.vintage
    if not fields or not binned.grouped.is_champion:
        return {}
    rows = build_vintage_rows(binned.grouped, context.dataset, fields)
    return {} if rows is None else {"vintage": rows}


def _build_join_statistics_table(context: AnalysisContext) -> Tables:
    source = context.dataset.source
    if not isinstance(source, JoinSource) or not source.join_statistics:
        return {}
    statistics = source.join_statistics
    row = {
        "n_scores": statistics.n_scores,
        "n_scores_matched": statistics.n_scores_matched,
        "n_scores_unmatched": statistics.n_scores - statistics.n_scores_matched,
        "n_outcomes": statistics.n_outcomes,
        "n_outcomes_matched": statistics.n_outcomes_matched,
        "n_outcomes_unmatched": statistics.n_outcomes_unmatched,
    }
    return {"outcomes": pl.DataFrame([row])}


def _list_omissions(tables: Mapping[str, pl.DataFrame], settings: RoleOptions) -> Iterator[Omission]:
    if "vintage" in tables and tables["vintage"].height:
        for name in map(format_key_name, settings.by):
            if name not in tables["vintage"]["by"]:
                yield f"Vintage curves by {name}", "It has too many segments."


VINTAGE = Analysis(
    title="Outcomes",
    applies=lambda settings: settings.joins_outcomes or settings.horizon,
    produces=(schemas.VINTAGE, schemas.OUTCOMES),
    build_breakdown_tables=_build_vintage_tables,
    build_tables=_build_join_statistics_table,
    list_omissions=_list_omissions,
    section="outcomes",
    build_charts=build_charts,
)


ANALYSES = (VINTAGE,)

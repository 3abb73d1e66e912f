"""Run the applicable analyses, and list the tests that they did not run."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import polars as pl

from rocaudit.analyses.base import Analysis, AnalysisContext, Omission, Tables
from rocaudit.analyses.population.analysis import is_awaiting_outcomes
from rocaudit.analyses.registry import get_table_schemas, list_analyses
from rocaudit.analyses.table_builder import TableBuilder
from rocaudit.checks.check import Check
from rocaudit.checks.findings import is_disabled
from rocaudit.checks.policy_overrides import match_override
from rocaudit.config.settings import Settings
from rocaudit.dataset import memory_estimate
from rocaudit.dataset.baseline import Baseline, list_undated_breakdowns
from rocaudit.dataset.binned_scores import FINE_RANKS, BinnedScores
from rocaudit.dataset.grouped_scores import GroupedScores
from rocaudit.dataset.loader import Dataset
from rocaudit.results.columns import KEY_COLUMNS
from rocaudit.results.result import CheckMetadata
from rocaudit.runtime.logging import track_progress

_OUTCOMES_PENDING_REASON = "The outcomes are not yet known."


def select_analyses(settings: Settings) -> list[Analysis]:
    return [analysis for analysis in list_analyses() if analysis.is_applicable(settings)]


def collect_checks(analyses: Sequence[Analysis]) -> list[Check]:
    return [check for analysis in analyses for check in analysis.checks]


def collect_check_metadata(analyses: Sequence[Analysis]) -> tuple[CheckMetadata, ...]:
    return tuple(
        replace(check.metadata, section=analysis.section or CheckMetadata.section)
        for analysis in analyses
        for check in analysis.checks
    )


def list_baseline_tables() -> list[str]:
    return [schema.name for analysis in list_analyses() for schema in analysis.baseline_tables]


def compute_validation_tables(dataset: Dataset, baseline: Baseline | None) -> Tables:
    """Return every table of the applicable analyses, except those that need the run history."""
    grouped_scores = dataset.list_grouped_scores()
    _prepare_fine_bands(dataset, grouped_scores)
    return compute_tables(get_table_schemas(), dataset, baseline, grouped_scores, has_fine_bands=True)


def compute_baseline_tables(dataset: Dataset) -> Tables:
    """Return the tables that a later sample is compared with. A stored run contains the same tables."""
    breakdowns = list_undated_breakdowns(dataset.breakdowns)
    grouped_scores = [dataset.group_scores(score, breakdown) for score in dataset.scores for breakdown in breakdowns]
    _prepare_fine_bands(dataset, grouped_scores)
    return compute_tables(list_baseline_tables(), dataset, None, grouped_scores, has_fine_bands=True, is_baseline=True)


def _prepare_fine_bands(dataset: Dataset, grouped_scores: Sequence[GroupedScores]) -> None:
    memory_estimate.validate_result_size(dataset, grouped_scores, memory_estimate.VALIDATION_BYTES)
    dataset.engine.prefetch_quantile_levels(FINE_RANKS)


def compute_tables(
    table_names: Iterable[str],
    dataset: Dataset,
    baseline: Baseline | None,
    grouped_scores: Sequence[GroupedScores] = (),
    *,
    has_fine_bands: bool = False,
    is_baseline: bool = False,
) -> Tables:
    """Return those of `table_names` that the applicable analyses produce, and any table that is built with them.

    The breakdown builders run on each of `grouped_scores`. `has_fine_bands` subdivides their deciles, for `profile`.
    """
    builder = TableBuilder(select_analyses(dataset.settings), table_names)
    context = AnalysisContext(dataset, baseline, builder.requested_tables, is_baseline)
    progress = track_progress(grouped_scores, "Counting the baseline" if is_baseline else "Counting")
    return builder.build_tables(context, (BinnedScores(grouped, has_fine_bands) for grouped in progress))


def list_unassessed(tables: Mapping[str, pl.DataFrame], settings: Settings) -> Iterator[Omission]:
    """Yield the analyses that this run does not assess and the checks that its policy disables, each with the
    reason.
    """
    for analysis in list_analyses():
        if analysis.needs_outcome and settings.realised:
            continue  # the back-test replaces these analyses for a numeric outcome
        if analysis.not_assessed_reason and analysis.needs_outcome and is_awaiting_outcomes(tables, settings):
            yield analysis.title, _OUTCOMES_PENDING_REASON
        elif analysis.not_assessed_reason and not analysis.is_applicable(settings):
            yield analysis.title, analysis.not_assessed_reason
        elif analysis.list_unassessed and analysis.is_applicable(settings):
            yield from analysis.list_unassessed(tables, settings)
    for check in collect_checks(select_analyses(settings)):
        if is_disabled(check, settings):
            yield check.title, "The policy switches it off."


def list_omissions(tables: Mapping[str, pl.DataFrame], settings: Settings) -> Iterator[Omission]:
    """Yield every test that was not run, with the reason, so that an auditor can tell it from one that passed."""
    yield from list_unassessed(tables, settings)
    for analysis in select_analyses(settings):
        if analysis.list_omissions:
            yield from analysis.list_omissions(tables, settings)
    for override in settings.policy.override:
        target = override.by if override.segment is None else f"{override.by} = {override.segment}"
        if not match_override(override, tables["population"]).any():
            yield f"Policy override for {target}", "No such segment occurs in the data."
        for check in collect_checks(select_analyses(settings)):
            if getattr(override, check.name, None) is False:
                yield f"{check.title} for {target}", "The policy switches it off."


def compute_digest(tables: Mapping[str, pl.DataFrame]) -> str:
    """Return a SHA-256 digest of the main table's counts and rounded metrics, which is equal on every engine."""
    if "auc" in tables and tables["auc"]["n"].sum():
        digest_rows = tables["auc"].select(*KEY_COLUMNS, "n_pos", "n_neg", "n_excluded", pl.col("auc").round(9))
    elif "backtest" in tables:
        means = pl.col("mean_estimate", "mean_realised", "gauc").round(9) + 0.0
        digest_rows = tables["backtest"].select(*KEY_COLUMNS, "pool", "n", "n_excluded", means)
    else:
        digest_rows = tables["profile"].select(*KEY_COLUMNS, "n", "score_min", "score_max")
    return hashlib.sha256(digest_rows.write_csv().encode()).hexdigest()

"""The `features` and `slices` commands."""

from dataclasses import replace

import polars as pl

from rocaudit.analyses.features import notes
from rocaudit.analyses.runner import compute_tables
from rocaudit.analyses.slices.baseline import add_baseline_columns
from rocaudit.analyses.slices.tables import MIN_CASES, find_slices, is_searchable
from rocaudit.commands.baseline import get_baseline_sample, load_baseline
from rocaudit.config.run_context import RunContext
from rocaudit.config.settings import Settings
from rocaudit.dataset import memory_estimate
from rocaudit.dataset.baseline import Baseline
from rocaudit.dataset.loader import Dataset, open_dataset
from rocaudit.errors import quote_value
from rocaudit.runtime.logging import log


def run_features(settings: Settings) -> pl.DataFrame:
    # Score and grade columns are not read. Naming them only stops a pattern from selecting them as features.
    role_columns = [name for name in (*settings.score, *settings.probability, settings.grade) if name]
    run_context = RunContext.from_settings(settings)
    run_context = replace(run_context, reserved_columns=(*role_columns, *run_context.reserved_columns))
    settings = replace(settings, score=(), probability=(), grade=None, grades=())
    baseline, _ = load_baseline(settings, run_context)
    with open_dataset(settings, baseline=baseline.tables if baseline else None, run_context=run_context) as dataset:
        check_features(dataset, baseline)
        table_name = "feature_bands" if settings.bands else "features"
        return compute_tables([table_name], dataset, baseline)[table_name].drop("score")


def check_features(dataset: Dataset, baseline: Baseline | None) -> None:
    """Raise InputError if the feature tables would not fit in memory. Warn of skipped and new features."""
    memory_estimate.validate_result_size(dataset)
    notes.warn_skipped_features(dataset, baseline)
    notes.warn_new_features(dataset, baseline)


def run_slices(settings: Settings) -> pl.DataFrame:
    baseline_sample = get_baseline_sample(settings) if settings.has_baseline else None
    tables = []
    with open_dataset(settings) as dataset:
        notes.warn_skipped_features(dataset, None)
        for score in settings.score:
            if not is_searchable(dataset, score):
                log.warning("Skipped the slice search for %s: it needs %d cases of each class", score, MIN_CASES)
            slices = find_slices(dataset, score)
            for feature, reason in slices.unsearched.items():
                log.warning("Feature %s: %s", quote_value(feature), reason)
            tables.append(add_baseline_columns(slices, dataset, baseline_sample) if baseline_sample else slices.table)
    return pl.concat(tables)

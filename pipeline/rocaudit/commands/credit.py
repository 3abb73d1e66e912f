"""The `migration` and `backtest` commands."""

import polars as pl

from rocaudit.analyses.backtest.tables import build_backtest_tables
from rocaudit.analyses.migration.tables import build_migration_table
from rocaudit.config.settings import Settings
from rocaudit.dataset import memory_estimate
from rocaudit.dataset.loader import open_dataset
from rocaudit.dataset.resolved_settings import mark_graded_scores
from rocaudit.results.columns import IS_OVERALL
lazy from rocaudit.analyses.migration.charts import plot_migration
lazy from rocaudit.charts import matplotlib_backend
lazy from rocaudit.commands.baseline import load_baseline


def run_migration(settings: Settings) -> pl.DataFrame:
    # The command takes no --score, so its only score is the --grade column.
    with open_dataset(mark_graded_scores(settings, settings.score)) as dataset:
        memory_estimate.validate_result_size(dataset)
        table = build_migration_table(dataset)
    if settings.chart:
        matplotlib_backend.save_plot(plot_migration(table.filter(IS_OVERALL), settings.report), settings.chart)
    return table


def run_backtest(settings: Settings) -> pl.DataFrame:
    baseline = None
    if settings.has_baseline or settings.baseline_auc is not None:
        baseline, _ = load_baseline(settings)
    with open_dataset(settings) as dataset:
        tables = build_backtest_tables(dataset, dataset.list_grouped_scores(), baseline)
    return tables["backtest_matrix" if settings.matrix else "backtest"]

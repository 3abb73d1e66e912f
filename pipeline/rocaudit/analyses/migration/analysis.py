"""Declare the rating migration analysis, which has no checks."""

from collections.abc import Iterator, Mapping

import polars as pl

from rocaudit.analyses.base import Analysis, Omission
from rocaudit.analyses.migration import schemas
from rocaudit.analyses.migration.charts import build_charts
from rocaudit.analyses.migration.tables import build_migration_table
from rocaudit.config.settings import Settings


def _list_migration_omissions(tables: Mapping[str, pl.DataFrame], settings: Settings) -> Iterator[Omission]:
    if not (settings.has_outcome or settings.default_grade):
        yield "Migrations to default", "Neither a label nor a default grade was named."
    if not settings.independent:
        yield (
            "Weights and clusters in the migration matrix",
            f"It counts {settings.report.cases}, as the ECB's tests do.",
        )


MIGRATION = Analysis(
    title="Migration",
    applies=lambda settings: settings.grade_end,
    produces=(schemas.MIGRATION,),
    build_tables=lambda context: {"migration": build_migration_table(context.dataset)},
    list_omissions=_list_migration_omissions,
    section="migration",
    build_charts=build_charts,
)


ANALYSES = (MIGRATION,)

"""The packages whose analyses `validate` runs."""

from importlib import import_module

from rocaudit.checks.check import Check
from rocaudit.results.schema import TableSchema
lazy from rocaudit.analyses.base import Analysis

# Each package has a module `analysis` that defines `ANALYSES`. This is the order of the tables, lights and sections.
# It also orders analyses that do not depend on each other: the sort in `discrimination` finds the quantiles too, which
# saves the later packages a pass.
PACKAGES = (
    "rocaudit.analyses.vintage",
    "rocaudit.analyses.discrimination",
    "rocaudit.analyses.population",
    "rocaudit.analyses.comparison",
    "rocaudit.analyses.calibration",
    "rocaudit.analyses.backtest",
    "rocaudit.analyses.credit",
    "rocaudit.analyses.migration",
    "rocaudit.analyses.exposure",
    "rocaudit.analyses.stability",
    "rocaudit.analyses.features",
    "rocaudit.analyses.slices",
    "rocaudit.analyses.data_quality",
)


def list_analyses() -> list[Analysis]:
    """Return every registered analysis, in output order."""
    return [analysis for package in PACKAGES for analysis in import_module(f"{package}.analysis").ANALYSES]


def list_declared_schemas() -> list[TableSchema]:
    """Return the schemas in each package's `schemas` module, without importing the analyses, which is slower."""
    modules = [import_module(f"{package}.schemas") for package in PACKAGES]
    return [value for module in modules for value in vars(module).values() if isinstance(value, TableSchema)]


def get_table_schemas() -> dict[str, TableSchema]:
    """Return the schema of every table that a registered analysis produces, by table name."""
    return {schema.name: schema for analysis in list_analyses() for schema in analysis.produces}


def list_checks() -> list[Check]:
    return [check for analysis in list_analyses() for check in analysis.checks]

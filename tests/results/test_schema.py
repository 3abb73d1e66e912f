"""The table schemas agree with the documented column reference."""

import re
from collections import defaultdict

import pytest

from rocaudit.analyses.registry import get_table_schemas, list_declared_schemas
from rocaudit.results.schema import EXCLUSION_COLUMNS, SEGMENT_KEY_COLUMNS
from tests.support.frames import ROOT

SCHEMAS = get_table_schemas()
TABLES_BY_COMMAND = {"roc": "cutoffs", "roc --gains": "gains", "stability --bands": "psi"}
TABLES_WITHOUT_SCHEMA = {"multiclass", "lights", "findings"}
# Their entries refer to another table or page instead of listing columns.
TABLES_DESCRIBED_ELSEWHERE = {"profile", "grade_mix", "psi_tails", "features", "feature_bands", "slices"}


def read_column_reference(page):
    """Return the names that the "Columns" section of `page` lists for each table."""
    section = (ROOT / "docs" / page).read_text(encoding="utf-8").partition("\n## Columns\n")[2]
    reference = {}
    for tables, description in re.findall(r"^\| (`[^|]+?) \| ([^|]+) \|$", section, re.MULTILINE):
        for table in re.findall(r"`([^`]+)`", tables):
            reference[TABLES_BY_COMMAND.get(table, table)] = set(re.findall(r"`([a-z]\w*)`", description))
    return reference


REFERENCE = read_column_reference("python.md")
LISTED_TABLES = sorted(REFERENCE.keys() - TABLES_WITHOUT_SCHEMA - TABLES_DESCRIBED_ELSEWHERE)


def get_column_names(table):
    return {column.name for column in SCHEMAS[table].columns}


def test_documented_tables_have_schemas():
    assert "auc" in REFERENCE
    assert REFERENCE.keys() - SCHEMAS.keys() == TABLES_WITHOUT_SCHEMA


@pytest.mark.parametrize("table", LISTED_TABLES)
def test_documented_columns_are_in_schema(table):
    command_only_columns = {"best"} if table == "cutoffs" else set()
    assert REFERENCE[table] - get_column_names(table) == command_only_columns


@pytest.mark.parametrize("table", LISTED_TABLES)
def test_schema_columns_are_documented(table):
    """Columns that every table has, and those that the credit options add, are documented on other pages."""
    other_pages = "".join((ROOT / "docs" / page).read_text(encoding="utf-8") for page in ("credit.md", "features.md"))
    common_columns = {column.name for column in (*SEGMENT_KEY_COLUMNS, *EXCLUSION_COLUMNS)}
    documented = REFERENCE[table] | common_columns | set(re.findall(r"`(\w+)`", other_pages))
    assert get_column_names(table) - documented == set()


def test_column_name_has_same_display_in_every_table():
    displays = defaultdict(set)
    for schema in SCHEMAS.values():
        for column in schema.columns:
            displays[column.name].add(column.display)
    assert [name for name, values in displays.items() if len(values) > 1] == []


def test_declared_schemas_are_those_of_produced_tables():
    assert {schema.name for schema in list_declared_schemas()} == SCHEMAS.keys()

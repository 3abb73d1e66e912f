"""Dependency order, output order and contributions of `TableBuilder`."""

from graphlib import CycleError
from itertools import permutations

import polars as pl
import pytest

from rocaudit.analyses.base import Analysis, AnalysisContext, Contribution
from rocaudit.analyses.table_builder import TableBuilder
from rocaudit.results.schema import TableSchema

SOURCE, TOTAL = (TableSchema(name=name, columns=()) for name in ("source", "total"))
PRODUCER = Analysis(
    title="Producer", produces=(SOURCE,), build_tables=lambda context: {"source": pl.DataFrame({"id": [1, 2]})}
)
ROW_CONTRIBUTOR = Analysis(
    title="Row contributor",
    contributes=(Contribution(SOURCE),),
    build_tables=lambda context: {"source": pl.DataFrame({"id": [4]})},
)
COLUMN_CONTRIBUTOR = Analysis(
    title="Column contributor",
    contributes=(Contribution(SOURCE, join_keys=("id",)),),
    build_tables=lambda context: {"source": pl.DataFrame({"id": [2], "note": ["second"]})},
)
CONSUMER = Analysis(
    title="Consumer",
    requires=(SOURCE,),
    produces=(TOTAL,),
    build_tables=lambda context: {"total": context.tables["source"].sum()},
)


def build_tables(analyses, *table_names):
    builder = TableBuilder(analyses, table_names)
    return builder.build_tables(AnalysisContext(None, None, builder.requested_tables), [])


@pytest.mark.parametrize("analyses", list(permutations([PRODUCER, ROW_CONTRIBUTOR, CONSUMER])))
def test_required_table_is_complete_in_any_registration_order(analyses):
    tables = build_tables(analyses, "total")
    assert tables["source"]["id"].to_list() == [1, 2, 4]
    assert tables["total"].item() == 7


def test_tables_are_returned_in_registration_order():
    assert list(build_tables([CONSUMER, PRODUCER], "total")) == ["total", "source"]


def test_unrequested_analysis_is_not_run():
    assert list(build_tables([CONSUMER, PRODUCER], "source")) == ["source"]


def test_contributed_columns_are_joined_on_keys():
    assert build_tables([COLUMN_CONTRIBUTOR, PRODUCER], "source")["source"].rows() == [(1, None), (2, "second")]


def test_absent_table_is_created_by_rows_but_not_by_columns():
    assert build_tables([ROW_CONTRIBUTOR], "source")["source"].rows() == [(4,)]
    assert build_tables([COLUMN_CONTRIBUTOR], "source") == {}


def test_undeclared_table_raises_value_error():
    overwriter = Analysis(title="Overwriter", produces=(TOTAL,), build_tables=PRODUCER.build_tables)
    with pytest.raises(ValueError, match=r"'Overwriter' must declare \['source'\]"):
        build_tables([PRODUCER, overwriter], "source", "total")


def test_circular_requirement_raises_cycle_error():
    with pytest.raises(CycleError):
        build_tables([CONSUMER, Analysis(title="Circular", requires=(TOTAL,), produces=(SOURCE,))], "total")

"""Partitioning and pruning never change the rows that --where keeps."""

import datetime
import tempfile
from pathlib import Path
from urllib.parse import quote

import deltalake
import duckdb
import polars as pl
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rocaudit
from tests.support.frames import DEFAULT_COLUMNS, get_row, make_class_frame
from tests.support.table_formats import Delta, Iceberg, convert_to_arrow

DAYS = [datetime.date(2025, 12, 31), datetime.date(2026, 1, 1), datetime.date(2026, 2, 1)]
VALUES = {
    "p": [None, "", "a", "A", "Zürich", "o'b %20/=#?\\"],
    "k": [None, -1, 7, 10],
    "day": [None, *DAYS],
    "note": [None, "", " a", "a", "7", "10"],  # never a partition column
}
SCHEMA = {"p": pl.String, "k": pl.Int64, "day": pl.Date, "note": pl.String}
LITERALS = {
    "p": ["''", "'a'", "'A'", "'Zürich'", "'o''b %20/=#?\\'"],
    "k": ["-1", "7", "9", "10", "7.5"],
    "day": [f"DATE '{day}'" for day in DAYS],
    "note": ["''", "' a'", "'a'", "'9'"],
}
COMPARISONS = [
    *(f"{{column}} {operator} {{0}}" for operator in ("=", "<>", "<", ">=", "IS DISTINCT FROM")),
    "{column} IS NOT DISTINCT FROM {0}",
    "{column} IN ({0}, {1})",
    "{column} NOT IN ({0}, {1})",
    "{column} IN ({0}, NULL)",
    "{column} BETWEEN {0} AND {1}",
]
OTHER_PREDICATES = [
    *(f"{column} IS {negation}NULL" for column in ("p", "k", "day") for negation in ("", "NOT ")),
    *("CAST(k AS VARCHAR) LIKE '1%'", "CAST(k AS DOUBLE) / 2 > 3.5", "CAST(day AS DATE) = '2026-01-01'"),
    *("coalesce(k, 0) = 0", "year(day) = 2026", "lower(p) = 'a'", "s > 5"),
]


@st.composite
def draw_comparison(draw):
    column = draw(st.sampled_from(["p", "k", "day", "note"]))
    literals = st.sampled_from(LITERALS[column])
    return draw(st.sampled_from(COMPARISONS)).format(draw(literals), draw(literals), column=column)


PREDICATES = st.recursive(
    draw_comparison() | st.sampled_from(OTHER_PREDICATES),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(["NOT ({})", "({}) AND ({})", "({}) OR ({})", "({}) IS NOT TRUE"]),
        inner,
        inner,
    ),
    max_leaves=3,
)


def create_frame(keys):
    """Two cases, one of each class, for each tuple of `keys`, and for one that gives every column its type."""
    keys = pl.DataFrame([*keys, ("a", 7, DAYS[1], "a")], SCHEMA, orient="row")
    return pl.concat([keys, keys]).with_columns(
        y=(pl.int_range(pl.len()) < keys.height).cast(pl.Int64), s=(pl.int_range(pl.len()) * 7 % 11).cast(pl.Float64)
    )


def write_hive(directory, frame, columns, include_key=False):
    for values, partition in frame.partition_by(columns, as_dict=True, include_key=include_key).items():
        names = ["__HIVE_DEFAULT_PARTITION__" if value is None else quote(str(value), safe="") for value in values]
        partition.write_parquet(
            Path(directory, *map("{}={}".format, columns, names, strict=True), "0.parquet"), mkdir=True
        )
    return directory


def write_iceberg(directory, frame, columns):
    """The second half of the rows is added after the partition spec has gained a transform.

    The library cannot write transformed partitions without an optional package, but it can register their files.
    """
    Path("catalogue.db").unlink(missing_ok=True)
    table = Iceberg(directory, frame.head(frame.height // 2), partition=columns[0])
    with table.table.update_spec() as spec:
        for column in columns[1:]:
            spec.add_field(column, {"p": "truncate[1]", "k": "truncate[10]", "day": "month"}[column])
    partitions = frame.tail(frame.height // 2).partition_by(columns)
    paths = [f"{table.uri}/data/{index}.parquet" for index in range(len(partitions))]
    for partition, path in zip(partitions, paths, strict=True):
        pq.write_table(convert_to_arrow(partition), path)
    table.table.add_files(paths)
    table.write_version_hint()
    return table.uri


def write_row_groups(directory, frame, columns):
    pq.write_table(convert_to_arrow(frame.sort(columns)), f"{directory}/0.parquet", row_group_size=2)
    return directory


WRITERS = {
    "hive": write_hive,
    "hive_with_stored_keys": lambda *arguments: write_hive(*arguments, include_key=True),
    "delta": lambda *arguments: Delta(*arguments).uri,
    "iceberg": write_iceberg,
    "row_groups": write_row_groups,
}


@pytest.mark.parametrize("layout", WRITERS)
@settings(max_examples=15)
@given(
    keys=st.lists(st.tuples(*map(st.sampled_from, VALUES.values())), min_size=4, max_size=8),
    columns=st.lists(st.sampled_from(["p", "k", "day"]), min_size=1, max_size=2, unique=True),
    predicates=st.lists(PREDICATES, min_size=4, max_size=4),
)
def test_partitioned_source_keeps_the_rows_of_an_unpartitioned_file(layout, keys, columns, predicates):
    frame = create_frame(keys)
    source = WRITERS[layout](tempfile.mkdtemp(dir=Path.cwd()), frame, columns)
    if "p" in columns and layout.startswith(("hive", "delta")):  # both define the partition value '' as null
        frame = frame.with_columns(pl.col("p").replace("", None))
    frame.write_parquet("unpartitioned.parquet")
    for where in predicates:
        with duckdb.connect() as connection:
            is_kept = connection.sql(f"SELECT coalesce({where}, false) FROM 'unpartitioned.parquet'").pl().to_series()
        expected = frame.filter(is_kept)
        if expected["y"].n_unique() < 2:
            with pytest.raises(rocaudit.InputError):
                rocaudit.auc(source, **DEFAULT_COLUMNS, where=where)
            continue
        actual = get_row(rocaudit.auc(source, **DEFAULT_COLUMNS, where=where))
        assert (actual["n"], actual["n_filtered"]) == (expected.height, frame.height - expected.height), where
        positives, negatives = (expected.filter(y=label)["s"] for label in (1, 0))
        wins = sum((high > low) + (high == low) / 2 for high in positives for low in negatives)
        assert actual["auc"] == pytest.approx(wins / len(positives) / len(negatives)), where


@pytest.mark.parametrize(
    ("where", "row_count"), [("p IS DISTINCT FROM 'b'", 2000), ("p IS NULL", 1000), ("p IS NOT NULL", 2000)]
)
def test_empty_delta_partition_value_is_null(where, row_count):
    frame = pl.concat(make_class_frame(range(500), range(500)).with_columns(p=pl.lit(key)) for key in ("a", "b", ""))
    deltalake.write_deltalake("table", convert_to_arrow(frame), partition_by="p")
    assert rocaudit.auc("table", **DEFAULT_COLUMNS, where=where).select("n", "n_filtered").row(0) == (
        row_count,
        3000 - row_count,
    )


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
@pytest.mark.parametrize(("value", "predicate"), [("B", "p = 'B'"), (None, "p IS NULL"), ("c", "p = 'c'")])
def test_stored_key_that_contradicts_a_skipped_directory_is_read(suffix, value, predicate):
    for key, values in {"a": ["a", "a"], "b": ["b", value]}.items():
        Path(f"table/p={key}").mkdir(parents=True)
        getattr(make_class_frame([2], [1], p=values), f"write_{suffix}")(f"table/p={key}/0.{suffix}")
    assert get_row(rocaudit.auc("table", **DEFAULT_COLUMNS, where=f"p = 'a' OR {predicate}"))["n"] == 3

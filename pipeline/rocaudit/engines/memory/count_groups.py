"""The in-memory equivalent of `sql/count_groups.sql`."""

import math
from collections.abc import Iterator, Sequence

import polars as pl

from rocaudit.engines.memory.table import ColumnTable
from rocaudit.limits import MAX_EXACT_INTEGER
from rocaudit.sources.fields import FILTER_COLUMN, Field

_PARTITION_ROWS = 1 << 20  # bounds the hash table when nearly every key is distinct


def aggregate_counts(table: ColumnTable, keys: Sequence[Field], counts: Sequence[Field]) -> Iterator[pl.DataFrame]:
    """Implement `Engine.aggregate_counts`. Identity columns align with the others only until `table` is reordered."""
    identities = table.get_identities()
    rows = pl.DataFrame(
        [
            identities[field.alias] if field.is_identity else pl.Series(field.alias, table.columns[field.alias])
            for field in dict.fromkeys([*keys, *counts])
        ]
    ).lazy()
    if FILTER_COLUMN in table.columns:
        rows = rows.filter(pl.Series(table.columns[FILTER_COLUMN]))
    columns = [pl.col(field.alias) for field in counts]
    row_size = pl.sum_horizontal(columns)
    rows = rows.fill_nan(None).filter(
        row_size > 0, *(column.is_between(0, MAX_EXACT_INTEGER) & (column == column.floor()) for column in columns)
    )
    statistics = [
        statistic
        for column in columns
        for statistic in (
            column.sum().name.suffix("_sum"),
            column.max().name.suffix("_max"),
            pl.when(column > 0).then(column).min().name.suffix("_min"),
            (column * column).sum().name.suffix("_squares"),
        )
    ]
    statistics += [
        row_size.min().alias("min_row_size"),
        row_size.max().alias("max_row_size"),
        pl.len().cast(pl.Int64).alias("row_count"),
    ]
    if not keys:
        yield rows.select(statistics).filter(pl.col("row_count") > 0).collect()
        return
    key_aliases = [field.alias for field in keys]
    partition_count = math.ceil(table.row_count / _PARTITION_ROWS)
    partitions = pl.col(key_aliases[0]).hash() % partition_count
    for index in range(partition_count):
        yield rows.filter(partitions == index).group_by(key_aliases).agg(statistics).collect()

"""Small-cell suppression by allowlist. The schemas say what each table may show; this module names no table.

A cell with fewer than `min_cell` cases shows only the columns that are declared as keys or sizes. A complementary cell
is one that loses its additive columns too, so that a total less its visible parts covers at least `min_cell` cases.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from rocaudit.checks.band_merging import assign_merge_groups, get_segment_ids
from rocaudit.engines.aggregates import Array
from rocaudit.results.columns import IS_OVERALL, KEY_COLUMNS
from rocaudit.results.schema import CellRule, Column, Disclosure, TablesByName, TableSchema

type Schemas = Mapping[str, TableSchema]

_SUPPRESSED_DISCLOSURES = (Disclosure.SCORE, Disclosure.OUTCOME)
_SEGMENT_VALUE_PATTERN = r"(?s)(?:^|\|)(?:\\.|[^|\\])*"


class Partition(NamedTuple):
    """Cells that add up to totals. Both arrays have an element for each cell, and -1 where it has none."""

    group_ids: Array
    total_indices: Array


def suppress_small_cells(tables: TablesByName, schemas: Schemas, min_cell: int) -> dict[str, pl.DataFrame]:
    """Return the tables as they may be stored."""
    return _suppress_tables(tables, schemas, min_cell, is_stored=True)


def coarsen_baseline(tables: TablesByName, schemas: Schemas, min_cell: int) -> dict[str, pl.DataFrame]:
    """Return a baseline's tables with the segments and bands of a stored run, and every other count exact."""
    return _suppress_tables(tables, schemas, min_cell, is_stored=False)


def list_small_cells(tables: TablesByName, schemas: Schemas, min_cell: int) -> pl.DataFrame:
    """Return the `KEY_COLUMNS` and the `cell` name of each small cell. A small segment has a null `cell`."""
    no_cell = pl.lit(None, pl.String)
    parts = [
        segments.filter("is_small").select(*KEY_COLUMNS, cell=no_cell)
        for segments in _classify_segments(tables, schemas, min_cell).values()
    ]
    for name, table in tables.items():
        for rule in schemas[name].cell_rules if name in schemas else ():
            if len(rule.cell_keys) == 1 and not rule.group_keys:
                small_rows = table.filter(rule.case_count.is_between(1, min_cell - 1))
                parts.append(small_rows.select(*KEY_COLUMNS, cell=rule.cell_keys[0]).drop_nulls("cell"))
    return pl.concat(parts).unique()


def _classify_segments(tables: TablesByName, schemas: Schemas, min_cell: int) -> dict[Disclosure, pl.DataFrame]:
    """Return each segment's `case_count`, `is_small` and `is_suppressed`, for each disclosure that has a size."""
    segments = {}
    for name, table in tables.items():
        if name in schemas and (segment_size := schemas[name].segment_size):
            disclosure, size_column = segment_size
            cells = table.select(*KEY_COLUMNS, case_count=size_column).unique(
                KEY_COLUMNS, keep="first", maintain_order=True
            )
            cells = cells.with_columns(is_small=~IS_OVERALL & pl.col("case_count").is_between(1, min_cell - 1))
            is_suppressed = _add_complements(cells, cells["is_small"], _partition_by_segment(cells, ()), min_cell)
            segments[disclosure] = cells.with_columns(is_suppressed=is_suppressed)
    if Disclosure.SCORE in segments:
        segments.setdefault(Disclosure.OUTCOME, segments[Disclosure.SCORE])
    return segments


def _suppress_tables(tables: TablesByName, schemas: Schemas, min_cell: int, is_stored: bool) -> dict[str, pl.DataFrame]:
    if min_cell == 1:
        return dict(tables)
    segments = _classify_segments(tables, schemas, min_cell)
    suppressed = dict(tables)
    for name, table in tables.items():
        schema = schemas.get(name) or TableSchema(name=name, columns=(), is_detail=pl.lit(True))
        if not set(KEY_COLUMNS) <= set(table.columns):
            _validate_unsegmented_table(table, schema)
        elif segments and table.height:
            suppressed[name] = _suppress_table(table, schema, segments, min_cell, is_stored)
    return suppressed


def _validate_unsegmented_table(table: pl.DataFrame, schema: TableSchema) -> None:
    """Raise ValueError unless `table` has only keys and sizes. Without `KEY_COLUMNS`, its small cells are unknown."""
    if columns := [column.name for column in _get_suppressible_columns(table, schema)]:
        raise ValueError(f"Table {schema.name!r} needs the columns {KEY_COLUMNS} so that {columns} can be suppressed.")


def _suppress_table(
    table: pl.DataFrame,
    schema: TableSchema,
    segments: Mapping[Disclosure, pl.DataFrame],
    min_cell: int,
    is_stored: bool,
) -> pl.DataFrame:
    def join_segments(rows: pl.DataFrame, disclosure: Disclosure) -> pl.DataFrame:
        joined = rows.select(KEY_COLUMNS).join(
            segments[disclosure], KEY_COLUMNS, "left", nulls_equal=True, maintain_order="left"
        )
        return joined.with_columns(pl.col("is_small", "is_suppressed").fill_null(False))

    if schema.merge_bands:
        table = schema.merge_bands(table, join_segments(table, schema.detail_disclosure)["case_count"], min_cell)
    states = {disclosure: join_segments(table, disclosure) for disclosure in _SUPPRESSED_DISCLOSURES}
    is_small = {disclosure: state["is_small"] for disclosure, state in states.items()}
    is_small[Disclosure.OUTCOME] |= is_small[Disclosure.SCORE]
    is_suppressed = {
        disclosure: is_small[disclosure] | (state["is_suppressed"] & is_stored) for disclosure, state in states.items()
    }

    suppressible_columns = _get_suppressible_columns(table, schema)
    masks = {
        column.name: (is_suppressed if column.is_additive else is_small)[column.disclosure]
        for column in suppressible_columns
    }
    for rule in schema.cell_rules if is_stored else ():
        columns = [column for column in suppressible_columns if _is_covered(column, rule, schema)]
        if columns:
            is_small_cell, is_masked = _apply_rule(table, rule, is_suppressed[columns[0].disclosure], min_cell)
            for column in columns:
                masks[column.name] |= is_masked if column.is_additive else is_small_cell
                if extend_mask := rule.dependent_columns.get(column.name):
                    marked = table.select(KEY_COLUMNS).with_columns(is_masked=is_masked)
                    masks[column.name] |= marked.select(extend_mask(pl.col("is_masked")).over(KEY_COLUMNS)).to_series()

    visible = table.with_columns(pl.when(~mask).then(name).alias(name) for name, mask in masks.items() if mask.any())
    if schema.is_detail is not None:
        loses_details = (is_suppressed if schema.is_detail_additive else is_small)[schema.detail_disclosure]
        is_kept = ~(_evaluate_mask(table, schema.is_detail) & loses_details)
        table, visible = table.filter(is_kept), visible.filter(is_kept)
        is_suppressed[Disclosure.OUTCOME] = is_suppressed[Disclosure.OUTCOME].filter(is_kept)
    if schema.add_pooled_rows and is_stored:
        # A suppressed segment has no pooled rows, as they would be its totals.
        source = table.with_columns(pl.when(~is_suppressed[Disclosure.OUTCOME]).then(pl.col(list(masks))).name.keep())
        return schema.add_pooled_rows(source, visible)
    return visible


def _get_suppressible_columns(table: pl.DataFrame, schema: TableSchema) -> list[Column]:
    """Return the columns that a small cell may not show, which include every undeclared one."""
    columns = [
        schema.get_column(name) or Column(name, type(dtype), Disclosure.OUTCOME)
        for name, dtype in table.schema.items()
        if name not in KEY_COLUMNS
    ]
    return [column for column in columns if column.disclosure in _SUPPRESSED_DISCLOSURES]


def _is_covered(column: Column, rule: CellRule, schema: TableSchema) -> bool:
    if rule.columns:
        return column.name in rule.columns
    return not any(column.name in other_rule.columns for other_rule in schema.cell_rules)


def _evaluate_mask(table: pl.DataFrame, expression: pl.Expr) -> pl.Series:
    return table.with_columns(result=expression)["result"].fill_null(False)


def _apply_rule(
    table: pl.DataFrame, rule: CellRule, is_segment_suppressed: pl.Series, min_cell: int
) -> tuple[pl.Series, pl.Series]:
    """Return, for each row, whether its cell is small, and whether it is small or complementary."""
    keys = [*KEY_COLUMNS, *rule.group_keys, *rule.cell_keys]
    is_cell = pl.any_horizontal(pl.col(rule.cell_keys).is_not_null()) if rule.cell_keys else pl.lit(True)
    rows = table.with_columns(
        case_count=pl.when(is_cell).then(rule.case_count).fill_null(0),
        is_quantile_band=pl.lit(False) if rule.is_quantile_band is None else rule.is_quantile_band.fill_null(False),
        is_segment_suppressed=is_segment_suppressed,
    ).with_columns(is_small=pl.col("case_count").is_between(1, min_cell - 1))
    if not (rows["is_small"].any() or is_segment_suppressed.any()):
        return rows["is_small"], rows["is_small"]

    cells = rows.filter(is_cell).select(*keys, "case_count", "is_small", "is_quantile_band", "is_segment_suppressed")
    cells = cells.unique(keys, keep="first", maintain_order=True)
    if cells.is_empty():
        return rows["is_small"], rows["is_small"]
    is_masked = cells["is_small"] | cells["is_segment_suppressed"]
    if cells["is_quantile_band"].any():
        group_ids = assign_merge_groups(get_segment_ids(cells), cells["case_count"].to_numpy(), min_cell)
        is_masked |= cells["is_quantile_band"] & pl.Series(np.bincount(group_ids)[group_ids] > 1)

    is_shared = ~cells["is_quantile_band"].to_numpy()
    partitions = [
        Partition(np.where(is_shared, group_ids, -1), total_indices)
        for group_ids, total_indices in _partition_by_segment(cells, (*rule.group_keys, *rule.cell_keys))
    ]
    if rule.cell_keys:
        partitions.insert(
            0, Partition(_number_groups(cells, [*KEY_COLUMNS, *rule.group_keys]), np.full(cells.height, -1))
        )
    cells = cells.select(*keys, is_masked=_add_complements(cells, is_masked, partitions, min_cell))
    joined = rows.select(keys).join(cells, keys, "left", nulls_equal=True, maintain_order="left")
    return rows["is_small"], joined["is_masked"].fill_null(False)


def _number_groups(cells: pl.DataFrame, keys: Sequence[str]) -> Array:
    indexed = cells.select(keys).with_row_index("row_index")
    return indexed.select(pl.col("row_index").first().over(keys).cast(pl.Int64)).to_series().to_numpy()


def _partition_by_segment(cells: pl.DataFrame, other_keys: Sequence[str]) -> Iterator[Partition]:
    """Yield how segments add up to the overall row, and crossed segments to those of a coarser breakdown."""
    keys = [*KEY_COLUMNS, *other_keys]
    totals = cells.select(keys).with_row_index("total_index")

    def build_partition(is_part: pl.Expr, total_by: str | None, total_segment: pl.Expr) -> Partition:
        parts = cells.select(
            *(key for key in keys if key not in ("by", "segment")),
            by=pl.lit(total_by, pl.String),
            segment=total_segment,
            part_by="by",
            is_part=is_part.fill_null(False),
        ).join(totals, keys, "left", nulls_equal=True, maintain_order="left")
        group_ids = np.where(parts["is_part"], _number_groups(parts, [*keys, "part_by"]), -1)
        return Partition(group_ids, parts["total_index"].cast(pl.Int64).fill_null(-1).to_numpy())

    yield build_partition(~IS_OVERALL, None, pl.lit(None, pl.String))
    breakdowns = {name: name.split(",") for name in cells["by"].drop_nulls().unique(maintain_order=True)}
    for fine_name, fine_keys in breakdowns.items():
        for coarse_name, coarse_keys in breakdowns.items():
            if set(coarse_keys) < set(fine_keys):
                values = pl.col("segment").str.extract_all(_SEGMENT_VALUE_PATTERN)
                selected = [
                    values.list.get(fine_keys.index(key), null_on_oob=True).str.strip_prefix("|") for key in coarse_keys
                ]
                total_segment = pl.concat_str(selected, separator="|")
                if len(coarse_keys) == 1:  # a segment of one key is not escaped
                    total_segment = total_segment.str.replace_all(r"\\(.)", "$1").replace("", None)
                yield build_partition(pl.col("by") == fine_name, coarse_name, total_segment)


def _add_complements(
    cells: pl.DataFrame, is_masked: pl.Series, partitions: Iterator[Partition] | Sequence[Partition], min_cell: int
) -> pl.Series:
    """Mask each group's smallest visible cell, until every group with a masked cell or total hides `min_cell` cases."""
    if not is_masked.any():
        return is_masked
    mask, case_counts = is_masked.to_numpy().copy(), cells["case_count"].to_numpy()
    by_size = np.argsort(case_counts, kind="stable")
    by_size = by_size[case_counts[by_size] > 0]
    memberships = [(by_size[partition.group_ids[by_size] >= 0], partition) for partition in partitions]
    previous_count = -1
    while previous_count != (previous_count := mask.sum()):
        for members, partition in memberships:
            group_ids, total_indices = partition.group_ids[members], partition.total_indices[members]
            hidden_counts = np.bincount(group_ids, case_counts[members] * mask[members])[group_ids]
            is_total_masked = (total_indices >= 0) & mask[total_indices]
            is_candidate = ~mask[members] & (hidden_counts < min_cell) & ((hidden_counts > 0) | is_total_masked)
            _, first_indices = np.unique(group_ids[is_candidate], return_index=True)
            mask[members[is_candidate][first_indices]] = True
    return pl.Series(mask)

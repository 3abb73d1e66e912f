"""Convert the segment names of a stored run to the current ones. Earlier releases did not normalize them."""

import polars as pl

lazy from rocaudit.dataset.segments import canonicalize_segment_names


def migrate_segment_names(table: pl.DataFrame) -> pl.DataFrame:
    """Return `table` with each `segment` named as in a new run. Distinct stored names may become equal."""
    if "by" not in table or "segment" not in table:
        return table
    names = table["segment"].cast(pl.String)
    is_crossed = table["by"].cast(pl.String).str.contains(",", literal=True).fill_null(False)
    migrated_names = canonicalize_segment_names(names, is_crossed=False)
    if is_crossed.any():
        migrated_names = canonicalize_segment_names(names, is_crossed=True).zip_with(is_crossed, migrated_names)
    return table.with_columns(segment=migrated_names)

"""The extra key columns that an engine loads for a table of counts, so that subtotals can be grouped by any of them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from rocaudit.config.names import normalize_name
from rocaudit.sources.base import Source, StorageType
from rocaudit.sources.databases.base import SqlSource
from rocaudit.sources.fields import Field, is_text
from rocaudit.sources.parsing.normalization import cast_to_string

MAX_KEY_COLUMNS = 8


class TotalRowKeys:
    """Candidate key columns of `source`. There are none unless `plan_fields` includes a count."""

    def __init__(self, source: Source, plan_fields: Sequence[Field]) -> None:
        has_counts = any(field.kind == "count" for field in plan_fields)
        names = _select_key_columns(source, plan_fields) if has_counts else []
        self.columns = [Field(name, "id", f"total_key_{index}") for index, name in enumerate(names)]
        self.stored_fields = [replace(field, kind="stored") for field in self.columns]
        self._files = source.get_concatenated_files() if has_counts else []
        self.file_index = Field("file", "id", "total_key_file") if len(self._files) > 1 else None
        self.engine_fields = [*self.columns, *filter(None, [self.file_index])]

    def convert_keys(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Replace the `stored_fields` of `batch` with trimmed strings, in which a blank is null."""
        return batch.with_columns(_convert_to_strings(batch[field.alias]) for field in self.columns)

    def convert_batches(self, batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """Yield `batches` with the `engine_fields`."""
        stop = 0
        file_bounds = [0]
        for batch in map(self.convert_keys, batches):
            if not self.file_index:
                yield batch
                continue
            start, stop = stop, stop + batch.height
            # A text file's row count is None until its last batch has been read.
            while file_bounds[-1] < stop and len(file_bounds) < len(self._files):
                row_count = self._files[len(file_bounds) - 1].row_count
                if row_count is None:
                    break
                file_bounds.append(file_bounds[-1] + row_count)
            indices = np.searchsorted(file_bounds, np.arange(start, stop), side="right")
            yield batch.with_columns(pl.Series(self.file_index.alias, indices, pl.UInt32))


def _select_key_columns(source: Source, plan_fields: Sequence[Field]) -> list[str]:
    """Return up to MAX_KEY_COLUMNS names in source order, preferring grades and segment keys, and then text."""
    value_columns = {
        normalize_name(field.column) for field in plan_fields if field.kind in ("count", "number", "label")
    }
    category_columns = {normalize_name(field.column) for field in plan_fields if field.is_category}
    names = [name for name in source.columns if name.strip() and normalize_name(name) not in value_columns]
    for table in (source, *source.get_concatenated_files()):
        occurrences = Counter(map(normalize_name, table.columns))
        names = [name for name in names if occurrences[normalize_name(name)] == 1]
        storage_types = _get_storage_types(table, names)
        names = [name for name in names if storage_types.get(name) in (None, StorageType.TEXT, StorageType.SCALAR)]
    preferred = sorted(
        names,
        key=lambda name: (normalize_name(name) not in category_columns, storage_types.get(name) != StorageType.TEXT),
    )
    return sorted(preferred[:MAX_KEY_COLUMNS], key=names.index)


def _get_storage_types(source: Source, names: Sequence[str]) -> dict[str, StorageType]:
    if not isinstance(source, SqlSource):
        return dict(source.get_storage_types())
    types = {name: source.get_dtype(Field(name, "stored", name)) for name in names}
    return {name: _classify_type(dtype) for name, dtype in types.items()}


def _classify_type(dtype: pl.DataType) -> StorageType:
    if is_text(dtype):
        return StorageType.TEXT
    return (
        StorageType.SCALAR
        if dtype.is_numeric() or dtype in (pl.Boolean, pl.Date, pl.Datetime)
        else StorageType.UNSUPPORTED
    )


def _convert_to_strings(values: pl.Series) -> pl.Series:
    if _classify_type(values.dtype) is StorageType.UNSUPPORTED:
        return pl.Series(values.name, dtype=pl.String).extend_constant(None, len(values))
    if values.dtype.is_temporal():
        # polars cannot format a date outside the calendar, such as infinity.
        values = pl.select(pl.when(values.dt.year().is_between(1, 9999)).then(values)).to_series()
    return cast_to_string(values).str.strip_chars().replace("", None).alias(values.name)

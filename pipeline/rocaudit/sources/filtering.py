"""Apply --where to files and frames. DuckDB computes only a row mask; the values come from the source's reader."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import duckdb
import numpy as np
import polars as pl

from rocaudit.sources import staging
from rocaudit.sources.base import FilterMaskProvider, Source, StorageType
from rocaudit.sources.databases.duckdb import restrict_file_access, translate_errors, translate_resource_errors
from rocaudit.sources.fields import Field
from rocaudit.sources.files.file_set import FileSet
from rocaudit.sources.files.file_source import FileSource
from rocaudit.sources.nested import is_nested_in
from rocaudit.storage.stored_file import StoredFile, make_changed_error


class FilteredSource(Source):
    def __init__(
        self, connection: duckdb.DuckDBPyConnection, where: str, sources: Sequence[Source], temporary_directory: Path
    ) -> None:
        """`sources[0]` is the table `source`. The others are already staged as views, for subqueries in `where`."""
        self._connection, self._where, self._sources, self._temporary_directory = (
            connection,
            where,
            sources,
            temporary_directory,
        )
        self._source = sources[0]
        self.name, self.columns, self.read_options = self._source.name, self._source.columns, self._source.read_options
        self._condition_columns = staging.select_referenced_columns(self._source, where)
        self._is_access_restricted = False
        self._mask = self._evaluate_filter(self._source) if self._source.is_ordered else None

    def _evaluate_filter(self, source: Source) -> _RowMask:
        numbered_rows = "(SELECT *, row_number() OVER () - 1 AS rocaudit_row FROM source) source"
        with translate_resource_errors():
            staging.stage_source(
                self._connection, "source", source, self._condition_columns, self._where, self._temporary_directory
            )
        if not self._is_access_restricted:
            restrict_file_access(self._connection, self._temporary_directory, self._sources)
            self._is_access_restricted = True
        with translate_errors(self.name):
            ((row_count,),) = self._connection.sql("SELECT count(*) FROM source").fetchall()
            mask = _RowMask(row_count)
            matching_rows = self._connection.sql(f"SELECT rocaudit_row FROM {numbered_rows} WHERE (\n{self._where}\n)")
            for batch in matching_rows.to_arrow_reader():
                mask.set_rows(pl.Series(batch.column(0)).to_numpy())
        self.row_count = row_count
        return mask

    def read_batches(self, fields: Sequence[Field]) -> Iterator[pl.DataFrame]:
        return self._source.read_batches(fields)

    def read_fields(
        self, fields: Sequence[Field], mask_provider: FilterMaskProvider | None = None
    ) -> Iterator[pl.DataFrame]:
        source, mask = self._source, self._mask
        if mask is None:
            source = self._copy_columns(fields)
            mask = self._evaluate_filter(source)
        row_offset = 0

        def take_mask(row_count: int) -> pl.Series:
            nonlocal row_offset
            start, row_offset = row_offset, row_offset + row_count
            if row_offset > mask.row_count:
                raise make_changed_error(self.name)
            return mask.slice_mask(start, row_offset)

        yield from source.read_fields(fields, take_mask)
        if row_offset != mask.row_count:
            raise make_changed_error(self.name)

    def _copy_columns(self, fields: Sequence[Field]) -> FileSet:
        """Copy `fields` and the columns in the condition to Parquet, so that the mask and the values share a row
        order.
        """
        names = list(
            dict.fromkeys([*self._condition_columns, *(self.resolve_column(field.column) for field in fields)])
        )
        structs = set(names).intersection(self.get_struct_columns())
        names = [name for name in names if not is_nested_in(name, structs)]  # the copy of a struct has its fields
        with translate_resource_errors():
            batches = self._source.read_batches([Field(name, "stored", name) for name in names])
            paths = staging.write_parquet_files(batches, names, self._temporary_directory)
        copy = FileSet(
            [FileSource(StoredFile.from_local_path(path, self.name), self.read_options) for path in paths],
            self.name,
            self.read_options,
        )
        copy.forces_type_inference, copy.all_partition_keys = True, self._source.all_partition_keys
        copy.string_columns = self._source.get_string_columns()
        return copy

    def get_column_index(self, name: str) -> int:
        return self._source.get_column_index(name)

    def get_storage_types(self) -> Mapping[str, StorageType]:
        return self._source.get_storage_types()

    def locate_row(self, row_index: int) -> str | None:
        return self._source.locate_row(row_index)

    def get_concatenated_files(self) -> Sequence[Source]:
        return self._source.get_concatenated_files()

    def list_files(self) -> list[tuple[Path, Source]]:
        return [file for source in self._sources for file in source.list_files()]


class _RowMask:
    """A boolean mask stored as one bit per row."""

    def __init__(self, row_count: int) -> None:
        self.row_count = row_count
        self._bits = np.zeros(row_count // 8 + 1, np.uint8)

    def set_rows(self, row_indices: np.ndarray) -> None:
        byte_indices, bit_indices = row_indices >> 3, row_indices.astype(np.uint8) & 7
        np.add.at(self._bits, byte_indices, np.uint8(128) >> bit_indices)

    def slice_mask(self, start: int, stop: int) -> pl.Series:
        bits = np.unpackbits(self._bits[start // 8 : stop // 8 + 1])
        return pl.Series(bits[start % 8 :][: stop - start].view(bool))

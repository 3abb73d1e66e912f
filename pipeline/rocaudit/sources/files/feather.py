"""Read the Arrow IPC file format (Feather version 2) and stream format."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.ipc

from rocaudit.errors import InputError
from rocaudit.sources.arrow import ArrowSource
from rocaudit.sources.base import ReadOptions
from rocaudit.sources.fields import Field
from rocaudit.storage.stored_file import StoredFile


class FeatherFile(ArrowSource):
    def __init__(self, file: StoredFile, read_options: ReadOptions) -> None:
        self.name, self.read_options, self._file = file.name, read_options, file
        with self._open_reader([]) as reader:
            self.schema = reader.schema

    def read_batches(self, fields: Sequence[Field]) -> Iterator[pl.DataFrame]:
        with self._open_reader(sorted({self.get_column_path(field).root_index for field in fields})) as reader:
            batches = reader
            if isinstance(reader, pyarrow.ipc.RecordBatchFileReader):
                batches = map(reader.get_batch, range(reader.num_record_batches))
            for batch in batches:
                # Arrow uses the buffers without checking them, so a corrupt offset would read out of bounds.
                batch.validate(full=True)
                yield self.convert_batch(batch, fields)

    @contextmanager
    def _open_reader(self, column_indices: list[int]) -> Iterator[Any]:
        """Open a reader for the columns at `column_indices`, or for all columns if it is empty."""
        options = pyarrow.ipc.IpcReadOptions(included_fields=column_indices, use_threads=False)
        try:
            with self._file.open() as stream:
                is_file = stream.read(6) == b"ARROW1"
                stream.seek(0)
                opener = pyarrow.ipc.open_file if is_file else pyarrow.ipc.open_stream
                yield opener(stream, options=options)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{self.name}: this Feather file is damaged or unfinished ({error}).") from None

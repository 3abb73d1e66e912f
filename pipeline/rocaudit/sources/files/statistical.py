"""Read SAS, Stata and SPSS files. Value labels such as 1 = "bad" are not applied."""

import io
import os
import re
from collections.abc import Iterator, Sequence
from typing import IO, Any

import polars as pl

from rocaudit.errors import InputError, require_extra
from rocaudit.sources.base import ReadOptions, Source
from rocaudit.sources.fields import Field
from rocaudit.sources.files.statistical_dates import find_date_converter
from rocaudit.sources.files.text_file import ENCODING_HINT
from rocaudit.sources.python_values import build_series
from rocaudit.storage.stored_file import StoredFile

BATCH_ROWS = 1 << 19
_TRANSPORT_RECORD_BYTES = 80
_FORMAT_NAMES = {"sas7bdat": "SAS", "xpt": "SAS transport", "dta": "Stata", "sav": "SPSS"}
# The release field of a .sas7bdat header starts at byte 216, plus up to 8 bytes of alignment padding.
_RELEASE_LETTER = re.compile(rb".{216}(?:.{4}){0,2}\d\.\d{4}([A-Z])\d", re.DOTALL)
_HEADER_BYTES = 232


class StatisticalFile(Source):
    def __init__(self, file: StoredFile, file_format: str, read_options: ReadOptions) -> None:
        self.name, self.read_options, self._file, self._file_format = file.name, read_options, file, file_format
        if file_format == "xpt" and file.size % _TRANSPORT_RECORD_BYTES:
            # This format stores no row count, so only the file size shows truncation.
            raise InputError(f"{self.name}: this SAS transport file is truncated.")
        _, metadata = self._read_file(metadataonly=True)
        self.columns = list(metadata.column_names)
        self.row_count = metadata.number_rows
        self._types = metadata.readstat_variable_types
        self._display_formats = metadata.original_variable_types

    def read_batches(self, fields: Sequence[Field]) -> Iterator[pl.DataFrame]:
        names = {field.alias: self.resolve_column(field.column) for field in fields}
        column_names = list(dict.fromkeys(names.values()))
        row_offset = 0
        while True:
            cells, _ = self._read_file(
                usecols=column_names, row_offset=row_offset, row_limit=BATCH_ROWS, disable_datetime_conversion=True
            )
            batch = pl.DataFrame({alias: self._convert_column(name, cells[name]) for alias, name in names.items()})
            yield batch
            row_offset += batch.height
            if batch.height < BATCH_ROWS or row_offset == self.row_count:
                break
        if self.row_count not in (None, row_offset):
            raise InputError(
                f"{self.name}: this file is truncated. It has {row_offset:,} of its {self.row_count:,} rows."
            )

    def _convert_column(self, name: str, cells: Any) -> pl.Series:
        values = build_series(list(cells))
        if self._types[name] != "string" and (
            convert := find_date_converter(self._file_format, self._display_formats[name])
        ):
            return values.to_frame("value").select(convert(pl.col("value").cast(pl.Float64).fill_nan(None))).to_series()
        # pyreadstat widens Stata's 4-byte floats, which would format 0.1 as 0.10000000149.
        return values.cast(pl.Float32) if self._types[name] == "float" and values.dtype.is_float() else values

    def _read_file(self, **options: Any) -> Any:
        with require_extra("sas", f"{self.name} is a {_FORMAT_NAMES[self._file_format]} file, which"):
            import pyreadstat

        read = getattr(pyreadstat, "read_xport" if self._file_format == "xpt" else f"read_{self._file_format}")
        try:
            with self._file.open() as stream:
                content = (
                    io.BufferedReader(NormalizedReleaseStream(stream)) if self._file_format == "sas7bdat" else stream
                )
                return read(content, output_format="dict", encoding=self.read_options.encoding, **options)
        except UnicodeError:
            raise InputError(t"{self.name}: its text is not in the encoding that it states. {ENCODING_HINT}") from None
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError, ValueError) as error:
            raise InputError(
                f"{self.name}: this {_FORMAT_NAMES[self._file_format]} file cannot be read ({error}). "
                "It is truncated or altered, or uses a feature that the ReadStat library lacks. "
                "Export it again, or convert it to Parquet or CSV."
            ) from None


class NormalizedReleaseStream(io.RawIOBase):
    """A view of a .sas7bdat `stream` in which the release letter is M, as in a maintenance release.

    ReadStat rejects a release such as 9.0202B0 because of that letter alone.
    """

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        match = _RELEASE_LETTER.match(stream.read(_HEADER_BYTES))
        self._letter_offset = match.start(1) if match else -1
        stream.seek(0)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._stream.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        letter_index = self._letter_offset - self._stream.tell()
        content = self._stream.read(len(buffer))
        buffer[: len(content)] = content
        if 0 <= letter_index < len(content):
            buffer[letter_index] = ord("M")
        return len(content)

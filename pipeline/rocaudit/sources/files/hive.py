"""Treat Hive-style directories, such as day=2026-07-31/, as the partitions of a FileSet."""

from collections.abc import Sequence
from functools import partial

import polars as pl

from rocaudit.config.names import normalize_name
from rocaudit.errors import InputError, RunError
from rocaudit.sources.fields import Field, is_integer_backed, is_text
from rocaudit.sources.files.file_source import FileSource, map_files
from rocaudit.sources.parsing.normalization import cast_to_string
lazy from rocaudit.sources.files.parquet import ParquetFile


def collect_shared_keys(files: Sequence[FileSource]) -> pl.DataFrame:
    """Return a row for each of `files`, with a column for each partition key that all of them have."""
    first_keys = files[0].directory_keys
    if len(set(map(normalize_name, first_keys))) < len(first_keys):
        return pl.DataFrame()
    names = [name for name in first_keys if name and all(name in file.directory_keys for file in files)]
    return pl.DataFrame([pl.Series(name, [file.directory_keys[name] for file in files], pl.String) for name in names])


def reconcile_keys(files: Sequence[FileSource], keys: pl.DataFrame, is_kept: pl.Series) -> pl.DataFrame:
    """Cast `keys` to the types of same-named columns in the files, and drop those that a file contradicts.

    Some writers also store the key in the file, and --where then tests that column. The directory name can
    replace the column only if they are equal in every file.
    """
    sample_file = files[is_kept.arg_max() or 0] if is_kept.any() else next(filter(_can_open, files), files[0])
    stored_keys = [name for name in keys.columns if name not in sample_file.keys]
    # If `sample_file` stores no key, check only local Parquet files, whose footers are cheap to read.
    checked_files = [file for file in files if stored_keys or _read_footer(file)]
    for name in keys.columns:
        dtype = _find_common_type(sample_file, name) if name in stored_keys else pl.String()
        if dtype is None or (
            checked_files and any(map_files(checked_files, partial(_contradicts_directory, key=name)))
        ):
            keys = keys.drop(name)
        elif dtype == pl.Date:
            keys = keys.with_columns(pl.col(name).str.to_date("%F", strict=False))
        elif dtype.is_integer():
            keys = keys.with_columns(pl.col(name).cast(pl.Int64, strict=False))
    return keys


def get_footer_row_count(file: FileSource) -> int | None:
    footer = _read_footer(file)
    return footer.row_count if footer else None


def _find_common_type(file: FileSource, key: str) -> pl.DataType | None:
    """Return the type of the stored column `key` if all its values equal the directory's value, else None."""
    dtype = None
    for batch in file.reader.read_batches([Field(key, "stored", "key")]):
        values = batch["key"].unique()
        dtype = values.dtype
        if not (is_text(dtype) or is_integer_backed(dtype)) or cast_to_string(values).to_list() != [
            file.directory_keys[key]
        ]:
            return None
    return dtype


def _contradicts_directory(file: FileSource, key: str) -> bool:
    """Return whether `file` has a column `key` with any value other than its directory's."""
    if not _can_open(file) or key in file.keys or file.reader.row_count == 0:
        return False
    bounds = (
        file.reader.get_column_bounds(file.reader.resolve_column(key)) if isinstance(file.reader, ParquetFile) else None
    )
    if bounds and {None if value is None else str(value) for value in bounds} == {file.directory_keys[key]}:
        return False
    try:
        return _find_common_type(file, key) is None
    except InputError:  # a partly written file
        return False


def _read_footer(file: FileSource) -> ParquetFile | None:
    """Return the reader of a local Parquet file, else None. A remote footer costs requests, and text files have
    none.
    """
    stored_file = file.file
    if not stored_file.is_local or not stored_file.size or not stored_file.name.endswith((".parquet", ".parq", ".pq")):
        return None
    return file.reader if _can_open(file) and isinstance(file.reader, ParquetFile) else None


def _can_open(file: FileSource) -> bool:
    """Return whether `file` opens without error. A file in a pruned partition may be partly written."""
    try:
        return bool(file.file.size and file.reader)
    except InputError, RunError:
        return False

"""Stage files and frames as DuckDB views, with the types that rocaudit's readers give them.

DuckDB's own CSV reader infers types from the first rows, and can drop or round later ones.
"""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import duckdb
import polars as pl

from rocaudit.config.names import normalize_name
from rocaudit.errors import InputError, format_list
from rocaudit.sources.base import Source, StorageType, group_batches
from rocaudit.sources.databases.duckdb import render_parquet_scan, translate_errors
from rocaudit.sources.fields import Field
from rocaudit.sources.files.file_set import FileSet
from rocaudit.sources.files.parquet import ParquetFile
from rocaudit.sources.nested import is_nested_in
from rocaudit.sources.parsing.normalization import widen_float32
from rocaudit.sources.parsing.sql_typing import read_typed_for_sql
from rocaudit.sql_support.parsing import list_identifiers, quote_text

_MIN_FILE_ROWS = 1 << 17  # for a smaller file, DuckDB takes longer to open it than to read it
_MAX_SMALL_FILES = 50


def select_query_columns(source: Source) -> list[str]:
    """Return all columns, except unrequested ones that have an unsupported type or an ambiguous name."""
    storage_types = source.get_storage_types()
    columns = []
    for name, variants in _group_by_normalized_name(source).items():
        is_requested = name in source.read_options.requested_columns
        if is_requested and len(variants) > 1:
            raise _make_case_clash_error(source, variants)
        if is_requested or (
            len(variants) == 1 and storage_types.get(variants[0]) not in (StorageType.UNSUPPORTED, StorageType.STRUCT)
        ):
            columns.append(variants[0])
    return columns or source.columns[:1]


def select_referenced_columns(source: Source, sql: str) -> list[str]:
    """Return the columns that `sql` names. Among names that differ only in case, the exact match is used."""
    identifiers = list_identifiers(sql)
    by_name = _group_by_normalized_name(source)
    columns = []
    for name in sorted(by_name.keys() & set(map(normalize_name, identifiers))):
        variants = by_name[name]
        matches = variants if len(variants) == 1 else [column for column in variants if column in identifiers]
        if len(matches) != 1:
            raise _make_case_clash_error(source, variants)
        columns += matches
    # If `sql` names no column, one is still needed for the row count.
    requested_columns = [
        variants[0] for name, variants in by_name.items() if name in source.read_options.requested_columns
    ]
    return columns or (requested_columns + source.columns)[:1]


def _group_by_normalized_name(source: Source) -> dict[str, list[str]]:
    variants_by_name = defaultdict(list)
    for column in filter(None, source.columns):
        variants_by_name[normalize_name(column)].append(column)
    return variants_by_name


def _make_case_clash_error(source: Source, variants: list[str]) -> InputError:
    source.get_column_index(variants[0])  # raises its own error if the names are identical
    return InputError(
        f"{source.name}: SQL ignores letter case, so it cannot tell the columns {format_list(variants)} apart. "
        "Rename all but one."
    )


def stage_source(
    connection: duckdb.DuckDBPyConnection,
    name: str,
    source: Source,
    columns: list[str],
    sql: str,
    temporary_directory: Path,
) -> None:
    """Create the view `name` over `columns` of `source`, with the types that `sql` needs."""
    all_structs = source.get_struct_columns()
    structs = [column for column in all_structs if column in columns or is_nested_in(column, columns)]
    columns = list(dict.fromkeys([*columns, *(column for column in source.columns if is_nested_in(column, structs))]))
    has_nested_columns = any(is_nested_in(column, all_structs) for column in columns)
    is_plain = isinstance(source, FileSet) and _is_plain_parquet(source, columns)
    if isinstance(source, FileSet) and is_plain and not has_nested_columns and _can_duckdb_read(source, columns):
        paths, stored_names = [file.path for file in source.files], columns
    else:
        fields = [Field(column, "stored", f"c{index}") for index, column in enumerate(columns)]
        stored_names = [field.alias for field in fields]
        if source.needs_type_inference and not is_plain:
            paths = write_parquet_files(read_typed_for_sql(source, fields, sql), stored_names, temporary_directory)
        else:
            paths = write_parquet_files(source.read_batches(fields), stored_names, temporary_directory)
    # Parquet statistics omit NaN, so the optimiser would conclude that a column has none.
    connection.execute("SET disabled_optimizers = 'statistics_propagation'")
    scan = render_parquet_scan(paths)
    with translate_errors(source.name):
        types = connection.sql(f"SELECT {', '.join(map(quote_text, stored_names))} FROM {scan}").types
    names_in_sql = set(map(normalize_name, list_identifiers(sql)))
    expressions = {}
    for column, value, sql_type in zip(columns, map(quote_text, stored_names), types):
        if str(sql_type) == "FLOAT" and normalize_name(column) in names_in_sql:
            value = f"CAST(CAST({value} AS VARCHAR) AS DOUBLE)"  # as `normalization.widen_float32`
        if str(sql_type) in ("FLOAT", "DOUBLE"):
            # DuckDB orders NaN above every number, whereas the readers treat it as missing.
            value = f"CASE WHEN NOT isnan({value}) THEN {value} END"
        expressions[column] = value
    for struct in sorted(structs, key=len, reverse=True):
        expressions[struct] = _build_struct_sql(struct, expressions, structs)
    select_list = [f"{value} AS {quote_text(column)}" for column, value in expressions.items()]
    connection.execute(f"CREATE OR REPLACE TEMP VIEW {quote_text(name)} AS SELECT {', '.join(select_list)} FROM {scan}")


def _build_struct_sql(struct: str, expressions: dict[str, str], structs: list[str]) -> str:
    """Rebuild `struct` from its fields' expressions, so that inputs.age and "inputs.age" are equal in any source."""
    inner_structs = [name for name in structs if is_nested_in(name, [struct])]
    fields = [
        f"{quote_text(name.removeprefix(f'{struct}.'))} := {value}"
        for name, value in expressions.items()
        if is_nested_in(name, [struct]) and not is_nested_in(name, inner_structs)
    ]
    return f"CASE WHEN {expressions[struct]} IS NOT NULL THEN struct_pack({', '.join(fields)}) END"


def _is_plain_parquet(file_set: FileSet, columns: list[str]) -> bool:
    """Return whether `columns` are stored in Parquet with the types that SQL should see, so none needs inference."""
    if file_set.forces_type_inference:
        return False
    requested_names = set(map(normalize_name, columns))
    schema = None
    for file in file_set.files:
        reader = file.reader
        if not isinstance(reader, ParquetFile) or requested_names.intersection(
            map(normalize_name, file.directory_keys)
        ):
            return False
        if schema is not None and reader.schema == schema:
            continue
        schema = reader.schema
        if set(file.columns) != set(file_set.columns) or StorageType.ENCODED in map(
            reader.get_storage_types().get, columns
        ):
            return False
    return True


def _can_duckdb_read(file_set: FileSet, columns: list[str]) -> bool:
    """Return whether DuckDB reads these Parquet files with the same values as rocaudit, and faster than a copy."""
    if len(file_set.files) > _MAX_SMALL_FILES and (file_set.row_count or 0) < len(file_set.files) * _MIN_FILE_ROWS:
        return False
    if len(set(map(normalize_name, file_set.columns))) < len(file_set.columns):
        return False
    float32_columns = set()
    for file in file_set.files:
        reader = file.reader
        assert isinstance(reader, ParquetFile)
        if not file.file.is_local or reader.has_time_zones or reader.has_checksums:
            return False
        float32_columns.add(frozenset(field.name for field in reader.schema if field.type == "float32"))
    # DuckDB would cast one file's float32 to another's wider type, and so not to its shortest decimal.
    return len({names.intersection(columns) for names in float32_columns}) <= 1


def write_parquet_files(
    batches: Iterable[pl.DataFrame], columns: Sequence[str], temporary_directory: Path
) -> list[Path]:
    """Write `batches`, in order, as Parquet files in a new subdirectory of `temporary_directory`."""
    directory = Path(tempfile.mkdtemp(dir=temporary_directory))
    paths: list[Path] = []
    for batch in map(pl.concat, group_batches(batches, _MIN_FILE_ROWS)):
        paths.append(directory / f"{len(paths)}.parquet")
        # Drop time zones without converting, so that each timestamp keeps its local date.
        converted = batch.with_columns(
            pl.selectors.datetime(time_zone="*").dt.replace_time_zone(None),
            pl.selectors.categorical().cast(pl.String),
            *(widen_float32(column) for column in batch if column.dtype == pl.Float32),
        )
        converted.write_parquet(paths[-1], compression="lz4", statistics=False)
    if not paths:
        paths.append(directory / "empty.parquet")
        pl.DataFrame(schema=dict.fromkeys(columns, pl.Null)).write_parquet(paths[0])
    return paths

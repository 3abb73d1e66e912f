"""DuckDB connections and queries, over database files or over staged files and frames."""

import glob
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from rocaudit.errors import InputError, RunError
from rocaudit.messages import MessageLike, OptionName
from rocaudit.runtime.redaction import redact_library_message
from rocaudit.sources.arrow import convert_arrow_column, extract_arrow_field
from rocaudit.sources.base import ReadOptions, Source, StorageType
from rocaudit.sources.fields import FILTER_COLUMN, Field
from rocaudit.sources.nested import list_column_paths
from rocaudit.sql_support.parsing import add_filter_flag, quote_text, tokenize_sql
from rocaudit.sql_support.syntax_tree import list_nodes, parse_tree
from rocaudit.storage.stored_file import StoredFile

# Working memory per thread, and per column when one query bins every column, as the slice search does.
_THREAD_BYTES, _BINNING_BYTES = 200_000_000, 1_500_000


def open_connection(temporary_directory: Path, memory_bytes: int, column_count: int = 0) -> duckdb.DuckDBPyConnection:
    """Open an in-memory connection that downloads no extension and spills to `temporary_directory`."""
    config: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "python_enable_replacements": False,
        "temp_directory": str(temporary_directory / "spill"),
        "memory_limit": f"{memory_bytes}B",
        "threads": max(1, min(pl.thread_pool_size(), memory_bytes // (_THREAD_BYTES + column_count * _BINNING_BYTES))),
    }
    connection = duckdb.connect(":memory:", config=config)
    connection.execute("SET enable_progress_bar = false")
    return connection


def register_frame(connection: duckdb.DuckDBPyConnection, frame: pl.DataFrame) -> str:
    """Store the small `frame` as a table, and return the table's name."""
    name = f"rocaudit_{uuid.uuid4().hex}"
    connection.from_arrow(frame.to_arrow()).to_table(name)
    return name


def render_literal(text: object) -> str:
    return quote_text(str(text), "'")


def render_parquet_scan(paths: Sequence[Path]) -> str:
    files = ", ".join(render_literal(glob.escape(str(path.absolute()))) for path in paths)
    return f"read_parquet([{files}], union_by_name = true, hive_partitioning = false)"


@contextmanager
def translate_resource_errors() -> Iterator[None]:
    try:
        yield
    except duckdb.OutOfMemoryException as error:
        raise RunError(
            t"DuckDB ran out of memory or spill space. Raise {OptionName('memory_limit')}, or point TMPDIR at a "
            t"larger disk. ({str(error).splitlines()[0]})"
        ) from None
    except (duckdb.IOException, OSError, pl.exceptions.ComputeError) as error:
        raise RunError(f"Temporary files could not be used. Check the free space in TMPDIR. ({error})") from None


@contextmanager
def translate_errors(name: MessageLike) -> Iterator[None]:
    """Raise InputError for an error in the user's SQL, and RunError for a resource failure."""
    with translate_resource_errors():
        try:
            yield
        except duckdb.PermissionException:
            raise InputError(
                "A query may read only its sources. Name another file as a string literal, as in "
                "JOIN 'outcomes.csv', so that it is checked and recorded like the rest."
            ) from None
        except (duckdb.Error, OSError) as error:
            # While rows stream, Arrow passes DuckDB's errors on as OSError, so only the text tells them apart.
            if str(error).startswith(("IO Error", "Out of Memory")):
                raise
            reason = redact_library_message(error).partition("\n\nLINE")[0]
            raise InputError(t"{name}: the SQL failed. {reason}") from None


def list_referenced_tables(connection: duckdb.DuckDBPyConnection, sql: str) -> set[str]:
    """Return the tables that `sql` references, or an empty set if it does not parse."""
    return {node["table_name"] for node in list_nodes(parse_tree(connection, sql)) if node.get("type") == "BASE_TABLE"}


def restrict_file_access(
    connection: duckdb.DuckDBPyConnection, temporary_directory: Path, inputs: Sequence[Source] = ()
) -> None:
    """Limit the connection's file access to `temporary_directory` and the files of `inputs`."""
    paths = [str(path.absolute()) for source in inputs for path, _ in source.list_files()]
    _set_allowed_paths(connection, temporary_directory, paths + [glob.escape(path) for path in paths])


def _set_allowed_paths(connection: duckdb.DuckDBPyConnection, temporary_directory: Path, paths: list[str]) -> None:
    connection.execute("SET allowed_paths = ?", [paths])
    connection.execute("SET allowed_directories = ?", [[str(temporary_directory)]])
    connection.execute("SET enable_external_access = false")


def attach_database(connection: duckdb.DuckDBPyConnection, path: Path, temporary_directory: Path) -> None:
    """Attach the database file `path` read-only, and limit file access to it and its views' Parquet files.

    `duckdb.connect(path)` would share one instance across the process, with the first caller's settings.
    """
    try:
        try:
            _attach_read_only(connection, path)
        except duckdb.ResourceInUseException:
            # This process has the file open for writing. Sharing that instance would prevent restricting file access.
            with translate_resource_errors():
                copy_path = _copy_database(path, temporary_directory)
            _attach_read_only(connection, copy_path)
    except duckdb.Error as error:
        raise RunError(f"{path}: cannot be opened. Close whatever is writing to it. ({error})") from None
    ((name,),) = connection.execute("SELECT database_name FROM duckdb_databases() WHERE path IS NOT NULL").fetchall()
    connection.execute(f"USE {quote_text(name)}")
    views = connection.execute("SELECT sql FROM duckdb_views() WHERE NOT internal").fetchall()
    _set_allowed_paths(
        connection, temporary_directory, [path for (view,) in views for path in _find_parquet_paths(view)]
    )


def _attach_read_only(connection: duckdb.DuckDBPyConnection, path: Path) -> None:
    connection.execute(f"ATTACH {render_literal(path.absolute())} (TYPE duckdb, READ_ONLY)")


def _copy_database(path: Path, temporary_directory: Path) -> Path:
    """Copy the database and its write-ahead logs, which hold the commits since the last checkpoint."""
    real_path = path.resolve()
    files = [StoredFile.from_local_path(real_path, str(path))]
    files += [StoredFile.from_local_path(log) for log in real_path.parent.glob(f"{glob.escape(real_path.name)}.wal*")]
    copy_path = Path(tempfile.mkdtemp(dir=temporary_directory), path.name)
    for file in files:
        shutil.copyfile(file.path, f"{copy_path}{file.path.removeprefix(str(real_path))}")
    for file in files:
        file.verify_unchanged()
    return copy_path


def _find_parquet_paths(view: str) -> Iterator[str]:
    """Yield the Parquet paths and globs in the SQL `view`. Text files are omitted, since DuckDB would guess their
    types.
    """
    if "parquet" not in view.lower():
        return
    for token in tokenize_sql(view, "duckdb"):
        if not token.word and token.text:
            matches = [path for path in glob.glob(token.text, recursive=True) if Path(path).is_file()]  # noqa: PTH207
            if all(map(_is_parquet, matches)):
                yield from (token.text, *matches)


def _is_parquet(path: str) -> bool:
    with Path(path).open("rb") as stream:
        return stream.read(4) == b"PAR1"


def validate_syntax(connection: duckdb.DuckDBPyConnection, query: str, name: MessageLike) -> None:
    """Raise InputError if `query` does not parse."""
    with translate_errors(name):
        connection.extract_statements(query)


def _get_struct_fields(data_type: Any) -> list[tuple[str, Any]]:
    return list(data_type.children) if data_type.id == "struct" else []


class DuckDbQuerySource(Source):
    """One SELECT on a connection with restricted file access."""

    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        query: str,
        where: str | None,
        name: str,
        read_options: ReadOptions,
        inputs: Sequence[Source] = (),
    ) -> None:
        self.name, self.read_options = name, read_options
        self._connection, self._query, self._where, self._inputs = connection, query, where, inputs
        with translate_errors(name):
            try:
                result = connection.sql(query)
            except duckdb.IOException as error:
                # No temporary file is in use yet, so the missing file is one that a view references.
                raise InputError(t"{name}: the SQL failed. {redact_library_message(error)}") from None
        paths = list_column_paths(zip(result.columns, result.types), _get_struct_fields)
        # The view of a file has both a struct and its fields' columns, so SELECT * returns each field twice.
        self._paths = [path for path in paths if not (inputs and path.keys and path.name in result.columns)]
        self.columns = [path.name for path in self._paths]

    def read_batches(self, fields: Sequence[Field]) -> Iterator[pl.DataFrame]:
        paths = [self._paths[self.get_column_index(field.column)] for field in fields]
        select_list = ", ".join(f"#{path.root_index + 1}" for path in paths)
        with translate_errors(self.name):
            relation = self._connection.sql(add_filter_flag(self._query, self._where, FILTER_COLUMN, select_list))
            for batch in relation.to_arrow_reader(1 << 19):
                columns = {
                    field.alias: convert_arrow_column(extract_arrow_field(column, path.keys), field)
                    for field, path, column in zip(fields, paths, batch.columns)
                }
                if self._where:
                    columns[FILTER_COLUMN] = convert_arrow_column(batch.columns[-1])
                yield pl.DataFrame(columns)

    def get_storage_types(self) -> Mapping[str, StorageType]:
        return {
            path.name: StorageType.STRUCT if path.is_parent else _classify_type(path.data_type.id)
            for path in self._paths
        }

    def locate_row(self, row: int) -> str:
        return f"row {row + 1:,} of the result"

    def list_files(self) -> list[tuple[Path, Source]]:
        return [file for source in self._inputs for file in source.list_files()]


def _classify_type(type_id: str) -> StorageType:
    if type_id in ("varchar", "enum", "uuid"):
        return StorageType.TEXT
    is_value = re.fullmatch(
        r"u?(tiny|small|big|huge)int|u?integer|float|double|decimal|boolean|date|timestamp.*", type_id
    )
    return StorageType.SCALAR if is_value else StorageType.UNSUPPORTED

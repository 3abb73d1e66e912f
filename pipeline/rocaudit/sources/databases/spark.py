"""A Spark frame, catalogue table or Parquet files as a source, on a Spark master or through Spark Connect."""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import polars as pl
lazy from py4j.protocol import Py4JError

from rocaudit.errors import InputError, RunError, require_extra
from rocaudit.runtime.redaction import get_display_name, redact_library_message
from rocaudit.sources.base import ReadOptions, Source, StorageType
from rocaudit.sources.databases import quoting
from rocaudit.sources.databases.base import Dialect, SqlSource
from rocaudit.sources.databases.errors import classify_sqlstate
from rocaudit.sources.databases.spark_frames import open_session, read_local_parquet, read_remote_parquet
from rocaudit.sources.fields import FILTER_COLUMN, Field
from rocaudit.sources.files.file_set import FileSet
from rocaudit.sources.frames import is_spark_frame
from rocaudit.sources.nested import list_column_paths
from rocaudit.sql_support.parsing import add_filter_flag, quote_text

PAGE_ROWS = 1_000_000  # the maximum rows that the driver fetches at once
_SETTINGS = {
    "spark.sql.sources.partitionColumnTypeInference.enabled": "false",  # hive keys 007 and 7 differ
    "spark.sql.variable.substitute": "false",
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.legacy.parquet.nanosAsLong": "true",  # otherwise a file with a nanosecond timestamp cannot be read
}
# By Spark type name. A column of any other type is cast to string.
_TYPES: dict[str, pl.DataType] = {
    "boolean": pl.Boolean(),
    "byte": pl.Int8(),
    "short": pl.Int16(),
    "integer": pl.Int32(),
    "long": pl.Int64(),
    "float": pl.Float32(),
    "double": pl.Float64(),
    "decimal": pl.Decimal(38, 0),
    "date": pl.Date(),
    "timestamp": pl.Datetime("us"),
    "timestamp_ntz": pl.Datetime("us"),
    "binary": pl.Binary(),
    "array": pl.List(pl.Null),
    "map": pl.List(pl.Null),
    "struct": pl.Struct({}),
    "vectorudt": pl.List(pl.Float64),
    "void": pl.Null(),
}


def _get_struct_fields(data_type: Any) -> list[tuple[str, Any]]:
    return [(field.name, field.dataType) for field in data_type] if data_type.typeName() == "struct" else []


class SparkSource(SqlSource):
    dialect = Dialect("`", "DOUBLE", "STRING", "hash")
    engine = "spark"
    where_dialect = "spark"
    regex_operator = "RLIKE"

    def __init__(
        self,
        data: Any,
        query: str | None,
        where: str | None,
        master: str | None,
        read_options: ReadOptions,
        stack: ExitStack,
    ) -> None:
        """`data` is a Spark frame, a local FileSet, a list of URIs, or None for the catalogue."""
        with require_extra("spark"):
            import pyspark.errors
        self._errors = pyspark.errors
        self._local = data if isinstance(data, FileSet) else None
        self.name, self.where, self.read_options, self._stack = _get_source_name(data), where, read_options, stack
        with self._translate_errors():
            self._session = data.sparkSession if is_spark_frame(data) else open_session(master)
            for key, value in _SETTINGS.items():
                stack.callback(self._run_cleanup, self._session.conf.set, key, self._session.conf.get(key))
                self._session.conf.set(key, value)
            self.query = self._build_query(data, query)
            self._add_nested_columns()
        self.describe_columns()
        self.widen_filter_columns()

    def _build_query(self, data: Any, query: str | None) -> str:
        if data is None:
            return query or ""
        select_all = f"SELECT * FROM {self._create_view(self._load_frame(data))}"
        return f"WITH source AS ({select_all}) SELECT * FROM (\n{query}\n) q" if query else select_all

    def _add_nested_columns(self) -> None:
        """Extend `query` with a column for each field of its structs."""
        schema = self._session.sql(add_filter_flag(self.query, None, FILTER_COLUMN)).schema
        paths = list_column_paths(((column.name, column.dataType) for column in schema), _get_struct_fields)
        self._struct_columns = [path.name for path in paths if path.is_parent]
        columns = ["q.*"]
        for path in paths[len(schema) :]:
            field_sql = ".".join(quote_text(key, "`") for key in (schema.names[path.root_index], *path.keys))
            columns.append(f"q.{field_sql} AS {quote_text(path.name, '`')}")
        if self._struct_columns:
            self.query = add_filter_flag(self.query, None, FILTER_COLUMN, ", ".join(columns))

    def get_storage_types(self) -> Mapping[str, StorageType]:
        return dict.fromkeys(self._struct_columns, StorageType.STRUCT)

    def _load_frame(self, data: Any) -> Any:
        if is_spark_frame(data):
            return data
        if isinstance(data, FileSet):
            return read_local_parquet(data, self._session)
        return read_remote_parquet(data, self._session)

    def _create_view(self, frame: Any) -> str:
        name = f"rocaudit_{uuid.uuid4().hex}"
        frame.createTempView(name)
        self._stack.callback(self._run_cleanup, self._session.catalog.dropTempView, name)
        return name

    def describe_columns(self) -> None:
        with self._translate_errors():
            schema = self._session.sql(add_filter_flag(self.query, None, FILTER_COLUMN)).schema
        self.columns = list(schema.names)
        self._type_names = [column.dataType.typeName() for column in schema]
        self.types = [_TYPES.get(name, pl.String()) for name in self._type_names]

    def render_column(self, field: Field) -> str:
        column = self.render_stored_column(field)
        type_name = self._type_names[self.get_column_index(field.column)]
        if type_name == "timestamp":
            return f"CAST({column} AS TIMESTAMP_NTZ)"
        if type_name in _TYPES:
            return column
        # The column's collation may be case-insensitive.
        return f"CAST({column} AS STRING) COLLATE UTF8_BINARY"

    def has_same_session(self, other: SqlSource) -> bool:
        return isinstance(other, SparkSource) and other._session is self._session

    def render_literal(self, text: str) -> str:
        return quoting.quote_literal(text, self)

    def register_frame(self, frame: pl.DataFrame) -> str:
        with self._translate_errors():
            table = frame.to_arrow(compat_level=pl.CompatLevel.oldest())
            return self._create_view(self._session.createDataFrame(table).hint("broadcast"))

    def fetch_batches(self, sql: str, expected_rows: float | None = None) -> Iterator[pl.DataFrame]:
        with self._translate_errors():
            result = self._session.sql(sql)
            if expected_rows is not None and expected_rows <= PAGE_ROWS:
                # With a limit, Spark sorts in one pass instead of first sampling the whole result.
                frame = pl.DataFrame(result.limit(PAGE_ROWS + 1).toArrow())
                if frame.height <= PAGE_ROWS:
                    yield frame
                    return
            yield pl.DataFrame(result.limit(0).toArrow())
            # The id increases in result order: the partition is in the high bits and the row in the low bits.
            indexed_result = result.selectExpr("*", "monotonically_increasing_id() AS row_id").persist()
            try:
                yield from _iterate_pages(indexed_result)
            finally:
                self._run_cleanup(indexed_result.unpersist)

    def list_files(self) -> list[tuple[Path, Source]]:
        return self._local.list_files() if self._local else []

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (self._errors.PySparkException, Py4JError, ConnectionError) as error:
            state = error.getSqlState() if isinstance(error, self._errors.PySparkException) else None
            error_class = classify_sqlstate(state or "")
            if isinstance(error, self._errors.AnalysisException):
                error_class = InputError
            reason = " ".join(redact_library_message(error).strip().splitlines()[:2])[:600]
            raise error_class(f"{self.name}: Spark failed. {reason}") from None

    def _run_cleanup(self, action: Any, *arguments: Any) -> None:
        """Call `action`, ignoring errors, since a lost cluster needs no cleanup."""
        with suppress(InputError, RunError), self._translate_errors():
            action(*arguments)


def _get_source_name(data: Any) -> str:
    if isinstance(data, FileSet):
        return data.name
    return get_display_name(data[0]) if isinstance(data, list) else "Spark"


def _iterate_pages(indexed_result: Any) -> Iterator[pl.DataFrame]:
    """Yield a persisted result in order. Its ids have gaps, so short id ranges are counted and merged into pages."""
    id_range = (indexed_result.row_id / (PAGE_ROWS // 16)).cast("long").alias("id_range")
    range_counts = indexed_result.groupBy(id_range).agg({"row_id": "min", "*": "count"})
    id_ranges = (
        pl.DataFrame(range_counts.toArrow()).rename({"min(row_id)": "start", "count(1)": "rows"}).sort("id_range")
    )
    page_number = pl.col("rows").cum_sum() // (PAGE_ROWS - PAGE_ROWS // 8)
    pages = id_ranges.group_by(page=page_number, maintain_order=True).agg(pl.min("start"), pl.sum("rows"))
    stops = [*pages["start"][1:], 2**63 - 1]
    for start, stop, row_count in zip(pages["start"], stops, pages["rows"]):
        page = pl.DataFrame(indexed_result.where(f"row_id >= {start} AND row_id < {stop}").toArrow())
        if page.height != row_count:
            raise RunError("Spark lost part of a result and rebuilt it differently. Run again.")
        yield page.sort("row_id").drop("row_id")

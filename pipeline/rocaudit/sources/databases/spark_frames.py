"""Open a Spark session, and read Parquet files into a Spark frame."""

import os
import re
from collections import defaultdict
from functools import reduce
from pathlib import Path
from typing import Any

import pyarrow as pa
lazy from py4j.protocol import Py4JError
lazy from pyspark.errors import PySparkException
lazy from pyspark.sql import SparkSession
lazy from pyspark.sql.functions import expr
lazy from pyspark.sql.pandas.types import from_arrow_schema

from rocaudit.errors import InputError
from rocaudit.messages import OptionName
from rocaudit.runtime.redaction import get_display_name
from rocaudit.sources.files.file_set import FileSet
from rocaudit.sources.files.parquet import ParquetFile
from rocaudit.sql_support.parsing import quote_text

_TABLE_FORMAT_MARKERS = "{_delta_log,.hoodie,metadata/*.metadata.json}"


def open_session(master: str | None) -> Any:
    builder = SparkSession.builder
    if master and master.startswith("sc://"):
        return builder.remote(master).getOrCreate()
    if master:
        builder = builder.master(master)
    if not SparkSession.getActiveSession():
        builder = builder.appName("rocaudit").config("spark.ui.showConsoleProgress", "false")
        under_spark_submit = "PYSPARK_GATEWAY_PORT" in os.environ
        if not under_spark_submit:
            builder = builder.config("spark.log.level", "ERROR")
    return builder.getOrCreate()


def _create_reader(session: Any) -> Any:
    return session.read.option("parquet.page.verify-checksum.enabled", "true")


def read_remote_parquet(uris: list[str], session: Any) -> Any:
    """Read Parquet at `uris`, which only the cluster needs to reach."""
    for uri in uris:
        _reject_table_formats(uri, session)
    return _create_reader(session).option("mergeSchema", True).parquet(*uris)


def _reject_table_formats(uri: str, session: Any) -> None:
    """Raise InputError if `uri` is inside a Delta, Hudi or Iceberg table, whose files include deleted rows."""
    scheme, _, directory = uri.rstrip("/").partition("://")
    while directory:
        try:
            session.read.format("binaryFile").load(f"{scheme}://{directory}/{_TABLE_FORMAT_MARKERS}").inputFiles()
        except PySparkException, Py4JError:
            # No marker matches, or this directory cannot be listed.
            directory = directory.rpartition("/")[0]
        else:
            raise InputError(
                t"{get_display_name(uri)}: these are the files of a Delta, Hudi or Iceberg table, with its deleted "
                t"rows. Name the table with {OptionName('table')}, or give a frame that Spark has loaded in that "
                t"format."
            )


def read_local_parquet(files: FileSet, session: Any) -> Any:
    """Read `files`, grouped by schema, since Spark would apply the first file's types to all of them."""
    paths = defaultdict(list)
    for file in files.files:
        if not isinstance(file.reader, ParquetFile):
            raise InputError(f"{file.reader.name}: Spark reads Parquet and catalogue tables. Use another engine.")
        path = file.path.absolute()
        root = next(parent for parent in path.parents if "=" not in parent.name)
        columns = tuple((column.name, column.type) for column in file.reader.schema)
        paths[root, columns].append(_escape_path(path))
    frames = []
    for (root, columns), uris in paths.items():
        arrow_types = dict(columns)
        reader = _create_reader(session).option("basePath", f"file:{root}")
        if any(map(_is_unsupported_type, arrow_types.values())):
            reader = reader.schema(_build_supported_schema(arrow_types))
        frames.append(_restore_timestamps(reader.parquet(*uris), arrow_types))
    string_columns = {name for frame in frames for name, spark_type in frame.dtypes if spark_type == "string"}
    aligned_frames = [_cast_text_columns(frame, string_columns) for frame in frames]
    return reduce(lambda left, right: left.unionByName(right, allowMissingColumns=True), aligned_frames)


def _is_unsupported_type(arrow_type: Any) -> bool:
    """Return whether one column of `arrow_type`, even unused, makes Spark reject the file."""
    return bool(pa.types.is_float16(arrow_type) or pa.types.is_time(arrow_type))


def _build_supported_schema(arrow_types: dict[str, Any]) -> Any:
    """Return a Spark schema of the supported columns, with the types that Spark would infer."""
    columns = []
    for name, arrow_type in arrow_types.items():
        if pa.types.is_timestamp(arrow_type) and arrow_type.unit == "ns":
            columns.append((name, pa.int64()))
        elif pa.types.is_unsigned_integer(arrow_type):
            columns.append((name, pa.decimal128(20, 0) if arrow_type == pa.uint64() else pa.int64()))
        elif not (
            _is_unsupported_type(arrow_type) or pa.types.is_nested(arrow_type) or pa.types.is_duration(arrow_type)
        ):
            columns.append((name, arrow_type))
    return from_arrow_schema(pa.schema(columns), prefer_timestamp_ntz=True)


def _restore_timestamps(frame: Any, arrow_types: dict[str, Any]) -> Any:
    """Convert nanosecond timestamps, which Spark reads as integers, back to timestamps."""
    for name, spark_type in frame.dtypes:
        arrow_type = arrow_types.get(name)
        if spark_type == "bigint" and arrow_type is not None and pa.types.is_timestamp(arrow_type):
            microseconds = f"{quote_text(name, '`')} div 1000"
            timestamp_sql = f"timestamp_micros({microseconds})"
            if not arrow_type.tz:
                timestamp_sql = f"TIMESTAMP_NTZ '1970-01-01 00:00:00' + INTERVAL '0.000001' SECOND * ({microseconds})"
            frame = frame.withColumn(name, expr(timestamp_sql))
    return frame


def _cast_text_columns(frame: Any, string_columns: set[str]) -> Any:
    """Cast `string_columns`, which are strings in at least one file, to strings in `frame`."""
    for name, spark_type in frame.dtypes:
        if name in string_columns and spark_type != "string":
            frame = frame.withColumn(name, frame[quote_text(name, "`")].cast("string"))
    return frame


def _escape_path(path: Path) -> str:
    """Escape glob characters, since Spark treats every path as a glob."""
    return "file:" + re.sub(r"([\[\]{}*?\\])", r"\\\1", str(path))

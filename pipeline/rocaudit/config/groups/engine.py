"""Options that select the engine and limit its memory."""

from dataclasses import dataclass
from typing import Annotated, Literal

from rocaudit.config import parsers
from rocaudit.config.flags import TABLE_COMMANDS
from rocaudit.config.options import Flag


@dataclass(frozen=True, kw_only=True)
class EngineOptions:
    topic = "Engine"

    engine: Annotated[
        Literal["auto", "polars", "duckdb", "database", "spark"],
        Flag("Where to count. Every engine gives the same result.", commands=TABLE_COMMANDS),
    ] = "auto"
    memory_limit: Annotated[
        int | None,
        Flag("Memory for the whole process, such as 2GB.", "SIZE", TABLE_COMMANDS, parsers.parse_memory_size),
    ] = None
    spark_master: Annotated[str | None, Flag("A Spark master or Spark Connect address.", "URL", TABLE_COMMANDS)] = None

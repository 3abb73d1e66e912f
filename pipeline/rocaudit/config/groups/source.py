"""Options that locate and parse one table. The current sample, the baseline and the outcomes each have a set."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from rocaudit.config import parsers
from rocaudit.config.flags import TABLE_COMMANDS
from rocaudit.config.options import Flag


@dataclass(frozen=True, kw_only=True)
class SourceOptions:
    topic = "Source"

    source: Annotated[
        Any,
        Flag(
            "Files, a directory or a glob, local or in an object store; a database URL; or - for standard input.",
            "SOURCE",
            parse=parsers.keep_value,
            repeat=True,
            positional=True,
        ),
    ] = None
    query: Annotated[str | None, Flag("SQL to run. Files are the table `source`.", "SQL")] = None
    query_file: Annotated[str | None, Flag("A file that holds the SQL.", "FILE")] = None
    table: Annotated[str | None, Flag("A table or view of the database.", "NAME")] = None
    where: Annotated[str | None, Flag("Keep matching rows; count the rest as excluded.", "SQL", TABLE_COMMANDS)] = None
    sheet: Annotated[str | None, Flag("The sheet of an Excel workbook.", "NAME", parse=str)] = None
    encoding: Annotated[
        str | None, Flag("Encoding of text files that are not UTF-8.", "NAME", parse=parsers.parse_encoding)
    ] = None
    separator: Annotated[
        str | None,
        Flag("What stands between cells, such as ~, tab or space.", "CHARACTER", parse=parsers.parse_separator),
    ] = None
    decimal: Annotated[Literal[".", ","] | None, Flag("The decimal mark, where a file is ambiguous.", "MARK")] = None
    date_format: Annotated[
        str | None,
        Flag(
            "A pattern such as %d/%m/%Y, or excel, sas, epoch-days, epoch-s, epoch-ms, epoch-us or epoch-ns.",
            "FORMAT",
        ),
    ] = None

"""Options for a run's name, date, output directory and exit code."""

import datetime
from dataclasses import dataclass
from typing import Annotated, Literal

from rocaudit.config import parsers
from rocaudit.config.dates import parse_date_or_range
from rocaudit.config.flags import RUN_COMMANDS
from rocaudit.config.options import Flag, Size

Out = Annotated[
    str, Flag("The directory or object-store URI of each model's runs.", "FOLDER", RUN_COMMANDS, remote=True)
]
Pdf = Annotated[bool, Flag("Write no PDF, and so need no Pango.", commands=RUN_COMMANDS)]


@dataclass(frozen=True, kw_only=True)
class OutputOptions:
    topic = "Run"

    out: Out = "reports"
    name: Annotated[
        str | None,
        Flag(
            "The model. Default: the file's stem, else the champion.", "MODEL", RUN_COMMANDS, parsers.parse_model_name
        ),
    ] = None
    as_of: Annotated[
        datetime.date | None,
        Flag(
            "The date of the data, or yesterday; for validate also FIRST..LAST. Default: today.",
            "DATE",
            parse=parse_date_or_range,
        ),
    ] = None
    pdf: Pdf = True
    min_cell: Annotated[Size, Flag("A cell with fewer cases is merged, or keeps only its size.", "N", RUN_COMMANDS)] = (
        10
    )
    fail_on: Annotated[
        Literal["red", "amber", "never"], Flag("The light that makes the exit code 3.", commands=RUN_COMMANDS)
    ] = "red"

    @property
    def date(self) -> datetime.date:
        return self.as_of or datetime.date.today()

"""Options for the machine-readable outputs of a scheduled run."""

from dataclasses import dataclass
from typing import Annotated

from rocaudit.config.flags import RUN_COMMANDS
from rocaudit.config.options import Count, Flag


@dataclass(frozen=True, kw_only=True)
class ExportOptions:
    topic = "For machines"

    junit: Annotated[str | None, Flag("Also write JUnit XML, with a test for each measure.", "FILE", RUN_COMMANDS)] = (
        None
    )
    prometheus: Annotated[
        str | None, Flag("Also write metrics for Prometheus's textfile collector.", "FILE", RUN_COMMANDS)
    ] = None
    overdue_after: Annotated[
        Count | None,
        Flag("portfolio calls the model overdue once its newest date is older than this.", "DAYS", RUN_COMMANDS),
    ] = None

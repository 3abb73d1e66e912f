"""Annotations shared by the public functions."""

import os
from typing import Annotated

lazy import polars as pl

from rocaudit.config.loader import get_command_options
lazy from rocaudit.commands import simulate, validate

# Options are read from a function's annotations at import, which resolves every lazy name in them.
# A `type` alias is evaluated only on demand, so these return types load no numeric library.
type DataFrame = pl.DataFrame
type Study = simulate.Study
type Validation = validate.Validation

PathArgument = str | os.PathLike[str]
ChartPath = Annotated[PathArgument | None, get_command_options("roc")["chart"].flag]
OutputDirectory = Annotated[PathArgument, get_command_options("validate")["out"].flag]

"""The runtime state with which one sample of a run is read."""

import datetime
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from rocaudit.config.names import list_possible_columns
from rocaudit.config.options import get_declared_options
from rocaudit.config.settings import Settings

SOURCE_OPTIONS = ("source", "baseline", "outcomes")
# These options name columns without giving them a role, so adding a breakdown does not change the set of features.
_ROLE_FREE_OPTIONS = ("feature", "by")


@dataclass(frozen=True, kw_only=True)
class RunContext:
    """What opening a sample needs besides its options.

    Each sample of a run has its own context: the baseline's is derived from the current sample's with `replace`.
    """

    as_of: datetime.date
    # Base directories of relative URIs; "" is the working directory. The URIs themselves may contain variables, so
    # they are not resolved until they are opened.
    source_directory: str = ""
    baseline_directory: str = ""
    outcomes_directory: str = ""
    # The version to read of each Delta or Iceberg table, by table id. Other tables are read at their latest version.
    table_versions: frozendict[str, int] = frozendict()
    # Columns that are not read but have a role, so that no --feature pattern may match them.
    reserved_columns: tuple[str, ...] = ()
    is_baseline: bool = False  # a baseline may lack some of the features
    may_have_own_outcomes: bool = False  # if the source has the outcome columns, they are used without a join

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        """Return the context of the current sample. A URI in the config file is relative to that file."""

        def get_base_directory(option: str) -> str:
            is_from_file = option not in settings.argument_names
            return str(Path(settings.config).parent) if settings.config and is_from_file else ""

        return cls(
            as_of=settings.date,
            source_directory=get_base_directory("source"),
            baseline_directory=get_base_directory("baseline"),
            outcomes_directory=get_base_directory("outcomes"),
            reserved_columns=_list_unused_role_columns(settings) if settings.feature else (),
        )

    @property
    def base_directories(self) -> dict[str, str]:
        """The base directory of each option in SOURCE_OPTIONS."""
        return {
            "source": self.source_directory,
            "baseline": self.baseline_directory,
            "outcomes": self.outcomes_directory,
        }


def list_role_options() -> list[str]:
    """Return the names of the options that give a column a role, such as `label` and `weight`."""
    options = get_declared_options(Settings).values()
    return [option.name for option in options if option.names_columns and option.name not in _ROLE_FREE_OPTIONS]


def _list_unused_role_columns(settings: Settings) -> tuple[str, ...]:
    """Return the columns to which the config file gives a role that the command or its arguments drop."""
    columns = {name: settings.unused_config.get(name) for name in list_role_options()}
    columns["class_score"] = tuple(column for _, column in columns["class_score"] or ())
    return tuple(sorted(list_possible_columns(*columns.values())))

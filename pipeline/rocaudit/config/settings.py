"""The user input of a command that reads a table, composed from the option groups."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from rocaudit.config.extended_policy import select_policy_type
from rocaudit.config.flags import RUN_COMMANDS
from rocaudit.config.groups.analysis import AnalysisOptions
from rocaudit.config.groups.baseline import BaselineOptions
from rocaudit.config.groups.columns import ColumnOptions
from rocaudit.config.groups.credit import CreditOptions
from rocaudit.config.groups.engine import EngineOptions
from rocaudit.config.groups.exports import ExportOptions
from rocaudit.config.groups.features import FeatureOptions
from rocaudit.config.groups.outcomes import OutcomeOptions
from rocaudit.config.groups.output import OutputOptions
from rocaudit.config.groups.report import ReportOptions
from rocaudit.config.groups.source import SourceOptions
from rocaudit.config.options import Flag
from rocaudit.config.policy import Policy
from rocaudit.messages import OptionName


@dataclass(frozen=True, kw_only=True)
class RoleOptions(CreditOptions, FeatureOptions, OutcomeOptions, ColumnOptions):
    """The option groups that assign roles to columns."""


@dataclass(frozen=True, kw_only=True)
class SampleOptions(EngineOptions, RoleOptions, SourceOptions):
    """The option groups that define how one sample is read."""


# A dataclass collects its bases' fields from last to first, so --help lists these groups from the bottom up.
@dataclass(frozen=True, kw_only=True)
class Settings(
    ExportOptions,
    OutputOptions,
    SampleOptions,
    EngineOptions,
    RoleOptions,
    CreditOptions,
    BaselineOptions,
    AnalysisOptions,
    FeatureOptions,
    OutcomeOptions,
    ColumnOptions,
    SourceOptions,
):
    """User input, converted and validated by `load_settings`. Runtime state belongs in `RunContext`."""

    topic = "Run"

    config: Annotated[str | None, Flag("Read options from this TOML file. Flags override it.", "FILE")] = None
    policy: Annotated[
        Policy, Flag("The thresholds of the lights.", commands=RUN_COMMANDS, table=True, select_type=select_policy_type)
    ] = Policy()
    report: Annotated[ReportOptions, Flag("How the report looks.", commands=RUN_COMMANDS, table=True)] = ReportOptions()
    # The options that were given as arguments, and so not taken from the config file.
    argument_names: frozenset[str] = field(default=frozenset(), compare=False)
    # The config file's values that the arguments override or that the command does not take, by option.
    unused_config: frozendict[str, Any] = field(default=frozendict(), compare=False, repr=False)

    def list_output_files(self) -> list[tuple[OptionName, str]]:
        """Return the option and the path of each file that is written outside the run directory."""
        files = {
            OptionName("chart"): self.chart,
            OptionName("junit"): self.junit,
            OptionName("prometheus"): self.prometheus,
        }
        return [(option, file) for option, file in files.items() if file]

"""The action of `validate`: print a text summary or one line of JSON for each run."""

import itertools
import json
from collections.abc import Sequence
from typing import Any, TextIO

from rocaudit.cli.actions import print_report_paths
from rocaudit.cli.output import print_text, silence_stdout
from rocaudit.errors import format_quantity
from rocaudit.results.outcome import Outcome, get_exit_code
from rocaudit.runtime.logging import log
lazy from rocaudit.commands.batch import run_batch
lazy from rocaudit.config.batch import is_config_directory
lazy from rocaudit.storage.paths import resolve_path


def run_validate(_: object, options: dict[str, Any]) -> int:
    as_json = options.pop("format", "text") == "json"
    is_batch = is_config_directory(options) or ".." in options.get("as_of", "")

    def print_outcome(outcome: Outcome) -> None:
        if outcome.error and is_batch:
            log.error("%s, as of %s: %s", outcome.name or "The model", outcome.as_of, outcome.text)
        elif outcome.error:
            log.error("%s", outcome.text)
        if as_json:
            print_json(outcome, stream)
        elif not outcome.error:
            print_text(outcome.text, file=stream)
            print_report_paths(resolve_path(str(outcome.run)), stream)

    with silence_stdout() as stream:
        outcomes = run_batch(options, print_outcome)
    if not as_json and (is_batch or len(outcomes) != 1):
        print_text(_format_totals(outcomes))
    return get_exit_code(outcomes)


def _format_totals(outcomes: Sequence[Outcome]) -> str:
    if not outcomes:
        return "Every date is stored already."
    failed = [outcome for outcome in outcomes if outcome.error]
    breached = [outcome for outcome in outcomes if outcome.breached]
    return f"{format_quantity(len(outcomes), 'run')}: {len(breached):,} breached, {len(failed):,} failed."


def print_json(outcome: Outcome, stream: TextIO | None = None) -> None:
    print_text(json.dumps(outcome.as_dict()), file=stream)


def is_json_requested(arguments: Sequence[str]) -> bool:
    """Return whether the raw `arguments` request JSON, which must be printed even if they do not parse."""
    has_json_flag = "--format=json" in arguments or ("--format", "json") in itertools.pairwise(arguments)
    return has_json_flag and arguments[0] == "validate"

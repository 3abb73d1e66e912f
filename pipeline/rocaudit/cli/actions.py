"""The action of each command: call its API function, print or write the result, and return the exit code."""

import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

lazy import polars as pl

from rocaudit.cli.output import print_text, silence_stdout
from rocaudit.errors import sanitize_text
from rocaudit.results.outcome import BREACH_EXIT_CODE
from rocaudit.runtime.logging import log
lazy from rocaudit.cli.matrix_formatting import format_backtest, format_migration
lazy from rocaudit.cli.table_formatting import (
    format_exclusions,
    format_portfolio,
    format_rank_sum_steps,
    format_table,
    format_unmet_requirements,
)
lazy from rocaudit.exporters.tables import write_csv, write_json
lazy from rocaudit.report.pdf import load_weasyprint
lazy from rocaudit.run_store.publishing import validate_writable
lazy from rocaudit.storage.paths import StoragePath, resolve_path

type ApiFunction = Callable[..., Any]
type Options = dict[str, Any]
type Action = Callable[[ApiFunction, Options], int]


def print_table(function: ApiFunction, options: Options) -> int:
    output_format = options.pop("format", "table")
    _write_table(function(**options), output_format)
    return 0


def run_migration(function: ApiFunction, options: Options) -> int:
    output_format = options.pop("format", "table")
    _write_table(function(**options), output_format, format_migration)
    return 0


def run_backtest(function: ApiFunction, options: Options) -> int:
    output_format = options.pop("format", "table")
    _write_table(function(**options), output_format, format_backtest)
    return 0


def run_compare(function: ApiFunction, options: Options) -> int:
    output_format = options.pop("format", "table")
    table = function(**options)
    _write_table(table, output_format)
    if "meets" not in table or table["meets"].all():
        return 0
    log.warning("%s", format_unmet_requirements(table))
    return BREACH_EXIT_CODE


def run_portfolio(function: ApiFunction, options: Options) -> int:
    output_format = options.pop("format", "table")
    with silence_stdout():
        table = function(**options)
    if output_format != "table":
        _write_table(table, output_format)
        return 0
    print_text(format_portfolio(table))
    if "report" in options:
        print_text(f"Overview: {options['report'].rstrip('/')}/overview.html")
    return 0


def run_rank_sum(function: ApiFunction, options: Options) -> int:
    output_format = options.pop("format", "table")
    table = function(**options)
    # With CSV or JSON, print the steps to standard error so that standard output stays machine-readable.
    stream = sys.stdout if output_format == "table" else sys.stderr
    print_text(format_rank_sum_steps(table.row(0, named=True)), end="\n\n", file=stream)
    _write_table(table, output_format)
    return 0


def _write_table(
    table: pl.DataFrame, output_format: str, format_text: Callable[[pl.DataFrame], str] | None = None
) -> None:
    if table.columns == ["sql"] and output_format == "table":
        print_text(table.item())
        return
    for line in format_exclusions(table):
        log.warning("%s", line)
    if output_format == "table":
        print_text((format_text or format_table)(table))
        return
    write_table = {"csv": write_csv, "json": write_json}[output_format]
    with suppress(BrokenPipeError):
        write_table(table, sys.stdout.buffer)
        sys.stdout.flush()


def _validate_output_directory(output_directory: str, pdf: bool) -> None:
    """Raise InputError before the computation if `output_directory` is unwritable, or `pdf` is set without Pango."""
    validate_writable(resolve_path(output_directory))
    if pdf:
        with silence_stdout():
            load_weasyprint()


def print_report_paths(directory: Path | StoragePath, stream: TextIO | None = None) -> None:
    print_text(f"Report: {directory / 'report.html'}", file=stream)
    if (directory / "report.pdf").is_file():
        print_text(f"PDF:    {directory / 'report.pdf'}", file=stream)


def run_demo(function: ApiFunction, options: Options) -> int:
    with silence_stdout():
        result = function(**options)
    directory = result.write()
    print_text(result)
    print_report_paths(directory)
    return 0


def run_init(function: ApiFunction, options: Options) -> int:
    text = function(**options)
    print_text(text, end="")
    try:
        with Path("validation.toml").open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        log.warning("validation.toml already exists, so the config was printed but not written")
    else:
        print_text(
            "Wrote validation.toml. Edit it, then run: rocaudit validate --config validation.toml", file=sys.stderr
        )
    return 0


def run_verify(function: ApiFunction, options: Options) -> int:
    problems = function(**options)
    for file, problem in problems.iter_rows():
        print_text(sanitize_text(f"{file} {problem}."))
    if problems.height:
        return BREACH_EXIT_CODE
    if options.get("recompute"):
        print_text(f"{options['run']} matches its manifest, and a rerun gives the same tables.")
    else:
        print_text(f"{options['run']} matches its manifest.")
    return 0


def run_simulate(function: ApiFunction, options: Options) -> int:
    out, pdf = options.pop("out", "reports"), options.pop("pdf", True)
    _validate_output_directory(out, pdf)
    study = function(**options)
    directory = study.write(out, pdf)
    _write_table(study.tables["mean_gaps"], "table")
    print_report_paths(directory)
    return 0

"""Evaluate the checks that depend on a model's previous runs."""

from dataclasses import replace

import polars as pl

from rocaudit.analyses import runner
from rocaudit.analyses.registry import list_analyses
from rocaudit.checks import findings
from rocaudit.checks.lights import compute_overall_light
from rocaudit.results.result import Result, RunHistory


def list_history_tables() -> list[str]:
    """Return the names of the tables that are built from the run history."""
    return [
        schema.name for analysis in list_analyses() if analysis.build_history_tables for schema in analysis.produces
    ]


def list_history_checks() -> list[str]:
    """Return the names of the checks that depend on previous runs, and so cannot be recomputed from the data."""
    return [check.name for analysis in list_analyses() if analysis.build_history_tables for check in analysis.checks]


def apply_run_history[R: Result](result: R, history: RunHistory) -> R:
    """Return a copy of `result` with the history checks evaluated against `history`, replacing their existing rows."""
    settings, analyses = result.settings, runner.select_analyses(result.settings)
    checks = runner.collect_checks(analyses)
    tables = {name: table for name, table in result.tables.items() if name not in list_history_tables()}
    for analysis in analyses:
        if analysis.build_history_tables:
            tables |= analysis.build_history_tables(result, history)

    evaluated = findings.evaluate_checks(
        [check for check in checks if check.name in list_history_checks()], tables, settings
    )
    for name, rows in evaluated.items():
        data_rows = tables[name].filter(~pl.col("measure").is_in(list_history_checks())).select(rows.columns)
        tables[name] = pl.concat([data_rows, rows])
    tables["findings"] = findings.sort_by_severity(tables["findings"], checks)

    if history.old_policy:
        # Only a change in the data clears a finding, so report those that the policy change suppressed.
        old_policy_findings = findings.evaluate_checks(checks, tables, replace(settings, policy=history.old_policy))[
            "findings"
        ]
        history = replace(
            history, under_old_policy=findings.select_worse_findings(old_policy_findings, tables["findings"])
        )
    return replace(
        result, past=history, tables=tables, light=compute_overall_light(tables["findings"], tables["lights"], checks)
    )

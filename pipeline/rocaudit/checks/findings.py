"""Evaluate checks into the `lights` table and the `findings` table, which has a sentence for each breach."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from rocaudit import formatting
from rocaudit.checks.check import Check
from rocaudit.checks.lights import IS_FINDING, LIGHT_KEY, LIGHT_SCHEMA, LIGHTS, SEVERITY
from rocaudit.config.settings import Settings
from rocaudit.results.columns import IS_OVERALL, IS_TOTAL, KEY_COLUMNS
from rocaudit.results.result import Result

FINDING_SCHEMA = pl.Schema(
    {name: dtype for name, dtype in LIGHT_SCHEMA.items() if name != "watch"} | {"finding": pl.String()}
)


def is_disabled(check: Check, settings: Settings) -> bool:
    """Return whether the policy disables `check` and no override enables it for some segments."""
    return getattr(settings.policy, check.name, True) is False and not any(
        getattr(override, check.name, None) for override in settings.policy.override
    )


def evaluate_checks(
    checks: Sequence[Check], tables: Mapping[str, pl.DataFrame], settings: Settings
) -> dict[str, pl.DataFrame]:
    """Return the `findings` and `lights` tables, by name."""
    check_results = list(_iterate_check_results(checks, tables, settings))
    lights = _concatenate_with_schema([rows for _, rows in check_results], LIGHT_SCHEMA)
    findings = _concatenate_with_schema(
        [_build_findings(check, rows, lights, settings) for check, rows in check_results], FINDING_SCHEMA
    )
    return {"findings": sort_by_severity(findings, checks), "lights": lights}


def _iterate_check_results(
    checks: Sequence[Check], tables: Mapping[str, pl.DataFrame], settings: Settings
) -> Iterator[tuple[Check, pl.DataFrame]]:
    """Yield each check that can be evaluated with its rows, which have at least the columns of `LIGHT_SCHEMA`."""
    for check in checks:
        if check.table not in tables or is_disabled(check, settings):
            continue
        rows = check.evaluate(tables, settings)
        if rows is None:
            continue
        rows = rows.with_columns(measure=pl.lit(check.name))
        missing_columns = [pl.lit(None, dtype).alias(name) for name, dtype in LIGHT_SCHEMA.items() if name not in rows]
        yield check, rows.with_columns(missing_columns)


def _concatenate_with_schema(parts: Sequence[pl.DataFrame], schema: pl.Schema) -> pl.DataFrame:
    return pl.concat([pl.DataFrame(schema=schema), *(part.select(schema.names()).cast(schema) for part in parts)])


def _build_findings(check: Check, rows: pl.DataFrame, lights: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    is_finding = IS_FINDING
    if "has_insufficient_data" in rows:
        is_finding = is_finding | pl.col("has_insufficient_data")
    findings = rows.filter(is_finding)
    if check.covered_by and findings.height:
        segment_findings = lights.filter(IS_FINDING, pl.col("subject").is_null())
        covering_findings = segment_findings.filter(measure=check.covered_by).select(
            *KEY_COLUMNS, covered_from=SEVERITY
        )
        findings = findings.join(covering_findings, KEY_COLUMNS, "left", nulls_equal=True, maintain_order="left")
        is_covering = (pl.col("measure") == check.covered_by) & pl.col("subject").is_null()
        findings = findings.filter(is_covering | (pl.col("covered_from").fill_null(len(LIGHTS)) > SEVERITY))
    if check.once_for_subject:
        is_covered_overall = (SEVERITY.filter(IS_OVERALL).min().over("subject") <= SEVERITY).fill_null(False)
        findings = findings.filter(IS_OVERALL | ~is_covered_overall)
    sentences = []
    for row in findings.iter_rows(named=True):
        cause = "" if row["light"] == "grey" else check.cause
        sentences.append(f"{formatting.format_scope(row)}: {check.format_finding(row, settings)}. {cause}".strip())
    return findings.with_columns(finding=pl.Series(sentences, dtype=pl.String))


def sort_by_severity(findings: pl.DataFrame, checks: Sequence[Check]) -> pl.DataFrame:
    """Sort by light, then overall rows before segments, then by `Check.rank`, totals before grades, and worst value."""
    check_name = pl.col("measure")
    ranks = {check.name: (check.rank, index) for index, check in enumerate(checks)}
    order = check_name.replace_strict(sorted(ranks, key=ranks.__getitem__), range(len(ranks)), default=len(ranks))
    low_is_bad = check_name.is_in([check.name for check in checks if check.low_is_bad])
    badness = pl.when(low_is_bad).then("value").otherwise(-pl.col("value"))
    sorts_by_p_value = check_name.is_in([check.name for check in checks if check.sorts_by_p_value])
    badness = pl.when(sorts_by_p_value).then("p_adjusted").otherwise(badness)
    keys = [SEVERITY, ~IS_OVERALL, order, ~IS_TOTAL, badness]
    return findings.sort(keys, maintain_order=True, nulls_last=True)


def select_worse_findings(findings: pl.DataFrame, other_findings: pl.DataFrame) -> pl.DataFrame:
    """Return the `findings` that `other_findings` lacks or has with a less severe light."""
    joined = findings.join(
        other_findings.select(*LIGHT_KEY, other=SEVERITY), LIGHT_KEY, "left", nulls_equal=True, maintain_order="left"
    )
    return joined.filter(pl.col("other").fill_null(len(LIGHTS)) > SEVERITY).drop("other")


def find_cleared_findings(result: Result) -> pl.DataFrame:
    """Return the previous run's findings that `result` lacks, with `mended`: whether their check is now green.

    `mended` is False for a finding that the previous run's policy would still give.
    """
    current = result.tables["findings"]
    previous = current if result.past.findings is None else result.past.findings
    cleared = previous.join(current, LIGHT_KEY, "anti", nulls_equal=True, maintain_order="left")
    passed = result.tables["lights"].filter(light="green")
    if result.past.under_old_policy is not None:
        passed = passed.join(result.past.under_old_policy, LIGHT_KEY, "anti", nulls_equal=True)
    passed_keys = passed.select(*LIGHT_KEY, mended=True).unique()
    marked = cleared.join(passed_keys, LIGHT_KEY, "left", nulls_equal=True, maintain_order="left")
    return marked.with_columns(pl.col("mended").fill_null(False))

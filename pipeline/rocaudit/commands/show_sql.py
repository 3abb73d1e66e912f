"""--show-sql: render one readable query that computes the AUCs of the user's table in DuckDB or PostgreSQL.

The source is read and validated first, because the query lists its distinct labels and grades.
"""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from rocaudit.analyses.discrimination.tables import build_auc_rows
from rocaudit.config.settings import Settings
from rocaudit.dataset.labels import normalize_label
from rocaudit.dataset.loader import Dataset, open_dataset
from rocaudit.dataset.segments import Breakdown, KeyColumn
from rocaudit.engines.base import CategoryEncoding, ValueExpression
from rocaudit.errors import InputError, quote_value
from rocaudit.messages import OptionName
from rocaudit.runtime.logging import log
from rocaudit.runtime.memory import get_available_memory
from rocaudit.runtime.redaction import redact_message
from rocaudit.sources.databases.factory import is_database
from rocaudit.sources.fields import Field
from rocaudit.sources.files.format_detection import get_file_stem
from rocaudit.sources.parsing.numbers import MISSING_TOKENS
from rocaudit.sources.uris import expand_source_uris
from rocaudit.sql_support import parsing
from rocaudit.sql_support.templates import get_template_environment
lazy from rocaudit.runtime.temporary_directories import create_temporary_directory
lazy from rocaudit.sources.databases import duckdb

_NULL_TEXT_SQL = "CAST(NULL AS TEXT)"
_PERIODS = {
    "day": "CAST({day} AS TEXT)",
    "week": "concat(EXTRACT(ISOYEAR FROM {day}), '-W', lpad(CAST(EXTRACT(WEEK FROM {day}) AS TEXT), 2, '0'))",
    "month": "substr(CAST({day} AS TEXT), 1, 7)",
    "quarter": "EXTRACT(YEAR FROM {day}) || '-Q' || EXTRACT(QUARTER FROM {day})",
    "year": "substr(CAST({day} AS TEXT), 1, 4)",
}


class _ScoreSql(NamedTuple):
    """SQL for one score over one breakdown."""

    score: str
    by: str
    segment: str
    value: str


def build_auc_query(settings: Settings) -> pl.DataFrame:
    if settings.joins_outcomes or settings.horizon:
        raise InputError(
            t"{OptionName('show_sql', True)} writes a query on one table. "
            t"Join the outcomes and choose the rows in a {OptionName('query')}."
        )
    with open_dataset(settings) as dataset:
        tables, notes = _build_source_ctes(dataset)
        writer = _SqlWriter(dataset)
        positive, negative = writer.render_class_weights()
        where = parsing.validate_single_statement(settings.where, OptionName("where")) if settings.where else None
        sql = (
            get_template_environment()
            .get_template("auc_to_paste.sql")
            .render(
                notes=notes,
                tables=tables,
                cases=[
                    writer.render_score(score, breakdown)
                    for score in dataset.scores
                    for breakdown in dataset.breakdowns
                ],
                positive=positive,
                negative=negative,
                where=where,
                weighted=settings.weight,
                drops_missing=settings.missing == "drop",
            )
        )
        sql = parsing.bind_as_of(sql, f"DATE '{settings.date}'")
        if dataset.source.list_files() and not notes:
            _warn_if_different(sql, dataset)
    return pl.DataFrame({"sql": [redact_message(parsing.redact_sql(sql))]})


def _build_source_ctes(dataset: Dataset) -> tuple[dict[str, str], list[str]]:
    """Return the CTEs that define the table `scored`, and notes on what the user must do before running the query."""
    settings = dataset.settings
    uris = expand_source_uris(settings.source, dataset.run_context.source_directory, settings.date)
    if settings.table:
        return {"scored": f"SELECT * FROM {parsing.quote_table_name(settings.table)}"}, []
    scored_cte = {"scored": parsing.validate_select(settings.query) if settings.query else "SELECT * FROM source"}
    if settings.source is None or any(map(is_database, uris)):
        return scored_cte, []
    files = [path for path, _ in dataset.source.list_files()]
    scan = _render_scan(uris, files, settings)
    if not scan:
        return scored_cte, ["Load the source as a table named source first."]
    if not settings.query:
        return {"scored": scan}, []
    ctes = {"source": scan}
    for uri in uris:
        stem = get_file_stem(Path(uri))
        if stem != "source" and stem in parsing.list_identifiers(settings.query):
            ctes[parsing.quote_text(stem)] = _render_scan([uri], files, settings) or scan
    return ctes | scored_cte, []


def _render_scan(uris: list[str], files: list[Path], settings: Settings) -> str | None:
    """Return a DuckDB query that reads `uris`, or None if DuckDB cannot read them."""
    if not uris or not files or "-" in uris:
        return None
    suffix = "".join(re.findall(r"\.\w+(?:\.gz)?$", files[0].name))
    patterns = [f"{uri}/**/*{suffix}" if Path(uri).is_dir() else uri for uri in uris]
    patterns_sql = _render_literals(patterns) if len(patterns) == 1 else f"[{_render_literals(patterns)}]"
    options = "union_by_name = true, hive_types_autocast = false"
    if suffix == ".parquet":
        return f"SELECT * FROM read_parquet({patterns_sql}, {options})"
    if suffix.removesuffix(".gz") not in (".csv", ".tsv"):
        return None
    # By default, DuckDB infers types from the first rows, and parses yes and no as booleans.
    options += ",\n        sample_size = -1, auto_type_candidates = ['BIGINT', 'DOUBLE', 'DATE', 'TIMESTAMP']"
    if settings.missing == "drop":
        options += f",\n        nullstr = [{_render_literals(map(str.upper, MISSING_TOKENS))}]"
    return f"SELECT * FROM read_csv({patterns_sql}, {options})"


class _SqlWriter:
    """Renders the SQL expressions for a row's class weights, score value and segment."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._group_keys = dataset.plan.breakdowns

    def _render_column(self, field: Field) -> str:
        return parsing.quote_text(self._dataset.source.resolve_column(field.column))

    def _render_text(self, field: Field) -> str:
        return f"trim(CAST({self._render_column(field)} AS TEXT))"

    def _render_number(self, expression: ValueExpression) -> str:
        number = f"CAST({self._render_column(expression.field)} AS DOUBLE PRECISION)"
        return f"({number} - {self._render_column(expression.minus)})" if expression.minus else number

    def render_class_weights(self) -> tuple[str, str]:
        row_schema = self._dataset.row_schema
        if row_schema.outcome:
            weights = [
                f"CASE WHEN {self._render_class_test(row_schema.outcome, code)} THEN 1 ELSE 0 END" for code in (1, 0)
            ]
        else:
            assert row_schema.pos_count and row_schema.neg_count
            weights = [self._render_number(row_schema.pos_count), self._render_number(row_schema.neg_count)]
        factors = [self._render_number(factor) for factor in (row_schema.count, row_schema.weight) if factor]
        positive, negative = (" * ".join([weight, *factors]) for weight in weights)
        return positive, negative

    def _render_class_test(self, labels: CategoryEncoding, code: int) -> str:
        variants = set()
        for text in labels.distinct_values.filter(labels.codes == code):
            variants |= {text.strip().lower(), *_list_label_variants(normalize_label(text))}
        if not variants:
            return "FALSE"
        return f"lower({self._render_text(labels.field)}) IN ({_render_literals(sorted(variants))})"

    def render_score(self, score: str, breakdown: Breakdown) -> _ScoreSql:
        by = _render_literals([breakdown.name]) if breakdown.name else _NULL_TEXT_SQL
        return _ScoreSql(
            _render_literals([score]),
            by,
            self._render_segment(breakdown),
            self._render_value(self._dataset.scores[score]),
        )

    def _render_value(self, score: ValueExpression) -> str:
        if score.encoding:
            grades = [
                (code, text) for code, text in zip(score.encoding.codes, score.encoding.distinct_values) if code >= 0
            ]
            cases = [
                f"WHEN {_render_literals([variant])} THEN {code + 1}"
                for code, text in sorted(grades)
                for variant in dict.fromkeys([text.strip(), re.sub(r"^(\d+)$", r"\1.0", text.strip())])
            ]
            return f"CASE {self._render_text(score.field)} {' '.join(cases)} END"
        sign = "-" if score.scale < 0 else ""
        return sign + self._render_number(score)

    def _render_segment(self, breakdown: Breakdown) -> str:
        if not breakdown.name:
            return _NULL_TEXT_SQL
        names = [
            self._render_segment_name(key, group_key.period)
            for key, group_key in zip(breakdown.keys, self._group_keys[breakdown.name])
        ]
        if len(names) == 1:
            return names[0]
        return "concat(" + ", '|', ".join(names) + ")"

    def _render_segment_name(self, key: KeyColumn, period: str | None) -> str:
        encoding, column = key.encoding, self._render_column(key.encoding.field)
        if encoding.edges is not None:
            names = [_render_literals([key.names[int(code)]]) for code in encoding.codes[:-1]]
            number = f"CAST({column} AS DOUBLE PRECISION)"
            bin_cases = [f"WHEN {number} < {float(edge)!r} THEN {name}" for edge, name in zip(encoding.edges, names)]
            last_case = f"WHEN lower(CAST({number} AS TEXT)) <> 'nan' THEN {names[-1]}"
            return "\n            ".join(["CASE", *bin_cases, last_case]) + "\n        END"
        if not period:
            return f"NULLIF({self._render_text(encoding.field)}, '')"
        if not encoding.distinct_values.drop_nulls().str.contains(r"^\d{4}-\d\d-\d\d$").all():
            raise InputError(
                t"{OptionName('show_sql', True)} needs the dates in {quote_value(encoding.field.column)} to be typed "
                t"or formatted as YYYY-MM-DD. Convert them in a {OptionName('query')}."
            )
        return _PERIODS[period].format(day=f"CAST({column} AS DATE)")


def _list_label_variants(label: str) -> list[str]:
    """Return the text forms of an integer `label`: it may be stored as a float, and 0 or 1 as a boolean."""
    if not re.fullmatch(r"-?\d+", label):
        return []
    return [label, f"{label}.0", *{"0": ["false"], "1": ["true"]}.get(label, [])]


def _render_literals(strings: Iterable[str]) -> str:
    return ", ".join(parsing.quote_text(text, "'") for text in strings)


def _warn_if_different(sql: str, dataset: Dataset) -> None:
    """Run `sql` in DuckDB and warn if its AUCs differ. DuckDB's readers do not handle decimal commas or title rows."""
    expected_aucs = (
        pl.concat(build_auc_rows(grouped) for grouped in dataset.list_grouped_scores())["auc"].drop_nulls().sort()
    )
    memory_bytes = dataset.settings.memory_limit or get_available_memory()
    with (
        create_temporary_directory() as temporary_directory,
        duckdb.open_connection(temporary_directory, memory_bytes // 3) as connection,
    ):
        try:
            with duckdb.translate_errors("DuckDB"):
                query_aucs = connection.sql(sql).pl()["auc"].drop_nulls().sort()
        except InputError:
            query_aucs = pl.Series(dtype=pl.Float64)
    if len(expected_aucs) != len(query_aucs) or not np.allclose(expected_aucs, query_aucs, rtol=0, atol=1e-9):
        log.warning(
            "DuckDB does not read %s as rocaudit does, so this query gives different AUCs there. "
            "Load a clean copy, and name it in the query's first CTE",
            dataset.source.name,
        )

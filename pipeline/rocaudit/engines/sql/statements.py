"""Render the templates in `sql/` for one database. User strings never appear in the SQL."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from rocaudit.engines.aggregates import QuantileLevels
from rocaudit.engines.base import NO_VALUE, CategoryEncoding, ScoreQuery, ValueExpression
from rocaudit.engines.exclusions import RowStatus
from rocaudit.engines.sql.lookups import Lookups, render_number
from rocaudit.errors import InputError, quote_value
from rocaudit.messages import OptionName
from rocaudit.sources.databases.base import SqlSource
from rocaudit.sources.fields import FILTER_COLUMN, Field, is_text, validate_type
from rocaudit.sql_support.templates import get_template_environment


class StatementRenderer:
    def __init__(self, database: SqlSource, fields: Sequence[Field]) -> None:
        for field in fields:
            _validate_field_type(field, database)
        self.lookups = Lookups(database)
        self._database = database
        self._fields = fields
        self._dialect = database.dialect

    def render_step(self, step: str, row_count: int, **context: Any) -> str:
        """Return the SQL of the template `step`, for a table of `row_count` rows."""
        fields = self._select_fields(context)
        shared_context = {
            **vars(self._dialect),
            "projection": self._database.render_projection(fields),
            "cleaned": {field.alias: self._render_cleaned_field(field) for field in fields},
            "filter_condition": f"{FILTER_COLUMN} = 1" if self._database.where else "TRUE",
            "lookups": [self.lookups.get_lookup(encoding) for encoding in _list_encodings(context)],
            "render_code": self._render_code,
            "render_value": self._render_value,
            "render_number": self.render_number,
            "render_numbers": self.render_numbers,
            "RowStatus": RowStatus,
            "QuantileLevels": QuantileLevels,
            "NO_VALUE": NO_VALUE,
            "ranks_are_integers": all(rank == round(rank) for rank in context.get("ranks", ())),
        }
        if "query" in context:
            shared_context |= _choose_sum_types(context["query"], row_count)
        return get_template_environment().get_template(f"{step}.sql").render(context | shared_context)

    def _select_fields(self, context: Mapping[str, Any]) -> Sequence[Field]:
        """Return the fields that the step uses. Planning over hundreds of unused feature columns is slow."""
        if "query" not in context:
            return self._fields
        used = context["query"].collect_fields(_list_extra_expressions(context))
        return [field for field in self._fields if field in used]

    def render_number(self, number: float) -> str:
        return render_number(number, self._dialect)

    def render_numbers(self, numbers: Iterable[float]) -> list[str]:
        return [self.render_number(number) for number in numbers]

    def _render_code(self, encoding: CategoryEncoding) -> str:
        return f"r.{self.lookups.get_lookup(encoding).name}"

    def _render_value(self, expression: ValueExpression) -> str:
        if expression.is_zero:
            return self.render_number(0)
        sql = f"r.{expression.field.alias}"
        if expression.encoding:
            sql = f"CAST(NULLIF({self._render_code(expression.encoding)}, {NO_VALUE}) AS {self._dialect.double})"
        if expression.minus:
            sql = f"({sql} - r.{expression.minus.alias})"
        if expression.scale != 1:
            sql = f"({sql} * {self.render_number(expression.scale)})"
        return sql

    def _render_cleaned_field(self, field: Field) -> str:
        """Return SQL for `field` with numbers as doubles, NaN as null, and null in rows that --where drops."""
        sql, dtype = field.alias, self._database.get_dtype(field)
        if field.is_number and dtype == pl.Boolean:
            sql = f"CAST({sql} AS INTEGER)"
        if field.is_number:
            sql = f"CAST({sql} AS {self._dialect.double})"
        may_be_nan = field.is_number or (field.is_identity and dtype.is_float())
        if may_be_nan and not self._database.has_nan_as_null:
            sql = f"NULLIF({sql}, {self.render_number(math.nan)})"
        if self._database.where and not field.is_read_when_filtered:
            sql = f"CASE WHEN {FILTER_COLUMN} = 1 THEN {sql} END"
        return sql


def _validate_field_type(field: Field, database: SqlSource) -> None:
    dtype = database.get_dtype(field)
    validate_type(field, dtype, database.name)
    if field.is_number and is_text(dtype):
        raise InputError(
            t"{database.name}: column {quote_value(field.column)} must contain numbers, but its type is text. "
            t"CAST it in a {OptionName('query')}; if these are grades, order them with {OptionName('grades')}."
        )


def _list_extra_expressions(context: Mapping[str, Any]) -> list[ValueExpression]:
    """Return the expressions that a step uses in addition to those of its query."""
    return list(filter(None, (context.get("versus"), context.get("grade"), *context.get("extra_expressions", ()))))


def _list_encodings(context: Mapping[str, Any]) -> list[CategoryEncoding]:
    """Return the distinct encodings that a step uses."""
    encodings = []
    if "query" in context:
        encodings += context["query"].encodings
    for constraint in context.get("constraints", ()):
        encodings += [constraint.outcome, constraint.expression.encoding]
    encodings += [expression.encoding for expression in _list_extra_expressions(context)]
    return list(dict.fromkeys(filter(None, encodings)))


def _choose_sum_types(query: ScoreQuery, row_count: int) -> dict[str, str]:
    """Return the SQL types for sums. Decimal sums are exact, and so independent of the summation order."""
    case_count = max(row_count, int(query.row_schema.case_count))
    sum_type = _choose_decimal_type(case_count)
    return {
        "sum_type": sum_type,
        "square_sum_type": _choose_decimal_type(case_count**2),
        "weight_type": sum_type if query.row_schema.weight else "BIGINT",
        "segment_type": _choose_integer_type(math.prod(key.size for key in query.keys)),
    }


def _choose_decimal_type(max_value: int) -> str:
    return f"DECIMAL(38, {36 - len(str(max_value))})"


def _choose_integer_type(max_value: int) -> str:
    if max_value < 2**15:
        return "SMALLINT"
    if max_value < 2**31:
        return "INTEGER"
    return "BIGINT"

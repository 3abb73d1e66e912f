"""Query an engine for invalid data, and describe it by column, row count and first location."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from rocaudit import limits
from rocaudit.engines.base import NO_VALUE, CategoryEncoding, Constraint, ConstraintResult, Engine, ValueExpression
from rocaudit.engines.errors import validate_distinct_count
from rocaudit.engines.memory import row_evaluation
from rocaudit.engines.memory.table import convert_to_block
from rocaudit.errors import InputError, format_quantity, quote_value
from rocaudit.sources.base import Source
from rocaudit.sources.fields import Field


@dataclass(frozen=True)
class DataValidator:
    source: Source
    engine: Engine
    fields: Sequence[Field]

    def get_distinct_values(self, field: Field) -> pl.Series:
        distinct_values = self.engine.get_distinct_values(field)
        validate_distinct_count(field, len(distinct_values), self.source.name)
        if distinct_values.estimated_size() > limits.MAX_NAME_LENGTH:
            self._validate_value_length(field, distinct_values)
        return distinct_values.sort(nulls_last=True)

    def _validate_value_length(self, field: Field, distinct_values: pl.Series) -> None:
        long_values = distinct_values.filter(distinct_values.str.len_chars() > limits.MAX_NAME_LENGTH)
        if len(long_values):
            raise InputError(
                f"{self.describe_column(field)} may contain values of up to {limits.MAX_NAME_LENGTH:,} characters, "
                f"but {self.describe_rows_with_values(field, distinct_values, long_values.to_list())} "
                "longer ones. Is it the right column?"
            )

    def describe_column(self, field: Field) -> str:
        return f"{self.source.name}: column {quote_value(field.column)}"

    def describe_rows_with_values(
        self, field: Field, distinct_values: pl.Series, selected_values: Collection[str | None]
    ) -> str:
        """Return a phrase such as "37 rows (first on line 412) contain" for the rows with one of `selected_values`."""
        selected_set = set(selected_values)
        codes = np.array([NO_VALUE if value in selected_set else 0 for value in distinct_values])
        constraint = Constraint(ValueExpression(field, encoding=CategoryEncoding(field, distinct_values, codes, 1)))
        (result,) = self.engine.check_constraints([constraint])
        verb = "contains" if result.violation_count == 1 else "contain"
        return f"{self.describe_violations(constraint, result)} {verb}"

    def describe_violations(self, constraint: Constraint, result: ConstraintResult) -> str:
        def find_violations(batch: pl.DataFrame) -> pl.Series:
            return pl.Series(
                row_evaluation.find_violations(
                    constraint, row_evaluation.get_constrained_values(constraint, convert_to_block(batch, self.fields))
                )
            )

        return format_quantity(result.violation_count, "row") + self.locate_first_row(find_violations)

    def locate_first_row(self, condition: Callable[[pl.DataFrame], pl.Series]) -> str:
        location = self.source.locate_first_match(self.fields, condition)
        return f" (first on {location})" if location else ""

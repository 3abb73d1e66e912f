"""Read and validate the credit risk columns: exposure, period, end grade, realised value and pool."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from rocaudit.config.groups.columns import ColumnOptions
from rocaudit.dataset import constraints
from rocaudit.dataset.constraints import ConstraintCheck
from rocaudit.dataset.read_plan import GroupKey, ReadPlan
from rocaudit.dataset.segments import KeyColumn
from rocaudit.dataset.validator import DataValidator
from rocaudit.engines.base import NO_VALUE, CategoryEncoding, Constraint, RowSchema, ValueExpression
from rocaudit.errors import InputError, format_quantity
from rocaudit.messages import OptionName
from rocaudit.runtime.logging import log

# The states other than a grade in which a case can end a period.
DEFAULT, OTHER_MODEL, ENDED = "default", "other-model", "ended"
EXIT_STATES = (DEFAULT, OTHER_MODEL, ENDED)

_MAX_MAGNITUDE = 1e100  # squares and sums of such values stay finite
_MAX_PLAUSIBLE_SHARE = 3


@dataclass(frozen=True)
class CreditColumns:
    exposure: ValueExpression | None = None
    max_exposure: float = 0
    period: CategoryEncoding | None = None
    grade_end: CategoryEncoding | None = None  # one code per distinct value; `EndStates` interprets them
    realised: ValueExpression | None = None
    pool: ValueExpression | None = None
    pool_names: tuple[str, ...] = ()

    @property
    def required_values(self) -> tuple[ValueExpression, ...]:
        """The values, other than the score, that a row needs to be used."""
        return tuple(expression for expression in (self.realised, self.pool) if expression)


def read_credit_columns(
    validator: DataValidator,
    plan: ReadPlan,
    row_schema: RowSchema,
    settings: ColumnOptions,
    read_key: Callable[[GroupKey], KeyColumn],
) -> CreditColumns:
    columns = CreditColumns()
    if plan.exposure:
        exposure = ValueExpression(plan.exposure)
        max_exposure = _validate_exposure(validator, exposure, row_schema, settings)
        columns = replace(columns, exposure=exposure, max_exposure=max_exposure)
    if plan.period:
        period = read_key(plan.period)
        constraint = Constraint(_build_key_expression(period), outcome=row_schema.outcome)
        constraints.enforce_constraints(
            validator, [ConstraintCheck(constraint, "has no period", constraints.FILL_HINT)]
        )
        columns = replace(columns, period=period.encoding)
    if plan.grade_end:
        distinct_values = validator.get_distinct_values(plan.grade_end)
        columns = replace(
            columns,
            grade_end=CategoryEncoding(
                plan.grade_end, distinct_values, np.arange(len(distinct_values)), len(distinct_values)
            ),
        )
    if plan.pool:
        pool = read_key(GroupKey(plan.pool))
        columns = replace(columns, pool=_build_key_expression(pool), pool_names=tuple(pool.names.drop_nulls()))
    if plan.realised:
        columns = replace(columns, realised=ValueExpression(plan.realised))
        _validate_shares(validator, ValueExpression(plan.scores[settings.score[0]]), columns, row_schema, settings)
    return columns


def _build_key_expression(key: KeyColumn) -> ValueExpression:
    """Return an expression for the code of `key`, which is missing where the key is null."""
    encoding = key.encoding
    has_name = key.names.is_not_null().to_numpy()
    codes = np.where(has_name[encoding.codes], encoding.codes, NO_VALUE)
    return ValueExpression(encoding.field, encoding=replace(encoding, codes=codes, size=int(has_name.sum())))


def _validate_exposure(
    validator: DataValidator, exposure: ValueExpression, row_schema: RowSchema, settings: ColumnOptions
) -> float:
    """Validate `exposure` and return its maximum. A row without one is never dropped, since that would change the
    tests.
    """
    in_range, is_present = (
        Constraint(exposure, (0, _MAX_MAGNITUDE)),
        Constraint(exposure, outcome=constraints.select_scored_rows(row_schema)),
    )
    checks = [
        ConstraintCheck(
            in_range, "must contain finite amounts from 0 up, but does not", t"Correct them in a {OptionName('query')}."
        )
    ]
    if settings.missing == "error":
        checks.append(
            ConstraintCheck(
                is_present, "has no amount", t"Fill them in, or pass {OptionName('missing', 'drop')} to take them as 0."
            )
        )
    else:
        (result,) = validator.engine.check_constraints([is_present])
        if result.violation_count:
            subject, rows = validator.describe_column(exposure.field), format_quantity(result.violation_count, "row")
            log.warning("%s has no amount in %s. They are counted as cases, with an exposure of 0", subject, rows)
    return constraints.enforce_constraints(validator, checks)[in_range].max_value


def _validate_shares(
    validator: DataValidator,
    estimate: ValueExpression,
    columns: CreditColumns,
    row_schema: RowSchema,
    settings: ColumnOptions,
) -> None:
    """Validate the estimated and realised values. Values outside [0, 1] are valid, since costs and recoveries can
    exceed the exposure.
    """
    assert columns.realised
    checks = [
        ConstraintCheck(
            Constraint(share, (-_MAX_MAGNITUDE, _MAX_MAGNITUDE)),
            "must contain finite numbers, but does not",
            "Was it divided by 0?",
        )
        for share in (estimate, columns.realised)
    ]
    if settings.missing == "error":
        due = constraints.select_due_rows(row_schema)
        checks += [
            ConstraintCheck(Constraint(expression, outcome=due), "has no value", constraints.DROP_HINT)
            for expression in columns.required_values
        ]
    constraints.enforce_constraints(validator, checks)
    _reject_percentages(validator, [estimate, columns.realised])


def _reject_percentages(validator: DataValidator, shares: list[ValueExpression]) -> None:
    """Raise InputError, or warn, if many values of one of `shares` look like percentages, such as 45 for 0.45.

    Such values would put every case in the last class, or make the two columns differ by a factor of 100. The
    test counts large values, because one tiny exposure can dominate the mean and the median may be 0.
    """
    is_large = [Constraint(share, (-_MAX_MAGNITUDE, _MAX_PLAUSIBLE_SHARE)) for share in shares]
    is_present = [Constraint(share, (-_MAX_MAGNITUDE, -_MAX_MAGNITUDE)) for share in shares]
    results = validator.engine.check_constraints(is_large + is_present)
    for share, large, present in zip(shares, results, results[len(shares) :]):
        _report_large_shares(validator.describe_column(share.field), large.violation_count, present.violation_count)


def _report_large_shares(subject: str, large_count: int, present_count: int) -> None:
    problem = f"{subject} should contain shares, such as 0.45, but is above {_MAX_PLAUSIBLE_SHARE}"
    problem += f" in {large_count:,} of {format_quantity(present_count, 'row')}"
    if large_count > max(present_count / 4, 1):
        raise InputError(
            t"{problem}. Add a % sign to percentages or divide them by 100; divide amounts by the exposure. "
            t"If the values are correct, cap them in a {OptionName('query')}."
        )
    if large_count > max(present_count / 20, 1):
        log.warning("%s. If they are percentages, divide them by 100", problem)

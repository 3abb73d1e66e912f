"""Overrides: the differences between the model's grade and the final grade, on one scale."""

from typing import NamedTuple

import numpy as np
import polars as pl

from rocaudit.analyses.comparison.tables import add_verdicts, build_paired_rows, build_paired_table
from rocaudit.config.names import normalize_name
from rocaudit.dataset import constraints
from rocaudit.dataset.grades import build_numeric_scale, read_scale
from rocaudit.dataset.grouped_scores import GroupedScores
from rocaudit.dataset.loader import Dataset
from rocaudit.engines.aggregates import Array, divide_or_nan, sum_by_index
from rocaudit.engines.base import Binning, ValueExpression
from rocaudit.errors import InputError, format_list
from rocaudit.messages import OptionName
from rocaudit.results.columns import KEY_COLUMNS

COLUMNS = ("n_overridden", "override_rate", "n_upgraded", "n_downgraded")
_OUTCOME_COLUMNS = ("default_rate_upgraded", "default_rate_kept", "default_rate_downgraded")
_AUC_COLUMNS = ("auc", "auc_versus", "difference", "ci_low", "ci_high", "p_adjusted", "status", "verdict")


class GradePair(NamedTuple):
    """Two grade columns, and their positions on one scale."""

    model_column: str
    final_column: str
    model: ValueExpression
    final: ValueExpression


def build_override_table(dataset: Dataset) -> pl.DataFrame:
    """Return the `overrides` table. Its `score` is the champion, whichever column contains the model's grade."""
    settings = dataset.settings
    parts = []
    for pair in [_read_stated_pair(dataset)] if settings.model_grade else _get_ordered_pairs(dataset):
        for grouped in dataset.list_grouped_scores(settings.score[:1]):
            graded = grouped.replace_query(score=pair.model)
            rows = _build_override_rows(graded.replace_query(required_values=(pair.final,)))
            if settings.has_outcome:
                tested = add_verdicts(build_paired_rows(graded, pair.final_column, pair.final), settings)
                rows = rows.hstack(tested.select(_AUC_COLUMNS))
            parts.append(
                rows.with_columns(model_grade=pl.lit(pair.model_column), final_grade=pl.lit(pair.final_column))
            )
    leading_columns = [*KEY_COLUMNS, "model_grade", "final_grade"]
    return pl.concat(parts).select(*leading_columns, pl.exclude(leading_columns))


def _read_stated_pair(dataset: Dataset) -> GradePair:
    """Read `model_grade` and `grade`. Without `grades`, the scale is the union of the numbers in both columns."""
    settings, validator = dataset.settings, dataset.validator
    assert dataset.plan.model_grade and dataset.plan.grade and settings.model_grade and settings.grade
    fields = (dataset.plan.model_grade, dataset.plan.grade)
    descending = settings.is_lower_positive(settings.grade)
    scale = settings.grades or build_numeric_scale(
        [name for field in fields for name in read_scale(validator, field, (), descending).names], descending
    )
    model, final = (read_scale(validator, field, scale, descending).expression for field in fields)
    if settings.missing == "error":
        constraints.enforce_constraints(validator, constraints.build_missing_checks(dataset.row_schema, [model]))
    return GradePair(settings.model_grade, settings.grade, model, final)


def _get_ordered_pairs(dataset: Dataset) -> list[GradePair]:
    """Pair the first graded score with each later one. Raise if `grade`, the final grade, contradicts that order."""
    settings = dataset.settings
    model_column, *final_columns = settings.graded_columns
    if settings.grade and (
        len(final_columns) > 1 or normalize_name(final_columns[0]) != normalize_name(settings.grade)
    ):
        raise InputError(
            t"{dataset.source.name}: the columns {format_list(settings.graded_columns)} hold grades of one scale, so "
            t"the direction of the overrides is ambiguous. Name the grade before overrides with "
            t"{OptionName('model_grade')}, and the final grade with {OptionName('grade')}."
        )
    return [GradePair(model_column, name, dataset.scores[model_column], dataset.scores[name]) for name in final_columns]


def _get_compared_pairs(dataset: Dataset) -> dict[str, GradePair]:
    """Return, by challenger, the pair that it forms with the champion. `model_grade` overrides their order."""
    settings, scores = dataset.settings, dataset.scores
    champion, *challengers = scores
    if settings.model_grade:
        pair = _read_stated_pair(dataset)
        pair_columns = {normalize_name(pair.model_column), normalize_name(pair.final_column)}
        return {name: pair for name in challengers if {normalize_name(champion), normalize_name(name)} == pair_columns}
    return {
        name: GradePair(champion, name, scores[champion], scores[name])
        for name in challengers
        if scores[champion].encoding and scores[name].encoding
    }


def build_compare_table(dataset: Dataset) -> pl.DataFrame:
    """Return the paired tests, with the override rate of each challenger that is on the champion's grade scale."""
    compared = build_paired_table(dataset)
    parts = [
        _build_override_rows(grouped.replace_query(score=pair.model, required_values=(pair.final,))).select(
            *KEY_COLUMNS, *COLUMNS, versus=pl.lit(name)
        )
        for name, pair in _get_compared_pairs(dataset).items()
        for grouped in dataset.list_grouped_scores(dataset.settings.score[:1])
    ]
    if not parts:
        return compared
    return compared.join(pl.concat(parts), [*KEY_COLUMNS, "versus"], "left", nulls_equal=True, maintain_order="left")


def _build_override_rows(grouped: GroupedScores) -> pl.DataFrame:
    """Count the overrides in each segment. The score of `grouped` is the model's grade; its required value is the
    final.
    """
    (final,) = grouped.query.required_values
    (cells,) = grouped.engine.compute_crosstabs(grouped.query, [[Binning(grouped.query.score), Binning(final)]])
    segment, segment_count = cells["segment"].to_numpy(), len(grouped.segment_counts)
    direction = np.sign((cells["bin_1"] - cells["bin_0"]).to_numpy())

    def sum_by_direction(name: str) -> Array:
        """Return the sums of column `name`, indexed by direction (upgraded, kept, downgraded) and segment."""
        return sum_by_index(
            (direction + 1) * segment_count + segment, cells[name].to_numpy(), 3 * segment_count
        ).reshape(3, segment_count)

    upgraded, kept, downgraded = (sum_by_direction("n_pos") + sum_by_direction("n_neg")).astype(np.int64)
    cases, overridden = upgraded + kept + downgraded, upgraded + downgraded
    columns = {"n": cases, **dict(zip(COLUMNS, (overridden, divide_or_nan(overridden, cases), upgraded, downgraded)))}
    if grouped.settings.has_outcome:
        pos, neg = sum_by_direction("pos"), sum_by_direction("neg")
        columns |= dict(zip(_OUTCOME_COLUMNS, divide_or_nan(pos, pos + neg)))
    return grouped.build_frame(columns)

"""Calculators that take a few numbers instead of a table. Each returns a one-row data frame."""

import math
import os
from typing import Annotated, Any, Literal

import msgspec
lazy import numpy as np
lazy import polars as pl

from rocaudit import limits
from rocaudit.api import functions
from rocaudit.api.annotations import ChartPath, DataFrame, PathArgument
from rocaudit.api.decorators import convert_arguments
from rocaudit.config import parsers
from rocaudit.config.groups.analysis import Interval, Level
from rocaudit.config.groups.report import ReportOptions
from rocaudit.config.options import Count, Flag, Share, Size
from rocaudit.config.settings import Settings
from rocaudit.errors import InputError
from rocaudit.messages import OptionName
lazy from rocaudit.analyses.discrimination.charts import plot_curves
lazy from rocaudit.analyses.simulation.charts import plot_expected_auc
lazy from rocaudit.charts.matplotlib_backend import save_plot
lazy from rocaudit.sources.parsing.score_lists import parse_score_list
lazy from rocaudit.stats.auc import compute_auc, compute_gini, compute_min_rank_sum, interpret_auc
lazy from rocaudit.stats.confusion import compute_confusion_rates
lazy from rocaudit.stats.curves import build_binormal_curve
lazy from rocaudit.stats.error_rate import compute_attainable_range, compute_auc_moments, compute_expectation_curve
lazy from rocaudit.stats.intervals import compute_default_interval
lazy from rocaudit.stats.power import compute_power, compute_required_positives, find_detectable_auc
lazy from rocaudit.stats.significance import compute_mann_whitney_p
lazy from rocaudit.stats.variance import Variance, compute_hanley_mcneil_error

Positives = Annotated[Size, Flag("The number of positives.", "M")]
Negatives = Annotated[Size, Flag("The number of negatives.", "N")]
_PositiveNumber = Annotated[float, msgspec.Meta(gt=0, le=1e15)]


def _build_result_row(**columns: Any) -> DataFrame:
    return pl.DataFrame({name: np.ravel(value).tolist() for name, value in columns.items()}).fill_nan(None)


def _draw_roc(name: str, curve: DataFrame, path: PathArgument) -> None:
    save_plot(plot_curves("roc", {name: curve}, ReportOptions(), (5.4, 4.8)), os.fspath(path))


@convert_arguments
def rank_sum(
    n_pos: Positives,
    n_neg: Negatives,
    rank_sum: Annotated[float | None, Flag("The positives' rank sum, as MATLAB's ranksum gives it.", "R")] = None,
    u: Annotated[float | None, Flag("The Mann-Whitney U instead, which R's wilcox.test calls W.", "U")] = None,
    level: Level = 0.95,
    chart: ChartPath = None,
) -> DataFrame:
    """Compute U, the AUC, its Hanley-McNeil error and its interpretation from a rank sum.

    Example:
        >>> rocaudit.calc.rank_sum(n_pos=20, n_neg=30, rank_sum=710)["u"].item()
        500.0
    """
    min_rank_sum = float(compute_min_rank_sum(n_pos))
    u_statistic, positive_count, negative_count = np.array(
        [[_resolve_u_statistic(n_pos, n_neg, rank_sum, u, min_rank_sum)], [n_pos], [n_neg]], float
    )
    auc = compute_auc(u_statistic, positive_count, negative_count)
    se = compute_hanley_mcneil_error(auc, positive_count, negative_count)
    ci_low, ci_high = compute_default_interval(
        auc, Variance(se**2, *np.full((2, 1), np.nan)), positive_count, negative_count, level
    )
    if chart:
        curve = pl.DataFrame(dict(zip(("fpr", "tpr"), build_binormal_curve(auc[0]))))
        _draw_roc(f"Illustrative binormal curve, AUC {auc[0]:.3f}", curve, chart)
    return _build_result_row(
        n_pos=n_pos,
        n_neg=n_neg,
        rank_sum=u_statistic + min_rank_sum,
        u=u_statistic,
        auc=auc,
        gini=compute_gini(auc),
        se_hanley_mcneil=se,
        ci_low=ci_low,
        ci_high=ci_high,
        p_value=compute_mann_whitney_p(u_statistic, positive_count, negative_count, tie_term=np.zeros(1)),
        interpretation=interpret_auc(auc),
        status="thin" if min(n_pos, n_neg) < Settings.min_class else "ok",
        auc_swapped=1 - auc,
    )


def _resolve_u_statistic(n_pos: int, n_neg: int, rank_sum: float | None, u: float | None, min_rank_sum: float) -> float:
    """Return U from either `rank_sum` or `u`. Raise InputError if it is impossible for these class sizes."""
    if u is not None and rank_sum is None:
        option, value, min_value = OptionName("u"), u, 0.0
    elif rank_sum is not None and u is None:
        option, value, min_value = OptionName("rank_sum"), rank_sum, min_rank_sum
    else:
        raise InputError(t"Give either {OptionName('rank_sum')} or {OptionName('u')}.")
    max_value = min_value + n_pos * n_neg
    if min_value <= value <= max_value and value % 0.5 == 0:
        return value - min_value
    hint = t" If it is the W that R prints, give it as {OptionName('u')}." if 0 <= value < min_value else ""
    raise InputError(
        t"{option} {value:.15g} is impossible with {n_pos:,} positives and {n_neg:,} negatives: it must lie from "
        t"{min_value:.15g} to {max_value:.15g}, in steps of 0.5.{hint}"
    )


@convert_arguments
def scores(
    pos: Annotated[
        Any, Flag("The positives' scores, separated by commas, spaces or lines.", "LIST", parse=parsers.keep_value)
    ],
    neg: Annotated[Any, Flag("The negatives' scores.", "LIST", parse=parsers.keep_value)],
    lower_is_positive: Annotated[bool, Flag("Lower scores mean more likely positive.")] = False,
    decimal: Annotated[Literal[".", ","] | None, Flag("The decimal mark, where it is ambiguous.", "MARK")] = None,
    level: Level = 0.95,
    interval: Interval = "default",
    chart: ChartPath = None,
) -> DataFrame:
    """Compute the auc row for two lists of scores.

    Example:
        >>> rocaudit.calc.scores(pos=[0.6, 0.4], neg=[0.5, 0.3])["auc"].item()
        0.75
    """
    positives = parse_score_list(pos, OptionName("pos"), decimal).with_columns(label=1)
    negatives = parse_score_list(neg, OptionName("neg"), decimal).with_columns(label=0)
    cases = pl.concat([positives, negatives])
    columns: dict[str, Any] = {"label": "label", "score": "score"}
    if lower_is_positive:
        columns["lower_is_positive"] = "score"
    row = functions.auc(cases, level=level, interval=interval, **columns)
    if chart:
        _draw_roc(f"AUC {row['auc'][0]:.3f}", functions.roc(cases, **columns), chart)
    return row


@convert_arguments
def confusion(
    tp: Annotated[Count, Flag("True positives.", "N")],
    fp: Annotated[Count, Flag("False positives.", "N")],
    tn: Annotated[Count, Flag("True negatives.", "N")],
    fn: Annotated[Count, Flag("False negatives.", "N")],
) -> DataFrame:
    """Compute the rates, precision, F1, accuracy and error rate from four counts.

    Example:
        >>> rocaudit.calc.confusion(tp=40, fp=60, tn=840, fn=60)["precision"].item()
        0.4
    """
    if not tp + fp + tn + fn:
        raise InputError("All four counts are 0. At least one must be positive.")
    return _build_result_row(
        tp=tp, fp=fp, tn=tn, fn=fn, **compute_confusion_rates(*np.array([[tp], [fp], [tn], [fn]], float))
    )


@convert_arguments
def power(
    auc: Annotated[Annotated[float, msgspec.Meta(gt=0.5, lt=1)] | None, Flag("The true AUC.", "A")] = None,
    n_pos: Annotated[_PositiveNumber | None, Flag("The number of positives.", "M")] = None,
    power: Annotated[Share | None, Flag("The probability of distinguishing that AUC from 0.5.", "P")] = None,
    n_neg: Annotated[_PositiveNumber | None, Flag("The number of negatives.", "N")] = None,
    neg_per_pos: Annotated[
        _PositiveNumber | None, Flag("Negatives for each positive instead. Default: 1.", "K")
    ] = None,
    alpha: Annotated[Share, Flag("The two-sided significance level.", "P")] = 0.05,
) -> DataFrame:
    """Compute the AUC, sample size or power from the other two.

    Example:
        >>> row = rocaudit.calc.power(auc=0.7, power=0.9, neg_per_pos=19)
    """
    if [auc, n_pos, power].count(None) != 1:
        raise InputError(
            t"Give exactly two of {OptionName('auc')}, {OptionName('n_pos')} and {OptionName('power')}; the third is "
            t"computed."
        )
    if n_neg and (neg_per_pos or not n_pos):
        raise InputError(
            t"{OptionName('n_neg')} requires {OptionName('n_pos')}, and excludes {OptionName('neg_per_pos')}. "
            t"Without {OptionName('n_pos')}, give the class ratio as {OptionName('neg_per_pos')}."
        )
    if power and power <= alpha:
        raise InputError(
            t"{OptionName('power')} must be above {OptionName('alpha')}, which even a random score reaches."
        )
    ratio = neg_per_pos or 1.0
    if n_neg and n_pos:
        ratio = n_neg / n_pos
    if auc and n_pos:
        power = compute_power(auc, n_pos, ratio, alpha)
    elif auc and power:
        n_pos = compute_required_positives(auc, power, ratio, alpha)
    elif n_pos and power:
        auc = find_detectable_auc(n_pos, power, ratio, alpha)
        if not auc:
            raise InputError(
                t"No AUC reaches a power of {power:g} with so few cases. "
                t"Raise {OptionName('n_pos')} or lower {OptionName('power')}."
            )
    assert n_pos is not None
    sizes = {"n_pos": n_pos, "n_neg": n_neg or n_pos * ratio}
    rounded_sizes = {f"{name}_rounded_up": math.ceil(round(size, 9)) for name, size in sizes.items()}
    return _build_result_row(auc=auc, **sizes, power=power, alpha=alpha, neg_per_pos=ratio, **rounded_sizes)


@convert_arguments
def error_rate(
    n_pos: Positives,
    n_neg: Negatives,
    errors: Annotated[Count, Flag("Misclassified cases of either class.", "K")],
    chart: ChartPath = None,
) -> DataFrame:
    """Compute the expected AUC for a number of errors, its variance and its attainable range.

    Example:
        >>> row = rocaudit.calc.error_rate(n_pos=100, n_neg=900, errors=50)
    """
    if errors > n_pos + n_neg:
        raise InputError(
            t"{OptionName('errors')} must lie from 0 to {n_pos + n_neg}, the number of cases; got {errors}."
        )
    if n_pos + n_neg > limits.MAX_CALCULATOR_CASES:
        raise InputError(
            f"The limit is {limits.MAX_CALCULATOR_CASES:,} cases. Divide all three numbers by the same factor."
        )
    mean, variance = compute_auc_moments(n_pos, n_neg, errors)
    auc_min, auc_max = compute_attainable_range(n_pos, n_neg, errors)
    if chart:
        description = f"{n_pos:,} positives and {n_neg:,} negatives"
        save_plot(
            plot_expected_auc(*compute_expectation_curve(n_pos, n_neg), (errors, mean), description),
            os.fspath(chart),
        )
    return _build_result_row(
        n_pos=n_pos,
        n_neg=n_neg,
        errors=errors,
        error_rate=errors / (n_pos + n_neg),
        expected_auc=mean,
        variance=variance,
        auc_min=auc_min,
        auc_max=auc_max,
    )

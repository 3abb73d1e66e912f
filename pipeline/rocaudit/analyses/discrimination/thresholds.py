"""The threshold table, and the downsampled curves for charts."""

from functools import cache, partial

import numpy as np
import polars as pl

from rocaudit.dataset.cutoff_masking import mask_cutoff
from rocaudit.dataset.grouped_scores import GroupedScores, VertexReducer
from rocaudit.engines.aggregates import Array, compute_exclusive_cumsum, find_run_starts, sum_by_index
from rocaudit.errors import InputError, quote_value
from rocaudit.messages import OptionName
from rocaudit.results.columns import KEY_COLUMNS
from rocaudit.sources.parsing.numbers import parse_numbers
from rocaudit.stats import confusion, curves


def build_threshold_rows(grouped: GroupedScores) -> pl.DataFrame:
    """Return rows for each --threshold and, with --best, Youden's cut-off. With neither, one for every distinct
    score.
    """
    settings = grouped.settings
    if not (settings.threshold or settings.best):
        return _build_all_threshold_rows(grouped)
    if not settings.best:
        return _build_requested_rows(grouped)
    if not settings.threshold:
        return build_youden_rows(grouped)
    return pl.concat(
        [_build_requested_rows(grouped).with_columns(best=False), build_youden_rows(grouped).with_columns(best=True)]
    )


def build_youden_rows(grouped: GroupedScores) -> pl.DataFrame:
    (candidates,) = grouped.reduce_vertices(curves.find_youden_candidates)
    score, tp, fp = curves.find_youden_cutoff(candidates, grouped.segment_counts)
    is_defined = grouped.segment_counts.has_both_classes
    rows = _build_rows(grouped, np.arange(len(score)), score, tp, fp)
    metric_columns = pl.exclude(*KEY_COLUMNS, "^n_.*$")
    return rows.with_columns(pl.when(pl.Series(is_defined)).then(metric_columns).name.keep())


def build_cutoffs_table(overall: GroupedScores) -> pl.DataFrame:
    """Return Youden's row with a threshold that is no case's score, and null metrics if a side is under `min_cell`."""
    rows, min_cell = build_youden_rows(overall), overall.settings.min_cell
    if min_cell == 1 or rows["threshold"].item() is None:
        return rows
    cutoff, smaller_count = mask_cutoff(overall, float(overall.orient_scores(rows["threshold"].item())))
    rows = rows.with_columns(threshold=float(overall.convert_to_score_units(np.array(cutoff))))
    return rows.with_columns(pl.when(smaller_count >= min_cell).then(pl.exclude(*KEY_COLUMNS, "^n_.*$")).name.keep())


def _build_all_threshold_rows(grouped: GroupedScores) -> pl.DataFrame:
    levels, segment_count = grouped.engine.get_score_levels(grouped.query), len(grouped.segment_counts)
    # Strictest first, after a row that flags no case, so that the rows trace the curve from (0, 0).
    counts = np.bincount(levels.segment, minlength=segment_count)
    ends = counts.cumsum()
    order = np.repeat(2 * ends - counts - 1, counts) - np.arange(len(levels.segment))
    segment = np.repeat(np.arange(segment_count), counts + 1)
    score, pos, neg = (
        np.insert(values[order].astype(np.float64), ends - counts, first_value)
        for values, first_value in ((levels.score, np.inf), (levels.pos, 0), (levels.neg, 0))
    )
    starts = find_run_starts(segment)
    # No cut-off lies above an infinite score.
    score[np.flatnonzero((score[1:] == np.inf) & (segment[1:] == segment[:-1]))] = np.nan
    return _build_rows(
        grouped,
        segment,
        score,
        compute_exclusive_cumsum(pos, starts) + pos,
        compute_exclusive_cumsum(neg, starts) + neg,
    )


def _build_requested_rows(grouped: GroupedScores) -> pl.DataFrame:
    segment_count = len(grouped.segment_counts)
    cutoffs = grouped.orient_scores(np.array([parse_cutoff(grouped, text) for text in grouped.settings.threshold]))
    as_float32 = np.array([round_to_float32(value) for value in cutoffs])
    just_above = np.nextafter(as_float32, np.inf)
    edges = np.unique([cutoffs, as_float32, just_above])
    bands = grouped.sum_by_band(np.tile(edges, (segment_count, 1)))
    cells = (bands["segment"] * (len(edges) + 1) + bands["band"]).to_numpy()

    def sum_flagged(name: str) -> Array:
        sums = sum_by_index(cells, bands[name].to_numpy(), segment_count * (len(edges) + 1)).reshape(segment_count, -1)
        from_band = sums[:, ::-1].cumsum(axis=1)[:, ::-1]
        at_or_above = from_band[:, edges.searchsorted(cutoffs) + 1]
        rounded_down = np.where(as_float32 < cutoffs, sums[:, edges.searchsorted(as_float32) + 1], 0)
        return np.asarray(at_or_above + rounded_down).ravel()

    return _build_rows(
        grouped,
        np.repeat(np.arange(segment_count), len(cutoffs)),
        np.tile(cutoffs, segment_count),
        sum_flagged("pos"),
        sum_flagged("neg"),
    )


def round_to_float32(cutoff: float) -> float:
    """Return the float32 whose shortest decimal form is `cutoff`, or `cutoff` if there is none.

    A float32 score that prints as the cut-off then counts as equal to it.
    """
    with np.errstate(over="ignore"):
        narrowed = np.float32(cutoff)
    return float(narrowed) if float(str(narrowed)) == cutoff else cutoff


def parse_cutoff(grouped: GroupedScores, text: str) -> float:
    if grouped.scale and grouped.query.score.encoding:
        if (grade_index := grouped.scale.find_index(text)) is None:
            raise InputError(t"{OptionName('threshold', quote_value(text))} is not one of {OptionName('grades')}.")
        return grade_index + 1
    number = None if "," in text else parse_numbers(pl.Series([text]), ".")[0][0]
    if number is None:
        raise InputError(
            t"{OptionName('threshold', quote_value(text))} is not a number. "
            t"Write one, with a decimal point, for each flag."
        )
    return float(number)


def _build_rows(grouped: GroupedScores, segment: Array, score: Array, tp: Array, fp: Array) -> pl.DataFrame:
    positive_weight, negative_weight = grouped.segment_counts.pos[segment], grouped.segment_counts.neg[segment]
    if grouped.settings.weight:
        # Sums of weights taken in another order can miss the total by a rounding error.
        tp = np.where(tp >= positive_weight * (1 - 1e-14), positive_weight, tp)
        fp = np.where(fp >= negative_weight * (1 - 1e-14), negative_weight, fp)
    counts = {"tp": tp, "fp": fp, "tn": negative_weight - fp, "fn": positive_weight - tp}
    columns: dict[str, object] = {"threshold": grouped.convert_to_score_units(score)}
    if grouped.scale and grouped.settings.grades:
        # If one score is the grade, the other scores have this column too, as null.
        grade_index = pl.Series(np.where(bool(grouped.query.score.encoding), score, np.nan)).cast(
            pl.Int64, strict=False
        )
        columns["grade"] = pl.Series(grouped.scale.names).gather(grade_index)
    columns |= {name: grouped.convert_to_weight_units(values) for name, values in counts.items()}
    return grouped.build_frame(columns | confusion.compute_confusion_rates(**counts), segment)


@cache
def _make_downsampler(step_count: int) -> VertexReducer:
    return partial(curves.downsample_curve, step_count)


def choose_downsampler(grouped: GroupedScores) -> VertexReducer:
    """Return the reducer for `build_curve_rows`. It keeps more points if there are few segments."""
    if not grouped.breakdown.keys:
        return _make_downsampler(100)
    return _make_downsampler(20 if len(grouped.segment_counts) <= 1000 else 4)


def build_curve_rows(grouped: GroupedScores) -> pl.DataFrame:
    """Return the points of the ROC curve, with the columns that the CAP and precision-recall curves need."""
    (points,) = grouped.reduce_vertices(choose_downsampler(grouped))
    segment, fpr, tpr = curves.build_roc_curve(points, grouped.segment_counts)
    positive_weight, negative_weight = grouped.segment_counts.pos[segment], grouped.segment_counts.neg[segment]
    rates = confusion.compute_confusion_rates(
        tpr * positive_weight, fpr * negative_weight, (1 - fpr) * negative_weight, (1 - tpr) * positive_weight
    )
    columns = {"fpr": fpr, "tpr": tpr, "flagged": rates["flagged"], "precision": rates["precision"]}
    return grouped.build_frame(columns, segment).select(*KEY_COLUMNS, *columns)

"""The `compare` table: two scores on the same rows, or one score in two segments."""

import numpy as np
import polars as pl
lazy from scipy.special import stdtrit

from rocaudit.analyses.discrimination.tables import build_auc_rows
from rocaudit.checks.multiple_testing import add_adjusted_p
from rocaudit.config.policy import Ceiling
from rocaudit.config.settings import Settings
from rocaudit.dataset.grouped_scores import GroupedScores
from rocaudit.dataset.loader import Dataset
from rocaudit.dataset.segment_status import combine_statuses, compute_status, get_class_sizes
from rocaudit.dataset.segments import Breakdown
from rocaudit.engines.aggregates import Array, Placements, divide_or_nan
from rocaudit.engines.base import Binning, ValueExpression
from rocaudit.errors import InputError, format_list, quote_value, suggest_name
from rocaudit.messages import OptionName
from rocaudit.results.arrays import get_effective_class_sizes
from rocaudit.results.columns import repeat_text
from rocaudit.runtime.logging import track_progress
from rocaudit.stats import calibration, distributions, graded_pairs, intervals, normal, variance

COVERAGE_COLUMNS = ("coverage", "coverage_pos", "coverage_neg")


def build_paired_table(dataset: Dataset) -> pl.DataFrame:
    champion, *challengers = dataset.scores
    pairs = [(grouped, name) for name in challengers for grouped in dataset.list_grouped_scores([champion])]
    rows = pl.concat(
        build_paired_rows(grouped, name, dataset.scores[name]) for grouped, name in track_progress(pairs, "Comparing")
    )
    return add_verdicts(rows, dataset.settings)


def add_verdicts(rows: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """Return `rows` with `p_adjusted` and the `verdict` on `versus`. Student's t keeps the test valid with few
    positives.
    """
    difference, se, z, degrees_of_freedom = (rows[name].to_numpy() for name in ("difference", "se", "z", "freedom"))
    rows = add_adjusted_p(
        rows.drop("freedom"), 2 * distributions.compute_student_tail(np.abs(z), degrees_of_freedom), after="p_value"
    )
    is_significant = rows["p_adjusted"].to_numpy() < 1 - settings.level
    # A gate needs every segment to pass, so this bound is not adjusted.
    largest_loss = difference + stdtrit(degrees_of_freedom, (1 + settings.level) / 2) * se
    has_same_ranking = np.isnan(se) & (np.abs(difference) < 1e-12) & (rows["status"] == "ok").to_numpy()
    verdict = np.select(
        [is_significant & (difference < 0), (largest_loss < settings.margin) | has_same_ranking, is_significant],
        ["better", "not-worse", "worse"],
        "unclear",
    )
    if "is_incomplete" in rows:
        # A challenger cannot pass on a subset of the cases, but it can fail on one.
        verdict = np.where(rows["is_incomplete"].to_numpy() & (verdict != "worse"), "incomplete", verdict)
    return rows.drop("is_incomplete", strict=False).with_columns(verdict=pl.Series(verdict.tolist(), dtype=pl.String))


def build_paired_rows(grouped: GroupedScores, challenger: str, versus: ValueExpression) -> pl.DataFrame:
    shared = grouped.replace_query(required_values=(versus,))
    placements = _compute_placements(shared, versus)
    is_defined = shared.segment_counts.has_both_classes
    auc, auc_versus = (
        np.where(is_defined, np.clip(area, 0, 1), np.nan) for area in (placements.auc, placements.auc_versus)
    )
    difference_variance = variance.compute_obuchowski_variance(placements, auc - auc_versus)
    columns = {
        "versus": repeat_text(challenger, len(auc)),
        **get_class_sizes(shared),
        **_compute_difference_columns(auc, auc_versus, difference_variance.se, grouped.settings.level),
        "freedom": difference_variance.compute_degrees_of_freedom(
            *variance.compute_effective_sizes(placements, bool(grouped.settings.weight))
        ),
        "status": compute_status(shared, placements),
    }
    if grouped.settings.missing == "drop":
        columns |= _compute_coverage(grouped, shared)
    return shared.build_frame(columns)


def _compute_coverage(champion: GroupedScores, shared: GroupedScores) -> dict[str, Array]:
    """Return the share of the champion's cases that the challenger scores, overall and in each class."""
    champion_counts, shared_counts = champion.segment_counts, shared.segment_counts
    counts = [
        (champion_counts.cases, shared_counts.cases),
        (champion_counts.n_pos, shared_counts.n_pos),
        (champion_counts.n_neg, shared_counts.n_neg),
    ]
    policy = champion.settings.policy
    is_incomplete = np.full(len(champion_counts), False)
    if isinstance(policy.missing, Ceiling):
        for champion_count, shared_count in counts:
            missing_count = champion_count - shared_count
            # One missing score in a small class is a large share, so it must also significantly exceed amber.
            p_value = calibration.compute_binomial_upper_tail(
                champion_count, missing_count, np.array(min(policy.missing.amber, 1))
            )
            is_incomplete |= (divide_or_nan(missing_count, champion_count) >= policy.missing.red) & (
                p_value < policy.p_value.amber
            )
    return {
        "n_missing_versus": (champion_counts.cases - shared_counts.cases).astype(np.int64),
        **{name: divide_or_nan(part, total) for name, (total, part) in zip(COVERAGE_COLUMNS, counts, strict=True)},
        "is_incomplete": is_incomplete,
    }


def _compute_placements(shared: GroupedScores, versus: ValueExpression) -> Placements:
    score = shared.query.score
    if not (score.encoding and versus.encoding and shared.settings.independent):
        return shared.engine.sum_placements(shared.query, versus)
    (cells,) = shared.engine.compute_crosstabs(shared.query, [[Binning(score), Binning(versus)]])
    segment, champion_bin, challenger_bin, pos, neg = (
        cells[name].to_numpy() for name in ("segment", "bin_0", "bin_1", "pos", "neg")
    )
    return graded_pairs.compute_placements(segment, (champion_bin, challenger_bin), pos, neg, shared.segment_counts)


def build_between_table(dataset: Dataset) -> pl.DataFrame:
    segmented_scores = [grouped for grouped in dataset.list_grouped_scores() if grouped.breakdown.keys]
    return add_verdicts(
        pl.concat(_compare_segments(grouped, dataset) for grouped in segmented_scores), dataset.settings
    )


def _compare_segments(grouped: GroupedScores, dataset: Dataset) -> pl.DataFrame:
    settings, names = grouped.settings, grouped.segments.to_list()
    for name in settings.between:
        if name not in names:
            segment_names = [segment for segment in names if segment is not None]
            raise InputError(
                t"{OptionName('between')}: {grouped.breakdown.name} has no segment "
                t"{quote_value(name)}.{suggest_name(name, segment_names)} Its segments are "
                t"{format_list(segment_names)}."
            )
    if (
        settings.cluster
        and grouped.placements.units.sum() > dataset.group_scores(grouped.score, Breakdown()).placements.units[0]
    ):
        raise InputError(
            t"{OptionName('between')} treats two segments as independent, but some clusters of "
            t"{quote_value(settings.cluster)} lie in more than one segment of {grouped.breakdown.name}. Compare "
            t"segments that share no cluster."
        )
    segment_indices = [names.index(name) for name in settings.between]
    auc_rows = build_auc_rows(grouped)[segment_indices]
    auc, se = auc_rows["auc"].to_numpy(), auc_rows["se"].to_numpy()
    min_class_sizes = np.minimum(*get_effective_class_sizes(auc_rows))[:, None]
    columns = {
        "versus": [settings.between[1]],
        **{name: [auc_rows[name].sum()] for name in get_class_sizes(grouped)},
        **_compute_difference_columns(auc[:1], auc[1:], np.hypot(se[:1], se[1:]), settings.level),
        "freedom": variance.Variance(se[:1] ** 2 + se[1:] ** 2, se[:1] ** 2, se[1:] ** 2).compute_degrees_of_freedom(
            *min_class_sizes
        ),
        "status": combine_statuses(auc_rows["status"][:1], auc_rows["status"][1:]),
    }
    excluded = {name: pl.lit(auc_rows[name].sum(), pl.Int64) for name in ("n_excluded", *grouped.exclusions)}
    return grouped.build_frame(columns, np.array(segment_indices[:1])).with_columns(**excluded)


def _compute_difference_columns(auc: Array, auc_versus: Array, se: Array, level: float) -> dict[str, Array]:
    se = np.where(se > 0, se, np.nan)
    z = divide_or_nan(auc - auc_versus, se)
    low, high = intervals.compute_wald_interval(auc - auc_versus, se, level, lowest=-1)
    columns = {
        "auc": auc,
        "auc_versus": auc_versus,
        "difference": auc - auc_versus,
        "se": se,
        "ci_low": low,
        "ci_high": high,
    }
    return columns | {"z": z, "p_value": normal.compute_two_sided_p(z)}

"""The `approvals` table at the user's cut-offs, and the `swaps` table of the decisions that a challenger would
change.

As in `roc`, a case is flagged at the cut-off and on its riskier side. Every other case is approved.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from rocaudit.analyses.discrimination.thresholds import parse_cutoff, round_to_float32
from rocaudit.dataset.cutoff_masking import mask_cutoff
from rocaudit.dataset.grouped_scores import GroupedScores
from rocaudit.dataset.loader import Dataset
from rocaudit.engines.aggregates import Array, QuantileLevels, divide_or_nan, sum_by_index
from rocaudit.engines.base import Binning, ValueExpression
from rocaudit.results.columns import repeat_text


@dataclass(frozen=True)
class Cutoffs:
    """Cut-offs of one score, oriented so that higher is riskier."""

    score: ValueExpression
    values: Array

    @property
    def _float32_values(self) -> Array:
        return np.array([round_to_float32(value) for value in self.values])

    @property
    def edges(self) -> Array:
        return np.unique([self.values, self._float32_values, np.nextafter(self._float32_values, np.inf)])

    @property
    def binning(self) -> Binning:
        return Binning(self.score, self.edges)

    def is_approved(self, index: int, bins: pl.Series) -> Array:
        """Return, for each of `bins`, whether cut-off `index` approves its cases."""
        lower_edges = np.append(-np.inf, self.edges)[bins.to_numpy()]
        return np.asarray((lower_edges < self.values[index]) & (lower_edges != self._float32_values[index]))


def _parse_cutoffs(grouped: GroupedScores) -> Cutoffs:
    thresholds = np.array([parse_cutoff(grouped, text) for text in dict.fromkeys(grouped.settings.threshold)])
    return Cutoffs(grouped.query.score, grouped.orient_scores(thresholds))


def _sum_cells(grouped: GroupedScores, cells: pl.DataFrame, is_selected: Array) -> dict[str, Array]:
    """Return each segment's `n`, `n_pos`, `weight` and positive `rate` over the cells where `is_selected` is true."""
    selected = cells.filter(is_selected)
    n_pos, n_neg, pos, neg = (
        sum_by_index(selected["segment"].to_numpy(), selected[name].to_numpy(), len(grouped.segment_counts))
        for name in ("n_pos", "n_neg", "pos", "neg")
    )
    cases = (n_pos + n_neg).astype(np.int64)
    return {"n": cases, "n_pos": n_pos.astype(np.int64), "weight": pos + neg, "rate": divide_or_nan(pos, pos + neg)}


def _build_threshold_columns(
    grouped: GroupedScores, cutoffs: Cutoffs, index: int, suffix: str = ""
) -> dict[str, object]:
    """Return cut-off `index` in the score's units and, on a rating scale, the name of the first declined grade.

    Grades are numbered from 1.
    """
    value, segment_count = cutoffs.values[index], len(grouped.segment_counts)
    thresholds = grouped.replace_query(score=cutoffs.score).convert_to_score_units(np.full(segment_count, value))
    columns: dict[str, object] = {f"threshold{suffix}": thresholds}
    if grouped.scale and grouped.settings.grades:
        name = grouped.scale.names[int(value)] if cutoffs.score.encoding and value < len(grouped.scale.names) else None
        columns[f"threshold_grade{suffix}"] = repeat_text(name, segment_count)
    return columns


def _interleave_by_segment(parts: list[pl.DataFrame]) -> pl.DataFrame:
    """Concatenate frames that have one row per segment, so that each segment's rows are adjacent."""
    return pl.concat(part.with_row_index() for part in parts).sort("index", maintain_order=True).drop("index")


def build_approval_rows(grouped: GroupedScores) -> pl.DataFrame:
    """Return the approval rates over all scored rows, and the positive rates over rows with a known outcome."""
    cutoffs, population = _parse_cutoffs(grouped), grouped.population
    (cells,) = grouped.engine.compute_crosstabs(population.query, [[cutoffs.binning]])
    known_cells = cells
    if population is not grouped:
        (known_cells,) = grouped.engine.compute_crosstabs(grouped.query, [[cutoffs.binning]])

    parts = []
    for index in range(len(cutoffs.values)):
        approved, segment_counts = (
            _sum_cells(grouped, cells, cutoffs.is_approved(index, cells["bin_0"])),
            population.segment_counts,
        )
        columns = _build_threshold_columns(grouped, cutoffs, index) | {
            "n": segment_counts.cases.astype(np.int64),
            "n_approved": approved["n"],
            "approval_rate": divide_or_nan(approved["weight"], segment_counts.weight),
        }
        if grouped.settings.has_outcome:
            is_approved = cutoffs.is_approved(index, known_cells["bin_0"])
            approved = _sum_cells(grouped, known_cells, is_approved)
            columns |= {
                "n_known": grouped.segment_counts.cases.astype(np.int64),
                "n_known_approved": approved["n"],
                "n_pos_approved": approved["n_pos"],
                "default_rate_approved": approved["rate"],
                "default_rate_declined": _sum_cells(grouped, known_cells, ~is_approved)["rate"],
            }
        parts.append(grouped.build_frame(columns))
    return _interleave_by_segment(parts)


def build_swap_table(dataset: Dataset) -> pl.DataFrame:
    """Return the swaps by segment. Each challenger's cut-offs are matched on the overall sample, as a bank would set
    them.
    """
    settings, parts = dataset.settings, []
    for name in settings.challengers:
        versus = dataset.scores[name]
        challenger_cutoffs = None
        for grouped in dataset.list_grouped_scores(settings.score[:1]):
            paired = grouped.replace_query(required_values=(versus,))
            champion_cutoffs = _parse_cutoffs(paired)
            challenger_cutoffs = challenger_cutoffs or _match_cutoffs(
                paired, champion_cutoffs, versus
            )  # the overall breakdown is first
            parts.append(_build_swap_rows(paired, name, champion_cutoffs, challenger_cutoffs))
    return pl.concat(parts)


def _match_cutoffs(overall: GroupedScores, champion_cutoffs: Cutoffs, versus: ValueExpression) -> Cutoffs:
    """Return the cut-offs of `versus` that approve the same shares as `champion_cutoffs` or, with ties, the nearest
    shares.
    """
    (cells,) = overall.engine.compute_crosstabs(overall.query, [[champion_cutoffs.binning]])
    total = float(overall.segment_counts.pos[0] + overall.segment_counts.neg[0])
    if not total:
        return Cutoffs(versus, np.full(len(champion_cutoffs.values), np.inf))
    approved = [
        _sum_cells(overall, cells, champion_cutoffs.is_approved(index, cells["bin_0"]))["weight"][0]
        for index in range(len(champion_cutoffs.values))
    ]

    # The score level at a rank just above the approved share is the first declined level, or adjacent to it.
    rank_offset = 3 * QuantileLevels.RANK_TOLERANCE
    ranks = {
        min(float(QuantileLevels.RANK_SCALE * weight / total + rank_offset), QuantileLevels.RANK_SCALE - rank_offset)
        for weight in approved
    }
    query = replace(overall.query, score=versus, required_values=(overall.query.score,))
    levels = overall.engine.get_quantile_levels(query, tuple(sorted(ranks)))
    just_above = levels.score + 1 if versus.encoding else np.nextafter(levels.score, np.inf)
    candidates = np.concatenate([levels.score, just_above])
    below = np.concatenate([levels.below, levels.below + levels.size])

    def find_nearest_cutoff(weight: float) -> float:
        """Return the cut-off that approves closest to `weight`; on a tie within rounding error, the stricter."""
        distance = np.abs(below - weight)
        return float(candidates[distance <= distance.min() + 1e-12 * total].min())

    cutoffs = list(map(find_nearest_cutoff, approved))
    if overall.settings.min_cell > 1:
        challenger = overall.replace_query(score=versus, required_values=(overall.query.score,))
        cutoffs = [mask_cutoff(challenger, cutoff)[0] for cutoff in cutoffs]
    return Cutoffs(versus, np.array(cutoffs))


def _build_swap_rows(
    paired: GroupedScores, challenger: str, champion_cutoffs: Cutoffs, challenger_cutoffs: Cutoffs
) -> pl.DataFrame:
    (cells,) = paired.engine.compute_crosstabs(paired.query, [[champion_cutoffs.binning, challenger_cutoffs.binning]])
    segment_counts, parts = paired.segment_counts, []
    for index in range(len(champion_cutoffs.values)):
        champion_approves, challenger_approves = (
            champion_cutoffs.is_approved(index, cells["bin_0"]),
            challenger_cutoffs.is_approved(index, cells["bin_1"]),
        )
        approved, approved_versus = (
            _sum_cells(paired, cells, champion_approves),
            _sum_cells(paired, cells, challenger_approves),
        )
        swapped_in, swapped_out = (
            _sum_cells(paired, cells, challenger_approves & ~champion_approves),
            _sum_cells(paired, cells, champion_approves & ~challenger_approves),
        )
        columns = {
            "versus": repeat_text(challenger, len(segment_counts)),
            **_build_threshold_columns(paired, champion_cutoffs, index),
            **_build_threshold_columns(paired, challenger_cutoffs, index, "_versus"),
            "n": segment_counts.cases.astype(np.int64),
            "approval_rate": divide_or_nan(approved["weight"], segment_counts.weight),
            "approval_rate_versus": divide_or_nan(approved_versus["weight"], segment_counts.weight),
            "n_swap_in": swapped_in["n"],
            "n_swap_out": swapped_out["n"],
        }
        if paired.settings.has_outcome:
            columns |= {
                "n_known_approved": approved["n"],
                "n_pos_swap_in": swapped_in["n_pos"],
                "n_pos_swap_out": swapped_out["n_pos"],
                "default_rate_swap_in": swapped_in["rate"],
                "default_rate_swap_out": swapped_out["rate"],
                "default_rate_approved": approved["rate"],
                "default_rate_approved_versus": approved_versus["rate"],
            }
        parts.append(paired.build_frame(columns))
    return _interleave_by_segment(parts)

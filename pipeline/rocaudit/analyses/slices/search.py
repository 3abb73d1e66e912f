"""Search one half of a sample for rules of one or two conditions under which the score appears to fail."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from itertools import combinations_with_replacement

import numpy as np

from rocaudit import limits
from rocaudit.analyses.slices.conditions import Condition
from rocaudit.analyses.slices.holdout_split import SEARCH, CaseBatch, HoldoutSplit
from rocaudit.engines.aggregates import Array, divide_or_nan, sum_by_index
from rocaudit.runtime.concurrency import map_threaded
from rocaudit.stats import slices
from rocaudit.stats.slices import MEASURES, BandSums, SliceMeasure

_PAIR_PENALTY, _PAIR_DISCOUNT = 6, 0.95  # penalties on the evidence of a two-condition rule
_MIN_EVIDENCE = 6  # z²
_MAX_CANDIDATES = 8  # for each measure
_MAX_CANDIDATES_PER_TABLE = 3
_SUM_COUNT = len(fields(BandSums))
_TOP_CONDITION_COUNT = 8  # best conditions that are also paired with features beyond MAX_PAIRED_FEATURES


@dataclass(frozen=True)
class Candidate:
    measure: SliceMeasure
    conditions: tuple[Condition, ...]
    evidence: float = 0  # z² in the search half

    def penalize_evidence(self, evidence: float) -> float:
        """Return `evidence`, reduced for a two-condition rule, whose second condition is the best of hundreds."""
        if len(self.conditions) == 1:
            return evidence
        return evidence * _PAIR_DISCOUNT - _PAIR_PENALTY


@dataclass(frozen=True, eq=False)
class _ConditionSet:
    """One dimension of a rule table: a subset of an axis's conditions."""

    axis: int
    rows: Array  # indices into the axis's conditions
    members: Array  # whether each of those conditions is true in each of this set's bins
    merged: Array | None = None  # maps the axis's bins to this set's bins, if they are fewer

    def get_bins(self, cases: CaseBatch) -> Array:
        bins = cases.get_bins(self.axis)
        return bins if self.merged is None else self.merged[bins]


type _RuleTable = tuple[_ConditionSet, ...]


class SliceSearch:
    def __init__(self, split: HoldoutSplit) -> None:
        self._split = split
        self._rate = self._compute_rates()
        self._condition_sets = [
            _ConditionSet(index, np.arange(len(axis.conditions)), axis.members.astype(np.float64))
            for index, axis in enumerate(split.axes)
        ]
        overall, *single_sums = self._sum_tables([(), *((condition_set,) for condition_set in self._condition_sets)])
        self._overall = BandSums(*overall)
        # By measure and axis, the evidence of each condition alone.
        self._single_evidence = {
            measure: [
                self._compute_evidence((condition_set,), sums, measure)
                for condition_set, sums in zip(self._condition_sets, single_sums)
            ]
            for measure in MEASURES
        }

    def find_candidates(self) -> list[Candidate]:
        candidates = []
        for measure in MEASURES:
            for condition_set, evidence in zip(self._condition_sets, self._single_evidence[measure]):
                candidates += self._find_best_rules((condition_set,), evidence, measure)
        pairs = self._list_pairs()
        for pair_candidates in map_threaded(
            lambda job: self._find_best_pairs(*job), zip(pairs, self._sum_tables(pairs))
        ):
            candidates += pair_candidates
        candidates.sort(key=lambda candidate: -candidate.penalize_evidence(candidate.evidence))
        return [
            best
            for measure in MEASURES
            for best in [candidate for candidate in candidates if candidate.measure == measure][:_MAX_CANDIDATES]
        ]

    def _compute_rates(self) -> Array:
        """Return the positive rate of each fine band in the search half."""
        weight, pos = np.zeros((2, self._split.fine_bands))
        for cases in self._split.iterate_batches(SEARCH):
            band = cases.fine_band
            weight += sum_by_index(band, cases.weight, len(weight))
            pos += sum_by_index(band[cases.positive], cases.weight[cases.positive], len(pos))
        return np.nan_to_num(divide_or_nan(pos, weight))

    def _list_pairs(self) -> list[_RuleTable]:
        """Return the feature pairs to search. A feature paired with itself gives ranges.

        Beyond the MAX_PAIRED_FEATURES best single features, a feature is paired only with the best single
        conditions.
        """
        ranked = sorted(self._condition_sets, key=self._score_feature, reverse=True)
        paired = sorted(ranked[: limits.MAX_PAIRED_FEATURES], key=lambda condition_set: condition_set.axis)
        pairs: list[_RuleTable] = list(combinations_with_replacement(paired, 2))
        for top_condition in map(self._select_best_condition, ranked[:_TOP_CONDITION_COUNT]):
            pairs += [(top_condition, other) for other in ranked[limits.MAX_PAIRED_FEATURES :]]
        return pairs

    def _score_feature(self, condition_set: _ConditionSet) -> float:
        """Return a feature's best single-condition evidence, minus the maximum expected from noise."""
        best = max(self._single_evidence[measure][condition_set.axis].max() for measure in MEASURES)
        return float(best - 2 * np.log(len(condition_set.rows)))

    def _select_best_condition(self, condition_set: _ConditionSet) -> _ConditionSet:
        row = int(np.max([self._single_evidence[measure][condition_set.axis] for measure in MEASURES], axis=0).argmax())
        return replace(
            condition_set,
            rows=np.array([row]),
            members=np.array([[0.0, 1.0]]),
            merged=condition_set.members[row].astype(int),
        )

    def _sum_tables(self, tables: Sequence[_RuleTable]) -> list[Array]:
        """Return, for each rule table, the four `BandSums` arrays in each of its cells."""
        shapes = [(*(condition_set.members.shape[1] for condition_set in table), self._split.bands) for table in tables]
        totals = [np.zeros((_SUM_COUNT, *shape)) for shape in shapes]
        for cases in self._split.iterate_batches(SEARCH):
            self._accumulate_batch(cases, tables, totals)
        return totals

    def _accumulate_batch(self, cases: CaseBatch, tables: Sequence[_RuleTable], totals: list[Array]) -> None:
        fine_band = cases.fine_band
        band, rate, positive = (
            self._split.band_by_fine_band[fine_band],
            self._rate[fine_band],
            np.flatnonzero(cases.positive),
        )
        pos_weight, expected, variance = cases.weight[positive], cases.weight * rate, cases.squares * rate * (1 - rate)
        bins = {
            condition_set: condition_set.get_bins(cases).astype(np.uint8)
            for condition_set in {condition_set for table in tables for condition_set in table}
        }

        def accumulate_table(index: int) -> None:
            cell, stride = band, self._split.bands
            for condition_set in reversed(tables[index]):
                cell = cell + np.multiply(bins[condition_set], stride, dtype=np.intp)
                stride *= condition_set.members.shape[1]
            flat = totals[index].reshape(_SUM_COUNT, -1)
            flat[0] += sum_by_index(cell, cases.weight, stride)
            flat[1] += sum_by_index(cell[positive], pos_weight, stride)
            flat[2] += sum_by_index(cell, expected, stride)
            flat[3] += sum_by_index(cell, variance, stride)

        map_threaded(accumulate_table, range(len(tables)))

    def _sum_rules(self, table: _RuleTable, cells: Array) -> BandSums:
        """Aggregate a table's `cells` into rules, with one array axis for each condition set."""
        for index, condition_set in enumerate(table, 1):
            shape = (*cells.shape[:index], len(condition_set.rows), *cells.shape[index + 1 :])
            cells = (condition_set.members @ cells.reshape(*cells.shape[: index + 1], -1)).reshape(shape)
        return BandSums(*cells)

    def _compute_evidence(self, table: _RuleTable, cells: Array, measure: SliceMeasure) -> Array:
        return slices.compute_evidence(self._sum_rules(table, cells), self._overall, measure)

    def _find_best_pairs(self, table: _RuleTable, cells: Array) -> list[Candidate]:
        candidates, rules = [], self._sum_rules(table, cells)
        for measure in MEASURES:
            evidence = slices.compute_evidence(rules, self._overall, measure)
            first, second = (
                self._single_evidence[measure][condition_set.axis][condition_set.rows] for condition_set in table
            )
            evidence[evidence < np.maximum.outer(first, second) + _PAIR_PENALTY] = 0
            if table[0] is table[1]:
                evidence = np.tril(evidence)  # each range once, with its lower end first
            candidates += self._find_best_rules(table, evidence, measure)
        return candidates

    def _find_best_rules(self, table: _RuleTable, evidence: Array, measure: SliceMeasure) -> list[Candidate]:
        """Return the strongest mutually disjoint rules of `table`."""
        candidates: list[Candidate] = []
        evidence = evidence.copy()
        while len(candidates) < _MAX_CANDIDATES_PER_TABLE and evidence.max() >= _MIN_EVIDENCE:
            best = np.unravel_index(evidence.argmax(), evidence.shape)
            conditions = [
                self._split.axes[condition_set.axis].conditions[condition_set.rows[index]]
                for condition_set, index in zip(table, best)
            ]
            conditions.sort(key=lambda condition: condition.category is None)
            candidates.append(Candidate(measure, tuple(conditions), float(evidence[best])))
            overlapping = [
                condition_set.members @ condition_set.members[index] > 0 for condition_set, index in zip(table, best)
            ]
            evidence[np.ix_(*overlapping)] = 0
        return candidates

"""Count the current scores in the baseline's bands, for the PSI, the PSI with tails and the expected AUC."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from rocaudit.analyses.population.tables import compute_grade_shares
from rocaudit.dataset.baseline import BaselineAlignment
from rocaudit.dataset.binned_scores import FINE_RANKS, BinnedScores, get_band_width
from rocaudit.dataset.grouped_scores import GroupedScores
from rocaudit.engines.aggregates import Array, divide_or_nan, find_run_starts, sum_by_index
from rocaudit.results.arrays import get_float_array
from rocaudit.stats import expected_auc, stability

_TAIL_RANKS = (1, 10, 50, 950, 990, 999)
_MIN_EXPECTED_CASES = 10  # current cases, for a tail to be a separate band
_BELOW, _ABOVE = -1, 1000  # the ranks of the bands beyond the baseline's extremes
_SIZE_COLUMNS = ("n", "n_baseline", "share", "share_baseline")


@dataclass(frozen=True)
class SampleSizes:
    """Each segment's case count and effective size, in the current sample and the baseline."""

    n: Array
    baseline_n: Array
    effective: Array
    baseline_effective: Array


class Psi:
    """Each segment's population stability index, with its p-values and each band's term.

    `bands` has the columns `segment_index`, `band`, and both samples' case counts and shares. The PSI is
    NaN for a segment with fewer than `min_bands` bands or with no cases in either sample.
    """

    def __init__(self, bands: pl.DataFrame, sizes: SampleSizes, min_bands: int) -> None:
        segment_count = len(sizes.n)
        has_min_bands = np.bincount(bands["segment_index"], minlength=segment_count) >= min_bands
        is_comparable = (sizes.n > 0) & (sizes.baseline_n > 0) & has_min_bands
        bands = bands.filter(pl.Series(is_comparable).gather(bands["segment_index"])).with_columns(
            pl.col(_SIZE_COLUMNS).fill_null(0)
        )
        segment_index, share, baseline_share = (
            bands[name].to_numpy() for name in ("segment_index", "share", "share_baseline")
        )
        terms = stability.compute_psi_terms(
            share, baseline_share, sizes.n[segment_index], sizes.baseline_n[segment_index]
        )
        self.total = np.where(is_comparable, sum_by_index(segment_index, terms, segment_count), np.nan)
        self.bands = bands.with_columns(psi=terms, share_of_psi=divide_or_nan(terms, self.total[segment_index]))

        self.p, self.cautious_p = stability.compute_psi_p_values(
            self.total, segment_index, share, baseline_share, sizes.effective, sizes.baseline_effective
        )

    def build_rows(self, grouped: GroupedScores) -> pl.DataFrame:
        columns = self.bands.select("band", *_SIZE_COLUMNS, "psi", "share_of_psi").fill_nan(None).to_dict()
        return grouped.build_frame(columns, self.bands["segment_index"].to_numpy())


def compute_grade_psi(binned: BinnedScores, alignment: BaselineAlignment, sizes: SampleSizes) -> Psi:
    scale = binned.grouped.scale
    assert scale
    baseline_shares = (
        alignment.add_segment_index("grade_mix")
        .drop_nulls("segment_index")
        .select("segment_index", "grade", n_baseline="n", share_baseline="share")
    )
    # A baseline segment under `min_cell` has a size but no grades, so it cannot be compared.
    current_shares = compute_grade_shares(binned.population).join(baseline_shares, "segment_index", "semi")
    joined = current_shares.join(baseline_shares, ["segment_index", "grade"], "full", coalesce=True)
    order = pl.col("grade").replace_strict(scale.names, range(len(scale.names)), default=None)
    return Psi(
        joined.sort("segment_index", order, "grade", nulls_last=True).rename({"grade": "band"}), sizes, min_bands=1
    )


class ScoreDrift:
    """Both samples in one grid: a row for each segment, and a column for each of the baseline's bands.

    The first column, and the one after a segment's last band, count the scores beyond the baseline's extremes.
    """

    def __init__(self, binned: BinnedScores, alignment: BaselineAlignment, sizes: SampleSizes) -> None:
        self._grouped, self._sizes = binned.grouped, sizes
        self._profile = (
            alignment.add_segment_index("profile").drop_nulls("segment_index").sort("segment_index", "percentile")
        )
        self._segment_index = self._profile["segment_index"].to_numpy()
        self._band = self._profile.select(pl.int_range(1, pl.len() + 1).over("segment_index")).to_series().to_numpy()
        self._lengths = np.bincount(self._segment_index, minlength=len(sizes.n))
        self._shape = len(sizes.n), int(self._lengths.max()) + 2

    def _build_baseline_grid(self, column: str, fill: float = 0) -> Array:
        grid = np.full(self._shape, fill, float)
        grid[self._segment_index, self._band] = get_float_array(self._profile, column)
        return grid

    @cached_property
    def _edges(self) -> Array:
        """The band edges, midway between adjacent baseline scores so that rounding cannot move a score to another
        band.
        """
        limits = [
            self._grouped.orient_scores(self._build_baseline_grid(name, np.nan)) for name in ("score_min", "score_max")
        ]
        low, high = np.minimum(*limits), np.maximum(*limits)
        segments, last = np.arange(len(low)), self._lengths
        with np.errstate(all="ignore"):
            edges = high[:, :-1] / 2 + low[:, 1:] / 2
            # Adjacent floats have nothing between them, and an infinite score has no midpoint.
            edges = np.where(np.isfinite(edges) & (edges > high[:, :-1]), edges, low[:, 1:])
            edges[:, 0] = np.nan
            # An outer edge mirrors its band's inner edge about the baseline's extreme score.
            lowest, highest = low[:, 1], high[segments, last]
            tolerance = 1e-6 * np.maximum(np.abs(lowest), np.abs(highest)) + np.finfo(float).tiny
            below = lowest - np.fmax(edges[:, min(1, edges.shape[1] - 1)] - lowest, tolerance)
            above = highest + np.fmax(highest - edges[segments, np.maximum(last - 1, 0)], tolerance)
        edges[segments, last] = np.where(np.isfinite(above), above, np.nan)
        edges[:, 0] = np.where(np.isfinite(below), below, -np.inf)
        return np.asarray(edges)

    def _count_in_grid(self, grouped: GroupedScores) -> tuple[Array, Array]:
        """Return grids of the current case counts and of their shares of the segment's weight."""
        bands = grouped.sum_by_band(self._edges)
        cases, weight = np.zeros((2, *self._shape))
        cell = bands["segment"].to_numpy(), bands["band"].to_numpy()
        cases[cell] = (bands["n_pos"] + bands["n_neg"]).to_numpy()
        weight[cell] = (bands["pos"] + bands["neg"]).to_numpy()
        return cases, divide_or_nan(weight, grouped.segment_counts.weight[:, None])

    @cached_property
    def _current_grids(self) -> tuple[Array, Array]:
        return self._count_in_grid(self._grouped.population)

    @cached_property
    def _ranks(self) -> Array:
        """The quantile rank at which each cell begins. The cells beyond the extremes repeat their neighbour's."""
        ranks = np.maximum.accumulate(np.rint(self._build_baseline_grid("percentile") * 10).astype(np.int64), axis=1)
        ranks[:, 0] = ranks[:, 1]
        return np.asarray(ranks)

    def _merge_cells(self, group: Array) -> pl.DataFrame:
        """Return one band for each run of a segment's cells with the same `group`, with their sums."""
        lengths = self._lengths[:, None]
        is_used = (lengths > 0) & (np.arange(self._shape[1]) <= lengths + 1)
        segment_index, _ = np.nonzero(is_used)
        starts = find_run_starts(segment_index, group[is_used])
        grids = (
            self._current_grids[0],
            self._build_baseline_grid("n"),
            self._current_grids[1],
            self._build_baseline_grid("share"),
        )
        sums = {name: np.add.reduceat(grid[is_used], starts) for name, grid in zip(_SIZE_COLUMNS, grids)}
        bands = pl.DataFrame(
            {"segment_index": segment_index[starts], "band": group[is_used][starts], **sums}, nan_to_null=True
        )
        return bands.cast({"n": pl.Int64, "n_baseline": pl.Int64})

    def compute_decile_psi(self) -> Psi:
        """Return the PSI over the baseline's deciles. It needs two deciles, since a single one is unbounded."""
        bands = self._merge_cells(self._ranks // 100).with_columns(band=pl.format("decile {}", 10 - pl.col("band")))
        return Psi(bands, self._sizes, min_bands=2)

    def compute_tails_psi(self) -> Psi:
        """Return the PSI over the deciles, subdivided at `_TAIL_RANKS`, with a band beyond each extreme."""
        group = self._ranks // 100 * 100
        for rank in _TAIL_RANKS:
            has_min_cases = self._sizes.effective * get_band_width(np.array(rank)) >= _MIN_EXPECTED_CASES
            is_in_tail = (self._ranks >= rank) & (self._ranks // 100 == rank // 100)
            group[is_in_tail & has_min_cases[:, None]] = rank
        group[:, 0] = _BELOW
        group[np.arange(len(group)), self._lengths + 1] = _ABOVE
        names = {rank: f"from percentile {rank / 10:g}" for rank in (0, *FINE_RANKS)}
        names |= {_BELOW: "safer than any", _ABOVE: "riskier than any"}
        bands = self._merge_cells(group).filter(pl.col("n") + pl.col("n_baseline") > 0)
        bands = bands.with_columns(pl.col("band").replace_strict(names, return_dtype=pl.String))
        return Psi(bands, self._sizes, min_bands=1)

    def compute_expectations(self, baseline_auc: Array) -> dict[str, Array]:
        """Return `auc_expected` and `rate_expected` for the cases with a known outcome or, if none, for all cases."""
        rate = self._build_baseline_grid("rate", np.nan)
        segments = np.arange(len(rate))
        rate[:, 0], rate[segments, self._lengths + 1] = rate[:, 1], rate[segments, self._lengths]
        share, has_outcomes = self._current_grids[1], self._grouped.segment_counts.cases > 0
        if has_outcomes.any() and self._grouped.population is not self._grouped:
            share = np.where(has_outcomes[:, None], self._count_in_grid(self._grouped)[1], share)
        baseline_expected = expected_auc.compute_expected_auc(self._build_baseline_grid("share_known"), rate)
        current_expected = expected_auc.compute_expected_auc(share, rate)
        return {
            "auc_expected": expected_auc.correct_banding_loss(current_expected, baseline_expected, baseline_auc),
            "rate_expected": expected_auc.compute_expected_rate(share, rate),
        }

"""A stratified bootstrap of the AUC that resamples the counts at the ROC vertices instead of the rows."""

import numpy as np

from rocaudit.engines.aggregates import Array, RocVertexBatch, SegmentCounts, find_run_starts
from rocaudit.stats.auc import compute_auc
from rocaudit.stats.resampling import ResampledSum, Resampler


def count_at_vertices(vertices: RocVertexBatch, segment_counts: SegmentCounts) -> dict[str, Array]:
    """Return each vertex's positives (`pos`), tied negatives (`tied`) and negatives since the previous one (`gap`)."""
    return {
        "segment": vertices.get_vertex_segments(),
        "pos": vertices.pos,
        "tied": vertices.neg,
        "gap": vertices.count_negatives_between(),
    }


class Bootstrap:
    """The bootstrap of one segment, built from `count_at_vertices` and the segment's negative count `n_neg`."""

    def __init__(self, pos: Array, tied: Array, gap: Array, n_neg: float) -> None:
        self._n_pos, self._n_neg = pos.sum(), np.array(n_neg, float)

        # Adjacent vertices with no negative between them are interchangeable, so merge them.
        starts_group = (gap > 0) | (tied > 0) | (np.roll(tied, 1) > 0)
        starts = find_run_starts(starts_group.cumsum())
        self._positives = ResampledSum(np.add.reduceat(pos, starts))

        # The negatives' cells alternate gap, tie, gap, tie. The last cell has the negatives above every vertex.
        cells = np.column_stack([gap[starts], tied[starts]]).ravel()
        cells = np.append(cells, n_neg - cells.sum())
        self._negatives = Resampler(cells[cells > 0])
        cumulative_cell_count = np.cumsum(cells > 0)
        self._cells_below = cumulative_cell_count[:-1:2]
        self._cells_up_to = cumulative_cell_count[1::2]
        self.cells = int(cumulative_cell_count[-1])

    def draw_aucs(self, resample_count: int, generator: np.random.Generator) -> Array:
        cumulative_negatives = np.zeros((resample_count, self.cells + 1))
        self._negatives.draw_counts(resample_count, generator).cumsum(axis=1, out=cumulative_negatives[:, 1:])
        # A positive outranks the negatives below it and half of those tied with it.
        twice_outranked = cumulative_negatives.take(self._cells_below, axis=1)
        twice_outranked += cumulative_negatives.take(self._cells_up_to, axis=1)
        u_statistic = self._positives.draw_sums(twice_outranked, generator) / 2
        return compute_auc(u_statistic, self._n_pos, self._n_neg)


def compute_percentile_interval(aucs: Array, level: float) -> Array:
    """Return the equal-tailed percentile interval of `aucs` at confidence `level`."""
    return np.quantile(aucs, [(1 - level) / 2, (1 + level) / 2])

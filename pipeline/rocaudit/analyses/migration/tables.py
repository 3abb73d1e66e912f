"""The `migration` table: transitions from each start grade to each end state, with the ECB's tests."""

import numpy as np
import polars as pl
lazy from scipy.special import ndtr

from rocaudit.analyses.exposure.tables import sum_exposure_cells, sum_segment_exposure
from rocaudit.analyses.migration.end_states import EndStates, read_end_states
from rocaudit.dataset.grouped_scores import GroupedScores
from rocaudit.dataset.loader import Dataset
from rocaudit.dataset.nested_rows import allocate_matrices, create_null_names, interleave_totals_and_parts
from rocaudit.dataset.segments import Breakdown
from rocaudit.engines.aggregates import Array, divide_or_nan
from rocaudit.engines.base import Binning, ValueExpression
from rocaudit.stats import migration


def build_migration_table(dataset: Dataset) -> pl.DataFrame:
    """Return, for each segment, a total row and then every cell of its matrix, including empty ones."""
    scale, encoding = dataset.scale, dataset.credit.grade_end
    assert scale and encoding
    binnings = [Binning(scale.expression), Binning(ValueExpression(encoding.field, encoding=encoding))]

    def count_breakdown(breakdown: Breakdown) -> tuple[GroupedScores, pl.DataFrame]:
        grouped = dataset.group_scores(next(iter(dataset.scores)), breakdown).replace_query(score=scale.expression)
        return grouped, dataset.engine.compute_crosstabs(grouped.query, [binnings])[0]

    crosstabs = [count_breakdown(breakdown) for breakdown in dataset.breakdowns]
    # Every breakdown covers all cases, so the first shows which end grades occur.
    used_bins = crosstabs[0][1].filter(pl.col("n_neg") > 0)["bin_1"].to_numpy()
    end_states = read_end_states(dataset, np.isin(np.arange(encoding.size), used_bins))
    return pl.concat(_build_rows(grouped, cells, end_states, binnings) for grouped, cells in crosstabs)


def _build_rows(
    grouped: GroupedScores, cells: pl.DataFrame, end_states: EndStates, binnings: list[Binning]
) -> pl.DataFrame:
    grade_count = len(end_states.grades)
    counts = _build_matrices(grouped, cells, end_states, cells["n_pos"].to_numpy(), cells["n_neg"].to_numpy())
    start_counts, transitions = counts.sum(axis=2), counts[:, :, :grade_count]
    z_scores = np.full(counts.shape, np.nan)
    z_scores[:, :, :grade_count] = migration.compute_neighbour_z(transitions, start_counts)
    segment, start, end = np.indices(counts.shape).reshape(3, -1)
    names = pl.Series(end_states.names, dtype=pl.String)
    cell_columns = {
        "grade": names.gather(start),
        "grade_end": names.gather(end),
        "n": counts.ravel().astype(np.int64),
        "share": divide_or_nan(counts, start_counts[:, :, None]).ravel(),
        "z": z_scores.ravel(),
        "p_value": ndtr(z_scores.ravel()),
    }

    cases = start_counts.sum(axis=1)
    undefined = np.full(len(cases), np.nan)
    segment_columns = {
        "grade": create_null_names(len(cases)),
        "grade_end": create_null_names(len(cases)),
        "n": cases.astype(np.int64),
        "share": divide_or_nan(cases, cases),
        "z": undefined,
        "p_value": undefined,
    }
    if grouped.credit.exposure:
        segment_columns["exposure"] = sum_segment_exposure(grouped)
        cell_columns["exposure"] = _build_exposure_matrices(grouped, end_states, binnings).ravel()
    segment_columns["mwb_upper"], segment_columns["mwb_lower"] = migration.compute_bandwidths(transitions)
    segment_columns["n_upgraded"] = np.tril(transitions, -1).sum(axis=(1, 2)).astype(np.int64)
    segment_columns["n_downgraded"] = np.triu(transitions, 1).sum(axis=(1, 2)).astype(np.int64)
    return interleave_totals_and_parts(grouped, segment_columns, cell_columns, segment)


def _build_matrices(
    grouped: GroupedScores, cells: pl.DataFrame, end_states: EndStates, positive: Array, negative: Array
) -> Array:
    """Return sums by segment, start grade and end state. `positive` goes to default, and `negative` to its end
    state.
    """
    matrices = allocate_matrices(grouped, len(end_states.grades), len(end_states.names))
    segment, start = cells["segment"].to_numpy(), end_states.index_by_start_grade[cells["bin_0"].to_numpy()]
    np.add.at(matrices[:, :, end_states.default], (segment, start), positive)
    np.add.at(matrices, (segment, start, end_states.index_by_value[cells["bin_1"].to_numpy()]), negative)
    return matrices


def _build_exposure_matrices(grouped: GroupedScores, end_states: EndStates, binnings: list[Binning]) -> Array:
    row_schema = grouped.query.row_schema
    if row_schema.pos_count:
        # An aggregated row has one exposure for its positives and negatives together, so no cell's part is known.
        return allocate_matrices(grouped, len(end_states.grades), len(end_states.names)) * np.nan
    if not row_schema.outcome:
        cells = sum_exposure_cells(grouped, binnings)
        return _build_matrices(grouped, cells, end_states, np.zeros(cells.height), cells["exposure"].to_numpy())
    cells = sum_exposure_cells(
        grouped, [*binnings, Binning(ValueExpression(row_schema.outcome.field, encoding=row_schema.outcome))]
    )
    amount, is_positive = cells["exposure"].to_numpy(), cells["bin_2"].to_numpy() == 1
    return _build_matrices(
        grouped, cells, end_states, np.where(is_positive, amount, 0), np.where(is_positive, 0, amount)
    )

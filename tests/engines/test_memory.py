"""The memory engine, on the worked example in its docstrings and on wide tables."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rocaudit
from rocaudit.config.loader import load_settings
from rocaudit.dataset.loader import open_dataset
from rocaudit.engines.memory import band_sums, table
from tests.support.frames import DEFAULT_COLUMNS, assert_frames_close, make_scored_frame

EXAMPLE = pl.DataFrame(
    {"g": list("ABAABABA"), "y": [0, 1, 1, 0, 0, 1, 0, 0], "s": [0.3, 0.6, 0.5, 0.5, 0.2, 0.8, 0.7, 0.1]}
)


def test_worked_example_gives_documented_bounds_and_vertices(monkeypatch):
    monkeypatch.setattr(
        table.ColumnTable, "list_blocks", lambda self, min_rows=0: list(map(self.slice_rows, np.s_[:4, 4:]))
    )
    with open_dataset(
        load_settings("auc", {"source": EXAMPLE, **DEFAULT_COLUMNS, "by": "g", "overall": False})
    ) as dataset:
        (grouped,) = dataset.list_grouped_scores()
        (vertices,), _ = dataset.engine.map_roc_vertices(grouped.query, lambda vertices: vertices)
        partition_index = dataset.engine._get_partition_index(grouped.query)
    assert partition_index.table.columns[grouped.query.score.field.alias].tolist() == [
        0.3,
        0.5,
        0.5,
        0.6,
        0.1,
        0.2,
        0.7,
        0.8,
    ]
    assert partition_index.list_ranges()[0].bounds.tolist() == [[0, 2, 2, 3, 4], [4, 5, 7, 8, 8]]
    columns = [vertices.score, vertices.pos, vertices.neg, vertices.pos_below, vertices.neg_below]
    assert np.transpose(columns).tolist() == [[0.5, 1, 1, 0, 2], [0.8, 1, 0, 1, 3], [0.6, 1, 0, 0, 1]]


def make_wide_frame(score_count):
    return make_scored_frame(60).with_columns(
        **{f"s{index}": (pl.col("s") * (index + 1)).sin() for index in range(score_count)}
    )


def test_aggregating_one_of_many_scores_does_not_reorder_the_others():
    frame, scores = make_wide_frame(40), [f"s{index}" for index in range(40)]
    with open_dataset(load_settings("auc", {"source": frame, "label": "y", "score": scores})) as dataset:
        for grouped in dataset.list_grouped_scores():
            assert grouped.segment_counts.n_pos.tolist() == [frame["y"].sum()]
            for name, expression in dataset.scores.items():
                assert dataset.engine._table.columns[expression.field.alias].tolist() == frame[name].to_list()


@pytest.mark.parametrize("options", [{}, {"weight": "w", "cluster": "c"}, {"count": "k", "where": "id > 7"}])
def test_multi_score_results_match_single_score_results(small_batches, options):
    frame, scores = make_wide_frame(16), [f"s{index}" for index in range(16)]
    options = {"label": "y", "by": ["g", "g,h"], **options}
    separate = pl.concat(rocaudit.auc(frame, score=score, **options) for score in scores[:3])
    assert_frames_close(rocaudit.auc(frame, score=scores, **options).head(separate.height), separate)
    paired = rocaudit.compare(frame, score=scores[:2], **options).drop("p_adjusted")
    assert_frames_close(
        rocaudit.compare(frame, score=scores, **options).drop("p_adjusted").head(paired.height), paired, 1e-9
    )


EDGES = st.sampled_from([-np.inf, -1.0, 0.0, 0.2, 0.5, 3.0, np.inf, np.nan])


@pytest.mark.parametrize("max_segments", [0, 64])
@given(st.integers(1, 9).flatmap(lambda width: st.lists(EDGES, min_size=2 * width, max_size=2 * width)))
def test_band_is_number_of_edges_at_or_below_score(monkeypatch, local_engine, max_segments, edge_values):
    monkeypatch.setattr(band_sums, "_MAX_SEGMENTS_FOR_COMPARISON", max_segments)
    edges, segment = np.reshape(edge_values, (2, -1)), (EXAMPLE["g"] == "B").to_numpy().astype(int)
    edge_counts = (EXAMPLE["s"].to_numpy()[:, None] >= edges[segment]).sum(axis=1)
    expected = pl.DataFrame({"segment": segment, "band": edge_counts}).group_by("segment", "band").len()
    with open_dataset(
        load_settings("auc", {"source": EXAMPLE, **DEFAULT_COLUMNS, "by": "g", **local_engine})
    ) as dataset:
        actual = dataset.list_grouped_scores()[1].sum_by_band(edges)
    assert actual.select("segment", "band", pl.col("n_pos") + pl.col("n_neg")).rows() == sorted(expected.rows())

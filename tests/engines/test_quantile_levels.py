"""Quantile levels are the same whether computed separately or with the ROC vertices, which saves a query."""

import numpy as np
import polars as pl
import pytest

import rocaudit
from rocaudit.config.loader import load_settings
from rocaudit.dataset.loader import open_dataset
from rocaudit.engines.sql.statements import StatementRenderer
from rocaudit.stats import auc as stats_auc
from rocaudit.stats import quantiles
from tests.support.frames import DEFAULT_COLUMNS, list_segment_frames, make_scored_frame

RANKS = (1, 10, 250, 500, 999)


def compute_expected_edges(segment_frame, score, row_weight):
    """Return the lowest score whose mid-rank reaches each of RANKS, and all distinct scores."""
    levels = segment_frame.group_by(score).agg(size=row_weight.sum()).filter(pl.col("size") > 0).sort(score)
    mid_rank = (levels["size"].cum_sum() - levels["size"] / 2) / levels["size"].sum()
    return [levels[score].filter(1000 * mid_rank >= rank - 1e-9).min() for rank in RANKS], levels[score]


def assert_quantile_edges_match(source_options, frame, score, options):
    row_weight = pl.col(*options.values()) if options else pl.col("y") * 0 + 1
    settings = load_settings(
        "auc", {**source_options, "label": "y", "score": score, "by": "g", "overall": False, **options}
    )
    with open_dataset(settings) as dataset:
        (grouped,) = dataset.list_grouped_scores()
        separate = dataset.engine.get_quantile_levels(grouped.query, RANKS)
        dataset.engine.prefetch_quantile_levels(RANKS)
        grouped.reduce_vertices(stats_auc.compute_auc_sums)
        dataset.engine.compute_quantile_levels = None
        prefetched = dataset.engine.get_quantile_levels(grouped.query, RANKS)
    for quantile_levels in (separate, prefetched):
        for edges, segment_frame in zip(
            quantiles.compute_band_edges(quantile_levels, grouped.segment_counts, RANKS),
            list_segment_frames(frame)[1:],
            strict=True,
        ):
            expected, scores = compute_expected_edges(segment_frame, score, row_weight)
            assert [None if np.isnan(edge) else scores.filter(scores >= edge).min() for edge in edges] == expected


def test_bucketed_quantile_edges_match_reference(engine_source, small_batches):
    assert_quantile_edges_match(engine_source(make_scored_frame()), make_scored_frame(), "s", {})


@pytest.mark.parametrize(("score", "options"), [("t", {"count": "k"}), ("s", {"weight": "w"})])
def test_bucketed_quantile_edges_match_reference_with_counts_and_weights(local_engine, small_batches, score, options):
    assert_quantile_edges_match({"source": make_scored_frame(), **local_engine}, make_scored_frame(), score, options)


@pytest.mark.parametrize("rows", [400, 9000])
@pytest.mark.parametrize(("score", "options"), [("s", {}), ("t", {}), ("s", {"weight": "w"})])
def test_single_window_quantile_edges_match_reference(local_engine, rows, score, options):
    assert_quantile_edges_match(
        {"source": make_scored_frame(rows), **local_engine}, make_scored_frame(rows), score, options
    )


def test_validate_runs_one_sorting_query_per_breakdown(monkeypatch):
    steps, render = [], StatementRenderer.render_step

    def record_step(self, step, *arguments, **context):
        steps.append(step)
        return render(self, step, *arguments, **context)

    monkeypatch.setattr(StatementRenderer, "render_step", record_step)
    rocaudit.validate(make_scored_frame(), **DEFAULT_COLUMNS, by="g", engine="duckdb")
    assert (steps.count("roc_vertices"), steps.count("quantile_levels")) == (2, 0)

"""Binned counts on every engine match a row-by-row reference."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rocaudit.config.loader import load_settings
from rocaudit.dataset.loader import open_dataset
from rocaudit.engines.base import Binning, ValueExpression
from rocaudit.engines.edges import choose_round_midpoint, find_quantile_gaps
from rocaudit.engines.memory import binning as memory_binning
from rocaudit.engines.sql import binning as sql_binning
from tests.support.frames import assert_frames_close, make_scored_frame

ROW_SCHEMAS = {"rows": {}, "counts and weights": {"count": "k", "weight": "w", "cluster": "c"}}
EDGES = np.array([-1.0, 0.5, 3.0])


@pytest.fixture(params=ROW_SCHEMAS)
def rows_and_dataset(request, engine_source, small_batches, monkeypatch):
    """Yield the rows that the dataset uses, with their `cases` and `total_weight`, and the open dataset."""
    monkeypatch.setattr(sql_binning, "MAX_FETCHED_VALUES", 20)
    monkeypatch.setattr(sql_binning, "_BUCKET_COUNT", 32)
    monkeypatch.setattr(memory_binning, "_MAX_DENSE_CELLS", 20)
    schema_options = ROW_SCHEMAS[request.param]
    frame = make_scored_frame(300).with_columns(t=pl.when(pl.col("id") % 7 > 0).then("t"))
    used = (
        frame.filter(pl.col("id") >= 10)
        .with_columns(cases=pl.col("k") if schema_options else 1.0)
        .filter(pl.col("cases") > 0)
    )
    used = used.with_columns(total_weight=pl.col("cases") * (pl.col("w") if schema_options else 1))
    options = {"label": "y", "score": ["s", "t"], "by": ["g"], "grade": "grade", "where": "id >= 10", "missing": "drop"}
    with open_dataset(load_settings("auc", engine_source(frame) | options | schema_options)) as dataset:
        yield used, dataset


def make_bin_expression():
    return sum((pl.col("t") >= edge).cast(pl.Int64) for edge in EDGES).fill_null(len(EDGES) + 1)


def test_crosstabs_match_group_by(rows_and_dataset):
    used, dataset = rows_and_dataset
    grouped, expression = dataset.group_scores("s", dataset.breakdowns[1]), dataset.scores["t"]
    tables = [[Binning(expression, EDGES)], [Binning(dataset.scale.expression), Binning(expression, EDGES)], []]
    crosstabs = dataset.engine.compute_crosstabs(grouped.query, tables, {"tt": [expression, expression]})

    for table, bins in zip(
        crosstabs, [[make_bin_expression()], [pl.col("grade") - 1, make_bin_expression()], []], strict=True
    ):
        keys = {"segment": pl.col("g").rank("dense") - 1} | {
            f"bin_{index}": bin_expression for index, bin_expression in enumerate(bins)
        }
        expected = used.group_by(**keys).agg(
            n_pos=(pl.col("cases") * pl.col("y")).sum(),
            n_neg=(pl.col("cases") * (1 - pl.col("y"))).sum(),
            pos=(pl.col("total_weight") * pl.col("y")).sum(),
            tt=(pl.col("cases") * pl.col("t") ** 2).sum(),
        )
        table = table.with_columns(pos=grouped.convert_to_weight_units(table["pos"].to_numpy())).select(
            expected.columns
        )
        assert_frames_close(table.cast(pl.Float64), expected.sort(list(keys)).cast(pl.Float64), 1e-9)


def test_quantile_gaps_follow_mid_ranks(rows_and_dataset):
    used, dataset = rows_and_dataset
    query = dataset.group_scores("s", dataset.breakdowns[1]).query
    histograms = dataset.engine.compute_quantile_histograms(query, list(dataset.scores.values()), 10)

    for name, histogram in zip("st", histograms, strict=True):
        levels = used.drop_nulls(name).group_by(name).agg(pl.sum("total_weight")).sort(name)
        values, size = levels[name].to_list(), levels["total_weight"].to_numpy()
        decile = np.floor(10 * (size.cumsum() - size / 2) / size.sum() + 1e-9)
        assert find_quantile_gaps(histogram, 10) == [
            (values[index], values[index + 1]) for index in np.flatnonzero(np.diff(decile))
        ]


def test_joint_bin_counts_list_each_combination_once(rows_and_dataset):
    used, dataset = rows_and_dataset
    query = dataset.group_scores("s", dataset.breakdowns[0]).query
    # Enough columns to need a second word.
    binnings = [Binning(dataset.scale.expression), *[Binning(dataset.scores["t"], EDGES)] * 25]
    actual, combination_count = Counter(), 0
    for batch in dataset.engine.count_joint_bins(query, binnings):
        combination_count += len(batch)
        clusters = [None] * len(batch) if batch.cluster is None else batch.cluster
        for *key, n_pos, n_neg in zip(
            batch.get_bins(0), batch.get_bins(25), clusters, batch.n_pos, batch.n_neg, strict=True
        ):
            actual.update({(*key, 1): n_pos, (*key, 0): n_neg})

    expected = Counter()
    cluster = pl.col("c") if query.row_schema.cluster else pl.lit(None).alias("c")
    for *key, cases in used.select(pl.col("grade") - 1, make_bin_expression(), cluster, "y", "cases").rows():
        expected[tuple(key)] += cases
    assert +actual == expected
    assert combination_count == (used.height if query.row_schema.weight else len({key[:-1] for key in expected}))


def test_query_without_score_counts_every_row(rows_and_dataset):
    used, dataset = rows_and_dataset
    grouped = dataset.group_scores("t", dataset.breakdowns[0]).replace_query(
        score=ValueExpression(dataset.scores["t"].field, 0)
    )
    assert grouped.segment_counts.n_pos + grouped.segment_counts.n_neg == used["cases"].sum()


@given(st.lists(st.floats(allow_nan=False), min_size=2, max_size=2, unique=True))
def test_round_midpoint_separates_any_two_values(pair):
    below, above = sorted(pair)
    assert below < choose_round_midpoint(below, above) <= above


@pytest.mark.parametrize(("below", "above", "edge"), [(39, 40, 39.5), (0.123, 0.124, 0.1235), (-1, 1, 0)])
def test_round_midpoint_is_shortest_number_near_middle(below, above, edge):
    assert choose_round_midpoint(below, above) == edge

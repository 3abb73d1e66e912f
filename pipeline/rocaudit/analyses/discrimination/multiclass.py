"""The `multiclass` table: each class against the rest, each pair of classes, and their means."""

from itertools import permutations

import numpy as np
import polars as pl

from rocaudit.analyses.discrimination.tables import build_auc_rows
from rocaudit.dataset.grouped_scores import GroupedScores
from rocaudit.dataset.loader import Dataset
from rocaudit.dataset.segment_status import combine_statuses
from rocaudit.dataset.segments import Breakdown
from rocaudit.engines.aggregates import Array, divide_or_nan
from rocaudit.results.columns import KEY_COLUMNS
from rocaudit.runtime.logging import track_progress
from rocaudit.stats import auc as stats_auc


def build_multiclass_table(dataset: Dataset) -> pl.DataFrame:
    return pl.concat(_build_breakdown_rows(dataset, breakdown) for breakdown in dataset.breakdowns)


def _build_breakdown_rows(dataset: Dataset, breakdown: Breakdown) -> pl.DataFrame:
    """Return, for each segment, its one-vs-rest rows, its one-vs-one rows and the three means."""
    classes = range(len(dataset.settings.class_score))
    against_rest = [_group_class_pair(dataset, breakdown, positive_class, None) for positive_class in classes]
    pairs = [
        _group_class_pair(dataset, breakdown, positive_class, negative_class)
        for positive_class, negative_class in permutations(classes, 2)
    ]
    tables = [_build_class_pair_rows(grouped) for grouped in track_progress(against_rest + pairs, "Ranking classes")]
    rest_tables, pair_tables = tables[: len(classes)], tables[len(classes) :]

    def build_mean_rows(method: str, auc: Array) -> pl.DataFrame:
        columns = {
            "method": [method] * len(auc),
            "n": rest_tables[0]["n"],
            "auc": auc,
            "gini": stats_auc.compute_gini(auc),
            "interpretation": pl.Series(stats_auc.interpret_auc(auc), dtype=pl.String),
            "status": combine_statuses(*(table["status"] for table in rest_tables)),
        }
        return against_rest[0].build_frame(columns).with_columns(score=pl.lit(None, pl.String))

    rest_aucs, pair_aucs = _stack_aucs(rest_tables), _stack_aucs(pair_tables)
    class_weights = np.array([grouped.segment_counts.pos for grouped in against_rest])
    tables.append(build_mean_rows("macro", rest_aucs.mean(axis=0)))
    tables.append(
        build_mean_rows("weighted", divide_or_nan((rest_aucs * class_weights).sum(axis=0), class_weights.sum(axis=0)))
    )
    tables.append(build_mean_rows("hand-till", pair_aucs.mean(axis=0)))
    rows = pl.concat((table.with_row_index("position") for table in tables), how="diagonal")
    return rows.sort("position", maintain_order=True).drop("position")


def _group_class_pair(
    dataset: Dataset, breakdown: Breakdown, positive_class: int, negative_class: int | None
) -> GroupedScores:
    """Group the score of `positive_class` against `negative_class` or, if that is None, against all other classes."""
    _, score = dataset.settings.class_score[positive_class]
    # A row needs every class's score, so that all the metrics describe the same rows.
    required_scores = tuple(dataset.scores.values())
    return dataset.group_scores(score, breakdown).replace_query(
        positive=positive_class, negative=negative_class, required_values=required_scores
    )


def _build_class_pair_rows(grouped: GroupedScores) -> pl.DataFrame:
    labels = [label for label, _ in grouped.settings.class_score]
    method, versus = "one-vs-rest", None
    if grouped.query.negative is not None:
        method, versus = "one-vs-one", labels[grouped.query.negative]
    names = {
        "method": pl.lit(method),
        "class": pl.lit(labels[grouped.query.positive]),
        "versus": pl.lit(versus, pl.String),
    }
    return build_auc_rows(grouped).with_columns(**names).select(*KEY_COLUMNS, *names, pl.exclude(*KEY_COLUMNS, *names))


def _stack_aucs(tables: list[pl.DataFrame]) -> Array:
    """Return the AUCs as an array indexed by table and segment."""
    return np.array([table["auc"].to_numpy() for table in tables])

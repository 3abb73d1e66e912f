"""Schemas of the `outcomes` and `vintage` tables."""

import polars as pl

from rocaudit.results.schema import SEGMENT_KEY_COLUMNS, CellRule, Disclosure, Display, TableSchema, declare_columns

OUTCOMES = TableSchema(
    name="outcomes",
    columns=(
        *declare_columns(
            Disclosure.SIZE,
            pl.Int64,
            "n_scores n_scores_matched n_scores_unmatched n_outcomes n_outcomes_matched n_outcomes_unmatched",
        ),
    ),
)


VINTAGE = TableSchema(
    name="vintage",
    columns=(
        *SEGMENT_KEY_COLUMNS,
        *declare_columns(Disclosure.KEY, pl.String, "cohort"),
        *declare_columns(Disclosure.KEY, pl.Int64, "age"),
        *declare_columns(Disclosure.SIZE, pl.Int64, "n"),
        *declare_columns(Disclosure.OUTCOME, pl.Int64, "n_pos"),
        *declare_columns(Disclosure.OUTCOME, pl.Float64, "rate", Display.SHARE),
    ),
    is_detail=pl.lit(True),
    detail_disclosure=Disclosure.SCORE,
    cell_rules=(CellRule(case_count=pl.col("n"), cell_keys=("cohort",), group_keys=("age",)),),
)

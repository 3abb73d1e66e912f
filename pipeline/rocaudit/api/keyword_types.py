"""The keyword arguments of the functions that read a table.

Generated from the option declarations by `make docs`. Do not edit.
"""

import datetime
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypedDict


class _CommonOptions(TypedDict, total=False):
    query: str | None
    """SQL to run. Files are the table `source`."""
    query_file: str | os.PathLike[str] | None
    """A file that holds the SQL."""
    table: str | None
    """A table or view of the database."""
    sheet: str | None
    """The sheet of an Excel workbook."""
    encoding: str | None
    """Encoding of text files that are not UTF-8."""
    separator: str | None
    """What stands between cells, such as ~, tab or space."""
    decimal: Literal[".", ","] | None
    """The decimal mark, where a file is ambiguous."""
    date_format: str | None
    """A pattern such as %d/%m/%Y, or excel, sas, epoch-days, epoch-s, epoch-ms, epoch-us or epoch-ns."""
    as_of: str | datetime.date | None
    """The date of the data, or yesterday; for validate also FIRST..LAST. Default: today."""
    config: str | os.PathLike[str] | None
    """Read options from this TOML file. Flags override it."""


class _WhereOptions(TypedDict, total=False):
    where: str | None
    """Keep matching rows; count the rest as excluded."""
    by: str | Iterable[Any] | None
    """A breakdown. a,b crosses columns; opened:day, :week, :month, :quarter or :year groups dates; age:decile or
    age:25/40/60 groups numbers. Repeatable."""
    overall: bool
    """If False: leave out the whole-table row."""
    missing: Literal["error", "drop"]
    """What to do with a row that has no label or score. Default: error."""
    count: str | Iterable[Any] | None
    """Each row stands for this many cases."""
    id: str | Iterable[Any] | None
    """Must be unique, alone or as a,b together."""
    outcomes: Any
    """Another source, which holds the outcomes. Needs on=."""
    outcomes_query: str | None
    """The outcomes' own query=."""
    outcomes_table: str | None
    """The outcomes' own table=."""
    on: str | Sequence[str] | None
    """The key that joins them: a, or a,b for two, or a=x if they call it x."""
    scored_on: str | Iterable[Any] | None
    """The date of the score, on which its window opens."""
    horizon: str | None
    """The window, such as 12m or 90d. A row is pending until it closes."""
    engine: Literal["auto", "polars", "duckdb", "database", "spark"]
    """Where to count. Every engine gives the same result. Default: auto."""
    memory_limit: str | int | None
    """Memory for the whole process, such as 2GB."""
    spark_master: str | None
    """A Spark master or Spark Connect address."""


class _LabelOptions(TypedDict, total=False):
    label: str | Iterable[Any] | None
    """The outcome. 0/1 and true/false need nothing more."""


class _PositiveOptions(TypedDict, total=False):
    positive: str | float | Iterable[Any] | None
    """A label that means positive, such as bad. Repeatable."""


class _NegativeOptions(TypedDict, total=False):
    negative: str | float | Iterable[Any] | None
    """A label that means negative; others are excluded. Repeatable."""
    pos_count: str | Iterable[Any] | None
    """A grouped table's positives, instead of label=."""
    neg_count: str | Iterable[Any] | None
    """A grouped table's negatives; or give its count=."""
    grade: str | Iterable[Any] | None
    """The rating. Numbers rise with risk."""
    grades: str | Iterable[Any] | None
    """The whole rating scale, safest first."""
    event_date: str | Iterable[Any] | None
    """Instead of label=: positive if this date lies within the window."""


class _ScoreOptions(TypedDict, total=False):
    score: str | Iterable[Any] | None
    """A score; higher means more likely positive. The first is the champion. Repeatable."""


class _LowerIsPositiveOptions(TypedDict, total=False):
    lower_is_positive: str | Iterable[Any] | None
    """This score runs the other way, as scorecard points do. Repeatable."""


class _ProbabilityOptions(TypedDict, total=False):
    probability: str | Iterable[Any] | None
    """This score is a probability. Repeatable."""


class _WeightOptions(TypedDict, total=False):
    weight: str | Iterable[Any] | None
    """Case weights, such as exposure."""
    cluster: str | Iterable[Any] | None
    """Rows that share it are dependent."""


class _LevelOptions(TypedDict, total=False):
    level: float
    """Confidence level of intervals. Default: 0.95."""
    min_class: int
    """A segment with fewer cases in a class is thin. Default: 20."""


class _IntervalOptions(TypedDict, total=False):
    interval: Literal["default", "wald", "bootstrap"]
    """How the AUC's interval is made; wald equals pROC's. Default: default."""
    resamples: int
    """Bootstrap resamples. Default: 2000."""
    seed: int
    """Seed of the random draws. Default: 0."""
    max_fpr: float | None
    """Add the partial AUC up to this false-positive rate."""


class _ExposureOptions(TypedDict, total=False):
    exposure: str | Iterable[Any] | None
    """Amounts to sum beside the counts. It changes no test."""


class _PoolOverOptions(TypedDict, total=False):
    pool_over: str | Iterable[Any] | None
    """Add the AUC pooled over these periods, such as snapshot:year."""


class _ThresholdOptions(TypedDict, total=False):
    threshold: str | float | Iterable[Any] | None
    """A cut-off to report. Repeatable."""


class _ChartOptions(TypedDict, total=False):
    chart: str | os.PathLike[str] | None
    """Also draw a chart, as .svg or .png."""


class _MarginOptions(TypedDict, total=False):
    margin: float
    """A challenger is not worse if it surely loses less AUC than this. Default: 0.005."""
    model_grade: str | Iterable[Any] | None
    """The grade before overrides. grade= is then the final one."""


class _FeatureOptions(TypedDict, total=False):
    feature: str | Iterable[Any] | None
    """An input of the model. A pattern such as '*' takes every matching column with no other role. Repeatable."""
    bins: Mapping[str, Any] | None
    """An input's own edges, as in age = [25, 40, 60]."""
    baseline_label: str | None
    """The baseline's own label=, as when only it has outcomes."""


class _BaselineOptions(TypedDict, total=False):
    baseline: Any
    """The development sample, or an earlier run directory."""
    baseline_query: str | None
    """The baseline's own query=."""
    baseline_table: str | None
    """The baseline's own table=."""
    baseline_where: str | None
    """The baseline's own where=."""


class _BaselineAucOptions(TypedDict, total=False):
    baseline_auc: float | None
    """The champion's initial AUC, or the estimate's generalised AUC."""


class _BandsOptions(TypedDict, total=False):
    bands: bool
    """Give a row for each band instead."""


class _GradeEndOptions(TypedDict, total=False):
    grade_end: str | Iterable[Any] | None
    """The grade at the period's end. Empty: the relationship ended."""
    other_model: str | float | None
    """The end grade that marks a move to another model."""
    default_grade: str | float | None
    """The end grade that marks a default, as a positive label does."""


class _EstimateOptions(TypedDict, total=False):
    estimate: str | Iterable[Any] | None
    """The estimated LGD or CCF, as a share."""
    realised: str | Iterable[Any] | None
    """The realised LGD or CCF, instead of label=."""
    pool: str | Iterable[Any] | None
    """The facility grade or pool, if the model has them."""


class AucOptions(_CommonOptions, _WhereOptions, _LabelOptions, _PositiveOptions, _NegativeOptions, _ScoreOptions,
        _LowerIsPositiveOptions, _ProbabilityOptions, _WeightOptions, _LevelOptions, _IntervalOptions, _ExposureOptions,
        _PoolOverOptions, total=False):
    show_sql: bool
    """Give the query that computes these AUCs in DuckDB or PostgreSQL instead."""


class RocOptions(_CommonOptions, _WhereOptions, _LabelOptions, _PositiveOptions, _NegativeOptions, _ScoreOptions,
        _LowerIsPositiveOptions, _ProbabilityOptions, _WeightOptions, _ThresholdOptions, _ChartOptions, total=False):
    best: bool
    """Report Youden's best cut-off."""
    gains: bool
    """Give the decile gains table instead."""
    curve: Literal["roc", "cap", "pr"]
    """The curve that chart= draws. Default: roc."""


class CompareOptions(_CommonOptions, _WhereOptions, _LabelOptions, _PositiveOptions, _NegativeOptions, _ScoreOptions,
        _LowerIsPositiveOptions, _ProbabilityOptions, _WeightOptions, _LevelOptions, _MarginOptions, total=False):
    between: Iterable[Any] | None
    """Compare these two segments instead."""
    require: Literal["better", "not-worse"] | None
    """Exit 3 unless every challenger has this verdict or a better one, in every row."""


class MulticlassOptions(_CommonOptions, _WhereOptions, _LabelOptions, _LowerIsPositiveOptions, _WeightOptions,
        _LevelOptions, _IntervalOptions, total=False):
    class_score: str | Iterable[Any] | None
    """A class and its score. Repeatable."""


class CalibrationOptions(_CommonOptions, _WhereOptions, _LabelOptions, _PositiveOptions, _NegativeOptions,
        _ScoreOptions, _LowerIsPositiveOptions, _ProbabilityOptions, _WeightOptions, _LevelOptions, _ExposureOptions,
        total=False):
    pass


class StabilityOptions(_CommonOptions, _WhereOptions, _LabelOptions, _PositiveOptions, _NegativeOptions, _ScoreOptions,
        _LowerIsPositiveOptions, _ProbabilityOptions, _WeightOptions, _LevelOptions, _ExposureOptions, _FeatureOptions,
        _BaselineOptions, _BaselineAucOptions, _BandsOptions, total=False):
    pass


class MigrationOptions(_CommonOptions, _WhereOptions, _LabelOptions, _PositiveOptions, _NegativeOptions,
        _LowerIsPositiveOptions, _ExposureOptions, _ChartOptions, _GradeEndOptions, total=False):
    pass


class BacktestOptions(_CommonOptions, _WhereOptions, _LevelOptions, _ExposureOptions, _BaselineOptions,
        _BaselineAucOptions, _EstimateOptions, total=False):
    matrix: bool
    """Give the table of estimated against realised instead."""


class FeaturesOptions(_CommonOptions, _WhereOptions, _LabelOptions, _PositiveOptions, _NegativeOptions, _ScoreOptions,
        _LowerIsPositiveOptions, _ProbabilityOptions, _WeightOptions, _FeatureOptions, _BaselineOptions, _BandsOptions,
        total=False):
    pass


class SlicesOptions(_CommonOptions, _WhereOptions, _LabelOptions, _PositiveOptions, _NegativeOptions, _ScoreOptions,
        _LowerIsPositiveOptions, _ProbabilityOptions, _WeightOptions, _LevelOptions, _FeatureOptions, _BaselineOptions,
        total=False):
    pass


class ValidateOptions(_CommonOptions, _WhereOptions, _LabelOptions, _PositiveOptions, _NegativeOptions, _ScoreOptions,
        _LowerIsPositiveOptions, _ProbabilityOptions, _WeightOptions, _LevelOptions, _IntervalOptions, _ExposureOptions,
        _PoolOverOptions, _ThresholdOptions, _MarginOptions, _FeatureOptions, _BaselineOptions, _BaselineAucOptions,
        _GradeEndOptions, _EstimateOptions, total=False):
    out: str | os.PathLike[str]
    """The directory or object-store URI of each model's runs. Default: reports."""
    name: str | None
    """The model. Default: the file's stem, else the champion."""
    pdf: bool
    """If False: write no PDF, and so need no Pango."""
    min_cell: int
    """A cell with fewer cases is merged, or keeps only its size. Default: 10."""
    fail_on: Literal["red", "amber", "never"]
    """The light that makes the exit code 3. Default: red."""
    junit: str | os.PathLike[str] | None
    """Also write JUnit XML, with a test for each measure."""
    prometheus: str | os.PathLike[str] | None
    """Also write metrics for Prometheus's textfile collector."""
    overdue_after: int | None
    """portfolio calls the model overdue once its newest date is older than this."""
    policy: Mapping[str, Any] | None
    """The thresholds of the lights."""
    report: Mapping[str, Any] | None
    """How the report looks."""


class InitOptions(_CommonOptions, _LabelOptions, _PositiveOptions, _ScoreOptions, total=False):
    pass

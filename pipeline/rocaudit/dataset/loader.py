"""Open a source, validate it, and expose each of its scores over each breakdown."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

from rocaudit.config.names import normalize_name
from rocaudit.config.run_context import RunContext
from rocaudit.config.settings import RoleOptions, Settings
from rocaudit.dataset import constraints
from rocaudit.dataset.baseline_categories import BaselineCategories
from rocaudit.dataset.bin_edges import BinDefinitions
from rocaudit.dataset.binned_keys import build_binned_key, get_quantile_name
from rocaudit.dataset.credit_columns import read_credit_columns
from rocaudit.dataset.features import collect_bin_definitions, read_features
from rocaudit.dataset.graded_scores import detect_graded_scores
from rocaudit.dataset.grades import read_scale
from rocaudit.dataset.grouped_scores import GroupedScores
from rocaudit.dataset.labels import LabelEncoder
from rocaudit.dataset.query_row_count import log_query_row_count
from rocaudit.dataset.read_plan import GroupKey, ReadPlan
from rocaudit.dataset.resolved_settings import ResolvedSettings, mark_graded_scores
from rocaudit.dataset.segments import Breakdown, KeyColumn, read_key
from rocaudit.dataset.total_row_keys import TotalRowKeys
from rocaudit.dataset.total_rows import validate_no_total_rows
from rocaudit.dataset.validator import DataValidator
from rocaudit.engines.base import CategoryEncoding, RowSchema, ScoreQuery, ValueExpression, compute_weight_scale
from rocaudit.engines.errors import make_no_rows_error
from rocaudit.engines.exclusions import FUTURE_STATUS, OUTCOME_STATUSES, RowStatus
from rocaudit.engines.factory import RANKING_BYTES_PER_ROW, SORTING_BYTES_PER_ROW, open_engine
from rocaudit.errors import InputError, quote_value
from rocaudit.messages import OptionName
from rocaudit.runtime.logging import log
from rocaudit.runtime.memory import get_available_memory
from rocaudit.sources.base import Source
from rocaudit.sources.factory import SourceFactory
from rocaudit.sources.fields import Field
from rocaudit.sources.files.file_source import FileSource
from rocaudit.sources.fingerprint import Fingerprint
from rocaudit.sources.outcome_join.factory import create_fingerprint, join_outcomes


class Dataset:
    """One sample whose labels, keys and values have been validated. A run may open several."""

    def __init__(
        self,
        settings: ResolvedSettings,
        run_context: RunContext,
        plan: ReadPlan,
        validator: DataValidator,
        fingerprint: Fingerprint | None,
        memory: int,
        baseline: BaselineCategories,
    ) -> None:
        self.settings = settings
        self.source, self.engine, self.fingerprint = validator.source, validator.engine, fingerprint
        self.run_context = run_context
        self.plan = plan
        self.memory = memory
        if not self.engine.row_count:
            raise make_no_rows_error(self.source.name)
        self.validator = validator
        outcome = _encode_outcome(validator, plan, settings)
        self.scale = (
            read_scale(validator, plan.grade, settings.grades, settings.is_lower_positive(plan.grade.column))
            if plan.grade
            else None
        )
        self.scores = {name: self._read_score(name, field) for name, field in plan.scores.items()}
        self.row_schema = self._validate_row_schema(
            validator, _build_row_schema(plan, outcome, _encode_outcome_status(validator, plan))
        )
        if plan.id:
            constraints.enforce_unique(validator, plan.id)

        @cache
        def read_group_key(group_key: GroupKey) -> KeyColumn:
            if group_key.quantile_count or group_key.edges:
                return build_binned_key(group_key, self.engine, self._build_population_query(), plan.bin_definitions)
            is_graded = (
                self.scale
                and plan.grade
                and normalize_name(group_key.field.column) == normalize_name(plan.grade.column)
            )
            order = self.scale.names if self.scale and is_graded else ()
            return read_key(
                validator, group_key, settings.date_format, order, baseline.get_segment_names(group_key.field.column)
            )

        self.credit = read_credit_columns(validator, plan, self.row_schema, settings, read_group_key)
        self.breakdowns = [
            Breakdown(name, tuple(map(read_group_key, group_keys))) for name, group_keys in plan.breakdowns.items()
        ]
        if settings.overall:
            self.breakdowns.insert(0, Breakdown())
        if settings.where and not self._get_first_breakdown().segment_counts.rows[RowStatus.FILTERED + 1 :].any():
            raise InputError(
                t"{self.source.name}: {OptionName('where')} keeps none of its {self.engine.row_count:,} rows."
            )
        self.features = read_features(
            validator,
            plan.features,
            self._build_population_query(),
            settings,
            run_context.as_of,
            plan.bin_definitions,
            baseline,
        )
        quantile_keys = [
            group_key for group_keys in plan.breakdowns.values() for group_key in group_keys if group_key.quantile_count
        ]
        self.bins = collect_bin_definitions(
            self.features,
            {get_quantile_name(group_key): read_group_key(group_key).encoding.edges for group_key in quantile_keys},
        )

    def _read_score(self, name: str, field: Field) -> ValueExpression:
        if field.kind != "grade":
            return ValueExpression(field, -1.0 if self.settings.is_lower_positive(name) else 1.0)
        if self.scale and field == self.scale.expression.field:
            return self.scale.expression
        return read_scale(self.validator, field, self.settings.grades, descending=False).expression

    def _get_first_breakdown(self) -> GroupedScores:
        return self.list_grouped_scores()[0] if self.scores else self.group_rows(self.breakdowns[0])

    def _build_population_query(self) -> ScoreQuery:
        return self.group_rows(Breakdown()).population_query

    def _validate_row_schema(self, validator: DataValidator, row_schema: RowSchema) -> RowSchema:
        settings, checks = self.settings, []
        if settings.missing == "error":
            grade_expressions = [self.scale.expression] if self.scale else []
            checks += constraints.build_missing_checks(row_schema, [*self.scores.values(), *grade_expressions])
        for name in settings.probability:
            if self.scores[name].encoding:
                raise InputError(f"{quote_value(name)} contains grades, so it cannot be a probability too.")
            checks.append(constraints.build_probability_check(row_schema, self.scores[name]))
        results = constraints.enforce_constraints(validator, checks + constraints.build_row_schema_checks(row_schema))
        row_schema = replace(
            row_schema, case_count=sum(result.total for constraint, result in results.items() if constraint.is_integer)
        )
        if not row_schema.weight:
            return row_schema
        max_weight = max(
            result.max_value for constraint, result in results.items() if constraint.expression == row_schema.weight
        )
        return replace(row_schema, weight=replace(row_schema.weight, scale=compute_weight_scale(max_weight)))

    def group_scores(self, score: str, breakdown: Breakdown) -> GroupedScores:
        return self._group_expression(score, self.scores[score], breakdown)

    def _group_expression(self, score: str, expression: ValueExpression, breakdown: Breakdown) -> GroupedScores:
        query = ScoreQuery(
            self.row_schema,
            expression,
            tuple(key.encoding for key in breakdown.keys),
            required_values=self.credit.required_values,
        )
        skipped_row_count = sum(skipped_input.rows or 0 for skipped_input in self.source.skipped_inputs)
        return GroupedScores(
            self.settings, self.engine, score, breakdown, query, self.scale, skipped_row_count, credit=self.credit
        )

    def group_rows(self, breakdown: Breakdown) -> GroupedScores:
        """Group every row, whether or not it has a score. Tables are still keyed by the champion's name, if there is
        one.
        """
        any_field = next(field for field in self.plan.fields if not field.is_identity)
        return self._group_expression(next(iter(self.scores), ""), ValueExpression(any_field, 0), breakdown)

    def list_grouped_scores(self, scores: Iterable[str] | None = None) -> list[GroupedScores]:
        return [self.group_scores(score, breakdown) for score in scores or self.scores for breakdown in self.breakdowns]


def _encode_outcome(validator: DataValidator, plan: ReadPlan, settings: RoleOptions) -> CategoryEncoding | None:
    if not plan.label:
        return None
    labels = LabelEncoder(validator, plan.label)
    if settings.class_score:
        return labels.encode_multiclass([label for label, _ in settings.class_score])
    if settings.event_date:
        return labels.encode_binary(positive=(), negative=())
    return labels.encode_binary(settings.positive, settings.negative)


def _encode_outcome_status(validator: DataValidator, plan: ReadPlan) -> CategoryEncoding | None:
    if not plan.outcome_status:
        return None
    distinct_values = validator.get_distinct_values(plan.outcome_status)
    row_statuses = OUTCOME_STATUSES | {FUTURE_STATUS: RowStatus.FUTURE}
    codes = np.array([row_statuses.get(value, RowStatus.USED) for value in distinct_values], np.int64)
    return CategoryEncoding(plan.outcome_status, distinct_values, codes, len(RowStatus))


def _build_row_schema(
    plan: ReadPlan, outcome: CategoryEncoding | None, outcome_status: CategoryEncoding | None
) -> RowSchema:
    def make_expression(field: Field | None) -> ValueExpression | None:
        return ValueExpression(field) if field else None

    row_schema = RowSchema(
        outcome, weight=make_expression(plan.weight), cluster=plan.cluster, outcome_status=outcome_status
    )
    if outcome_status and RowStatus.FUTURE in outcome_status.codes:
        row_schema = replace(row_schema, future=outcome_status)
    if not plan.pos_count:
        return replace(row_schema, count=make_expression(plan.count))
    negatives = ValueExpression(plan.count, minus=plan.pos_count) if plan.count else make_expression(plan.neg_count)
    return replace(row_schema, pos_count=make_expression(plan.pos_count), neg_count=negatives)


def _has_one_schema(source: Source) -> bool:
    """Return False if the files' schemas differ, so that one may store as float32 a score that another stores as
    float64 or text.
    """
    schemas = [getattr(file.reader, "schema", None) for _, file in source.list_files() if isinstance(file, FileSource)]
    return all(schema == schemas[0] for schema in schemas)


@contextmanager
def open_dataset(
    settings: Settings,
    ranks_rows: bool = False,
    fingerprinted: bool = False,
    baseline: Mapping[str, pl.DataFrame] | None = None,
    is_rank_only: bool = False,
    run_context: RunContext | None = None,
) -> Iterator[Dataset]:
    """Open and validate one sample, and close its source and engine on exit.

    `ranks_rows`: the job needs each row's rank, which takes more memory than sorting.
    `fingerprinted`: hash the input as it is read.
    `baseline`: a baseline's tables, whose bin edges and category names are reused.
    `is_rank_only`: the job uses only the order of the scores.
    `run_context`: defaults to that of the current sample of `settings`.
    """
    run_context = run_context or RunContext.from_settings(settings)
    memory = settings.memory_limit or get_available_memory()
    with ExitStack() as stack:
        source_factory = SourceFactory(run_context, memory, stack)
        source = join_outcomes(
            source_factory.open_main_source(settings), settings, source_factory, memory, fingerprinted
        )
        settings = mark_graded_scores(settings, detect_graded_scores(settings, source))
        plan = ReadPlan(
            settings,
            run_context,
            source,
            BinDefinitions.from_table((baseline or {}).get("bins")),
            is_rank_only and _has_one_schema(source),
        )
        log.info("Reading %s", source.name)
        fingerprint = create_fingerprint(source) if fingerprinted else None
        total_keys = TotalRowKeys(source, plan.fields)

        def read_batches() -> Iterator[pl.DataFrame]:
            batches = source.read_fields([*plan.fields, *total_keys.stored_fields])
            if fingerprint:
                batches = fingerprint.hash_batches(batches, ignored=[field.alias for field in total_keys.columns])
            yield from total_keys.convert_batches(batches)

        working_bytes = (
            RANKING_BYTES_PER_ROW
            if ranks_rows or settings.count or settings.pos_count or not settings.independent
            else SORTING_BYTES_PER_ROW
        )
        if settings.pos_count:
            working_bytes *= 2  # a grouped row is ranked once for each class
        engine_fields = [*plan.fields, *total_keys.engine_fields]
        engine = open_engine(
            source,
            read_batches(),
            engine_fields,
            settings.engine,
            memory,
            working_bytes,
            lambda: source_factory.temporary_directory,
            stack,
        )
        if settings.query:
            log_query_row_count(source, engine.row_count)
        validator = DataValidator(source, engine, plan.fields)
        validate_no_total_rows(validator, total_keys, next(iter(plan.scores.values()), None))
        yield Dataset(settings, run_context, plan, validator, fingerprint, memory, BaselineCategories(baseline or {}))

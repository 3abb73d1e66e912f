"""Rules on combinations of options. An invalid combination raises an error and is never ignored."""

from collections.abc import Iterator
from itertools import chain

from rocaudit.config.credit_validation import iterate_credit_rules
from rocaudit.config.names import normalize_name
from rocaudit.config.settings import Settings
from rocaudit.errors import InputError, quote_value
from rocaudit.messages import MessageLike, OptionName

_LABEL_OPTIONAL_COMMANDS = ("stability", "validate", "features", "migration", "backtest")


def validate_settings(command: str, settings: Settings) -> None:
    """Raise InputError for the first violated rule. Rules are evaluated lazily and in order, so each may assume the
    earlier ones.
    """
    rule_sets = (
        (iterate_credit_rules, _iterate_outcome_rules, _iterate_score_rules, _iterate_command_rules)
        if command != "init"
        else ()
    )
    for is_violated, message in chain(
        _iterate_source_rules(settings), *(rules(command, settings) for rules in rule_sets)
    ):
        if is_violated:
            raise InputError(message)


type Rules = Iterator[tuple[object, MessageLike]]


def _iterate_source_rules(settings: Settings) -> Rules:
    yield (
        settings.source is None
        and not (settings.query or (settings.table and (settings.engine == "spark" or settings.spark_master))),
        "Name a SOURCE: a file, a directory, a glob or a database URL.",
    )
    yield settings.query and settings.table, t"Give {OptionName('query')} or {OptionName('table')}, not both."
    yield (
        settings.baseline_query and settings.baseline_table,
        t"Give {OptionName('baseline_query')} or {OptionName('baseline_table')}, not both.",
    )
    yield (
        settings.spark_master and settings.engine not in ("auto", "spark"),
        t"{OptionName('spark_master')} needs {OptionName('engine', 'spark')}.",
    )


def _iterate_outcome_rules(command: str, settings: Settings) -> Rules:
    yield from settings.iterate_outcome_rules()
    yield (
        settings.event_date
        and (
            settings.label != settings.event_date
            or settings.pos_count
            or (settings.positive and not settings.baseline_label)
        ),
        t"{OptionName('event_date')} replaces {OptionName('label')}, {OptionName('positive')} and "
        t"{OptionName('pos_count')}. Give one or the other.",
    )
    is_grouped = settings.pos_count or settings.neg_count
    hint = "" if command == "multiclass" else t", or a grouped table's counts with {OptionName('pos_count')}"
    requires_label = command not in _LABEL_OPTIONAL_COMMANDS or (
        settings.baseline_auc is not None and not settings.realised
    )
    yield (
        requires_label and not (settings.label or is_grouped),
        t"Name the outcome column with {OptionName('label')}{hint}.",
    )
    yield (
        (settings.positive or settings.negative) and not (settings.label or is_grouped or settings.baseline_label),
        t"{OptionName('positive')} and {OptionName('negative')} name values of a label. "
        t"Name its column with {OptionName('label')}.",
    )
    yield (
        settings.baseline_label and not settings.has_baseline,
        t"{OptionName('baseline_label')} needs a {OptionName('baseline')} sample.",
    )
    yield (
        is_grouped and (settings.label or settings.positive or settings.negative),
        t"{OptionName('pos_count')} replaces {OptionName('label')}, {OptionName('positive')} and "
        t"{OptionName('negative')}. Give one or the other.",
    )
    yield (
        is_grouped and not (settings.pos_count and bool(settings.neg_count) != bool(settings.count)),
        t"A grouped table needs {OptionName('pos_count')} with either {OptionName('neg_count')} or "
        t"{OptionName('count')}.",
    )
    yield settings.negative and not settings.positive, t"{OptionName('negative')} needs {OptionName('positive')} too."
    yield (
        not (settings.overall or settings.by),
        t"{OptionName('overall', False)} leaves nothing to report. Add {OptionName('by')}.",
    )


def _iterate_score_rules(command: str, settings: Settings) -> Rules:
    if command == "multiclass":
        yield (
            len(settings.class_score) < 2,
            t"Give {OptionName('class_score')} VALUE=COLUMN for each class, at least two.",
        )
    elif command != "features":
        yield not settings.score, t"Name the score column with {OptionName('score')}."
    scores = {
        normalize_name(name)
        for name in (*settings.score, *(column for _, column in settings.class_score), settings.grade or "")
    }
    for name in settings.lower_is_positive:
        yield (
            normalize_name(name) not in scores,
            t"{OptionName('lower_is_positive', quote_value(name))} is not one of the scores. "
            t"Name it with {OptionName('score')} too.",
        )
        yield (
            normalize_name(name)
            in map(normalize_name, settings.probability or (settings.score if command == "calibration" else ())),
            t"{quote_value(name)} cannot be both a probability of being positive and "
            t"{OptionName('lower_is_positive')}.",
        )
        yield (
            settings.grades and settings.is_on_scale(name),
            t"{OptionName('grades')} already orders {quote_value(name)}, safest first. "
            t"Leave out {OptionName('lower_is_positive')}.",
        )


def _iterate_command_rules(command: str, settings: Settings) -> Rules:
    yield (
        settings.interval == "bootstrap" and not settings.independent,
        t"{OptionName('interval', 'bootstrap')} resamples independent cases, so it cannot go with "
        t"{OptionName('weight')} or {OptionName('cluster')}.",
    )
    yield (
        settings.gains and (settings.threshold or settings.best),
        t"{OptionName('gains', True)} cannot go with {OptionName('threshold')} or {OptionName('best', True)}.",
    )
    yield settings.curve != "roc" and not settings.chart, t"{OptionName('curve')} needs {OptionName('chart')} FILE."
    yield (
        settings.has_baseline and settings.baseline_auc is not None,
        t"Give {OptionName('baseline')} or {OptionName('baseline_auc')}, not both.",
    )
    yield (
        command in ("features", "slices") and not settings.feature,
        t"Name the features with {OptionName('feature')}, or take every other column with "
        t"{OptionName('feature', quote_value('*'))}.",
    )
    yield settings.bins and not settings.feature, t"bins needs {OptionName('feature')} to name the features."
    if command == "compare":
        yield (
            not settings.between and len(settings.score) < 2,
            t"Give two {OptionName('score')} columns, or two segments with {OptionName('between')}.",
        )
        yield (
            settings.between and settings.require,
            t"{OptionName('require')} applies to challengers, so it cannot go with {OptionName('between')}.",
        )
        yield (
            settings.between and len(settings.by) != 1,
            t"{OptionName('between')} needs exactly one {OptionName('by')}, whose segments it names.",
        )
    if command == "stability":
        yield (
            not settings.has_baseline and settings.baseline_auc is None,
            t"Name the development sample or an earlier run with {OptionName('baseline')}, or its AUC with "
            t"{OptionName('baseline_auc')}.",
        )
        yield (
            settings.bands and not settings.has_baseline,
            t"{OptionName('bands', True)} needs a {OptionName('baseline')} sample or run.",
        )
    if command == "validate":
        yield (
            not settings.overall,
            t"validate checks the overall row, so it cannot go with {OptionName('overall', False)}.",
        )

"""Rules on combinations of the credit risk options."""

from collections.abc import Iterator

from rocaudit.config.names import normalize_name
from rocaudit.config.settings import Settings
from rocaudit.errors import quote_value
from rocaudit.messages import MessageLike, OptionName

# Options that apply only to a binary outcome.
_BINARY_OUTCOME_OPTIONS = (
    *("label", "positive", "negative", "pos_count", "neg_count", "probability", "lower_is_positive", "baseline_label"),
    *("threshold", "max_fpr", "pool_over", "grade_end"),
)


def iterate_credit_rules(command: str, settings: Settings) -> Iterator[tuple[object, MessageLike]]:
    """Yield (is_violated, error message) for each rule that applies to `command` and `settings`."""
    if command == "backtest" or settings.estimate or settings.realised or settings.pool:
        yield from _iterate_backtest_rules(settings)
    if command == "migration" or settings.grade_end or settings.other_model or settings.default_grade:
        yield from _iterate_migration_rules(settings)
    if settings.model_grade:
        yield (
            not settings.grade,
            (
                t"{OptionName('model_grade')} is the grade before overrides. "
                t"Name the final grade with {OptionName('grade')}."
            ),
        )
        yield (
            normalize_name(settings.model_grade) == normalize_name(settings.grade or ""),
            t"{OptionName('model_grade')} and {OptionName('grade')} both name {quote_value(settings.model_grade)}. "
            t"Give {OptionName('grade')} the grade after overrides.",
        )
    yield (
        settings.pool_over and not settings.has_outcome,
        t"{OptionName('pool_over')} gives an AUC, so it needs outcomes. Name them with {OptionName('label')}.",
    )


def _iterate_backtest_rules(settings: Settings) -> Iterator[tuple[object, MessageLike]]:
    yield (
        not (settings.estimate and settings.realised),
        t"Name the estimated LGD or CCF with {OptionName('estimate')}, and the realised one with "
        t"{OptionName('realised')}.",
    )
    yield (
        normalize_name(settings.estimate or "") == normalize_name(settings.realised or ""),
        t"{OptionName('estimate')} and {OptionName('realised')} name the same column.",
    )
    yield (
        settings.score != (settings.estimate,),
        t"{OptionName('estimate')} replaces {OptionName('score')}. Validate one estimate in each run.",
    )
    for name in _BINARY_OUTCOME_OPTIONS:
        yield (
            getattr(settings, name),
            t"{OptionName(name)} is for a model of positives and negatives, so it cannot go with "
            t"{OptionName('realised')}.",
        )
    yield (
        settings.grade or settings.grades,
        t"With {OptionName('realised')}, name the facility grade with {OptionName('pool')}. "
        t"Its estimates give its order.",
    )
    yield (
        not settings.independent,
        t"The tests of {OptionName('realised')} take each facility once, so they cannot go with "
        t"{OptionName('weight')} or {OptionName('cluster')}. For amounts and the means that they weight, use "
        t"{OptionName('exposure')}.",
    )
    yield (
        settings.interval != "default",
        (
            t"{OptionName('interval')} is for the AUC of a {OptionName('label')}, so it cannot go with "
            t"{OptionName('realised')}."
        ),
    )


def _iterate_migration_rules(settings: Settings) -> Iterator[tuple[object, MessageLike]]:
    yield (
        not (settings.rating and settings.grade_end),
        t"Name the grade at the period's start with {OptionName('grade')}, and the one at its end with "
        t"{OptionName('grade_end')}.",
    )
    yield (
        normalize_name(settings.rating or "") == normalize_name(settings.grade_end or ""),
        t"{OptionName('grade')} and {OptionName('grade_end')} name the same column. "
        t"If the end grades are elsewhere, name that with {OptionName('outcomes')}.",
    )
    yield (
        settings.other_model and settings.other_model == settings.default_grade,
        t"{OptionName('other_model')} and {OptionName('default_grade')} must differ.",
    )
    for flag, value in (
        (OptionName("other_model"), settings.other_model),
        (OptionName("default_grade"), settings.default_grade),
    ):
        yield (
            value in settings.grades,
            t"{flag} {quote_value(value)} is no performing grade, so leave it out of {OptionName('grades')}.",
        )

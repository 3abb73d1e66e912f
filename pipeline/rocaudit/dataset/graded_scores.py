"""Detect the scores whose values are grades of the --grades scale, such as a model's grade before overrides."""

from rocaudit.config.groups.columns import ColumnOptions
from rocaudit.dataset.column_summary import summarize_columns
from rocaudit.dataset.grades import find_grade_index, parse_grade_number
from rocaudit.errors import InputError
from rocaudit.messages import OptionName
from rocaudit.sources.base import Source
from rocaudit.sources.databases.base import SqlSource
from rocaudit.sources.fields import Field, is_text
from rocaudit.sources.outcome_join.base import find_owning_tables
from rocaudit.sources.parsing.normalization import cast_to_string


def detect_graded_scores(settings: ColumnOptions, source: Source) -> list[str]:
    """Return the scores that contain grades, though no option says so. Their values are validated when they are
    read.
    """
    if not settings.grades:
        return []
    if not settings.grade and len(settings.score) > 1 and not _contains_grades(source, settings.score[0], settings):
        raise InputError(
            t"With several scores, say which column {OptionName('grades')} orders with {OptionName('grade')}."
        )
    candidates = [
        name
        for name in settings.score
        if not (settings.is_on_scale(name) or name in settings.probability or settings.is_lower_positive(name))
    ]
    return [name for name in candidates if _contains_grades(source, name, settings)]


def _contains_grades(source: Source, name: str, settings: ColumnOptions) -> bool:
    """Return whether the column `name` contains grades. With --grade, a numeric column is always a plain score."""
    has_text_grades = any(parse_grade_number(grade) is None for grade in settings.grades)
    is_typed_as_numbers = isinstance(source, SqlSource) and not is_text(source.get_dtype(_make_field(name)))
    if settings.grade and (is_typed_as_numbers or not has_text_grades):
        return False
    counts = _count_values(source, name)

    def is_grade(value: str) -> bool:
        return find_grade_index(settings.grades, value) is not None

    if any(parse_grade_number(value) is None and is_grade(value) for value in counts):
        return True
    return not settings.grade and 2 * sum(counts[value] for value in filter(is_grade, counts)) > sum(counts.values())


def _make_field(name: str) -> Field:
    return Field(name, "grade", "first_values")


def _count_values(source: Source, name: str) -> dict[str, int]:
    """Return the row count of each value of the column `name`, as a string. A continuous column gives no values."""
    column = source.resolve_column(name)
    table = next(table for table, columns in find_owning_tables(source, [column]) if columns)
    summary = summarize_columns(table, [column])[column]
    if summary.numbers.is_continuous:
        return {}
    numbers = summary.numbers.counts
    return dict(zip(cast_to_string(numbers["value"]), numbers["rows"])) | dict(summary.string_counts.rows())

"""Options that name the label, score, segment, count and weight columns."""

from dataclasses import dataclass
from typing import Annotated, Literal

from rocaudit.config import parsers
from rocaudit.config.flags import (
    BINARY_AND_INIT_COMMANDS,
    CREDIT_COMMANDS,
    GRADE_COMMANDS,
    TABLE_COMMANDS,
    exclude_commands,
    make_column_flag,
    make_columns_flag,
    make_labels_flag,
)
from rocaudit.config.names import KeyNames, normalize_name
from rocaudit.config.options import Flag
from rocaudit.messages import OptionName

_CLASSIFICATION_COMMANDS = exclude_commands(TABLE_COMMANDS, "backtest")
_LABEL_COMMANDS = (*_CLASSIFICATION_COMMANDS, "init")
_WEIGHT_COMMANDS = exclude_commands(TABLE_COMMANDS, *CREDIT_COMMANDS)


@dataclass(frozen=True, kw_only=True)
class ColumnOptions:
    topic = "Columns"

    label: Annotated[
        str | None, make_column_flag("The outcome. 0/1 and true/false need nothing more.", _LABEL_COMMANDS)
    ] = None
    positive: Annotated[
        tuple[str, ...],
        make_labels_flag("A label that means positive, such as bad.", (*BINARY_AND_INIT_COMMANDS, "migration")),
    ] = ()
    negative: Annotated[
        tuple[str, ...], make_labels_flag("A label that means negative; others are excluded.", GRADE_COMMANDS)
    ] = ()
    score: Annotated[
        tuple[str, ...],
        make_columns_flag(
            "A score; higher means more likely positive. The first is the champion.", BINARY_AND_INIT_COMMANDS
        ),
    ] = ()
    lower_is_positive: Annotated[
        tuple[str, ...],
        make_columns_flag("This score runs the other way, as scorecard points do.", _CLASSIFICATION_COMMANDS),
    ] = ()
    probability: Annotated[tuple[str, ...], make_columns_flag("This score is a probability.")] = ()
    class_score: Annotated[
        tuple[tuple[str, str], ...],
        Flag(
            "A class and its score. Repeatable.",
            "VALUE=COLUMN",
            ("multiclass",),
            parsers.parse_class_scores,
            repeat=True,
        ),
    ] = ()
    by: Annotated[
        tuple[KeyNames, ...],
        Flag(
            "A breakdown. a,b crosses columns; opened:day, :week, :month, :quarter or :year groups dates; "
            "age:decile or age:25/40/60 groups numbers. Repeatable.",
            "KEY",
            TABLE_COMMANDS,
            parsers.parse_breakdowns,
            repeat=True,
        ),
    ] = ()
    overall: Annotated[bool, Flag("Leave out the whole-table row.", commands=TABLE_COMMANDS)] = True
    missing: Annotated[
        Literal["error", "drop"], Flag("What to do with a row that has no label or score.", commands=TABLE_COMMANDS)
    ] = "error"
    count: Annotated[str | None, make_column_flag("Each row stands for this many cases.", TABLE_COMMANDS)] = None
    pos_count: Annotated[
        str | None, make_column_flag(t"A grouped table's positives, instead of {OptionName('label')}.", GRADE_COMMANDS)
    ] = None
    neg_count: Annotated[
        str | None, make_column_flag(t"A grouped table's negatives; or give its {OptionName('count')}.", GRADE_COMMANDS)
    ] = None
    weight: Annotated[str | None, make_column_flag("Case weights, such as exposure.", _WEIGHT_COMMANDS)] = None
    cluster: Annotated[str | None, make_column_flag("Rows that share it are dependent.", _WEIGHT_COMMANDS)] = None
    grade: Annotated[str | None, make_column_flag("The rating. Numbers rise with risk.", GRADE_COMMANDS)] = None
    grades: Annotated[
        tuple[str, ...], Flag("The whole rating scale, safest first.", "AAA,AA,A", GRADE_COMMANDS, parsers.parse_scale)
    ] = ()
    id: Annotated[
        KeyNames | None,
        Flag("Must be unique, alone or as a,b together.", "COLUMN", TABLE_COMMANDS, parsers.parse_identifier),
    ] = None

    # `score` as the user gave it, before each other --probability was appended to it.
    explicit_scores: tuple[str, ...] = ()

    @property
    def mapped_pd(self) -> str | None:
        """The champion's PD: the first --probability that is not a --score, as with scorecard points."""
        return next((name for name in self.probability if name not in self.explicit_scores), None)

    @property
    def has_outcome(self) -> bool:
        """Whether the cases are labelled positive or negative. If not, only label-free analyses run."""
        return bool(self.label or self.pos_count)

    @property
    def calibrated(self) -> str | None:
        """The probability column whose calibration is checked."""
        if self.score and self.score[0] in self.probability:
            return self.score[0]
        return self.mapped_pd

    @property
    def rating(self) -> str | None:
        """The grade column. Without --grade, --grades applies to the first score."""
        return self.grade or (self.score[0] if self.grades else None)

    def is_on_scale(self, score: str) -> bool:
        """Return whether the values of `score` are grades of the rating scale."""
        return bool(self.grades) and normalize_name(score) == normalize_name(self.rating or "")

    @property
    def graded_columns(self) -> list[str]:
        """The columns whose values are grades: `grade` if it is not a score, then the graded scores in order."""
        scores = [name for name in self.score if self.is_on_scale(name)]
        if self.grade and normalize_name(self.grade) not in map(normalize_name, scores):
            return [self.grade, *scores]
        return scores

    @property
    def challengers(self) -> list[str]:
        return [name for name in self.score[1:] if name != self.mapped_pd]

    def is_lower_positive(self, score: str) -> bool:
        return normalize_name(score) in map(normalize_name, self.lower_is_positive)

    @property
    def independent(self) -> bool:
        """Whether the cases are independent and equally weighted, as most classical tests assume."""
        return not (self.weight or self.cluster)

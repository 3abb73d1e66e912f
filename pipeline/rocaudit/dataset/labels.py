"""Map label values to classes. The positive class is never guessed."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from rocaudit.config.names import normalize_name
from rocaudit.dataset.validator import DataValidator
from rocaudit.engines.base import NO_VALUE, OTHER_LABEL, CategoryEncoding
from rocaudit.errors import InputError, format_list, quote_value
from rocaudit.messages import OptionName
from rocaudit.runtime.logging import log
from rocaudit.sources.fields import Field
from rocaudit.sources.parsing.normalization import get_match_keys, normalize_strings
from rocaudit.sources.parsing.numbers import MISSING_TOKENS


def normalize_label(label: str) -> str:
    """Return the canonical form of `label`: case and whitespace are ignored, and 1, 1.0 and true are equal."""
    return _normalize_labels([label])[0]


def _normalize_labels(labels: Sequence[str]) -> list[str]:
    values = pl.Series(map(normalize_name, labels), dtype=pl.String).str.replace("^([01]),0+$", "${1}")
    return get_match_keys(normalize_strings(values)).to_list()


class LabelEncoder:
    def __init__(self, validator: DataValidator, field: Field) -> None:
        self._validator, self._field = validator, field
        self._subject = validator.describe_column(field)
        self._distinct_values = validator.get_distinct_values(field)
        non_null_values = self._distinct_values.drop_nulls().to_list()
        self._normalized_labels = dict(zip(non_null_values, _normalize_labels(non_null_values)))

    def encode_binary(self, positive: Sequence[str], negative: Sequence[str]) -> CategoryEncoding:
        """Return the encoding in which positives have code 1 and negatives have code 0."""
        if overlap := set(map(normalize_label, positive)) & set(map(normalize_label, negative)):
            raise InputError(
                t"{format_list(sorted(overlap))} cannot be both {OptionName('positive')} and {OptionName('negative')}."
            )
        classes = dict.fromkeys(map(normalize_label, negative), 0) | dict.fromkeys(map(normalize_label, positive), 1)
        classes = classes or {"0": 0, "1": 1}
        other_labels = self._list_other_labels(classes)
        if other_labels and not positive:
            raise InputError(
                t"{self._subject} must contain 0 or 1, or true or false, "
                t"but {self._describe_rows_with_labels(other_labels)}. "
                t"Name the classes with {OptionName('positive')}, and with {OptionName('negative')} if there are more "
                t"than two values.",
                storable_message=t"{self._subject} must contain 0 or 1. "
                t"Name other classes with {OptionName('positive')}.",
            )
        self._validate_named_labels(OptionName("positive"), positive, other_labels, negatives_are_named=bool(negative))
        self._validate_named_labels(OptionName("negative"), negative, other_labels, negatives_are_named=bool(negative))
        if positive and not negative:
            self._reject_third_label(classes, other_labels)
            classes |= dict.fromkeys(other_labels, 0)
        return self._build_encoding(classes)

    def _validate_named_labels(
        self, flag: OptionName, named_labels: Sequence[str], other_labels: list[str], negatives_are_named: bool
    ) -> None:
        """Raise InputError if one of `named_labels` never occurs and may be a typo for one of `other_labels`.
        Otherwise warn.
        """
        absent = [label for label in named_labels if normalize_label(label) not in self._normalized_labels.values()]
        if not absent:
            return
        # With one label named and one other value, the table may simply have no positives.
        is_probable_typo = len(named_labels) > 1 or len(other_labels) > 1
        if negatives_are_named:
            is_probable_typo = len(absent) == len(named_labels)
        if other_labels and is_probable_typo:
            raise InputError(
                t"{self._subject} never contains {format_list(absent)}, "
                t"but {self._describe_rows_with_labels(other_labels)}. "
                t"Check {flag}, or name both classes."
            )
        if self._normalized_labels:
            log.warning(t"{self._subject} never contains {format_list(absent)}, named by {flag}")

    def _reject_third_label(self, positives: dict[str, int], other_labels: list[str]) -> None:
        if other_labels and len(set(self._normalized_labels.values()) & positives.keys()) + len(other_labels) > 2:
            unusual = [label for label in other_labels if label not in ("0", "1")] or other_labels
            raise InputError(
                t"{self._subject} has more than two values: beside the positives, "
                t"{self._describe_rows_with_labels(unusual)}. Name the negatives with {OptionName('negative')}; any "
                t"other rows are then excluded and counted."
            )

    def encode_multiclass(self, named_labels: Sequence[str]) -> CategoryEncoding:
        classes = {normalize_label(label): code for code, label in enumerate(named_labels)}
        if len(classes) < len(named_labels):
            raise InputError(t"{OptionName('class_score')} names a class twice among {format_list(named_labels)}.")
        if other_labels := self._list_other_labels(classes):
            raise InputError(
                t"{self._subject} has classes with no score: {self._describe_rows_with_labels(other_labels)}. Add "
                t"{OptionName('class_score', quote_value(other_labels[0] + '=COLUMN'))}, or leave them out with "
                t"{OptionName('where')}."
            )
        return self._build_encoding(classes)

    def _list_other_labels(self, classes: dict[str, int]) -> list[str]:
        return sorted(set(self._normalized_labels.values()) - classes.keys() - set(MISSING_TOKENS))

    def _describe_rows_with_labels(self, labels: list[str]) -> str:
        values = [value for value, label in self._normalized_labels.items() if label in labels]
        rows = self._validator.describe_rows_with_values(self._field, self._distinct_values, values)
        return f"{rows} {format_list(values)}"

    def _build_encoding(self, classes: dict[str, int]) -> CategoryEncoding:
        labels = [self._normalized_labels.get(value, "") for value in self._distinct_values]
        codes = [classes.get(label, NO_VALUE if label in MISSING_TOKENS else OTHER_LABEL) for label in labels]
        return CategoryEncoding(self._field, self._distinct_values, np.array(codes), max(classes.values()) + 1)

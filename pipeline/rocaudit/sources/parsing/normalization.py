"""Canonical text for labels, segments, categories, ids, clusters and join keys, independent of the storage type.

`007` and `7` stay distinct, as do `1.1` and `1.10`, and `Aa` and `AA`. No value passes through a float.
`SqlSource` applies the same patterns in SQL, so they use only portable regex syntax.
"""

from decimal import Decimal

import polars as pl

from rocaudit.sources.parsing.numbers import MISSING_TOKENS, is_missing

# Unicode's space separators other than U+0020, such as the no-break space.
NON_ASCII_SPACES = "\xa0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
INTEGER_WITH_FRACTION = "^(-?[0-9]+)([.]0+|,00?)$"
# As R, Python and Java write numbers. Codes such as 1E5 and 12e34 do not match. A match fits DECIMAL(38, 18).
SCIENTIFIC_NOTATION = "^-?[1-9]([eE][+]|[.][0-9]{1,18}[eE][+]?)(0?[0-9]|1[0-8])$"

_MAY_CHANGE = r"[^\x00-\x7f]|^-?[0-9]+[.,eE][0-9eE+]+$|^(?i:true|false)$"
_POSSIBLE_THOUSANDS = r"^-?[1-9][0-9]{0,2}\.000$"
# Missing-value tokens that can also name a category: Namibia, "not applicable", a Thai province.
_AMBIGUOUS_TOKENS = r"^((?i:na|n/a)|Nan|Null)$"
_BOOLEAN_INTEGERS = {"true": "1", "false": "0"}


def normalize_strings(strings: pl.Series) -> pl.Series:
    """Trim, compose accents, use U+0020 for each space, and write 7.0 as 7, 1e+05 as 100000 and TRUE as true."""
    strings = strings.str.strip_chars()
    indices = strings.str.contains(_MAY_CHANGE).arg_true()
    if indices.is_empty():
        return strings
    changed = strings.gather(indices).str.normalize("NFC").str.replace_all(f"[{NON_ASCII_SPACES}]", " ")
    changed = changed.str.replace(INTEGER_WITH_FRACTION, "${1}")
    changed = changed.str.replace("^(?i:true)$", "true").str.replace("^(?i:false)$", "false")
    scientific = changed.filter(changed.str.contains(SCIENTIFIC_NOTATION)).unique()
    if len(scientific):
        expanded = strip_trailing_zeros(pl.Series([f"{Decimal(text):f}" for text in scientific]))
        changed = changed.replace(scientific, expanded)
    return strings.scatter(indices, changed)


def normalize_categories(strings: pl.Series) -> pl.Series:
    """Apply `normalize_strings`, and replace unambiguous missing-value tokens with null.

    A value such as `5.000` is not shortened, because it may mean 5000.
    """
    trimmed = strings.str.strip_chars()
    names = trimmed.zip_with(trimmed.str.contains(_POSSIBLE_THOUSANDS), normalize_strings(trimmed))
    names = names.set((is_missing(names) & ~names.str.contains(_AMBIGUOUS_TOKENS)).fill_null(False), None)
    return names.replace("-0", "0")


def get_match_keys(names: pl.Series) -> pl.Series:
    """Return the keys on which normalized `names` are equal. Sources with no boolean type store true as 1."""
    return names.replace(_BOOLEAN_INTEGERS)


def replace_booleans(strings: pl.Series) -> pl.Series:
    """Replace true and false, in any letter case, with 1 and 0. Other `strings` are unchanged."""
    return strings.str.strip_chars().str.to_lowercase().replace_strict(_BOOLEAN_INTEGERS, default=strings)


def name_categories(strings: pl.Series, baseline_names: pl.Series | None = None) -> pl.Series:
    """Return the category name of each of a column's distinct `strings`, or null where the value is missing.

    If `baseline_names` (normalized) is given, a boolean takes the baseline's representation, and an ambiguous
    token such as NA is missing unless the baseline has it as a category.
    """
    names = normalize_categories(strings)
    boolean_names = set(names.filter(get_match_keys(names).is_in(list(_BOOLEAN_INTEGERS.values()))))
    baseline_set = set() if baseline_names is None else set(baseline_names)
    replacements: dict[str, str | None] = {}
    for boolean, integer in _BOOLEAN_INTEGERS.items():
        if boolean in baseline_set:
            replacements[integer] = boolean
        elif integer in baseline_set or {"0", "1"} & boolean_names:
            replacements[boolean] = integer
    if baseline_names is not None:
        tokens = names.filter(names.str.to_lowercase().is_in(MISSING_TOKENS))
        replacements |= dict.fromkeys(set(tokens) - baseline_set)
    return names.replace(replacements) if replacements else names


def widen_float32(values: pl.Series) -> pl.Series:
    """Return each float32 as the float64 of its shortest decimal representation, which equals its CSV export."""
    return values.cast(pl.String).cast(pl.Float64)


def cast_to_string(values: pl.Series) -> pl.Series:
    """Format `values` as in a CSV file, so that a segment has the same name in every source."""
    if values.dtype.is_float():
        text = values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        return text.replace("-0", "0")
    if values.dtype.is_decimal():
        return strip_trailing_zeros(values.cast(pl.String))
    if values.dtype == pl.Datetime:
        return values.dt.to_string("%F %T%.f").str.strip_suffix(" 00:00:00")
    return values.cast(pl.String)


def strip_trailing_zeros(decimals: pl.Series) -> pl.Series:
    """Remove trailing fractional zeros: 1.50 becomes 1.5, and 2.00 becomes 2."""
    return decimals.str.replace(r"\.0*$|(\.\d*[1-9])0+$", "$1")

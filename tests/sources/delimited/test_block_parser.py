"""The fast parsers accept only what the strict parser accepts, and return the same cells."""

import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from rocaudit.sources.delimited.block_parser import BlockParser
from rocaudit.sources.delimited.records import TextLayout, parse_rows
from rocaudit.sources.fields import Field
from rocaudit.sources.parsing.numbers import parse_numbers

LAYOUT = TextLayout(1, ",", ["g", "y", "s", "unused"])
POSITIONS = {Field("g", "key", "g"): 0, Field("y", "label", "y"): 1, Field("s", "number", "s"): 2}

WORDS = st.sampled_from(["a", "x^", "é", " b ", "", "#c", "007", '"q,r"'])
LABELS = st.sampled_from(["0", "1", "0", "1", "01", "", "yes"])
NUMBERS = st.sampled_from(["", " 2", "1e3", "nan", "-inf", "+.5", "1.5x", "0x10"]) | st.floats(-1e9, 1e9).map(repr)
REGULAR_ROWS = st.tuples(WORDS, LABELS, NUMBERS, WORDS)
ROWS = st.lists(REGULAR_ROWS, min_size=1, max_size=3) | st.lists(
    REGULAR_ROWS | st.lists(LABELS, max_size=5), min_size=1
)


def list_trimmed_cells(column):
    return column.cast(pl.String).fill_null("").str.strip_chars().to_list()


@settings(max_examples=300)
@given(ROWS, st.sampled_from(["\n", "\r\n"]))
@example([("x^", "1", "0.5", "z")], "\n")
def test_block_parser_matches_strict_parser(rows, line_end):
    text = "".join(",".join(row) + line_end for row in rows)
    fast = BlockParser(LAYOUT, POSITIONS, should_parse_floats=True).parse_block(text.encode())
    if fast is None:
        return
    strict = pl.DataFrame(parse_rows(text, LAYOUT, [0, 1, 2]), dict.fromkeys("gys", pl.String), orient="row")
    assert (list_trimmed_cells(fast["g"]), list_trimmed_cells(fast["y"])) == (
        list_trimmed_cells(strict["g"]),
        list_trimmed_cells(strict["y"]),
    )
    if fast["s"].dtype == pl.String:
        assert list_trimmed_cells(fast["s"]) == list_trimmed_cells(strict["s"])
    else:
        numbers, failed = parse_numbers(strict["s"], ".")
        assert (fast["s"].fill_nan(None).to_list(), len(failed)) == (numbers.to_list(), 0)


@pytest.mark.parametrize("ragged", ["a,1,0.5\na,0,0.1,z,z\n", "a,1,0.5,z,z\na,0,0.1\n"])
def test_block_with_one_short_and_one_long_row_needs_strict_parser(ragged):
    parser = BlockParser(LAYOUT, POSITIONS, should_parse_floats=True)
    assert parser.parse_block(b"a,1,0.5,z\n").rows() == [("a", 1, 0.5)]
    assert parser.parse_block(b"a,1,0.5,z\n" + ragged.encode()) is None

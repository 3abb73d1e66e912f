"""compare --require."""

import polars as pl
import pytest

import rocaudit
from tests.support.frames import make_scored_frame


@pytest.fixture(autouse=True)
def source_file(use_temporary_directory):
    frame = make_scored_frame(3000)
    noise = pl.col("s").shuffle(1)
    frame.with_columns(
        weak=pl.col("s") + 2 * noise,
        same=pl.col("s") * 2,
        patchy=pl.when(pl.col("id") < 300).then(noise).otherwise("s"),
        part=pl.col("id") < 300,
    ).write_parquet("scores.parquet")


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ("--score weak --score s --require better --by g", 0),
        ("--score weak --score s --require not-worse", 0),
        ("--score s --score weak --require better", 3),
        ("--score s --score weak --require not-worse", 3),
        ("--score s --score weak --require not-worse --margin 0.5", 0),
        ("--score s --score weak", 0),
        ("--score s --score same --require not-worse", 0),
        ("--score s --score same --require better", 3),
        ("--score s --score same --score weak --require not-worse", 3),
        ("--score weak --score patchy --require better", 0),
        ("--score weak --score patchy --require better --by part", 3),
        ("--score s --by g --between north south --require better", 2),
    ],
)
def test_exit_code_reflects_whether_the_requirement_is_met(cli, options, code):
    assert cli(f"compare scores.parquet --label y {options}").code == code


def test_meets_column_identifies_the_failing_segment():
    table = rocaudit.compare("scores.parquet", label="y", score=["weak", "patchy"], by="part", require="better")
    assert table.filter(~pl.col("meets"))["segment"].to_list() == ["true"]

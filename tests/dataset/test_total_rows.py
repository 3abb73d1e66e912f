"""Totals rows are rejected at any position and under any name, and valid tables are accepted."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rocaudit
from rocaudit import InputError
from rocaudit.engines.memory import count_groups
from tests.support.frames import get_row

GROUPED_OPTIONS = {"score": "s", "count": "n", "pos_count": "bad"}
GRADES = [("A", 0.01, 100, 1), ("B", 0.05, 200, 9), ("C", 0.2, 50, 12)]
SOUTH_GRADES = [("A", 0.01, 70, 2), ("B", 0.05, 30, 3), ("C", 0.2, 45, 8)]


def make_grade_table(rows):
    return pl.DataFrame(rows, schema=["g", "s", "n", "bad"], orient="row")


@pytest.mark.parametrize("index", range(4))
@pytest.mark.parametrize(("name", "score"), [(None, 0.06), ("Yekun", 0.26), ("All", 0.0867), ("D", 0.5), ("", None)])
def test_total_is_rejected_at_any_index_under_any_name(index, name, score):
    rows = [*GRADES[:index], (name, score, 350, 22), *GRADES[index:]]
    with pytest.raises(InputError, match=f"row {index + 1}: this is a totals row"):
        rocaudit.auc(make_grade_table(rows), **GROUPED_OPTIONS)


def test_total_is_rejected_on_every_engine(engine_source):
    with pytest.raises(InputError, match="totals row"):
        rocaudit.auc(**engine_source(make_grade_table([(None, 0.06, 350, 22), *GRADES])), **GROUPED_OPTIONS)


@pytest.mark.parametrize("grade_count", [2, 3])
def test_pandas_margins_are_rejected(grade_count):
    frame = make_grade_table(GRADES[:grade_count]).to_pandas()
    pivot = frame.pivot_table(index="g", aggfunc="sum", margins=True)
    pivot.to_parquet("pivot.parquet")
    for source in (pivot, "pivot.parquet"):
        with pytest.raises(InputError, match="totals row"):
            rocaudit.auc(source, **GROUPED_OPTIONS)


@pytest.mark.parametrize(
    "grouping", ["ROLLUP (g)", "ROLLUP (region, g)", "CUBE (region, g)", "region, ROLLUP (g)", "g, ROLLUP (region)"]
)
def test_rollup_and_cube_subtotals_are_rejected(grouping):
    regions = pl.concat(
        [
            make_grade_table(GRADES).with_columns(region=pl.lit("N")),
            make_grade_table(SOUTH_GRADES).with_columns(region=pl.lit("S")),
        ]
    )
    query = f"SELECT g, avg(s) s, sum(n) n, sum(bad) bad FROM source GROUP BY {grouping} ORDER BY g, n"
    with pytest.raises(InputError, match="totals row"):
        rocaudit.auc(regions, query=query, **GROUPED_OPTIONS)


@pytest.mark.parametrize(
    "rows",
    [
        [*GRADES, ("N", 0.3, 350, 22), *SOUTH_GRADES, ("S", 0.4, 145, 13)],
        [("N", 0.3, 350, 22), *GRADES, ("S", 0.4, 145, 13), *SOUTH_GRADES],
        [*GRADES, ("Zwischensumme", 0.3, 350, 22), *SOUTH_GRADES],
        [*GRADES, ("Total", 0.06, 357, 22)],
    ],
    ids=["below each block", "above each block", "for one block", "over suppressed rows"],
)
def test_block_subtotals_are_rejected(rows):
    with pytest.raises(InputError, match="totals row"):
        rocaudit.auc(make_grade_table(rows), **GROUPED_OPTIONS)


def test_segment_that_sums_all_others_is_rejected():
    combined = [("A", 0.011, 170, 3), ("B", 0.052, 230, 12), ("C", 0.21, 95, 20)]
    parts = {"North": GRADES, "All regions": combined, "South": SOUTH_GRADES}
    frame = pl.concat(make_grade_table(rows).with_columns(region=pl.lit(name)) for name, rows in parts.items())
    with pytest.raises(InputError, match="row 4: this is a totals row"):
        rocaudit.auc(frame.drop("g"), **GROUPED_OPTIONS)


def test_total_for_each_label_is_rejected(write_file):
    text = "y,s,n / 1,.1,1 / 1,.5,9 / 1,.7,12 / 0,.1,99 / 0,.5,191 / 0,.7,38 / 1,.9,22 / 0,.2,328"
    with pytest.raises(InputError, match="line 8: this is a totals row"):
        rocaudit.auc(write_file(text), label="y", score="s", count="n")


def test_total_in_one_of_several_files_is_located(tmp_path):
    make_grade_table(SOUTH_GRADES).write_csv("1.csv")
    make_grade_table([*GRADES, ("Yekun", 0.06, 350, 22)]).write_csv("2.csv")
    with pytest.raises(InputError, match=r"line 5 of 2\.csv: this is a totals row"):
        rocaudit.auc("*.csv", **GROUPED_OPTIONS)


@pytest.mark.parametrize(
    "filter_options", [{"where": "g <> 'Total'"}, {"query": "FROM source WHERE g <> 'Total'"}], ids=str
)
def test_total_excluded_by_sql_is_ignored(filter_options):
    make_grade_table([*GRADES, ("Total", 0.06, 350, 22)]).write_csv("t.csv")
    assert get_row(rocaudit.auc("t.csv", **GROUPED_OPTIONS, **filter_options))["n"] == 350


VALID_TABLES = {
    "two small rows add up to a third": [("A", 0.1, 100, 1), ("B", 0.2, 200, 9), ("C", 0.3, 300, 10)],
    "the middle grade is as large as the others": [("A", 0.1, 10, 1), ("B", 0.2, 20, 2), ("C", 0.3, 10, 1)],
    "counts in proportion": [("A", 0.1, 10, 1), ("B", 0.2, 20, 2), ("C", 0.3, 30, 3), ("D", 0.4, 60, 6)],
    "only one column adds up": [*GRADES, ("D", 0.3, 350, 90)],
    "equal rows": [("A", 0.1, 137, 11), ("B", 0.2, 137, 11), ("C", 0.3, 137, 11), ("D", 0.4, 137, 11)],
    "a firm named Total": [("BP", 0.01, 100, 1), ("Total", 0.05, 200, 9), ("Shell", 0.2, 50, 12)],
}


@pytest.mark.parametrize("case", VALID_TABLES)
def test_valid_table_with_coincidental_sums_is_accepted(case):
    frame = make_grade_table(VALID_TABLES[case])
    assert get_row(rocaudit.auc(frame, **GROUPED_OPTIONS, by="g"), segment=None)["n"] == frame["n"].sum()


def test_class_or_segment_with_exactly_half_of_the_cases_is_accepted():
    rows = [(0, 0.1, 5556, "F"), (0, 0.2, 4321, "M"), (1, 0.3, 1234, "M"), (1, 0.4, 1, "X")]
    frame = pl.DataFrame(rows, ["y", "s", "n", "sex"], orient="row")
    assert get_row(rocaudit.auc(frame, label="y", score="s", count="n"))["n"] == 11_112


@given(st.integers(0, 2**32), st.integers(3, 12), st.sampled_from([30, 1_000, 100_000]))
def test_random_table_is_accepted_and_its_total_is_rejected(seed, grade_count, size):
    rng = np.random.default_rng(seed)
    cases = rng.integers(size // 2, size, grade_count)
    frame = pd.DataFrame({"s": np.linspace(0.1, 0.5, grade_count), "n": cases})
    frame["bad"] = rng.binomial(cases, frame["s"])
    assert get_row(rocaudit.auc(frame, **GROUPED_OPTIONS))["n"] == cases.sum()
    frame.loc[grade_count] = frame.sum()
    with pytest.raises(InputError, match="totals row"):
        rocaudit.auc(frame.sample(frac=1, random_state=seed % 1000), **GROUPED_OPTIONS)


def make_branch_counts(branch_sizes, seed=0):
    rng = np.random.default_rng(seed)
    branches = np.repeat(np.arange(len(branch_sizes)), branch_sizes)
    scores = rng.uniform(0.05, 0.5, len(branches))
    counts = rng.integers(100, 1_000, len(branches))
    frame = pl.DataFrame({"s": scores, "n": counts, "bad": rng.binomial(counts, scores), "branch": branches})
    return frame.with_columns(pl.format("B{}", "branch").alias("branch"), g=(pl.col("s") * 20).cast(int).cast(str))


SUBTOTAL_STYLES = {
    "branch column only": lambda frame: frame,
    "null branch": lambda frame: frame.with_columns(branch=None),
    "named subtotal": lambda frame: frame.with_columns(branch=pl.lit("Subtotal")),
    "named after its branch": lambda frame: frame.with_columns(pl.col("branch") + " total"),
    "named in an unknown language": lambda frame: frame.with_columns(pl.col("branch") + " yekun"),
}


def add_subtotals(details, style="branch column only", keys=("branch",), seed=0):
    subtotals = details.group_by(*keys, maintain_order=True).agg(
        pl.col("s").mean(), pl.col(name for name in ("n", "bad") if name in details.columns).sum(), pl.col("g").first()
    )
    rows = pl.concat([details, SUBTOTAL_STYLES[style](subtotals)], how="diagonal_relaxed")
    return rows.sample(fraction=1, shuffle=True, seed=seed)


def test_subtotals_among_260_000_shuffled_rows_are_rejected(engine_source):
    details = make_branch_counts([2, 3, 45, 950] * 260)
    with pytest.raises(InputError, match="this is a totals row"):
        rocaudit.auc(**engine_source(add_subtotals(details)), **GROUPED_OPTIONS)
    assert get_row(rocaudit.auc(**engine_source(details), **GROUPED_OPTIONS))["n"] == details["n"].sum()


@pytest.mark.parametrize("style", SUBTOTAL_STYLES)
def test_subtotals_of_each_style_are_rejected_unless_filtered_out(engine_source, style):
    details = make_branch_counts([2, 3, 40, 7]).with_columns(is_detail=pl.lit(1.0))
    frame = add_subtotals(details, style)
    with pytest.raises(InputError, match="this is a totals row"):
        rocaudit.auc(**engine_source(frame.drop("is_detail")), **GROUPED_OPTIONS)
    assert (
        get_row(rocaudit.auc(**engine_source(frame), **GROUPED_OPTIONS, where="is_detail = 1"))["n"]
        == details["n"].sum()
    )


def test_subtotals_for_each_branch_and_label_are_rejected(engine_source):
    counts = make_branch_counts([2, 3, 40, 7])
    details = pl.concat([counts.with_columns(y=0), counts.with_columns(y=1, n="bad")]).drop("bad")
    options = {"label": "y", "score": "s", "count": "n"}
    with pytest.raises(InputError, match="this is a totals row"):
        rocaudit.auc(**engine_source(add_subtotals(details, keys=("branch", "y"))), **options)
    assert get_row(rocaudit.auc(**engine_source(details), **options))["n"] == details["n"].sum()


def test_subtotals_for_each_month_and_branch_are_rejected():
    details = pl.concat(make_branch_counts([2, 30], month).with_columns(month=month) for month in range(3))
    with pytest.raises(InputError, match="this is a totals row"):
        rocaudit.auc(
            add_subtotals(details, keys=("branch", "month")).select("month", pl.exclude("month")), **GROUPED_OPTIONS
        )


def test_subtotals_without_any_key_column_are_rejected():
    with pytest.raises(InputError, match="this is a totals row"):
        rocaudit.auc(add_subtotals(make_branch_counts([20] * 10)).drop("branch", "g"), **GROUPED_OPTIONS)


def test_subtotals_are_rejected_when_groups_arrive_in_several_batches(monkeypatch):
    monkeypatch.setattr(count_groups, "_PARTITION_ROWS", 10)
    for style in SUBTOTAL_STYLES:
        with pytest.raises(InputError, match="this is a totals row"):
            rocaudit.auc(add_subtotals(make_branch_counts([2, 3, 40, 7]), style), **GROUPED_OPTIONS)


def test_error_gives_the_row_number_or_else_the_values(engine_source):
    with pytest.raises(InputError, match=r'row 4|line 5|the row with "n" = 350, "bad" = 22'):
        rocaudit.auc(**engine_source(make_grade_table([*GRADES, ("D", 0.06, 350, 22)])), **GROUPED_OPTIONS)


def test_total_of_small_counts_is_rejected_only_with_the_mean_score():
    details = [("A", 0.1, 4, 0), ("B", 0.2, 5, 0), ("C", 0.6, 4, 1)]
    with pytest.raises(InputError, match="row 4: this is a totals row"):
        rocaudit.auc(make_grade_table([*details, ("D", 0.3, 13, 1)]), **GROUPED_OPTIONS)
    assert get_row(rocaudit.auc(make_grade_table([*details, ("D", 0.7, 13, 1)]), **GROUPED_OPTIONS))["n"] == 26


def test_stratified_split_of_50_25_25_is_accepted():
    quarter = make_branch_counts([50]).drop("branch", "g")
    parts = {"train": pl.concat([quarter, quarter]), "validation": quarter, "test": quarter}
    frame = pl.concat(part.with_columns(split=pl.lit(name)) for name, part in parts.items())
    assert get_row(rocaudit.auc(frame, **GROUPED_OPTIONS))["n"] == frame["n"].sum()


@pytest.mark.parametrize("options", [{}, {"where": "n > 0"}], ids=str)
def test_unused_columns_of_unsupported_types_do_not_prevent_reading(options):
    frame = make_grade_table(GRADES).to_pandas()
    frame = frame.assign(
        band=pd.arrays.IntervalArray.from_breaks(range(4)), tags=[[1], [2], [3]], age=pd.to_timedelta(frame["n"], "D")
    )
    frame.to_parquet("t.parquet")
    for source in (frame, "t.parquet"):
        assert get_row(rocaudit.auc(source, **GROUPED_OPTIONS, **options))["n"] == 350


def test_unused_query_columns_of_unsupported_types_do_not_prevent_reading():
    query = (
        "SELECT *, INTERVAL 1 MONTH AS term, [n] AS counts, union_value(a := 1) AS choice, '101'::BIT AS flags, "
        "uuid() AS uid, TIME '10:00' AS hour, 'infinity'::DATE AS closed FROM source"
    )
    assert get_row(rocaudit.auc(make_grade_table(GRADES), query=query, **GROUPED_OPTIONS))["n"] == 350


def test_column_that_only_some_files_have_does_not_prevent_reading():
    make_grade_table(GRADES).write_csv("1.csv")
    make_grade_table(SOUTH_GRADES).drop("g").write_csv("2.csv")
    assert get_row(rocaudit.auc("*.csv", **GROUPED_OPTIONS))["n"] == 495


@given(
    branch_sizes=st.lists(st.integers(2, 30), min_size=2, max_size=10),
    style=st.sampled_from(list(SUBTOTAL_STYLES)),
    seed=st.integers(0, 2**32),
)
def test_details_are_accepted_and_subtotals_rejected_in_any_row_order(branch_sizes, style, seed):
    details = make_branch_counts(branch_sizes, seed)
    assert get_row(rocaudit.auc(details, **GROUPED_OPTIONS))["n"] == details["n"].sum()
    with pytest.raises(InputError, match="this is a totals row"):
        rocaudit.auc(add_subtotals(details, style, seed=seed), **GROUPED_OPTIONS)

"""A grouped table whose expected values were calculated by hand."""

import polars as pl

# The expected values follow the ECB's and the Basel Committee's formulas.
WORKED_FRAME = pl.DataFrame(
    {
        "grade": [1, 2, 3, 4, 5],
        "n": [1000, 2000, 3000, 2500, 1500],
        "d": [2, 10, 30, 60, 98],
        "pd": [0.002, 0.004, 0.01, 0.02, 0.05],
    }
)


WORKED_OPTIONS = {"score": "pd", "pos_count": "d", "count": "n", "grade": "grade"}

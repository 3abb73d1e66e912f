"""Random LGD samples for the back-test."""

import numpy as np
import polars as pl

LOSS_COLUMNS = {"estimate": "x", "realised": "y"}


def make_loss_frame(row_count=300, seed=0, pool_count=5, bias=0.0, noise=0.25):
    """Return a sample whose values have two decimals, so many lie on a class edge. Pool names are not in risk order."""
    generator = np.random.default_rng(seed)
    pool = generator.integers(0, pool_count, row_count)
    x = np.random.default_rng(pool_count).permutation(np.linspace(0.1, 0.9, pool_count)).round(2)[pool]
    return pl.DataFrame(
        {
            "x": x,
            "y": (x + bias + generator.normal(0, noise, row_count)).round(2),
            "pool": [f"p{index}" for index in pool],
            "g": generator.choice(["north", "south"], row_count),
            "e": generator.integers(1, 1000, row_count),
        }
    )

"""The storage type, row order, partitioning and engine never change a result."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import rocaudit
from tests.support import brute_force
from tests.support.frames import assert_frames_close, split_by_class

ROW_COUNT = 120
PDS = [0.01, 0.02, 0.1, 0.3, 0.7, 0.9]
# The types in which each column can be stored without loss.
DTYPES = {
    "id": [pl.Int64, pl.Int32, pl.Float64, pl.Decimal(12, 2), pl.String],
    "y": [pl.Int8, pl.Boolean, pl.Float32, pl.Decimal(3, 1), pl.String],
    "s": [pl.Float64, pl.Float32, pl.Decimal(5, 3)],
    "ratio": [pl.Float64, pl.Float32, pl.Decimal(5, 3)],
    "branch": [pl.Int16, pl.Float32, pl.Float64, pl.Decimal(4, 1), pl.String],
    "region": [pl.String, pl.Categorical],
}


@dataclass(frozen=True)
class Storage:
    file_format: str
    dtypes: dict
    null_token: str
    space: str

    def convert(self, frame):
        frame = frame.with_columns(pl.col("^region$").str.replace(" ", self.space))
        return frame.cast({name: self.dtypes[name] for name in frame.columns})

    def write(self, frame, stem):
        path, frame = stem.with_suffix(f".{self.file_format}"), self.convert(frame)
        if self.file_format == "csv":
            frame.write_csv(path, null_value=self.null_token)
        else:
            frame.write_parquet(path)
        return path


storages = st.builds(
    Storage,
    file_format=st.sampled_from(["csv", "parquet"]),
    dtypes=st.fixed_dictionaries({name: st.sampled_from(dtypes) for name, dtypes in DTYPES.items()}),
    null_token=st.sampled_from(["", "NULL", "\\N", "#N/A", ".", ".a"]),
    space=st.sampled_from([" ", "\xa0"]),
)


@dataclass(frozen=True)
class Layout:
    storages: list
    is_frame: bool
    shuffle_seed: int

    def store(self, frame, directory):
        frame = frame.sample(fraction=1, shuffle=True, seed=self.shuffle_seed)
        if self.is_frame:
            return self.storages[0].convert(frame)
        directory.mkdir()
        for index, storage in enumerate(self.storages):
            storage.write(frame.gather_every(len(self.storages), index), directory / f"part-{index}")
        return directory


layouts = st.builds(Layout, st.lists(storages, min_size=1, max_size=3), st.booleans(), st.integers(0, 99))


def make_scored_frame(seed):
    random = np.random.default_rng(seed)
    scores = random.choice(PDS, ROW_COUNT)
    columns = {
        "id": np.arange(1, ROW_COUNT + 1) * 100_000,
        "y": (random.random(ROW_COUNT) < scores).astype(int),
        "s": scores,
        "ratio": random.choice(PDS, ROW_COUNT),
        "branch": random.choice([1, 2, None], ROW_COUNT).tolist(),
        "region": random.choice(["New York", "Zürich", None], ROW_COUNT).tolist(),
    }
    return pl.DataFrame(columns)


def compute_result(analysis, frame, baseline_frame, engine, store):
    """Run `analysis` on `frame`. `store` converts a frame to a source."""
    options = {"label": "y", "by": ["branch,region", "ratio:0.02/0.7"], "engine": engine}
    if analysis == "features":
        options |= {"feature": ["region", "ratio"], "bins": {"ratio": [0.02, 0.7]}}
        return rocaudit.features(store(frame, "current"), baseline=store(baseline_frame, "baseline"), **options)
    options["score"] = "s"
    if analysis == "stability":
        return rocaudit.stability(store(frame, "current"), baseline=store(baseline_frame, "baseline"), **options)
    if analysis == "join":
        outcomes = store(frame.select("id", "y").head(ROW_COUNT - 7), "outcomes")
        return rocaudit.auc(store(frame.drop("y"), "current"), outcomes=outcomes, on="id", **options)
    return getattr(rocaudit, analysis)(store(frame, "current"), where="s >= 0.02", **options)


@pytest.mark.parametrize("analysis", ["auc", "calibration", "stability", "features", "join"])
@settings(max_examples=10, phases=[Phase.generate])
@given(seed=st.integers(0, 99), current=layouts, second=layouts, engine_name=st.sampled_from(["polars", "duckdb"]))
def test_result_is_independent_of_storage_order_partitioning_and_engine(analysis, seed, current, second, engine_name):
    frame, baseline_frame = make_scored_frame(seed), make_scored_frame(seed + 100)
    expected = compute_result(analysis, frame, baseline_frame, "polars", lambda frame, _: frame)
    with tempfile.TemporaryDirectory() as directory:

        def store(frame, name):
            return (current if name == "current" else second).store(frame, Path(directory, name))

        assert_frames_close(compute_result(analysis, frame, baseline_frame, engine_name, store), expected, 1e-9)
    if analysis == "auc":
        assert expected["auc"][0] == pytest.approx(
            brute_force.compute_auc(*split_by_class(frame.filter(pl.col("s") >= 0.02)))
        )


@pytest.mark.parametrize("analysis", ["calibration", "stability"])
def test_result_on_each_engine_is_independent_of_column_types(analysis, engine_source):
    frame, baseline_frame = make_scored_frame(0), make_scored_frame(1)
    dtypes = {"y": pl.Boolean, "s": pl.Float32, "ratio": pl.Float32, "branch": pl.Float64}
    converted = frame.cast(dtypes).with_columns(pl.col("region").str.replace(" ", "\xa0").fill_null("NULL"))
    options = {"label": "y", "score": "s", "by": ["branch,region", "ratio:0.02/0.7"], "where": "s >= 0.02"}
    run, has_baseline = getattr(rocaudit, analysis), analysis == "stability"
    expected = run(frame, **options, **({"baseline": baseline_frame} if has_baseline else {}))
    assert_frames_close(
        run(**engine_source(converted, baseline_frame if has_baseline else None), **options), expected, 1e-9
    )

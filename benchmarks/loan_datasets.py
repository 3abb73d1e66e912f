"""Synthetic loan tables of any size for timing, cached as files."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import astuple, dataclass
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet

_CHUNK_ROWS = 2_000_000


@dataclass(frozen=True)
class LoanDataset:
    row_count: int
    segment_count: int = 200
    default_rate: float = 0.03
    seed: int = 0
    narrow: bool = False  # only segment, bad and pd

    def iter_chunks(self):
        """Yield the rows in random order. Segment sizes are log-uniform, so a few segments contain most rows."""
        names = pl.Series([f"branch {index:06}" for index in range(self.segment_count)])
        for start in range(0, self.row_count, _CHUNK_ROWS):
            row_count, rng = min(_CHUNK_ROWS, self.row_count - start), np.random.default_rng([self.seed, start])
            is_default = rng.random(row_count) < self.default_rate
            signal = rng.normal(1.2 * is_default)
            log_odds = 1.2 * signal - 0.72 + np.log(self.default_rate / (1 - self.default_rate))
            segment = names.gather(((self.segment_count + 1) ** rng.random(row_count)).astype(int) - 1)
            chunk = pl.DataFrame(
                {"segment": segment, "bad": is_default.astype(np.int8), "pd": 1 / (1 + np.exp(-log_odds))}
            )
            if not self.narrow:
                chunk = chunk.with_columns(
                    challenger=1 / (1 + np.exp(-rng.normal(log_odds, 0.7))),
                    points=(650 - 40 * signal).astype(np.int32),
                    product=rng.integers(1, 6, row_count, np.int8),
                    opened=np.datetime64("2025-01-01") + rng.integers(0, 730, row_count).astype("timedelta64[D]"),
                    exposure=rng.lognormal(9, 0.8, row_count).round(),
                    obligor=rng.integers(0, self.row_count // 4 + 1, row_count),
                )
            yield chunk

    def ensure_file(self, directory, suffix="parquet"):
        """Return the path of this dataset in `directory`, writing the file if it is missing."""
        path = Path(directory, "-".join(map(str, astuple(self))) + f".{suffix}")
        if not path.exists():
            # Write in a child process, because a timed process inherits its parent's peak memory.
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                pool.submit(self._write, path).result()
        return path

    def _write(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = path.with_suffix(".unfinished")
        if path.suffix == ".csv":
            pl.concat(self.iter_chunks()).write_csv(temporary_path)
        else:
            schema = next(LoanDataset(1, narrow=self.narrow).iter_chunks()).to_arrow().schema
            with pyarrow.parquet.ParquetWriter(
                temporary_path, schema, compression="zstd", use_dictionary=["segment", "bad"]
            ) as writer:
                for chunk in self.iter_chunks():
                    writer.write_table(chunk.to_arrow(), row_group_size=250_000)
        temporary_path.rename(path)

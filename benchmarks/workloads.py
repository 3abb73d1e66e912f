"""Synthetic inputs for timing: loan tables, and directories of files, model configs and stored runs."""

import datetime
import json
import os
from dataclasses import dataclass
from pathlib import Path

import deltalake
import msgspec
import polars as pl

import rocaudit
from rocaudit.run_store.manifest import MANIFEST_FILE_NAME, encode_manifest, read_manifest
from tests.support.credit_frames import AS_OF, make_credit_frame


@dataclass(frozen=True)
class Workload:
    """The sizes of the inputs. Each `ensure_` method returns a path in `directory`, and writes it if it is missing."""

    directory: Path
    seed: int = 0
    row_count: int = 500_000
    segment_count: int = 200
    feature_count: int = 20
    file_count: int = 200
    model_count: int = 5
    run_count: int = 100

    def make_frame(self, draw=0, feature_count=0):
        return make_credit_frame(self.row_count, self.segment_count, feature_count, self.seed, draw)

    def _ensure_path(self, name, write):
        path = self.directory / f"{self.seed}-{self.row_count}-{self.segment_count}-{name}"
        if not path.exists():
            self.directory.mkdir(parents=True, exist_ok=True)
            temporary_path = path.with_name(f"{os.getpid()}-{path.name}")
            write(temporary_path)
            temporary_path.rename(path)
        return str(path)

    def ensure_loans(self, draw=0):
        return self._ensure_path(f"{draw}.parquet", lambda path: self.make_frame(draw).write_parquet(path))

    def ensure_loans_with_features(self, draw=0):
        return self._ensure_path(
            f"{draw}-{self.feature_count}.parquet",
            lambda path: self.make_frame(draw, self.feature_count).write_parquet(path),
        )

    def ensure_events(self):
        return self._ensure_path("events.parquet", lambda path: self._make_events().write_parquet(path))

    def _make_events(self):
        return self.make_frame().select("loan", "defaulted_on").drop_nulls()

    def ensure_loans_in_format(self, suffix):
        def write(path):
            frame = self.make_frame().select("branch", "bad", "pd")
            if suffix == "dta":
                frame.to_pandas().to_stata(path, write_index=False)
            else:
                getattr(frame, f"write_{suffix}")(path)

        return self._ensure_path(f"loans.{suffix}", write)

    def _make_daily_frame(self):
        return self.make_frame().select("branch", "bad", "pd", day=pl.int_range(pl.len()) % self.file_count)

    def ensure_hive_partitions(self):
        return self._ensure_path(
            f"{self.file_count}-hive", lambda path: self._make_daily_frame().write_parquet(path, partition_by="day")
        )

    def ensure_delta_table(self):
        def write(path):
            deltalake.write_deltalake(path, self._make_daily_frame().to_arrow(), partition_by="day")

        return self._ensure_path(f"{self.file_count}-delta", write)

    def ensure_configs(self):
        def write(path):
            path.mkdir()
            shared = f'source = {json.dumps(self.ensure_loans())}\nlabel = "bad"\nscore = "pd"\nby = "branch"\n'
            for index in range(self.model_count):
                (path / f"{index}.toml").write_text(f'name = "model-{index}"\n{shared}')

        return self._ensure_path(f"{self.model_count}-configs", write)

    def ensure_stored_runs(self):
        """Return a run store in which no model's light changes. That is the worst case: `since` reads every
        manifest.
        """

        def write(path):
            amber_policy = {"auc": {"amber": 0.9, "red": 0.6}}
            result = rocaudit.validate(
                self.ensure_loans(), label="bad", score="pd", by="branch", policy=amber_policy, as_of=AS_OF
            )
            original = result.write(path / ".original", pdf=False)
            for index in range(self.model_count):
                _copy_run(original, path / f"model-{index}", self.run_count)

        return self._ensure_path(f"{self.model_count}-{self.run_count}-runs", write)


def _copy_run(original, model_directory, run_count):
    """Store the run `original` under `run_count` dates, with hard-linked files and a re-encoded manifest."""
    manifest = read_manifest(original)
    for days_back in range(1, run_count + 1):
        as_of = AS_OF - datetime.timedelta(days_back)
        run_id = f"{as_of:%Y%m%d}T021500000Z-000000"
        run_directory = model_directory / f"{as_of}_{run_id}"
        (run_directory / "tables").mkdir(parents=True)
        for file in manifest.files:
            os.link(original / file, run_directory / file)
        dated = msgspec.structs.replace(manifest, name=model_directory.name, as_of=as_of, run_id=run_id)
        (run_directory / MANIFEST_FILE_NAME).write_bytes(encode_manifest(dated))

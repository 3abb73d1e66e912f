"""Small models with one run per day."""

import json
from pathlib import Path

import polars as pl

import rocaudit
from tests.support.frames import DEFAULT_COLUMNS, make_scored_frame


def make_daily_frame(seed, broken=False):
    """Return a scored frame. If `broken`, its scores are shuffled."""
    frame = make_scored_frame(600, seed=seed, shift=1.8)
    return frame.with_columns(pl.col("s").shuffle(seed)) if broken else frame


def store_run(day, broken=False, name="m", **options):
    """Validate and write the run for `day` of January 2026."""
    options = {**DEFAULT_COLUMNS, "name": name, "as_of": f"2026-01-{day:02}", "pdf": False} | options
    result = rocaudit.validate(make_daily_frame(day, broken), **options)
    result.write()
    return result


def write_model_config(name, days, broken=(), extra_toml=""):
    """Write a config file in models/, and a data file for each of `days`. The days in `broken` get shuffled scores."""
    Path("models", name).mkdir(parents=True)
    for day in days:
        make_daily_frame(day, day in broken).write_parquet(f"models/{name}/2026-01-{day:02}.parquet")
    Path(f"models/{name}.toml").write_text(
        f'name = "{name}"\nsource = "{name}/{{as_of}}.parquet"\nlabel = "y"\nscore = "s"\n'
        f'pdf = false\nout = "../reports"\n{extra_toml}'
    )


def parse_json_lines(cli_result):
    return [json.loads(line) for line in cli_result.out.splitlines()]

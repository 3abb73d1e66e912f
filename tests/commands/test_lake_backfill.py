"""An end-to-end scheduled job: scores and runs in S3, outcomes in PostgreSQL, and one overview."""

import io
import uuid
from datetime import date, timedelta
from pathlib import Path

import polars as pl
import pytest

import rocaudit
from rocaudit.storage.paths import resolve_path
from tests.support import brute_force
from tests.support.daily_runs import make_daily_frame, parse_json_lines
from tests.support.frames import get_row, split_by_class
from tests.support.servers import load_postgres

pytestmark = pytest.mark.services

DATES = [date(2026, 11, 1) + timedelta(count) for count in range(30)]
MODELS = ("cards", "loans", "mortgages")
FIRST_BROKEN_DATE = date(2026, 11, 18)


def test_backfill_of_three_models_over_thirty_dates_alerts_once(s3, postgres, cli):
    table, frames = f"outcomes_{uuid.uuid4().hex}", {}
    Path("models").mkdir()
    for name in MODELS:
        for day in DATES:
            frame = make_daily_frame(len(frames), broken=name == "loans" and day >= FIRST_BROKEN_DATE)
            frames[name, day] = frame.with_columns(pl.col("id") + 1000 * len(frames))
            scores = io.BytesIO()
            frames[name, day].select("id", "s").write_parquet(scores)
            # Outcomes mature after three weeks, so each run evaluates the scores of 21 days earlier.
            resolve_path(f"{s3}/scores/{name}/dt={day - timedelta(21)}/part.parquet").write_bytes(scores.getvalue())
        Path(f"models/{name}.toml").write_text(
            f'name = "{name}"\nsource = "{s3}/scores/{name}/dt={{as_of-21d}}"\nout = "{s3}/reports"\n'
            f'outcomes = "{postgres}"\noutcomes_table = "{table}"\non = "id"\nlabel = "y"\nscore = "s"\npdf = false\n'
        )
    load_postgres(postgres, table, pl.concat(frames.values()).select("id", "y"))

    command = "validate --config models --as-of 2026-11-01..2026-11-30 --format json"
    result = cli(command)
    runs = parse_json_lines(result)
    assert (result.code, len(runs)) == (3, 90)
    alerts = [(run["name"], run["as_of"]) for run in runs for finding in run["findings"] if finding["state"] == "new"]
    assert alerts == [("loans", "2026-11-18")]
    repeated = cli(command)
    # Nothing is recomputed, but the stored breach of the last date is still reported.
    stored_breaches = [(run["name"], run["as_of"]) for run in parse_json_lines(repeated)]
    assert (repeated.code, stored_breaches) == (3, [("loans", "2026-11-30")])

    statuses = rocaudit.portfolio(f"{s3}/reports", report="committee", pdf=False, as_of="2026-12-01")
    assert statuses.select("name", "light", "since", "overdue", "failed").rows() == [
        ("loans", "red", FIRST_BROKEN_DATE, False, False),
        ("cards", "green", DATES[0], False, False),
        ("mortgages", "green", DATES[0], False, False),
    ]
    for name in MODELS:
        assert get_row(statuses, name=name)["auc"] == pytest.approx(
            brute_force.compute_auc(*split_by_class(frames[name, DATES[-1]]))
        )
    assert f'<a href="{s3}/reports/loans/2026-11-18_' in Path("committee/overview.html").read_text()

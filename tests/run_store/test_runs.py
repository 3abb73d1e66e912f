"""Run directories: atomic publishing, history and verification."""

import hashlib
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from datetime import date
from pathlib import Path

import polars as pl
import pytest

import rocaudit
from rocaudit.runtime.temporary_directories import create_temporary_directory
from tests.support import brute_force
from tests.support.frames import DEFAULT_COLUMNS, ROOT, make_scored_frame, split_by_class

VALIDATE_COMMAND = "validate scores.parquet --label y --score s --by g --no-pdf --name m"
FORMAT_1_DIRECTORY = ROOT / "tests" / "stored" / "format-1"


def start_process(command_line, *extra_arguments, **options):
    arguments = [sys.executable, "-m", "rocaudit", *command_line.split(), *extra_arguments]
    return subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, **options)


def wait_for_path(pattern, process):
    """Block until a path matches `pattern` or `process` exits."""
    while process.poll() is None and not any(Path().glob(pattern)):
        time.sleep(0.0005)


def list_runs():
    return sorted(Path("reports/m").glob("20*"))


def list_temporary_files():
    return list(Path("reports/m").glob(".*"))


def store_frame(as_of, frame=None, **options):
    return rocaudit.validate(
        make_scored_frame() if frame is None else frame, **DEFAULT_COLUMNS | options, name="m", as_of=as_of, pdf=False
    ).write()


@pytest.fixture
def run(cli):
    make_scored_frame().write_parquet("scores.parquet")
    assert cli(VALIDATE_COMMAND).code == 0
    return list_runs()[0]


def test_history_of_twelve_months_survives_a_rerun_a_backfill_and_a_kill(cli):
    Path("validation.toml").write_text(
        'name = "m"\nsource = "{as_of}.parquet"\nlabel = "y"\nscore = "s"\nby = ["g"]\npdf = false\n'
    )
    dates = [date(2026, month, 28) for month in range(1, 13)]
    frames = {as_of: make_scored_frame(3000, seed=index, shift=1.4 - 0.11 * index) for index, as_of in enumerate(dates)}
    aucs = {as_of: brute_force.compute_auc(*split_by_class(frame)) for as_of, frame in frames.items()}
    command = "validate --config validation.toml --as-of"
    make_scored_frame(3000, seed=99).write_parquet(f"{dates[6]}.parquet")  # wrong data, superseded by a rerun
    assert cli(command, dates[6]).code == 0
    for as_of in [*dates[:2], *dates[3:], dates[2]]:  # March is backfilled last
        frames[as_of].write_parquet(f"{as_of}.parquet")
        if as_of.month == 5:
            process = start_process(command, str(as_of))
            wait_for_path("reports/m/.rocaudit-*/run/tables/*.csv", process)
            process.kill()
            process.communicate()
        assert cli(command, as_of).code == (3 if aucs[as_of] < 0.6 else 0)

    trend = rocaudit.history("reports/m")
    assert trend["as_of"].to_list() == dates
    assert trend["auc"].to_list() == pytest.approx(list(aucs.values()))
    assert (trend["light"][0], trend["light"][-1]) == ("green", "red")
    assert rocaudit.history("reports", superseded=True).filter(as_of=dates[6])["superseded"].to_list() == [
        True,
        False,
    ]
    assert rocaudit.history("reports/m", by="g").height == 36
    assert Path("reports/m/latest").resolve().name.startswith("2026-12-28")
    assert "The last 11 dates" in Path("reports/m/latest/report.html").read_text()
    assert [cli("verify", run_directory).code for run_directory in list_runs()] == [0] * len(list_runs())
    assert not list_temporary_files()


@pytest.mark.parametrize(
    "trigger_path", ["lock", "run/tables", "run/tables/*.csv", "run/report.html", "run/manifest.json"]
)
def test_sigkill_leaves_only_complete_runs(run, cli, trigger_path):
    process = start_process(VALIDATE_COMMAND)
    wait_for_path(f"reports/m/.rocaudit-*/{trigger_path}", process)
    process.kill()
    process.communicate()
    assert all(rocaudit.verify(run_directory).is_empty() for run_directory in [*list_runs(), Path("reports/m/latest")])
    for run_directory in list_temporary_files():
        os.utime(run_directory, (0, 0))
    assert cli(VALIDATE_COMMAND).code == 0
    assert not list_temporary_files()


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_stops_a_long_query_and_deletes_temporary_files(tmp_path, signal_number):
    query = "SELECT count(*) AS s, 1 AS y FROM range(1000000000000) WHERE hash(range) = 0"
    process = start_process(
        "validate --label y --score s --no-pdf --query", query, env=os.environ | {"TMPDIR": str(tmp_path)}
    )
    assert "Reading" in process.stderr.readline()
    assert list(tmp_path.iterdir())
    process.send_signal(signal_number)
    assert "Traceback" not in process.communicate(timeout=20)[1]
    assert process.returncode == 128 + signal_number
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("engine", "message"), [("polars", "nothing was kept"), ("duckdb", "TMPDIR")])
def test_full_disk_exits_1_and_leaves_no_partial_run(run, engine, message):
    make_scored_frame(5000).write_parquet("scores.parquet")
    process = start_process(
        VALIDATE_COMMAND,
        "--engine",
        engine,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000)),
    )
    errors = process.communicate()[1]
    assert process.returncode == 1
    assert message in errors and "Traceback" not in errors
    assert (list_runs(), list_temporary_files()) == ([run], [])


def test_concurrent_runs_are_all_published():
    make_scored_frame().write_parquet("scores.parquet")
    processes = [start_process(VALIDATE_COMMAND, "--as-of", f"2026-01-0{as_of}") for as_of in (2, 1, 2, 1)]
    assert [(process.communicate(), process.returncode)[1] for process in processes] == [0] * 4
    assert [rocaudit.verify(run_directory).height for run_directory in list_runs()] == [0] * 4
    assert Path("reports/m/latest").resolve() == list_runs()[-1].resolve()


def test_temporary_directory_of_a_running_process_is_kept(run):
    with create_temporary_directory(Path("reports/m")) as live_directory:
        process = start_process(VALIDATE_COMMAND)
        process.communicate()
        assert process.returncode == 0
        assert live_directory.is_dir()


def test_verify_detects_modified_deleted_and_added_files(run, cli):
    for path in (candidate for candidate in sorted(run.rglob("*")) if candidate.is_file()):
        name, content = path.relative_to(run).as_posix(), path.read_bytes()
        path.write_bytes(content[:40] + bytes([content[40] ^ 1]) + content[41:])
        assert rocaudit.verify(run)["file"].to_list() == [name]
        path.unlink()
        assert rocaudit.verify(run)["file"].to_list() == [name]
        path.write_bytes(content)
    assert cli("verify", run).code == 0
    (run / "tables" / ".extra").touch()
    result = cli("verify", run)
    assert (result.code, result.out) == (3, "tables/.extra was added after the run.\n")
    assert cli("verify reports").code == 2


def test_recompute_detects_a_moved_or_changed_source(run, cli):
    assert cli("verify --recompute", run).code == 0
    Path("scores.parquet").rename("moved.parquet")
    assert cli("verify --recompute", run).code == 2
    assert cli("verify --recompute --source moved.parquet", run).code == 0
    make_scored_frame().with_columns(pl.col("s").shift(fill_value=0.5)).write_parquet("scores.parquet")
    result = cli("verify --recompute", run)
    assert result.code == 3
    assert "tables/auc.parquet has" in result.out


def test_recompute_uses_the_run_that_latest_pointed_to(run, cli):
    make_scored_frame(seed=1).write_parquet("scores.parquet")
    assert cli(VALIDATE_COMMAND, "--baseline", "reports/m/latest", "--fail-on", "never").code == 0
    assert cli("verify reports/m/latest --recompute").code == 0


def test_manifest_records_input_hashes_row_counts_and_settings(cli, monkeypatch, local_engine):
    Path("private-directory").mkdir()
    make_scored_frame().write_parquet("private-directory/scores.parquet")
    monkeypatch.setenv("DATA", str(Path("private-directory").absolute()))
    command = VALIDATE_COMMAND.replace("scores", "${DATA}/scores") + f" --weight w --engine {local_engine['engine']}"
    assert [cli(command, "--where", "id < 300").code for _ in range(2)] == [0, 0]
    text = (list_runs()[0] / "manifest.json").read_text()
    first, second = json.loads(text), json.loads((list_runs()[1] / "manifest.json").read_text())
    assert "private-directory" not in text
    assert (
        first["inputs"][0]["sha256"]
        == hashlib.sha256(Path("private-directory/scores.parquet").read_bytes()).hexdigest()
    )
    assert (first["row_counts"]["read"], first["row_counts"]["used"], first["engine"]) == (
        400,
        300,
        local_engine["engine"],
    )
    assert (first["settings"]["where"], first["settings"]["policy"]["auc"]["red"]) == ("id < 300", 0.6)
    tables = [
        {name: file for name, file in manifest["files"].items() if name.startswith("tables/")}
        for manifest in (first, second)
    ]
    assert tables[0] == tables[1]


def test_table_sizes_are_independent_of_the_row_count():
    assert (
        max(
            table.height
            for table in rocaudit.validate(
                make_scored_frame(50_000), **DEFAULT_COLUMNS, probability="s"
            ).tables.values()
        )
        < 700
    )


def test_history_skips_damaged_runs_and_separates_series(cli):
    store_frame("2026-01-01"), store_frame("2026-03-01", positive=0)
    (store_frame("2026-02-01") / "tables" / "auc.parquet").unlink()
    cli_result = cli("history reports/m --format json --chart trend.svg")
    assert len({row["series"] for row in cli_result.rows}) == len(cli_result.rows) == 2
    assert "2026-02-01" in cli_result.err
    assert Path("trend.svg").read_text().startswith("<svg")
    result = rocaudit.validate(make_scored_frame(seed=1), **DEFAULT_COLUMNS, name="m", as_of="2026-04-01", by="g")
    assert [str(row.as_of) for row in result.past.trend] == ["2026-01-01"]
    assert [change.name for change in result.past.changes] == ["by"]


def test_unchanged_data_produces_a_finding():
    def list_finding_measures(as_of, frame):
        return (
            rocaudit.validate(frame, **DEFAULT_COLUMNS, name="m", as_of=as_of, policy={"max_unchanged_days": 3})
            .findings["measure"]
            .to_list()
        )

    store_frame("2026-01-01", make_scored_frame(seed=1)), store_frame("2026-01-02"), store_frame("2026-01-04")
    assert list_finding_measures("2026-01-05", make_scored_frame()) == []
    assert list_finding_measures("2026-01-06", make_scored_frame().reverse()) == ["unchanged"]
    assert list_finding_measures("2026-01-06", make_scored_frame(seed=1)) == []
    assert rocaudit.verify(store_frame("2026-06-01"), recompute=True, source=make_scored_frame()).is_empty()


def test_format_1_run_verifies_and_serves_as_history_and_baseline():
    shutil.copytree(FORMAT_1_DIRECTORY / "m", "reports/m")
    (run_directory,) = list_runs()
    sample = pl.read_csv(FORMAT_1_DIRECTORY / "scores.csv")
    assert rocaudit.verify(run_directory, recompute=True, source=FORMAT_1_DIRECTORY / "scores.csv").is_empty()
    assert rocaudit.history("reports/m")["auc"].item() == pytest.approx(
        brute_force.compute_auc(*split_by_class(sample))
    )
    assert rocaudit.history("reports/m", by="g").height == 3
    assert (
        rocaudit.stability(sample, **DEFAULT_COLUMNS, by="g", grade="grade", baseline=run_directory)["psi"].to_list()
        == [0] * 4
    )
    assert len(rocaudit.validate(sample, **DEFAULT_COLUMNS, name="m", as_of="2027-01-01").past.trend) == 1


def test_run_of_a_newer_format_is_rejected(run):
    manifest = run / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"format_version": 2', '"format_version": 3'))
    with pytest.raises(rocaudit.InputError, match="newer rocaudit"):
        rocaudit.stability(make_scored_frame(), **DEFAULT_COLUMNS, baseline=run)


def test_model_directory_is_rejected_as_a_baseline():
    rocaudit.validate(make_scored_frame(), **DEFAULT_COLUMNS, name="m").write(pdf=False)
    with pytest.raises(rocaudit.InputError, match="such as reports/m/latest"):
        rocaudit.stability(make_scored_frame(), **DEFAULT_COLUMNS, baseline="reports/m/")

"""Several models and dates in one command, and its machine-readable outputs."""

import http.server
import json
import os
import re
import subprocess
import sys
import threading
from datetime import date, timedelta
from pathlib import Path
from xml.etree import ElementTree

import pytest

import rocaudit
from tests.support import brute_force
from tests.support.batch_outputs import VALIDATE_ALL, read_gauges
from tests.support.daily_runs import make_daily_frame, parse_json_lines, write_model_config
from tests.support.frames import DEFAULT_COLUMNS, ROOT, split_by_class

OUTCOME_KEYS = ["name", "as_of", "light", "breached", "run", "findings", "cleared", "error"]


def test_failure_does_not_stop_other_models_and_sets_the_exit_code(cli):
    write_model_config("a", [])
    write_model_config("b", [1], broken=[1])
    write_model_config("c", [1])
    Path("models/d.toml").write_text("name = [")
    result = cli(f"{VALIDATE_ALL} 2026-01-01 --junit ci/junit.xml --prometheus rocaudit.prom")
    assert result.code == 1
    outcomes = parse_json_lines(result)
    assert [list(outcome) for outcome in outcomes] == [OUTCOME_KEYS] * 4
    assert [(outcome["name"], outcome["light"], bool(outcome["error"])) for outcome in outcomes] == [
        ("a", None, True),
        ("b", "red", False),
        ("c", "green", False),
        ("d", None, True),
    ]

    suites = ElementTree.parse("ci/junit.xml").getroot()
    assert [(suite.get("errors"), suite.get("failures")) for suite in suites] == [
        ("1", "0"),
        ("0", "1"),
        ("0", "0"),
        ("1", "0"),
    ]
    assert suites[1].find(".//failure").get("message") == outcomes[1]["findings"][0]["finding"]

    values = read_gauges("rocaudit.prom")
    assert [values["rocaudit_failed", name] for name in "abcd"] == [1, 0, 0, 1]
    assert [values["rocaudit_breached", name] for name in "bc"] == [1, 0]
    assert values["rocaudit_auc", "c", "s"] == pytest.approx(
        brute_force.compute_auc(*split_by_class(make_daily_frame(1)))
    )

    for name in "ad":
        Path(f"models/{name}.toml").unlink()
    assert cli(f"{VALIDATE_ALL} 2026-01-01").code == 3
    assert cli(f"{VALIDATE_ALL} 2026-01-02").code == 2


def test_backfill_skips_stored_dates_and_tracks_findings(cli):
    write_model_config("a", [1, 2, 3, 5], broken=[2, 3])
    assert cli(f"{VALIDATE_ALL} 2026-01-01").code == 0
    result = cli(f"{VALIDATE_ALL} 2026-01-01..2026-01-05")
    assert result.code == 1
    first_breach, second_breach, missing, recovered = parse_json_lines(result)
    assert missing["as_of"] == "2026-01-04" and "2026-01-04.parquet" in missing["error"]
    (new,), (ongoing,), (cleared,) = first_breach["findings"], second_breach["findings"], recovered["cleared"]
    assert new["id"] == ongoing["id"] == cleared["id"]
    assert [(item["state"], item["first_seen"]) for item in (new, ongoing)] == [
        ("new", "2026-01-02"),
        ("ongoing", "2026-01-02"),
    ]

    repeated = cli(f"{VALIDATE_ALL} 2026-01-01..2026-01-03 --prometheus rocaudit.prom")
    assert (repeated.code, [item["as_of"] for item in parse_json_lines(repeated)]) == (3, ["2026-01-03"])
    assert read_gauges("rocaudit.prom")["rocaudit_breached", "a"] == 1
    assert rocaudit.history("reports/a", superseded=True).height == 4


def test_unnamed_range_with_date_offsets_runs_each_date_once(cli):
    write_model_config("a", [1, 2])
    command = "validate models/a/{as_of-21d}.parquet --label y --score s --no-pdf --as-of 2026-01-22..2026-01-23"
    assert "2 runs: 0 breached, 0 failed." in cli(command).out
    assert cli(command).out == "Every date is stored already.\n"
    assert rocaudit.history("reports")["auc"].to_list() == pytest.approx(
        [brute_force.compute_auc(*split_by_class(make_daily_frame(day))) for day in (1, 2)]
    )


def test_date_offset_is_expanded_in_sql():
    frame = make_daily_frame(1).with_columns(
        day=make_daily_frame(1)["h"].replace_strict({1: "2026-01-01", 2: "2026-01-22"})
    )
    table = rocaudit.auc(frame, **DEFAULT_COLUMNS, where="day = '{as_of-21d}'", as_of="2026-01-22")
    assert table["n"].item() == frame.filter(h=1).height


def test_unwritable_junit_path_fails_only_its_model(cli):
    write_model_config("a", [1], extra_toml='junit = "a"')
    write_model_config("b", [1], extra_toml='junit = "b.xml"')
    first, second = parse_json_lines(cli(f"{VALIDATE_ALL} 2026-01-01"))
    assert "is a directory" in first["error"] and second["light"] == "green"
    assert Path("models/b.xml").is_file()


def test_backfill_warns_of_a_damaged_run_only_once(cli):
    write_model_config("a", [1, 2, 3, 4])
    cli(f"{VALIDATE_ALL} 2026-01-01")
    Path("reports/a/latest/tables/auc.csv").unlink()
    result = cli(f"{VALIDATE_ALL} 2026-01-02..2026-01-04")
    assert (result.code, result.err.count("tables/auc.csv is missing")) == (0, 1)


def test_duplicate_model_name_fails_the_second_config(cli):
    write_model_config("a", [1])
    Path("models/b.toml").write_text(Path("models/a.toml").read_text())
    first, second = parse_json_lines(cli(f"{VALIDATE_ALL} 2026-01-01"))
    assert first["error"] is None and "a.toml has the name" in second["error"]
    assert cli(f"{VALIDATE_ALL} 2026-01-01 --name x").code == 2


@pytest.mark.parametrize(
    "command", ["none.csv --label y --score s", "--lable y", "--as-of never", "--config none", "--config ."]
)
def test_failure_prints_one_json_object(cli, command):
    result = cli(f"validate --no-pdf --format json {command}")
    (outcome,) = parse_json_lines(result)
    assert result.code == 2
    assert list(outcome) == OUTCOME_KEYS and outcome["error"] in result.err
    assert not list(Path().iterdir())


def test_validate_all_returns_one_outcome_per_date():
    write_model_config("a", [1, 2], broken=[2])
    outcomes = rocaudit.validate_all(config="models", as_of="2026-01-01..2026-01-03", positive=1)
    assert [(outcome.light, outcome.breached) for outcome in outcomes] == [
        ("green", False),
        ("red", True),
        (None, False),
    ]
    assert rocaudit.verify(outcomes[0].run).is_empty()
    (failed,) = rocaudit.validate_all(make_daily_frame(1), label="k", score="s", pdf=False, as_of="yesterday")
    assert "positive=" in failed.error and failed.as_of == date.today() - timedelta(1)
    for options in ({"config": "models"}, {"config": "models/a.toml", "as_of": "2026-01-01..2026-01-02"}):
        with pytest.raises(rocaudit.InputError, match="validate_all"):
            rocaudit.validate(**options)


def test_result_writes_export_files_and_has_flat_metrics():
    special_name = 'new "model"\\ <&>\x01'
    frame = make_daily_frame(1).rename({"t": special_name})
    result = rocaudit.validate(
        frame, label="y", score=["s", special_name], pdf=False, junit="j.xml", prometheus="m.prom"
    )
    assert not list(Path().iterdir())
    result.write()
    assert ElementTree.parse("j.xml").getroot().get("failures") == "0"
    expected = brute_force.compute_auc(*split_by_class(frame, special_name))
    assert read_gauges("m.prom")["rocaudit_auc", "s", special_name] == pytest.approx(expected)

    metrics = result.metrics
    assert metrics["auc"] == pytest.approx(brute_force.compute_auc(*split_by_class(frame)))
    assert metrics["auc_of_new__model_______"] == pytest.approx(expected)
    assert all(re.fullmatch(r"[\w-]+", name) and type(value) is float for name, value in metrics.items())


def test_documented_webhook_recipe_posts_only_new_findings_and_failures(cli):
    posts = []

    class WebhookHandler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    write_model_config("a", [1, 2, 3], broken=[2, 3])
    lines = cli(f"{VALIDATE_ALL} 2026-01-01..2026-01-04").out
    (recipe,) = re.findall(r"```py\n(# alert\.py.*?)```", (ROOT / "docs" / "alerts.md").read_text(), re.DOTALL)
    with http.server.HTTPServer(("127.0.0.1", 0), WebhookHandler) as server:
        threading.Thread(target=server.serve_forever).start()
        environment = os.environ | {"WEBHOOK_URL": f"http://127.0.0.1:{server.server_port}", "no_proxy": "*"}
        try:
            subprocess.run([sys.executable, "-c", recipe], input=lines, text=True, env=environment, check=True)
        finally:
            server.shutdown()
    assert [post["text"].split(":")[0] for post in posts] == ["a, as of 2026-01-02", "a, as of 2026-01-04"]
    assert "AUC" in posts[0]["text"] and "failed" in posts[1]["text"]

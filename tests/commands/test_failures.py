"""A failure or a breach reaches every output, and no row's value reaches a stored one."""

import datetime
import shutil
from pathlib import Path
from xml.etree import ElementTree

import msgspec
import polars as pl
import pytest

import rocaudit
from rocaudit.run_store.manifest import encode_manifest, read_manifest
from tests.support.batch_outputs import VALIDATE_ALL, read_gauges
from tests.support.daily_runs import make_daily_frame, parse_json_lines, store_run, write_model_config
from tests.support.frames import DEFAULT_COLUMNS, get_row

TODAY = datetime.date.today()
EXPORT_FLAGS = "--junit junit.xml --prometheus metrics.prom"
EXPORT_KEYS = 'junit = "../junit.xml"\nprometheus = "../metrics.prom"\n'
SECRET = "ada.lovelace@example.org"


def get_portfolio_row(name, **options):
    return get_row(rocaudit.portfolio("reports", **options), name=name)


def get_junit_totals():
    root = ElementTree.parse("junit.xml").getroot()
    return int(root.get("errors")), int(root.get("failures"))


def replace_in_file(file, old, new):
    Path(file).write_text(Path(file).read_text().replace(old, new))


def redate_newest_run(as_of):
    directory = Path("reports/m/latest").resolve()
    manifest = msgspec.structs.replace(read_manifest(directory), as_of=as_of)
    (directory / "manifest.json").write_bytes(encode_manifest(manifest))
    directory.rename(directory.with_name(f"{as_of}_{manifest.run_id}"))


@pytest.mark.parametrize("as_of", [TODAY + datetime.timedelta(3), f"{TODAY}..{TODAY + datetime.timedelta(3)}"])
def test_future_date_is_refused_and_a_later_run_resolves_the_failure(cli, as_of):
    write_model_config("a", [1])
    cli(f"{VALIDATE_ALL} 2026-01-01")
    result = cli(f"{VALIDATE_ALL} {as_of} {EXPORT_FLAGS}")
    assert result.code == 2 and "is in the future" in result.err
    assert get_junit_totals() == (1, 0) and get_portfolio_row("a")["failed"]
    cli(f"{VALIDATE_ALL} 2026-01-01")
    assert not get_portfolio_row("a")["failed"]


def test_current_date_of_the_easternmost_time_zone_is_accepted():
    as_of = datetime.datetime.now(datetime.timezone(datetime.timedelta(hours=14))).date()
    assert rocaudit.auc(make_daily_frame(1), **DEFAULT_COLUMNS, as_of=as_of).height == 1
    with pytest.raises(rocaudit.InputError, match="in the future"):
        rocaudit.auc(make_daily_frame(1), **DEFAULT_COLUMNS, as_of=TODAY + datetime.timedelta(3))


@pytest.mark.parametrize("days_ahead", [1, 16_000])
def test_stored_future_run_does_not_hide_todays_breach(days_ahead):
    store_run(1)
    redate_newest_run(TODAY + datetime.timedelta(days_ahead))
    store_run(2, broken=True, as_of=TODAY)
    assert get_portfolio_row("m")["light"] == "red"
    if days_ahead > 1:
        assert read_manifest(Path("reports/m/latest")).as_of == TODAY


@pytest.mark.parametrize("day", [2, 3])
def test_green_series_does_not_hide_a_red_series(day):
    store_run(1), store_run(2, broken=True)
    store_run(day, weight="w", prometheus="metrics.prom")
    status = get_portfolio_row("m")
    assert (status["light"], status["as_of"].day, status["trend"], status["findings"]) == ("red", 2, "GR", 1)
    assert read_gauges("metrics.prom")["rocaudit_breached", "m"] == 1
    store_run(4)
    assert get_portfolio_row("m")["light"] == "green"


def test_replaced_series_stops_counting_once_it_misses_its_schedule():
    store_run(1), store_run(2, broken=True)
    for directory in Path("reports/m").glob("2026-*"):
        day = directory.name[8:10]
        directory.rename(directory.with_name(f"2026-01-{day}_202601{day}T021500000Z-000000"))
    store_run(9, weight="w")
    assert get_portfolio_row("m")["light"] == "green"


CONFIG_DAMAGE = {
    "last line": lambda file: file.write_text(file.read_text() + "by = ["),
    "first line": lambda file: file.write_text("by = [\n" + file.read_text()),
    "name line": lambda file: replace_in_file(file, 'name = "a"', 'name = "a'),
    "out line": lambda file: replace_in_file(file, 'reports"', "reports"),
    "unknown key": lambda file: replace_in_file(file, "prometheus =", "promethues ="),
    "invalid name": lambda file: replace_in_file(file, 'name = "a"', 'name = "../a"'),
    "unknown user": lambda file: file.write_text(file.read_text() + 'query_file = "~no-such-user/q.sql"'),
    "empty": lambda file: file.write_text(""),
    "utf-16": lambda file: file.write_text(file.read_text(), encoding="utf-16"),
    "dangling link": lambda file: (file.unlink(), file.symlink_to("none")),
}


@pytest.mark.parametrize("damage", CONFIG_DAMAGE)
def test_invalid_config_fails_its_model_in_every_output(cli, damage):
    for name in "ab":
        write_model_config(name, [1, 2], extra_toml=f'{EXPORT_KEYS}as_of = "2026-01-01"\n')
    file = Path("models/a.toml").rename("models/another-stem.toml")
    valid_text = file.read_text()
    assert cli("validate --config models").code == 0

    CONFIG_DAMAGE[damage](file)
    result = cli("validate --config models --format json")
    assert result.code == 1
    assert [(outcome["name"], bool(outcome["error"])) for outcome in parse_json_lines(result)] == [
        ("a", True),
        ("b", False),
    ]
    assert get_junit_totals() == (1, 0)
    assert [read_gauges("metrics.prom")["rocaudit_failed", name] for name in "ab"] == [1, 0]
    assert rocaudit.portfolio("reports").select("name", "failed").rows() == [("a", True), ("b", False)]

    file.unlink()
    file.write_text(valid_text)
    assert cli("validate --config models").code == 0
    assert not rocaudit.portfolio("reports")["failed"].any()


def test_new_invalid_config_fails_under_its_stem_until_it_is_fixed(cli):
    write_model_config("a", [1], extra_toml=EXPORT_KEYS)
    Path("models/new.toml").write_text("name = [")
    cli(f"{VALIDATE_ALL} 2026-01-01")
    assert get_portfolio_row("new")["failed"] and read_gauges("metrics.prom")["rocaudit_failed", "new"] == 1
    Path("models/new.toml").write_text(Path("models/a.toml").read_text().replace('"a"', '"b"'))
    cli(f"{VALIDATE_ALL} 2026-01-01")
    assert rocaudit.portfolio("reports").select("name", "failed").rows() == [("a", False), ("b", False)]


@pytest.mark.parametrize("flags", ["--as-of never", "--name x"])
def test_invalid_flag_fails_every_model_in_every_output(cli, flags):
    write_model_config("a", [1], extra_toml=EXPORT_KEYS)
    cli(f"{VALIDATE_ALL} 2026-01-01")
    assert cli(f"validate --config models {flags}").code == 2
    assert get_junit_totals() == (1, 0) and read_gauges("metrics.prom")["rocaudit_failed", "a"] == 1
    assert get_portfolio_row("a")["failed"]


def test_failure_of_a_model_without_name_reaches_its_default_name(cli):
    make_daily_frame(1).write_parquet("cards.parquet")
    command = f"validate cards.parquet --label y --score s --no-pdf {EXPORT_FLAGS}"
    cli(command)
    Path("cards.parquet").unlink()
    assert cli(command).code == 2
    assert read_gauges("metrics.prom")["rocaudit_failed", "cards"] == 1 and get_portfolio_row("cards")["failed"]


def test_repeated_range_keeps_the_last_dates_breach(cli):
    write_model_config("a", [1, 2], broken=[2])
    command = f"{VALIDATE_ALL} 2026-01-01..2026-01-02 {EXPORT_FLAGS}"
    first, repeated = cli(command), cli(command)
    assert (first.code, repeated.code) == (3, 3)
    assert parse_json_lines(repeated) == parse_json_lines(first)[1:]
    assert get_junit_totals() == (0, 1) and read_gauges("metrics.prom")["rocaudit_breached", "a"] == 1
    assert [outcome.breached for outcome in rocaudit.validate_all(config="models", as_of="2026-01-01..2026-01-02")] == [
        True
    ]


def test_rerun_of_an_earlier_date_keeps_the_breach_gauge(cli):
    write_model_config("a", [1, 2], broken=[2], extra_toml=EXPORT_KEYS)
    cli(f"{VALIDATE_ALL} 2026-01-02")
    assert cli(f"{VALIDATE_ALL} 2026-01-01").code == 0
    assert read_gauges("metrics.prom")["rocaudit_breached", "a"] == 1


def test_range_does_not_skip_a_date_that_only_another_series_has(cli):
    write_model_config("a", [1, 2])
    cli(f"{VALIDATE_ALL} 2026-01-01..2026-01-02")
    assert [
        outcome["light"] for outcome in parse_json_lines(cli(f"{VALIDATE_ALL} 2026-01-01..2026-01-02 --score w"))
    ] == [
        "red",
        "red",
    ]


@pytest.mark.parametrize(("day", "table"), [(1, "auc.parquet"), (2, "findings.parquet"), (2, "gains.csv")])
def test_range_recomputes_a_date_whose_table_is_damaged_at_the_same_size(cli, day, table):
    write_model_config("a", [1, 2])
    command = f"{VALIDATE_ALL} 2026-01-01..2026-01-02"
    cli(command)
    (file,) = Path("reports/a").glob(f"2026-01-0{day}_*/tables/{table}")
    file.write_bytes(file.read_bytes()[::-1])
    (recomputed,) = parse_json_lines(cli(command))
    assert recomputed["as_of"] == f"2026-01-0{day}" and rocaudit.verify(recomputed["run"]).is_empty()
    assert cli(command).out == ""


def test_junit_uses_only_the_attributes_of_jenkins_schema(cli):
    allowed_attributes = {
        "testsuites": {"name", "time", "tests", "failures", "errors"},
        "testsuite": {"name", "tests", "failures", "errors", "skipped"},
        "testcase": {"name", "classname"},
        "system-out": set(),
        **{tag: {"type", "message"} for tag in ("failure", "error", "skipped")},
    }
    write_model_config("a", [1], broken=[1])
    cli(f"{VALIDATE_ALL} 2026-01-01..2026-01-02 {EXPORT_FLAGS}")
    for element in ElementTree.parse("junit.xml").iter():
        assert element.attrib.keys() <= allowed_attributes[element.tag]


def find_files_with_secret():
    stored_files = (file for file in Path().rglob("*") if file.is_file() and file.parts[0] != "data")
    return [file for file in stored_files if SECRET.encode() in file.read_bytes()]


@pytest.mark.parametrize(
    ("flags", "expected_cause"),
    [
        ("--label y --score s --id email", "must be unique"),
        ("--label y --score t --outcomes data/outcomes.csv --on email", "must be unique"),
        ("--label email --score s", "--positive"),
        ("--label y --score email", "email"),
        ("--label y --score s --baseline data/no_header.csv", "there is no column"),
        ("--label y --score s --where email::INT>0", "refused"),
    ],
)
def test_row_value_in_an_error_reaches_only_standard_error(cli, flags, expected_cause):
    store_run(1)
    Path("data").mkdir()
    frame = make_daily_frame(1).with_columns(email=pl.lit(SECRET))
    frame.write_csv("data/scores.csv")
    frame.select("email", "y").write_csv("data/outcomes.csv")
    Path("data/no_header.csv").write_text(f"{SECRET},a,b\nx,1,0\n")
    result = cli(f"validate data/scores.csv {flags} --name m --no-pdf --format json {EXPORT_FLAGS}")
    assert result.code == 2 and SECRET in result.err
    assert SECRET not in result.out and expected_cause in parse_json_lines(result)[0]["error"]
    assert expected_cause in get_portfolio_row("m", report="committee", pdf=False)["error"]
    assert find_files_with_secret() == []


def test_duplicate_key_is_not_stored_on_any_engine(engine_source):
    store_run(1)
    frame = make_daily_frame(1).with_columns(email=pl.lit(SECRET))
    (outcome,) = rocaudit.validate_all(
        **engine_source(frame), **DEFAULT_COLUMNS, id="email", name="m", pdf=False, junit="junit.xml"
    )
    assert SECRET in outcome.text and "must be unique" in outcome.error
    assert SECRET not in outcome.error + Path("junit.xml").read_text() + get_portfolio_row("m")["error"]


def test_successful_run_stores_no_key_or_identifier():
    frame = make_daily_frame(1).with_columns(email=pl.format(SECRET + "{}", "id"))
    outcomes = frame.select("email", "y").tail(-5).vstack(pl.DataFrame({"email": [SECRET], "y": [1]}))
    options = {"on": "email", "id": "email", "feature": "*", "junit": "junit.xml", "pdf": False}
    rocaudit.validate(frame.drop("y"), outcomes=outcomes, **DEFAULT_COLUMNS, **options).write()
    shutil.unpack_archive(next(Path("reports").glob("*/latest/results.xlsx")), "workbook", "zip")
    assert find_files_with_secret() == []


def test_overview_omits_the_message_of_a_failure_stored_without_the_allowlist():
    store_run(1)
    Path("reports/.failures/m").mkdir(parents=True)
    record = {"as_of": "2026-01-02", "run_id": "20260102", "error": SECRET}
    Path("reports/.failures/m/2026-01-02.json").write_bytes(msgspec.json.encode(record))
    assert SECRET not in get_portfolio_row("m")["error"]

"""A registered package adds its table, light, finding and report section, with no edit elsewhere."""

import json
import pickle
from pathlib import Path

import polars as pl
import pytest

import rocaudit
from rocaudit.analyses import registry
from tests.support.frames import DEFAULT_COLUMNS, get_row, make_scored_frame
from tests.support.html_pages import Page

PACKAGE = "tests.analyses.prevalence"
TEMPLATE_DIRECTORY = Path(__file__).parent / "prevalence" / "templates"
OPTIONS = {**DEFAULT_COLUMNS, "by": "g", "name": "m", "pdf": False, "report": {"templates": TEMPLATE_DIRECTORY}}
FRAME = make_scored_frame(3000, rate=0.4)


@pytest.fixture
def registered_package(monkeypatch):
    # It is first, and so precedes the analysis that produces the table it requires.
    monkeypatch.setattr(registry, "PACKAGES", (PACKAGE, *registry.PACKAGES))


def get_lights(result):
    return dict(result.lights.filter(measure="prevalence").select("segment", "light").rows())


def test_registered_analysis_adds_table_light_finding_and_section(registered_package):
    result = rocaudit.validate(FRAME, **OPTIONS)
    assert list(result.tables)[:3] == ["findings", "prevalence", "auc"]
    assert get_row(result.prevalence, segment="west")["rate"] == pytest.approx(FRAME.filter(g="west")["y"].mean())
    assert get_lights(result) == dict.fromkeys([None, "north", "south", "west"], "amber")
    finding = get_row(result.findings, by=None)["finding"]
    assert f"{FRAME['y'].mean():.1%} of the cases are positive" in finding
    assert result.light == "amber"
    assert f"{FRAME['y'].mean():.1%} of the cases" in Page.from_result(result).get_text("prevalence")


def test_policy_and_overrides_set_thresholds_of_registered_check(registered_package):
    overrides = [
        {"by": "g", "segment": "west", "prevalence": {"amber": 0.1, "red": 0.2}},
        {"by": "g", "segment": "south", "prevalence": False},
    ]
    result = rocaudit.validate(
        FRAME, **OPTIONS, policy={"prevalence": {"amber": 0.6, "red": 0.7}, "override": overrides}
    )
    assert get_lights(result) == {None: "green", "north": "green", "west": "red"}
    assert rocaudit.verify(result.write(), recompute=True, source=FRAME).is_empty()
    assert pickle.loads(pickle.dumps(result.settings.policy)) == result.settings.policy


def test_config_file_disables_registered_check(registered_package):
    Path("model.toml").write_text("[policy]\nprevalence = false\n")
    result = rocaudit.validate(FRAME, **OPTIONS, config="model.toml")
    assert get_lights(result) == {}
    assert "Share of positives" in dict(result.unasked)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({"prevalense": False}, 'Did you mean "prevalence"'),
        ({"prevalence": True}, "thresholds"),
        ({"prevalence": {"amber": 0.5, "red": 0.1}}, "amber <= red"),
    ],
)
def test_invalid_policy_for_registered_check_raises_input_error(registered_package, policy, message):
    with pytest.raises(rocaudit.InputError, match=message):
        rocaudit.validate(FRAME, **OPTIONS, policy=policy)


def test_registering_a_check_adds_only_its_key_to_stored_policy(request):
    def write_run(as_of):
        result = rocaudit.validate(FRAME, **OPTIONS, as_of=as_of)
        return result, json.loads((result.write() / "manifest.json").read_text())["settings"]["policy"]

    _, policy_before = write_run("2026-01-01")
    request.getfixturevalue("registered_package")
    result, policy_after = write_run("2026-01-02")
    assert policy_after == policy_before | {"prevalence": {"amber": 0.3, "red": 0.5}}
    assert result.past.changes == ()


def test_registered_table_is_suppressed_in_small_segments(registered_package):
    frame = FRAME.with_columns(g=pl.when(pl.col("id") < 3).then(pl.lit("small")).otherwise("g"))
    assert get_row(rocaudit.validate(frame, **OPTIONS).prevalence, segment="small")["rate"] is None


def test_each_table_has_one_producer():
    names = [schema.name for analysis in registry.list_analyses() for schema in analysis.produces]
    assert len(names) == len(set(names))

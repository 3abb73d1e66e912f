"""The run context and the derived settings follow from user input, and survive a manifest."""

from pathlib import Path

import pytest

from rocaudit.config.loader import load_settings
from rocaudit.config.run_context import RunContext
from rocaudit.run_store.settings_serialization import restore_run_context, restore_settings, serialize_settings

CONFIG = """
name = "m"
source = "scores.csv"
baseline = "development.csv"
label = "y"
score = ["s", "T"]
feature = "*"
"""


@pytest.fixture
def config_file():
    path = Path("models/m.toml")
    path.parent.mkdir()
    path.write_text(CONFIG)
    return str(path)


def test_only_uris_from_the_config_file_are_relative_to_it(config_file):
    context = RunContext.from_settings(load_settings("validate", {"config": config_file, "source": "today.csv"}))
    assert (context.source_directory, context.baseline_directory) == ("", "models")


def test_context_is_restored_from_serialized_settings_with_absolute_directories(config_file):
    settings = load_settings("validate", {"config": config_file, "source": "today.csv", "score": "s"})
    assert restore_run_context(serialize_settings(settings), settings.date) == RunContext(
        as_of=settings.date,
        source_directory=str(Path.cwd()),
        baseline_directory=str(Path.cwd() / "models"),
        outcomes_directory=str(Path.cwd() / "models"),
        reserved_columns=("s", "t"),
    )


@pytest.mark.parametrize(
    ("scores", "probabilities", "expected"),
    [(["s"], [], None), (["s", "p"], ["P"], None), (["s"], ["s", "p", "q"], "p"), (None, ["p"], "p")],
)
def test_mapped_pd_is_the_first_probability_that_is_not_a_score(scores, probabilities, expected):
    arguments = {"source": "scores.csv", "label": "y", "score": scores, "probability": probabilities}
    settings = load_settings("validate", arguments)
    serialized = serialize_settings(settings)
    assert settings.mapped_pd == serialized["mapped_pd"] == restore_settings(serialized).mapped_pd == expected

"""Prometheus text exposition of each model's latest outcome."""

import calendar
from collections import defaultdict
from collections.abc import Iterator, Sequence

from rocaudit.checks.lights import LIGHTS_BY_URGENCY
from rocaudit.results.outcome import Outcome

_HELP = {
    "failed": "1 if the run failed, and so gave no light.",
    "breached": "1 if the policy is breached.",
    "light": "1 for the model's light, and 0 for the others.",
    "findings": "Open findings, by light.",
    "new_findings": "Findings that the run before did not have.",
    "as_of_timestamp_seconds": "The date of the data, at midnight UTC.",
    "written_timestamp_seconds": "When this file was written.",
}

type _Sample = tuple[str, dict[str, str], float]  # metric name, labels other than `model`, and value


def render_prometheus(outcomes: Sequence[Outcome], timestamp: float) -> bytes:
    """Return the exposition text. A series must be unique, so among `outcomes` with one name a failure or breach
    wins.
    """
    newest: dict[str, Outcome] = {}
    for outcome in outcomes:
        name = outcome.name or ""
        newest[name] = max(
            outcome, newest.get(name, outcome), key=lambda candidate: (bool(candidate.error), candidate.breached)
        )
    families = defaultdict(list)
    for model, outcome in newest.items():
        for metric, labels, value in _iterate_samples(outcome, timestamp):
            label_text = ",".join(f'{key}="{_escape_label(text)}"' for key, text in ({"model": model} | labels).items())
            families[metric].append(f"rocaudit_{metric}{{{label_text}}} {value!r}")
    lines = []
    for metric, samples in families.items():
        help_text = _HELP.get(metric, f"The whole table's {metric}.")
        lines += [f"# HELP rocaudit_{metric} {help_text}", f"# TYPE rocaudit_{metric} gauge", *samples]
    return "".join(f"{line}\n" for line in lines).encode()


def _iterate_samples(outcome: Outcome, timestamp: float) -> Iterator[_Sample]:
    yield "failed", {}, int(outcome.error is not None)
    yield "written_timestamp_seconds", {}, int(timestamp)
    if outcome.error or not outcome.as_of:
        return
    yield "as_of_timestamp_seconds", {}, calendar.timegm(outcome.as_of.timetuple())
    yield "breached", {}, int(outcome.breached)
    lights = [finding["light"] for finding in outcome.findings]
    for light in LIGHTS_BY_URGENCY:
        yield "light", {"light": light}, int(outcome.light == light)
        if light != "green":
            yield "findings", {"light": light}, lights.count(light)
    yield "new_findings", {}, [finding["state"] for finding in outcome.findings].count("new")
    for score, metrics in outcome.figures.items():
        for name, value in metrics.items():
            yield name, {"score": score}, value


def _escape_label(label: str) -> str:
    return label.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")

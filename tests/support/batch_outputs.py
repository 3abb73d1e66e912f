"""The batch `validate` command, and a parser for its Prometheus file."""

from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

VALIDATE_ALL = "validate --config models --format json --as-of"


def read_gauges(file):
    """Return each gauge's value, keyed by its name and label values."""
    families = text_string_to_metric_families(Path(file).read_text())
    return {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}

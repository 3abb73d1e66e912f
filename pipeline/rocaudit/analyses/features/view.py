"""The features in the report, and the drifted feature that the summary gives as a cause."""

from functools import cached_property

import polars as pl

from rocaudit import formatting
from rocaudit.checks.lights import IS_FINDING, LIGHTS, SEVERITY
from rocaudit.report.analysis_view import AnalysisView
from rocaudit.results.columns import IS_OVERALL
from rocaudit.results.result import CheckMetadata, Result


class FeaturesView:
    """The templates' `view.inputs`. Templates depend on the public names."""

    LISTED, DRAWN = 40, 4

    def __init__(self, result: Result) -> None:
        self._result = result
        self._lights = result.tables["lights"].filter(pl.col("measure").str.starts_with("feature_"))

    def _add_lights(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Add each row's worst `light`, and sort by severity, then drift, then information value."""
        severity = pl.when(IS_FINDING).then(SEVERITY).otherwise(len(LIGHTS))
        worst = pl.col("light").sort_by(severity, "measure", descending=[False, True]).first()
        lights = self._lights.group_by("by", "segment", feature="subject").agg(worst)
        rows = rows.join(lights, ["by", "segment", "feature"], "left", nulls_equal=True, maintain_order="left")
        return rows.sort(severity, -pl.col("drift"), -pl.col("iv"), nulls_last=True, maintain_order=True)

    @cached_property
    def ranked(self) -> pl.DataFrame:
        return self._add_lights(self._result.rows("features"))

    def places(self, feature: str) -> list[str]:
        """Return the segments in which the light of `feature` is amber or red."""
        findings = self._lights.filter(~IS_OVERALL, IS_FINDING, subject=feature)
        return [formatting.format_scope(row) for row in findings.to_dicts()]

    @property
    def drawn(self) -> list[str]:
        """The features to chart: those with a finding, at least two and at most `DRAWN`."""
        finding_count = self.ranked.filter(IS_FINDING).height
        return self.ranked["feature"].head(min(max(finding_count, 2), self.DRAWN)).to_list()

    def bands(self, feature: str) -> pl.DataFrame:
        return self._result.rows("feature_bands").filter(feature=feature)


def format_cause(result: Result) -> str | None:
    """Return a sentence on the feature with the worst overall finding of drift or lost power, or None."""
    findings = result.tables["findings"].filter(IS_OVERALL, pl.col("measure").is_in(["feature_psi", "feature_power"]))
    if not findings.height:
        return None
    worst = findings.row(0, named=True)
    row = result.rows("features").filter(feature=worst["subject"]).row(0, named=True)
    current_share = formatting.format_percent(row["moved_share"], 0)
    baseline_share = formatting.format_percent(row["moved_share_baseline"], 0)
    shares = f"{current_share} of {result.settings.report.cases}, against {baseline_share} at the baseline"
    if worst["measure"] == "feature_power":
        change = f"has lost {formatting.format_percent(row['gini_drop'], 0)} of its Gini"
    elif row["moved"] == formatting.MISSING_SEGMENT:
        change = f"is missing in {shares}"
    else:
        change = f"has moved: its bin {formatting.truncate_text(row['moved'], 40)} holds {shares}"
    other_count = findings["subject"].n_unique() - 1
    suffixes = {0: "", 1: ", and one more input has a finding"}
    suffix = suffixes.get(other_count, f", and {other_count:,} more inputs have findings")
    return f"The input {formatting.truncate_text(row['feature'], 60)} {change}{suffix}."


def format_concern(check: CheckMetadata, light: formatting.Row) -> str | None:
    """Label a feature's light. A feature that drifts in every segment has only one finding, in its own section."""
    return f"Input {formatting.truncate_text(light['subject'], 20)}" if check.section == "inputs" else None


VIEW = AnalysisView(
    report_attributes={"inputs": property(lambda view: FeaturesView(view.result))},
    format_cause=format_cause,
    format_concern=format_concern,
)

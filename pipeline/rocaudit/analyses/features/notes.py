"""Feature information outside the feature tables: the skipped columns, and the features that drifted most."""

import polars as pl

from rocaudit.config.names import normalize_name
from rocaudit.dataset.baseline import Baseline
from rocaudit.dataset.feature_selection import is_requested_feature
from rocaudit.dataset.loader import Dataset
from rocaudit.errors import format_list
from rocaudit.results.columns import IS_OVERALL
from rocaudit.runtime.logging import log

# A column that is only in a baseline sample may be its outcome. A column that a stored run counted was a feature.
GONE_REASON, BASELINE_ONLY_REASON = "the baseline run had it, and it has gone", "only the baseline has it"
_MAX_NAMED_FEATURES = 3
_MIN_PSI = 0.01
_SIGNIFICANCE_LEVEL = 0.01  # after Bonferroni adjustment for the number of features


def build_skipped_rows(dataset: Dataset, baseline: Baseline | None) -> pl.DataFrame:
    """Return the columns that --feature requests but that are not counted, each with the reason."""
    reasons = dict(dataset.plan.selection.skipped)
    if baseline and "feature_counts" in baseline.tables:
        for name in baseline.tables["feature_counts"]["feature"].unique(maintain_order=True):
            if is_requested_feature(name, dataset.settings, dataset.run_context) and not dataset.source.has_column(
                name
            ):
                reasons[name] = BASELINE_ONLY_REASON if baseline.sample else GONE_REASON
    return pl.DataFrame(list(reasons.items()), {"feature": pl.String, "reason": pl.String}, orient="row")


def group_by_reason(skipped: pl.DataFrame) -> dict[str, list[str]]:
    return dict(skipped.group_by("reason", maintain_order=True).agg("feature").rows())


def warn_new_features(dataset: Dataset, baseline: Baseline | None) -> None:
    """Log a warning that names the features for which `baseline` has no counts."""
    counts = baseline.tables.get("feature_counts") if baseline else None
    baseline_names = [] if counts is None else counts.filter(IS_OVERALL)["feature"].unique().to_list()
    known_names = set(map(normalize_name, baseline_names))
    new_names = [feature.name for feature in dataset.features if normalize_name(feature.name) not in known_names]
    if dataset.settings.has_baseline and new_names:
        log.warning("The baseline does not have the feature %s", format_list(new_names))


def warn_skipped_features(dataset: Dataset, baseline: Baseline | None) -> None:
    for reason, names in group_by_reason(build_skipped_rows(dataset, baseline)).items():
        log.warning("Skipped as a feature: %s (%s)", format_list(names, 50), reason)


def summarize_drifted_features(features: pl.DataFrame) -> pl.DataFrame:
    """Return `inputs_moved` by segment: the features with the largest significant drift, as "bureau (PSI 0.31)"."""
    is_significant = pl.col("drift_p") * pl.len().over("by", "segment") < _SIGNIFICANCE_LEVEL
    drifted = features.filter(is_significant, pl.col("drift") >= _MIN_PSI)
    drifted = drifted.sort(pl.col("drift").round(9), descending=True, maintain_order=True)
    labels = [f"{name} (PSI {psi:.2f})" for name, psi in drifted.select("feature", "drift").rows()]
    drifted = drifted.with_columns(text=pl.Series(labels, dtype=pl.String))
    return drifted.group_by("by", "segment").agg(inputs_moved=pl.col("text").head(_MAX_NAMED_FEATURES).str.join(", "))

"""Checks on features: drift, which needs no outcome, loss of predictive power, and removal."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from rocaudit import formatting
from rocaudit.analyses.features import notes
from rocaudit.analyses.features.binning import MISSING_BAND, UNSEEN_BAND
from rocaudit.checks import finding_text
from rocaudit.checks.check import STABILITY, Check
from rocaudit.checks.evaluator import CheckEvaluator
from rocaudit.config.settings import Settings
from rocaudit.errors import quote_value
from rocaudit.results.columns import IS_OVERALL

# With hundreds of features, some always exceed a threshold in a small segment. Flag them as `watch` only if the
# adjusted p-value is below this.
_MAX_WATCHED_P = 0.5


def _create_evaluator(tables: Mapping[str, pl.DataFrame], settings: Settings) -> CheckEvaluator:
    compared = tables["features"].filter(pl.col("drift").is_not_null())
    return CheckEvaluator(compared.with_columns(subject="feature"), settings.policy)


def _evaluate_drift(tables: Mapping[str, pl.DataFrame], settings: Settings) -> pl.DataFrame:
    evaluator = _create_evaluator(tables, settings)
    lights = evaluator.evaluate_thresholds(
        "feature_psi",
        evaluator["drift"],
        p_values=evaluator.adjust_p_values(evaluator["drift_p"]),
        can_pass=evaluator.has_min_sample_size,
    )
    return lights.with_columns(pl.col("watch") & (pl.col("p_adjusted") < _MAX_WATCHED_P))


def _format_drift_finding(row: formatting.Row, settings: Settings) -> str:
    current_share, baseline_share = (
        formatting.format_percent(row["moved_share"]),
        formatting.format_percent(row["moved_share_baseline"]),
    )
    share = f"{current_share} of {settings.report.cases}, against {baseline_share} at the baseline"
    if row["moved"] == MISSING_BAND:
        change = f"is missing in {share}"
    elif row["moved"] == UNSEEN_BAND:
        examples = f", such as {formatting.truncate_text(row['unseen'], 80)}" if row["unseen"] else ""
        change = f"has values that were unseen at the baseline{examples}, in {current_share} of {settings.report.cases}"
    else:
        change = f"has moved most in the bin {quote_value(row['moved'])}, which holds {share}"
    prefix = "Apart from the passing of time, its" if row["kind"] == "date" else "Its"
    size = f"{prefix} PSI is {formatting.format_number(row['value'])}, {finding_text.format_upper_breach(row)}"
    return f"the input {formatting.truncate_text(row['feature'])} {change}. {size}"


def _evaluate_power(tables: Mapping[str, pl.DataFrame], settings: Settings) -> pl.DataFrame:
    """Evaluate the Gini drop of the features whose drift is below red. The others already have a finding."""
    evaluator = _create_evaluator(tables, settings).filter_rows(IS_OVERALL, pl.col("gini_drop").is_not_null())
    evaluator = evaluator.filter_rows(
        pl.lit(pl.Series(~(evaluator["drift"] >= evaluator.get_setting("feature_psi", "red"))))
    )
    can_pass = evaluator.has_min_sample_size & (
        np.minimum(evaluator["n_pos"], evaluator["n"] - evaluator["n_pos"]) >= settings.min_class
    )
    return evaluator.evaluate_thresholds(
        "feature_power",
        evaluator["gini_drop"],
        p_values=evaluator.adjust_p_values(evaluator["gini_drop_p"]),
        can_pass=can_pass,
    )


def _format_power_finding(row: formatting.Row, settings: Settings) -> str:
    return (
        f"the input {formatting.truncate_text(row['feature'])} has lost {formatting.format_percent(row['value'])} "
        f"of its Gini, {finding_text.format_upper_breach(row, formatting.format_level)}. "
        "With its bins in the baseline's order its AUC is "
        f"{formatting.format_number(row['auc_as_before'])}, from {formatting.format_number(row['auc_baseline'])}"
    )


def _evaluate_removal(tables: Mapping[str, pl.DataFrame], settings: Settings) -> pl.DataFrame:
    removed = tables["features_skipped"].filter(reason=notes.GONE_REASON)
    null_key = pl.lit(None, pl.String)
    evaluator = CheckEvaluator(
        removed.with_columns(score=pl.lit(settings.score[0]), by=null_key, segment=null_key, subject="feature"),
        settings.policy,
    )
    return evaluator.assign_lights(is_amber=np.ones(removed.height, bool), can_pass=False, value=np.nan)


def _format_removal_finding(row: formatting.Row, settings: Settings) -> str:
    return (
        f"the input {formatting.truncate_text(row['feature'])} was in the baseline run, and is no longer in the table"
    )


CHECKS = (
    Check(
        name="feature_psi",
        title="PSI of an input",
        question=STABILITY,
        rule="Over its bins, missing and unseen values included, and tested against no change. A date may move on.",
        table="features",
        evaluate=_evaluate_drift,
        format_finding=_format_drift_finding,
        cause="A broken feed, a changed definition or a new intake usually does this.",
        rank=8,
        once_for_subject=True,
    ),
    Check(
        name="feature_power",
        title="Gini drop of an input",
        question=STABILITY,
        rule="For the whole table, of an input whose information value was 0.1 or more, tested against no change.",
        table="features",
        evaluate=_evaluate_power,
        format_finding=_format_power_finding,
        cause="Values that are joined to the wrong cases, or are stale, look like this.",
        format_value=formatting.format_percent,
        rank=9,
    ),
    Check(
        name="feature_gone",
        title="An input that has gone",
        question=STABILITY,
        rule="Amber where a pattern matched a column in the baseline run, and the table now lacks it.",
        table="features_skipped",
        evaluate=_evaluate_removal,
        format_finding=_format_removal_finding,
        cause="A renamed or dropped column does this.",
        rank=9,
    ),
)

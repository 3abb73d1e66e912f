"""An example analysis: the share of positives in each segment, with a ceiling."""

import numpy as np
import polars as pl

from rocaudit.analyses.base import Analysis
from rocaudit.analyses.discrimination.schemas import AUC
from rocaudit.checks.check import DATA, Check
from rocaudit.checks.evaluator import CheckEvaluator
from rocaudit.config.policy import Ceiling
from rocaudit.results.columns import KEY_COLUMNS
from tests.analyses.prevalence.schemas import PREVALENCE


def build_tables(binned, context):
    return {"prevalence": context.tables["auc"].select(*KEY_COLUMNS, rate=pl.col("n_pos") / pl.col("n"))}


def evaluate_prevalence(tables, settings):
    rows = CheckEvaluator.from_champion(tables, "prevalence", settings)
    # With no statistical test, the light depends on the rate alone.
    return rows.evaluate_thresholds("prevalence", rows["rate"], p_values=np.nan, needs_evidence=False, can_pass=True)


CHECK = Check(
    name="prevalence",
    title="Share of positives",
    question=DATA,
    rule="The share of positives in each segment, against a ceiling.",
    table="prevalence",
    evaluate=evaluate_prevalence,
    format_finding=lambda row, settings: f"{row['value']:.1%} of the cases are positive",
    default_thresholds=Ceiling(amber=0.3, red=0.5),
)

ANALYSES = (
    Analysis(
        title="Prevalence",
        needs_outcome=True,
        requires=(AUC,),
        produces=(PREVALENCE,),
        build_breakdown_tables=build_tables,
        checks=(CHECK,),
        section="prevalence",
    ),
)

"""Validate scoring models: AUC, calibration and stability for each segment, with audit reports."""

from rocaudit import calc
from rocaudit.api.functions import (
    auc,
    backtest,
    calibration,
    compare,
    demo,
    features,
    history,
    init,
    migration,
    multiclass,
    portfolio,
    roc,
    simulate,
    slices,
    stability,
    validate,
    validate_all,
    verify,
)
from rocaudit.errors import InputError, RocauditError, RunError
from rocaudit.results.outcome import Outcome

# These modules load the numeric libraries.
lazy from rocaudit.commands.simulate import Study
lazy from rocaudit.commands.validate import Validation

__all__ = [
    "InputError",
    "Outcome",
    "RocauditError",
    "RunError",
    "Study",
    "Validation",
    "auc",
    "backtest",
    "calc",
    "calibration",
    "compare",
    "demo",
    "features",
    "history",
    "init",
    "migration",
    "multiclass",
    "portfolio",
    "roc",
    "simulate",
    "slices",
    "stability",
    "validate",
    "validate_all",
    "verify",
]

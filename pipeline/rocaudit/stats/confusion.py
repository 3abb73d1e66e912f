"""The rates of a confusion matrix."""

from rocaudit.engines.aggregates import Array, divide_or_nan


def compute_confusion_rates(tp: Array, fp: Array, tn: Array, fn: Array) -> dict[str, Array]:
    """Return the rates by column name, from the true and false positives and negatives."""
    pos, neg = tp + fn, fp + tn
    precision = divide_or_nan(tp, tp + fp)
    return {
        "tpr": divide_or_nan(tp, pos),
        "fpr": divide_or_nan(fp, neg),
        "specificity": divide_or_nan(tn, neg),
        "precision": precision,
        "npv": divide_or_nan(tn, tn + fn),
        "f1": divide_or_nan(2 * tp, 2 * tp + fp + fn),
        "accuracy": divide_or_nan(tp + tn, pos + neg),
        "error_rate": divide_or_nan(fp + fn, pos + neg),
        "lift": divide_or_nan(precision * (pos + neg), pos),
        "flagged": divide_or_nan(tp + fp, pos + neg),
    }

"""Real scored data, against values from R's pROC, scikit-learn and SciPy. The reference directory is not in the
project.
"""

import csv
from collections import defaultdict
from functools import cache

import polars as pl
import pytest
from pytest import approx

import rocaudit

AUC = {
    name: name
    for name in (
        "n_pos",
        "n_neg",
        "rank_sum",
        "u",
        "auc",
        "gini",
        "ks",
        "average_precision",
        "se_hanley_mcneil",
        "pauc_mcclish",
    )
}
AUC |= {
    "n_missing": "n_missing",
    "se_delong": "se",
    "ci_delong_low": "ci_low",
    "ci_delong_high": "ci_high",
    "pauc_raw": "pauc",
}
AUC |= {"mwu_p": "p_value", "mwu_p_exact": "p_value"}
PAIRED = {
    "paired_n": "n",
    "paired_auc_diff": "difference",
    "paired_se": "se",
    "delong_paired_z": "z",
    "delong_paired_p": "p_value",
}
CALIBRATION = {
    name: name
    for name in (
        "mean_pd",
        "jeffreys_p",
        "binomial_p",
        "brier",
        "spiegelhalter_z",
        "spiegelhalter_p",
        "hl_chi2",
        "hl_groups",
    )
}
CALIBRATION |= {"hl_p_df_g": "hl_p"}
YOUDEN = {
    f"youden_{name}{end}": column
    for name, column in (("sensitivity", "tpr"), ("specificity", "specificity"))
    for end in ("", "_strictest")
}
# Each metric's command, extra options and result column.
METRICS = {
    **{metric: ("auc", {"interval": "wald", "max_fpr": 0.1}, column) for metric, column in AUC.items()},
    **{metric: ("compare", {}, column) for metric, column in PAIRED.items()},
    **{metric: ("calibration", {}, column) for metric, column in CALIBRATION.items()},
    **{metric: ("roc", {"best": True}, column) for metric, column in YOUDEN.items()},
    **{
        f"clustered_paired_{name}": ("compare", {"cluster": "cluster"}, column)
        for name, column in (("se", "se"), ("z", "z"), ("p", "p_value"))
    },
    "weighted_auc": ("auc", {"weight": "weight"}, "auc"),
    "se_clustered": ("auc", {"cluster": "cluster"}, "se"),
    "delong_unpaired_z": ("compare", {}, "z"),
    "delong_unpaired_p_normal": ("compare", {}, "p_value"),
}
MEANS = {"auc_ovr_macro": "macro", "auc_ovr_weighted": "weighted", "auc_hand_till": "hand-till"}
FILES = (
    "asah",
    "german_credit",
    "taiwan_default",
    "hanley_mcneil_grades",
    "hanley_mcneil_rows",
    "obuchowski_mra",
)


def read_expected_values(reference, file):
    with (reference / "expected.csv").open() as stream:
        return [record for record in csv.DictReader(stream) if record["file"] == file]


def build_request(record, lower_is_positive):
    """Return the call that computes the reference value in `record`, and the row key and column of its result."""
    command, extra, column = METRICS[record["metric"]]
    keys, segment = (
        record["by"].split("|") if record["by"] else [],
        record["segment"].replace("(missing)", "").split("|"),
    )
    options = (
        {"label": record["label"], "positive": record["positive"]}
        if record["positive"]
        else {"pos_count": "n_abnormal", "neg_count": "n_normal"}
    )
    scores, grade = [record["score"]], None
    if "grade" in keys:
        command, extra, grade = "calibration", {}, segment.pop()
        keys.pop()
    if command == "calibration" and record["score"] == "grade_pd":
        options["grade"] = "grade"
    if record["versus"].startswith("segment:"):
        options["between"] = (record["segment"], record["versus"].removeprefix("segment:"))
    elif record["versus"]:
        scores.append(record["versus"])
    options |= {
        "score": tuple(scores),
        "lower_is_positive": tuple(lower_is_positive & set(scores)),
        "missing": "drop",
        **extra,
    }
    options |= {"by": ",".join(keys), "overall": False} if keys else {}
    return (command, tuple(options.items())), ("|".join(segment) or None if keys else None, grade), column


@pytest.mark.parametrize("file", FILES)
def test_metrics_match_reference_values(reference, engine_source, engine, file):
    if engine == "spark" and file in ("german_credit", "taiwan_default"):
        records = [
            record for record in read_expected_values(reference, f"{file}.csv") if record["by"] in ("", "grade")
        ]  # a subset, to save time
    else:
        records = read_expected_values(reference, f"{file}.csv")
    path = reference / f"{file}.csv"
    source = (
        {"source": path, "engine": engine}
        if engine in ("polars", "duckdb")
        else engine_source(pl.read_csv(path, infer_schema_length=None))
    )
    lower_is_positive = {record["score"] for record in records if record["higher_means"] == "negative"}
    exact_p_keys = {
        (record["score"], record["by"], record["segment"]) for record in records if record["metric"] == "mwu_p_exact"
    }

    @cache
    def compute_rows(command, options):
        table = getattr(rocaudit, command)(**source, **dict(options))
        return {(row["segment"], row.get("grade")): row for row in table.to_dicts()}

    mismatches, checked_count = defaultdict(list), 0
    for record in records:
        if record["metric"] in METRICS and not (
            record["metric"] == "mwu_p" and (record["score"], record["by"], record["segment"]) in exact_p_keys
        ):
            call, key, column = build_request(record, lower_is_positive)
            actual, checked_count = compute_rows(*call)[key][column], checked_count + 1
            if actual != approx(
                float(record["value"]), rel=1e-9, abs=1e-300 if column.endswith(("_p", "p_value")) else 1e-9
            ):
                mismatches[record["metric"]].append((record["score"], record["segment"], record["value"], actual))
    assert checked_count > 10
    assert not mismatches


@pytest.mark.parametrize(("file", "class_count"), [("wine_multiclass.csv", 3), ("digits_multiclass.csv", 10)])
def test_multiclass_aucs_match_reference_values(reference, local_engine, file, class_count):
    table = rocaudit.multiclass(
        reference / file,
        label="label",
        class_score={class_index: f"p_{class_index}" for class_index in range(class_count)},
        **local_engine,
    )
    for record in read_expected_values(reference, file):
        if record["metric"] in MEANS:
            assert table.filter(method=MEANS[record["metric"]])["auc"].item() == approx(
                float(record["value"]), abs=1e-9
            )
        elif record["metric"] == "auc":
            assert table.filter(method="one-vs-rest", score=record["score"])["auc"].item() == approx(
                float(record["value"]), abs=1e-9
            )


def test_power_matches_reference_values(reference):
    expected = {
        record["metric"]: float(record["value"]) for record in read_expected_values(reference, "power_cases.csv")
    }
    power = rocaudit.calc.power
    assert power(auc=0.73, n_pos=41, n_neg=72)["power"].item() == approx(expected["power"], abs=1e-9)
    sizes = power(auc=0.7, power=0.9, neg_per_pos=19).select("n_pos", "n_neg").row(0)
    assert sizes == approx((expected["power_n_pos"], expected["power_n_neg"]), rel=1e-9)
    assert power(n_pos=30, n_neg=970, power=0.8)["auc"].item() == approx(expected["power_auc_exact_root"], abs=1e-9)


def test_error_rate_moments_match_reference_values(reference):
    table = pl.read_csv(reference / "error_rate_expected.csv", infer_schema=False)
    for record in table.filter(pl.col("quantity").is_in(["mean", "variance"]), table="moments").to_dicts():
        positive_count, negative_count, error_count = (int(part[2:]) for part in record["case"].split(";"))
        actual = rocaudit.calc.error_rate(positive_count, negative_count, error_count)[
            "expected_auc" if record["quantity"] == "mean" else "variance"
        ].item()
        assert actual == approx(float(record["value"]), abs=float(record["tolerance"]))

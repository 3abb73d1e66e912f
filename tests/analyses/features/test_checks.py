"""Lights and findings for features and weak slices."""

import datetime

import polars as pl
import pytest

import rocaudit
from tests.support.frames import SAMPLE, assert_frames_close, get_row
from tests.support.insurance_frames import YOUNG_AT_DEALERS, SliceScenario, make_insurance_frame

UNLABELLED = {"score": "score", "feature": "*"}
LABELLED = {"label": "claimed", **UNLABELLED}
BASELINE, CURRENT = (make_insurance_frame(12_000, SliceScenario(), seed) for seed in (0, 1))
EVERY_THIRD = pl.int_range(pl.len()) % 3 == 0


def compute_findings(current, baseline=BASELINE, **options):
    return rocaudit.validate(current, baseline=baseline, **(LABELLED | options)).findings


def test_broken_feature_is_single_finding_without_outcome():
    broken = CURRENT.drop("claimed").with_columns(mileage=pl.when(~EVERY_THIRD).then("mileage"))
    result = rocaudit.validate(broken, baseline=BASELINE, by="seller", **UNLABELLED)
    assert result.light == "red"
    (finding,) = result.findings["finding"]
    assert "mileage is missing in 33.3% of cases, against 0.0%" in finding
    assert result.lights.filter(subject="mileage")["light"].to_list() == ["red"] * 4


def test_hundreds_of_stable_features_stay_green():
    current, baseline = (
        make_insurance_frame(3000, SliceScenario(), seed, noise_feature_count=200).drop("claimed") for seed in (2, 3)
    )
    result = rocaudit.validate(current, baseline=baseline, by="county", **UNLABELLED)
    assert (result.light, result.findings.height) == ("green", 0)


def test_feature_broken_in_one_small_segment_is_red():
    renamed = CURRENT.with_columns(
        fuel=pl.when(pl.col("county") == "county 4", EVERY_THIRD).then(pl.lit("LPG")).otherwise("fuel")
    )
    finding = get_row(compute_findings(renamed, by="county"), segment="county 4")
    assert (finding["subject"], finding["light"]) == ("fuel", "red")
    assert "such as LPG" in finding["finding"]


def test_shuffled_feature_is_power_finding():
    shuffled = CURRENT.with_columns(pl.col("claims_score").shuffle(0))
    assert compute_findings(shuffled).select("measure", "subject").row(0) == ("feature_power", "claims_score")


@pytest.mark.parametrize("date_expression", [pl.col("sold"), pl.col("sold").dt.to_string("%Y%m%d").cast(pl.Int64)])
def test_later_dates_are_not_drift_but_earlier_dates_are(date_expression):
    def add_sale_dates(frame, year, invalid_date=None):
        sold = pl.lit(datetime.date(year, 1, 1)) + pl.duration(days=pl.int_range(pl.len()) % 365)
        if invalid_date:
            sold = pl.when(EVERY_THIRD).then(invalid_date).otherwise(sold)
        return frame.with_columns(sold=sold).with_columns(date_expression)

    baseline = add_sale_dates(BASELINE, 2024)
    assert compute_findings(add_sale_dates(CURRENT, 2025), baseline).is_empty()
    assert "sold" not in compute_findings(add_sale_dates(CURRENT, 2024), baseline, by="sold:quarter")["subject"]
    assert compute_findings(add_sale_dates(CURRENT, 2025, datetime.date(1970, 1, 1)), baseline)[
        "subject"
    ].to_list() == ["sold"]


def test_stored_run_baseline_matches_sample_baseline():
    options = {"by": "seller", "bins": {"driver_age": [25, 40, 60]}, **LABELLED}
    run = rocaudit.validate(BASELINE, as_of="2025-01-01", **options).write("out", pdf=False)
    assert_frames_close(
        rocaudit.features(CURRENT, baseline=run, **options), rocaudit.features(CURRENT, baseline=BASELINE, **options)
    )
    with pytest.raises(rocaudit.InputError, match="other bins"):
        rocaudit.features(CURRENT, baseline=run, **(options | {"bins": {"driver_age": [30]}}))


def test_stored_run_contains_no_id_or_free_text():
    secret = pl.format("secret-{}", pl.int_range(pl.len()))
    current = CURRENT.with_columns(email=secret, fuel=pl.when(EVERY_THIRD).then(secret).otherwise("fuel"))
    result = rocaudit.validate(current, baseline=BASELINE, **LABELLED)
    assert result.findings["subject"][0] == "fuel"
    assert result.features_skipped["feature"].to_list() == ["email"]
    assert not any("secret-" in table.write_csv() for table in result.tables.values())
    assert "secret-" not in (result.write("out", pdf=False) / "report.html").read_text()


def test_rare_category_keeps_size_and_suppresses_outcome():
    frame = CURRENT.with_columns(fuel=pl.when(pl.int_range(pl.len()) == 0).then(pl.lit("steam")).otherwise("fuel"))
    result = rocaudit.validate(frame, **LABELLED)
    for rare in (get_row(result.feature_bands, band="steam"), get_row(result.feature_counts, category="steam")):
        assert (rare["n"], rare["n_pos"]) == (1, None)


def test_confirmed_slice_is_finding_on_first_report_page():
    result = rocaudit.validate(
        make_insurance_frame(30_000, SliceScenario(YOUNG_AT_DEALERS, 0), 0), baseline=BASELINE, **LABELLED
    )
    (rule,) = result.slices["rule"]
    assert get_row(result.findings, measure="slice_auc")["subject"] == rule
    assert "The score ranks poorly where seller" in repr(result)
    page = (result.write("out", pdf=False) / "report.html").read_text()
    assert page.index("The score ranks poorly where seller") < page.index('id="scope"') < page.index('id="slices"')


def test_auc_drop_finding_names_most_drifted_features():
    baseline, current = (
        make_insurance_frame(40_000, SliceScenario(), 0),
        make_insurance_frame(40_000, SliceScenario(narrowed=True), 1),
    )
    assert (
        rocaudit.stability(current, baseline=baseline, **LABELLED)["inputs_moved"]
        .item()
        .startswith("claims_score (PSI")
    )
    assert "moved most: claims_score" in get_row(compute_findings(current, baseline), measure="gini_drop")["finding"]


def test_demo_finds_injected_slice_and_drift():
    result = rocaudit.demo(pdf=False)
    assert "channel" not in result.settings.by
    assert result.slices["rule"][0] == "channel = 'Broker'"
    assert result.findings.filter(measure="feature_psi")["subject"].to_list() == ["income"]
    slice_auc = rocaudit.auc(
        SAMPLE / "loans.csv", label="defaulted", score="challenger", where=result.slices["rule"][0]
    )
    assert result.slices.select("challenger", "auc_challenger").row(0) == ("challenger", slice_auc["auc"].item())


def test_feature_missing_from_baseline_run_is_listed_as_unchecked():
    options_without_features = UNLABELLED | {"feature": []}
    run = rocaudit.validate(BASELINE, as_of="2025-01-01", **options_without_features).write("out", pdf=False)
    result = rocaudit.validate(CURRENT, baseline=run, **(UNLABELLED | {"feature": "mileage"}))
    assert ("Drift of 1 input", 'The baseline does not have "mileage".') in result.unasked


def test_column_only_in_baseline_sample_is_named_in_summary():
    baseline = pl.DataFrame({"s": range(500), "kept": [1, 2] * 250, "dropped": [3, 4] * 250})
    result = rocaudit.validate(baseline.drop("dropped"), score="s", feature="*", baseline=baseline)
    assert 'Only the baseline has "dropped"' in repr(result)

"""Compare the error-rate study with Tables 3.1 to 3.11 of Huang (2015)."""

import re

import polars as pl


def compare_with_published(tables, expected_path):
    """Return the gap between `tables` and each value in the CSV file `expected_path`, and whether it is within
    tolerance.
    """
    rows = []
    for expected in pl.read_csv(expected_path, infer_schema=False).drop_nulls("tolerance").to_dicts():
        if not re.fullmatch(r"3\.\d+", expected["table"]):
            continue
        positive_count, *bounds = map(float, re.findall(r"\d+(?:\.\d+)?", expected["case"]))
        if "k=" in expected["case"]:
            matching_row = tables[f"auc_given_errors_{positive_count / 10:g}"].filter(errors_to=bounds[1])
        elif "auc=" in expected["case"]:
            matching_row = tables[f"errors_given_auc_{positive_count / 10:g}"].filter(
                auc_band=round(bounds[0] + 0.01, 2)
            )
        else:
            matching_row = tables["mean_gaps"].filter(ratio=positive_count / 1000)
        value = matching_row[expected["quantity"]].item()
        gap = float("inf") if value is None else abs(value - float(expected["value"]))
        rows.append(
            {
                "quantity": expected["quantity"],
                "case": expected["case"],
                "gap": gap,
                "within": gap <= float(expected["tolerance"]),
            }
        )
    return pl.DataFrame(rows)
